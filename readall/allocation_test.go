//go:build !race && !poolcheck

package readall

import (
	"bytes"
	"io"
	"testing"
)

func TestReader_Allocations(t *testing.T) {
	for _, size := range []int{100, 300_000} {
		data, src := generateRandomData(size), new(bytes.Reader)
		for _, r := range []io.Reader{src, plainReader{src}} {
			var buf []byte
			if n := testing.AllocsPerRun(20, func() { src.Reset(data); buf, _ = Reader(r) }); n != 1 {
				t.Errorf("Reader(%T) of %d bytes: %v allocations, expected 1", r, size, n)
			}
			n := testing.AllocsPerRun(20, func() { src.Reset(data); buf, _ = AppendReader(buf[:0], r) })
			if n != 0 {
				t.Errorf("AppendReader(%T) of %d bytes: %v allocations, expected 0", r, size, n)
			}
		}
	}
}
