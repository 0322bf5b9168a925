package driver

import (
	"io"
	"sync/atomic"
)

// A SizeEstimator implements File.CanFit for a file that may be compressed, whose
// size is known only after a flush. It is the compressor's underlying writer.
type SizeEstimator struct {
	W io.Writer
	// Flush flushes the compressor. It is nil if there is none.
	Flush func() error

	writtenSize atomic.Int64 // a compressor may write from its own goroutine
	flushedSize int64        // writtenSize at the last flush
	pendingSize int64        // the compressor's input since the last flush
}

func (e *SizeEstimator) Write(p []byte) (int, error) {
	n, err := e.W.Write(p)
	e.writtenSize.Add(int64(n))
	return n, err
}

// Add records that n bytes were written to the compressor.
func (e *SizeEstimator) Add(n int) { e.pendingSize += int64(n) }

// CanFit reports whether the file is at most limit bytes long after n more bytes of input.
func (e *SizeEstimator) CanFit(n int, limit int64) (bool, error) {
	if e.Flush == nil {
		return e.writtenSize.Load()+int64(n) <= limit, nil
	}
	if e.getUpperBound(n) > limit && e.pendingSize > 0 {
		if err := e.Flush(); err != nil {
			return false, err
		}
		e.flushedSize, e.pendingSize = e.writtenSize.Load(), 0
	}
	return e.getUpperBound(n) <= limit, nil
}

// getUpperBound allows for more expansion than deflate and zstd can cause.
func (e *SizeEstimator) getUpperBound(n int) int64 {
	return e.flushedSize + (e.pendingSize+int64(n))*65/64 + 64
}
