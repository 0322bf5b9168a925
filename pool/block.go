package pool

import (
	"math/bits"
	"sync"
)

// Block sizes are powers of two, with one pool per size. A large block therefore
// goes only to a buffer that needs it, and the garbage collector frees it once large
// writes stop.
const (
	minBlockShift = 13 // 8 KiB
	maxBlockShift = 26 // 64 MiB
	maxBlockSize  = 1 << maxBlockShift
)

var blocks [maxBlockShift - minBlockShift + 1]sync.Pool

// A block is the storage of a Buffer that has outgrown its inline array.
type block struct {
	state lifetime
	bytes []byte
}

func getSizeClass(size int) int {
	return max(bits.Len(uint(size-1)), minBlockShift) - minBlockShift
}

// acquireBlock returns a block of at least the given size.
func acquireBlock(size int) *block {
	if size > maxBlockSize {
		return &block{bytes: make([]byte, size)}
	}
	c := getSizeClass(size)
	if k, ok := blocks[c].Get().(*block); ok {
		k.state.verifyPoison(k.bytes)
		return k
	}
	return &block{bytes: make([]byte, 1<<(c+minBlockShift))}
}

func (k *block) release() {
	k.state.markReleased(k.bytes)
	if len(k.bytes) <= maxBlockSize {
		blocks[getSizeClass(len(k.bytes))].Put(k)
	}
}
