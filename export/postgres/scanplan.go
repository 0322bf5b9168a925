package postgres

import (
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
)

// A scanPlan is how one table or query is read. It builds the scan for each split.
type scanPlan struct {
	*table
	projection
	snapshot *snapshot
	// settings are those in effect for the table's statements.
	settings *settings
	// styles selects the default output styles, if any column depends on them.
	styles override
	// members are the relations whose rows are the table's, including itself, ordered by name.
	members []relation
	// rowCount is an estimate, or -1.
	rowCount int64
	splits   driver.SplitList

	// serialReason says why the table has no page ranges. If it is empty, leaves are
	// the members that the ranges read, in order, and leafIndexes maps Split.Relation to them.
	serialReason string
	leaves       []relation
	leafIndexes  map[string]int
	// isDirect is set if no statement names the table's root.
	isDirect bool
	// hasSystemColumns is set if the table uses only the server's own scans and storage.
	// With an extension's, such as Citus, tableoid and ctid may be those of a shard.
	hasSystemColumns bool
	// valueRanges is set if the table is split by Selection.SplitBy.
	valueRanges *valueRanges
}

func (p *scanPlan) getTotalSize() (size int64) {
	for _, member := range p.members {
		size += member.getSize()
	}
	return size
}

func (p *scanPlan) hasCustomMember() bool {
	return slices.ContainsFunc(p.members, func(member relation) bool { return member.hasCustomStorage })
}

// canFilterMembers reports whether a condition on tableoid can restrict a scan of the root to members.
func (p *scanPlan) canFilterMembers() bool { return p.isTree() && p.isGranted && p.hasSystemColumns }

// canReadDirectly reports whether a scan of leaf gives the rows that it contributes to a scan of the root.
func (p *scanPlan) canReadDirectly(leaf *relation) bool {
	return leaf.oid == p.oid || !p.hasArbitraryFilter() && leaf.isGranted && !leaf.hasRowSecurity
}

// canPruneTo reports whether a partition's constraint makes the planner scan only that partition.
// Its text is certain to parse to the same values only in the default styles.
func (p *scanPlan) canPruneTo(leaf *relation) bool {
	isHash := strings.Contains(leaf.partitionConstraint, "satisfies_hash_partition")
	return leaf.partitionConstraint != "" && !isHash && len(p.settings.getDefaultStyles().apply) == 0
}

// isSingleStatement reports whether one scan of one relation reads the entire table.
func (p *scanPlan) isSingleStatement() bool {
	return p.splits.Count == 1 && p.hasPages() && !p.isTree() && !p.hasArbitraryFilter()
}

func (p *scanPlan) listSplits() driver.SplitList {
	switch {
	case p.valueRanges != nil:
		return p.valueRanges.listSplits()
	case p.serialReason == "":
		return p.listPageRanges()
	}
	return driver.ListSplits(driver.Split{})
}

// buildProbes returns statements that take the locks of all the table's scans, and read no row.
func (p *scanPlan) buildProbes() (probes []statement) {
	if p.query != nil {
		return p.query.scriptSettings.wrapStatements(p.buildOuterSelect("*").wrapSQL("", " LIMIT 0"))
	}
	if !p.isDirect {
		return []statement{p.buildProbe()}
	}
	for _, leaf := range p.leaves {
		probes = append(probes, p.buildSelect("*", "ONLY "+quoteTable(leaf.name)).wrapSQL("", " LIMIT 0"))
	}
	return probes
}

// buildScan returns the scan for one of the plan's splits, or of a stable split's.
func (p *scanPlan) buildScan(split driver.Split) scan {
	var result scan
	switch {
	case p.serialReason == "":
		result = p.buildRangeScan(split, p.selectList, p.hasPlainColumn)
	case p.query != nil:
		result = p.buildQueryScan()
	default:
		result = p.buildTableScan()
	}
	result.formats, result.styles = p.formats, p.styles
	if p.valueRanges != nil {
		result.statement, result.size = p.buildValueRangeSelect(p.selectList, split), splitSize
		if len(result.settings.apply) > 0 {
			// A script must not override scanSettings: with a LIMIT, for example, each range could see other rows.
			result.settings.apply = slices.Concat(result.settings.apply, scanSettings)
		}
	} else if p.serialReason != "" && (p.query != nil || p.kind == kindView || p.selection.Where != "") {
		// The server's parallel workers reorder rows, so only these, which no other reader resumes, may use them.
		// A query's own settings follow, and take precedence.
		own := result.settings
		result.settings = override{}
		result.settings.addSetting(settingParallelWorkers, p.snapshot.settings.values[settingParallelWorkers], "0")
		result.settings.apply = append(result.settings.apply, own.apply...)
		result.settings.restore = slices.Concat(own.restore, result.settings.restore)
	}
	return result
}

func (p *scanPlan) buildQueryScan() scan {
	result := scan{statement: p.query.statement, settings: p.query.scriptSettings, isQuery: true}
	if p.hasConversion || p.selection.Cursor != nil {
		result.statement = p.buildOuterSelect(p.selectList)
	}
	if !p.snapshot.isNested { // a function locks its tables only when it runs
		result.finalChecks = []statement{failIfAny(messageRewritten, selectStale)}
	}
	return result
}

// buildTableScan reads a table in one statement. ATTACH PARTITION is not blocked by the
// session's locks and takes effect inside the snapshot, so a tree is restricted to its
// members: by a filter if tableoid is reliable, and otherwise by a check.
func (p *scanPlan) buildTableScan() scan {
	result := scan{tableOID: p.oid}
	if p.serialReason == reasonSmall {
		result.size = max(1, p.getTotalSize())
	}
	if !p.hasPlainColumn {
		result.checks = []statement{checkName(&p.relation)}
	}
	if !p.snapshot.isNested && p.snapshot.readsOtherRelations(p.table) { // as for a query
		result.finalChecks = []statement{failIfAny(messageRewritten, selectRewritten)}
	}
	memberOIDs := make([]string, len(p.members))
	for i, member := range p.members {
		memberOIDs[i] = member.oid
	}
	memberFilter := ""
	if p.canFilterMembers() {
		memberFilter = "tableoid = ANY ('" + formatArray(memberOIDs) + "'::oid[])"
	} else if p.kind == kindPartitioned {
		result.checks = append(result.checks, checkPartitions(p.table, memberOIDs))
	}
	selectList := p.getSelectList() // usually *, which keeps the request short
	if p.hasConversion {
		selectList = p.selectList
	}
	result.statement = p.buildSelect(selectList, p.getFrom(), memberFilter)
	return result
}
