// Package textenc has the primitives that append numbers and escaped strings to
// a byte slice, for the exporter's text formats and for package jsonio.
//
// They store whole machine words, so any of them may overwrite the spare capacity
// of dst beyond the slice that it returns.
package textenc

import (
	"encoding/binary"
	"math/bits"
)

// ASCIIZeros converts the result of SplitDigits to ASCII when combined by OR.
const ASCIIZeros = 0x3030303030303030

// SplitDigits returns the eight decimal digits of v < 1e8, one per byte, with the
// most significant digit in the lowest byte. Each step splits every lane of the
// word in two, and divides by multiplying with a reciprocal.
func SplitDigits(v uint32) uint64 {
	high := uint64(v / 10000)
	x := high | (uint64(v)-high*10000)<<32
	high = x * 10486 >> 20 & 0x0000007f0000007f
	x = high | (x-high*100)<<16
	high = x * 103 >> 10 & 0x000f000f000f000f
	return high | (x-high*10)<<8
}

// CountSignificantDigits returns the number of digits in a result of SplitDigits,
// excluding trailing zeros.
func CountSignificantDigits(digits uint64) int { return (bits.Len64(digits) + 7) / 8 }

// AppendInt appends v in decimal.
func AppendInt(dst []byte, v int64) []byte {
	if v < 0 {
		return AppendUint(append(dst, '-'), -uint64(v))
	}
	return AppendUint(dst, uint64(v))
}

// AppendUint appends v in decimal.
func AppendUint(dst []byte, v uint64) []byte {
	if v >= 1e8 {
		return binary.LittleEndian.AppendUint64(AppendUint(dst, v/1e8), SplitDigits(uint32(v%1e8))|ASCIIZeros)
	}
	digits := SplitDigits(uint32(v))
	leadingZeroBits := bits.TrailingZeros64(digits|1<<56) &^ 7
	dst = binary.LittleEndian.AppendUint64(dst, (digits|ASCIIZeros)>>(leadingZeroBits&63))
	return dst[:len(dst)-leadingZeroBits/8]
}

// TryAppendShortDecimal appends the shortest decimal that parses as v, provided
// that it has at most nine integer digits and six fraction digits and is not zero.
// Otherwise it returns dst and false. Prices and most measurements qualify.
func TryAppendShortDecimal(dst []byte, v float64) ([]byte, bool) {
	magnitude := max(v, -v)
	if !(magnitude > 0 && magnitude < 1e9) { // also excludes NaN
		return dst, false
	}
	// The division is correctly rounded, as parsing is. No two decimals of up to
	// 15 digits parse as the same float64, so no shorter one can exist.
	millionths := int64(magnitude*1e6 + 0.5)
	if float64(millionths)/1e6 != magnitude {
		return dst, false
	}
	if v < 0 {
		dst = append(dst, '-')
	}
	dst = AppendUint(dst, uint64(millionths)/1e6)
	fraction := SplitDigits(uint32(uint64(millionths)%1e6)) >> 8 // the first byte is free for the point
	length := len(dst) + CountSignificantDigits(fraction)
	return binary.LittleEndian.AppendUint64(dst, fraction|ASCIIZeros&^0xff|'.')[:length], true
}
