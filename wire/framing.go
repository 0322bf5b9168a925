package wire

import (
	"cmp"
	"fmt"
	"math"
)

// A Framing describes a stream of frames, each a tag, a length and a body. The
// zero Framing has no tag and a big-endian 32-bit length that counts the body.
type Framing struct {
	Order  Order
	Prefix Prefix
	// TagSize is the number of bytes before the length, such as a message type.
	TagSize uint8
	// Limit is the maximum body size in bytes. Zero means 16 MiB.
	Limit int
}

const (
	defaultFrameLimit = 16 << 20
	// maxFrameLimit leaves room for a header within an int.
	maxFrameLimit = math.MaxInt - 1<<10
)

func (f Framing) checkBodySize(size uint64) error {
	limit := min(max(cmp.Or(f.Limit, defaultFrameLimit), 0), maxFrameLimit)
	if size > uint64(limit) {
		return newFrameSizeError(size, limit)
	}
	return nil
}

func newFrameSizeError(size uint64, limit int) error {
	return fmt.Errorf("wire: a frame of %d bytes is %w: the limit is %d", size, ErrTooLarge, limit)
}
