package wire

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/millrace/millrace/pool"
)

// A FrameWriter writes frames that a [FrameReader] with the same [Framing] reads.
// It buffers nothing between calls, and is not safe for concurrent use.
type FrameWriter struct {
	dst      io.Writer
	framing  Framing
	writeErr error
}

// NewFrameWriter returns a FrameWriter that writes to w.
func NewFrameWriter(w io.Writer, f Framing) *FrameWriter { return &FrameWriter{dst: w, framing: f} }

// WriteFrame writes one frame with a single Write call. len(tag) must equal the
// Framing's TagSize, and a body that exceeds its Limit or Prefix is [ErrTooLarge].
// In both cases nothing is written and the FrameWriter remains usable.
//
// A failed Write may leave a partial frame in the stream, so every later call
// returns the same error.
func (f *FrameWriter) WriteFrame(tag, body []byte) error {
	if f.writeErr != nil {
		return f.writeErr
	}
	if len(tag) != int(f.framing.TagSize) {
		return fmt.Errorf("wire: frame tag has %d bytes, but Framing.TagSize is %d", len(tag), f.framing.TagSize)
	}
	if err := f.framing.checkBodySize(uint64(len(body))); err != nil {
		return err
	}
	buffer := pool.Get(len(tag) + binary.MaxVarintLen64 + len(body))
	defer buffer.Release()
	b := NewBuilder(buffer.AvailableBuffer(), f.framing.Order)
	frame, err := b.Bytes(tag).appendLength(f.framing.Prefix, len(body)).Bytes(body).Finish()
	if err != nil {
		return err
	}
	n, err := f.dst.Write(frame)
	if err == nil && n < len(frame) {
		err = io.ErrShortWrite
	}
	f.writeErr = err
	return err
}
