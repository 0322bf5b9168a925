package record

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/millrace/millrace/pool"
)

// MaxRowSize is the limit for the size of a row in the batch layout.
const MaxRowSize = 1 << 30

// A RowSizeError reports a row that is larger than MaxRowSize.
type RowSizeError struct {
	Row int64 // counted from 1 among the rows of one Builder
}

func (e *RowSizeError) Error() string {
	return fmt.Sprintf("row %d exceeds the row size limit of %d GiB", e.Row, MaxRowSize>>30)
}

// A Builder writes rows in the batch layout. Each row is a call of BeginRow, one
// call of AddCell or AddNull for each column, and a call of EndRow.
type Builder struct {
	send        func(Batch) error
	columnCount uint16
	buffer      *pool.Buffer
	data        []byte // the filled prefix of buffer's capacity
	rowCount    int
	rowStart    int   // the offset of the current row in data
	sentCount   int64 // the rows in earlier batches
}

// NewBuilder returns a builder of rows with columnCount cells. send takes
// ownership of each batch, even if it fails. The caller must call Release.
func NewBuilder(columnCount int, send func(Batch) error) *Builder {
	return &Builder{send: send, columnCount: uint16(columnCount)}
}

// Release discards the rows that have not been sent.
func (b *Builder) Release() {
	b.buffer.Release()
	b.buffer, b.data, b.rowCount = nil, nil, 0
}

// Flush sends the buffered rows, if there are any.
func (b *Builder) Flush() error {
	if b.rowCount == 0 {
		return nil
	}
	batch := Batch{Data: b.data, RowCount: b.rowCount, Buffer: b.buffer}
	b.sentCount += int64(b.rowCount)
	b.buffer, b.data, b.rowCount = nil, nil, 0
	return b.send(batch)
}

// grow switches to a buffer with capacity for n more bytes, so that append never allocates.
func (b *Builder) grow(n int) {
	size := len(b.data) + n
	if n > BatchSize {
		size += BatchSize // so that the cells after a large one do not cause it to be copied
	}
	buffer := pool.Get(max(BatchSize, size, len(b.data)*3/2))
	b.data = append(buffer.AvailableBuffer(), b.data...)
	b.buffer.Release()
	b.buffer = buffer
}

// extend appends n uninitialized bytes to the current row and returns them.
func (b *Builder) extend(n int) []byte {
	if cap(b.data)-len(b.data) < n {
		b.grow(n)
	}
	b.data = b.data[:len(b.data)+n]
	return b.data[len(b.data)-n:]
}

// BeginRow starts a row.
func (b *Builder) BeginRow() {
	b.rowStart = len(b.data)
	header := b.extend(RowHeaderSize)
	header[0] = 'D'
	binary.BigEndian.PutUint16(header[5:], b.columnCount)
}

// AddNull appends a NULL cell.
func (b *Builder) AddNull() { binary.BigEndian.PutUint32(b.extend(4), math.MaxUint32) }

// CheckCellSize returns a *RowSizeError if a cell of n bytes would make the current
// row too large. Calling it before AddCell avoids allocating a row that EndRow rejects.
func (b *Builder) CheckCellSize(n int) error {
	if n > MaxRowSize-(len(b.data)-b.rowStart) {
		return &RowSizeError{Row: b.sentCount + int64(b.rowCount) + 1}
	}
	return nil
}

// AddCell appends a cell of n bytes and returns them for the caller to fill.
// They are borrowed until the next call of the builder.
func (b *Builder) AddCell(n int) []byte {
	cell := b.extend(4 + n)
	binary.BigEndian.PutUint32(cell, uint32(n))
	return cell[4:]
}

// EndRow completes the row, and sends the batch if another row of similar size
// might not fit. Sending blocks under backpressure.
func (b *Builder) EndRow() error {
	if err := b.CheckCellSize(0); err != nil {
		return err
	}
	size := len(b.data) - b.rowStart
	binary.BigEndian.PutUint32(b.data[b.rowStart+1:], uint32(size-1))
	b.rowCount++
	if size > (cap(b.data)-len(b.data)-1024)/2 {
		return b.Flush()
	}
	return nil
}
