package sqlite

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
)

const (
	// scanSize is the approximate number of stored bytes that one statement of a parallel scan reads.
	scanSize = 1 << 20
	// minScanRows is the minimum width of a range that is computed without counting its rows.
	minScanRows = 16
	// sampleRowCount is the number of consecutive rows from which a row size is estimated.
	sampleRowCount = 16
)

// A rowidRange is start <= rowid < end. Each bound is an int64, or nil if it is unbounded.
type rowidRange struct{ start, end driver.Param }

func parseRowidRange(split driver.Split) (bounds rowidRange, err error) {
	if split.Start != "" {
		bounds.start, err = strconv.ParseInt(split.Start, 10, 64)
	}
	if split.End != "" && err == nil {
		bounds.end, err = strconv.ParseInt(split.End, 10, 64)
	}
	return bounds, err
}

// cutAt returns the count splits that result from cutting r at getBoundary(1) to getBoundary(count-1).
func (r rowidRange) cutAt(count int, getBoundary func(index int) int64) driver.SplitList {
	formatBound := func(index int) string {
		switch {
		case index == 0 && r.start == nil, index == count && r.end == nil:
			return ""
		case index == 0:
			return fmt.Sprint(r.start)
		case index == count:
			return fmt.Sprint(r.end)
		}
		return strconv.FormatInt(getBoundary(index), 10)
	}
	return driver.SplitList{Count: count, Get: func(index int) driver.Split {
		return driver.Split{Start: formatBound(index), End: formatBound(index + 1)}
	}}
}

// cutAtBoundaries returns the splits that result from cutting r at ascending boundaries.
func (r rowidRange) cutAtBoundaries(boundaries []int64) driver.SplitList {
	return r.cutAt(len(boundaries)+1, func(index int) int64 { return boundaries[index-1] })
}

// An extent is the inclusive limits between which a range has rows.
type extent struct{ first, last int64 }

func (e extent) isEmpty() bool { return e.first > e.last }

// getSpan returns last - first, which may exceed int64.
func (e extent) getSpan() uint64 { return uint64(e.last - e.first) }

// getFraction returns the rowid at numerator/denominator of the extent. numerator is at most denominator.
func (e extent) getFraction(numerator, denominator int) int64 {
	high, low := bits.Mul64(e.getSpan(), uint64(numerator))
	offset, _ := bits.Div64(high, low, uint64(denominator))
	return e.first + int64(offset)
}

// A rowidScanner measures and divides the rowid ranges of one table.
type rowidScanner struct {
	leader   *connection
	fileSize int64
	// name is the SQL name of the rowid, and from the table's FROM clause.
	name, from  string
	definitions []columnDefinition
	extent      extent
}

// newRowidScanner returns nil if the table's rowid has no usable name.
func (s *session) newRowidScanner(t *table) (*rowidScanner, error) {
	definitions, err := s.listColumnDefinitions(t)
	name := findRowidName(definitions)
	if err != nil || name == "" {
		return nil, err
	}
	r := &rowidScanner{
		leader: s.leader, fileSize: s.fileSize, name: name, from: quoteName(t.name), definitions: definitions,
	}
	// Each subquery is one B-tree search. The defaults give an empty table an empty extent.
	sql := fmt.Sprintf(
		"SELECT coalesce((SELECT min(%[1]s) FROM %[2]s), 1), coalesce((SELECT max(%[1]s) FROM %[2]s), 0)",
		r.name, r.from)
	err = s.leader.forEachRow(sql, nil, func(row statement) {
		r.extent = extent{first: row.getInteger(0), last: row.getInteger(1)}
	})
	return r, err
}

// estimateRowCount returns -1 if the file is too small for the rowids to be dense.
func (r *rowidScanner) estimateRowCount() int64 {
	const minRowSize = 4
	switch {
	case r.extent.isEmpty():
		return 0
	case r.extent.getSpan() < uint64(r.fileSize/minRowSize):
		return int64(r.extent.getSpan()) + 1
	}
	return -1
}

// getExtent returns the part of the table's extent that is in bounds.
func (r *rowidScanner) getExtent(bounds rowidRange) extent {
	result := r.extent
	if start, ok := bounds.start.(int64); ok {
		result.first = max(result.first, start)
	}
	if end, ok := bounds.end.(int64); ok {
		if end == math.MinInt64 {
			return extent{first: 1, last: 0}
		}
		result.last = min(result.last, end-1)
	}
	return result
}

// sampleRowSize returns the approximate stored size, at least 1, of the first rows from the rowid start.
func (r *rowidScanner) sampleRowSize(start int64) (int64, error) {
	var lengths []string
	for _, definition := range r.definitions {
		if !definition.isComputed {
			// octet_length reads the record's header, and not the value's overflow pages.
			lengths = append(lengths, "octet_length("+quoteName(definition.name)+")")
		}
	}
	sql := fmt.Sprintf("SELECT %s FROM %s NOT INDEXED WHERE %s >= ? LIMIT %d",
		strings.Join(lengths, ", "), r.from, r.name, sampleRowCount)
	var totalSize, rowCount int64
	err := r.leader.forEachRow(sql, []driver.Param{start}, func(row statement) {
		rowCount++
		for i := range lengths {
			totalSize += row.getInteger(i)
		}
	})
	return max(1, totalSize/max(1, rowCount)), err
}

// estimateDenseSize returns the size that e, which is not empty, would have if no rowid in it were unused.
func (r *rowidScanner) estimateDenseSize(e extent) (float64, error) {
	const sampleCount = 4
	var totalSize int64
	for i := range sampleCount {
		size, err := r.sampleRowSize(e.getFraction(2*i+1, 2*sampleCount))
		if err != nil {
			return 0, err
		}
		totalSize += size
	}
	return (float64(e.getSpan()) + 1) * float64(totalSize) / sampleCount, nil
}

// divideRange returns the splits of bounds for parallel readers. Dense rowids are
// divided into ranges of equal width, and sparse ones by counting rows.
func (r *rowidScanner) divideRange(bounds rowidRange) (driver.SplitList, error) {
	const minSplitCount = 3 // fewer do not repay the additional statements
	undivided := bounds.cutAtBoundaries(nil)
	e := r.getExtent(bounds)
	if e.isEmpty() || e.getSpan() < minSplitCount*minScanRows || r.fileSize < minSplitCount*scanSize {
		return undivided, nil
	}
	denseSize, err := r.estimateDenseSize(e)
	if err != nil {
		return undivided, err
	}
	// The margin allows for deleted rows, and for octet_length counting a number's digits.
	const maxOverestimate = 4
	if denseSize > maxOverestimate*float64(r.fileSize) {
		boundaries, err := r.findBoundaries(e, scanSize, 1)
		return bounds.cutAtBoundaries(boundaries), err
	}
	count := int(min(uint64(denseSize/scanSize), e.getSpan()/minScanRows))
	if count < minSplitCount {
		return undivided, nil
	}
	return bounds.cutAt(count, func(index int) int64 { return e.getFraction(index, count) }), nil
}

// findBoundaries returns the rowids that divide e into ranges of about targetSize
// bytes, however the rowids are distributed. It skips through the rows without
// decoding them, and samples their size about sampleCount times in each range.
func (r *rowidScanner) findBoundaries(e extent, targetSize, sampleCount int64) (boundaries []int64, err error) {
	// maxStepRows limits the error where rows become much larger after a sample.
	const maxStepRows = 1 << 15
	sql := fmt.Sprintf(
		"SELECT %[1]s FROM %[2]s NOT INDEXED WHERE %[1]s BETWEEN ? AND ? ORDER BY %[1]s LIMIT 1 OFFSET ?",
		r.name, r.from)
	var size int64
	for position := e.first; ; {
		rowSize, err := r.sampleRowSize(position)
		if err != nil {
			return nil, err
		}
		stepRows := min(maxStepRows, targetSize/sampleCount/rowSize+1)
		next, isFound, err := r.leader.queryInteger(sql, position, e.last, stepRows)
		if !isFound {
			return boundaries, err
		}
		position = next
		size += stepRows * rowSize
		if size >= targetSize {
			boundaries, size = append(boundaries, position), 0
		}
	}
}
