package exporttest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/pool"
)

// Null is the cell that a FakeTable delivers as NULL.
const Null = "<null>"

// A FakeSource is an export.Source of rows in memory. It delivers all its tables,
// whatever the job selects, and ignores conditions.
type FakeSource struct {
	Tables   []*FakeTable
	Identity string
	// Schemas is the result of GetSchemas.
	Schemas []string
	// FingerprintContext, if set, enables fingerprints.
	FingerprintContext string
	// BatchRows, if set, is the size of each batch. Each is followed by an empty one.
	BatchRows int
	// OnOpen and OnScan, if set, are called first by Open and for each scan, and can fail them.
	OnOpen func(ctx context.Context, request *driver.Request) error
	OnScan func(ctx context.Context, reader int, table *FakeTable, split int) error

	// ScanCount counts the scans that were started, and Selections is the latest result of Request.Select.
	ScanCount  atomic.Int64
	Selections []driver.Selection
}

// A FakeTable has rows of cells in their columns' layout, divided into splits.
type FakeTable struct {
	Name        driver.TableName
	Columns     []record.Column
	Splits      [][][]string
	IsSingleUse bool
}

// NewTable returns a table of Text columns. Each split is text with one row on a
// line and commas between cells. name may start with a schema and a dot.
func NewTable(name, columnNames string, splits ...string) *FakeTable {
	table := &FakeTable{Name: driver.TableName{Name: name}}
	if schema, name, found := strings.Cut(name, "."); found {
		table.Name = driver.TableName{Schema: schema, Name: name}
	}
	for column := range strings.SplitSeq(columnNames, ",") {
		table.Columns = append(table.Columns, record.Column{Name: column, DatabaseType: "text"})
	}
	for _, split := range splits {
		table.Splits = append(table.Splits, ParseRows(split))
	}
	return table
}

// ParseRows parses a split of NewTable.
func ParseRows(text string) (rows [][]string) {
	for line := range strings.Lines(text) {
		rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), ","))
	}
	return rows
}

// NewSource returns a source of tables.
func NewSource(tables ...*FakeTable) *FakeSource { return &FakeSource{Tables: tables} }

// AddRow appends a row of cells to builder.
func AddRow(builder *record.Builder, cells ...string) error {
	builder.BeginRow()
	for _, cell := range cells {
		if cell == Null {
			builder.AddNull()
		} else {
			copy(builder.AddCell(len(cell)), cell)
		}
	}
	return builder.EndRow()
}

// Open implements export.Source.
func (s *FakeSource) Open(ctx context.Context, request *driver.Request) (_ driver.Session, err error) {
	if s.OnOpen != nil {
		if err := s.OnOpen(ctx, request); err != nil {
			return nil, err
		}
	}
	session := &fakeSession{source: s, maxReaders: request.MaxReaders}
	session.selections, err = request.Select(session.GetTables(), func(table int) ([]string, error) {
		return record.GetNames(s.Tables[table].Columns), nil
	})
	s.Selections = session.selections
	return session, err
}

type fakeSession struct {
	source     *FakeSource
	selections []driver.Selection
	maxReaders int
}

func (s *fakeSession) GetSchemas() []string { return s.source.Schemas }
func (s *fakeSession) GetSnapshot() string  { return "" }
func (s *fakeSession) Close()               {}

func (s *fakeSession) GetTables() (names []driver.TableName) {
	for _, table := range s.source.Tables {
		names = append(names, table.Name)
	}
	return names
}

// getColumnIndexes returns the indexes of a table's selected columns.
func (s *fakeSession) getColumnIndexes(table int) (indexes []int) {
	names := record.GetNames(s.source.Tables[table].Columns)
	for _, name := range s.selections[table].Columns {
		indexes = append(indexes, slices.Index(names, name))
	}
	if indexes == nil {
		for i := range names {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (s *fakeSession) listSplits(table int) (splits []driver.Split) {
	for i := range s.source.Tables[table].Splits {
		splits = append(splits, driver.Split{Start: strconv.Itoa(i)})
	}
	return splits
}

// Plan plans up to three tables at a time.
func (s *fakeSession) Plan(_ context.Context, firstTable int) (plans []*driver.Plan, _ error) {
	for index := firstTable; index < min(firstTable+3, len(s.source.Tables)); index++ {
		table := s.source.Tables[index]
		plan := &driver.Plan{
			Splits: driver.ListSplits(s.listSplits(index)...), MaxReaders: s.maxReaders,
			EstimatedRows: -1, IsSingleUse: table.IsSingleUse,
		}
		for _, i := range s.getColumnIndexes(index) {
			plan.Columns = append(plan.Columns, table.Columns[i])
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

func (s *fakeSession) PrepareRead(context.Context, []int, int) (driver.ReadFunc, error) {
	return func(ctx context.Context, reader int, queue driver.Queue) error {
		if s.source.BatchRows > 0 {
			queue = rebatchingQueue{Queue: queue, batchRows: s.source.BatchRows}
		}
		for scan, ok := queue.Claim(); ok; scan, ok = queue.Claim() {
			if err := s.readScan(ctx, reader, queue, scan); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

func (s *fakeSession) readScan(ctx context.Context, reader int, queue driver.Queue, scan driver.Scan) error {
	s.source.ScanCount.Add(1)
	table, indexes := s.source.Tables[scan.Table], s.getColumnIndexes(scan.Table)
	split, _ := strconv.Atoi(scan.Split.Start)
	if s.source.OnScan != nil {
		if err := s.source.OnScan(ctx, reader, table, split); err != nil {
			return err
		}
	}
	return driver.BuildRows(queue, scan, len(indexes), func(builder *record.Builder) error {
		var cells []string
		for _, row := range table.Splits[split] {
			cells = cells[:0]
			for _, index := range indexes {
				if index < len(row) { // a short row is delivered malformed
					cells = append(cells, row[index])
				}
			}
			if err := AddRow(builder, cells...); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *fakeSession) GetIdentity(context.Context) (string, error) { return s.source.Identity, nil }

func (s *fakeSession) PlanStableSplits(
	_ context.Context,
	table int,
	_ []driver.Split,
	_ int64,
) ([]driver.Split, error) {
	return s.listSplits(table), nil
}

func (s *fakeSession) DivideSplit(_ context.Context, _ int, split driver.Split) (driver.SplitList, error) {
	return driver.ListSplits(split), nil
}

func (s *fakeSession) GetFingerprints(_ context.Context, table int, splits []driver.Split) ([]string, error) {
	fingerprints := make([]string, len(splits))
	for i, rows := range s.source.Tables[table].Splits {
		if s.source.FingerprintContext != "" {
			fingerprints[i] = fmt.Sprintf(
				"%s/%x",
				s.source.FingerprintContext,
				sha256.Sum256(fmt.Appendf(nil, "%q", rows)),
			)
		}
	}
	return fingerprints, nil
}

type rebatchingQueue struct {
	driver.Queue
	batchRows int
}

func (q rebatchingQueue) Send(scanIndex int, batch record.Batch) (err error) {
	for batch.RowCount > 0 {
		err = errors.Join(err, q.Queue.Send(scanIndex, batch.CutRows(q.batchRows, math.MaxInt)),
			q.Queue.Send(scanIndex, record.Batch{Buffer: pool.Get(1)}))
	}
	return err
}
