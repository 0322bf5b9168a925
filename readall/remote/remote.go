// Package remote reads an object at an HTTP URL, such as a presigned S3 URL:
// completely with [Get], as a stream with [Open], or at random offsets with
// [OpenAt].
//
// The first response pins the object's version by its ETag, and every later one must
// match it, so the bytes never mix two versions. Range requests run on several
// connections, and an interrupted one resumes at its last offset. A server without
// range requests or a strong ETag is read with one plain GET.
//
// The bytes are returned as stored: a Content-Encoding is not decoded. No error
// includes a URL's query or password, where signatures are kept.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"

	"github.com/millrace/millrace/readall"
)

// Get returns the whole object, or an error and no bytes. A nil client means
// [http.DefaultClient]. Memory is allocated as bytes arrive, not from the declared
// length.
func Get(ctx context.Context, client *http.Client, url string, opts ...Option) ([]byte, error) {
	r, err := Open(ctx, client, url, opts...)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := readall.Reader(r)
	if err != nil {
		return nil, err
	}
	return data, nil
}

// A Reader reads an object sequentially. Its methods must not be called
// concurrently; to interrupt a Read, cancel the context given to [Open].
type Reader struct {
	ctx    context.Context
	cancel context.CancelFunc
	object object
	body   io.ReadCloser // a partReader, or the rangeReader of a single GET
	offset int64
	limit  int64
	err    error
}

// Open starts reading the object, and returns once the server has responded. A nil
// client means [http.DefaultClient]. The Reader prefetches at most 8 MiB per
// connection, and must be closed.
func Open(ctx context.Context, client *http.Client, url string, opts ...Option) (*Reader, error) {
	obj, err := newObject(client, url)
	if err != nil {
		return nil, err
	}
	o := mergeOptions(opts)
	r := &Reader{object: obj, limit: o.limit}
	r.ctx, r.cancel = context.WithCancel(ctx)
	if err := r.startReading(o.connections); err != nil {
		_ = r.Close()
		return nil, obj.annotateError(err)
	}
	return r, nil
}

func (r *Reader) startReading(connections int) error {
	first, err := r.object.probe(r.ctx)
	if err != nil {
		return err
	}
	r.body = first
	if r.object.size > r.limit {
		return newLimitError(r.limit)
	}
	if first.end < r.object.size {
		r.body = startPartReader(r.ctx, &r.object, first, connections)
	}
	return nil
}

// Size returns the length that the server declared, or -1 if it declared none.
func (r *Reader) Size() int64 { return r.object.size }

// Read implements [io.Reader]. It returns [io.EOF] only after the whole object;
// after any other error, what was read is a prefix of one version.
func (r *Reader) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.body.Read(p)
	r.offset += int64(n)
	if r.offset > r.limit {
		n, err = n-int(r.offset-r.limit), newLimitError(r.limit)
	}
	if errors.Is(err, ErrRangesUnsupported) {
		_ = r.body.Close()
		r.body = &rangeReader{ctx: r.ctx, object: &r.object, offset: r.offset, end: r.object.size, withoutRanges: true}
		err = nil
		if n == 0 {
			return r.Read(p)
		}
	}
	r.err = err
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a failure.
		r.err = r.object.annotateError(err)
		r.cancel()
	}
	return n, r.err
}

// Close cancels the requests in flight and frees the prefetched data. It may be
// called more than once, and always returns nil.
func (r *Reader) Close() error {
	r.cancel()
	if r.body != nil {
		_ = r.body.Close()
	}
	r.body, r.err = nil, fs.ErrClosed
	return nil
}

func newLimitError(limit int64) error {
	return fmt.Errorf("input is %w: the limit is %d bytes", readall.ErrTooLarge, limit)
}
