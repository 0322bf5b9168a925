// Package fixes has the diagnostics that have a suggested fix.
package fixes

import (
	"bufio"
	"errors"
	"io"
	"sync"
	"unsafe"
)

var pool sync.Pool

func returned() (int, []byte) {
	b := pool.Get().(*[]byte)
	defer pool.Put(b)
	return 1, *b // want `returned`
}

func sent(ch chan string) {
	b := pool.Get().(*[]byte)
	defer pool.Put(b)
	ch <- unsafe.String(&(*b)[0], 1) // want `sent`
}

func stored(out *[]byte) {
	b := pool.Get().(*[]byte)
	*out = *b // want `stored`
	pool.Put(b)
}

func shadowedImportHasNoFix(bytes int) []byte {
	b := pool.Get().(*[]byte)
	defer pool.Put(b)
	return (*b)[:bytes] // want `returned`
}

func used(w io.Writer) error {
	b := pool.Get().(*[]byte)
	pool.Put(b)
	_, err := w.Write(*b) // want `used`
	return err
}

func doubleRelease(failed bool) {
	b := pool.Get().(*[]byte)
	defer pool.Put(b) // want `twice`
	if failed {
		pool.Put(b)
		return
	}
	clear(*b)
}

func overwrites(w *bufio.Writer) error {
	err := w.WriteByte(0)
	defer func() {
		err = w.Flush() // want `lost`
	}()
	return err
}

func joins(w io.WriteCloser) (int, error) {
	n, err := w.Write(nil)
	defer func() { err = errors.Join(err, w.Close()) }() // want `lost`
	return n, err
}
