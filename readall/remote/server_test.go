package remote

import (
	"bytes"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

const signature = "5ec2e7c0ffee"

func generateRandomData(n int, seed byte) []byte {
	p := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(p)
	return p
}

// A testServer passes each request, numbered from 1, to a test's handler.
type testServer struct {
	client       *http.Client
	url          string
	requestCount atomic.Int32
}

func startServer(t *testing.T, handle func(n int32, w http.ResponseWriter, r *http.Request)) *testServer {
	s := new(testServer)
	ts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handle(s.requestCount.Add(1), w, r)
	}))
	t.Cleanup(ts.Close)
	s.client, s.url = ts.Client(), ts.URL+"/bucket/key?X-Amz-Signature="+signature
	return s
}

func serveObject(w http.ResponseWriter, r *http.Request, etag string, content []byte) {
	if etag != "" {
		w.Header().Set("ETag", etag)
	}
	http.ServeContent(w, r, "key.bin", time.Unix(1e9, 0), bytes.NewReader(content))
}

// A truncatingWriter aborts the connection after some bytes of the body.
type truncatingWriter struct {
	http.ResponseWriter
	remaining int
}

func (c *truncatingWriter) Write(p []byte) (int, error) {
	if c.remaining -= len(p); c.remaining < 0 {
		_, _ = c.ResponseWriter.Write(p[:len(p)+c.remaining])
		c.ResponseWriter.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	return c.ResponseWriter.Write(p)
}

// A status200Writer replaces any status with 200, and omits removedHeaders.
type status200Writer struct {
	http.ResponseWriter
	removedHeaders []string
}

func (w status200Writer) WriteHeader(int) {
	for _, name := range w.removedHeaders {
		w.Header().Del(name)
	}
	w.ResponseWriter.WriteHeader(http.StatusOK)
}
