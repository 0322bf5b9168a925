package parquet

import (
	"encoding/binary"

	"github.com/millrace/millrace/export/internal/record"
)

// A transposer copies rows to columns, in tiles of as many rows as fit in a core's cache.
type transposer struct {
	// cursors has the offset of each row's next cell, and rowEnds that of its end.
	cursors, rowEnds []uint32
	prefetchSum      byte // prevents the compiler from eliminating the loads of prefetchData
}

// A tile is consecutive rows of one batch.
type tile struct {
	data    []byte
	cursors []uint32
	// firstRow is the index of the first row within group.
	firstRow int
	group    *record.Group
}

// transposeGroup fills columns. It records a value that cannot be converted in
// its column and continues, so that one error can name all such columns.
func (t *transposer) transposeGroup(group *record.Group, columns []column) error {
	tileSize := max(128<<10, len(columns)<<10)
	rowCount := 0
	for _, batch := range group.Batches {
		for data := batch.Data; len(data) > 0; {
			size := t.findRows(data, tileSize)
			if rowCount+len(t.cursors) > group.RowCount {
				return record.ErrMalformedRow
			}
			rows := tile{data: data, cursors: t.cursors, firstRow: rowCount, group: group}
			for i := range columns {
				if err := columns[i].gatherCells(&rows); err != nil {
					return err
				}
				if rowCount == 0 {
					columns[i].reserveRemainingRows(len(t.cursors), group.RowCount)
				}
			}
			for i, cursor := range t.cursors {
				if cursor != t.rowEnds[i] {
					return record.ErrMalformedRow
				}
			}
			data, rowCount = data[size:], rowCount+len(t.cursors)
		}
	}
	if rowCount != group.RowCount {
		return record.ErrMalformedRow
	}
	return nil
}

// findRows sets the cursors to the rows that start in the first maxOffset bytes of data, and returns their size.
func (t *transposer) findRows(data []byte, maxOffset int) (size int) {
	maxOffset = min(maxOffset, len(data))
	t.prefetchSum = prefetchData(data[:maxOffset])
	cursors, rowEnds := t.cursors[:0], t.rowEnds[:0]
	for size < maxOffset {
		cursors = append(cursors, uint32(size+record.RowHeaderSize))
		size += 1 + int(binary.BigEndian.Uint32(data[size+1:]))
		rowEnds = append(rowEnds, uint32(size))
	}
	t.cursors, t.rowEnds = cursors, rowEnds
	return size
}

// prefetchData loads a byte of each cache line. These cache misses overlap,
// whereas following the rows' lengths would wait for each in turn.
func prefetchData(data []byte) (sum byte) {
	for i := 0; i < len(data); i += 64 {
		sum += data[i]
	}
	return sum
}
