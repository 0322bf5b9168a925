package readall

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"
)

func generateRandomData(n int) []byte {
	p := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(p)
	return p
}

var sizes = []int{
	0, 1, 1023, 1024, minReadSize - 1, minReadSize, chunkSize - 1, chunkSize, chunkSize + 1, 3 * chunkSize, 1 << 20,
}

// A plainReader hides every method but Read.
type plainReader struct{ io.Reader }

// A sizeReportingReader reports an arbitrary size.
type sizeReportingReader struct {
	io.Reader
	reportedSize int64
}

func (c sizeReportingReader) Size() int64 { return c.reportedSize }

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }

// assertAllocatedResult checks a result that the package allocated.
func assertAllocatedResult(t *testing.T, actual []byte, err error, expected []byte) {
	t.Helper()
	if err != nil || actual == nil || !bytes.Equal(actual, expected) {
		t.Fatalf("actual %d bytes and error %v, expected the source's %d", len(actual), err, len(expected))
	}
	spare := actual[len(actual):cap(actual)]
	if len(spare) > len(actual)/8 {
		t.Errorf("%d bytes have capacity %d", len(actual), cap(actual))
	}
	if bytes.Count(spare, []byte{0}) != len(spare) {
		t.Error("spare capacity is not zero")
	}
}

func TestReader_Sources(t *testing.T) {
	for _, size := range sizes {
		expected := generateRandomData(size)
		src := func() io.Reader { return bytes.NewReader(expected) }
		inFS, err := fstest.MapFS{"f": {Data: expected}}.Open("f")
		if err != nil {
			t.Fatal(err)
		}
		for name, r := range map[string]io.Reader{
			"bytes.Reader":   src(),
			"bytes.Buffer":   bytes.NewBuffer(expected),
			"strings.Reader": strings.NewReader(string(expected)),
			"fs.File":        inFS,
			"limited":        io.LimitReader(bytes.NewReader(append(expected[:size:size], "more"...)), int64(size)),
			"loose limit":    io.LimitReader(plainReader{src()}, 1<<60),
			"no size":        plainReader{src()},
			"half reads":     iotest.HalfReader(src()),
			"EOF with data":  iotest.DataErrReader(src()),
			"size too small": sizeReportingReader{src(), int64(size / 2)},
			"size too large": sizeReportingReader{src(), int64(size * 3)},
			"size 10% large": sizeReportingReader{src(), int64(size + size/10)},
			"size -1":        sizeReportingReader{src(), -1},
		} {
			t.Run(fmt.Sprint(name, "/", size), func(t *testing.T) {
				actual, err := Reader(r)
				assertAllocatedResult(t, actual, err, expected)
			})
		}
	}
}

func TestReader_ClearsSpareCapacity(t *testing.T) {
	expected := generateRandomData(100_000)
	src := bytes.NewReader(expected)
	overwritingReader := readFunc(func(p []byte) (int, error) {
		copy(p, bytes.Repeat([]byte{0xff}, len(p)))
		return src.Read(p)
	})
	actual, err := Reader(overwritingReader, SizeHint(105_000))
	assertAllocatedResult(t, actual, err, expected)
}

func TestReader_FalseSizeAllocatesNothing(t *testing.T) {
	expected := generateRandomData(200_000)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	actual, err := Reader(sizeReportingReader{bytes.NewReader(expected), 1 << 30})
	assertAllocatedResult(t, actual, err, expected)
	actual, err = Reader(plainReader{bytes.NewReader(expected)}, SizeHint(1<<62))
	assertAllocatedResult(t, actual, err, expected)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 2<<20 {
		t.Errorf("allocated %d bytes", allocated)
	}
}

func TestReader_ReadError(t *testing.T) {
	for _, cause := range []error{errors.New("broken"), fmt.Errorf("truncated: %w", io.EOF)} {
		expected := generateRandomData(2 * chunkSize)
		actual, err := Reader(io.MultiReader(bytes.NewReader(expected), iotest.ErrReader(cause)))
		if !errors.Is(err, cause) || !bytes.Equal(actual, expected) {
			t.Errorf("actual %d bytes and %v, expected %d and %v", len(actual), err, len(expected), cause)
		}
	}
}

func TestReader_InvalidCount(t *testing.T) {
	for _, n := range []int{-1, 1 << 30} {
		actual, err := Reader(readFunc(func([]byte) (int, error) { return n, nil }))
		if !errors.Is(err, errInvalidCount) || len(actual) != 0 {
			t.Errorf("count %d: actual %d bytes and %v", n, len(actual), err)
		}
	}
}

func TestLimit_InfiniteReader(t *testing.T) {
	consumed := 0
	infiniteReader := readFunc(func(p []byte) (int, error) {
		consumed += len(p)
		return len(p), nil
	})
	actual, err := AppendReader([]byte("kept"), infiniteReader, Limit(100_000))
	if !errors.Is(err, ErrTooLarge) || string(actual) != "kept" || consumed != 100_001 {
		t.Errorf("actual %d bytes and %v after consuming %d", len(actual), err, consumed)
	}
}

func TestAppendReader_AmortizedGrowth(t *testing.T) {
	var merged []byte
	reallocationCount := 0
	for range 2000 {
		previousCapacity := cap(merged)
		merged, _ = AppendReader(merged, strings.NewReader("0123456789"))
		if cap(merged) != previousCapacity {
			reallocationCount++
		}
	}
	if reallocationCount > 25 || string(merged) != strings.Repeat("0123456789", 2000) {
		t.Errorf("%d bytes after %d reallocations", len(merged), reallocationCount)
	}
}

// FuzzAppendReader compares with io.ReadAll under any mix of sizes.
func FuzzAppendReader(f *testing.F) {
	rng := rand.New(rand.NewPCG(1, 2))
	pickSize := func() uint32 { return uint32(sizes[rng.IntN(len(sizes)-1)]) }
	for range 300 {
		f.Add(pickSize(), pickSize(), pickSize(), pickSize(), pickSize(), pickSize())
	}
	const maxSize = 1 << 18
	data := generateRandomData(maxSize)
	f.Fuzz(func(t *testing.T, size, prefix, spare, sizeHint, limit, step uint32) {
		size, prefix, spare, step = size%maxSize, prefix%maxSize, spare%maxSize, step%maxSize+100
		source := func() io.Reader {
			r := bytes.NewReader(data[:size])
			return readFunc(func(p []byte) (int, error) { return r.Read(p[:min(len(p), int(step))]) })
		}
		dst := append(make([]byte, 0, prefix+spare), data[maxSize-prefix:]...)
		expected, _ := io.ReadAll(io.MultiReader(bytes.NewReader(dst), source()))
		var expectedErr error
		if size > limit {
			expected, expectedErr = expected[:prefix], ErrTooLarge
		}
		actual, err := AppendReader(dst, source(), SizeHint(int64(sizeHint)), Limit(int64(limit)))
		if !errors.Is(err, expectedErr) || !bytes.Equal(actual, expected) {
			t.Fatalf("actual %d bytes and %v, expected %d and %v", len(actual), err, len(expected), expectedErr)
		}
		rest := actual[len(actual):cap(actual)]
		if cap(actual) != cap(dst) && bytes.Count(rest, []byte{0}) != len(rest) {
			t.Error("spare capacity is not zero")
		}
	})
}
