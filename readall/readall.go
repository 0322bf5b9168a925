// Package readall reads a whole file or stream into one exactly sized slice.
//
// A reported size is only a hint: every function reads until EOF. The result is
// therefore correct for pipes, for files under /proc and /sys, and for files that
// grow or shrink during the read.
//
// The returned slice belongs to the caller. As with [io.ReadAll], a read that fails
// midway returns the bytes read so far with the error.
//
// Package [github.com/millrace/millrace/readall/remote] reads HTTP objects.
package readall

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"strings"
)

// Reader reads r to its end. Reaching the end is not an error.
func Reader(r io.Reader, opts ...Option) ([]byte, error) {
	return AppendReader([]byte{}, r, opts...)
}

// AppendReader reads r to its end, appends the bytes to dst and returns the
// extended slice. It may use all of dst's spare capacity as scratch space.
func AppendReader(dst []byte, r io.Reader, opts ...Option) ([]byte, error) {
	o := mergeOptions(opts)
	acc := newAccumulator(dst, o.limit)
	if f, ok := r.(*os.File); ok {
		readFile(&acc, osFile{f})
		return acc.finish()
	}
	size, isExact := getRemainingSize(r)
	if !isExact && o.sizeHint > 0 {
		size = o.sizeHint
	}
	if !isExact {
		// A size from an archive or a network peer is untrusted, so the source must deliver
		// a fraction of it before that much memory is allocated.
		readUntil(&acc, r, max(size/maxPreallocationRatio, minReadSize))
	}
	acc.reserve(size)
	readUntil(&acc, r, unlimited)
	return acc.finish()
}

// maxPreallocationRatio is the number of bytes allocated per byte received, at most.
const maxPreallocationRatio = 8

// getRemainingSize returns the number of unread bytes that r reports, or 0 if it
// reports none. The size is exact if those bytes are in memory.
func getRemainingSize(r io.Reader) (size int64, isExact bool) {
	switch r := r.(type) {
	case *bytes.Reader:
		return int64(r.Len()), true
	case *bytes.Buffer:
		return int64(r.Len()), true
	case *strings.Reader:
		return int64(r.Len()), true
	case *io.LimitedReader:
		size, isExact = getRemainingSize(r.R)
		return min(size, r.N), isExact
	case interface{ Len() int }:
		return int64(r.Len()), false
	case interface{ Size() int64 }:
		return r.Size(), false
	case fs.File:
		if info, err := r.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size(), false
		}
	}
	return 0, false
}
