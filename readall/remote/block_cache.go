package remote

import "container/list"

const (
	// blockSize equals the size of the probe's range, which becomes block 0.
	blockSize        = minPartSize
	minCacheSize     = 8 * blockSize
	defaultCacheSize = 64 << 20
)

// A block is garbage collected, not pooled, so that a read may go on using one
// that has been evicted.
type block struct {
	index   int64
	request *blockRequest
	data    []byte // valid once request.done is closed, if request.err is nil
	element *list.Element
}

// A blockRequest is the download of consecutive blocks. It does not refer to
// them, so one cached block does not keep the evicted ones alive.
type blockRequest struct {
	first, last int64 // block indexes
	done        chan struct{}
	err         error
}

// A blockCache is an LRU cache of blocks, including those still downloading. It
// is not safe for concurrent use.
type blockCache struct {
	capacity int64 // in blocks
	blocks   map[int64]*block
	lru      list.List // of *block; most recently used first
}

func newBlockCache(size int64) *blockCache {
	return &blockCache{capacity: (size-1)/blockSize + 1, blocks: map[int64]*block{}}
}

// getBlock returns nil on a cache miss.
func (c *blockCache) getBlock(index int64) *block {
	b := c.blocks[index]
	if b != nil {
		c.lru.MoveToFront(b.element)
	}
	return b
}

func (c *blockCache) addBlock(request *blockRequest, index int64) *block {
	if int64(len(c.blocks)) == c.capacity {
		c.removeBlock(c.lru.Back().Value.(*block))
	}
	b := &block{index: index, request: request}
	b.element = c.lru.PushFront(b)
	c.blocks[index], request.last = b, index
	return b
}

// removeBlock does nothing if b has been evicted already.
func (c *blockCache) removeBlock(b *block) {
	if c.blocks[b.index] == b {
		delete(c.blocks, b.index)
		c.lru.Remove(b.element)
	}
}

// planRequest adds the missing blocks from index first through lastRequired, plus
// any read-ahead, up to the next cached block or lastInObject.
//
// A miss directly after the end of an earlier request indicates sequential access,
// and doubles that request's size. The state is per request, so interleaved scans,
// such as those of Parquet columns, each get their own read-ahead.
func (c *blockCache) planRequest(first, lastRequired, lastInObject int64) (*blockRequest, []*block) {
	count := lastRequired - first + 1
	if previous := c.blocks[first-1]; previous != nil && previous.request.last == previous.index {
		count = max(count, 2*(previous.request.last-previous.request.first+1))
	}
	count = min(count, lastInObject-first+1, maxPartSize/blockSize, c.capacity/8)
	request := &blockRequest{first: first, done: make(chan struct{})}
	var blocks []*block
	for index := first; index < first+count && c.blocks[index] == nil; index++ {
		blocks = append(blocks, c.addBlock(request, index))
	}
	return request, blocks
}
