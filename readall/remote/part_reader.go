package remote

import (
	"context"
	"io"

	"github.com/millrace/millrace/pool"
)

// A part is large enough to amortize a request, and small enough to buffer.
const (
	minPartSize = 256 << 10
	maxPartSize = 8 << 20
)

// A partReader reads an object through a sliding window of concurrent downloads. A
// new part starts only when the caller has consumed the oldest, which bounds both
// the memory and the number of requests.
type partReader struct {
	ctx        context.Context
	cancel     context.CancelFunc
	object     *object
	partSize   int64
	nextOffset int64 // offset of the first part not yet started
	window     []*part
}

type part struct {
	done chan struct{} // closed when the other fields are valid
	buf  *pool.Buffer
	data []byte // not yet read by the caller
	err  error
}

func startPartReader(ctx context.Context, object *object, first *rangeReader, connections int) *partReader {
	r := &partReader{object: object, nextOffset: first.end}
	r.ctx, r.cancel = context.WithCancel(ctx)
	// Equal parts, in whole rounds, keep every connection busy to the end.
	remaining, n := object.size-first.end, int64(connections)
	rounds := (remaining-1)/(n*maxPartSize) + 1
	r.partSize = max((remaining-1)/(n*rounds)+1, minPartSize)
	r.window = append(r.window, startDownload(first))
	for range connections - 1 {
		r.startNextPart()
	}
	return r
}

func (r *partReader) startNextPart() {
	if start := r.nextOffset; start < r.object.size {
		r.nextOffset = min(start+r.partSize, r.object.size)
		body := &rangeReader{ctx: r.ctx, object: r.object, offset: start, end: r.nextOffset}
		r.window = append(r.window, startDownload(body))
	}
}

func startDownload(body *rangeReader) *part {
	size := int(body.end - body.offset)
	p := &part{done: make(chan struct{}), buf: pool.Get(size)}
	go func() {
		defer close(p.done)
		defer body.Close()
		p.data = p.buf.AvailableBuffer()[:size]
		p.err = body.readFull(p.data)
	}()
	return p
}

func (r *partReader) Read(dst []byte) (int, error) {
	if len(r.window) == 0 {
		return 0, io.EOF
	}
	p := r.window[0]
	<-p.done
	if p.err != nil {
		return 0, p.err
	}
	n := copy(dst, p.data)
	p.data = p.data[n:]
	if len(p.data) == 0 {
		p.buf.Release()
		r.window = r.window[1:]
		r.startNextPart()
	}
	return n, nil
}

func (r *partReader) Close() error {
	r.cancel()
	for _, p := range r.window {
		<-p.done
		p.buf.Release()
	}
	r.window = nil
	return nil
}
