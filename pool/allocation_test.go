//go:build !race && !poolcheck

package pool_test

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/millrace/millrace/pool"
)

func TestPool_NoAllocations(t *testing.T) {
	data := make([]byte, 1<<20)
	var numbers pool.Pool[int]
	input := strings.NewReader("")
	transfers, done := make(chan *pool.Buffer), make(chan bool)
	defer close(transfers)
	go func() {
		for b := range transfers {
			b.Release()
			done <- true
		}
	}()
	for name, run := range map[string]func(){
		"growing buffer": func() {
			b := pool.Get(0)
			for n := 128; n <= len(data); n *= 2 {
				_, _ = b.Write(data[:n])
			}
			b.Release()
		},
		"write from the stack": func() {
			b := pool.Get(0)
			var local [64]byte
			_, _ = b.Write(local[:])
			b.Release()
		},
		"release on another goroutine": func() {
			transfers <- pool.Get(16 << 20)
			<-done
		},
		"writer": func() {
			_ = pool.WithWriter(io.Discard, func(w *bufio.Writer) error { return w.WriteByte(data[0]) })
		},
		"reader": func() {
			input.Reset("x")
			_ = pool.WithReader(input, func(r *bufio.Reader) (err error) {
				data[0], err = r.ReadByte()
				return err
			})
		},
		"typed": func() { numbers.Put(numbers.Get()) },
	} {
		if n := testing.AllocsPerRun(50, run); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}
