package wire

import (
	"encoding/binary"
	"fmt"
	"math"
)

// A Prefix is the encoding of a length: one of the widths, optionally combined
// with [Inclusive]. Any other value causes a panic.
type Prefix uint8

// The widths of a length prefix.
const (
	Prefix32 Prefix = iota
	Prefix16
	Prefix8
	PrefixUvarint
	Prefix24
)

// Inclusive marks a length that counts its own bytes. The length of a
// PostgreSQL message, for example, is Prefix32|Inclusive.
const Inclusive Prefix = 1 << 7

var prefixWidths = [...]struct {
	minSize  int
	maxValue uint64
}{
	Prefix8:       {minSize: 1, maxValue: math.MaxUint8},
	Prefix16:      {minSize: 2, maxValue: math.MaxUint16},
	Prefix24:      {minSize: 3, maxValue: maxUint24},
	Prefix32:      {minSize: 4, maxValue: math.MaxUint32},
	PrefixUvarint: {minSize: 1, maxValue: math.MaxUint64},
}

func (p Prefix) getWidth() Prefix  { return p &^ Inclusive }
func (p Prefix) isInclusive() bool { return p&Inclusive != 0 }
func (p Prefix) getMinSize() int   { return prefixWidths[p.getWidth()].minSize }

// getMaxLength returns the size of the largest body that the prefix can describe.
func (p Prefix) getMaxLength() uint64 {
	width := &prefixWidths[p.getWidth()]
	if p.isInclusive() {
		return width.maxValue - uint64(width.minSize)
	}
	return width.maxValue
}

// encodeLength returns the value that the prefix holds for a body of bodySize
// bytes, and whether that value is in range.
func (p Prefix) encodeLength(bodySize int) (value uint64, ok bool) {
	width := &prefixWidths[p.getWidth()]
	value = uint64(bodySize)
	switch {
	case p == PrefixUvarint|Inclusive:
		// Adding the varint's size can lengthen the varint by one byte.
		value += getUvarintSize(value + getUvarintSize(value))
	case p.isInclusive():
		value += uint64(width.minSize)
	}
	return value, value <= width.maxValue
}

// putValue stores a result of encodeLength at the start of dst, and returns the
// number of bytes written.
func (p Prefix) putValue(dst []byte, order Order, value uint64) int {
	switch p.getWidth() {
	case Prefix8:
		dst[0] = uint8(value)
		return 1
	case Prefix16:
		order.putUint16(dst, uint16(value))
		return 2
	case Prefix24:
		order.putUint24(dst, uint32(value))
		return 3
	case Prefix32:
		order.putUint32(dst, uint32(value))
		return 4
	}
	return binary.PutUvarint(dst, value)
}

// A prefixOverflowError reports a length too large for the given Prefix.
type prefixOverflowError Prefix

func (e prefixOverflowError) Error() string {
	return fmt.Sprintf("a field is %v for its %d-bit length prefix", ErrTooLarge, 8*Prefix(e).getMinSize())
}

func (prefixOverflowError) Unwrap() error { return ErrTooLarge }
