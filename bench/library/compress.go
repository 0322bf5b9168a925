package library

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	kgzip "github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/klauspost/pgzip"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/compress"
)

func listCompressBenchmarks() []measure.Benchmark {
	return []measure.Benchmark{
		{Name: "compress/gzip/100B", Setup: newGzipSetup(100, 1)},
		{Name: "compress/gzip/4KiB", Setup: newGzipSetup(4<<10, 1.4)},
		{Name: "compress/gzip/64KiB", Setup: newGzipSetup(64<<10, 1.4)},
		{Name: "compress/gzip/16MiB", Setup: newGzipSetup(16<<20, 2.4)},
		{Name: "compress/gunzip/64KiB", Setup: newGunzipSetup(64 << 10)},
		{Name: "compress/zstd/16MiB", Setup: newZstdSetup(16 << 20)},
	}
}

// A compressorVariant's encode appends the compressed src to dst.
type compressorVariant struct {
	name   string
	target float64
	encode func(dst, src []byte) ([]byte, error)
}

type resettableWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

// newPooledCompressor is the tuned baseline: a pooled writer and a reused
// destination.
func newPooledCompressor[W resettableWriter](newWriter func(io.Writer) W) func(dst, src []byte) ([]byte, error) {
	type state struct {
		w   W
		out bytes.Buffer
	}
	states := sync.Pool{New: func() any { return &state{w: newWriter(nil)} }}
	return func(dst, src []byte) ([]byte, error) {
		s := states.Get().(*state)
		defer states.Put(s)
		s.out = *bytes.NewBuffer(dst)
		s.w.Reset(&s.out)
		_, err := s.w.Write(src)
		err = errors.Join(err, s.w.Close())
		dst, s.out = s.out.Bytes(), bytes.Buffer{}
		return dst, err
	}
}

func newMillraceCompressor(f compress.Format) compressorVariant {
	encode := func(dst, src []byte) ([]byte, error) { return compress.Append(dst, src, f), nil }
	return compressorVariant{name: "millrace", encode: encode}
}

// newCompressorCandidates verifies that each variant's output round-trips, and that
// millrace's is at most 10% plus 16 bytes larger than the second variant's.
func newCompressorCandidates(size int, f compress.Format, variants ...compressorVariant) ([]measure.Candidate, error) {
	// Small inputs are rotated, so that the branch predictor cannot memorize one.
	inputs := slices.Collect(slices.Chunk(generateOrdersJSON(size*max(1, 1<<20/size)), size))
	src := inputs[0]
	var candidates []measure.Candidate
	var sizes []int
	for _, variant := range variants {
		compressed, err := variant.encode(nil, src)
		actual, readErr := compress.Decompress(nil, compressed, f)
		if err != nil || !bytes.Equal(actual, src) {
			return nil, newMismatchError(variant.name, errors.Join(err, readErr))
		}
		sizes = append(sizes, len(compressed))
		next := cycleItems(inputs)
		candidate := measure.NewRepeatedCandidate(variant.name, variant.target, func() (err error) {
			compressed, err = variant.encode(compressed[:0], next())
			return err
		})
		candidates = append(candidates, withOutputSize(candidate, len(compressed)))
	}
	if sizes[0] > sizes[1]+sizes[1]/10+16 {
		return nil, fmt.Errorf("millrace wrote %d bytes, and %s %d", sizes[0], variants[1].name, sizes[1])
	}
	return candidates, nil
}

func newGzipSetup(size int, target float64) setupFunc {
	return func(func(func())) ([]measure.Candidate, error) {
		variants := []compressorVariant{
			newMillraceCompressor(compress.Gzip),
			{name: "pooled compress/gzip", target: target, encode: newPooledCompressor(gzip.NewWriter)},
			{name: "pooled klauspost", encode: newPooledCompressor(kgzip.NewWriter)},
			{name: "gzip.NewWriter", encode: func(dst, src []byte) ([]byte, error) {
				out := bytes.NewBuffer(dst)
				w := gzip.NewWriter(out)
				_, err := w.Write(src)
				err = errors.Join(err, w.Close())
				return out.Bytes(), err
			}},
		}
		if size > 1<<20 { // allocating a writer is negligible here, and parallelism matters
			variants[3] = compressorVariant{name: "pooled pgzip", encode: newPooledCompressor(pgzip.NewWriter)}
		}
		return newCompressorCandidates(size, compress.Gzip, variants...)
	}
}

func newZstdSetup(size int) setupFunc {
	return func(func(func())) ([]measure.Candidate, error) {
		newZstdCompressor := func(opts ...zstd.EOption) func(dst, src []byte) ([]byte, error) {
			return newPooledCompressor(func(io.Writer) *zstd.Encoder {
				w, _ := zstd.NewWriter(nil, opts...) // fails only on bad options
				return w
			})
		}
		inBlocks := newZstdCompressor(zstd.WithConcurrentBlocks(true), zstd.WithWindowSize(1<<20))
		return newCompressorCandidates(size, compress.Zstd, newMillraceCompressor(compress.Zstd),
			compressorVariant{name: "pooled klauspost", encode: newZstdCompressor()},
			compressorVariant{name: "pooled klauspost, in blocks", encode: inBlocks})
	}
}

func newGunzipSetup(size int) setupFunc {
	return func(func(func())) ([]measure.Candidate, error) {
		expected := generateOrdersJSON(size)
		compressed := compress.Append(nil, expected, compress.Gzip)
		var millraceOutput []byte
		var standardOutput bytes.Buffer
		var in bytes.Reader
		var r gzip.Reader
		return newReaderCandidates(expected, []readerVariant{
			{name: "millrace", read: func() (_ []byte, err error) {
				millraceOutput, err = compress.Decompress(millraceOutput[:0], compressed, compress.Gzip)
				return millraceOutput, err
			}},
			{name: "reused compress/gzip", read: func() ([]byte, error) {
				in.Reset(compressed)
				standardOutput.Reset()
				if err := r.Reset(&in); err != nil {
					return nil, err
				}
				_, err := standardOutput.ReadFrom(&r)
				return standardOutput.Bytes(), err
			}},
		})
	}
}
