package pool

import (
	"bytes"
	"io"
	"math"
	"sync"
	"unicode/utf8"
)

const inlineSize = 4 << 10

var buffers sync.Pool

// A Buffer is the writing side of a [bytes.Buffer], in pooled memory. It comes
// from [Get], and must not be copied. One goroutine may use it at a time, and
// any goroutine may release it.
//
// The results of Bytes and AvailableBuffer alias the buffer's memory. No other
// method's result does.
type Buffer struct {
	_      [0]sync.Mutex // makes go vet report copies
	state  lifetime
	buf    []byte // a prefix of inline or of block's bytes; nil once released
	block  *block
	inline [inlineSize]byte
}

// Get returns an empty buffer with a capacity of at least sizeHint bytes. The hint
// may be zero or wrong: the buffer grows as needed. A power of two from 4 KiB up
// gets exactly that capacity. Memory is pooled in sizes up to 64 MiB.
//
// The caller owns the buffer until it calls [Buffer.Release].
func Get(sizeHint int) *Buffer { return getBuffer(sizeHint, (*sync.Pool).Get, initBuffer) }

// getBuffer, release, write and writeString take the functions that they call as
// parameters, because such a call costs less inlining budget than a direct one.
// That lets their fast paths inline; verify changes with -gcflags=-m.
func getBuffer(sizeHint int, get func(*sync.Pool) any, slowPath func(*Buffer, int) *Buffer) *Buffer {
	b, _ := get(&buffers).(*Buffer) // always nil in checked mode
	if b == nil || sizeHint > inlineSize {
		return slowPath(b, sizeHint)
	}
	b.buf = b.inline[:0]
	return b
}

func initBuffer(b *Buffer, sizeHint int) *Buffer {
	if b == nil {
		b = new(Buffer)
	}
	b.state.markAcquired()
	b.buf = b.inline[:0]
	if sizeHint > inlineSize {
		b.growAndAppend(sizeHint, nil)
	}
	return b
}

// Release returns the buffer to the pool. It invalidates b and every slice from
// Bytes or AvailableBuffer. Call it once. On a nil Buffer it does nothing.
func (b *Buffer) Release() { b.release((*sync.Pool).Put, (*Buffer).releaseWithBlock) }

func (b *Buffer) release(put func(*sync.Pool, any), slowPath func(*Buffer)) {
	if checksEnabled || b == nil || cap(b.buf) != inlineSize {
		slowPath(b)
		return
	}
	b.buf = nil
	put(&buffers, b)
}

// releaseWithBlock also handles checked mode, and a nil or released Buffer.
func (b *Buffer) releaseWithBlock() {
	if b == nil {
		return
	}
	b.state.checkAlive("Release")
	if b.buf == nil {
		panic(releasedMessage)
	}
	b.buf = nil
	if b.block != nil {
		b.block.release()
		b.block = nil
	}
	b.state.markReleased(b.inline[:])
	if !checksEnabled { // reusing the Buffer would hide a use after release
		buffers.Put(b)
	}
}

const releasedMessage = "pool: the Buffer was released already, or did not come from Get"

// Build calls write with an empty buffer and returns a copy of what it wrote,
// which belongs to the caller. If write fails, Build returns nil and the error.
//
// Build releases the buffer: write must neither release it, nor keep it or its
// bytes after returning.
func Build(write func(*Buffer) error) ([]byte, error) {
	b := Get(0)
	defer b.Release()
	if err := write(b); err != nil {
		return nil, err
	}
	return bytes.Clone(b.Bytes()), nil
}

// Bytes returns the contents. The slice is borrowed: it aliases the buffer, and
// is valid only until the next call that changes or releases it.
func (b *Buffer) Bytes() []byte {
	b.state.checkAlive("Bytes")
	return b.buf
}

// AvailableBuffer returns an empty slice over the unused capacity, to append to
// and pass straight to Write, which then copies nothing. The slice is borrowed:
// it aliases the buffer, and is valid only until the next call that changes or
// releases it.
func (b *Buffer) AvailableBuffer() []byte {
	b.state.checkAlive("AvailableBuffer")
	return b.buf[len(b.buf):]
}

// String returns a copy of the contents.
func (b *Buffer) String() string {
	b.state.checkAlive("String")
	return string(b.buf)
}

// Len returns the number of bytes held.
func (b *Buffer) Len() int {
	b.state.checkAlive("Len")
	return len(b.buf)
}

// Cap returns the number of bytes that the buffer can hold without growing.
func (b *Buffer) Cap() int {
	b.state.checkAlive("Cap")
	return cap(b.buf)
}

// Available returns the number of bytes that can be written without growing.
func (b *Buffer) Available() int {
	b.state.checkAlive("Available")
	return cap(b.buf) - len(b.buf)
}

// Reset empties the buffer and keeps its capacity. It does not release it.
func (b *Buffer) Reset() {
	b.state.checkAlive("Reset")
	b.buf = b.buf[:0]
}

// Truncate keeps the first n bytes. It panics unless 0 <= n <= Len.
func (b *Buffer) Truncate(n int) {
	b.state.checkAlive("Truncate")
	if n < 0 || n > len(b.buf) {
		panic("pool: Truncate out of range")
	}
	b.buf = b.buf[:n]
}

// Grow ensures capacity for n more bytes. It panics if n is negative.
func (b *Buffer) Grow(n int) {
	b.state.checkAlive("Grow")
	if uint(n) > uint(cap(b.buf)-len(b.buf)) {
		b.growAndAppend(n, nil)
	}
}

// growAndAppend moves the contents to a block with capacity for n more bytes, and
// appends tail. Since tail may alias the old block, that block is released last.
func (b *Buffer) growAndAppend(n int, tail []byte) {
	switch {
	case b.buf == nil:
		panic(releasedMessage)
	case n < 0:
		panic("pool: Grow by a negative count")
	case n > math.MaxInt-len(b.buf):
		panic(bytes.ErrTooLarge)
	}
	old := b.block
	// If the doubling overflows, it is negative and max selects the exact size.
	b.block = acquireBlock(max(len(b.buf)+n, 2*cap(b.buf)))
	b.buf = appendInChunks(appendInChunks(b.block.bytes[:0], b.buf), tail)
	if old != nil {
		old.release()
	}
}

// appendInChunks is append for a dst with enough capacity. Some processors bypass
// the cache for one long copy, which is slower than several short ones.
func appendInChunks(dst, src []byte) []byte {
	const chunkSize = 32 << 10
	for ; len(src) > chunkSize; src = src[chunkSize:] {
		dst = append(dst, src[:chunkSize]...)
	}
	return append(dst, src...)
}

// Write appends p, which it does not keep. The error is always nil.
func (b *Buffer) Write(p []byte) (int, error) { return b.write(p, (*Buffer).growAndAppend), nil }

func (b *Buffer) write(p []byte, growAndAppend func(*Buffer, int, []byte)) int {
	b.state.checkAlive("Write")
	if n := len(b.buf); len(p) > cap(b.buf)-n {
		growAndAppend(b, len(p), p)
	} else {
		b.buf = b.buf[:n+len(p)]
		copy(b.buf[n:], p) // unlike append, does nothing when p is in place already
	}
	return len(p)
}

// WriteString appends s. The error is always nil.
func (b *Buffer) WriteString(s string) (int, error) {
	return b.writeString(s, (*Buffer).growAndAppend), nil
}

func (b *Buffer) writeString(s string, growAndAppend func(*Buffer, int, []byte)) int {
	b.state.checkAlive("WriteString")
	n := len(b.buf)
	if len(s) > cap(b.buf)-n {
		growAndAppend(b, len(s), nil)
	}
	b.buf = b.buf[:n+len(s)] // unlike append, stores no pointer and so needs no write barrier
	return copy(b.buf[n:], s)
}

// WriteByte appends c. The error is always nil.
func (b *Buffer) WriteByte(c byte) error {
	if checksEnabled { // without this condition, the empty check would prevent inlining
		b.state.checkAlive("WriteByte")
	}
	if len(b.buf) == cap(b.buf) {
		b.growAndAppend(1, nil)
	}
	b.buf = append(b.buf, c)
	return nil
}

// WriteRune appends the UTF-8 encoding of r. The error is always nil.
func (b *Buffer) WriteRune(r rune) (int, error) {
	b.Grow(utf8.UTFMax)
	return b.Write(utf8.AppendRune(b.AvailableBuffer(), r))
}

// ReadFrom appends everything up to the end of r, and returns the number of
// bytes read and any error but [io.EOF]. It sets no limit.
func (b *Buffer) ReadFrom(r io.Reader) (int64, error) {
	b.state.checkAlive("ReadFrom")
	start := len(b.buf)
	for {
		if b.block == nil {
			b.Grow(1)
		}
		space := b.buf[len(b.buf):cap(b.buf)]
		if len(space) == 0 {
			// The input may fit the block exactly, so probe for EOF with the unused inline array
			// before allocating a larger block.
			space = b.inline[:]
		}
		n, err := r.Read(space[:len(space):len(space)])
		_, _ = b.Write(space[:n:len(space)])
		if err != nil {
			if err == io.EOF {
				err = nil
			}
			return int64(len(b.buf) - start), err
		}
	}
}

// WriteTo writes the contents to w and, as [bytes.Buffer] does, removes what
// was written. It does not release the buffer.
func (b *Buffer) WriteTo(w io.Writer) (int64, error) {
	b.state.checkAlive("WriteTo")
	if len(b.buf) == 0 {
		return 0, nil
	}
	n, err := w.Write(b.buf)
	if err == nil && n < len(b.buf) {
		err = io.ErrShortWrite
	}
	b.buf = b.buf[:copy(b.buf, b.buf[n:])]
	return int64(n), err
}
