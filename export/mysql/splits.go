package mysql

import (
	"math/big"
	"strconv"
	"strings"
	"sync"

	"github.com/millrace/millrace/export/internal/driver"
)

// partSize is the target size in bytes of one reader's range: small enough to fit
// in the engine's read-ahead buffer. Only tests change it.
var partSize int64 = 4 << 20

const (
	// maxSplitByParts bounds the cost of a SplitBy column without an index, for which each part is a full scan.
	maxSplitByParts = 256
	// nullPart is the Split.Relation of the rows whose SplitBy column is NULL.
	// Any other non-empty Relation is the index of a part of the range from Start to End.
	nullPart = "null"
)

// planSplits sets t.scan.splits, and any key from Selection.SplitBy.
func (s *session) planSplits(t *table, fields []field) (err error) {
	scan := t.scan
	scan.splits, scan.dividers = driver.ListSplits(driver.Split{}), map[driver.Split]*rangeDivider{}
	if scan.key != nil {
		scan.splits = t.divideRange(driver.Split{}, t.relation.rowCount)
		return nil
	}
	if t.selection.SplitBy == "" {
		return nil
	}
	scan.key, scan.keyReason, err = s.chooseSplitByKey(t, fields)
	if scan.key == nil || err != nil || s.request.PlanOnly {
		return err
	}
	if scan.selectAll.OrderBy != "" {
		scan.selectAll.From = strings.TrimSuffix(scan.selectAll.From, forcePrimaryKey)
	}
	// The order of the rows depends on these splits, so they are used even by a single reader.
	count := scan.selectAll
	count.DefaultList, count.OrderBy = "CAST(COUNT(*) AS CHAR)", ""
	row, err := s.primary.queryRow(driver.BuildSelect(count), scan.params...)
	if err != nil {
		return err
	}
	rowCount, _ := strconv.ParseInt(row.getValue(0), 10, 64)
	const assumedCellSize = 24
	rowsPerPart := max(1, partSize/int64(assumedCellSize*len(fields)), rowCount/maxSplitByParts+1)
	divider := &rangeDivider{partCount: int(rowCount/rowsPerPart) + 1, rowsPerPart: rowsPerPart}
	scan.dividers[driver.Split{}] = divider
	scan.splits = driver.SplitList{Count: divider.partCount + 1, Get: func(index int) driver.Split {
		if index == 0 {
			return driver.Split{Relation: nullPart}
		}
		return driver.Split{Relation: strconv.Itoa(index - 1)}
	}}
	return nil
}

// divideRange returns the parts of a primary key range that has about rowCount rows.
func (t *table) divideRange(whole driver.Split, rowCount int64) driver.SplitList {
	rowsPerPart := max(1, partSize/max(1, t.relation.size/max(1, t.relation.rowCount)))
	if !t.isShared || rowCount <= rowsPerPart {
		return driver.ListSplits(whole)
	}
	// The last part takes any excess rows, whereas a surplus part costs nothing.
	divider := &rangeDivider{partCount: int(rowCount*3/2/rowsPerPart) + 1, rowsPerPart: rowsPerPart}
	if existing := t.scan.dividers[whole]; existing != nil {
		divider = existing
	}
	t.scan.dividers[whole] = divider
	return driver.SplitList{Count: divider.partCount, Get: func(index int) driver.Split {
		return driver.Split{Relation: strconv.Itoa(index), Start: whole.Start, End: whole.End}
	}}
}

// A rangeDivider divides a key range into parts. The readers search for each
// boundary only when they need it. So reading starts at once, and a search loads
// the pages that are read next, instead of scanning the table an additional time.
type rangeDivider struct {
	partCount   int
	rowsPerPart int64

	mu         sync.Mutex
	boundaries []boundary // the ends of the first parts
	isStarted  bool
	isComplete bool
}

// buildSplitConditions returns the conditions for a split, or isEmpty. It may query c, which must be idle.
func (t *table) buildSplitConditions(c *connection, split driver.Split) (conditions []string, isEmpty bool, err error) {
	key := t.scan.key
	if split == (driver.Split{}) {
		return nil, false, nil
	}
	start, end, err := t.decodeRange(split)
	switch {
	case err != nil:
		return nil, false, err
	case split.Relation == nullPart:
		return []string{buildNullTest(quoteName(key.columns[0].name))}, false, nil
	case split.Relation == "":
		return key.buildRange(start, ">=", end), false, nil
	}
	index, _ := strconv.Atoi(split.Relation)
	boundaries, err := t.scan.dividers[driver.Split{Start: split.Start, End: split.End}].
		loadBoundaries(c, t, start, end, index+1)
	if err != nil || index > len(boundaries) {
		return nil, true, err
	}
	if index > 0 {
		start = boundaries[index-1]
	}
	if index < len(boundaries) {
		end = boundaries[index]
	}
	return key.buildRange(start, ">=", end), false, nil
}

func (t *table) decodeRange(split driver.Split) (start, end boundary, err error) {
	if key := t.scan.key; key != nil {
		start, isStartValid := key.decodeBoundary(split.Start)
		end, isEndValid := key.decodeBoundary(split.End)
		if isStartValid && isEndValid {
			return start, end, nil
		}
	}
	return nil, nil, driver.NewSourceError(driver.CodeCorrupt, "a split does not match the table's primary key")
}

// loadBoundaries returns at least count boundaries between start and end, or all if there are fewer.
func (d *rangeDivider) loadBoundaries(c *connection, t *table, start, end boundary, count int) ([]boundary, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.isStarted {
		if err := d.interpolateBoundaries(c, t, start, end); err != nil {
			return nil, err
		}
		d.isStarted = true
	}
	for !d.isComplete && len(d.boundaries) < min(count, d.partCount-1) {
		if len(d.boundaries) > 0 {
			start = d.boundaries[len(d.boundaries)-1]
		}
		next, err := t.findBoundary(c, start, end, d.rowsPerPart)
		if err != nil {
			return nil, err
		}
		d.isComplete = next == nil
		if next != nil {
			d.boundaries = append(d.boundaries, next)
		}
	}
	return d.boundaries, nil
}

// interpolateBoundaries completes the boundaries without a scan, if the key is a dense unique integer.
func (d *rangeDivider) interpolateBoundaries(c *connection, t *table, start, end boundary) error {
	key := t.scan.key
	if !key.isUnique || len(key.columns) > 1 || key.columns[0].kind != keyInteger {
		return nil
	}
	name := quoteName(key.columns[0].name)
	row, err := c.queryRow(driver.BuildSelect(driver.Select{
		DefaultList: "MIN(" + name + "), MAX(" + name + ")",
		From:        t.scan.selectAll.From,
		Conditions:  key.buildRange(start, ">=", end),
	}))
	minimum, maximum := boundary{row.getValue(0)}, boundary{row.getValue(1)}
	if err != nil || !key.isValidBoundary(minimum) || !key.isValidBoundary(maximum) {
		return err
	}
	span, _ := key.getDistance(minimum, maximum)
	if !span.IsInt64() || span.Int64()/int64(d.partCount) > 2*d.rowsPerPart {
		return nil
	}
	width := max(span.Int64()/int64(d.partCount)+1, d.rowsPerPart/2)
	value, _ := new(big.Int).SetString(minimum[0], 10)
	for offset := width; offset <= span.Int64(); offset += width {
		d.boundaries = append(d.boundaries, boundary{value.Add(value, big.NewInt(width)).String()})
	}
	d.isComplete = true
	return nil
}

// findBoundary returns the key rowCount rows after start, or nil if it is not
// before end. The result is greater than start, even if the key has duplicates.
func (t *table) findBoundary(c *connection, start, end boundary, rowCount int64) (boundary, error) {
	key := t.scan.key
	search, params := t.scan.selectAll, t.scan.params
	if key.isPrimary { // the user's condition would make the cost and the result unpredictable
		search = driver.Select{From: strings.TrimSuffix(search.From, forcePrimaryKey) + forcePrimaryKey}
		params = nil
	}
	var items, names []string
	for _, column := range key.columns {
		items, names = append(items, column.buildSelectItem()), append(names, quoteName(column.name))
	}
	search.DefaultList, search.OrderBy = strings.Join(items, ", "), strings.Join(names, ", ")
	search.Conditions = append(key.buildRange(start, ">", end), search.Conditions...)
	if start != nil {
		rowCount--
	}
	row, err := c.queryRow(driver.BuildSelect(search)+" LIMIT 1 OFFSET "+strconv.FormatInt(rowCount, 10), params...)
	if err != nil || !key.isValidBoundary(boundary(row)) {
		return nil, err
	}
	return boundary(row), nil
}
