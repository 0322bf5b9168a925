package parquet

import (
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/pool"
)

// An encoder transposes each group of rows, and has the library write one column
// chunk after another to memory. So groups are encoded in parallel, before it is
// known which file each belongs to. Between groups it holds no large buffer.
type encoder struct {
	format     Format
	columns    []column
	transposer transposer
	// previousSize is the size of the previous chunk, as an estimate for the next.
	previousSize int
}

// A chunk is an encoded row group.
type chunk struct {
	// Buffer has the pages.
	*pool.Buffer
	columns []columnChunk
}

func (e *encoding) NewEncoder() driver.Encoder {
	columns := make([]column, len(e.fields))
	for i := range columns {
		columns[i].field = &e.fields[i]
	}
	return &encoder{format: e.format, columns: columns}
}

func (e *encoder) Encode(group *record.Group) (driver.Chunk, error) {
	if err := checkRowSizes(group); err != nil {
		return nil, err
	}
	arena := e.allocateColumns(group.RowCount)
	defer e.releaseColumns(arena)
	if err := e.transposer.transposeGroup(group, e.columns); err != nil {
		return nil, err
	}
	if err := joinValueErrors(e.columns); err != nil {
		return nil, err
	}
	encoded := &chunk{Buffer: pool.Get(e.previousSize), columns: make([]columnChunk, len(e.columns))}
	if err := writeColumns(encoded, e.columns, e.format); err != nil {
		encoded.Release()
		return nil, err
	}
	e.previousSize = min(encoded.Len(), maxGroupSize)
	return encoded, nil
}

// allocateColumns returns the buffer that the columns' vectors start in.
func (e *encoder) allocateColumns(rowCount int) *pool.Buffer {
	size := 0
	for i := range e.columns {
		levels, values, offsets := e.columns[i].getCapacities(rowCount)
		size += levels + values + offsets
	}
	buffer := pool.Get(size)
	arena := buffer.AvailableBuffer()[:size]
	for i := range e.columns {
		arena = e.columns[i].allocateVectors(arena, rowCount)
	}
	return buffer
}

func (e *encoder) releaseColumns(arena *pool.Buffer) {
	for i := range e.columns {
		e.columns[i].releaseVectors()
	}
	arena.Release()
}

// checkRowSizes keeps a page's size within the 32 bits of its header, whatever a codec adds.
func checkRowSizes(group *record.Group) error {
	firstRow := group.RowOffset + 1
	for _, batch := range group.Batches {
		for row, data := firstRow, batch.Data; len(data) > record.MaxRowSize; row++ {
			var cells []byte
			cells, data = record.CutRow(data)
			if len(cells) > record.MaxRowSize {
				return driver.NewSourceError(driver.CodeLimit, "%w", &record.RowSizeError{Row: row}).
					WithHint("omit the row with Job.Where, or its largest column with Job.ExcludeColumns")
			}
		}
		firstRow += int64(batch.RowCount)
	}
	return nil
}
