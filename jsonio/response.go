package jsonio

import (
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzhttp/writer"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/pool"
)

const jsonContentType = "application/json"

// WriteResponse responds to r with status and the JSON of v. A body of 1 KiB or
// more is compressed with zstd or gzip if Accept-Encoding allows it, and a strong
// ETag is then made weak. It adds Vary, and sets Content-Type if that is unset.
// With status 204 or 304 it sends no body.
//
// v is encoded completely before any header is sent. If that fails, the response
// is a plain 500. In every case a response has been sent, so the caller only needs
// to log the error.
func WriteResponse(w http.ResponseWriter, r *http.Request, status int, v any) error {
	if !isBodyAllowed(status) {
		w.Header().Add("Vary", "Accept-Encoding")
		w.WriteHeader(status)
		return nil
	}
	body, err := encodeToBuffer(v)
	if err != nil {
		deleteSuccessHeaders(w.Header())
		http.Error(w, http.StatusText(http.StatusInternalServerError), http.StatusInternalServerError)
		return err
	}
	defer body.Release()
	return writeEncodedResponse(w, r, status, body)
}

func isBodyAllowed(status int) bool {
	return status != http.StatusNoContent && status != http.StatusNotModified
}

func writeEncodedResponse(w http.ResponseWriter, r *http.Request, status int, body *pool.Buffer) error {
	header := w.Header()
	if header.Get("Content-Type") == "" {
		header.Set("Content-Type", jsonContentType)
	}
	header.Set("Content-Length", strconv.Itoa(body.Len()))
	if body.Len() < gzhttp.DefaultMinSize {
		header.Add("Vary", "Accept-Encoding")
		return writeBody(w, status, body)
	}
	var err error
	handler := func(w http.ResponseWriter, _ *http.Request) {
		err = writeBody(w, status, body)
		// gzhttp also closes its writer, but discards the error.
		if compressor, ok := w.(io.Closer); ok && err == nil {
			err = compressor.Close()
		}
	}
	getCompressionMiddleware()(http.HandlerFunc(handler))(etagWeakener{w}, r)
	return err
}

func writeBody(w http.ResponseWriter, status int, body *pool.Buffer) error {
	w.WriteHeader(status)
	_, err := body.WriteTo(w)
	return err
}

// An etagWeakener makes the ETag of a compressed response weak, because a strong
// ETag identifies one exact byte sequence (RFC 9110, section 8.8.1).
type etagWeakener struct{ http.ResponseWriter }

func (w etagWeakener) WriteHeader(status int) {
	header := w.Header()
	if header.Get("Content-Encoding") != "" {
		// "ETag" is not the canonical key, but handlers assign it directly to keep that spelling.
		for _, key := range [...]string{"Etag", "ETag"} {
			if values := header[key]; len(values) > 0 && !strings.HasPrefix(values[0], "W/") {
				header[key] = []string{"W/" + values[0]}
			}
		}
	}
	w.ResponseWriter.WriteHeader(status)
}

// getCompressionMiddleware uses gzhttp for content negotiation and headers, and
// package compress for compression, which uses all cores for a large body.
var getCompressionMiddleware = sync.OnceValue(func() func(http.Handler) http.HandlerFunc {
	getLevelRange := func() (int, int) { return math.MinInt, math.MaxInt }
	newGzipWriter := func(w io.Writer, _ int) writer.GzipWriter { return compress.NewWriter(w, compress.Gzip) }
	newZstdWriter := func(w io.Writer, _ int) writer.ZstdWriter {
		return compress.NewWriter(w, compress.Zstd, compress.WithLevel(compress.Fastest))
	}
	middleware, err := gzhttp.NewWrapper(
		gzhttp.Implementation(writer.GzipWriterFactory{Levels: getLevelRange, New: newGzipWriter}),
		gzhttp.ZstdImplementation(writer.ZstdWriterFactory{Levels: getLevelRange, New: newZstdWriter}),
	)
	if err != nil {
		panic("jsonio: " + err.Error()) // the options are constants
	}
	return middleware
})
