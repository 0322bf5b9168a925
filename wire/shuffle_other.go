//go:build !(amd64 || arm64) || purego || race

package wire

import "unsafe"

// These builds compile no shuffles and use moves only. The race detector cannot
// instrument assembly.

func canShuffle() bool { return false }

func shuffleOne(_, _ unsafe.Pointer, _ *shuffle, _ int) { panic("unreachable") }

func shuffleMany(_, _ unsafe.Pointer, _ *shuffle, _, _, _, _ int) { panic("unreachable") }
