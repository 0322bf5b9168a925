package readall

import (
	"errors"
	"fmt"
	"io"
	"math"
)

const (
	// Many files under /proc/sys return their content only to the first read, and reject
	// a 4 MiB buffer. Read sizes stay between those two constraints.
	minReadSize = 4 << 10
	maxReadSize = 2 << 20
)

var errInvalidCount = errors.New("readall: Read returned an invalid byte count")

// An accumulator collects a source's bytes: directly in the result while that has
// capacity, and then in pooled chunks, so that the result is allocated only once its
// size is known.
type accumulator struct {
	dst          []byte
	overflow     chunkList // follows dst
	initialDst   []byte    // dst as the caller passed it
	isAllocated  bool      // dst was allocated here, so its spare capacity is uninitialized
	expectedSize int64     // the source size for which dst has reserved capacity
	limit        int64
	err          error // io.EOF once the source has ended
}

func newAccumulator(dst []byte, limit int64) accumulator {
	return accumulator{dst: dst, initialDst: dst, limit: min(limit, int64(math.MaxInt-1-len(dst)))}
}

// getLength returns the number of bytes read.
func (acc *accumulator) getLength() int64 {
	return int64(len(acc.dst) - len(acc.initialDst) + acc.overflow.len)
}

// readUntil reads until acc holds at least total bytes or the source ends. It is
// generic so that a file descriptor need not be boxed.
func readUntil[R io.Reader](acc *accumulator, r R, total int64) {
	for acc.err == nil && acc.getLength() < total {
		p := acc.dst[len(acc.dst):cap(acc.dst)]
		direct := acc.overflow.len == 0 && (len(p) >= minReadSize || acc.getLength() < acc.expectedSize)
		if !direct {
			p = acc.overflow.getSpace()
		}
		length := acc.getLength()
		p = p[:min(int64(len(p)), maxReadSize, max(total-length, minReadSize), acc.limit-length+1)]
		n, err := r.Read(p)
		switch {
		case n < 0 || n > len(p):
			err = errInvalidCount
		case direct:
			acc.dst = acc.dst[:len(acc.dst)+n]
		default:
			acc.overflow.commit(n)
		}
		acc.err = err
		if acc.getLength() > acc.limit {
			acc.failTooLarge()
		}
	}
}

// failTooLarge ends the read because the source exceeds the limit.
func (acc *accumulator) failTooLarge() {
	acc.overflow.release()
	acc.dst, acc.isAllocated = acc.initialDst, false
	acc.err = fmt.Errorf("input is %w: the limit is %d bytes", ErrTooLarge, acc.limit)
}

// reserve allocates capacity for a source of the given size.
func (acc *accumulator) reserve(size int64) {
	size = min(size, acc.limit)
	if acc.err == nil && size > acc.getLength() {
		acc.expectedSize = size
		acc.mergeOverflow(int(size))
	}
}

// mergeOverflow moves the overflow into dst, with capacity for size source bytes.
func (acc *accumulator) mergeOverflow(size int) {
	if required := len(acc.initialDst) + size; required > cap(acc.dst) {
		// Growing by half of the initial length keeps repeated appends linear.
		acc.reallocate(max(required, len(acc.initialDst)+len(acc.initialDst)/2))
	}
	acc.dst = acc.overflow.appendTo(acc.dst)
	acc.overflow.release()
}

func (acc *accumulator) reallocate(capacity int) {
	acc.dst, acc.isAllocated = append(allocateUninitialized(capacity), acc.dst...), true
}

func (acc *accumulator) finish() ([]byte, error) {
	acc.mergeOverflow(int(acc.getLength()))
	if acc.isAllocated && len(acc.initialDst) == 0 && cap(acc.dst)-len(acc.dst) > len(acc.dst)/8 {
		acc.reallocate(len(acc.dst)) // the size hint was much too large
	}
	if acc.isAllocated {
		clear(acc.dst[len(acc.dst):cap(acc.dst)])
	}
	if acc.err == io.EOF { //nolint:errorlint // A wrapped EOF is a failure, as it is for io.ReadAll.
		return acc.dst, nil
	}
	return acc.dst, acc.err
}
