//go:build !race && !poolcheck

package readall

import (
	"runtime/debug"
	"testing"
)

func TestFile_Allocations(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection allocates too
	for _, size := range []int{100, 4 << 10, 1 << 20} {
		name := writeTempFile(t, generateRandomData(size))
		var buf []byte
		if n := testing.AllocsPerRun(20, func() { buf, _ = File(name) }); n != 1 {
			t.Errorf("File of %d bytes: %v allocations, expected 1", size, n)
		}
		if n := testing.AllocsPerRun(20, func() { buf, _ = AppendFile(buf[:0], name, Limit(1<<20)) }); n != 0 {
			t.Errorf("AppendFile of %d bytes: %v allocations, expected 0", size, n)
		}
	}
}
