package record

import (
	"encoding/binary"
	"errors"

	"github.com/millrace/millrace/pool"
)

// RowHeaderSize is the number of bytes that precede a row's cells.
const RowHeaderSize = 7

// BatchSize is the default capacity of a batch: large enough to amortize the
// cost of passing it between goroutines, small enough to fit in a core's cache.
const BatchSize = 256 << 10

// ErrMalformedRow reports a row whose layout does not match its columns.
var ErrMalformedRow = errors.New("the database sent a malformed row")

// A Batch is a block of complete rows, each in the layout of PostgreSQL's
// DataRow message: the byte 'D', an int32 length that includes itself, an int16
// cell count, and for each cell an int32 length (-1 for NULL) and its bytes.
type Batch struct {
	Data     []byte // borrowed from Buffer
	RowCount int
	// Buffer backs Data. The batch's owner releases it exactly once.
	Buffer *pool.Buffer
}

// CutRow returns the cells of the first row in a batch's data, and the remaining
// rows. Row lengths were validated when the batch was built.
func CutRow(data []byte) (cells, rest []byte) {
	end := 1 + int(binary.BigEndian.Uint32(data[1:]))
	return data[RowHeaderSize:end], data[end:]
}

// CutCell returns the first of a row's cells, which is nil for NULL, and the
// remaining cells. If the row is malformed, rest is nil.
func CutCell(cells []byte) (cell, rest []byte) {
	if len(cells) < 4 {
		return nil, nil
	}
	length := int(int32(binary.BigEndian.Uint32(cells)))
	cells = cells[4:]
	if length < 0 {
		return nil, cells
	}
	if length > len(cells) {
		return nil, nil
	}
	return cells[:length], cells[length:]
}

// CopyBatch returns a batch that owns a copy of data, which has rowCount rows.
func CopyBatch(data []byte, rowCount int) Batch {
	buffer := pool.Get(len(data))
	_, _ = buffer.Write(data)
	return Batch{Data: buffer.Bytes(), RowCount: rowCount, Buffer: buffer}
}

// CutRows removes rows from the start of b until it has removed maxRows rows or
// at least minBytes bytes, and returns them as a separate batch.
func (b *Batch) CutRows(maxRows, minBytes int) Batch {
	rowCount, rest := 0, b.Data
	for rowCount < maxRows && len(rest) > 0 && len(b.Data)-len(rest) < minBytes {
		_, rest = CutRow(rest)
		rowCount++
	}
	if len(rest) == 0 {
		all := *b
		*b = Batch{}
		return all
	}
	prefix := CopyBatch(b.Data[:len(b.Data)-len(rest)], rowCount)
	b.Data = rest
	b.RowCount -= rowCount
	return prefix
}

// A Group is a sequence of consecutive rows that is encoded as one unit.
type Group struct {
	Batches  []Batch
	RowCount int
	// RowOffset is the number of rows that the same encoding received before the group.
	RowOffset int64
}

// Release frees the group's batches and removes them from it.
func (g *Group) Release() {
	for _, batch := range g.Batches {
		batch.Buffer.Release()
	}
	clear(g.Batches)
	g.Batches = g.Batches[:0]
}
