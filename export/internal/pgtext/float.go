package pgtext

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/millrace/millrace/internal/textenc"
)

// AppendFloat64 appends the shortest text that is nearer to v than to any other
// float64, with an exponent from 1e15 up and below 1e-4.
//
// strconv differs: it also accepts text that lies exactly between two floats
// (1e+23), and rounds one tie the other way.
func AppendFloat64(dst []byte, v float64) []byte {
	b := math.Float64bits(v)
	exponent, fraction := int(b>>52&0x7ff), b&(1<<52-1)
	if exponent == 0 || exponent == 0x7ff || fraction == 0 {
		return appendSpecialFloat(dst, v, exponent, fraction, 52, 1075, 15)
	}
	leadingDigits, lastDigit, k := findShortest(fraction|1<<52, exponent-1075)
	// leadingDigits has 15 or 16 digits.
	exponent10 := k + 16
	if allDigits := leadingDigits*10 + lastDigit; leadingDigits < 1e15 {
		leadingDigits, lastDigit, exponent10 = allDigits, 0, exponent10-1
	}
	return appendDigits(dst, b>>63, leadingDigits, lastDigit, exponent10, 15)
}

// AppendFloat32 is like AppendFloat64, with an exponent from 1e6 up.
func AppendFloat32(dst []byte, v float32) []byte {
	b := uint64(math.Float32bits(v))
	exponent, fraction := int(b>>23&0xff), b&(1<<23-1)
	if exponent == 0 || exponent == 0xff || fraction == 0 {
		return appendSpecialFloat(dst, float64(v), exponent, fraction, 23, 150, 6)
	}
	leadingDigits, lastDigit, k := findShortest(fraction|1<<23, exponent-150)
	return appendScaledDigits(dst, b>>31, leadingDigits*10+lastDigit, k, 6)
}

// appendSpecialFloat handles zero, NaN, the infinities, subnormal numbers and powers of two.
func appendSpecialFloat(
	dst []byte, v float64, exponent int, fraction uint64, fractionBits, bias, maxFixedDigits int,
) []byte {
	sign := math.Float64bits(v) >> 63
	switch {
	case math.IsNaN(v):
		return append(dst, "NaN"...)
	case math.IsInf(v, 0):
		return append(dst, "-Infinity"[1-sign:]...)
	case v == 0:
		return append(dst, "-0"[1-sign:]...)
	case exponent > 0:
		fraction = 1 << fractionBits
	}
	d, k := findShortestExact(fraction, max(exponent, 1)-bias, exponent > 1)
	return appendScaledDigits(dst, sign, d, k, maxFixedDigits)
}

// appendScaledDigits appends d × 10^k.
func appendScaledDigits(dst []byte, sign, d uint64, k, maxFixedDigits int) []byte {
	n := bits.Len64(d) * 1233 >> 12
	n += boolToInt(d >= powersOfTen[n&31])
	d *= powersOfTen[(17-n)&31]
	return appendDigits(dst, sign, d/10, d%10, k+n-1, maxFixedDigits)
}

// appendDigits appends a number with 17 digits, leadingDigits followed by lastDigit,
// of which the first has the weight 10^exponent10. It omits trailing zeros.
func appendDigits(dst []byte, sign, leadingDigits, lastDigit uint64, exponent10, maxFixedDigits int) []byte {
	upper := leadingDigits / 1e8
	high, low := textenc.SplitDigits(uint32(upper)), textenc.SplitDigits(uint32(leadingDigits-upper*1e8))
	n := 8 + textenc.CountSignificantDigits(low)
	if low == 0 {
		n = textenc.CountSignificantDigits(high)
	}
	if lastDigit != 0 {
		n = 17
	}
	high |= textenc.ASCIIZeros

	dst, space := reserveScratch(dst)
	space[0] = '-'
	out, start := (*[32]byte)(space[sign&1:]), len(dst)+int(sign)
	// The digits start after a prefix such as "0.00", or at offset 1 to leave a byte for the decimal point.
	isBelowOne, offset := -4 <= exponent10 && exponent10 < 0, 1
	if isBelowOne {
		offset -= exponent10
	}
	copy(out[:], "0.000000")
	binary.LittleEndian.PutUint64(out[offset&7:], high)
	binary.LittleEndian.PutUint64(out[offset&7+8:], low|textenc.ASCIIZeros)
	out[offset&7+16] = byte(lastDigit) | '0'
	if isBelowOne {
		return dst[:start+offset+n]
	}
	integerLength, isFixedPoint := exponent10+1, uint(exponent10) < uint(maxFixedDigits)
	if !isFixedPoint {
		integerLength = 1
	}
	if integerLength < 8 {
		unit := uint64(1) << (8 * integerLength & 63)
		binary.LittleEndian.PutUint64(out[:], high&(unit-1)|(high&-unit)<<8|'.'*unit)
	} else {
		copy(out[:integerLength], out[1:])
		out[integerLength] = '.'
	}
	if n > integerLength {
		integerLength = n + 1
	}
	if isFixedPoint {
		return dst[:start+integerLength]
	}
	return appendExponent(dst[:start+integerLength], exponent10)
}

func appendExponent(dst []byte, e int) []byte {
	dst = append(dst, 'e', "+-"[boolToInt(e < 0)])
	e = max(e, -e)
	if e < 10 {
		dst = append(dst, '0')
	}
	return textenc.AppendInt(dst, int64(e))
}

var powersOfTen = [32]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17,
}

func boolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}
