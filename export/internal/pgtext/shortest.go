package pgtext

import (
	"encoding/binary"
	"math/big"
	"math/bits"
	"sync/atomic"
)

// findShortest is findShortestExact for a c that is not a power of two, with d as
// leadingDigits×10 + lastDigit. One multiplication decides nearly every value; those
// within its error bound of an interval boundary use findShortestExact.
func findShortest(c uint64, q int) (leadingDigits, lastDigit uint64, k int) {
	k = q * 1262611 >> 22
	scale := getPowerOfTen(-k - 1)
	shift := uint(q + (-k-1)*1741647>>19 + 5)
	lowProduct, _ := bits.Mul64(scale.low, c<<(shift&63))
	high, low := bits.Mul64(scale.high, c<<(shift&63))
	low, carry := bits.Add64(low, lowProduct, 0)
	high += carry

	// In units of 10^(k+1), the interval is leadingDigits + (fraction ± halfInterval)/2^64.
	leadingDigits, fraction, halfInterval := high>>4, high<<60|low>>4, scale.high>>((5-shift)&63)
	lastDigit, rest := bits.Mul64(fraction, 10)
	above, up := bits.Add64(fraction, halfInterval, 0)
	below, down := bits.Sub64(fraction, halfInterval, 0)
	const errorBound = 64
	if above+errorBound < 2*errorBound || below+errorBound < 2*errorBound || (rest^1<<63)+errorBound < 2*errorBound {
		d, _ := findShortestExact(c, q, false)
		return d / 10, d % 10, k
	}
	return leadingDigits + up, (lastDigit + rest>>63) & ((up | down) - 1), k
}

// findShortestExact returns the d × 10^k with the fewest digits that lies strictly
// between the midpoints from c × 2^q to the adjacent floats, the nearest if there
// are several. d may end in zeros. isAsymmetric means that the next lower float is
// half as far away as the next higher one.
//
// The algorithm is Giulietti's Schubfach: 10^k is chosen so that the interval
// contains at least one multiple of it and at most one multiple of 10^(k+1).
func findShortestExact(c uint64, q int, isAsymmetric bool) (d uint64, k int) {
	k = (q*1262611 - boolToInt(isAsymmetric)*524031) >> 22 // floor of log10 of the interval's width
	scale := getPowerOfTen(-k)
	shift := uint(q+(-k*1741647)>>19+1) & 63

	// The value and its bounds, in quarters of 10^k.
	lower := scale.multiply((4*c - 2 + uint64(boolToInt(isAsymmetric))) << shift)
	value := scale.multiply(4 * c << shift)
	upper := scale.multiply((4*c + 2) << shift)

	d = value / 4
	multipleOfTen := d / 10 * 10
	roundsUp := boolToInt(value&3+d&1 > 2)
	d += uint64(boolToInt(4*d+4 < upper) & (roundsUp | boolToInt(4*d <= lower)))
	if 4*multipleOfTen > lower {
		d = multipleOfTen
	}
	if 4*multipleOfTen+40 < upper {
		d = multipleOfTen + 10
	}
	return d, k
}

// power is the leading 128 bits of a power of ten, rounded up.
type power struct{ high, low uint64 }

// multiply returns the top 64 bits of the product, made odd if it is inexact.
func (p *power) multiply(x uint64) uint64 {
	lowProduct, _ := bits.Mul64(p.low, x)
	high, middle := bits.Mul64(p.high, x)
	middle, carry := bits.Add64(middle, lowProduct, 0)
	return (high + carry) | uint64(boolToInt(middle > 1))
}

const minPower, maxPower = -293, 324

// powerCache is filled on demand, because a typical column uses a few dozen.
var powerCache [maxPower - minPower + 1]atomic.Pointer[power]

func getPowerOfTen(k int) *power {
	if p := powerCache[k-minPower].Load(); p != nil {
		return p
	}
	return computePower(k)
}

func computePower(k int) *power {
	numerator, denominator := big.NewInt(1), big.NewInt(1)
	ten := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(k, -k))), nil)
	if k >= 0 {
		numerator.Lsh(ten, 128)
		denominator.Lsh(denominator, uint(ten.BitLen()))
	} else {
		numerator.Lsh(numerator, uint(127+ten.BitLen()))
		denominator = ten
	}
	numerator.Add(numerator, denominator).Sub(numerator, big.NewInt(1)).Quo(numerator, denominator)
	b := numerator.FillBytes(make([]byte, 16))
	p := &power{binary.BigEndian.Uint64(b), binary.BigEndian.Uint64(b[8:])}
	powerCache[k-minPower].Store(p)
	return p
}
