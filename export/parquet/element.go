package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"strconv"
	"uuid"

	"github.com/millrace/millrace/export/internal/record"
)

var errInvalidElement = errors.New("it has an element that the list's Parquet type cannot represent")

// newElementConverter returns a converter of array elements, which are PostgreSQL's
// text. It passes them to next in the layout of kind.
func newElementConverter(kind record.Kind, next converter) converter {
	width := kind.GetWidth()
	if width == 0 && kind != record.Bytes {
		return next
	}
	convert := func(c *column, text []byte) error {
		var ok bool
		c.scratch, ok = parseElement(c.scratch[:0], kind, text)
		if !ok {
			return errInvalidElement
		}
		return next(c, c.scratch)
	}
	if kind != record.Int32 && kind != record.Int64 {
		return convert
	}
	return func(c *column, text []byte) error {
		value, ok := parseShortInteger(text)
		switch {
		case !ok:
			return convert(c, text)
		case width == 4:
			c.values.appendUint32(uint32(value))
		default:
			c.values.appendUint64(uint64(value))
		}
		return nil
	}
}

// parseShortInteger parses one to nine digits without a sign, which cannot overflow an int32.
func parseShortInteger(text []byte) (value int64, ok bool) {
	for _, c := range text {
		if c-'0' > 9 {
			return 0, false
		}
		value = value*10 + int64(c-'0')
	}
	return value, len(text) > 0 && len(text) <= 9
}

// parseElement appends the cell that PostgreSQL prints as text. It fails for the
// infinite dates, which Parquet cannot represent.
func parseElement(dst []byte, kind record.Kind, text []byte) ([]byte, bool) {
	width := kind.GetWidth()
	var bits uint64
	var err error
	switch kind {
	case record.Bytes:
		digits, isHex := bytes.CutPrefix(text, []byte(`\x`))
		dst, err = hex.AppendDecode(dst, digits)
		return dst, isHex && err == nil
	case record.UUID:
		var id uuid.UUID
		err = id.UnmarshalText(text)
		return append(dst, id[:]...), err == nil
	case record.Uint64:
		bits, err = strconv.ParseUint(string(text), 10, 64)
	case record.Int16, record.Int32, record.Int64:
		var integer int64
		integer, err = strconv.ParseInt(string(text), 10, 8*width)
		bits = uint64(integer)
	case record.Float32, record.Float64:
		var float float64
		float, err = strconv.ParseFloat(string(text), 8*width)
		bits = math.Float64bits(float)
		if kind == record.Float32 {
			bits = uint64(math.Float32bits(float32(float)))
		}
	default:
		value, ok := parseTemporal(kind, text)
		if !ok {
			return dst, false
		}
		bits = uint64(value)
	}
	return binary.BigEndian.AppendUint64(dst, bits<<(64-8*width))[:len(dst)+width], err == nil
}
