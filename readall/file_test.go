package readall

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const largeFileSize = 2*minParallelSize + 12345

func writeTempFile(t *testing.T, content []byte) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(name, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func openReadWrite(t *testing.T, name string) *os.File {
	t.Helper()
	f, err := os.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func TestFile_Sizes(t *testing.T) {
	for _, size := range append([]int{largeFileSize}, sizes...) {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			expected := generateRandomData(size)
			name := writeTempFile(t, expected)
			actual, err := File(name, Limit(int64(size)))
			assertAllocatedResult(t, actual, err, expected)
			for _, spare := range []int{0, 10, size / 2, size, size + 1, largeFileSize} {
				dst := append(make([]byte, 0, 3+spare), "pre"...)
				actual, err := AppendFile(dst, name)
				if err != nil || string(actual[:3]) != "pre" || !bytes.Equal(actual[3:], expected) {
					t.Fatalf("spare %d: actual %d bytes and %v", spare, len(actual), err)
				}
				if spare >= size && &actual[0] != &dst[0] {
					t.Errorf("spare %d: reallocated despite sufficient capacity", spare)
				}
			}
			if size > 0 {
				actual, err := File(name, Limit(int64(size-1)))
				if !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), name) || len(actual) != 0 {
					t.Errorf("over the limit: actual %d bytes and %v", len(actual), err)
				}
			}
		})
	}
}

func TestFile_ErrorsMatchOS(t *testing.T) {
	dir := t.TempDir()
	missing, withNUL := filepath.Join(dir, "missing"), writeTempFile(t, nil)+"\x00x"
	for _, name := range []string{"", dir, missing, withNUL, strings.Repeat("long", 2000)} {
		_, expected := os.ReadFile(name)
		actual, err := AppendFile([]byte("kept"), name)
		_, ok := errors.AsType[*fs.PathError](err)
		if !ok || err.Error() != expected.Error() || string(actual) != "kept" {
			t.Errorf("actual %q and %v, expected %v", actual, err, expected)
		}
	}
}

func TestReader_FileOffset(t *testing.T) {
	expected := generateRandomData(largeFileSize)
	f := openReadWrite(t, writeTempFile(t, expected))
	if _, err := f.Seek(1000, io.SeekStart); err != nil {
		t.Fatal(err)
	}
	actual, err := Reader(f)
	assertAllocatedResult(t, actual, err, expected[1000:])
	actual, err = Reader(f)
	assertAllocatedResult(t, actual, err, nil)
}

func TestReader_Pipe(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	expected := generateRandomData(1 << 20)
	go func() {
		_, _ = w.Write(expected)
		w.Close()
	}()
	actual, err := Reader(r)
	assertAllocatedResult(t, actual, err, expected)
}

// A resizingFile changes its length immediately after reporting it.
type resizingFile struct {
	osFile
	resize func()
}

func (f resizingFile) getSize() int64 {
	defer f.resize()
	return f.osFile.getSize()
}

func TestFile_ResizedDuringRead(t *testing.T) {
	content := generateRandomData(largeFileSize + 1<<20)
	for _, c := range []struct{ from, to int }{
		{200_000, 100_000}, {200_000, 199_999}, {200_000, 900_000},
		{largeFileSize, 100_000}, {largeFileSize, largeFileSize / 2}, {largeFileSize, largeFileSize - 1},
		{largeFileSize, largeFileSize + 1}, {largeFileSize, len(content)},
	} {
		f := openReadWrite(t, writeTempFile(t, content[:c.from]))
		acc := newAccumulator(nil, unlimited)
		readFile(&acc, resizingFile{osFile{f}, func() {
			_, err := f.WriteAt(content[c.from:], int64(c.from))
			if err := errors.Join(err, f.Truncate(int64(c.to))); err != nil {
				t.Fatal(err)
			}
		}})
		actual, err := acc.finish()
		assertAllocatedResult(t, actual, err, content[:c.to])
	}
}

// A failingFile fails every ReadAt that covers failingOffset.
type failingFile struct {
	osFile
	failingOffset int64
}

func (f failingFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset <= f.failingOffset && f.failingOffset < offset+int64(len(p)) {
		return 0, errors.New("try again")
	}
	return f.osFile.ReadAt(p, offset)
}

func TestFile_FailedSegmentIsReread(t *testing.T) {
	expected := generateRandomData(largeFileSize)
	acc := newAccumulator(nil, unlimited)
	readFile(&acc, failingFile{osFile{openReadWrite(t, writeTempFile(t, expected))}, largeFileSize / 3})
	actual, err := acc.finish()
	assertAllocatedResult(t, actual, err, expected)
}
