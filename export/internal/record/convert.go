package record

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/textenc"
)

// ConvertDynamic appends the value of a Dynamic cell, which is not NULL, to dst in
// the layout of the type to. If that is not the same value, it returns dst and false.
//
//   - To Text, it converts only cells that are already text. The caller formats
//     the others with the Dynamic formatter of package pgtext, which accepts every cell.
//   - To Decimal, a float has the shortest digits that parse to it. If to.Precision
//     is not 0, the value must fit, and has to.Scale fractional digits.
//   - To Date, Timestamp and TimestampTZ, text must be ISO 8601. Text never becomes a number.
//   - To JSON, text becomes a string, and a blob an object such as {"hex":"00ff"}.
func ConvertDynamic(dst, cell []byte, to Type) ([]byte, bool) {
	if len(cell) == 0 || Kind(cell[0]) >= Array {
		return dst, false
	}
	kind, value := SplitDynamic(cell)
	converted, isExact := dst, false
	switch {
	case to.Kind == Decimal:
		converted, isExact = appendDecimal(dst, kind, value, to)
	case kind == to.Kind:
		converted, isExact = append(dst, value...), true
	case to.Kind == Text, to.Kind == Bytes:
		if kind == Text || kind == JSON || kind == Decimal && to.Kind == Text {
			converted, isExact = append(dst, value...), true
		}
	case to.Kind == JSON:
		converted, isExact = appendJSON(dst, kind, value)
	case to.Kind.IsTemporal():
		if kind == Text {
			converted, isExact = appendTime(dst, value, to.Kind)
		}
	default:
		converted, isExact = appendNumber(dst, kind, value, to.Kind)
	}
	if !isExact {
		return converted[:len(dst)], false
	}
	return converted, true
}

// SplitDynamic returns a Dynamic cell's kind and value. A value that does not
// have its kind's width is the database's text, and is reported as Text.
func SplitDynamic(cell []byte) (Kind, []byte) {
	kind, value := Kind(cell[0]), cell[1:]
	if width := kind.GetWidth(); width > 0 && width != len(value) {
		return Text, value
	}
	return kind, value
}

// decodeInteger returns the value of an integer or Bool cell, if int64 can represent it.
func decodeInteger(kind Kind, value []byte) (integer int64, ok bool) {
	switch kind {
	case Bool:
		if string(value) == "t" {
			return 1, true
		}
		return 0, true
	case Int16:
		return int64(int16(binary.BigEndian.Uint16(value))), true
	case Int32:
		return int64(int32(binary.BigEndian.Uint32(value))), true
	case Int64, Uint64:
		integer = int64(binary.BigEndian.Uint64(value))
		return integer, kind == Int64 || integer >= 0
	}
	return 0, false
}

func decodeFloat(kind Kind, value []byte) (float float64, ok bool) {
	switch kind {
	case Float32:
		return float64(math.Float32frombits(binary.BigEndian.Uint32(value))), true
	case Float64:
		return math.Float64frombits(binary.BigEndian.Uint64(value)), true
	}
	return 0, false
}

func appendNumber(dst []byte, kind Kind, value []byte, to Kind) ([]byte, bool) {
	integer, isInteger := decodeInteger(kind, value)
	float, isFloat := decodeFloat(kind, value)
	if isInteger {
		float = float64(integer)
		isFloat = float < 1<<63 && int64(float) == integer
	} else if isFloat {
		// Comparing bits also distinguishes -0 from 0.
		integer = int64(float)
		isInteger = float < 1<<63 && math.Float64bits(float64(integer)) == math.Float64bits(float)
	}
	switch to {
	case Int64:
		return binary.BigEndian.AppendUint64(dst, uint64(integer)), isInteger
	case Uint64:
		return binary.BigEndian.AppendUint64(dst, uint64(integer)), isInteger && integer >= 0
	case Float32:
		isExact := isFloat && float64(float32(float)) == float
		return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(float))), isExact
	case Float64:
		return binary.BigEndian.AppendUint64(dst, math.Float64bits(float)), isFloat
	case Bool:
		return append(dst, "ft"[integer&1]), isInteger && integer&^1 == 0
	}
	return dst, false
}

// appendNumberText appends a number's digits. floatFormat is the format of strconv.AppendFloat.
func appendNumberText(dst []byte, kind Kind, value []byte, floatFormat byte) ([]byte, bool) {
	switch kind {
	case Decimal:
		return append(dst, value...), true
	case Uint64:
		return textenc.AppendUint(dst, binary.BigEndian.Uint64(value)), true
	case Int16, Int32, Int64:
		integer, _ := decodeInteger(kind, value)
		return textenc.AppendInt(dst, integer), true
	case Float32, Float64:
		float, _ := decodeFloat(kind, value)
		return strconv.AppendFloat(dst, float, floatFormat, -1, 8*len(value)), true
	}
	return dst, false
}

func appendDecimal(dst []byte, kind Kind, value []byte, to Type) ([]byte, bool) {
	start := len(dst)
	dst, isNumber := appendNumberText(dst, kind, value, 'f')
	text := dst[start:]
	if !isNumber || !isFiniteDecimal(text) || string(text) == "-0" {
		return dst, false
	}
	// Above 2^53 a float's shortest digits are not its value, and may be those of a different integer.
	if float, isFloat := decodeFloat(kind, value); isFloat && math.Abs(float) > 1<<53 {
		dst = strconv.AppendFloat(dst[:start], float, 'f', 0, 64)
		text = dst[start:]
	}
	if to.Precision == 0 {
		return dst, true
	}
	integerDigits, fractionDigits := countDecimalDigits(text)
	if !to.hasRoom(integerDigits, fractionDigits) {
		return dst, false
	}
	if fractionDigits == 0 && to.Scale > 0 {
		dst = append(dst, '.')
	}
	for range to.Scale - fractionDigits {
		dst = append(dst, '0')
	}
	return dst, true
}

// hasRoom reports whether t, a Decimal, is constrained and has room for the given digit counts.
func (t Type) hasRoom(integerDigits, fractionDigits int) bool {
	return t.Precision > 0 && fractionDigits <= t.Scale && integerDigits <= t.Precision-t.Scale
}

// countDecimalDigits counts the digits of a finite decimal, except a leading zero.
func countDecimalDigits(text []byte) (integerDigits, fractionDigits int) {
	integer, fraction, _ := bytes.Cut(text, []byte("."))
	return len(bytes.TrimLeft(integer, "-0")), len(fraction)
}

// IsDecimal reports whether text has the layout of Decimal and no leading zero, which JSON forbids.
func IsDecimal(text []byte) bool {
	return isFiniteDecimal(text) || string(text) == "NaN" || string(bytes.TrimPrefix(text, []byte("-"))) == "Infinity"
}

func isFiniteDecimal(text []byte) bool {
	integer, fraction, hasPoint := bytes.Cut(bytes.TrimPrefix(text, []byte("-")), []byte("."))
	if !isDigits(integer) || integer[0] == '0' && len(integer) > 1 {
		return false
	}
	return !hasPoint || isDigits(fraction)
}

func isDigits(text []byte) bool {
	for _, c := range text {
		if c < '0' || c > '9' {
			return false
		}
	}
	return len(text) > 0
}

func appendJSON(dst []byte, kind Kind, value []byte) ([]byte, bool) {
	switch kind {
	case Text:
		if !utf8.Valid(value) {
			return dst, false
		}
		return textenc.AppendJSONString(dst, value), true
	case Bytes:
		return append(hex.AppendEncode(append(dst, `{"hex":"`...), value), `"}`...), true
	case Bool:
		return strconv.AppendBool(dst, string(value) == "t"), true
	}
	start := len(dst)
	dst, isNumber := appendNumberText(dst, kind, value, 'g')
	switch string(dst[start:]) {
	case "+Inf", "Infinity":
		return append(dst[:start], "9e999"...), true // SQLite's own JSON for infinity
	case "-Inf", "-Infinity":
		return append(dst[:start], "-9e999"...), true
	case "NaN":
		return dst, false
	}
	return dst, isNumber
}
