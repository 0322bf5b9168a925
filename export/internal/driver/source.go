// Package driver defines the interfaces between the export engine and its
// sources and formats, and their error type. No source depends on a format, and
// no format on a source.
package driver

import (
	"context"

	"github.com/millrace/millrace/export/internal/record"
)

// A Source is a database that has not been opened yet.
type Source interface {
	// Open starts one read-only consistent snapshot of everything in request. It
	// calls request.Select once, after it has resolved the tables and before it
	// selects from them. ctx remains valid until the session is closed.
	Open(ctx context.Context, request *Request) (Session, error)
}

// A FileSource is a Source that is stored in local files, which no output may replace.
type FileSource interface {
	ListFiles() []string
}

// A TableSource is a Source that selects its own tables if a request has none.
type TableSource interface {
	// IsMultiTable reports whether that selection can have several tables.
	IsMultiTable() bool
}

// A Locator is a Source that has an address.
type Locator interface {
	// GetLocation returns a URL for the manifest, such as postgres://app@db:5432/shop.
	// It has no password and no parameters.
	GetLocation() string
}

// A Session is one consistent snapshot of a database. The engine calls its
// methods from one goroutine, and never while a ReadFunc runs.
type Session interface {
	// GetTables returns the resolved tables followed by the request's queries. A
	// table's position in the result is its index everywhere else.
	GetTables() []TableName
	// GetSchemas returns the schemas that AllTables searched, in the form of
	// TableName.Schema, or nil if it searched all.
	GetSchemas() []string
	// GetSnapshot returns the database's identifier of the snapshot, or "".
	GetSnapshot() string
	// Plan returns the plans of one or more consecutive tables, starting at
	// firstTable, without exporting rows. A source returns several to save round
	// trips; the engine reads them together. Each table is planned once, in order.
	// An error that concerns a table other than firstTable has Error.Table set.
	Plan(ctx context.Context, firstTable int) ([]*Plan, error)
	// PrepareRead returns the function that reads scans of the given tables, all
	// from the latest call of Plan, on readerCount goroutines. A table may be read
	// more than once, unless its plan has IsSingleUse set.
	PrepareRead(ctx context.Context, tables []int, readerCount int) (ReadFunc, error)
	// Close ends the snapshot and frees all resources. It returns in bounded time,
	// whatever the server does.
	Close()
}

// A ReadFunc claims scans from queue and sends their rows, until none is left.
//
// Reader 0 must read or fail. Any other reader that cannot share the snapshot
// for all the tables logs the reason and returns nil before it claims a scan.
// After such a reader fails with a retryable error, the engine may call it again
// with the same index, and it then reconnects. When ctx ends, the function
// cancels the server's query and returns promptly.
type ReadFunc func(ctx context.Context, reader int, queue Queue) error

// A Plan describes how one table is read.
type Plan struct {
	Columns []record.Column
	// Splits cover the table. Their rows, concatenated, are the table's rows in an
	// order that does not depend on the number of readers.
	Splits SplitList
	// MaxReaders is 1 if only reader 0 can read the table. Otherwise any reader
	// with a lower index can read any of its splits, even if there is only one.
	MaxReaders int
	// EstimatedRows is -1 if there is no estimate.
	EstimatedRows int64
	// RowSecurity is set if row security policies filter the table's rows.
	RowSecurity bool
	// IsSingleUse is set if the rows cannot be read a second time.
	IsSingleUse bool
	// TimeZone is the name of the session's time zone, or "" if the source does not know it.
	TimeZone string
	// Method describes the plan in one line, such as "serial scan: relation is a view".
	Method string
}

// A Split is a serializable range of a table's rows. Only the source interprets
// its fields, which are valid UTF-8. The zero value is the entire table.
type Split struct {
	// Relation identifies a partition or child table. It is empty if there is none.
	Relation string `json:"relation,omitzero"`
	// Start is inclusive and End exclusive. An empty bound is unbounded.
	Start string `json:"start,omitzero"`
	End   string `json:"end,omitzero"`
}

// A SplitList computes splits on demand, so that memory does not grow with the table.
type SplitList struct {
	Count int
	// Get is safe for concurrent use.
	Get func(index int) Split
}

// ListSplits returns a SplitList of the given splits.
func ListSplits(splits ...Split) SplitList {
	return SplitList{Count: len(splits), Get: func(index int) Split { return splits[index] }}
}

// A Scan is one split for a reader to read.
type Scan struct {
	// Index is the scan's position in its queue.
	Index int
	Table int
	Split Split
}

// A Queue distributes scans to readers in order, and receives their rows.
type Queue interface {
	// Claim returns the next scan. A reader may claim several, to pipeline its
	// requests, and must finish them in order.
	Claim() (scan Scan, ok bool)
	// Send takes ownership of batch, even if it fails. It blocks under backpressure.
	Send(scanIndex int, batch record.Batch) error
	// Finish marks the end of a scan's rows.
	Finish(scanIndex int)
}

// BuildRows sends the rows that build produces as the complete result of scan.
func BuildRows(queue Queue, scan Scan, columnCount int, build func(*record.Builder) error) error {
	builder := record.NewBuilder(columnCount, func(batch record.Batch) error { return queue.Send(scan.Index, batch) })
	defer builder.Release()
	if err := build(builder); err != nil {
		return classifyRowSizeError(err, scan)
	}
	if err := builder.Flush(); err != nil {
		return err
	}
	queue.Finish(scan.Index)
	return nil
}
