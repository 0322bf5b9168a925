package parquet

import (
	"bytes"
	"encoding/binary"

	"github.com/parquet-go/parquet-go"
)

// maxBoundSize is the length of the longest minimum or maximum that the footer keeps.
const maxBoundSize = 256

// truncateBound prevents the library from copying a long bound. The result is
// still longer than maxBoundSize, and than the prefix that the column index keeps.
func truncateBound(bound parquet.Value) parquet.Value {
	if bound.Kind() == parquet.ByteArray && len(bound.ByteArray()) > maxBoundSize {
		return parquet.ByteArrayValue(bound.ByteArray()[:maxBoundSize+1])
	}
	return bound
}

// indexPrefixSize is the length to which the library truncates a bound in the column index.
const indexPrefixSize = parquet.DefaultColumnIndexSizeLimit

// hasMaximalPrefix reports whether the library cannot round maximum up, because its prefix is all
// 0xFF. The column index then has the result of truncateBound, which may be below a page's values.
func hasMaximalPrefix(maximum []byte) bool {
	return len(maximum) > indexPrefixSize && bytes.Count(maximum[:indexPrefixSize], []byte{0xFF}) == indexPrefixSize
}

// findInt128Bounds returns the bounds of one or more big-endian 16-byte values. With
// AVX-512, the library's version ignores the tenth byte, and a reader's filter
// would then skip matching rows.
func findInt128Bounds(data []byte, isSigned bool) (minimum, maximum parquet.Value) {
	var signBit uint64
	if isSigned {
		signBit = 1 << 63
	}
	getHigh := func(value []byte) uint64 { return binary.BigEndian.Uint64(value) ^ signBit }
	getLow := func(value []byte) uint64 { return binary.BigEndian.Uint64(value[8:]) }
	smallest, largest := data, data
	smallestHigh, largestHigh := getHigh(data), getHigh(data)
	for ; len(data) >= 16; data = data[16:] {
		high := getHigh(data)
		if high < smallestHigh || high == smallestHigh && getLow(data) < getLow(smallest) {
			smallest, smallestHigh = data, high
		} else if high > largestHigh || high == largestHigh && getLow(data) > getLow(largest) {
			largest, largestHigh = data, high
		}
	}
	return parquet.FixedLenByteArrayValue(smallest[:16]), parquet.FixedLenByteArrayValue(largest[:16])
}
