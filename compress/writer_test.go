package compress_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"hash/crc32"
	"io"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/millrace/millrace/compress"
)

func getChunkSize(f compress.Format) int {
	if f == compress.Zstd {
		return zstdChunkSize
	}
	return deflateChunkSize
}

func compressInWrites(t *testing.T, plain []byte, f compress.Format, writeSize int) []byte {
	t.Helper()
	var compressed bytes.Buffer
	w := compress.NewWriter(&compressed, f, fastest)
	defer w.Abort()
	for p := range slices.Chunk(plain, writeSize) {
		if n, err := w.Write(p); n != len(p) || err != nil {
			t.Fatal(n, err)
		}
	}
	if err := errors.Join(w.Close(), w.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := w.Write([]byte("late")); err == nil || w.Flush() == nil {
		t.Error("a closed Writer accepted a call")
	}
	if f != compress.Zstd && w.CRC32() != crc32.ChecksumIEEE(plain) {
		t.Errorf("CRC32 is %x", w.CRC32())
	}
	return compressed.Bytes()
}

func TestWriter_DeterministicOutput(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	forEachFormat(t, func(t *testing.T, f compress.Format) {
		for _, n := range []int{0, 5000, getChunkSize(f), 2*getChunkSize(f) + 9} {
			expected := compressInWrites(t, getTestData()[:n], f, 1<<30)
			actual, err := decompressReference(t, expected, f)
			if err != nil || !bytes.Equal(actual, getTestData()[:n]) {
				t.Errorf("%d bytes decompressed to %d: %v", n, len(actual), err)
			}
			for concurrency, writeSize := range map[int]int{1: 999, 5: deflateChunkSize} {
				runtime.GOMAXPROCS(concurrency)
				if !bytes.Equal(compressInWrites(t, getTestData()[:n], f, writeSize), expected) {
					t.Errorf("%d bytes differ on %d cores in writes of %d", n, concurrency, writeSize)
				}
			}
		}
	})
}

func TestWriter_SingleGzipMember(t *testing.T) {
	r, err := gzip.NewReader(bytes.NewReader(compressInWrites(t, getTestData(), compress.Gzip, 1<<16)))
	if err != nil {
		t.Fatal(err)
	}
	r.Multistream(false)
	if n, err := io.Copy(io.Discard, r); int(n) != len(getTestData()) || err != nil {
		t.Errorf("the first member holds %d bytes: %v", n, err)
	}
}

func TestWriter_Flush(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f compress.Format) {
		var compressed bytes.Buffer
		w := compress.NewWriter(&compressed, f, fastest)
		defer w.Abort()
		start := 0
		for _, end := range []int{0, 10, 10, 300, 2 * getChunkSize(f), 2*getChunkSize(f) + 50} {
			_, _ = w.Write(getTestData()[start:end])
			start = end
			if err := w.Flush(); err != nil {
				t.Fatal(err)
			}
			actual, err := decompressStream(compressed.Bytes(), f)
			if !bytes.Equal(actual, getTestData()[:end]) || !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%d bytes were flushed, %d arrived: %v", end, len(actual), err)
			}
		}
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		actual, err := decompressReference(t, compressed.Bytes(), f)
		if err != nil || !bytes.Equal(actual, getTestData()[:start]) {
			t.Errorf("%d bytes decompressed to %d: %v", start, len(actual), err)
		}
	})
}

func TestWriter_AbortTruncatesStream(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f compress.Format) {
		for _, n := range []int{0, 100, 2*getChunkSize(f) + 9} {
			for _, flush := range []bool{false, true} {
				var compressed bytes.Buffer
				w := compress.NewWriter(&compressed, f, fastest)
				_, _ = w.Write(getTestData()[:n])
				if flush {
					_ = w.Flush()
				}
				w.Abort()
				if w.Close() == nil {
					t.Error("Close succeeded after Abort")
				}
				if _, err := decompressReference(t, compressed.Bytes(), f); err == nil {
					t.Errorf("an abort after %d bytes, flushed %v, reads as complete", n, flush)
				}
			}
		}
		if running := findLeakedGoroutines(); running != "" {
			t.Errorf("goroutines outlived Abort:\n%s", running)
		}
	})
}

// findLeakedGoroutines returns all stacks if a goroutine that a Writer started does
// not exit. It polls, because a goroutine exits shortly after it signals completion.
func findLeakedGoroutines() string {
	stacks := make([]byte, 1<<20)
	for range 500 {
		stacks = stacks[:runtime.Stack(stacks[:cap(stacks)], true)]
		if !bytes.Contains(stacks, []byte("compress/zstd.")) && !bytes.Contains(stacks, []byte("deflateStream")) {
			return ""
		}
		time.Sleep(10 * time.Millisecond)
	}
	return string(stacks)
}

var errDiskFull = errors.New("disk full")

// A failingWriter fails once, and counts the writes that follow the failure.
type failingWriter struct {
	remaining  int
	err        error
	lateWrites int
}

func (d *failingWriter) Write(p []byte) (int, error) {
	switch {
	case d.remaining < 0:
		d.lateWrites++
	case len(p) > d.remaining:
		d.remaining = -1
		return 0, d.err
	default:
		d.remaining -= len(p)
	}
	return len(p), nil
}

func TestWriter_StickyDestinationError(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f compress.Format) {
		for _, n := range []int{100, 2*getChunkSize(f) + 9} {
			size := len(compressInWrites(t, getTestData()[:n], f, n))
			for _, dst := range []*failingWriter{
				{remaining: 0, err: errDiskFull},
				{remaining: size / 2},
				{remaining: size - 1, err: errDiskFull},
			} {
				expected := cmp.Or(dst.err, io.ErrShortWrite)
				w := compress.NewWriter(dst, f, fastest)
				_, _ = w.Write(getTestData()[:n])
				for range 2 {
					if err := w.Close(); !errors.Is(err, expected) || dst.lateWrites > 0 {
						t.Errorf("%d bytes: Close returned %v after %d late writes, expected %v",
							n, err, dst.lateWrites, expected)
					}
				}
			}
		}
		assertRoundTrip(t, getTestData()[:getChunkSize(f)+9], f, compress.Fastest) // the pooled state is still valid
	})
}
