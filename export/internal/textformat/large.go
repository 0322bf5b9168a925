package textformat

import (
	"encoding/base64"

	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/pool"
)

// largeCellSize is the size above which a cell is encoded with one copy in memory: text
// into a buffer that was sized for it, and binary data piecewise while the file is written.
const largeCellSize = 1 << 20

// A payload is binary data whose hexadecimal or base64 text belongs at an offset in a chunk's text.
type payload struct {
	offset int
	data   *pool.Buffer
}

// A largeChunk is a chunk with payloads. Any other chunk is a *pool.Buffer.
type largeChunk struct {
	text     *pool.Buffer
	payloads []payload
}

func (c *largeChunk) Release() {
	c.text.Release()
	for _, p := range c.payloads {
		p.data.Release()
	}
}

// isBinaryCell reports whether cell, of a column of the type t, contains raw bytes.
func isBinaryCell(t record.Type, cell []byte) bool {
	if t.Kind == record.Dynamic {
		t.Kind, _ = pgtext.SplitDynamic(cell)
	}
	return t.Kind == record.Bytes && !t.TextEncoded
}

func (e *encoder) newDeferringFormatter(buffer *pool.Buffer) rowFormatter {
	return e.encoding.newRowFormatter(func(t record.Type, format pgtext.Formatter) pgtext.Formatter {
		return e.deferBinary(buffer, t, format)
	})
}

// deferBinary wraps format to write only the start of a large binary cell, which
// yields its prefix and quotes, and adds the remainder to e.deferred. Each dst must
// continue buffer.
func (e *encoder) deferBinary(buffer *pool.Buffer, t record.Type, format pgtext.Formatter) pgtext.Formatter {
	headLength := 48 // a multiple of 3, so that base64 needs no padding
	if t.Kind == record.Dynamic {
		headLength++
	}
	return func(dst, cell []byte) []byte {
		if len(cell) <= largeCellSize || !isBinaryCell(t, cell) {
			return format(dst, cell)
		}
		dst = format(dst, cell[:headLength])
		if dst == nil {
			return nil
		}
		offset := buffer.Len() + len(dst)
		if dst[len(dst)-1] == '"' {
			offset--
		}
		data := pool.Get(len(cell) - headLength)
		_, _ = data.Write(cell[headLength:])
		e.deferred = append(e.deferred, payload{offset: offset, data: data})
		return dst
	}
}

// estimateLargeGroup returns a capacity for the text of a group that may have large cells.
// An underestimate costs only time and memory.
func (e *encoder) estimateLargeGroup(group *record.Group) (capacity int, hasLargeCells bool) {
	otherSize := 0
	for _, batch := range group.Batches {
		otherSize += len(batch.Data)
	}
	columns := e.encoding.columns
	_ = visitCells(group, len(columns), func(column int, _ int64, cell []byte) error {
		if len(cell) <= largeCellSize {
			return nil
		}
		hasLargeCells = true
		otherSize -= len(cell)
		switch t := columns[column].Type; {
		case !isBinaryCell(t, cell):
			capacity += estimateEscapedSize(cell, t.Kind == record.Array)
		case !e.encoding.canDeferBinary:
			capacity += 2 * len(cell)
		}
		return nil
	})
	if !hasLargeCells {
		return e.estimateSize(otherSize), false
	}
	return capacity + 2*e.estimateSize(otherSize) + 2*largeCellSize, true
}

// estimateEscapedSize returns an upper bound on the size of text in CSV, TSV, JSON and HTML,
// unless it is mostly quotes in HTML or timestamps in a JSON array.
func estimateEscapedSize(text []byte, isArray bool) int {
	extraSizes := [256]uint8{'"': 1, '\\': 1, '&': 4, '<': 3, '>': 3, '\'': 4}
	for c := range ' ' {
		extraSizes[c] = 5
	}
	extraSizes['\t'], extraSizes['\n'], extraSizes['\r'] = 1, 1, 1
	if isArray {
		extraSizes[','] = 2
	}
	size := len(text)
	for _, c := range text {
		size += int(extraSizes[c])
	}
	return size + size/16
}

func (f *file) getPayloadSize(p payload) int {
	if f.useBase64 {
		return base64.StdEncoding.EncodedLen(p.data.Len())
	}
	return 2 * p.data.Len()
}

func (f *file) writePayload(p payload) error {
	const pieceSize = 96 << 10 // a multiple of 3
	appendText := pgtext.AppendHex
	if f.useBase64 {
		appendText = pgtext.AppendBase64
	}
	scratch := pool.Get(2 * pieceSize)
	defer scratch.Release()
	for data := p.data.Bytes(); len(data) > 0; {
		length := min(len(data), pieceSize)
		if err := f.writeText(appendText(scratch.AvailableBuffer(), data[:length])); err != nil {
			return err
		}
		data = data[length:]
	}
	return nil
}
