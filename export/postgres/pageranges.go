package postgres

import (
	"cmp"
	"sort"
	"strconv"

	"github.com/millrace/millrace/export/internal/driver"
)

// splitSize is about how much of a table one statement reads: enough to amortize
// the statement's cost, and a fraction of the engine's read-ahead for a reader.
const splitSize = 2 << 20

// A page range is a driver.Split whose Start and End are page numbers. Its Relation
// is the leaf's OID, or "" if the table is no tree. Sizes are read after the snapshot
// is taken, and so cover it; the last range of a leaf has no End all the same.

// getLeafKey returns the Relation of a leaf's splits.
func (p *scanPlan) getLeafKey(leaf *relation) string {
	if p.isTree() {
		return leaf.oid
	}
	return ""
}

func (p *scanPlan) indexLeaves() {
	p.leafIndexes = make(map[string]int, len(p.leaves))
	for i := range p.leaves {
		p.leafIndexes[p.getLeafKey(&p.leaves[i])] = i
	}
}

// findLeaf returns the leaf of a page range, or nil.
func (p *scanPlan) findLeaf(split driver.Split) *relation {
	if index, ok := p.leafIndexes[split.Relation]; ok {
		return &p.leaves[index]
	}
	return nil
}

func (p *scanPlan) getPageCount(leaf *relation) int64 {
	return leaf.heapSize / p.settings.getInteger(settingBlockSize)
}

// getPagesPerRange returns how many pages of leaf have about size bytes. A value
// that is stored out of line is read with its page, and counts toastWeight times.
func (p *scanPlan) getPagesPerRange(leaf *relation, size, toastWeight int64) int64 {
	heapFraction := float64(leaf.heapSize+1) / float64(leaf.heapSize+1+toastWeight*leaf.toastSize)
	return max(1, int64(float64(size)/float64(p.settings.getInteger(settingBlockSize))*heapFraction))
}

// parsePage returns the page number in a bound, or defaultPage if it is empty or invalid.
func parsePage(bound string, defaultPage int64) int64 {
	if page, err := strconv.ParseUint(bound, 10, 32); err == nil {
		return int64(page)
	}
	return defaultPage
}

// divideRange divides a page range of leaf into ranges of pagesPerRange pages.
func (p *scanPlan) divideRange(leaf *relation, split driver.Split, pagesPerRange int64) driver.SplitList {
	pageCount := p.getPageCount(leaf)
	start, end := parsePage(split.Start, 0), min(parsePage(split.End, pageCount), pageCount)
	count := int(max(1, (end-start+pagesPerRange-1)/pagesPerRange))
	return driver.SplitList{Count: count, Get: func(index int) driver.Split {
		result := split
		if index > 0 {
			result.Start = strconv.FormatInt(start+int64(index)*pagesPerRange, 10)
		}
		if index+1 < count {
			result.End = strconv.FormatInt(start+int64(index+1)*pagesPerRange, 10)
		}
		return result
	}}
}

// divideForReaders divides a page range of leaf into ranges of about splitSize.
func (p *scanPlan) divideForReaders(leaf *relation, split driver.Split) driver.SplitList {
	const toastWeight = 2 // such values are often compressed
	return p.divideRange(leaf, split, p.getPagesPerRange(leaf, splitSize, toastWeight))
}

// listPageRanges returns the ranges of all leaves.
func (p *scanPlan) listPageRanges() driver.SplitList {
	lists, ends := make([]driver.SplitList, len(p.leaves)), make([]int, len(p.leaves))
	count := 0
	for i := range p.leaves {
		leaf := &p.leaves[i]
		lists[i] = p.divideForReaders(leaf, driver.Split{Relation: p.getLeafKey(leaf)})
		count += lists[i].Count
		ends[i] = count
	}
	return driver.SplitList{Count: count, Get: func(index int) driver.Split {
		i := sort.SearchInts(ends, index+1)
		return lists[i].Get(index - (ends[i] - lists[i].Count))
	}}
}

// buildRangeScan returns the scan of a page range. hasPlainColumn says whether
// selectList has a column by which the receiver can verify the relation.
func (p *scanPlan) buildRangeScan(split driver.Split, selectList string, hasPlainColumn bool) scan {
	leaf := p.findLeaf(split)
	var conditions []string
	if split.Start != "" || split.End != "" {
		start := strconv.FormatInt(parsePage(split.Start, 0), 10)
		conditions = append(conditions, "ctid >= '("+start+",0)'::tid")
	}
	if split.End != "" {
		conditions = append(conditions, "ctid < '("+strconv.FormatInt(parsePage(split.End, 0), 10)+",0)'::tid")
	}
	scanned, from := leaf, "ONLY "+quoteTable(leaf.name)
	if !p.canReadDirectly(leaf) {
		scanned, from = &p.relation, p.getFrom()
		conditions = append(conditions, "tableoid = "+leaf.oid+"::oid")
		if p.canPruneTo(leaf) {
			conditions = append(conditions, leaf.partitionConstraint)
		}
	}
	result := scan{
		statement: p.buildSelect(selectList, from, conditions...),
		tableOID:  scanned.oid,
		size:      min(cmp.Or(leaf.getSize(), 1), splitSize),
	}
	if !hasPlainColumn {
		result.checks = []statement{checkName(scanned)}
	}
	return result
}
