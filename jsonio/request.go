package jsonio

import (
	"bytes"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"reflect"
	"strings"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/pool"
)

// ReadRequest decodes the request body into v by the rules of encoding/json/v2:
// names are case-sensitive, and duplicate names and invalid UTF-8 are errors. A
// body of null is an error too. Unless [KeepDefaults] is given, *v is zeroed
// first, and again on an error.
//
// The Content-Type must be application/json or end in +json. The body may be
// compressed with gzip or zstd. The size limit, [DefaultRequestLimit] by default,
// applies both before and after decompression.
//
// The error for an invalid request is a [*Problem], whose text is safe to send to
// the client. Any other error means that v is not a valid destination.
func ReadRequest(r *http.Request, v any, options ...Option) error {
	config := newDecodeConfig(DefaultRequestLimit, strictRules, options)
	if !isValidDestination(v) {
		return &json.InvalidUnmarshalError{Type: reflect.TypeOf(v)}
	}
	if config.keepDefaults {
		return config.decodeRequest(r, v)
	}
	zeroDestination(v)
	err := config.decodeRequest(r, v)
	if err != nil {
		zeroDestination(v)
	}
	return err
}

func (c *decodeConfig) decodeRequest(r *http.Request, v any) error {
	buffer := pool.Get(0)
	defer buffer.Release()
	if err := readBody(buffer, r, c.limit); err != nil {
		return err
	}
	data := trimByteOrderMark(buffer.Bytes())
	if string(bytes.Trim(data, jsonWhitespace)) == "null" {
		return newRequestProblem(http.StatusBadRequest, "must not be null", nil)
	}
	if err := c.unmarshalPooled(data, v); err != nil {
		return c.convertDecodeError(err)
	}
	return nil
}

const jsonWhitespace = " \t\r\n"

// readBody validates the headers of r, and reads its decompressed body into buffer.
func readBody(buffer *pool.Buffer, r *http.Request, limit int64) error {
	// A missing Content-Type is rejected too: browsers send such requests cross-origin without a preflight.
	if contentType := r.Header.Get("Content-Type"); !isJSONContentType(contentType) {
		return newHeaderProblem("Content-Type", contentType, "application/json in UTF-8")
	}
	if r.ContentLength > limit {
		return newTooLargeProblem(limit)
	}
	format, err := parseContentEncoding(r.Header)
	if err != nil {
		return err
	}
	var body io.Reader = http.NoBody
	if r.Body != nil {
		body = r.Body
	}
	if format != uncompressed {
		compressed := http.MaxBytesReader(nil, io.NopCloser(body), limit)
		decompressor := compress.NewReader(compressed, format, compress.Limit(limit))
		defer decompressor.Close()
		body = decompressor
	}
	if err := readLimited(buffer, body, limit); err != nil {
		return convertReadError(err, limit)
	}
	return nil
}

const uncompressed compress.Format = 0

func parseContentEncoding(header http.Header) (compress.Format, error) {
	encoding := strings.ToLower(strings.Join(header.Values("Content-Encoding"), ", "))
	switch encoding {
	case "", "identity":
		return uncompressed, nil
	case "gzip", "x-gzip":
		return compress.Gzip, nil
	case "zstd":
		return compress.Zstd, nil
	}
	return uncompressed, newHeaderProblem("Content-Encoding", encoding, "gzip or zstd")
}

func newHeaderProblem(name, actual, expected string) *Problem {
	detail := name + " is " + quoteTruncated(actual, maxHeaderLength) + ", expected " + expected
	return newRequestProblem(http.StatusUnsupportedMediaType, detail, nil)
}

func isJSONContentType(contentType string) bool {
	if contentType == jsonContentType {
		return true
	}
	mediaType, parameters, err := mime.ParseMediaType(contentType)
	if err != nil || mediaType != jsonContentType && !strings.HasSuffix(mediaType, "+json") {
		return false
	}
	switch strings.ToLower(parameters["charset"]) {
	case "", "utf-8", "utf8", "us-ascii":
		return true
	}
	return false
}
