package postgres

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
)

// maxBatchSize is the number of tables that are planned and read together.
const maxBatchSize = 128

// maxSmallTableSize is the size up to which a second connection would cost more than it saves.
const maxSmallTableSize = 2 * splitSize

const reasonSmall = "the table is small"

// A planner decides how each table is split.
type planner struct {
	snapshot *snapshot
	request  *driver.Request
	types    typeCatalog
	// shard is nil unless the session is one.
	shard              *shard
	isSingleConnection bool
}

func newPlanner(snapshot *snapshot, request *driver.Request, shard *shard, isSingleConnection bool) *planner {
	return &planner{
		snapshot: snapshot, request: request, types: newTypeCatalog(), shard: shard,
		isSingleConnection: isSingleConnection,
	}
}

// getNextBatch returns the tables to plan together. A tree ends a batch, because
// it can have any number of relations for each reader to lock.
func getNextBatch(tables []*table) []*table {
	tables = tables[:min(len(tables), maxBatchSize)]
	if index := slices.IndexFunc(tables, func(t *table) bool { return t.isTree() }); index >= 0 {
		return tables[:index+1]
	}
	return tables
}

// planTables plans a result of getNextBatch. For ordinary small tables it needs no round trip.
func (p *planner) planTables(ctx context.Context, tables []*table) ([]*scanPlan, error) {
	var typeOIDs []uint32
	for _, t := range tables {
		for _, field := range t.fields {
			typeOIDs = append(typeOIDs, field.DataTypeOID)
		}
	}
	if err := p.types.loadTypes(ctx, p.snapshot.leader, typeOIDs); err != nil {
		return nil, err
	}
	plans := make([]*scanPlan, len(tables))
	for i, t := range tables {
		var err error
		if plans[i], err = p.startPlan(ctx, t); err != nil {
			return nil, err
		}
	}
	if err := p.explainPlans(ctx, plans); err != nil {
		return nil, err
	}
	for _, plan := range plans {
		if err := p.completePlan(ctx, plan); err != nil {
			return nil, driver.ToError(driver.ErrSource, annotateError(detectRename(err))).WithTable(plan.errorName)
		}
	}
	return plans, nil
}

// startPlan returns a plan with what the catalog says about t.
func (p *planner) startPlan(ctx context.Context, t *table) (*scanPlan, error) {
	plan := &scanPlan{table: t, snapshot: p.snapshot, settings: p.snapshot.settings, rowCount: t.estimatedRows}
	if t.query != nil {
		plan.settings, plan.serialReason = t.query.settings, "it is a query"
	}
	plan.projection = p.buildProjection(t, plan.settings)
	if plan.isStyled {
		plan.styles = plan.settings.getDefaultStyles()
	}
	if t.query != nil {
		return plan, nil
	}
	if err := p.loadMembers(ctx, plan); err != nil {
		return nil, err
	}
	if !t.hasPages() || t.isTree() || t.hasCondition() {
		plan.rowCount = -1
	}
	if t.canAvoidExcluded() && p.planDirectScans(plan) {
		return plan, nil
	}
	plan.serialReason = p.getSerialReason(plan)
	return plan, nil
}

// loadMembers sets plan.members.
func (p *planner) loadMembers(ctx context.Context, plan *scanPlan) error {
	if !plan.isTree() {
		plan.members = []relation{plan.relation}
		return nil
	}
	sql := buildTreeQuery(p.snapshot.leader.getMajorVersion()) + "SELECT " + relationColumns +
		", pg_catalog.pg_get_partition_constraintdef(c.oid) FROM pg_catalog.pg_class c WHERE c.oid IN (TABLE tree)"
	omittedOIDs := slices.Collect(maps.Keys(plan.omitted))
	query := newStatement(sql, formatArray([]string{plan.oid}), formatArray(omittedOIDs))
	query.table = plan.errorName
	results, err := p.snapshot.leader.run(ctx, query)
	if err != nil {
		return err
	}
	for _, row := range results[0].Rows {
		plan.members = append(plan.members, parseRelation(row))
	}
	slices.SortFunc(plan.members, func(a, b relation) int { return compareNames(a.name, b.name) })
	return nil
}

// planDirectScans makes the plan read each member directly, if that gives the same rows as its root would.
func (p *planner) planDirectScans(plan *scanPlan) (isPossible bool) {
	var leaves []relation
	var rowCount int64
	for _, member := range plan.members {
		if member.kind == kindPartitioned {
			continue
		}
		if !plan.canReadDirectly(&member) {
			return false
		}
		if !p.supportsPageRanges(&member) {
			member.heapSize = 0 // one split
		}
		leaves, rowCount = append(leaves, member), rowCount+max(0, member.estimatedRows)
	}
	plan.leaves, plan.isDirect = leaves, true
	if !plan.hasCondition() {
		plan.rowCount = rowCount
	}
	return true
}

func (p *planner) supportsPageRanges(r *relation) bool {
	return r.hasPages() && !r.hasCustomStorage && p.snapshot.leader.getMajorVersion() >= 14
}

// getSerialReason returns a reason against page ranges that does not need the server's plan, or "".
func (p *planner) getSerialReason(plan *scanPlan) string {
	// A sync needs ranges for its fingerprints, even if they make no read faster.
	needsRanges := p.request.IsSync && plan.settings.hasStableSnapshot()
	switch {
	case plan.kind == kindView:
		return "the relation is a view"
	case !plan.hasPages() && plan.kind != kindPartitioned:
		return "the relation has no pages of its own"
	case plan.getTotalSize() <= maxSmallTableSize && !needsRanges:
		return reasonSmall
	case len(plan.fields) == 0:
		return "the table has no columns"
	case plan.hasCustomMember():
		return "the table has an access method other than heap"
	case p.snapshot.leader.getMajorVersion() < 14:
		return "page ranges need PostgreSQL 14"
	case !plan.isGranted:
		return "page ranges need SELECT on the whole table"
	case hasClockLiteral(plan.selection.Where, plan.selection.Params):
		return "the condition may depend on the clock"
	case p.isSingleConnection && !needsRanges:
		return "the source is a single connection"
	}
	return ""
}

// explainPlans asks the server's planner for the order of partitions, those that
// a condition prunes, and whether an index is better than page ranges.
func (p *planner) explainPlans(ctx context.Context, plans []*scanPlan) error {
	var explained []*scanPlan
	var statements []statement
	for _, plan := range plans {
		needsEstimate := p.request.NeedsEstimate && plan.rowCount < 0
		needsPlan := plan.serialReason == "" || plan.isTree() || needsEstimate
		if plan.query == nil && !plan.isDirect && needsPlan {
			explain := buildExplain(plan.buildSelect(plan.getSelectList(), plan.getFrom()))
			explained, statements = append(explained, plan), append(statements, p.snapshot.withScanLocks(explain)...)
		}
	}
	results, err := p.snapshot.leader.run(ctx, statements...)
	if err != nil {
		return err
	}
	for i, plan := range explained {
		root, err := parsePlan(results[i*len(results)/len(explained)])
		if err != nil {
			return err
		}
		leaves, serialReason := plan.findLeaves(&root)
		plan.rowCount, plan.serialReason = int64(root.Rows), cmp.Or(plan.serialReason, serialReason)
		plan.hasSystemColumns = !root.hasNode("Custom Scan") && !plan.hasCustomMember()
		if plan.serialReason == "" {
			plan.leaves = leaves
		}
	}
	return nil
}

// findLeaves returns the members that the server's plan scans, or the reason against page ranges.
func (p *scanPlan) findLeaves(root *planNode) (leaves []relation, serialReason string) {
	names, serialReason := root.listScans(nil)
	if serialReason != "" {
		return nil, serialReason
	}
	// A nil value denotes an omitted descendant.
	byName := make(map[driver.TableName]*relation, len(p.members))
	scannableCount := len(p.omitted)
	for _, name := range p.omitted {
		byName[name] = nil
	}
	for i, member := range p.members {
		byName[member.name] = &p.members[i]
		if member.hasPages() {
			scannableCount++
		}
	}
	localNames := map[string]bool{}
	for name := range byName {
		localNames[name.Name] = true
	}
	// A plan has names, not OIDs, and two schemas may have swapped theirs.
	if len(localNames) < len(p.members)+len(p.omitted) && len(names) < scannableCount {
		return nil, "the server's plan prunes partitions that differ only in their schemas"
	}
	for _, name := range names {
		switch leaf, ok := byName[name]; {
		case !ok: // it was attached or renamed after the snapshot
			return nil, "the server's plan has a relation that the snapshot does not have under that name"
		case leaf == nil:
		case !p.canReadDirectly(leaf) && !p.canPruneTo(leaf):
			return nil, "the partitions or children can only be scanned together, through the parent"
		default:
			leaves = append(leaves, *leaf)
		}
	}
	return leaves, ""
}

// completePlan sets the plan's splits.
func (p *planner) completePlan(ctx context.Context, plan *scanPlan) error {
	if p.shard != nil {
		if err := p.shard.applyLeaves(plan); err != nil {
			return err
		}
	}
	if plan.serialReason == "" {
		plan.indexLeaves()
	} else if len(plan.omitted) > 0 && !plan.canFilterMembers() {
		return driver.NewSourceError(driver.CodeUnsupported, "cannot omit the rows of some partitions or children "+
			"without SELECT on the whole table and heap storage").
			WithHint("grant SELECT on the table, or export all its partitions and children")
	}
	if plan.selection.SplitBy != "" {
		if err := p.planValueRanges(ctx, plan); err != nil {
			return err
		}
	}
	plan.splits = plan.listSplits()
	if p.shard != nil {
		plan.splits, plan.rowCount = p.shard.selectSplits(plan), -1
	}
	return nil
}

// describePlan returns the engine's view of a plan.
func (p *planner) describePlan(plan *scanPlan) *driver.Plan {
	result := &driver.Plan{
		Columns: plan.columns, Splits: plan.splits, MaxReaders: 1, EstimatedRows: plan.rowCount,
		RowSecurity: plan.hasRowSecurity, IsSingleUse: plan.query != nil && !plan.query.isSelect,
		TimeZone: plan.settings.values["TimeZone"],
	}
	if !p.isSingleConnection && plan.canReadOnWorker() {
		result.MaxReaders = p.request.MaxReaders
	}
	switch {
	case plan.valueRanges != nil:
		result.Method = fmt.Sprintf("parallel scan: %d ranges of %s", plan.splits.Count, plan.selection.SplitBy)
	case plan.serialReason == "":
		result.Method = fmt.Sprintf("parallel scan: %d page ranges", plan.splits.Count)
	default:
		result.Method = "serial scan: " + plan.serialReason
	}
	if readerCount := min(result.MaxReaders, plan.splits.Count); readerCount > 1 {
		result.Method += fmt.Sprintf(", on up to %d connections that share one snapshot", readerCount)
	}
	if p.shard != nil {
		result.Method += fmt.Sprintf(", in shard %d/%d", p.shard.index, p.shard.count)
	}
	return result
}

// canReadOnWorker reports whether the table's rows are the same on any connection that shares the snapshot.
func (p *scanPlan) canReadOnWorker() bool {
	isLocal := func(member relation) bool {
		return member.kind == kindForeign || strings.HasPrefix(member.name.Schema, "pg_temp")
	}
	if slices.ContainsFunc(p.members, isLocal) {
		return false
	}
	isPlainTable := (p.hasPages() || p.kind == kindPartitioned) && !p.hasArbitraryFilter()
	return p.serialReason == "" || p.valueRanges != nil || isPlainTable
}
