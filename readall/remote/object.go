package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// An object is one version of the resource at a URL. It is immutable once probed.
type object struct {
	client *http.Client
	url    *url.URL
	etag   string // strong, or empty if the version cannot be pinned
	size   int64  // -1 if unknown
}

func newObject(client *http.Client, address string) (object, error) {
	u, err := url.Parse(address)
	if err != nil {
		// The cause is omitted because it quotes the URL.
		return object{}, errors.New("get: the URL is malformed")
	}
	if u.Scheme != "http" && u.Scheme != "https" {
		return object{}, errors.New("get: the URL must begin with http:// or https://")
	}
	return object{client: cmp.Or(client, http.DefaultClient), url: u}, nil
}

// sendRequest sends one GET. An empty byteRange requests the whole object.
func (o *object) sendRequest(ctx context.Context, byteRange string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, o.url.String(), nil)
	if err != nil {
		return nil, err
	}
	// Otherwise net/http would decompress a plain GET, but not a range request.
	req.Header.Set("Accept-Encoding", "identity")
	if byteRange != "" {
		req.Header.Set("Range", byteRange)
	}
	if o.etag != "" {
		req.Header.Set("If-Match", o.etag)
	}
	resp, err := o.client.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusOK && byteRange == "" && isPartial(resp) {
		resp.Body.Close()
		return nil, errBadRange
	}
	if resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusPartialContent && byteRange != "" {
		return resp, nil
	}
	resp.Body.Close()
	if resp.StatusCode == http.StatusPreconditionFailed && o.etag != "" {
		return nil, ErrChanged
	}
	return nil, &StatusError{Code: resp.StatusCode}
}

func (o *object) sendRequestWithRetries(ctx context.Context, byteRange string) (*http.Response, error) {
	var b backoff
	for {
		resp, err := o.sendRequest(ctx, byteRange)
		if err == nil {
			return resp, nil
		}
		if err = b.waitForRetry(ctx, err); err != nil {
			return nil, err
		}
	}
}

// probe determines the object's size and version, and returns a reader for its first
// bytes, or for all of them if range requests are unusable. It uses GET because a
// presigned URL is valid for one method only.
func (o *object) probe(ctx context.Context) (*rangeReader, error) {
	resp, err := o.sendRequestWithRetries(ctx, formatRangeHeader(0, minPartSize))
	if status, ok := errors.AsType[*StatusError](err); ok && isRangeRejected(status.Code) {
		return o.probeWithoutRange(ctx)
	}
	if err != nil {
		return nil, err
	}
	// Some servers answer a range with 200 and only that range. Such a response
	// is the whole object only if it is longer than the range can be.
	if resp.StatusCode == http.StatusOK && resp.ContentLength > minPartSize+1 && !isPartial(resp) {
		return o.newFullReader(ctx, resp), nil
	}
	start, end, size, ok := parseContentRange(resp.Header.Get("Content-Range"))
	isRequestedRange := resp.StatusCode != http.StatusOK && ok && start == 0 && end <= minPartSize
	if !isRequestedRange || end < size && getStrongETag(resp) == "" {
		resp.Body.Close()
		return o.probeWithoutRange(ctx)
	}
	o.etag, o.size = getStrongETag(resp), size
	return &rangeReader{ctx: ctx, object: o, end: end, body: resp.Body, bodyEnd: end}, nil
}

// isRangeRejected reports whether a plain GET might still succeed. An empty object
// causes status 416.
func isRangeRejected(status int) bool {
	return status == http.StatusRequestedRangeNotSatisfiable || status == http.StatusNotImplemented
}

func (o *object) probeWithoutRange(ctx context.Context) (*rangeReader, error) {
	resp, err := o.sendRequestWithRetries(ctx, "") //nolint:bodyclose // The rangeReader closes it.
	if err != nil {
		return nil, err
	}
	return o.newFullReader(ctx, resp), nil
}

func (o *object) newFullReader(ctx context.Context, resp *http.Response) *rangeReader {
	o.etag, o.size = getStrongETag(resp), resp.ContentLength
	return &rangeReader{ctx: ctx, object: o, end: o.size, body: resp.Body, bodyEnd: o.size, withoutRanges: true}
}

// requestRange returns the pinned version's bytes from start to bodyEnd, which the
// server may place before end. With withoutRanges, it sends no Range header and
// discards the bytes before start.
func (o *object) requestRange(
	ctx context.Context, start, end int64, withoutRanges bool,
) (body io.ReadCloser, bodyEnd int64, err error) {
	byteRange := ""
	if !withoutRanges {
		byteRange = formatRangeHeader(start, end)
	}
	resp, err := o.sendRequest(ctx, byteRange)
	if err != nil {
		return nil, 0, err
	}
	actualStart, actualEnd, size, ok := parseContentRange(resp.Header.Get("Content-Range"))
	switch {
	case getStrongETag(resp) != o.etag: // not every server honors If-Match
		err = ErrChanged
	case withoutRanges && resp.ContentLength >= 0 && resp.ContentLength != o.size:
		err = ErrChanged
	case withoutRanges:
		actualEnd = end
		_, err = io.CopyN(io.Discard, resp.Body, start)
	case resp.StatusCode == http.StatusOK:
		err = ErrRangesUnsupported
	case !ok || actualStart != start || actualEnd > end:
		err = errBadRange
	case size != o.size:
		err = ErrChanged
	}
	if err != nil {
		resp.Body.Close()
		return nil, 0, err
	}
	return resp.Body, actualEnd, nil
}

// isPartial reports whether resp has a Content-Range that is not the whole object.
func isPartial(resp *http.Response) bool {
	header := resp.Header.Get("Content-Range")
	start, end, size, ok := parseContentRange(header)
	return header != "" && resp.ContentLength != 0 && (!ok || start != 0 || end != size)
}

// getStrongETag returns the response's ETag unless it is weak. Last-Modified is no
// substitute: two versions can have the same timestamp.
func getStrongETag(resp *http.Response) string {
	if etag := resp.Header.Get("ETag"); !strings.HasPrefix(etag, "W/") {
		return etag
	}
	return ""
}

func formatRangeHeader(start, end int64) string { return fmt.Sprintf("bytes=%d-%d", start, end-1) }

// parseContentRange reads "bytes first-last/size". The end is exclusive.
func parseContentRange(header string) (start, end, size int64, ok bool) {
	rest, ok := strings.CutPrefix(header, "bytes ")
	parseNumber := func(separator string) int64 {
		var digits string
		digits, rest, _ = strings.Cut(rest, separator)
		n, err := strconv.ParseUint(digits, 10, 62)
		ok = ok && err == nil
		return int64(n)
	}
	start, end, size = parseNumber("-"), parseNumber("/")+1, parseNumber("\n")
	return start, end, size, ok && rest == "" && start < end && end <= size
}
