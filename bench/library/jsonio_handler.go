package library

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/jsonio"
)

// setUpJSONHandler has each handler read gzipped orders and respond with them gzipped.
func setUpJSONHandler(func(func())) ([]measure.Candidate, error) {
	orderBatches := newBatchGenerator(10 << 10)()
	expected := mustMarshal(orderBatches[0])
	var bodies [][]byte
	for _, orders := range orderBatches {
		bodies = append(bodies, compress.Append(nil, mustMarshal(orders), compress.Gzip))
	}
	var candidates []measure.Candidate
	for _, handler := range []struct {
		name   string
		target float64
		serve  func(http.ResponseWriter, *http.Request) error
	}{
		{name: "millrace", serve: echoWithMillrace},
		{name: "hand-tuned", target: 1.5, serve: newTunedEchoHandler()},
		{name: "plain", serve: echoWithoutPooling},
	} {
		var input bytes.Reader
		var output bytes.Buffer
		r := httptest.NewRequest(http.MethodPost, "/", nil)
		r.Header.Set("Content-Type", "application/json")
		r.Header.Set("Content-Encoding", "gzip")
		r.Header.Set("Accept-Encoding", "gzip")
		r.Body = io.NopCloser(&input)
		getNextBody := cycleItems(bodies)
		job := func() error {
			input.Reset(getNextBody())
			r.ContentLength = input.Size()
			output.Reset()
			return handler.serve(&httptest.ResponseRecorder{Body: &output}, r)
		}
		if err := job(); err != nil {
			return nil, fmt.Errorf("%s: %w", handler.name, err)
		}
		actual, err := compress.Decompress(nil, output.Bytes(), compress.Gzip)
		if err != nil || !bytes.Equal(bytes.TrimSpace(actual), expected) {
			return nil, errors.Join(fmt.Errorf("%s responded with unexpected bytes", handler.name), err)
		}
		candidate := measure.NewRepeatedCandidate(handler.name, handler.target, job)
		candidates = append(candidates, withOutputSize(candidate, output.Len()))
	}
	return candidates, nil
}

func echoWithMillrace(w http.ResponseWriter, r *http.Request) error {
	var orders []order
	if err := jsonio.ReadRequest(r, &orders); err != nil {
		return err
	}
	return jsonio.WriteResponse(w, r, http.StatusOK, &orders)
}

func sendGzipped(w http.ResponseWriter, r *http.Request, gzipWriter *gzip.Writer, orders *[]order) error {
	if !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		return errors.New("the client does not accept gzip")
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Encoding", "gzip")
	w.Header().Set("Vary", "Accept-Encoding")
	return errors.Join(json.NewEncoder(gzipWriter).Encode(orders), gzipWriter.Close())
}

func newTunedEchoHandler() func(http.ResponseWriter, *http.Request) error {
	type state struct {
		body       *bufio.Reader
		gzipReader gzip.Reader
		gzipWriter *gzip.Writer
	}
	states := sync.Pool{New: func() any {
		return &state{body: bufio.NewReader(nil), gzipWriter: gzip.NewWriter(nil)}
	}}
	decode := newPooledDecoder(json.Unmarshal)
	return func(w http.ResponseWriter, r *http.Request) error {
		s := states.Get().(*state)
		defer states.Put(s)
		s.body.Reset(r.Body)
		if err := s.gzipReader.Reset(s.body); err != nil {
			return err
		}
		var orders []order
		if err := decode(io.LimitReader(&s.gzipReader, jsonio.DefaultRequestLimit), &orders); err != nil {
			return err
		}
		s.gzipWriter.Reset(w)
		return sendGzipped(w, r, s.gzipWriter, &orders)
	}
}

func echoWithoutPooling(w http.ResponseWriter, r *http.Request) error {
	gzipReader, err := gzip.NewReader(r.Body)
	if err != nil {
		return err
	}
	var orders []order
	if err := json.NewDecoder(gzipReader).Decode(&orders); err != nil {
		return err
	}
	return sendGzipped(w, r, gzip.NewWriter(w), &orders)
}
