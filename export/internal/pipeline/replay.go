package pipeline

import (
	"io"

	"github.com/millrace/millrace/export/internal/record"
)

// replayMemorySize is how many bytes of rows a Replay keeps in memory.
const replayMemorySize = 32 << 20

// A Replay is a Source that yields the recorded prefix of another, and then the rest of it.
type Replay struct {
	source     Source
	items      []recordedItem
	memorySize int
	spill      spillFile
}

type recordedItem struct {
	Item
	spilled spilledBatch // set if Item.Batch is in the spill file
}

// NewReplay returns an empty recording of source. The caller must call Release.
func NewReplay(source Source) *Replay { return &Replay{source: source} }

// IsMemoryFull reports whether RecordItem would write to a temporary file.
func (r *Replay) IsMemoryFull() bool { return r.memorySize >= replayMemorySize }

// RecordItem appends a copy of item, which the caller took from the source.
func (r *Replay) RecordItem(item Item) (err error) {
	recorded, batch := recordedItem{Item: item}, item.Batch
	recorded.Batch = record.Batch{}
	switch {
	case item.IsEnd():
	case r.IsMemoryFull():
		recorded.spilled, err = r.spill.writeBatch(batch.Data, batch.RowCount)
	default:
		recorded.Batch = record.CopyBatch(batch.Data, batch.RowCount)
		r.memorySize += recorded.Batch.Buffer.Cap()
	}
	r.items = append(r.items, recorded)
	return err
}

// Next implements Source.
func (r *Replay) Next() (item Item, err error) {
	if len(r.items) == 0 {
		return r.source.Next()
	}
	recorded := r.items[0]
	r.items = r.items[1:]
	if recorded.spilled.rowCount > 0 {
		recorded.Batch, err = r.spill.readBatch(recorded.spilled)
	}
	return recorded.Item, err
}

// Interrupt implements Source.
func (r *Replay) Interrupt(cause error) { r.source.Interrupt(cause) }

// Release frees the items that have not been yielded.
func (r *Replay) Release() {
	for _, recorded := range r.items {
		recorded.Batch.Buffer.Release()
	}
	r.items, r.memorySize = nil, 0
	r.spill.close()
}

// NewEmptySource returns a source of one input that has no rows.
func NewEmptySource() Source { return new(emptySource) }

type emptySource struct{ hasEnded bool }

func (s *emptySource) Interrupt(error) {}

func (s *emptySource) Next() (Item, error) {
	if s.hasEnded {
		return Item{}, io.EOF
	}
	s.hasEnded = true
	return Item{}, nil
}
