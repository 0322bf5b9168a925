package wire

import (
	"errors"
	"fmt"
	"io"
	"math"
)

// A FrameReader reads frames from a stream. It reads ahead, so the stream needs
// no bufio.Reader, and nothing else should read from it. Its buffer grows with
// the bytes received, never with a declared length alone.
type FrameReader struct {
	src     io.Reader
	framing Framing
	buf     []byte
	start   int   // offset of the next frame in buf
	readErr error // from src; deferred while buf holds complete frames
}

// NewFrameReader returns a FrameReader that reads from r.
func NewFrameReader(r io.Reader, f Framing) *FrameReader { return &FrameReader{src: r, framing: f} }

// Next returns the next frame. The slices are valid until the next call.
//
// The error is [io.EOF] if the stream ends between frames, [io.ErrUnexpectedEOF]
// if it ends within one, and [ErrTooLarge] for a length over the limit. After
// any other error from the stream, such as a timeout, Next may be called again
// without losing data.
func (f *FrameReader) Next() (tag, body []byte, err error) {
	for {
		p := Parser{data: f.buf[f.start:], order: f.framing.Order}
		tag = p.Bytes(int(f.framing.TagSize))
		length := p.readLength(f.framing.Prefix)
		if err := f.framing.checkBodySize(length); err != nil {
			return nil, nil, err
		}
		body = p.readBytes(length)
		if p.err == nil {
			f.start += p.offset
			return tag, body, nil
		}
		if !errors.Is(p.err, io.ErrUnexpectedEOF) {
			return nil, nil, fmt.Errorf("wire: frame length: %w", p.err)
		}
		if err := f.fillBuffer(p.offset + int(length)); err != nil {
			return nil, nil, err
		}
	}
}

// initialBufferSize is larger than any frame header.
const initialBufferSize = 16 << 10

// fillBuffer calls Read once, growing the buffer toward frameSize if it is full.
func (f *FrameReader) fillBuffer(frameSize int) error {
	partial := f.buf[f.start:]
	if err := f.readErr; err != nil {
		f.readErr = nil
		if err == io.EOF && len(partial) > 0 { //nolint:errorlint // A wrapped EOF is a failure.
			return io.ErrUnexpectedEOF
		}
		return err
	}
	if len(partial) == cap(f.buf) {
		// The 25% headroom avoids a reallocation per frame when sizes grow slowly.
		capacity := min(2*uint64(len(partial)), uint64(frameSize)+uint64(frameSize)/4, math.MaxInt)
		f.buf = append(make([]byte, 0, max(capacity, initialBufferSize)), partial...)
	} else if f.start > 0 {
		f.buf = append(f.buf[:0], partial...)
	}
	f.start = 0
	n, err := f.src.Read(f.buf[len(f.buf):cap(f.buf)])
	f.buf, f.readErr = f.buf[:len(f.buf)+n], err
	return nil
}
