package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
)

func TestParser_Errors(t *testing.T) {
	const maxUvarint = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
	errCustom, errTruncated := errors.New("custom"), io.ErrUnexpectedEOF
	for name, c := range map[string]struct {
		input    string
		parse    func(*Parser)
		expected error
		offset   int
	}{
		"negative length":  {"abc", func(p *Parser) { p.Bytes(-1) }, errTruncated, 0},
		"4 GiB field":      {maxUvarint, func(p *Parser) { p.Bytes32() }, errTruncated, 4},
		"64-bit field":     {maxUvarint, func(p *Parser) { p.BytesUvarint() }, errTruncated, 10},
		"64-bit nested":    {maxUvarint, func(p *Parser) { p.NestedUvarint(nil) }, errTruncated, 10},
		"long varint":      {"\xff" + maxUvarint, func(p *Parser) { p.Varint() }, ErrOverflow, 0},
		"nested overrun":   {"\x01ab", func(p *Parser) { p.Nested8(func() { p.Uint16() }) }, errTruncated, 1},
		"nested underrun":  {"\x02ab", func(p *Parser) { p.Nested8(func() { p.Uint8() }); p.Uint8() }, ErrTrailing, 2},
		"short inclusive":  {"\x00\x01", func(p *Parser) { p.Nested(Prefix16|Inclusive, nil) }, ErrMalformed, 2},
		"first error wins": {"ab", func(p *Parser) { p.Uint8(); p.Fail(errCustom); p.Uint64() }, errCustom, 1},
		"huge count":       {"abc", func(p *Parser) { _ = make([]int, p.Count(math.MaxUint64, 0)) }, errTruncated, 0},
		"count off by one": {"abcde", func(p *Parser) { p.Count(3, 2) }, errTruncated, 0},
		"uvarint bound":    {"\x0b", func(p *Parser) { p.BoundedUvarint(10) }, ErrOverflow, 1},
		"varint bound":     {"\x17", func(p *Parser) { p.BoundedVarint(10) }, ErrOverflow, 1},
		"padded varint":    {"\x80\x80\x80\x80\x00", func(p *Parser) { p.BoundedUvarint(1<<28 - 1) }, ErrOverflow, 0},
		"truncated varint": {"\x80\x80\x80", func(p *Parser) { p.BoundedUvarint(1<<28 - 1) }, errTruncated, 0},
	} {
		p := NewParser([]byte(c.input), BigEndian)
		c.parse(p)
		err := p.Finish()
		if !errors.Is(err, c.expected) || !strings.Contains(err.Error(), fmt.Sprintf("at byte %d:", c.offset)) {
			t.Errorf("%s: error = %v, expected %v at byte %d", name, err, c.expected, c.offset)
		}
	}
}

func TestParser_VarintsAtTheirBounds(t *testing.T) {
	input := binary.AppendUvarint(nil, math.MaxUint32)
	input = binary.AppendVarint(input, math.MinInt32)
	input = binary.AppendVarint(input, math.MinInt64)
	p := NewParser(input, BigEndian)
	actual := fmt.Sprint(
		p.BoundedUvarint(math.MaxUint32), p.BoundedVarint(math.MaxInt32), p.BoundedVarint(math.MaxInt64), p.Finish())
	if expected := "4294967295 -2147483648 -9223372036854775808 <nil>"; actual != expected {
		t.Errorf("actual %s, expected %s", actual, expected)
	}
}

func TestParser_DepthLimit(t *testing.T) {
	for depth, expected := range map[int]error{maxDepth: nil, maxDepth + 1: ErrTooLarge} {
		var input bytes.Buffer
		for i := depth - 1; i >= 0; i-- {
			input.Write(encodeStandard(BigEndian, uint32(4*i)))
		}
		p := NewParser(input.Bytes(), BigEndian)
		var parseLevel func()
		parseLevel = func() {
			if p.More() {
				p.Nested32(parseLevel)
			}
		}
		parseLevel()
		if err := p.Finish(); !errors.Is(err, expected) {
			t.Errorf("depth %d: actual %v", depth, err)
		}
	}
}
