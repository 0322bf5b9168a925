package remote

import (
	"context"
	"errors"
	"io"
)

// A rangeReader reads one byte range of an object, with retries.
type rangeReader struct {
	ctx           context.Context
	object        *object
	offset, end   int64 // end is -1 if the size is unknown
	withoutRanges bool  // a retry must restart at offset 0

	body    io.ReadCloser // nil between requests
	bodyEnd int64
	backoff backoff
}

func (r *rangeReader) Read(p []byte) (int, error) {
	if r.end < 0 {
		return r.body.Read(p)
	}
	for r.offset < r.end {
		n, err := r.readOnce(p)
		if n > 0 && !r.withoutRanges {
			r.backoff = backoff{} // only consecutive failures count
		}
		if err == nil {
			return n, nil
		}
		if r.object.etag == "" {
			return n, err // a second request might find another version
		}
		err = r.backoff.waitForRetry(r.ctx, err)
		if err != nil || n > 0 {
			return n, err
		}
	}
	return 0, io.EOF
}

// readFull fills p. Unlike io.ReadFull, it returns an error that accompanies the
// last byte.
func (r *rangeReader) readFull(p []byte) error {
	for len(p) > 0 {
		n, err := r.Read(p)
		if err != nil {
			return err
		}
		p = p[n:]
	}
	return nil
}

func (r *rangeReader) readOnce(p []byte) (n int, err error) {
	if r.body == nil {
		r.body, r.bodyEnd, err = r.object.requestRange(r.ctx, r.offset, r.end, r.withoutRanges)
	}
	if err == nil {
		n, err = r.body.Read(p[:min(int64(len(p)), r.bodyEnd-r.offset)])
		r.offset += int64(n)
		if r.offset == r.bodyEnd {
			return n, r.finishBody()
		}
	}
	if err != nil {
		_ = r.Close()
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// finishBody reads to the end of a response, so that its connection is reused. Extra
// bytes mean that the body does not match its Content-Range.
func (r *rangeReader) finishBody() error {
	defer r.Close()
	if n, _ := io.CopyN(io.Discard, r.body, 1); n > 0 {
		return errBadRange
	}
	return nil
}

func (r *rangeReader) Close() error {
	if r.body != nil {
		r.body.Close()
		r.body = nil
	}
	return nil
}
