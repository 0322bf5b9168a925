package parquet

import (
	"encoding/binary"
	"errors"
	"math"
	"unicode/utf8"

	"github.com/millrace/millrace/export/internal/record"
)

// A gatherLoop identifies a loop that is specialized for one kind of cell.
type gatherLoop uint8

const (
	noLoop gatherLoop = iota
	boolLoop
	uuidLoop
	int32Loop
	int64Loop
	bytesLoop
	textLoop // bytesLoop with UTF-8 validation
)

// nullLength is the length field of a NULL cell.
const nullLength = math.MaxUint32

// gatherCells appends the cell at each of the tile's cursors, and advances the cursors to the next column.
//
// Processing one column at a time removes type dispatch from the loops, and makes
// their iterations independent. A specialized loop stops at any unusual cell, and
// leaves it to the field's converter.
func (c *column) gatherCells(rows *tile) error {
	if c.isList() {
		return c.gatherLists(rows)
	}
	data, cursors, loop, convert := rows.data, rows.cursors, c.loop, c.convert
	levels := c.definitionLevels.data[rows.firstRow:][:len(cursors)]
	lastRow := rows.group.RowCount - 1 - rows.firstRow
	for i := 0; i < len(cursors); i++ {
		if loop != noLoop {
			i += c.runLoop(levels[i:], data, cursors[i:])
			if i == len(cursors) {
				break
			}
		}
		cell, rest := record.CutCell(data[cursors[i]:])
		if rest == nil {
			return record.ErrMalformedRow
		}
		cursors[i], levels[i] = uint32(len(data)-len(rest)), nullLevel
		if cell == nil {
			continue
		}
		levels[i], c.isLastRow = valueLevel, i == lastRow
		if err := convert(c, cell); err != nil {
			if errors.Is(err, record.ErrMalformedRow) {
				return err
			}
			c.recordValueError(rows, i, cell, err)
		}
	}
	return nil
}

// runLoop gathers cells with the field's specialized loop, and returns their count.
func (c *column) runLoop(levels, data []byte, cursors []uint32) int {
	// A Dynamic cell starts with a tag, which must be the stored kind.
	tagSize, tag := uint32(0), byte(0)
	if c.source.Kind == record.Dynamic {
		tagSize, tag = 1, byte(c.storage.Kind)
	}
	switch {
	case c.loop == int64Loop:
		return c.gatherInt64(levels, data, cursors, tagSize, tag)
	case c.loop == bytesLoop || c.loop == textLoop:
		return c.gatherBytes(levels, data, cursors, tagSize, tag)
	case tagSize != 0:
		return 0
	case c.loop == int32Loop:
		return c.gatherInt32(levels, data, cursors)
	case c.loop == uuidLoop:
		return c.gatherUUIDs(levels, data, cursors)
	}
	return c.gatherBools(levels, data, cursors)
}

func (c *column) gatherBools(levels, data []byte, cursors []uint32) (count int) {
	values, size := c.values.data[:cap(c.values.data)], len(c.values.data)
	levels = levels[:len(cursors)]
	for ; count < len(cursors); count++ {
		cursor := cursors[count]
		if int(cursor)+5 > len(data) {
			break
		}
		cell := (*[5]byte)(data[cursor:])
		if length := binary.BigEndian.Uint32(cell[:]); length == 1 {
			values[size] = decodeBool(cell[4])
			size, levels[count], cursors[count] = size+1, valueLevel, cursor+5
		} else if length == nullLength {
			levels[count], cursors[count] = nullLevel, cursor+4
		} else {
			break
		}
	}
	c.values.data = values[:size]
	return count
}

func (c *column) gatherUUIDs(levels, data []byte, cursors []uint32) (count int) {
	values, size := c.values.data[:cap(c.values.data)], len(c.values.data)
	levels = levels[:len(cursors)]
	for ; count < len(cursors); count++ {
		cursor := cursors[count]
		if int(cursor)+20 > len(data) {
			break
		}
		cell := (*[20]byte)(data[cursor:])
		if length := binary.BigEndian.Uint32(cell[:]); length == 16 {
			value := [16]byte(cell[4:])
			*(*[16]byte)(values[size:]) = value
			size, levels[count], cursors[count] = size+16, valueLevel, cursor+20
		} else if length == nullLength {
			levels[count], cursors[count] = nullLevel, cursor+4
		} else {
			break
		}
	}
	c.values.data = values[:size]
	return count
}

func (c *column) gatherInt32(levels, data []byte, cursors []uint32) (count int) {
	values, size, valid := c.values.data[:cap(c.values.data)], len(c.values.data), c.validRange
	levels = levels[:len(cursors)]
	for ; count < len(cursors); count++ {
		cursor := cursors[count]
		if int(cursor)+8 > len(data) {
			break
		}
		cell := binary.BigEndian.Uint64(data[cursor:])
		if cell>>32 == 4 && valid.containsValue(int64(int32(cell))) {
			binary.NativeEndian.PutUint32(values[size:size+4], uint32(cell)+uint32(valid.offset))
			size, levels[count], cursors[count] = size+4, valueLevel, cursor+8
		} else if cell>>32 == nullLength {
			levels[count], cursors[count] = nullLevel, cursor+4
		} else {
			break
		}
	}
	c.values.data = values[:size]
	return count
}

func (c *column) gatherInt64(levels, data []byte, cursors []uint32, tagSize uint32, tag byte) (count int) {
	values, size, valid := c.values.data[:cap(c.values.data)], len(c.values.data), c.validRange
	levels = levels[:len(cursors)]
	tagSize &= 1
	// The header is the length field and any tag.
	headerShift, header := (32-8*tagSize)&63, uint64(8+tagSize)<<(8*tagSize)|uint64(tag)
	for ; count < len(cursors); count++ {
		cursor := cursors[count]
		if int(cursor)+13 > len(data) {
			break
		}
		cell := (*[13]byte)(data[cursor:])
		prefix, value := binary.BigEndian.Uint64(cell[:]), int64(binary.BigEndian.Uint64(cell[4+tagSize:]))
		if prefix>>headerShift == header && valid.containsValue(value) {
			binary.NativeEndian.PutUint64(values[size:size+8], uint64(value+valid.offset))
			size, levels[count], cursors[count] = size+8, valueLevel, cursor+12+tagSize
		} else if prefix>>32 == nullLength {
			levels[count], cursors[count] = nullLevel, cursor+4
		} else {
			break
		}
	}
	c.values.data = values[:size]
	return count
}

// shortCopySize is the length up to which copying a fixed number of bytes is faster than calling memmove.
const shortCopySize = 32

func (c *column) gatherBytes(levels, data []byte, cursors []uint32, tagSize uint32, tag byte) (count int) {
	values, size := c.values.data[:cap(c.values.data)], len(c.values.data)
	offsets, offsetsSize := c.offsets.data[:cap(c.offsets.data)], len(c.offsets.data)
	levels = levels[:len(cursors)]
	needsValidation := c.loop == textLoop
	for ; count < len(cursors); count++ {
		cursor := int(cursors[count])
		if cursor+5+shortCopySize > len(data) {
			break
		}
		cell := (*[5 + shortCopySize]byte)(data[cursor:])
		length := binary.BigEndian.Uint32(cell[:])
		if length == nullLength {
			levels[count], cursors[count] = nullLevel, uint32(cursor+4)
			continue
		}
		length -= tagSize
		if length >= minBorrowedSize || tagSize != 0 && cell[4] != tag {
			break
		}
		start := cursor + 4 + int(tagSize)
		end := start + int(length)
		if end > len(data) || size+int(length)+shortCopySize > len(values) {
			break
		}
		if needsValidation && !utf8.Valid(data[start:end]) {
			break
		}
		if length <= shortCopySize {
			prefix := [shortCopySize]byte(cell[4+tagSize&1:])
			*(*[shortCopySize]byte)(values[size:]) = prefix
		} else {
			copy(values[size:], data[start:end])
		}
		size += int(length)
		binary.NativeEndian.PutUint32(offsets[offsetsSize:offsetsSize+4], uint32(size))
		offsetsSize, levels[count], cursors[count] = offsetsSize+4, valueLevel, uint32(end)
	}
	c.values.data, c.offsets.data = values[:size], offsets[:offsetsSize]
	return count
}
