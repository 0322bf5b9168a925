package remote

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/parquet-go/parquet-go"

	"github.com/millrace/millrace/readall"
)

func startObjectServer(t *testing.T, content []byte) *testServer {
	return startServer(t, func(_ int32, w http.ResponseWriter, r *http.Request) { serveObject(w, r, `"a"`, content) })
}

func openReaderAt(t *testing.T, s *testServer, opts ...Option) *ReaderAt {
	t.Helper()
	r, err := OpenAt(t.Context(), s.client, s.url, opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func assertRequestCount(t *testing.T, s *testServer, expected int32) {
	t.Helper()
	if actual := s.requestCount.Load(); actual != expected {
		t.Errorf("request count = %d, expected %d", actual, expected)
	}
}

func assertReadsAt(t *testing.T, r *ReaderAt, content []byte, offset, size int) {
	t.Helper()
	expected := content[min(offset, len(content)):min(offset+size, len(content))]
	var expectedErr error
	if len(expected) < size {
		expectedErr = io.EOF
	}
	actual := make([]byte, size)
	n, err := r.ReadAt(actual, int64(offset))
	if !errors.Is(err, expectedErr) || !bytes.Equal(actual[:n], expected) {
		t.Errorf("ReadAt of %d bytes at %d = %d, %v; expected %d matching bytes", size, offset, n, err, len(expected))
	}
}

func TestReaderAt_Zip(t *testing.T) {
	const entrySize = 10_000
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for i, content := range slices.Collect(slices.Chunk(version1, entrySize)) {
		entry, err := w.CreateHeader(&zip.FileHeader{Name: fmt.Sprint(i), Method: zip.Store})
		if err != nil {
			t.Fatal(err)
		}
		_, _ = entry.Write(content)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	s := startObjectServer(t, archive.Bytes())
	r := openReaderAt(t, s)
	files, err := zip.NewReader(r, r.Size())
	if err != nil {
		t.Fatal(err)
	}
	assertRequestCount(t, s, 2) // the probe and the central directory
	for range 2 {
		actual, err := fs.ReadFile(files, "150")
		if err != nil || !bytes.Equal(actual, version1[150*entrySize:][:entrySize]) {
			t.Errorf("ReadFile returned %d bytes and %v", len(actual), err)
		}
		assertRequestCount(t, s, 3)
	}
}

func TestReaderAt_Parquet(t *testing.T) {
	type row struct {
		Content []byte `parquet:"content,plain"`
		ID      int64  `parquet:"id,plain"`
	}
	var rows []row
	for content := range slices.Chunk(version1, 1024) {
		rows = append(rows, row{Content: content, ID: int64(len(rows))})
	}
	var file bytes.Buffer
	if err := parquet.Write(&file, rows); err != nil {
		t.Fatal(err)
	}
	s := startObjectServer(t, file.Bytes())
	r := openReaderAt(t, s)
	type idColumn struct {
		ID int64 `parquet:"id"`
	}
	ids, err := parquet.Read[idColumn](r, r.Size())
	if err != nil || len(ids) != len(rows) || ids[len(ids)-1].ID != int64(len(rows)-1) {
		t.Errorf("Read returned %d rows and %v", len(ids), err)
	}
	assertRequestCount(t, s, 2) // the id column shares the footer's block
}

func TestReaderAt_SequentialReadAhead(t *testing.T) {
	content := generateRandomData(31*blockSize, 3)
	s := startObjectServer(t, content)
	r := openReaderAt(t, s)
	for offset := 0; offset < len(content); offset += 4096 {
		assertReadsAt(t, r, content, offset, 4096)
	}
	assertRequestCount(t, s, 5) // 1, 2, 4, 8 and 16 blocks
}

func TestReaderAt_ConcurrentReadsShareRequest(t *testing.T) {
	s := startObjectServer(t, version1)
	r := openReaderAt(t, s)
	var wg sync.WaitGroup
	for i := range 16 {
		wg.Go(func() { assertReadsAt(t, r, version1, 5*blockSize+i, 1000) })
	}
	wg.Wait()
	assertRequestCount(t, s, 2)
}

func TestReaderAt_LRUEviction(t *testing.T) {
	content := generateRandomData(20*blockSize, 3)
	s := startObjectServer(t, content)
	r := openReaderAt(t, s, CacheSize(8*blockSize))
	for _, index := range []int{2, 4, 6, 8, 10, 12, 14, 0, 16, 0, 4} {
		assertReadsAt(t, r, content, index*blockSize, 1)
	}
	assertRequestCount(t, s, 9)
	assertReadsAt(t, r, content, 2*blockSize, 1)
	assertRequestCount(t, s, 10)
}

func TestReaderAt_RandomReads(t *testing.T) {
	content := generateRandomData(24*blockSize+5, 3)
	for _, cacheSize := range []int64{0, 16*blockSize + 1, math.MaxInt64} {
		r := openReaderAt(t, startObjectServer(t, content), CacheSize(cacheSize), Connections(2))
		var wg sync.WaitGroup
		for seed := range uint64(4) {
			wg.Go(func() {
				rng := rand.New(rand.NewPCG(seed, 0))
				for range 20 {
					assertReadsAt(t, r, content, rng.IntN(len(content)+blockSize), 1+rng.IntN(1<<rng.IntN(23)))
				}
			})
		}
		wg.Wait()
	}
}

func TestReaderAt_Contract(t *testing.T) {
	for _, size := range []int{0, 1, blockSize + 1} {
		r := openReaderAt(t, startObjectServer(t, version1[:size]))
		if err := iotest.TestReader(io.NewSectionReader(r, 0, r.Size()), version1[:size]); err != nil {
			t.Errorf("size %d: %.200v", size, err)
		}
		if _, err := r.ReadAt(make([]byte, 1), -1); err == nil || !strings.Contains(err.Error(), "offset -1") {
			t.Errorf("negative offset: error = %v", err)
		}
		if _, err := r.ReadAt(make([]byte, 9), math.MaxInt64); !errors.Is(err, io.EOF) {
			t.Errorf("maximum offset: error = %v", err)
		}
		_ = r.Close()
		if _, err := r.ReadAt(make([]byte, 1), 0); size > 0 && !errors.Is(err, fs.ErrClosed) {
			t.Errorf("ReadAt after Close: error = %v", err)
		}
	}
}

func TestReaderAt_NonconformingServers(t *testing.T) {
	for name, c := range nonconformingServers {
		if name == "stops accepting ranges" {
			continue // covered by TestReaderAt_RequestFailures
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assertReadsAt(t, openReaderAt(t, startServer(t, c.handle)), version1, 0, len(version1)+1)
		})
	}
}

func TestReaderAt_RequestFailures(t *testing.T) {
	for name, c := range map[string]struct {
		expected error
		handle   http.HandlerFunc
	}{
		"replaced":       {ErrChanged, newHeaderIgnoringHandler(`"b"`, version2)},
		"range ignored":  {ErrRangesUnsupported, newHeaderIgnoringHandler(`"a"`, version1, "Range")},
		"oversized body": {errBadRange, serveOversizedBody},
	} {
		s := startServer(t, func(n int32, w http.ResponseWriter, r *http.Request) {
			if n == 2 {
				c.handle(w, r)
			} else {
				serveObject(w, r, `"a"`, version1)
			}
		})
		r := openReaderAt(t, s)
		n, err := r.ReadAt(make([]byte, 2*blockSize), blockSize)
		if n != 0 || !errors.Is(err, c.expected) || strings.Contains(err.Error(), signature) {
			t.Errorf("%s: ReadAt = %d, %v; expected %v", name, n, err, c.expected)
		}
		assertReadsAt(t, r, version1, blockSize, 2*blockSize) // the failure is not cached
	}
}

func TestOpenAt_SizeLimits(t *testing.T) {
	for _, name := range []string{"no ranges", "no length", "weak ETag"} {
		s := startServer(t, nonconformingServers[name].handle)
		_, err := OpenAt(t.Context(), s.client, s.url, CacheSize(int64(len(version1)-1)))
		if !errors.Is(err, ErrRangesUnsupported) {
			t.Errorf("%s, over the CacheSize: error = %v", name, err)
		}
		_, err = OpenAt(t.Context(), s.client, s.url, Limit(int64(len(version1)-1)))
		if !errors.Is(err, readall.ErrTooLarge) {
			t.Errorf("%s, over the Limit: error = %v", name, err)
		}
		assertReadsAt(t, openReaderAt(t, s, CacheSize(int64(len(version1)))), version1, 0, len(version1))
	}
}

func TestReaderAt_CloseInterruptsRead(t *testing.T) {
	requestStarted := make(chan struct{})
	r := openReaderAt(t, startServer(t, serveFirstRequestThen(func(_ http.ResponseWriter, r *http.Request) {
		close(requestStarted)
		<-r.Context().Done()
	})))
	go func() {
		<-requestStarted
		_ = r.Close()
	}()
	if _, err := r.ReadAt(make([]byte, 1), blockSize); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, expected context.Canceled", err)
	}
}
