//go:build !race && !poolcheck

package compress_test

import (
	"io"
	"testing"

	"github.com/millrace/millrace/compress"
)

func TestCompress_Allocations(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f compress.Format) {
		for _, n := range []int{100, 4 << 10, 64 << 10, 250 << 10} {
			input := getTestData()[:n]
			var compressed, plain []byte
			assertAllocations := func(name string, expected float64, run func()) {
				if actual := testing.AllocsPerRun(10, run); actual > expected {
					t.Errorf("%s of %d bytes: %v allocations, expected %v", name, n, actual, expected)
				}
			}
			assertAllocations("Append", 0, func() { compressed = compress.Append(compressed[:0], input, f) })
			if n <= 4<<10 { // the library allocates tables for deflate's longer codes
				assertAllocations("Decompress", 0, func() { plain, _ = compress.Decompress(plain[:0], compressed, f) })
			}
			assertAllocations("Writer", 1, func() {
				w := compress.NewWriter(io.Discard, f)
				_, _ = w.Write(input)
				_ = w.Close()
			})
		}
	})
}
