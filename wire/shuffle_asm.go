//go:build (amd64 || arm64) && !purego && !race

package wire

import (
	"sync"
	"unsafe"
)

// canShuffle caches the result, because CPUID traps in a virtual machine.
var canShuffle = sync.OnceValue(detectShuffleSupport)

// shuffleOne runs n shuffles, at least one, on one element.
//
//go:noescape
func shuffleOne(dst, src unsafe.Pointer, s *shuffle, n int)

// shuffleMany runs n shuffles on each of count elements, both at least one.
//
//go:noescape
func shuffleMany(dst, src unsafe.Pointer, s *shuffle, n, count, dstSize, srcSize int)

// detectShuffleSupport reports whether the processor has the instructions.
func detectShuffleSupport() bool
