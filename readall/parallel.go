package readall

import (
	"io"
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	// Below minParallelSize, waking another thread costs as much as it saves.
	minParallelSize = 4 << 20
	// Beyond maxReaders, memory bandwidth is the limit.
	maxReaders = 8
)

// readParallel fills p from f at offset, and returns the length of the contiguous
// prefix that it filled. It returns no error: the caller continues reading from
// there, and so detects a truncated file or a persistent error itself.
func readParallel(f io.ReaderAt, p []byte, offset int64) int {
	var (
		claimedEnd atomic.Int64
		mu         sync.Mutex
		filled     = len(p)
	)
	// Segments end on huge page boundaries, so no two threads fault on one page.
	claimedEnd.Store(int64(getHugePageDistance(p)) - hugePageSize)
	readSegments := func() {
		for {
			end := claimedEnd.Add(hugePageSize)
			start := max(end-hugePageSize, 0)
			if start >= int64(len(p)) {
				return
			}
			segment := p[start:min(end, int64(len(p)))]
			if n, _ := f.ReadAt(segment, offset+start); n < len(segment) {
				mu.Lock()
				filled = min(filled, int(start)+n)
				mu.Unlock()
				return
			}
		}
	}
	var wg sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxReaders, len(p)/hugePageSize) - 1 {
		wg.Go(readSegments)
	}
	readSegments()
	wg.Wait()
	return filled
}
