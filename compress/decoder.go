package compress

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/millrace/millrace/pool"
)

var errTrailingBytes = errors.New("trailing bytes after the end of the stream")

var decoders [Deflate - Gzip + 1]pool.Pool[decoder]

// A decoder is the pooled state for reading one format.
type decoder struct {
	src         flate.Reader // buffered or &sliceReader
	buffered    *bufio.Reader
	sliceReader bytes.Reader
	eofProbe    [512]byte
	active      io.Reader // one of the three below, once the stream has started

	gzip    gzip.Reader
	deflate io.Reader
	zstd    *zstd.Decoder

	zstdMemory     uint64 // the memory limit that zstd is configured with
	hasLargeWindow bool   // zstd has a window too large to pool
}

func (d *decoder) setSource(src io.Reader) {
	if d.buffered == nil {
		d.buffered = bufio.NewReaderSize(nil, 32<<10)
	}
	d.buffered.Reset(src)
	d.src = d.buffered
}

func (d *decoder) release(f Format) {
	if d.buffered != nil {
		d.buffered.Reset(nil)
	}
	if d.zstd != nil {
		_ = d.zstd.Reset(nil) // DecodeAll would block on the state of an unfinished stream
	}
	d.sliceReader.Reset(nil)
	d.active = nil
	if !d.hasLargeWindow {
		decoders[f-Gzip].Put(d)
	}
}

func (d *decoder) read(p []byte, f Format, limit int64) (int, error) {
	if d.active == nil {
		if err := d.startStream(f, limit); errors.Is(err, io.EOF) {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
	}
	n, err := d.active.Read(p)
	if err == io.EOF && f != Gzip { //nolint:errorlint // a source's wrapped EOF is a failure
		// Deflate does not read to the source's end, and zstd treats a source that fails
		// between frames as complete.
		_, err = d.src.ReadByte()
		if err == nil {
			err = errTrailingBytes
		}
	}
	return n, err
}

func (d *decoder) startStream(f Format, limit int64) error {
	switch f {
	case Gzip:
		d.active = &d.gzip
		return d.gzip.Reset(d.src)
	case Zstd:
		start, err := d.buffered.Peek(minZstdHeaderSize)
		if err != nil {
			return err
		}
		d.prepareZstd(limit)
		start, _ = d.buffered.Peek(max(len(start), min(d.buffered.Buffered(), zstd.HeaderMaxSize)))
		var h zstd.Header
		d.hasLargeWindow = h.Decode(start) != nil || h.WindowSize > standardZstdWindow ||
			h.SingleSegment && h.FrameContentSize > standardZstdWindow
		d.active = d.zstd
		return d.zstd.Reset(d.src)
	}
	if d.deflate == nil {
		d.deflate = flate.NewReader(d.src)
	}
	d.active = d.deflate
	return d.deflate.(flate.Resetter).Reset(d.src, nil)
}

const (
	minZstdHeaderSize  = 6
	standardZstdWindow = 8 << 20 // the window that RFC 8878 recommends every decoder support
)

func getZstdMemoryLimit(limit int64) uint64 { return uint64(max(limit, standardZstdWindow)) }

func (d *decoder) prepareZstd(limit int64) {
	maxMemory := getZstdMemoryLimit(limit)
	if d.zstd == nil {
		// With a concurrency of one, the decoder has no goroutines to stop.
		d.zstd = mustSucceed(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false)))
	}
	if d.zstdMemory != maxMemory {
		d.zstdMemory = maxMemory
		_ = mustSucceed(d.zstd, d.zstd.ResetWithOptions(nil, zstd.WithDecoderMaxMemory(maxMemory)))
	}
}

func (d *decoder) appendZstd(dst, src []byte, limit int64) ([]byte, error) {
	if len(src) < minZstdHeaderSize {
		return nil, io.ErrUnexpectedEOF
	}
	d.prepareZstd(limit)
	// The library counts dst's existing length against its memory limit.
	out, err := d.zstd.DecodeAll(src, dst[len(dst):])
	switch {
	case err != nil:
		return nil, err
	case int64(len(out)) > limit:
		return nil, errOutputTooLarge
	case len(dst) == 0:
		return out, nil
	}
	return append(dst, out...), nil
}
