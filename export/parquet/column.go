package parquet

import (
	"encoding/binary"
	"math"

	"github.com/parquet-go/parquet-go"
	encodings "github.com/parquet-go/parquet-go/encoding"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// The definition levels.
const (
	nullLevel        = 0
	valueLevel       = 1 // for a list, it means an empty one
	nullElementLevel = 2
	elementLevel     = 3
)

// minBorrowedSize is the size from which a value in a group's last row is not
// copied. A value that exceeds the group size is always in the last row.
const minBorrowedSize = 1 << 20

// A column is one field's data in a row group, in the layout of the library's pages.
type column struct {
	*field
	// definitionLevels has a byte for each row, or for each element of a list. Only
	// a list has repetitionLevels.
	definitionLevels, repetitionLevels vector
	// values has those that are not NULL. A boolean takes one byte.
	values vector
	// offsets has, for byte arrays, the uint32 start of each value and the end of the last.
	offsets vector
	// borrowedValue, if not nil, follows the values in the vectors.
	borrowedValue []byte
	isLastRow     bool
	// valueError is for the first value that could not be converted, and
	// acceptsAsText is set if Job.AsText would avoid it.
	valueError    *driver.ValueError
	acceptsAsText bool

	scratch []byte
	array   record.ArrayScanner
}

// getCapacities returns the sizes of the vectors that the row count determines, and 0 for the others.
func (c *column) getCapacities(rowCount int) (levels, values, offsets int) {
	alignSize := func(size int) int { return (size + 7) &^ 7 }
	switch width := c.physical.getWidth(); {
	case c.isList():
		return 0, 0, 0
	case width == 0:
		return alignSize(rowCount), 0, alignSize(4 * (rowCount + 1))
	default:
		return alignSize(rowCount), alignSize(width * rowCount), 0
	}
}

// reserveRemainingRows grows the vectors to the size that the first rows predict for all rows.
func (c *column) reserveRemainingRows(gatheredCount, rowCount int) {
	vectors := []*vector{&c.values, &c.offsets, &c.definitionLevels, &c.repetitionLevels}
	if !c.isList() {
		if c.physical != byteArrayType {
			return
		}
		vectors = vectors[:1]
	}
	for _, v := range vectors {
		remainingSize := int64(len(v.data)) * int64(rowCount-gatheredCount) / int64(gatheredCount)
		v.reserveCapacity(int(min(remainingSize+remainingSize/64, maxGroupSize)))
	}
}

// allocateVectors takes the column's memory from the start of arena, and returns the remainder.
func (c *column) allocateVectors(arena []byte, rowCount int) []byte {
	cutVector := func(capacity int) vector {
		data := arena[:0:capacity]
		arena = arena[capacity:]
		return vector{data: data}
	}
	levels, values, offsets := c.getCapacities(rowCount)
	c.definitionLevels, c.values, c.offsets = cutVector(levels), cutVector(values), cutVector(offsets)
	if c.physical == byteArrayType {
		c.offsets.appendUint32(0)
	}
	if !c.isList() {
		c.definitionLevels.extendBy(rowCount)
	}
	return arena
}

func (c *column) releaseVectors() {
	c.definitionLevels.releaseMemory()
	c.repetitionLevels.releaseMemory()
	c.values.releaseMemory()
	c.offsets.releaseMemory()
	c.array.Reset(nil, 0)
	if cap(c.scratch) >= minBorrowedSize {
		c.scratch = nil
	}
	c.borrowedValue, c.isLastRow = nil, false
	c.valueError, c.acceptsAsText = nil, false
}

// appendByteArray appends value, which it may borrow until releaseVectors if isLastRow is set.
func (c *column) appendByteArray(value []byte) {
	if len(value) >= minBorrowedSize && c.isLastRow {
		c.borrowedValue = value
		return
	}
	copy(c.values.extendBy(len(value)), value)
	c.offsets.appendUint32(uint32(len(c.values.data)))
}

// getMaxDefinitionLevel returns the level of the entries that have a value.
func (c *column) getMaxDefinitionLevel() byte {
	if c.isList() {
		return elementLevel
	}
	return valueLevel
}

// getValueCount returns the number of values in the vectors.
func (c *column) getValueCount() int {
	if width := c.physical.getWidth(); width > 0 {
		return len(c.values.data) / width
	}
	return len(c.offsets.data)/4 - 1
}

// isOversized reports whether the column has a row so large that further copies of it should be avoided.
func (c *column) isOversized() bool { return len(c.values.data)+len(c.borrowedValue) > 2*maxGroupSize }

// getValue returns the bytes of the value with the given index.
func (c *column) getValue(index int) []byte {
	if width := c.physical.getWidth(); width > 0 {
		return c.values.data[index*width:][:width]
	}
	offsets := c.offsets.data[4*index:]
	return c.values.data[binary.NativeEndian.Uint32(offsets):binary.NativeEndian.Uint32(offsets[4:])]
}

// sliceValues returns the values from start to end, without copying them.
// Booleans are packed into c.scratch.
func (c *column) sliceValues(libraryType parquet.Type, start, end int) encodings.Values {
	switch width := c.physical.getWidth(); c.physical {
	case byteArrayType:
		offsets := encodings.Int32ValuesFromBytes(c.offsets.data[4*start : 4*(end+1)])
		return encodings.ByteArrayValues(c.values.data, offsets.Uint32())
	case booleanType:
		c.scratch = append(c.scratch[:0], make([]byte, (end-start+7)/8)...)
		for i, bit := range c.values.data[start:end] {
			c.scratch[i>>3] |= bit << (i & 7)
		}
		return encodings.BooleanValues(c.scratch)
	default:
		return libraryType.NewValues(c.values.data[width*start:width*end], nil)
	}
}

func (c *column) hasNaN() bool {
	switch data := c.values.data; c.physical {
	case floatType:
		for ; len(data) >= 4; data = data[4:] {
			if math.IsNaN(float64(math.Float32frombits(binary.NativeEndian.Uint32(data)))) {
				return true
			}
		}
	case doubleType:
		for ; len(data) >= 8; data = data[8:] {
			if math.IsNaN(math.Float64frombits(binary.NativeEndian.Uint64(data))) {
				return true
			}
		}
	}
	return false
}
