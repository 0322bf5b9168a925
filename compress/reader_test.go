package compress_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/millrace/millrace/compress"
)

func decompressStream(compressed []byte, f compress.Format, opts ...compress.ReadOption) ([]byte, error) {
	r := compress.NewReader(bytes.NewReader(compressed), f, opts...)
	defer r.Close()
	return io.ReadAll(r)
}

// decompressBoth decompresses by slice and by stream, which must agree.
func decompressBoth(t *testing.T, compressed []byte, f compress.Format, opts ...compress.ReadOption) ([]byte, error) {
	t.Helper()
	actual, err := compress.Decompress(nil, compressed, f, opts...)
	streamed, streamErr := decompressStream(compressed, f, opts...)
	bothSucceeded := err == nil && streamErr == nil && bytes.Equal(actual, streamed)
	bothFailed := err != nil && streamErr != nil && len(actual) == 0
	if !bothSucceeded && !bothFailed {
		t.Errorf("Decompress returned %d bytes, %v; Reader returned %d, %v", len(actual), err, len(streamed), streamErr)
	}
	return actual, errors.Join(err, streamErr)
}

func TestReader_CommandLineToolOutput(t *testing.T) {
	plain := getTestData()[:300_000]
	for f, flags := range map[compress.Format][]string{
		compress.Gzip: {"-1", "-9"},
		compress.Zstd: {"-3", "--long=24", "--no-check"},
	} {
		var compressed []byte
		for _, flag := range flags {
			part, err := runCommand(t, plain, f.String(), "-c", flag)
			if err != nil {
				t.Fatal(err)
			}
			compressed = append(compressed, part...)
		}
		actual, err := decompressBoth(t, compressed, f)
		if err != nil || !bytes.Equal(actual, bytes.Repeat(plain, len(flags))) {
			t.Errorf("%v: actual %d bytes: %v", f, len(actual), err)
		}
	}
}

func TestReader_Contract(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f compress.Format) {
		plain := getTestData()[:5000]
		r := compress.NewReader(iotest.OneByteReader(bytes.NewReader(compress.Append(nil, plain, f))), f)
		if err := errors.Join(iotest.TestReader(r, plain), r.Close(), r.Close()); err != nil {
			t.Error(err)
		}
		if _, err := r.Read(make([]byte, 1)); err == nil || errors.Is(err, io.EOF) {
			t.Errorf("Read after Close returned %v", err)
		}
		r = compress.NewReader(iotest.ErrReader(errDiskFull), f)
		defer r.Close()
		if _, err := io.ReadAll(r); !errors.Is(err, errDiskFull) {
			t.Errorf("the source's error became %v", err)
		}
	})
}

func TestReader_SourceErrorAfterCompleteStream(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f compress.Format) {
		compressed := compress.Append(nil, getTestData()[:500], f)
		src := io.MultiReader(bytes.NewReader(compressed), iotest.ErrReader(io.ErrUnexpectedEOF))
		r := compress.NewReader(src, f)
		defer r.Close()
		if _, err := io.ReadAll(r); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("actual %v", err)
		}
	})
}

func assertExactLimit(t *testing.T, f compress.Format, n int64) {
	t.Helper()
	compressed := compressInWrites(t, make([]byte, n), f, 1<<20)
	if actual, err := decompressBoth(t, compressed, f, compress.Limit(n)); err != nil || int64(len(actual)) != n {
		t.Errorf("%d bytes at their limit: %v", n, err)
	}
	if _, err := decompressBoth(t, compressed, f, compress.Limit(n-1)); n > 0 && !errors.Is(err, compress.ErrTooLarge) {
		t.Errorf("%d bytes past their limit: %v", n, err)
	}
}

func TestLimit_Exact(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f compress.Format) {
		for _, n := range []int64{0, 1, 100, 70_000} {
			assertExactLimit(t, f, n)
		}
	})
}

func TestLimit_BoundsZstdWindow(t *testing.T) {
	hasLargeWindow := []byte("\x28\xb5\x2f\xfd\x00\x78\x09\x00\x00x") // one byte, with a 32 MiB window
	_, err := decompressBoth(t, hasLargeWindow, compress.Zstd, compress.Limit(1000))
	if !errors.Is(err, compress.ErrTooLarge) {
		t.Errorf("under a small limit: %v", err)
	}
	actual, err := decompressBoth(t, hasLargeWindow, compress.Zstd, compress.Limit(compress.NoLimit))
	if string(actual) != "x" {
		t.Errorf("under no limit: %q, %v", actual, err)
	}
}

func TestReader_CorruptInput(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f compress.Format) {
		compressed := compress.Append(nil, getTestData()[:500], f)
		twice := slices.Concat(compressed, compressed)
		for n := range len(twice) {
			if _, err := decompressBoth(t, twice[:n], f); (err == nil) != (n == len(compressed)) {
				t.Errorf("truncated at %d of two streams of %d: %v", n, len(compressed), err)
			}
		}
		if _, err := decompressBoth(t, slices.Concat(compressed, []byte("trailing garbage")), f); err == nil {
			t.Error("trailing bytes were accepted")
		}
		compressed[len(compressed)/2] ^= 1
		if _, err := decompressBoth(t, compressed, f); err == nil && f != compress.Deflate {
			t.Error("a flipped bit was accepted")
		}
	})
}

func FuzzDecompress(f *testing.F) {
	for i, format := range formats {
		f.Add(compress.Append(nil, getTestData()[:400], format), uint8(i), uint16(1000))
	}
	f.Fuzz(func(t *testing.T, compressed []byte, kind uint8, limit uint16) {
		actual, err := compress.Decompress(nil, compressed, formats[kind%3], compress.Limit(int64(limit)))
		streamed, streamErr := decompressStream(compressed, formats[kind%3], compress.Limit(int64(limit)))
		isMismatch := err == nil && streamErr == nil && !bytes.Equal(actual, streamed)
		if isMismatch || max(len(actual), len(streamed)) > int(limit) {
			t.Errorf("Decompress returned %d bytes, %v; Reader returned %d, %v",
				len(actual), err, len(streamed), streamErr)
		}
	})
}
