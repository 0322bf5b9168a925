// Package buffers uses the real package pool.
package buffers

import (
	"bufio"
	"bytes"
	"io"
	"strconv"

	"github.com/millrace/millrace/pool"
)

func returned() []byte {
	b := pool.Get(0)
	defer b.Release()
	return b.Bytes() // want `returned, but the deferred b.Release`
}

func returnedOK() ([]byte, string) {
	b := pool.Get(0)
	defer b.Release()
	return bytes.Clone(b.Bytes()), b.String()
}

func available(w io.Writer) {
	b := pool.Get(0)
	digits := strconv.AppendInt(b.AvailableBuffer(), 1, 10)
	b.Release()
	w.Write(digits) // want `used after b.Release`
}

func indexed() byte {
	b := pool.Get(0)
	data := b.Bytes()
	b.WriteByte(0)
	b.Release()
	return data[0] // want `used after`
}

func doubleRelease() {
	b := pool.Get(0)
	defer b.Release() // want `released twice`
	b.Release()
}

func grownOK(w io.Writer) {
	b := pool.Get(0)
	defer b.Release()
	b.Grow(1 << 20)
	b.Write(b.Bytes())
	b.WriteTo(w)
}

func built() (escaped []byte) {
	pool.Build(func(b *pool.Buffer) error {
		escaped = b.Bytes()
		return nil
	})
	return escaped // want `outside its callback`
}

func builtOK() ([]byte, error) {
	return pool.Build(func(b *pool.Buffer) error { return b.WriteByte(0) })
}

func peeked(r io.Reader) (head []byte, err error) {
	err = pool.WithReader(r, func(br *bufio.Reader) (err error) {
		head, err = br.Peek(4)
		return err
	})
	return head, err // want `outside its callback`
}

func peekedOK(r io.Reader) (line []byte, err error) {
	err = pool.WithReader(r, func(br *bufio.Reader) (err error) {
		line, err = br.ReadBytes('\n')
		return err
	})
	return line, err
}

func escapedWriter(w io.Writer) {
	var escaped *bufio.Writer
	pool.WithWriter(w, func(bw *bufio.Writer) error {
		escaped = bw
		return nil
	})
	escaped.Flush() // want `used outside its callback`
}

type row struct{ cells []int }

var rows pool.Pool[row]

func typed() []int {
	r := rows.Get()
	defer rows.Put(r)
	r.cells = append(r.cells[:0], 1)
	return r.cells // want `returned, but the deferred rows.Put`
}

func typedOK() int {
	r := rows.Get()
	defer rows.Put(r)
	return r.cells[0]
}
