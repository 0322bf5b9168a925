package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync"
)

// A Builder appends fields to a slice. Each method modifies the Builder and
// returns it, so calls may be chained or written as separate statements. The
// first error is sticky, and [Builder.Finish] returns it.
//
// The zero Builder is empty and big-endian. A Builder must not be copied.
type Builder struct {
	// The fixed-width methods are small enough to inline; verify changes to them
	// with -gcflags=-m.
	_     [0]sync.Mutex // makes go vet report copies
	buf   []byte
	err   error
	order Order
	depth int32 // number of unfinished nested fields, or depthFinished
}

const depthFinished = math.MinInt32 / 2

var (
	errFinishedTwice    = errors.New("Finish was called twice on one Builder")
	errFinishedInNested = errors.New("Finish was called inside a nested field")
)

// NewBuilder returns a Builder that appends to dst, which may be nil.
func NewBuilder(dst []byte, order Order) *Builder { return &Builder{buf: dst, order: order} }

// Finish returns the extended slice, or nil and the first error. Call it once,
// outside any nested field.
func (b *Builder) Finish() ([]byte, error) {
	if b.err != nil || b.depth != 0 {
		return nil, b.getError()
	}
	b.depth = depthFinished
	return b.buf, nil
}

func (b *Builder) getError() error {
	if b.depth > 0 {
		b.Fail(errFinishedInNested)
	}
	b.Fail(errFinishedTwice)
	return fmt.Errorf("wire: %w", b.err)
}

// Fail makes [Builder.Finish] return err, wrapped, unless the Builder has failed
// already. A nil err has no effect.
func (b *Builder) Fail(err error) *Builder {
	if b.err == nil {
		b.err = err
	}
	return b
}

// Uint8 appends one byte.
func (b *Builder) Uint8(v uint8) *Builder {
	b.buf = append(b.buf, v)
	return b
}

// Uint16 appends two bytes.
func (b *Builder) Uint16(v uint16) *Builder {
	if b.order == LittleEndian {
		v = bits.ReverseBytes16(v)
	}
	b.buf = append(b.buf, byte(v>>8), byte(v))
	return b
}

// Uint24 appends three bytes. A v that needs more is [ErrOverflow].
func (b *Builder) Uint24(v uint32) *Builder {
	return b.Fail(checkUint24(v)).append24(v)
}

func (b *Builder) append24(v uint32) *Builder {
	b.buf = append(b.buf, 0, 0, 0)
	b.order.putUint24(b.buf[len(b.buf)-3:], v)
	return b
}

// Uint32 appends four bytes.
func (b *Builder) Uint32(v uint32) *Builder {
	if b.order == LittleEndian {
		v = bits.ReverseBytes32(v)
	}
	b.buf = append(b.buf, byte(v>>24), byte(v>>16), byte(v>>8), byte(v))
	return b
}

// Uint64 appends eight bytes.
func (b *Builder) Uint64(v uint64) *Builder {
	if b.order == LittleEndian {
		v = bits.ReverseBytes64(v)
	}
	b.buf = binary.BigEndian.AppendUint64(b.buf, v)
	return b
}

// Int8 appends one byte, in two's complement.
func (b *Builder) Int8(v int8) *Builder { return b.Uint8(uint8(v)) }

// Int16 appends two bytes, in two's complement.
func (b *Builder) Int16(v int16) *Builder { return b.Uint16(uint16(v)) }

// Int24 appends three bytes, in two's complement. A v that needs more is
// [ErrOverflow].
func (b *Builder) Int24(v int32) *Builder { return b.Fail(checkInt24(v)).append24(uint32(v)) }

// Int32 appends four bytes, in two's complement.
func (b *Builder) Int32(v int32) *Builder { return b.Uint32(uint32(v)) }

// Int64 appends eight bytes, in two's complement.
func (b *Builder) Int64(v int64) *Builder { return b.Uint64(uint64(v)) }

// Float32 appends the four bytes of v's IEEE 754 representation.
func (b *Builder) Float32(v float32) *Builder { return b.Uint32(math.Float32bits(v)) }

// Float64 appends the eight bytes of v's IEEE 754 representation.
func (b *Builder) Float64(v float64) *Builder { return b.Uint64(math.Float64bits(v)) }

// Uvarint appends v as [binary.AppendUvarint] does, regardless of byte order.
func (b *Builder) Uvarint(v uint64) *Builder {
	b.buf = binary.AppendUvarint(b.buf, v)
	return b
}

// Varint appends v zigzag-encoded, as [binary.AppendVarint] does.
func (b *Builder) Varint(v int64) *Builder { return b.Uvarint(encodeZigzag(v)) }

// BoundedUvarint is [Builder.Uvarint], but a v above limit is [ErrOverflow].
func (b *Builder) BoundedUvarint(v, limit uint64) *Builder {
	return b.Fail(checkUvarintRange(v, limit)).Uvarint(v)
}

// BoundedVarint is [Builder.Varint], but a v outside the range -limit-1 to limit
// is [ErrOverflow]. A limit of math.MaxInt32 therefore accepts every int32.
func (b *Builder) BoundedVarint(v, limit int64) *Builder {
	return b.Fail(checkVarintRange(v, limit)).Varint(v)
}

// Bytes appends p with no length prefix.
func (b *Builder) Bytes(p []byte) *Builder {
	b.buf = append(b.buf, p...)
	return b
}

// Bytes8 appends p after an 8-bit length. Here and in the other prefixed
// methods, a length that overflows its prefix is [ErrTooLarge].
func (b *Builder) Bytes8(p []byte) *Builder {
	if len(p) > math.MaxUint8 {
		b.Fail(prefixOverflowError(Prefix8))
	}
	return b.Uint8(uint8(len(p))).Bytes(p)
}

// Bytes16 appends p after a 16-bit length.
func (b *Builder) Bytes16(p []byte) *Builder {
	if len(p) > math.MaxUint16 {
		b.Fail(prefixOverflowError(Prefix16))
	}
	return b.Uint16(uint16(len(p))).Bytes(p)
}

// Bytes24 appends p after a 24-bit length.
func (b *Builder) Bytes24(p []byte) *Builder { return b.appendLength(Prefix24, len(p)).Bytes(p) }

// Bytes32 appends p after a 32-bit length.
func (b *Builder) Bytes32(p []byte) *Builder { return b.appendLength(Prefix32, len(p)).Bytes(p) }

// BytesUvarint appends p after a uvarint length.
func (b *Builder) BytesUvarint(p []byte) *Builder { return b.Uvarint(uint64(len(p))).Bytes(p) }

// String appends s with no length prefix.
func (b *Builder) String(s string) *Builder {
	b.buf = append(b.buf, s...)
	return b
}

// String8 appends s after an 8-bit length.
func (b *Builder) String8(s string) *Builder { return b.appendLength(Prefix8, len(s)).String(s) }

// String16 appends s after a 16-bit length.
func (b *Builder) String16(s string) *Builder { return b.appendLength(Prefix16, len(s)).String(s) }

// String24 appends s after a 24-bit length.
func (b *Builder) String24(s string) *Builder { return b.appendLength(Prefix24, len(s)).String(s) }

// String32 appends s after a 32-bit length.
func (b *Builder) String32(s string) *Builder { return b.appendLength(Prefix32, len(s)).String(s) }

// StringUvarint appends s after a uvarint length.
func (b *Builder) StringUvarint(s string) *Builder { return b.Uvarint(uint64(len(s))).String(s) }

// Nested calls appendFields, and prefixes everything that it appends to b with
// the length in bytes.
func (b *Builder) Nested(prefix Prefix, appendFields func()) *Builder {
	return b.runNested(prefix, (*Builder).beginNested, appendFields, (*Builder).endNested)
}

// Nested8 is [Builder.Nested] with an 8-bit length.
func (b *Builder) Nested8(appendFields func()) *Builder { return b.Nested(Prefix8, appendFields) }

// Nested16 is [Builder.Nested] with a 16-bit length.
func (b *Builder) Nested16(appendFields func()) *Builder { return b.Nested(Prefix16, appendFields) }

// Nested24 is [Builder.Nested] with a 24-bit length.
func (b *Builder) Nested24(appendFields func()) *Builder { return b.Nested(Prefix24, appendFields) }

// Nested32 is [Builder.Nested] with a 32-bit length.
func (b *Builder) Nested32(appendFields func()) *Builder { return b.Nested(Prefix32, appendFields) }

// NestedUvarint is [Builder.Nested] with a uvarint length.
func (b *Builder) NestedUvarint(appendFields func()) *Builder {
	return b.Nested(PrefixUvarint, appendFields)
}

// runNested takes begin and end as parameters because such calls cost less
// inlining budget than direct ones. That lets the caller inline appendFields.
func (b *Builder) runNested(
	prefix Prefix, begin func(*Builder, Prefix) int, appendFields func(), end func(*Builder, Prefix, int),
) *Builder {
	bodyStart := begin(b, prefix)
	appendFields()
	end(b, prefix, bodyStart)
	return b
}

// beginNested reserves the minimum size of prefix, and returns the body's offset.
func (b *Builder) beginNested(prefix Prefix) (bodyStart int) {
	b.depth++
	switch prefix {
	case Prefix32:
		b.buf = append(b.buf, 0, 0, 0, 0)
	case Prefix16:
		b.buf = append(b.buf, 0, 0)
	default:
		b.buf = append(b.buf, zeros[:prefix.getMinSize()]...)
	}
	return len(b.buf)
}

// endNested overwrites the bytes that beginNested reserved with the length.
func (b *Builder) endNested(prefix Prefix, bodyStart int) {
	b.depth--
	bodySize := len(b.buf) - bodyStart
	switch {
	case prefix == Prefix32 && uint64(bodySize) <= math.MaxUint32:
		b.order.putUint32(b.buf[bodyStart-4:bodyStart], uint32(bodySize))
	case prefix == Prefix16 && bodySize <= math.MaxUint16:
		b.order.putUint16(b.buf[bodyStart-2:bodyStart], uint16(bodySize))
	default:
		b.putLength(prefix, bodyStart, bodySize)
	}
}

func (b *Builder) putLength(prefix Prefix, bodyStart, bodySize int) {
	value, ok := prefix.encodeLength(bodySize)
	if !ok {
		b.Fail(prefixOverflowError(prefix))
	}
	if prefix.getWidth() == PrefixUvarint {
		var padding [binary.MaxVarintLen64]byte
		b.buf = slices.Insert(b.buf, bodyStart, padding[1:getUvarintSize(value)]...)
	}
	prefix.putValue(b.buf[bodyStart-prefix.getMinSize():], b.order, value)
}

// appendLength appends the prefix for a body of bodySize bytes.
func (b *Builder) appendLength(prefix Prefix, bodySize int) *Builder {
	value, ok := prefix.encodeLength(bodySize)
	if !ok {
		return b.Fail(prefixOverflowError(prefix))
	}
	var encoded [binary.MaxVarintLen64]byte
	return b.Bytes(encoded[:prefix.putValue(encoded[:], b.order, value)])
}
