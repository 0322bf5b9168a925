package driver

import (
	"io"

	"github.com/millrace/millrace/export/internal/record"
)

// A Format is a file format with its options.
type Format interface {
	// Validate checks the options. It is called before the database is opened.
	Validate() error
	// GetRequirements returns what the format needs from a source.
	GetRequirements() Requirements
	// GetExtension returns the usual file name extension, such as ".csv.gz".
	GetExtension() string
	// Bind returns the encoding of one table, before any of its rows is read.
	Bind(table Binding) (Encoding, error)
}

// Requirements are the representations of cells that a format needs.
type Requirements struct {
	// AcceptsTextEncoding lets any column be TextEncoded where that is cheaper.
	AcceptsTextEncoding bool
	// NeedsSessionZone means that a TimestampTZ shows the session's time zone, and
	// so is TextEncoded unless that zone is UTC.
	NeedsSessionZone bool
	// NeedsStaticTypes means that no column is TextEncoded, that a Dynamic column has
	// its Declared kind, and that types such as money have the nearest typed kind.
	NeedsStaticTypes bool
	// NestsJSON means that structured types, such as composites, have the kind JSON.
	NestsJSON bool
}

// A Binding is the table that a Format is bound to.
type Binding struct {
	Name    TableName
	Columns []record.Column
	// TimeZone is the name of the zone that TextEncoded TimestampTZ cells are in, or "" if it is unknown.
	TimeZone string
	// Notice reports something that the user should know. It is safe for concurrent use.
	Notice func(string)
	// IsStable is set if later runs add files that must have the same types, so an
	// Analyzer should leave room for values that it has not seen.
	IsStable bool
	// PreviousTypeNames is GetTypeNames of an earlier run with the same columns, or
	// nil. An Analyzer uses those types without an analysis. If a value then does
	// not fit, the engine binds again without them.
	PreviousTypeNames []string
}

// An Encoding is a format bound to a table. Groups of rows are encoded in
// parallel, before the file that each belongs to is known, and written in order.
type Encoding interface {
	// GetTypeNames returns the name of each column's type in this format.
	GetTypeNames() []string
	// GetGroupSize returns the size of a group, in bytes of batches. If it is 0,
	// the output does not depend on group boundaries, and the engine chooses them.
	GetGroupSize() int
	// NewEncoder returns an encoder for one goroutine.
	NewEncoder() Encoder
	// NewFile starts a file on w, which it does not close.
	NewFile(w io.Writer) (File, error)
}

// An Analyzer is an Encoding whose types or layout may depend on the values. If
// NeedsAnalysis is true, the engine passes it the table's rows, in order, and
// then calls EndAnalysis, all before NewEncoder and NewFile. Small tables are
// buffered for that, and large ones are read twice. Describe skips the analysis.
type Analyzer interface {
	NeedsAnalysis() bool
	// Analyze inspects a borrowed batch, and reports whether later rows can still
	// change the result. The result must not depend on batch boundaries.
	Analyze(batch record.Batch) (needsMore bool, err error)
	EndAnalysis() error
}

// A ColumnChecker is a Format whose options refer to columns by name.
type ColumnChecker interface {
	// CheckColumns fails if Bind would for columns with these names, so that a
	// mistake is found before the first of several tables is read.
	CheckColumns(names []string) error
}

// A ContainerFormat is a Format that can store several tables in one file.
type ContainerFormat interface {
	// NewContainer starts a file on w, which it does not close.
	NewContainer(w io.Writer) (Container, error)
}

// A Container is a file with several tables. Either Close or Abort ends it.
type Container interface {
	// AddTable starts the section of the table that encoding is bound to. The
	// previous section has been closed.
	AddTable(encoding Encoding) (File, error)
	Close() error
	Abort()
}

// An Encoder encodes groups of at least one row. It neither modifies nor retains
// a group. A value that the format cannot represent is a *ValueError.
type Encoder interface {
	Encode(group *record.Group) (Chunk, error)
}

// A Chunk is an encoded group. The engine releases it, whether or not it was written.
type Chunk interface {
	Release()
}

// A File concatenates chunks into one valid file. Either Close or Abort ends it.
type File interface {
	// CanFit reports whether the file would be at most limit bytes long if it were
	// closed after chunk. False negatives are allowed. After a negative result the
	// file may still be given a smaller chunk.
	CanFit(chunk Chunk, rowCount int, limit int64) (bool, error)
	Write(chunk Chunk, rowCount int) error
	// Close writes the trailer, and frees all resources even if it fails.
	Close() error
	// Abort frees all resources and writes nothing more.
	Abort()
}
