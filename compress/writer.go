package compress

import (
	"errors"
	"hash/crc32"
	"io"
	"sync/atomic"

	"github.com/millrace/millrace/pool"
)

var (
	errClosed  = errors.New("compress: the stream is closed")
	errAborted = errors.New("compress: the stream was aborted")
)

// A Writer compresses a stream, on all cores once it is large. Its output depends on
// the format, the level, the input and the offsets at which Flush was called, but
// not on the number of cores or the sizes of the writes.
//
// The first error from the destination ends the stream, and every later call returns
// it. A Writer is not safe for concurrent use.
type Writer struct {
	dst        guardedWriter
	format     Format
	level      Level
	firstChunk *pool.Buffer // buffers the input while it fits in one chunk
	stream     stream       // replaces firstChunk for longer input
	crc        uint32
	size       uint32 // modulo 2^32, as gzip records it
	err        error  // sticky; returned by every later write
	isComplete bool   // Close succeeded
}

type stream interface {
	io.WriteCloser
	Flush() error
	release()
}

// NewWriter returns a Writer that compresses into dst. The caller must end it
// with [Writer.Close] or [Writer.Abort], which release its memory and goroutines.
//
// dst may be written to from another goroutine, though never from two at once,
// and not between a Flush and the next Write, nor after Close or Abort.
func NewWriter(dst io.Writer, f Format, opts ...WriteOption) *Writer {
	f.validate()
	return &Writer{dst: guardedWriter{w: dst}, format: f, level: getLevel(opts), firstChunk: pool.Get(0)}
}

// Write compresses p, which it does not retain. The output may be buffered until
// Flush or Close.
func (w *Writer) Write(p []byte) (int, error) {
	if w.firstChunk != nil && len(p) > getChunkSize(w.format, w.level)-w.firstChunk.Len() {
		w.startStream(-1)
	}
	if w.err != nil {
		return 0, w.err
	}
	if w.format != Zstd {
		w.crc = crc32.Update(w.crc, crc32.IEEETable, p)
		w.size += uint32(len(p))
	}
	if w.firstChunk != nil {
		return w.firstChunk.Write(p)
	}
	n, err := w.stream.Write(p)
	return n, w.recordError(err)
}

// startStream switches from firstChunk to a stream. size is the total input size, or
// negative if unknown.
func (w *Writer) startStream(size int64) {
	firstChunk := w.firstChunk
	w.firstChunk = nil
	var err error
	if w.format == Zstd {
		w.stream = acquireZstdStream(&w.dst, w.level, size)
		_, err = w.stream.Write(firstChunk.Bytes())
		firstChunk.Release()
	} else {
		w.stream = &deflateStream{dst: &w.dst, level: w.level, current: acquireDeflateJob(firstChunk)}
	}
	if w.format == Gzip {
		_, err = io.WriteString(&w.dst, gzipHeader)
	}
	_ = w.recordError(err)
}

// Flush writes to the destination everything that a reader needs to recover the
// input so far. It does not flush the destination itself.
func (w *Writer) Flush() error {
	if w.firstChunk != nil {
		w.startStream(-1)
	}
	if w.err != nil {
		return w.err
	}
	return w.recordError(w.stream.Flush())
}

// Close completes the stream and releases the Writer's memory. It does not close
// the destination. Calling it again does nothing and returns the same result.
// After Abort it returns an error.
func (w *Writer) Close() error {
	if w.err == nil && w.recordError(w.finishStream()) == nil {
		w.terminate(errClosed)
		w.isComplete = true
	}
	if w.isComplete {
		return nil
	}
	return w.err
}

func (w *Writer) finishStream() error {
	if w.firstChunk != nil {
		out := pool.Get(w.firstChunk.Len())
		defer out.Release()
		_, err := w.dst.Write(appendChunk(out.AvailableBuffer(), w.firstChunk.Bytes(), w.format, w.level))
		return err
	}
	err := w.stream.Close()
	if err == nil && w.format == Gzip {
		_, err = w.dst.Write(appendGzipTrailer(nil, w.crc, w.size))
	}
	return err
}

// Abort discards the buffered data and releases the Writer's memory. The stream is
// left unterminated, so a decompressor reports it as truncated. Abort waits for any
// write to the destination that is in progress. After Close it does nothing, so it
// can be deferred.
func (w *Writer) Abort() { _ = w.recordError(errAborted) }

// CRC32 returns the IEEE checksum of the input so far, which a zip entry records
// beside its Deflate stream. For Zstd, which has a checksum of its own, it is zero.
func (w *Writer) CRC32() uint32 { return w.crc }

// recordError terminates the stream if err is its first error, and returns err.
func (w *Writer) recordError(err error) error {
	if err != nil && w.err == nil {
		w.terminate(err)
	}
	return err
}

func (w *Writer) terminate(reason error) {
	w.err = reason
	w.dst.isClosed.Store(true)
	w.firstChunk.Release()
	if w.stream != nil {
		w.stream.release()
	}
	w.firstChunk, w.stream = nil, nil
}

// A guardedWriter prevents in-flight chunks from reaching the destination of a
// terminated stream.
type guardedWriter struct {
	w        io.Writer
	isClosed atomic.Bool
}

func (g *guardedWriter) Write(p []byte) (int, error) {
	if g.isClosed.Load() {
		return 0, errAborted
	}
	n, err := g.w.Write(p)
	if err == nil && n < len(p) {
		err = io.ErrShortWrite
	}
	return n, err
}
