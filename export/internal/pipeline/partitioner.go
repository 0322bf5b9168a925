package pipeline

import (
	"cmp"
	"math"
	"slices"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/partition"
	"github.com/millrace/millrace/export/internal/record"
)

// PartitionLimits bound the resources of a Partitioner, in bytes of rows.
type PartitionLimits struct {
	// SortSize is how much is sorted in memory before it goes to a temporary file.
	SortSize int
	// WindowSize is how much is collected before each partition gets a file.
	WindowSize int64
}

// DefaultPartitionLimits keep 1,000 partitions' files above a megabyte.
var DefaultPartitionLimits = PartitionLimits{SortSize: 16 << 20, WindowSize: 1 << 30}

// A Partitioner is a Source that yields another's rows grouped by partition, in
// their order otherwise. It is an external bucket sort, so only one file is open
// at a time, and memory does not depend on the number of partitions.
type Partitioner struct {
	source  Source
	schemes []*partition.Scheme // by input; nil passes the input through
	names   []driver.TableName  // by input, for errors
	limits  PartitionLimits

	pending    Item // from source, not yet collected
	hasPending bool
	latest     Item // the input and split of the window

	unsorted     []record.Batch
	unsortedSize int
	rowIDs       []uint16 // the partition of each unsorted row
	sorted       []byte   // the latest sorted rows, which are not in spill
	spill        spillFile
	segments     []segment // of the window that remain to be yielded
}

// A segment is a batch of one partition. Its offset is in the spill file or, past its end, in sorted.
type segment struct {
	spilledBatch
	partitionID int
}

// NewPartitioner returns a partitioner of source. The caller must call Release.
func NewPartitioner(
	source Source, schemes []*partition.Scheme, names []driver.TableName, limits PartitionLimits,
) *Partitioner {
	return &Partitioner{source: source, schemes: schemes, names: names, limits: limits}
}

// Interrupt implements Source.
func (p *Partitioner) Interrupt(cause error) { p.source.Interrupt(cause) }

// Release frees the rows that have not been yielded.
func (p *Partitioner) Release() {
	p.pending.Batch.Buffer.Release()
	p.releaseUnsorted()
	p.spill.close()
}

func (p *Partitioner) releaseUnsorted() {
	for _, batch := range p.unsorted {
		batch.Buffer.Release()
	}
	p.unsorted, p.unsortedSize, p.rowIDs = p.unsorted[:0], 0, p.rowIDs[:0]
}

func (p *Partitioner) fillPending() (err error) {
	if !p.hasPending {
		p.pending, err = p.source.Next()
		p.hasPending = err == nil
	}
	return err
}

// Next implements Source.
func (p *Partitioner) Next() (Item, error) {
	if len(p.segments) == 0 {
		if err := p.fillPending(); err != nil {
			return Item{}, err
		}
		if item := p.pending; item.IsEnd() || p.schemes[item.Input] == nil {
			p.pending, p.hasPending = Item{}, false
			return item, nil
		}
		if err := p.collectWindow(); err != nil {
			return Item{}, p.wrapError(err)
		}
	}
	item, err := p.takeSegment()
	return item, p.wrapError(err)
}

func (p *Partitioner) wrapError(err error) error {
	if err == nil {
		return nil
	}
	return driver.ToError(driver.ErrSource, err).WithTable(p.names[p.latest.Input])
}

// collectWindow sorts rows until the input ends or the window is full. The window
// ends at a row that does not depend on batch boundaries.
func (p *Partitioner) collectWindow() error {
	p.spill.size, p.sorted = 0, p.sorted[:0]
	p.latest.Input = p.pending.Input
	scheme := p.schemes[p.pending.Input]
	for remaining := p.limits.WindowSize; remaining > 0 && !p.pending.IsEnd(); {
		p.latest.SplitIndex = p.pending.SplitIndex
		batch := p.pending.Batch.CutRows(math.MaxInt, int(min(remaining, math.MaxInt32)))
		p.hasPending = !p.pending.IsEnd()
		remaining -= int64(len(batch.Data))
		if err := p.addBatch(scheme, batch); err != nil {
			return err
		}
		if err := p.fillPending(); err != nil {
			return err
		}
	}
	if err := p.sortRows(); err != nil {
		return err
	}
	slices.SortStableFunc(p.segments, func(a, b segment) int {
		return cmp.Compare(scheme.GetDirectory(a.partitionID), scheme.GetDirectory(b.partitionID))
	})
	return nil
}

func (p *Partitioner) addBatch(scheme *partition.Scheme, batch record.Batch) error {
	p.unsorted = append(p.unsorted, batch)
	p.unsortedSize += batch.Buffer.Cap()
	for rows := batch.Data; len(rows) > 0; {
		var cells []byte
		cells, rows = record.CutRow(rows)
		id, err := scheme.GetPartition(cells)
		if err != nil {
			return err
		}
		p.rowIDs = append(p.rowIDs, uint16(id))
	}
	if p.unsortedSize < p.limits.SortSize {
		return nil
	}
	return p.sortRows()
}

// forEachUnsorted calls visit with each unsorted row, header included, and its partition.
func (p *Partitioner) forEachUnsorted(visit func(row []byte, id int)) {
	index := 0
	for _, batch := range p.unsorted {
		for rows := batch.Data; len(rows) > 0; index++ {
			_, rest := record.CutRow(rows)
			visit(rows[:len(rows)-len(rest)], int(p.rowIDs[index]))
			rows = rest
		}
	}
}

// sortRows spills the previous sorted rows, and replaces them with a counting sort of the unsorted ones.
func (p *Partitioner) sortRows() error {
	if len(p.rowIDs) == 0 {
		return nil
	}
	if len(p.sorted) > 0 {
		if _, err := p.spill.writeBatch(p.sorted, 0); err != nil {
			return err
		}
	}
	offsets := make([]int, int(slices.Max(p.rowIDs))+2)
	p.forEachUnsorted(func(row []byte, id int) { offsets[id+1] += len(row) })
	for id := 1; id < len(offsets); id++ {
		offsets[id] += offsets[id-1]
	}
	size := offsets[len(offsets)-1]
	p.sorted = slices.Grow(p.sorted[:0], size)[:size]
	openSegments := make([]int, len(offsets)) // index in p.segments, plus 1
	p.forEachUnsorted(func(row []byte, id int) {
		if open := openSegments[id]; open == 0 || p.segments[open-1].size+len(row) > record.BatchSize {
			location := spilledBatch{offset: p.spill.size + int64(offsets[id])}
			p.segments = append(p.segments, segment{spilledBatch: location, partitionID: id})
			openSegments[id] = len(p.segments)
		}
		open := &p.segments[openSegments[id]-1]
		open.size += len(row)
		open.rowCount++
		offsets[id] += copy(p.sorted[offsets[id]:], row)
	})
	p.releaseUnsorted()
	return nil
}

func (p *Partitioner) takeSegment() (item Item, err error) {
	next, scheme := p.segments[0], p.schemes[p.latest.Input]
	p.segments = p.segments[1:]
	item = p.latest
	item.Partition = scheme.GetDirectory(next.partitionID)
	if start := next.offset - p.spill.size; start >= 0 {
		item.Batch = record.CopyBatch(p.sorted[start:][:next.size], next.rowCount)
	} else if item.Batch, err = p.spill.readBatch(next.spilledBatch); err != nil {
		return Item{}, err
	}
	item.Batch, err = scheme.ProjectBatch(item.Batch)
	return item, err
}
