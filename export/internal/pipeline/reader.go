package pipeline

import (
	"context"
	"io"
	"log/slog"
	"sort"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// readAheadSize is the memory that each reader adds to the reorder buffer's
// budget: more than one split, so that it need not wait for older ones.
const readAheadSize = 8 << 20

// An Input is a sequence of splits of one table.
type Input struct {
	Table int
	// Name, if set, is attached to errors.
	Name   driver.TableName
	Splits driver.SplitList
	// Transform, if set, takes ownership of each batch and returns its replacement,
	// which may be empty. It runs on the readers' goroutines.
	Transform func(record.Batch) (record.Batch, error)
}

// A ReadPlan is the configuration of [Read].
type ReadPlan struct {
	Inputs      []Input
	Read        driver.ReadFunc
	ReaderCount int
	// MaxRetries is how often a reader other than reader 0 may reconnect.
	MaxRetries int
	// OnReceive, if set, is called with the size of each batch on its reader's
	// goroutine, and may block to limit the rate.
	OnReceive func(ctx context.Context, size int) error
	Logger    *slog.Logger
}

// A reader is the Source of one call of Read.
type reader struct {
	*ReadPlan
	ctx      context.Context
	cancel   context.CancelCauseFunc
	buffer   *reorderBuffer
	scanEnds []int // for each input, the index of the scan after its last
	input    int   // the input that Next is yielding
}

// Read starts the readers, and calls consume with their rows on the calling
// goroutine. consume may return early. No goroutine outlives the call.
func Read(parent context.Context, plan ReadPlan, consume func(Source) error) error {
	ctx, cancel := context.WithCancelCause(parent)
	r := &reader{ReadPlan: &plan, ctx: ctx, cancel: cancel}
	scanCount := 0
	for _, input := range plan.Inputs {
		scanCount += input.Splits.Count
		r.scanEnds = append(r.scanEnds, scanCount)
	}
	r.buffer = newReorderBuffer(ctx, scanCount, plan.ReaderCount*readAheadSize)
	var workers workerGroup
	defer func() {
		// After the last scan, this only stops readers that are still trying to join.
		cancel(nil)
		workers.Wait()
		r.buffer.release()
		workers.forwardPanic()
	}()
	for index := range plan.ReaderCount {
		workers.Go(func() {
			queue := &readerQueue{reader: r}
			if err := workers.catchPanic(func() error { return queue.runReader(index) }); err != nil {
				cancel(driver.ToError(driver.ErrSource, err).WithTable(queue.getCurrentTable()))
			}
		})
	}
	return consume(r)
}

func (r *reader) Interrupt(cause error) { r.cancel(cause) }

func (r *reader) Next() (Item, error) {
	if r.input == len(r.Inputs) {
		return Item{}, io.EOF
	}
	batch, scanIndex, err := r.buffer.takeBatch(r.scanEnds[r.input])
	if err != nil {
		return Item{}, err
	}
	item := Item{Input: r.input, SplitIndex: r.getSplitIndex(r.input, scanIndex), Batch: batch}
	if item.IsEnd() {
		r.input++
	}
	return item, nil
}

func (r *reader) findInput(scanIndex int) int { return sort.SearchInts(r.scanEnds, scanIndex+1) }

func (r *reader) getSplitIndex(input, scanIndex int) int {
	return scanIndex - (r.scanEnds[input] - r.Inputs[input].Splits.Count)
}
