package pipeline

import (
	"context"
	"sync"

	"github.com/millrace/millrace/export/internal/record"
)

// A reorderBuffer orders the batches of all readers by scan, within a memory
// budget. The oldest scan may always add a batch if it has none buffered, so
// readers that are ahead cannot starve it.
type reorderBuffer struct {
	ctx       context.Context
	scanCount int
	budget    int

	mu           sync.Mutex
	hasSpace     sync.Cond // a reader may be able to send
	hasData      sync.Cond // the oldest scan has a batch or has finished
	claimedCount int
	oldestIndex  int
	openScans    []*scanBuffer // from oldestIndex to claimedCount
	bufferedSize int           // the total capacity of the buffered batches
}

type scanBuffer struct {
	batches    []record.Batch
	takenCount int
	isFinished bool
}

func newReorderBuffer(ctx context.Context, scanCount, budget int) *reorderBuffer {
	b := &reorderBuffer{ctx: ctx, scanCount: scanCount, budget: budget}
	b.hasSpace.L, b.hasData.L = &b.mu, &b.mu
	context.AfterFunc(ctx, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.hasSpace.Broadcast()
		b.hasData.Broadcast()
	})
	return b
}

func (b *reorderBuffer) claimScan() (scanIndex int, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.claimedCount == b.scanCount || b.ctx.Err() != nil {
		return 0, false
	}
	b.openScans = append(b.openScans, new(scanBuffer))
	b.claimedCount++
	return b.claimedCount - 1, true
}

// addBatch takes ownership of batch, and blocks while the budget is exhausted.
func (b *reorderBuffer) addBatch(scanIndex int, batch record.Batch) error {
	if batch.RowCount == 0 { // it would be taken for an end marker
		batch.Buffer.Release()
		return b.ctx.Err()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	scan := b.openScans[scanIndex-b.oldestIndex]
	for b.ctx.Err() == nil {
		isOldest := scanIndex == b.oldestIndex
		if b.bufferedSize+batch.Buffer.Cap() <= b.budget || isOldest && len(scan.batches) == 0 {
			b.bufferedSize += batch.Buffer.Cap()
			scan.batches = append(scan.batches, batch)
			if isOldest {
				b.hasData.Signal()
			}
			return nil
		}
		b.hasSpace.Wait()
	}
	batch.Buffer.Release()
	return b.ctx.Err()
}

func (b *reorderBuffer) finishScan(scanIndex int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.openScans[scanIndex-b.oldestIndex].isFinished = true
	b.hasData.Signal()
}

// takeBatch returns the next batch of the scans before endIndex, with its scan's
// index. The batch is empty once those scans have finished.
func (b *reorderBuffer) takeBatch(endIndex int) (record.Batch, int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.oldestIndex < endIndex && b.ctx.Err() == nil {
		switch {
		case len(b.openScans) > 0 && len(b.openScans[0].batches) > 0:
			batch := b.openScans[0].takeBatch()
			b.bufferedSize -= batch.Buffer.Cap()
			b.hasSpace.Broadcast()
			return batch, b.oldestIndex, nil
		case len(b.openScans) > 0 && b.openScans[0].isFinished:
			b.openScans = b.openScans[1:]
			b.oldestIndex++
			b.hasSpace.Broadcast()
		default:
			b.hasData.Wait()
		}
	}
	return record.Batch{}, b.oldestIndex, context.Cause(b.ctx)
}

func (s *scanBuffer) takeBatch() record.Batch {
	batch := s.batches[s.takenCount]
	s.takenCount++
	if 2*s.takenCount >= len(s.batches) {
		s.batches = append(s.batches[:0], s.batches[s.takenCount:]...)
		s.takenCount = 0
	}
	return batch
}

// release frees the remaining batches. No other goroutine may be using the buffer.
func (b *reorderBuffer) release() {
	for _, scan := range b.openScans {
		for _, batch := range scan.batches[scan.takenCount:] {
			batch.Buffer.Release()
		}
	}
}
