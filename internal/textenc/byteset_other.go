//go:build !amd64 || purego

package textenc

import (
	"encoding/binary"
	"math/bits"
)

// copyBlocks is the portable implementation of the function in byteset_amd64.go.
func copyBlocks(dst, text []byte, s *ByteSet) int {
	for i := 0; i < len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i : i+8])
		binary.LittleEndian.PutUint64(dst[i:i+8], word)
		if marks := s.markMembers(word); marks != 0 {
			return min(len(text), i+bits.TrailingZeros64(marks)/8)
		}
	}
	return len(text)
}
