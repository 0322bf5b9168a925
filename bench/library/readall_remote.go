package library

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/readall/remote"
)

// A throttledResponseWriter emulates an object store's per-connection bandwidth
// limit.
type throttledResponseWriter struct {
	http.ResponseWriter
	nextWriteTime time.Time
}

func (c *throttledResponseWriter) Write(p []byte) (int, error) {
	const bytesPerSecond = 50e6
	c.nextWriteTime = c.nextWriteTime.Add(time.Duration(len(p)) * time.Second / bytesPerSecond)
	time.Sleep(time.Until(c.nextWriteTime))
	return c.ResponseWriter.Write(p)
}

func setUpRemote(cleanup func(func())) ([]measure.Candidate, error) {
	content := generateRandomData(32 << 20)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		w.Header().Set("Content-Type", "application/octet-stream")
		throttled := &throttledResponseWriter{ResponseWriter: w, nextWriteTime: time.Now()}
		http.ServeContent(throttled, r, "", time.Time{}, bytes.NewReader(content))
	}))
	cleanup(server.Close)
	return newReaderCandidates(content, []readerVariant{
		{name: "millrace", read: func() ([]byte, error) {
			return remote.Get(context.Background(), server.Client(), server.URL)
		}},
		{name: "one GET", target: 5, read: func() ([]byte, error) {
			resp, err := server.Client().Get(server.URL)
			if err != nil {
				return nil, err
			}
			defer resp.Body.Close()
			body := make([]byte, resp.ContentLength)
			_, err = io.ReadFull(resp.Body, body)
			return body, err
		}},
	})
}
