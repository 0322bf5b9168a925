package pool

import (
	"bufio"
	"errors"
	"io"
	"sync"
)

// A pooled buffer is not allocated per use, so it can be large enough to make system
// calls rare.
const bufioSize = 32 << 10

var writers, readers sync.Pool

// WithWriter calls write with a [bufio.Writer] on w, then flushes it, even if
// write failed. It returns write's error and the flush's, joined if they differ.
// Since a bufio.Writer remembers its first error, write need not check each call.
//
// WithWriter releases the writer: write must not keep it, or a slice from its
// AvailableBuffer, after returning.
func WithWriter(w io.Writer, write func(*bufio.Writer) error) error {
	bw, ok := writers.Get().(*bufio.Writer)
	if !ok {
		bw = bufio.NewWriterSize(nil, bufioSize)
	}
	bw.Reset(w)
	err := write(bw)
	if flushErr := bw.Flush(); err == nil {
		err = flushErr
	} else if flushErr != nil && !errors.Is(err, flushErr) {
		err = errors.Join(err, flushErr)
	}
	bw.Reset(nil)
	writers.Put(retireWriter(bw))
	return err
}

// WithReader calls read with a [bufio.Reader] on r, and returns its error. The
// reader reads ahead, so whatever read leaves in it is gone from r.
//
// WithReader releases the reader: read must not keep it, or a slice from its
// Peek, ReadSlice or ReadLine, after returning.
func WithReader(r io.Reader, read func(*bufio.Reader) error) error {
	br, ok := readers.Get().(*bufio.Reader)
	if !ok {
		br = bufio.NewReaderSize(nil, bufioSize)
	}
	br.Reset(r)
	err := read(br)
	br.Reset(nil)
	readers.Put(retireReader(br))
	return err
}
