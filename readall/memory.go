package readall

import (
	"strings"
	"unsafe"
)

// allocateUninitialized returns an empty slice of exactly the given capacity,
// without zeroing memory that a read is about to fill. The caller must fill or clear
// all of it before exposing it.
//
// strings.Builder is the standard library's only public source of such memory.
// Writing to it is safe because the Builder and its string never leave this
// function, and the slice stays within the capacity that Grow guarantees.
func allocateUninitialized(capacity int) []byte {
	if capacity < 1<<10 {
		return make([]byte, 0, capacity)
	}
	var b strings.Builder
	b.Grow(capacity)
	b.WriteByte(0) // an empty string need not point at the buffer
	p := unsafe.Slice(unsafe.StringData(b.String()), capacity)
	adviseHugePages(p)
	return p[:0]
}

const hugePageSize = 2 << 20

// getHugePageDistance returns the distance from the start of p to a huge page boundary.
func getHugePageDistance(p []byte) int {
	return int(-uintptr(unsafe.Pointer(unsafe.SliceData(p))) % hugePageSize)
}
