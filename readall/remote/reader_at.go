package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"sync"

	"github.com/millrace/millrace/readall"
)

// A ReaderAt gives random access to one version of an object, through a cache of
// 256 KiB blocks. It is safe for concurrent use, and concurrent reads of one block
// share one request.
type ReaderAt struct {
	ctx         context.Context
	cancel      context.CancelFunc
	object      object
	connections chan struct{} // semaphore
	downloads   sync.WaitGroup

	mu    sync.Mutex
	cache *blockCache // nil after Close
}

// OpenAt opens the object for random access, as [archive/zip.NewReader] and
// Parquet readers need. A nil client means [http.DefaultClient]. ctx applies to
// every later read, and the caller must close the ReaderAt.
//
// If the server lacks range requests or a strong ETag, OpenAt downloads the whole
// object, or fails with [ErrRangesUnsupported] if that exceeds the [CacheSize].
func OpenAt(ctx context.Context, client *http.Client, url string, opts ...Option) (*ReaderAt, error) {
	obj, err := newObject(client, url)
	if err != nil {
		return nil, err
	}
	settings := mergeOptions(opts)
	r := &ReaderAt{
		object:      obj,
		connections: make(chan struct{}, settings.connections),
		cache:       newBlockCache(settings.cacheSize),
	}
	r.ctx, r.cancel = context.WithCancel(ctx)
	if err := r.loadFirstResponse(settings); err != nil {
		_ = r.Close()
		return nil, obj.annotateError(err)
	}
	return r, nil
}

// loadFirstResponse probes the object, and caches the bytes that the probe returns.
func (r *ReaderAt) loadFirstResponse(settings options) error {
	first, err := r.object.probe(r.ctx)
	if err != nil {
		return err
	}
	defer first.Close()
	errExceedsCache := fmt.Errorf("%w, and the object exceeds the CacheSize of %d bytes",
		ErrRangesUnsupported, settings.cacheSize)
	switch {
	case r.object.size > settings.limit:
		return newLimitError(settings.limit)
	case !first.withoutRanges:
		first.end = min(blockSize, r.object.size) // the server may have sent a shorter range
	case r.object.size > settings.cacheSize:
		return errExceedsCache
	}
	data, err := readall.Reader(first, readall.Limit(min(settings.limit, settings.cacheSize)))
	if errors.Is(err, readall.ErrTooLarge) && settings.cacheSize < settings.limit {
		return errExceedsCache
	} else if err != nil {
		return err
	}
	if first.withoutRanges {
		r.object.size = int64(len(data))
	}
	complete := &blockRequest{done: make(chan struct{})}
	close(complete.done)
	for start := 0; start < len(data); start += blockSize {
		b := r.cache.addBlock(complete, int64(start/blockSize))
		b.data = data[start:min(start+blockSize, len(data))]
	}
	return nil
}

// Size returns the object's length in bytes.
func (r *ReaderAt) Size() int64 { return r.object.size }

// ReadAt implements [io.ReaderAt]. A failed request is not cached, so a later call
// retries it. If the object has been replaced, an uncached read is [ErrChanged].
func (r *ReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, r.object.annotateError(fmt.Errorf("offset %d is negative", offset))
	}
	size := int(min(int64(len(p)), max(r.object.size-offset, 0)))
	n := 0
	for n < size {
		var scratch [4]*block
		blocks, err := r.acquireBlocks(scratch[:0], (offset+int64(n))/blockSize, (offset+int64(size)-1)/blockSize)
		if err != nil {
			return n, err
		}
		for _, b := range blocks {
			<-b.request.done
			if b.request.err != nil {
				return n, r.object.annotateError(b.request.err)
			}
			n += copy(p[n:], b.data[(offset+int64(n))%blockSize:])
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// acquireBlocks appends the blocks from index first through last to blocks, and
// starts downloading the missing ones. It stops early at half the cache's capacity.
func (r *ReaderAt) acquireBlocks(blocks []*block, first, last int64) ([]*block, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cache == nil {
		return nil, fs.ErrClosed
	}
	last = min(last, first+r.cache.capacity/2-1)
	for index := first; index <= last; index++ {
		b := r.cache.getBlock(index)
		if b == nil {
			request, pending := r.cache.planRequest(index, last, (r.object.size-1)/blockSize)
			r.downloads.Go(func() { r.downloadBlocks(request, pending) })
			b = pending[0]
		}
		blocks = append(blocks, b)
	}
	return blocks, nil
}

// downloadBlocks publishes the blocks only when the whole response has arrived,
// because a response that is longer than its range is detected at its end.
func (r *ReaderAt) downloadBlocks(request *blockRequest, blocks []*block) {
	defer close(request.done)
	r.connections <- struct{}{}
	defer func() { <-r.connections }()

	start := blocks[0].index * blockSize
	end := min(start+int64(len(blocks))*blockSize, r.object.size)
	body := &rangeReader{ctx: r.ctx, object: &r.object, offset: start, end: end}
	defer body.Close()
	for _, b := range blocks {
		b.data = make([]byte, min(blockSize, end-body.offset))
		request.err = body.readFull(b.data)
		if request.err != nil {
			r.removeBlocks(blocks)
			return
		}
	}
}

func (r *ReaderAt) removeBlocks(blocks []*block) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cache != nil {
		for _, b := range blocks {
			r.cache.removeBlock(b)
		}
	}
}

// Close cancels the requests in flight and frees the cache. It may be called more
// than once, and always returns nil.
func (r *ReaderAt) Close() error {
	r.cancel()
	r.mu.Lock()
	r.cache = nil
	r.mu.Unlock()
	r.downloads.Wait()
	return nil
}
