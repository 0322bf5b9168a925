package record

import (
	"errors"
	"testing"
)

func TestBuilder_RowSizeLimit(t *testing.T) {
	builder := NewBuilder(1, func(batch Batch) error {
		batch.Buffer.Release()
		return nil
	})
	defer builder.Release()
	for range 3 {
		builder.BeginRow()
		builder.AddCell(BatchSize / 2)
		if err := builder.EndRow(); err != nil {
			t.Fatal(err)
		}
	}
	builder.BeginRow()
	if err := builder.CheckCellSize(MaxRowSize - 100); err != nil {
		t.Errorf("a row below the limit: %v", err)
	}
	err := builder.CheckCellSize(MaxRowSize)
	if sizeError, ok := errors.AsType[*RowSizeError](err); !ok || sizeError.Row != 4 {
		t.Errorf("error = %v, expected a RowSizeError for row 4", err)
	}
}

func TestBuilder_LargeCellIsNotCopied(t *testing.T) {
	builder := NewBuilder(2, nil)
	defer builder.Release()
	builder.BeginRow()
	builder.AddCell(65 << 20) // above the pool's size classes, so the capacity is exact
	buffer := builder.buffer
	builder.AddCell(1000)
	if builder.buffer != buffer {
		t.Error("a small cell after a large one replaced the buffer")
	}
}
