package textenc

import "encoding/binary"

// A ByteSet is the ASCII bytes that a format must escape: two specific bytes, and
// all bytes below a bound. Each field fills a 16-byte vector for byteset_amd64.s.
type ByteSet struct {
	first, second, bound [2]uint64
}

// The lowest and the highest bit of every byte in a word.
const lowBits, highBits = 0x0101010101010101, 0x8080808080808080

// NewByteSet returns the set of first, second and every byte less than bound.
func NewByteSet(first, second, bound byte) *ByteSet {
	broadcast := func(c byte) [2]uint64 { return [2]uint64{uint64(c) * lowBits, uint64(c) * lowBits} }
	return &ByteSet{first: broadcast(first), second: broadcast(second), bound: broadcast(bound)}
}

// blockPadding is how many bytes copyBlocks may read and write past the length of the text.
const blockPadding = 32

// CopyUntil appends text up to its first byte in the set, and returns the remaining text.
func (s *ByteSet) CopyUntil(dst, text []byte) (_, rest []byte) {
	n := len(dst)
	// Nearly every cell is part of a large buffer, and so is its destination.
	if cap(text)-len(text) >= blockPadding && cap(dst)-n >= len(text)+blockPadding {
		i := copyBlocks(dst[n:], text, s)
		return dst[:n+i], text[i:]
	}
	i := 0
	for i+8 <= len(text) && s.markMembers(binary.LittleEndian.Uint64(text[i:])) == 0 {
		i += 8
	}
	for i < len(text) && s.markMembers(uint64(text[i]))&0x80 == 0 {
		i++
	}
	return append(dst, text[:i]...), text[i:]
}

// markMembers sets the high bit of the first byte of word that is in the set.
// Later bytes may be false positives.
func (s *ByteSet) markMembers(word uint64) uint64 {
	return (((word ^ s.first[0]) - lowBits) | ((word ^ s.second[0]) - lowBits) | (word - s.bound[0])) &^ word & highBits
}
