// Package pipeline moves rows from a session's readers to files:
//
//	readers -> reorder buffer -> groups -> encoders -> chunks, in order -> files
//
// [Read] runs the first two stages and [Write] the rest; a [Source] connects
// them. Rows are ordered before they are encoded, so every encoder knows its row
// numbers, and group boundaries do not depend on how a table was split.
package pipeline

import (
	"fmt"
	"io"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/export/internal/record"
)

// An Item is a batch of one input's rows, or the marker that ends the input.
type Item struct {
	Input int
	// Partition is the directory of the rows' partition, or "".
	Partition string
	// SplitIndex is the index, within the input, of the split being read.
	SplitIndex int
	// Batch is empty in the end marker. The receiver releases it.
	Batch record.Batch
}

// IsEnd reports whether the item is the last of its input.
func (i Item) IsEnd() bool { return i.Batch.RowCount == 0 }

// A Source yields the items of consecutive inputs.
type Source interface {
	// Next blocks until it has an item. After the last one it returns io.EOF, unwrapped.
	// Calls do not overlap.
	Next() (Item, error)
	// Interrupt makes a blocked Next, and all later calls, fail with cause. It is
	// safe to call concurrently with Next.
	Interrupt(cause error)
}

// Drain passes each remaining item of source to consume, which borrows its batch.
func Drain(source Source, consume func(Item) error) error {
	for {
		item, err := source.Next()
		if err == io.EOF { //nolint:errorlint // a source's failure may wrap io.EOF
			return nil
		}
		if err != nil {
			return err
		}
		if err := lendItem(item, consume); err != nil {
			return err
		}
	}
}

func lendItem(item Item, consume func(Item) error) error {
	defer item.Batch.Buffer.Release()
	return consume(item)
}

// Filter returns a source that passes each item with rows to filter, which may
// remove rows from its batch. It runs on the goroutine that calls Next.
func Filter(source Source, filter func(*Item) error) Source {
	return &filteredSource{Source: source, filter: filter}
}

type filteredSource struct {
	Source
	filter func(*Item) error
	item   Item // a field, so that passing its address allocates nothing
}

func (s *filteredSource) Next() (_ Item, err error) {
	for {
		s.item, err = s.Source.Next()
		if err != nil || s.item.IsEnd() {
			return s.item, err
		}
		err = s.filter(&s.item)
		if err == nil && !s.item.IsEnd() {
			return s.item, nil
		}
		s.item.Batch.Buffer.Release()
		if err != nil {
			return Item{}, err
		}
	}
}

// A workerGroup forwards a worker's panic, such as one in a Notice callback or a
// driver, to the job's goroutine, which can discard the output first.
type workerGroup struct {
	sync.WaitGroup
	firstPanic atomic.Pointer[error]
}

// catchPanic runs work and converts its panic to an error.
func (g *workerGroup) catchPanic(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			caught := fmt.Errorf("%v\n\n%s", value, debug.Stack())
			g.firstPanic.CompareAndSwap(nil, &caught)
			err = caught
		}
	}()
	return work()
}

// forwardPanic repeats the first caught panic, if there was one.
func (g *workerGroup) forwardPanic() {
	if caught := g.firstPanic.Load(); caught != nil {
		panic(*caught)
	}
}
