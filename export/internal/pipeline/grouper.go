package pipeline

import (
	"cmp"
	"io"
	"math"
	"sync/atomic"
)

// rollingGroupSize is the group size under MaxBytes for a format that has none.
// File boundaries depend on group boundaries, and batch sizes vary between runs.
const rollingGroupSize = 1 << 20

// A grouper divides a source's items into tasks. The encoders take turns running it.
type grouper struct {
	source       Source
	outputs      []Output
	freeTasks    chan *task // limits the groups in flight
	orderedTasks chan *task // closed after the last task
	isStopped    atomic.Bool

	turn       chan struct{} // held by the encoder that is collecting its group; guards the rest
	pending    Item          // what remains of the latest item
	hasPending bool
	previous   struct { // of the latest task
		output    *Output
		partition string
	}
	tableRows int64 // since the table changed
	runRows   int64 // since the output or the partition changed
	isClosed  bool
	err       error // the source's failure
}

func newGrouper(source Source, outputs []Output, taskCount int) *grouper {
	g := &grouper{
		source:       source,
		outputs:      outputs,
		freeTasks:    make(chan *task, taskCount),
		orderedTasks: make(chan *task, taskCount),
		turn:         make(chan struct{}, 1),
	}
	for range taskCount {
		g.freeTasks <- &task{done: make(chan struct{}, 1)}
	}
	return g
}

func (g *grouper) stop(cause error) {
	g.isStopped.Store(true)
	g.source.Interrupt(cause)
}

func (g *grouper) recycleTask(t *task) {
	t.release()
	g.freeTasks <- t
}

// takeTask collects the next group and reserves its position in the order. It returns nil at the end.
func (g *grouper) takeTask(workers *workerGroup) *task {
	g.turn <- struct{}{}
	defer func() { <-g.turn }()
	if g.isClosed {
		return nil
	}
	t := <-g.freeTasks
	err := io.EOF
	if !g.isStopped.Load() {
		err = workers.catchPanic(func() error { return g.collectGroup(t) })
	}
	if err != nil {
		t.release()
		if err != io.EOF { //nolint:errorlint // a source's failure may wrap io.EOF
			g.err = err
		}
		g.isClosed = true
		close(g.orderedTasks)
		return nil
	}
	g.orderedTasks <- t
	return t
}

func (g *grouper) fillPending() (err error) {
	if !g.hasPending {
		g.pending, err = g.source.Next()
		g.hasPending = err == nil
	}
	return err
}

// collectGroup fills t with rows of one output and partition, or with the end of an output.
func (g *grouper) collectGroup(t *task) error {
	if err := g.fillPending(); err != nil {
		return err
	}
	t.output, t.partition = &g.outputs[g.pending.Input], g.pending.Partition
	if g.previous.output != t.output || g.previous.partition != t.partition {
		g.runRows = 0
	}
	if g.previous.output != nil && g.previous.output.Table != t.output.Table {
		g.tableRows = 0
	}
	g.previous.output, g.previous.partition = t.output, t.partition
	t.group.RowCount, t.group.RowOffset = 0, g.tableRows
	if g.pending.IsEnd() {
		g.hasPending = false
		return nil
	}

	remainingRows, remainingSize := g.getGroupLimits(t.output)
	isSingleBatch := remainingSize == 0
	if isSingleBatch {
		remainingSize = math.MaxInt
	}
	for !g.pending.IsEnd() && g.pending.Partition == t.partition {
		t.splitIndex = g.pending.SplitIndex
		batch := g.pending.Batch
		if batch.RowCount <= remainingRows && len(batch.Data) <= remainingSize {
			g.pending = Item{}
		} else {
			batch = g.pending.Batch.CutRows(remainingRows, remainingSize)
		}
		g.hasPending = g.pending.Batch.RowCount > 0
		t.group.Batches = append(t.group.Batches, batch)
		t.group.RowCount += batch.RowCount
		remainingRows -= batch.RowCount
		remainingSize -= len(batch.Data)
		if isSingleBatch || remainingRows == 0 || remainingSize <= 0 {
			break
		}
		if err := g.fillPending(); err != nil {
			return err
		}
	}
	g.tableRows += int64(t.group.RowCount)
	g.runRows += int64(t.group.RowCount)
	return nil
}

// getGroupLimits returns the next group's maximum row count, and its size or 0.
func (g *grouper) getGroupLimits(output *Output) (maxRows, size int) {
	maxRows, size = math.MaxInt32, output.Encoding.GetGroupSize()
	if output.MaxRows > 0 {
		maxRows = int(min(math.MaxInt32, output.MaxRows-g.runRows%output.MaxRows))
	}
	if output.MaxBytes > 0 {
		size = int(min(int64(cmp.Or(size, rollingGroupSize)), output.MaxBytes))
	}
	return maxRows, size
}
