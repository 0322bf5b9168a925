// Package sqlrows exports the result of any database/sql query, so that a
// program on GORM, sqlx or a driver of its own needs no second connection.
//
// Each value is written as the driver returns it. The packages postgres,
// mysql and sqlite are faster, and see values before a driver has changed them.
package sqlrows

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// From returns a source of the rows that have not been read yet. It serves one
// run of a job that names no table, query or time zone, and then closes rows.
//
// Only the query's own context can interrupt a driver, so pass the same
// context to the query and the job.
func From(rows *sql.Rows) export.Source { return &source{rows: rows} }

type source struct {
	rows   *sql.Rows
	isUsed atomic.Bool
}

// Open implements driver.Source.
func (s *source) Open(ctx context.Context, request *driver.Request) (driver.Session, error) {
	if s.rows == nil {
		return nil, driver.NewUsageError("Job.Source", "the rows are nil").WithHint("check the query's error")
	}
	if err := driver.ValidateLocalRequest(request, "sql.Rows"); err != nil {
		return nil, err
	}
	if s.isUsed.Swap(true) {
		return nil, driver.NewUsageError("Job.Source", "the rows have already been read").
			WithHint("run the query again")
	}
	r := &rowReader{rows: s.rows}
	plan, err := r.planColumns(ctx, request)
	if err != nil {
		r.close()
		return nil, err
	}
	return &driver.LocalSession{TablePlan: plan, BuildSplit: r.copyRows, OnClose: r.close}, nil
}

// A rowReader converts the rows to cells.
type rowReader struct {
	rows *sql.Rows
	// columns are the selected columns, and targets the arguments of Scan for all columns.
	columns  []*column
	targets  []any
	rowCount int64
	sample   sample
}

// close ignores the error of Close, because Rows.Err has reported it if the rows were read to their end.
func (r *rowReader) close() { _ = r.rows.Close() }

// An ignoredColumn is the sql.Scanner of a column that is not selected.
type ignoredColumn struct{}

func (ignoredColumn) Scan(any) error { return nil }

func (r *rowReader) planColumns(ctx context.Context, request *driver.Request) (*driver.Plan, error) {
	types, err := r.rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	if len(types) == 0 {
		return nil, driver.NewUsageError("Job.Source", "the statement returns no columns").
			WithHint("an export needs a query, such as a SELECT")
	}
	names := make([]string, len(types))
	for i, columnType := range types {
		names[i] = columnType.Name()
		r.targets = append(r.targets, ignoredColumn{})
	}
	selected, err := driver.SelectLocalColumns(request, names)
	if err != nil {
		return nil, err
	}
	for _, selection := range selected {
		c, isRepeated := r.targets[selection.Index].(*column)
		if !isRepeated {
			c = newColumn(types[selection.Index], selection.AsText)
		}
		r.columns, r.targets[selection.Index] = append(r.columns, c), c
	}
	if request.Requirements.NeedsStaticTypes {
		if err := r.readSample(ctx); err != nil {
			return nil, err
		}
	}
	plan := &driver.Plan{
		Splits: driver.ListSplits(driver.Split{}), MaxReaders: 1, EstimatedRows: -1, IsSingleUse: true,
		Method: "serial scan: rows come from database/sql",
	}
	for _, c := range r.columns {
		plan.Columns = append(plan.Columns, c.describeColumn())
	}
	return plan, nil
}

func (r *rowReader) copyRows(ctx context.Context, _ driver.Split, builder *record.Builder) error {
	if err := r.sample.replayRows(r.columns, builder); err != nil || r.sample.isComplete {
		return err
	}
	for {
		if hasRow, err := r.scanRow(ctx); !hasRow {
			return err
		}
		builder.BeginRow()
		for _, c := range r.columns {
			if err := c.addCell(builder, c.cell); err != nil {
				return err
			}
		}
		if err := builder.EndRow(); err != nil {
			return err
		}
	}
}

// scanRow reads the next row into the columns' cells.
func (r *rowReader) scanRow(ctx context.Context) (hasRow bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	if !r.rows.Next() {
		if r.rows.NextResultSet() {
			return false, driver.NewSourceError(driver.CodeUnsupported, "the query has more than one result set").
				WithHint("export them one query at a time")
		}
		return false, wrapDriverError(r.rows.Err())
	}
	r.rowCount++
	err = r.rows.Scan(r.targets...)
	if err == nil {
		return true, nil
	}
	if valueError, ok := errors.AsType[*driver.ValueError](err); ok {
		valueError.Row = r.rowCount
		return false, valueError
	}
	return false, wrapDriverError(err)
}

// wrapDriverError classifies an error of the database/sql driver, which may be nil.
// It is never retryable, because the rows cannot be read again.
func wrapDriverError(err error) error {
	if err == nil {
		return nil
	}
	return driver.NewSourceError(driver.CodeQuery, "%w", err)
}
