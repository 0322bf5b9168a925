package compress_test

import (
	"bytes"
	"compress/flate"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"sync"
	"testing"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/pool"
)

var (
	formats = []compress.Format{compress.Gzip, compress.Zstd, compress.Deflate}
	fastest = compress.WithLevel(compress.Fastest)
)

const deflateChunkSize, zstdChunkSize = 4 * 65535, 1 << 20 // at the fastest level

// getTestData returns several chunks of CSV, with long runs and random bytes.
var getTestData = sync.OnceValue(func() []byte {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	var text []byte
	for i := 0; len(text) < 2*zstdChunkSize+1000; i++ {
		text = fmt.Appendf(text, "%d,%x,user%d@example.com,%.3f,Leave it at the door\n",
			i, random.Uint32(), random.IntN(999), random.Float64())
		switch i % 2000 {
		case 1000:
			text = append(text, make([]byte, 400_000)...)
		case 1999:
			text = append(text, make([]byte, 70_000)...)
			_, _ = source.Read(text[len(text)-70_000:])
		}
	}
	return text
})

// decompressReference decompresses with a reader that shares no code with the package.
func decompressReference(t *testing.T, compressed []byte, f compress.Format) ([]byte, error) {
	t.Helper()
	if f == compress.Deflate {
		return io.ReadAll(flate.NewReader(bytes.NewReader(compressed)))
	}
	return runCommand(t, compressed, f.String(), "-dc")
}

func runCommand(t *testing.T, input []byte, program string, args ...string) ([]byte, error) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(program, args...)
	cmd.Stdin = bytes.NewReader(input)
	return cmd.Output()
}

func forEachFormat(t *testing.T, test func(*testing.T, compress.Format)) {
	for _, f := range formats {
		t.Run(f.String(), func(t *testing.T) {
			pool.CheckLeaks(t)
			test(t, f)
		})
	}
}

func assertRoundTrip(t *testing.T, plain []byte, f compress.Format, level compress.Level) int {
	t.Helper()
	appended := compress.Append([]byte("kept"), plain, f, compress.WithLevel(level))
	compressed, ok := bytes.CutPrefix(appended, []byte("kept"))
	if actual, err := decompressReference(t, compressed, f); !ok || err != nil || !bytes.Equal(actual, plain) {
		t.Errorf("level %d: %d bytes decompressed with an independent reader to %d: %v",
			level, len(plain), len(actual), err)
	}
	actual, err := compress.Decompress([]byte("kept"), compressed, f)
	if err != nil || string(actual) != "kept"+string(plain) {
		t.Errorf("level %d: %d bytes decompressed with Decompress to %d: %v", level, len(plain), len(actual), err)
	}
	return len(compressed)
}

func TestAppend_SizeBoundaries(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f compress.Format) {
		sizes := []int{0, 1, 100, 128, 4096, 65535, deflateChunkSize, deflateChunkSize + 1, 2 * deflateChunkSize}
		for _, n := range sizes {
			assertRoundTrip(t, getTestData()[:n], f, compress.Fastest)
		}
		if f == compress.Zstd {
			for _, n := range []int{zstdChunkSize, zstdChunkSize + 1, 2 * zstdChunkSize} {
				assertRoundTrip(t, getTestData()[:n], f, compress.Fastest)
			}
		}
	})
}

func TestLevel_BestIsSmallerThanFastest(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f compress.Format) {
		sizes := map[compress.Level]int{}
		for level := compress.Fastest; level <= compress.Best; level++ {
			sizes[level] = assertRoundTrip(t, getTestData()[:60_000], f, level)
		}
		if sizes[compress.Best] >= sizes[compress.Fastest] {
			t.Errorf("sizes by level: %v", sizes)
		}
	})
}

func TestAppend_CompressesShortInput(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f compress.Format) {
		if n := assertRoundTrip(t, bytes.Repeat([]byte("mill"), 25), f, compress.Default); n > 50 {
			t.Errorf("100 bytes of one word became %d", n)
		}
	})
}

func TestOptions_UnknownConstantsPanic(t *testing.T) {
	for expected, call := range map[string]func(){
		"compress: unknown Format(0)": func() { compress.Append(nil, nil, 0) },
		"compress: unknown Level(9)":  func() { compress.NewWriter(nil, compress.Gzip, compress.WithLevel(9)) },
	} {
		func() {
			defer func() {
				if actual := recover(); actual != expected {
					t.Errorf("panic is %v, expected %s", actual, expected)
				}
			}()
			call()
		}()
	}
}

// FuzzRoundTrip flushes the input in pieces of a given size, and reads it back.
func FuzzRoundTrip(f *testing.F) {
	f.Add(getTestData()[:700], uint8(0), uint8(90))
	f.Add(getTestData()[:700], uint8(1), uint8(9))
	f.Fuzz(func(t *testing.T, plain []byte, kind, writeSize uint8) {
		format := formats[kind%3]
		var compressed bytes.Buffer
		w := compress.NewWriter(&compressed, format, compress.WithLevel(compress.Fastest+compress.Level(kind/3%3)))
		for rest := plain; len(rest) > 0; {
			n, _ := w.Write(rest[:min(len(rest), int(writeSize)+1)])
			if rest = rest[n:]; len(rest) > 0 {
				_ = w.Flush()
			}
		}
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		actual, err := compress.Decompress(nil, compressed.Bytes(), format)
		if err != nil || !bytes.Equal(actual, plain) {
			t.Errorf("actual %q, %v", actual, err)
		}
	})
}
