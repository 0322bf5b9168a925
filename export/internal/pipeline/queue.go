package pipeline

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// A readerQueue is the driver.Queue of one reader. It tracks the reader's
// unfinished scans, so that they can be resumed on a new connection: in the same
// snapshot a split has the same rows in the same order.
type readerQueue struct {
	*reader

	mu     sync.Mutex
	claims []*claim // unfinished, oldest first
	// issuedCount is how many of claims the current connection has received.
	issuedCount int
}

type claim struct {
	scan  driver.Scan
	input *Input
	// sentRows were accepted from any connection, receivedRows sent by the current one.
	sentRows, receivedRows int64
}

// runReader runs the reader with the given index, and reconnects it after a retryable failure.
func (q *readerQueue) runReader(index int) error {
	err := q.Read(q.ctx, index, q)
	for retry := 1; index > 0 && retry <= q.MaxRetries && driver.IsRetryable(err); retry++ {
		q.Logger.Info("reconnecting reader", "reader", index, "retry", retry, "error", err)
		if WaitForRetry(q.ctx, retry) != nil {
			break
		}
		q.rewindClaims()
		// A reader that cannot join returns nil, and leaves its scans unfinished.
		if retryErr := q.Read(q.ctx, index, q); retryErr != nil || len(q.claims) == 0 {
			err = retryErr
		}
	}
	return err
}

// WaitForRetry sleeps before the retry with the given number, counted from 1:
// about 250 ms, doubling to at most 32 s.
func WaitForRetry(ctx context.Context, retry int) error {
	delay := 250 * time.Millisecond << min(retry-1, 7)
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(delay*3/4 + rand.N(delay/2)):
		return nil
	}
}

func (q *readerQueue) rewindClaims() {
	q.issuedCount = 0
	for _, c := range q.claims {
		c.receivedRows = 0
	}
}

// getCurrentTable returns the table that the reader failed in, if that is known.
func (q *readerQueue) getCurrentTable() driver.TableName {
	if len(q.claims) == 0 {
		return driver.TableName{}
	}
	return q.claims[0].input.Name
}

func (q *readerQueue) Claim() (driver.Scan, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.issuedCount == len(q.claims) {
		scanIndex, ok := q.buffer.claimScan()
		if !ok {
			return driver.Scan{}, false
		}
		inputIndex := q.findInput(scanIndex)
		input := &q.Inputs[inputIndex]
		split := input.Splits.Get(q.getSplitIndex(inputIndex, scanIndex))
		scan := driver.Scan{Index: scanIndex, Table: input.Table, Split: split}
		q.claims = append(q.claims, &claim{scan: scan, input: input})
	}
	q.issuedCount++
	return q.claims[q.issuedCount-1].scan, true
}

func (q *readerQueue) findClaim(scanIndex int) int {
	return slices.IndexFunc(q.claims, func(c *claim) bool { return c.scan.Index == scanIndex })
}

func (q *readerQueue) Send(scanIndex int, batch record.Batch) (err error) {
	q.mu.Lock()
	c := q.claims[q.findClaim(scanIndex)]
	duplicateRows := min(c.sentRows-c.receivedRows, int64(batch.RowCount))
	c.receivedRows += int64(batch.RowCount)
	c.sentRows = max(c.sentRows, c.receivedRows)
	q.mu.Unlock()

	if q.OnReceive != nil {
		if err := q.OnReceive(q.ctx, len(batch.Data)); err != nil {
			batch.Buffer.Release()
			return err
		}
	}
	if duplicateRows > 0 {
		batch.CutRows(int(duplicateRows), math.MaxInt).Buffer.Release()
	}
	if c.input.Transform != nil && batch.RowCount > 0 {
		batch, err = c.input.Transform(batch)
		if err != nil {
			return err
		}
	}
	return q.buffer.addBatch(scanIndex, batch)
}

func (q *readerQueue) Finish(scanIndex int) {
	q.mu.Lock()
	index := q.findClaim(scanIndex)
	q.claims = slices.Delete(q.claims, index, index+1)
	q.issuedCount--
	q.mu.Unlock()
	q.buffer.finishScan(scanIndex)
}
