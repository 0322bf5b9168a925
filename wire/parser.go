package wire

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
)

// maxDepth prevents a recursive format from exhausting the stack.
const maxDepth = 10000

var (
	errTooDeep        = fmt.Errorf("nesting is %w: the limit is %d levels", ErrTooLarge, maxDepth)
	errVarintOverflow = fmt.Errorf("%w: varint exceeds 64 bits", ErrOverflow)
)

// A Parser reads fields from a slice. After its first error every read returns
// zero, so one check with [Parser.Finish], before using the results, suffices.
//
// The slices that it returns alias its input, with their capacity clipped so that
// appending to one cannot overwrite the next field. Strings are copies.
type Parser struct {
	data   []byte // truncated to the end of the innermost nested field
	offset int
	err    error
	depth  int32
	order  Order
}

// NewParser returns a Parser at the start of data.
func NewParser(data []byte, order Order) *Parser { return &Parser{data: data, order: order} }

// Finish returns the first error, or [ErrTrailing] if any input is unread.
// To allow trailing input, consume it with [Parser.Rest] first.
func (p *Parser) Finish() error {
	if p.More() {
		p.Fail(ErrTrailing)
	}
	if p.err != nil {
		return fmt.Errorf("wire: at byte %d: %w", p.offset, p.err)
	}
	return nil
}

// Fail stops the Parser with the caller's error, such as one for an unknown
// tag, unless it has failed already. err must not be nil.
func (p *Parser) Fail(err error) {
	if p.err == nil {
		p.err = err
	}
	p.data = p.data[:p.offset]
}

// More reports whether input remains and no error has occurred.
func (p *Parser) More() bool { return p.offset < len(p.data) }

var zeros [8]byte

// readFixed consumes size bytes, at most 8, and returns a slice that starts with
// them. On truncated input it fails and returns zeros.
func (p *Parser) readFixed(size int) []byte {
	if rest := p.data[p.offset:]; len(rest) >= size {
		p.offset += size
		return rest
	}
	p.Fail(io.ErrUnexpectedEOF)
	return zeros[:]
}

// Uint8 reads one byte.
func (p *Parser) Uint8() uint8 { return p.readFixed(1)[0] }

// Uint16 reads two bytes.
func (p *Parser) Uint16() uint16 {
	b := p.readFixed(2)
	if p.order == LittleEndian {
		return binary.LittleEndian.Uint16(b)
	}
	return binary.BigEndian.Uint16(b)
}

// Uint24 reads three bytes.
func (p *Parser) Uint24() uint32 {
	b := p.readFixed(3)
	if p.order == LittleEndian {
		return uint32(b[2])<<16 | uint32(b[1])<<8 | uint32(b[0])
	}
	return uint32(b[0])<<16 | uint32(b[1])<<8 | uint32(b[2])
}

// Uint32 reads four bytes.
func (p *Parser) Uint32() uint32 {
	b := p.readFixed(4)
	if p.order == LittleEndian {
		return binary.LittleEndian.Uint32(b)
	}
	return binary.BigEndian.Uint32(b)
}

// Uint64 reads eight bytes.
func (p *Parser) Uint64() uint64 {
	b := p.readFixed(8)
	if p.order == LittleEndian {
		return binary.LittleEndian.Uint64(b)
	}
	return binary.BigEndian.Uint64(b)
}

// Int8 reads one byte, in two's complement.
func (p *Parser) Int8() int8 { return int8(p.Uint8()) }

// Int16 reads two bytes, in two's complement.
func (p *Parser) Int16() int16 { return int16(p.Uint16()) }

// Int24 reads three bytes, in two's complement.
func (p *Parser) Int24() int32 { return int32(p.Uint24()<<8) >> 8 }

// Int32 reads four bytes, in two's complement.
func (p *Parser) Int32() int32 { return int32(p.Uint32()) }

// Int64 reads eight bytes, in two's complement.
func (p *Parser) Int64() int64 { return int64(p.Uint64()) }

// Float32 reads a four-byte IEEE 754 number.
func (p *Parser) Float32() float32 { return math.Float32frombits(p.Uint32()) }

// Float64 reads an eight-byte IEEE 754 number.
func (p *Parser) Float64() float64 { return math.Float64frombits(p.Uint64()) }

// Uvarint reads what [Builder.Uvarint] writes.
func (p *Parser) Uvarint() uint64 {
	value, size := binary.Uvarint(p.data[p.offset:])
	switch {
	case size > 0:
		p.offset += size
	case size == 0:
		p.Fail(io.ErrUnexpectedEOF)
	default:
		p.Fail(errVarintOverflow)
	}
	return value
}

// Varint reads what [Builder.Varint] writes.
func (p *Parser) Varint() int64 { return decodeZigzag(p.Uvarint()) }

// BoundedUvarint is [Parser.Uvarint], but a value above limit is [ErrOverflow],
// and so is an encoding longer than that of limit. MQTT's four-byte varint, for
// example, has the limit 1<<28 - 1.
func (p *Parser) BoundedUvarint(limit uint64) uint64 {
	value := p.readShortUvarint(getUvarintSize(limit))
	if err := checkUvarintRange(value, limit); err != nil {
		p.Fail(err)
		return 0
	}
	return value
}

// BoundedVarint is [Parser.Varint], but a value outside the range -limit-1 to
// limit is [ErrOverflow], and so is an encoding longer than that range needs.
func (p *Parser) BoundedVarint(limit int64) int64 {
	value := decodeZigzag(p.readShortUvarint(getUvarintSize(encodeZigzag(limit))))
	if err := checkVarintRange(value, limit); err != nil {
		p.Fail(err)
		return 0
	}
	return value
}

func (p *Parser) readShortUvarint(maxSize uint64) uint64 {
	rest := p.data[p.offset:]
	if uint64(len(rest)) >= maxSize {
		if _, size := binary.Uvarint(rest[:maxSize]); size == 0 {
			p.Fail(fmt.Errorf("%w: varint is longer than %d bytes", ErrOverflow, maxSize))
		}
	}
	return p.Uvarint()
}

// Bytes reads n bytes. A negative n is an error.
func (p *Parser) Bytes(n int) []byte { return p.readBytes(uint64(n)) }

func (p *Parser) readBytes(size uint64) []byte {
	if rest := p.data[p.offset:]; uint64(len(rest)) >= size {
		p.offset += int(size)
		return rest[:size:size]
	}
	p.Fail(io.ErrUnexpectedEOF)
	return nil
}

// Rest reads the remainder of the input, or of the current nested field.
func (p *Parser) Rest() []byte { return p.Bytes(len(p.data) - p.offset) }

// Bytes8 reads an 8-bit length and that many bytes.
func (p *Parser) Bytes8() []byte { return p.readBytes(uint64(p.Uint8())) }

// Bytes16 reads a 16-bit length and that many bytes.
func (p *Parser) Bytes16() []byte { return p.readBytes(uint64(p.Uint16())) }

// Bytes24 reads a 24-bit length and that many bytes.
func (p *Parser) Bytes24() []byte { return p.readBytes(uint64(p.Uint24())) }

// Bytes32 reads a 32-bit length and that many bytes.
func (p *Parser) Bytes32() []byte { return p.readBytes(uint64(p.Uint32())) }

// BytesUvarint reads a uvarint length and that many bytes.
func (p *Parser) BytesUvarint() []byte { return p.readBytes(p.Uvarint()) }

// String reads n bytes as a string. No String method validates UTF-8.
func (p *Parser) String(n int) string { return string(p.Bytes(n)) }

// String8 reads an 8-bit length and a string of that many bytes.
func (p *Parser) String8() string { return string(p.Bytes8()) }

// String16 reads a 16-bit length and a string of that many bytes.
func (p *Parser) String16() string { return string(p.Bytes16()) }

// String24 reads a 24-bit length and a string of that many bytes.
func (p *Parser) String24() string { return string(p.Bytes24()) }

// String32 reads a 32-bit length and a string of that many bytes.
func (p *Parser) String32() string { return string(p.Bytes32()) }

// StringUvarint reads a uvarint length and a string of that many bytes.
func (p *Parser) StringUvarint() string { return string(p.BytesUvarint()) }

// Count validates an item count read from the input, so that it is safe to pass
// to make. It returns n if the remaining input can hold n items of at least
// minSize bytes each. Otherwise it fails and returns 0.
func (p *Parser) Count(n uint64, minSize int) int {
	if n > uint64((len(p.data)-p.offset)/max(minSize, 1)) {
		p.Fail(io.ErrUnexpectedEOF)
		return 0
	}
	return int(n)
}

// Nested reads a length, and calls readFields with p restricted to that many
// bytes. Leaving any of them unread is [ErrTrailing]. After an error, or more
// than 10,000 levels deep, it does not call readFields.
func (p *Parser) Nested(prefix Prefix, readFields func()) {
	outerEnd := p.beginNested(prefix)
	if p.err == nil {
		readFields()
	}
	p.endNested(outerEnd)
}

// Nested8 is [Parser.Nested] with an 8-bit length.
func (p *Parser) Nested8(readFields func()) { p.Nested(Prefix8, readFields) }

// Nested16 is [Parser.Nested] with a 16-bit length.
func (p *Parser) Nested16(readFields func()) { p.Nested(Prefix16, readFields) }

// Nested24 is [Parser.Nested] with a 24-bit length.
func (p *Parser) Nested24(readFields func()) { p.Nested(Prefix24, readFields) }

// Nested32 is [Parser.Nested] with a 32-bit length.
func (p *Parser) Nested32(readFields func()) { p.Nested(Prefix32, readFields) }

// NestedUvarint is [Parser.Nested] with a uvarint length.
func (p *Parser) NestedUvarint(readFields func()) { p.Nested(PrefixUvarint, readFields) }

// readLength reads a prefix, and returns the size of the body that follows.
func (p *Parser) readLength(prefix Prefix) (length uint64) {
	start := p.offset
	switch prefix.getWidth() {
	case Prefix8:
		length = uint64(p.Uint8())
	case Prefix16:
		length = uint64(p.Uint16())
	case Prefix24:
		length = uint64(p.Uint24())
	case Prefix32:
		length = uint64(p.Uint32())
	case PrefixUvarint:
		length = p.Uvarint()
	default:
		panic(fmt.Sprintf("wire: invalid Prefix %d", prefix))
	}
	if !prefix.isInclusive() {
		return length
	}
	prefixSize := uint64(p.offset - start)
	if length < prefixSize {
		p.Fail(fmt.Errorf("%w: inclusive length %d is less than its own %d bytes", ErrMalformed, length, prefixSize))
		return 0
	}
	return length - prefixSize
}

// beginNested reads a length and restricts p to it. It returns the end offset
// for endNested to restore.
func (p *Parser) beginNested(prefix Prefix) (outerEnd int) {
	length := p.readLength(prefix)
	outerEnd = len(p.data)
	p.depth++
	switch {
	case length > uint64(outerEnd-p.offset):
		p.Fail(io.ErrUnexpectedEOF)
	case p.depth > maxDepth:
		p.Fail(errTooDeep)
	default:
		p.data = p.data[:p.offset+int(length)]
	}
	return outerEnd
}

func (p *Parser) endNested(outerEnd int) {
	p.depth--
	if p.More() {
		p.Fail(ErrTrailing)
	} else if p.err == nil {
		p.data = p.data[:outerEnd]
	}
}
