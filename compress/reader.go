package compress

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/millrace/millrace/internal/sizelimit"
)

// ErrTooLarge is the error, wrapped, for input that expands past the [Limit].
// It is the same value as the ErrTooLarge of every other package in this module.
var ErrTooLarge = sizelimit.ErrTooLarge

var errOutputTooLarge = fmt.Errorf("decompressed data is %w", ErrTooLarge)

// A Reader decompresses a stream. Concatenated gzip members or zstd frames read as
// one stream. It returns [io.EOF] only after reading the whole input and verifying
// its checksums; empty or truncated input is [io.ErrUnexpectedEOF], wrapped. A
// Reader is not safe for concurrent use.
type Reader struct {
	format    Format
	limit     int64
	remaining int64
	decoder   *decoder
	err       error
}

// NewReader returns a Reader that decompresses src, by default up to [DefaultLimit]
// bytes. It reads nothing yet. The caller should Close it.
func NewReader(src io.Reader, f Format, opts ...ReadOption) *Reader {
	f.validate()
	limit := getLimit(opts)
	d := decoders[f-Gzip].Get()
	d.setSource(src)
	return &Reader{format: f, limit: limit, remaining: limit, decoder: d}
}

// Read fills p with decompressed bytes. Every error is sticky.
func (r *Reader) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	if int64(len(p)) > r.remaining {
		p = p[:r.remaining+1] // the extra byte detects output beyond the limit
	}
	if len(p) == 0 {
		return 0, nil
	}
	n, err := r.decoder.read(p, r.format, r.limit)
	if int64(n) > r.remaining {
		n, err = int(r.remaining), errOutputTooLarge
	}
	r.remaining -= int64(n)
	r.err = err
	if err != nil && err != io.EOF { //nolint:errorlint // a source's wrapped EOF is a failure
		r.err = annotateReadError(err, r.format, r.limit)
	}
	return n, r.err
}

// Close releases the Reader's memory, and does not close the source. It is
// idempotent and always returns nil: Read reports invalid input.
func (r *Reader) Close() error {
	if r.decoder != nil {
		r.decoder.release(r.format)
		r.decoder, r.err = nil, errClosed
	}
	return nil
}

func annotateReadError(err error, f Format, limit int64) error {
	switch {
	case err == errOutputTooLarge, //nolint:errorlint // an error wrapped by the source names its own limit
		errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("compress: reading %v: %w: the limit is %d bytes", f, errOutputTooLarge, limit)
	case errors.Is(err, zstd.ErrWindowSizeExceeded):
		return fmt.Errorf("compress: reading %v: %w: its window exceeds %d bytes",
			f, errOutputTooLarge, getZstdMemoryLimit(limit))
	}
	return fmt.Errorf("compress: reading %v: %w", f, err)
}

// Decompress is the inverse of [Append]: it appends the decompressed src to dst and
// returns the extended slice, which belongs to the caller. On an error, it returns
// dst unchanged. It may use dst's spare capacity, which src must not overlap, as
// scratch space. It accepts the same input as a [Reader], under the same limit.
func Decompress(dst, src []byte, f Format, opts ...ReadOption) ([]byte, error) {
	f.validate()
	limit := getLimit(opts)
	d := decoders[f-Gzip].Get()
	defer d.release(f)
	if f == Zstd {
		out, err := d.appendZstd(dst, src, limit)
		if err != nil {
			return dst, annotateReadError(err, f, limit)
		}
		return out, nil
	}
	d.sliceReader.Reset(src)
	d.src = &d.sliceReader
	r := Reader{format: f, limit: limit, remaining: limit, decoder: d}
	out := slices.Grow(dst, int(min(limit, estimateDecompressedSize(src, f))))
	for {
		space := out[len(out):cap(out)]
		if len(space) == 0 {
			space = d.eofProbe[:] // detects EOF without growing an exactly sized slice
		}
		n, err := r.Read(space)
		if n > cap(out)-len(out) {
			out = slices.Grow(out, n+int(min(r.remaining, int64(len(out)))))
			copy(out[len(out):cap(out)], space[:n])
		}
		out = out[:len(out)+n]
		if errors.Is(err, io.EOF) {
			return out, nil
		} else if err != nil {
			return dst, err
		}
	}
}

// estimateDecompressedSize caps the size in a gzip trailer at a typical compression
// ratio, so that a forged or truncated trailer cannot cause a large allocation.
func estimateDecompressedSize(src []byte, f Format) int64 {
	if f != Gzip || len(src) < 4 {
		return 0
	}
	return min(int64(binary.LittleEndian.Uint32(src[len(src)-4:])), 32*int64(len(src)), 1<<30)
}
