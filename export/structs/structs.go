// Package structs exports Go structs, from a slice or an iterator, to every format
// and destination of the package export.
//
// Each exported field is a column, and the fields of an embedded struct are
// promoted. The tag export sets the column's name and options:
//
//	type Order struct {
//		ID      int64     `export:"id"`
//		Total   string    `export:"total,decimal"`
//		Due     time.Time `export:"due,date"`
//		Created time.Time `export:"created_at,micros"`
//		Note    *string   // NULL if nil
//		Token   string    `export:"-"`
//	}
//
// A field without that tag is named by the first of the tags csv, db, gorm (its
// column setting) and json that has a name, and is omitted if csv, db or json is "-".
package structs

import (
	"context"
	"fmt"
	"iter"
	"reflect"
	"strconv"
	"unsafe"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// splitRowCount is the number of a slice's rows that one reader converts at a time.
const splitRowCount = 8192

// FromSlice returns a source of rows. T is a struct or a pointer to one. Several
// goroutines read the rows at once, so they must not change while a job runs.
func FromSlice[T any](rows []T) export.Source { return &sliceSource[T]{rows: rows} }

type sliceSource[T any] struct{ rows []T }

// Open implements driver.Source.
func (s *sliceSource[T]) Open(_ context.Context, request *driver.Request) (driver.Session, error) {
	layout, err := newRowLayout(reflect.TypeFor[T](), request)
	if err != nil {
		return nil, err
	}
	splitCount := max(1, (len(s.rows)+splitRowCount-1)/splitRowCount)
	plan := &driver.Plan{
		Columns: layout.columns, MaxReaders: request.MaxReaders, EstimatedRows: int64(len(s.rows)),
		Splits: driver.SplitList{Count: splitCount, Get: func(index int) driver.Split {
			return driver.Split{Start: strconv.Itoa(index * splitRowCount)}
		}},
		Method: fmt.Sprintf("parallel scan: %d ranges of a slice", splitCount),
	}
	buildSplit := func(_ context.Context, split driver.Split, builder *record.Builder) error {
		start, err := strconv.Atoi(split.Start)
		if err != nil {
			return err
		}
		writer := &rowWriter{layout: layout, builder: builder, rowNumber: int64(start)}
		for i := start; i < min(start+splitRowCount, len(s.rows)); i++ {
			if err := writer.writeRow(unsafe.Pointer(&s.rows[i])); err != nil {
				return err
			}
		}
		return nil
	}
	return &driver.LocalSession{TablePlan: plan, BuildSplit: buildSplit}, nil
}

// FromSeq returns a source of the rows that an iterator yields. T is a struct or a
// pointer to one. The first error that rows yields fails the job, and is in the
// chain of the job's error.
//
// Each run of a job ranges over rows once, on another goroutine. A row is copied
// before yield returns, so the iterator may reuse it. If the iterator can block,
// it must stop when the job's context ends.
func FromSeq[T any](rows iter.Seq2[T, error]) export.Source { return &seqSource[T]{rows: rows} }

type seqSource[T any] struct{ rows iter.Seq2[T, error] }

// Open implements driver.Source.
func (s *seqSource[T]) Open(_ context.Context, request *driver.Request) (driver.Session, error) {
	if s.rows == nil {
		return nil, driver.NewUsageError("Job.Source", "the iterator is nil")
	}
	layout, err := newRowLayout(reflect.TypeFor[T](), request)
	if err != nil {
		return nil, err
	}
	plan := &driver.Plan{
		Columns: layout.columns, Splits: driver.ListSplits(driver.Split{}), MaxReaders: 1, EstimatedRows: -1,
		IsSingleUse: true, Method: "serial scan: rows come from an iterator",
	}
	buildSplit := func(ctx context.Context, _ driver.Split, builder *record.Builder) error {
		writer := &rowWriter{layout: layout, builder: builder}
		current := new(T) // the address of the loop variable would allocate for each row
		for row, err := range s.rows {
			if err != nil {
				// A retry would range over an iterator that may be exhausted, and export too few rows.
				return driver.NewSourceError(driver.CodeUnknown, "row %d: %w", writer.rowNumber+1, err)
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			*current = row
			if err := writer.writeRow(unsafe.Pointer(current)); err != nil {
				return err
			}
		}
		return nil
	}
	return &driver.LocalSession{TablePlan: plan, BuildSplit: buildSplit}, nil
}
