package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/millrace/millrace/readall"
)

var version1, version2 = generateRandomData(3<<20, 1), generateRandomData(3<<20, 2)

type handler = func(n int32, w http.ResponseWriter, r *http.Request)

func TestGet_Sizes(t *testing.T) {
	content := generateRandomData(2*maxPartSize+minPartSize+1, 3)
	for _, size := range []int{0, 1, minPartSize - 1, minPartSize, minPartSize + 1, 3<<20 + 7, len(content)} {
		s := startObjectServer(t, content[:size])
		for _, connections := range []int{0, 2, 8} {
			actual, err := Get(t.Context(), s.client, s.url, Connections(connections), Limit(int64(size)))
			if err != nil || !bytes.Equal(actual, content[:size]) {
				t.Errorf("size %d on %d connections: actual %d bytes and %v", size, connections, len(actual), err)
			}
		}
	}
}

func TestReader_Contract(t *testing.T) {
	content := version1[:2*minPartSize+5]
	s := startObjectServer(t, content)
	r, err := Open(t.Context(), nil, s.url)
	if err != nil {
		t.Fatal(err)
	}
	if err := iotest.TestReader(r, content); err != nil || r.Size() != int64(len(content)) {
		t.Errorf("size %d: %.200v", r.Size(), err)
	}
	if err := errors.Join(r.Close(), r.Close()); err != nil {
		t.Error(err)
	}
	if _, err := r.Read(make([]byte, 1)); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("Read after Close: %v", err)
	}
}

func TestGet_PartialResponseToPlainGET(t *testing.T) {
	s := startServer(t, func(_ int32, w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Range", formatRangeHeader(0, 4*minPartSize))
		serveObject(status200Writer{ResponseWriter: w}, r, `"a"`, version1)
	})
	if actual, err := Get(t.Context(), s.client, s.url); !errors.Is(err, errBadRange) {
		t.Errorf("actual %d bytes and %v", len(actual), err)
	}
}

func serveWithoutRanges(w http.ResponseWriter, r *http.Request) {
	r.Header.Del("Range")
	serveObject(w, r, `"a"`, version1)
}

// Each of these servers delivers version1.
var nonconformingServers = map[string]struct {
	requestCount int32 // 0 if it varies
	handle       handler
}{
	"no ranges": {1, func(_ int32, w http.ResponseWriter, r *http.Request) { serveWithoutRanges(w, r) }},
	"200 with only the range": {2, func(_ int32, w http.ResponseWriter, r *http.Request) {
		serveObject(status200Writer{ResponseWriter: w}, r, `"a"`, version1)
	}},
	"200 with only the range, and no Content-Range": {2, func(_ int32, w http.ResponseWriter, r *http.Request) {
		serveObject(status200Writer{ResponseWriter: w, removedHeaders: []string{"Content-Range"}}, r, `"a"`, version1)
	}},
	"200 with only the range, and no length": {2, func(_ int32, w http.ResponseWriter, r *http.Request) {
		removed := []string{"Content-Range", "Content-Length"}
		serveObject(status200Writer{ResponseWriter: w, removedHeaders: removed}, r, `"a"`, version1)
	}},
	"no length": {2, func(_ int32, w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(version1) }},
	"no ETag, and replaced": {2, func(n int32, w http.ResponseWriter, r *http.Request) {
		serveObject(w, r, "", [][]byte{version1, version2}[n%2])
	}},
	"weak ETag": {2, func(_ int32, w http.ResponseWriter, r *http.Request) { serveObject(w, r, `W/"a"`, version1) }},
	"rejects ranges": {2, func(_ int32, w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") != "" {
			w.WriteHeader(http.StatusNotImplemented)
			return
		}
		serveWithoutRanges(w, r)
	}},
	"stops accepting ranges": {0, func(n int32, w http.ResponseWriter, r *http.Request) {
		if n > 3 {
			r.Header.Del("Range")
		}
		serveObject(w, r, `"a"`, version1)
	}},
	"shortens ranges": {0, func(_ int32, w http.ResponseWriter, r *http.Request) {
		var first, last int64
		_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last)
		r.Header.Set("Range", formatRangeHeader(first, min(last+1, first+100_000)))
		serveObject(w, r, `"a"`, version1)
	}},
	"truncates every response": {0, func(_ int32, w http.ResponseWriter, r *http.Request) {
		serveObject(&truncatingWriter{w, 70_000}, r, `"a"`, version1)
	}},
	"truncates a plain GET": {2, func(n int32, w http.ResponseWriter, r *http.Request) {
		serveWithoutRanges(&truncatingWriter{w, int(n) * 2_000_000}, r)
	}},
	"intermittent 503": {0, func(n int32, w http.ResponseWriter, r *http.Request) {
		if n == 1 || n == 4 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		serveObject(w, r, `"a"`, version1)
	}},
	"stored as gzip": {2, func(_ int32, w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		serveObject(w, r, "", version1)
	}},
}

func TestGet_NonconformingServers(t *testing.T) {
	for name, c := range nonconformingServers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startServer(t, c.handle)
			actual, err := Get(t.Context(), s.client, s.url)
			if err != nil || !bytes.Equal(actual, version1) {
				t.Errorf("actual %d bytes and %v", len(actual), err)
			}
			if n := s.requestCount.Load(); c.requestCount != 0 && n != c.requestCount {
				t.Errorf("%d requests, expected %d", n, c.requestCount)
			}
		})
	}
}

// serveFirstRequestThen serves version1 to the probe, and uses handleRest after it.
func serveFirstRequestThen(handleRest http.HandlerFunc) handler {
	return func(n int32, w http.ResponseWriter, r *http.Request) {
		if n == 1 {
			serveObject(w, r, `"a"`, version1)
		} else {
			handleRest(w, r)
		}
	}
}

func newHeaderIgnoringHandler(etag string, content []byte, ignoredHeaders ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for _, name := range ignoredHeaders {
			r.Header.Del(name)
		}
		serveObject(w, r, etag, content)
	}
}

// serveOversizedBody sends a body that is longer than its Content-Range.
func serveOversizedBody(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("ETag", `"a"`)
	w.Header().Set("Content-Range", fmt.Sprintf("bytes %s/%d", r.Header.Get("Range")[6:], len(version1)))
	w.WriteHeader(http.StatusPartialContent)
	_, _ = w.Write(version2)
}

func TestReader_RequestFailures(t *testing.T) {
	newHandler := func(etag string, content []byte, ignoredHeaders ...string) handler {
		return serveFirstRequestThen(newHeaderIgnoringHandler(etag, content, ignoredHeaders...))
	}
	for name, c := range map[string]struct {
		expected error
		handle   handler
	}{
		"replaced":                    {ErrChanged, newHandler(`"b"`, version2)},
		"replaced, ignores If-Match":  {ErrChanged, newHandler(`"b"`, version2, "If-Match")},
		"replaced, drops the ETag":    {ErrChanged, newHandler("", version2, "If-Match")},
		"replaced, ignores ranges":    {ErrChanged, newHandler(`"b"`, version2, "If-Match", "Range")},
		"resized under one ETag":      {ErrChanged, newHandler(`"a"`, version2[1:])},
		"resized, and ignores ranges": {ErrChanged, newHandler(`"a"`, version2[1:], "Range")},
		"wrong range": {errBadRange, serveFirstRequestThen(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Set("Range", "bytes=0-99")
			serveObject(w, r, `"a"`, version1)
		})},
		"oversized body": {errBadRange, serveFirstRequestThen(serveOversizedBody)},
		"empty bodies": {io.ErrUnexpectedEOF, serveFirstRequestThen(func(w http.ResponseWriter, r *http.Request) {
			serveObject(&truncatingWriter{w, 0}, r, `"a"`, version1)
		})},
		"truncated without an ETag": {io.ErrUnexpectedEOF, func(_ int32, w http.ResponseWriter, r *http.Request) {
			serveObject(&truncatingWriter{w, 1000}, r, "", version1)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startServer(t, c.handle)
			r, err := Open(t.Context(), s.client, s.url)
			if err != nil {
				t.Fatal(err)
			}
			defer r.Close()
			actual, err := io.ReadAll(r)
			if !errors.Is(err, c.expected) || !bytes.HasPrefix(version1, actual) {
				t.Errorf("actual %d bytes and %v, expected a prefix and %v", len(actual), err, c.expected)
			}
		})
	}
}

func TestGet_Limit(t *testing.T) {
	expectedRequests := map[string]int32{"declared": 1, "undeclared": 2}
	for name, handle := range map[string]handler{
		"declared":   func(_ int32, w http.ResponseWriter, r *http.Request) { serveObject(w, r, `"a"`, version1) },
		"undeclared": func(_ int32, w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(version1) },
	} {
		s := startServer(t, handle)
		actual, err := Get(t.Context(), s.client, s.url, Limit(int64(len(version1)-1)))
		if !errors.Is(err, readall.ErrTooLarge) || actual != nil || s.requestCount.Load() != expectedRequests[name] {
			t.Errorf("%s: actual %d bytes and %v in %d requests", name, len(actual), err, s.requestCount.Load())
		}
	}
}

func TestGet_FalseLengthAllocatesOnlyWindow(t *testing.T) {
	s := startServer(t, func(n int32, w http.ResponseWriter, _ *http.Request) {
		if n > 1 {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.Header().Set("ETag", `"a"`)
		w.Header().Set("Content-Range", "bytes 0-9/1000000000000")
		w.WriteHeader(http.StatusPartialContent)
		_, _ = w.Write(version1[:10])
	})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Get(t.Context(), s.client, s.url, Connections(2))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || allocated > 3*maxPartSize {
		t.Errorf("allocated %d bytes, and actual %v", allocated, err)
	}
}

func TestReader_ConcurrentRequests(t *testing.T) {
	const connections = 3
	var requestsStarted sync.WaitGroup
	requestsStarted.Add(connections - 1)
	s := startServer(t, func(n int32, w http.ResponseWriter, r *http.Request) {
		if n == 1 {
			serveObject(w, r, `"a"`, version1)
			return
		}
		requestsStarted.Done() // panics on one request too many
		<-r.Context().Done()
	})
	r, err := Open(t.Context(), s.client, s.url, Connections(connections))
	if err != nil {
		t.Fatal(err)
	}
	requestsStarted.Wait()
	time.Sleep(50 * time.Millisecond) // lets an excess request arrive
	_ = r.Close()
	if n := s.requestCount.Load(); n != connections {
		t.Errorf("%d requests before any Read, expected %d", n, connections)
	}
}

func TestGet_Cancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := startServer(t, func(n int32, w http.ResponseWriter, r *http.Request) {
		if n == 1 {
			serveObject(w, r, `"a"`, version1)
			return
		}
		cancel()
		<-r.Context().Done()
	})
	if _, err := Get(ctx, s.client, s.url); !errors.Is(err, context.Canceled) {
		t.Errorf("actual %v", err)
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestGet_ErrorsRedactSecrets(t *testing.T) {
	denied := startServer(t, func(_ int32, w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.URL.String(), http.StatusForbidden)
	})
	disconnecting := startServer(t, func(int32, http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	badRedirect := startServer(t, func(_ int32, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/%zz?sig="+signature)
		w.WriteHeader(http.StatusFound)
	})
	urlLeakingClient := &http.Client{Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
		return nil, fmt.Errorf("GET %s (%s) failed: %w", r.URL, r.URL.RawQuery, io.ErrClosedPipe)
	})}
	withPassword := strings.Replace(denied.url, "//", "//user:"+signature+"@", 1)
	for _, c := range []struct {
		client        *http.Client
		url, expected string
	}{
		{denied.client, withPassword, "/bucket/key: status 403 Forbidden"},
		{denied.client, denied.url + "\n", "malformed"},
		{denied.client, "s3://bucket/key?sig=" + signature, "must begin with http"},
		{disconnecting.client, disconnecting.url, "EOF"},
		{badRedirect.client, badRedirect.url, "Location"},
		{urlLeakingClient, withPassword, "failed"},
	} {
		t.Run(c.expected, func(t *testing.T) {
			t.Parallel()
			_, err := Get(t.Context(), c.client, c.url)
			isCauseLost := c.client == urlLeakingClient && !errors.Is(err, io.ErrClosedPipe)
			if err == nil || !strings.Contains(err.Error(), c.expected) || isCauseLost {
				t.Errorf("actual %v", err)
			}
			for ; err != nil; err = errors.Unwrap(err) {
				if strings.Contains(fmt.Sprintf("%+v %#v", err, err), signature) {
					t.Errorf("the signature appears in %v", err)
				}
			}
		})
	}
}

func FuzzParseContentRange(f *testing.F) {
	for _, seed := range []string{
		"bytes 0-9/10", "bytes 0-9/*", "bytes */10", "bytes 5-4/10", "bytes 0-10/10", "bytes -1-2/3",
		"bytes 0-1/9223372036854775807",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, header string) {
		start, end, size, ok := parseContentRange(header)
		var first, last, total int64
		_, err := fmt.Sscanf(header, "bytes %d-%d/%d", &first, &last, &total)
		isEqual := err == nil && [3]int64{start, end, size} == [3]int64{first, last + 1, total}
		isOrdered := 0 <= start && start < end && end <= size
		if ok && (!isEqual || !isOrdered) {
			t.Errorf("%q parsed as %d, %d, %d", header, start, end, size)
		}
	})
}
