package parquet

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/parquet-go/parquet-go"

	"github.com/millrace/millrace/export/internal/record"
)

// The largest precision of each physical type. Most readers support no more than
// maxPrecision, and some silently convert a longer DECIMAL to a double.
const (
	maxInt32Precision = 9
	maxInt64Precision = 18
	maxPrecision      = 38
)

type decimalType struct{ precision, scale int }

// newDecimalType returns the narrowest DECIMAL for a database's decimal type, if there is one.
func newDecimalType(precision, scale int) (decimalType, bool) {
	// Parquet's scale is neither negative nor greater than its precision.
	d := decimalType{precision: max(precision, precision-scale, scale), scale: max(scale, 0)}
	return d, precision > 0 && d.precision <= maxPrecision
}

// isSupportedDecimal reports whether t, a Decimal, has a DECIMAL type for all its possible values.
func isSupportedDecimal(t record.Type) bool {
	_, ok := newDecimalType(t.Precision, t.Scale)
	return ok
}

func (d decimalType) getLeafType() leafType {
	leaf := leafType{
		typeName: fmt.Sprintf("DECIMAL(%d,%d)", d.precision, d.scale),
		storage:  record.Type{Kind: record.Decimal, Precision: d.precision, Scale: d.scale},
	}
	var base parquet.Type
	switch {
	case d.precision <= maxInt32Precision:
		leaf.physical, leaf.convert, base = int32Type, d.convertToInt32, parquet.Int32Type
	case d.precision <= maxInt64Precision:
		leaf.physical, leaf.convert, base = int64Type, d.convertToInt64, parquet.Int64Type
	default:
		leaf.physical, leaf.convert, base = int128Type, d.convertToInt128, parquet.FixedLenByteArrayType(16)
	}
	leaf.node = parquet.Decimal(d.scale, d.precision, base)
	return leaf
}

func (d decimalType) convertToInt32(c *column, text []byte) error {
	_, low, err := d.parseText(text)
	c.values.appendUint32(uint32(low))
	return err
}

func (d decimalType) convertToInt64(c *column, text []byte) error {
	_, low, err := d.parseText(text)
	c.values.appendUint64(low)
	return err
}

func (d decimalType) convertToInt128(c *column, text []byte) error {
	high, low, err := d.parseText(text)
	value := c.values.extendBy(16)
	binary.BigEndian.PutUint64(value, high)
	binary.BigEndian.PutUint64(value[8:], low)
	return err
}

// parseText returns the number times 10^scale, in two's complement. It has a fast
// path for up to 18 digits with exactly the type's scale, as databases print them.
func (d decimalType) parseText(text []byte) (high, low uint64, err error) {
	digits, signMask := text, uint64(0)
	if len(digits) > 0 && digits[0] == '-' {
		digits, signMask = digits[1:], ^signMask
	}
	pointIndex := len(digits) - d.scale - min(d.scale, 1)
	isShort := pointIndex > 0 && pointIndex+d.scale <= min(d.precision, maxInt64Precision)
	if !isShort || d.scale > 0 && digits[pointIndex] != '.' {
		return d.parseAnyText(text)
	}
	var invalidBits uint64 // has the sign bit set after a byte that is not a digit
	for i, c := range digits {
		if i != pointIndex {
			digit := uint64(c - '0')
			low, invalidBits = low*10+digit, invalidBits|(9-digit)
		}
	}
	if int64(invalidBits) < 0 {
		return d.parseAnyText(text)
	}
	low = low ^ signMask - signMask
	return uint64(int64(low) >> 63), low, nil
}

// parseAnyText is parseText for any number of digits.
func (d decimalType) parseAnyText(text []byte) (high, low uint64, err error) {
	isNegative := len(text) > 0 && text[0] == '-'
	if isNegative {
		text = text[1:]
	}
	significantCount := 0
	appendDigit := func(digit uint64) {
		if high|low|digit != 0 {
			significantCount++
		}
		upper, lower := bits.Mul64(low, 10)
		var carry uint64
		low, carry = bits.Add64(lower, digit, 0)
		high = high*10 + upper + carry
	}
	remainingScale, isInFraction, isExact := d.scale, false, len(text) > 0
	for i, c := range text {
		switch {
		case c == '.' && !isInFraction && i > 0 && i < len(text)-1:
			isInFraction = true
		case c < '0' || c > '9':
			isExact = false
		case !isInFraction:
			appendDigit(uint64(c - '0'))
		case remainingScale > 0:
			appendDigit(uint64(c - '0'))
			remainingScale--
		case c != '0':
			isExact = false
		}
	}
	for range remainingScale {
		appendDigit(0)
	}
	if !isExact || significantCount > d.precision {
		return 0, 0, fmt.Errorf("DECIMAL(%d,%d) cannot represent it exactly", d.precision, d.scale)
	}
	if isNegative {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		high = -high - borrow
	}
	return high, low, nil
}
