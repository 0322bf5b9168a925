package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// A fieldCase is one field: its builder, its encoding according to
// encoding/binary, and a parser that reports whether the value round-tripped.
type fieldCase struct {
	build    func(*Builder)
	expected []byte
	parse    func(*Parser) bool
}

func getStandardOrder(order Order) binary.ByteOrder {
	if order == LittleEndian {
		return binary.LittleEndian
	}
	return binary.BigEndian
}

func encodeStandard(order Order, value any) []byte {
	encoded, _ := binary.Append(nil, getStandardOrder(order), value)
	return encoded
}

func encode24(order Order, value uint32) []byte {
	if order == LittleEndian {
		return encodeStandard(order, value)[:3]
	}
	return encodeStandard(order, value)[1:]
}

func encodePrefix(order Order, prefix Prefix, bodySize int) []byte {
	// An inclusive length is the first one whose encoding has the assumed size.
	for prefixSize := 0; ; prefixSize++ {
		length := bodySize + prefixSize
		encoded := [][]byte{
			Prefix8:       {uint8(length)},
			Prefix16:      encodeStandard(order, uint16(length)),
			Prefix24:      encode24(order, uint32(length)),
			Prefix32:      encodeStandard(order, uint32(length)),
			PrefixUvarint: binary.AppendUvarint(nil, uint64(length)),
		}[prefix&^Inclusive]
		if prefix&Inclusive == 0 || len(encoded) == prefixSize {
			return encoded
		}
	}
}

func addLengthPrefix(order Order, prefix Prefix, body []byte) []byte {
	return append(encodePrefix(order, prefix, len(body)), body...)
}

func newValueCase[T any](v T, expected []byte, build func(*Builder, T) *Builder, parse func(*Parser) T) fieldCase {
	return fieldCase{
		build:    func(b *Builder) { build(b, v) },
		expected: expected,
		parse: func(p *Parser) bool {
			actual := any(parse(p))
			if slice, ok := actual.([]byte); ok {
				return bytes.Equal(slice, any(v).([]byte)) && cap(slice) == len(slice)
			}
			return actual == any(v)
		},
	}
}

func newFixedCase[T any](order Order, v T, build func(*Builder, T) *Builder, parse func(*Parser) T) fieldCase {
	return newValueCase(v, encodeStandard(order, v), build, parse)
}

var prefixMethods = [...]struct {
	maxLength   int
	buildBytes  func(*Builder, []byte) *Builder
	parseBytes  func(*Parser) []byte
	buildString func(*Builder, string) *Builder
	parseString func(*Parser) string
	buildNested func(*Builder, func()) *Builder
	parseNested func(*Parser, func())
}{
	Prefix8: {
		maxLength:  math.MaxUint8,
		buildBytes: (*Builder).Bytes8, parseBytes: (*Parser).Bytes8,
		buildString: (*Builder).String8, parseString: (*Parser).String8,
		buildNested: (*Builder).Nested8, parseNested: (*Parser).Nested8,
	},
	Prefix16: {
		maxLength:  math.MaxUint16,
		buildBytes: (*Builder).Bytes16, parseBytes: (*Parser).Bytes16,
		buildString: (*Builder).String16, parseString: (*Parser).String16,
		buildNested: (*Builder).Nested16, parseNested: (*Parser).Nested16,
	},
	Prefix24: {
		maxLength:  1<<24 - 1,
		buildBytes: (*Builder).Bytes24, parseBytes: (*Parser).Bytes24,
		buildString: (*Builder).String24, parseString: (*Parser).String24,
		buildNested: (*Builder).Nested24, parseNested: (*Parser).Nested24,
	},
	Prefix32: {
		maxLength:  math.MaxInt,
		buildBytes: (*Builder).Bytes32, parseBytes: (*Parser).Bytes32,
		buildString: (*Builder).String32, parseString: (*Parser).String32,
		buildNested: (*Builder).Nested32, parseNested: (*Parser).Nested32,
	},
	PrefixUvarint: {
		maxLength:  math.MaxInt,
		buildBytes: (*Builder).BytesUvarint, parseBytes: (*Parser).BytesUvarint,
		buildString: (*Builder).StringUvarint, parseString: (*Parser).StringUvarint,
		buildNested: (*Builder).NestedUvarint, parseNested: (*Parser).NestedUvarint,
	},
}

func newNestedCase(order Order, prefix Prefix, inner fieldCase) fieldCase {
	build := func(b *Builder, appendFields func()) *Builder { return b.Nested(prefix, appendFields) }
	parse := func(p *Parser, readFields func()) { p.Nested(prefix, readFields) }
	if !prefix.isInclusive() {
		build, parse = prefixMethods[prefix].buildNested, prefixMethods[prefix].parseNested
	}
	return fieldCase{
		build:    func(b *Builder) { build(b, func() { inner.build(b) }) },
		expected: addLengthPrefix(order, prefix, inner.expected),
		parse: func(p *Parser) (ok bool) {
			parse(p, func() { ok = inner.parse(p) })
			return ok
		},
	}
}

func generateFieldCase(rng *rand.Rand, order Order, depth int) fieldCase {
	unsigned := rng.Uint64() >> rng.IntN(64)
	signed := int64(unsigned) * int64(rng.IntN(3)-1)
	text := bytes.Repeat([]byte{byte(unsigned)}, rng.IntN(256))
	prefix := Prefix(rng.IntN(len(prefixMethods)))
	methods := prefixMethods[prefix]
	if depth > 0 && rng.IntN(4) == 0 {
		if inner := generateMessageCase(rng, order, depth-1); len(inner.expected) < methods.maxLength-4 {
			return newNestedCase(order, prefix|Inclusive*Prefix(rng.IntN(2)), inner)
		}
	}
	cases := []fieldCase{
		newFixedCase(order, uint8(unsigned), (*Builder).Uint8, (*Parser).Uint8),
		newFixedCase(order, uint16(unsigned), (*Builder).Uint16, (*Parser).Uint16),
		newFixedCase(order, uint32(unsigned), (*Builder).Uint32, (*Parser).Uint32),
		newFixedCase(order, unsigned, (*Builder).Uint64, (*Parser).Uint64),
		newFixedCase(order, int8(signed), (*Builder).Int8, (*Parser).Int8),
		newFixedCase(order, int16(signed), (*Builder).Int16, (*Parser).Int16),
		newFixedCase(order, int32(signed), (*Builder).Int32, (*Parser).Int32),
		newFixedCase(order, signed, (*Builder).Int64, (*Parser).Int64),
		newFixedCase(order, float32(signed)/3, (*Builder).Float32, (*Parser).Float32),
		newFixedCase(order, float64(signed)/3, (*Builder).Float64, (*Parser).Float64),
		newValueCase(uint32(unsigned)>>8, encode24(order, uint32(unsigned)>>8), (*Builder).Uint24, (*Parser).Uint24),
		newValueCase(int32(signed)>>8, encode24(order, uint32(signed)>>8), (*Builder).Int24, (*Parser).Int24),
		newValueCase(unsigned, binary.AppendUvarint(nil, unsigned), (*Builder).Uvarint, (*Parser).Uvarint),
		newValueCase(signed, binary.AppendVarint(nil, signed), (*Builder).Varint, (*Parser).Varint),
		newValueCase(text, text, (*Builder).Bytes, func(p *Parser) []byte { return p.Bytes(len(text)) }),
		newValueCase(string(text), text, (*Builder).String, func(p *Parser) string { return p.String(len(text)) }),
		newValueCase(text, addLengthPrefix(order, prefix, text), methods.buildBytes, methods.parseBytes),
		newValueCase(string(text), addLengthPrefix(order, prefix, text), methods.buildString, methods.parseString),
	}
	return cases[rng.IntN(len(cases))]
}

func generateMessageCase(rng *rand.Rand, order Order, depth int) fieldCase {
	var fields []fieldCase
	var expected []byte
	for range rng.IntN(8) {
		field := generateFieldCase(rng, order, depth)
		fields, expected = append(fields, field), append(expected, field.expected...)
	}
	return fieldCase{
		build: func(b *Builder) {
			for _, field := range fields {
				field.build(b)
			}
		},
		expected: expected,
		parse: func(p *Parser) bool {
			ok := true
			for _, field := range fields {
				ok = field.parse(p) && ok
			}
			return ok
		},
	}
}

// FuzzMessage builds a random message, discarding the result of every Builder
// method, and compares it with encoding/binary's bytes. It then parses the
// complete, extended and truncated message, and arbitrary input.
func FuzzMessage(f *testing.F) {
	for seed := range uint64(400) {
		f.Add(seed, bytes.Repeat([]byte{byte(seed)}, int(seed%50)))
	}
	f.Fuzz(func(t *testing.T, seed uint64, arbitraryInput []byte) {
		rng, order := rand.New(rand.NewPCG(seed, 0)), Order(seed%2 == 0)
		message := generateMessageCase(rng, order, 3)
		b := NewBuilder([]byte("pre"), order)
		message.build(b)
		if actual, err := b.Finish(); err != nil || string(actual) != "pre"+string(message.expected) {
			t.Fatalf("Finish = %x, %v; expected the prefix and %x", actual, err, message.expected)
		}
		parse := func(input []byte) (bool, error) {
			p := NewParser(input, order)
			ok := message.parse(p)
			err := p.Finish()
			if err != nil && (p.More() || p.Uint8() != 0 || len(p.Rest()) != 0) {
				t.Errorf("the Parser still returns data after %v", err)
			}
			return ok, err
		}
		if ok, err := parse(message.expected); !ok || err != nil {
			t.Errorf("complete message: %v, %v", ok, err)
		}
		if _, err := parse(append(slices.Clip(message.expected), 0)); !errors.Is(err, ErrTrailing) {
			t.Errorf("extended message: %v", err)
		}
		if size := len(message.expected); size > 0 {
			if _, err := parse(message.expected[:rng.IntN(size)]); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("truncated message: %v", err)
			}
		}
		_, _ = parse(arbitraryInput)
	})
}

func TestBuilder_LengthBoundaries(t *testing.T) {
	for _, order := range []Order{BigEndian, LittleEndian} {
		for i, methods := range prefixMethods {
			prefix := Prefix(i)
			for _, size := range []int{0, 126, 127, 128, 254, 255, 256, 16381, 16382, 16384, 65534, 65535, 65536} {
				body := bytes.Repeat([]byte("abc"), size)[:size]
				assertBuilds := func(prefix Prefix, build func(*Builder)) {
					expected, expectedErr := append(addLengthPrefix(order, prefix, body), 9), error(nil)
					if size > methods.maxLength || prefix.isInclusive() && len(expected)-1 > methods.maxLength {
						expected, expectedErr = nil, ErrTooLarge
					}
					b := NewBuilder(nil, order)
					build(b)
					actual, err := b.Uint8(9).Finish()
					if !errors.Is(err, expectedErr) || !bytes.Equal(actual, expected) {
						t.Errorf("prefix %d, size %d: Finish returned %d bytes and %v", prefix, size, len(actual), err)
					}
				}
				assertBuilds(prefix, func(b *Builder) { methods.buildBytes(b, body) })
				assertBuilds(prefix, func(b *Builder) { methods.buildString(b, string(body)) })
				assertBuilds(prefix, func(b *Builder) { methods.buildNested(b, func() { b.Bytes(body) }) })
				inclusive := prefix | Inclusive
				assertBuilds(inclusive, func(b *Builder) { b.Nested(inclusive, func() { b.Bytes(body) }) })
			}
		}
	}
}

func TestBuilder_Errors(t *testing.T) {
	errCustom := errors.New("custom")
	for name, c := range map[string]struct {
		build    func(*Builder)
		expected error
	}{
		"nested overflow":  {func(b *Builder) { b.Nested32(func() { b.Bytes8(make([]byte, 256)) }) }, ErrTooLarge},
		"24-bit length":    {func(b *Builder) { b.Bytes24(make([]byte, 1<<24)) }, ErrTooLarge},
		"Uint24":           {func(b *Builder) { b.Uint24(1 << 24) }, ErrOverflow},
		"Int24 above":      {func(b *Builder) { b.Int24(1 << 23) }, ErrOverflow},
		"Int24 below":      {func(b *Builder) { b.Int24(-1<<23 - 1) }, ErrOverflow},
		"24-bit limits":    {func(b *Builder) { b.Uint24(1<<24 - 1).Int24(1<<23 - 1).Int24(-1 << 23) }, nil},
		"uvarint bound":    {func(b *Builder) { b.BoundedUvarint(11, 10) }, ErrOverflow},
		"varint above":     {func(b *Builder) { b.BoundedVarint(11, 10) }, ErrOverflow},
		"varint below":     {func(b *Builder) { b.BoundedVarint(-12, 10) }, ErrOverflow},
		"varint limits":    {func(b *Builder) { b.BoundedUvarint(10, 10).BoundedVarint(-11, 10) }, nil},
		"first error wins": {func(b *Builder) { b.Fail(errCustom).Uint24(1 << 24).Fail(nil) }, errCustom},
		"Finish twice":     {func(b *Builder) { _, _ = b.Finish() }, errFinishedTwice},
		"Finish in nested": {func(b *Builder) { b.Nested8(func() { _, _ = b.Finish() }) }, errFinishedInNested},
	} {
		var b Builder
		c.build(&b)
		if actual, err := b.Finish(); !errors.Is(err, c.expected) || err != nil && actual != nil {
			t.Errorf("%s: Finish returned %d bytes and %v, expected %v", name, len(actual), err, c.expected)
		}
	}
}
