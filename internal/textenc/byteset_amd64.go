//go:build !purego

package textenc

// copyBlocks copies text into the capacity of dst, and returns the index of its
// first byte in the set, or len(text). It processes whole blocks, so both slices
// must have blockPadding bytes of capacity beyond len(text).
//
//go:noescape
func copyBlocks(dst, text []byte, s *ByteSet) int
