// Package export copies a database's tables or queries to files, in parallel, in
// bounded memory, and either exactly or with a clear error.
//
// A [Job] names a source, the rows and a format:
//
//	job := export.Job{Source: postgres.URL(url), Tables: []string{"orders"}, Format: export.CSV{}}
//	result, err := job.Write(ctx, os.Stdout)
//
// Sources are in the packages postgres, mysql, sqlite and sqlrows. The text
// formats are here, and the others in parquet and xlsx. Destinations, which
// commit files atomically, are in files, s3, gcs and azure. A program links only
// the packages that it imports.
package export

import (
	"log/slog"

	"github.com/millrace/millrace/export/internal/driver"
)

// A Source is a database, as returned by the packages postgres, mysql, sqlite and
// sqlrows. Each run of a job opens it again.
type Source = driver.Source

// A Format is [CSV], [TSV], [JSONLines], [JSON], [Template], [Compressed], or
// one from the packages parquet and xlsx.
type Format = driver.Format

// TableName is a table's Schema and Name as the database stores them, without
// quotes. Both are empty for Job.Query.
type TableName = driver.TableName

// MaxJobs is the maximum of Job.Jobs.
const MaxJobs = 256

// A Job is an export. Set Source, and either Query or any of Tables, AllTables and Queries.
//
// Tables and columns are named as in the database's SQL, with quotes where they
// need them. If that matches nothing, the name is tried in the case as written. A
// column reference is COLUMN, for every table that has it, or TABLE.COLUMN.
type Job struct {
	Source Source

	// Tables are read from one snapshot. Each is a name, or a pattern as in pg_dump
	// that must match at least one table.
	Tables []string
	// AllTables reads every user table, without views, and no row twice. To find
	// none is an error.
	AllTables bool
	// Schemas restricts AllTables.
	Schemas []string
	// ExcludeTables are names or patterns of tables to omit.
	ExcludeTables []string
	// RowSecurity lets AllTables export a PostgreSQL table in which row security
	// hides rows. Without it that is an error; for one of Tables, a notice.
	RowSecurity bool
	// Prune makes AllTables delete the files that earlier runs wrote for tables
	// that no longer exist in Schemas.
	Prune bool
	// Query is one statement that returns rows. It runs read-only.
	Query string
	// Queries are read from the same snapshot as the tables, each like a table of its name.
	Queries []NamedQuery

	// Columns and Where restrict a single table. Where is an SQL condition.
	Columns []string
	Where   string
	// Params are bound, as text, to the placeholders of Query or Where.
	Params []string
	// Args replaces Params with typed values: nil, or any that database/sql accepts.
	Args []any
	// Rules restrict individual tables of a job that has several.
	Rules []TableRule
	// ExcludeColumns are references to columns to omit.
	ExcludeColumns []string
	// Masks maps column references to what replaces their values.
	Masks map[string]Mask
	// MaskKey is the HMAC key of MaskHash, at least 16 bytes long.
	MaskKey []byte
	// TimeZone sets the session's time zone. By default it is not changed.
	TimeZone string

	// Format is CSV by default, and is required for a sync.
	Format Format
	// AsText are references to columns to export as text, which every format can represent.
	AsText []string
	// MaxRows and MaxFileSize, in bytes, split each table into files that are no larger.
	MaxRows, MaxFileSize int64
	// PartitionBy are references to the columns whose values name Hive partition
	// directories. A date or timestamp may be followed by :year, :month or :day.
	PartitionBy []string
	// FailOnEmpty fails the job if a query or one of Tables has no rows, or with
	// AllTables if no table has any.
	FailOnEmpty bool
	// OnSchemaChange is the response to columns that differ from the previous manifest's.
	OnSchemaChange SchemaPolicy

	// Jobs is the maximum number of connections that read at once. The default is
	// the number of cores, at most 4. The output does not depend on it.
	Jobs int
	// SplitBy is a reference to the column by whose ranges a view or query is read in parallel.
	SplitBy string
	// NoReadLock forbids the brief lock with which MySQL connections may share a snapshot.
	NoReadLock bool
	// Retries is how often a retryable failure is retried, with exponential backoff.
	// A job that has opened a stream is never restarted.
	Retries int
	// MaxRate, if not 0, limits the bytes per second that are read from the database.
	MaxRate int64

	// Progress is called about ten times per second while rows are written, and at
	// the end of each table, on the goroutine that runs the job.
	Progress func(Progress)
	// Notice receives what the user should know about a job that continues, such as
	// a renamed column or a warning from the server. Calls do not overlap.
	Notice func(string)
	// Logger receives diagnostics at the info level: scan plans, connections that
	// could not join the snapshot, retries and published files.
	Logger *slog.Logger
}

// A NamedQuery is a query that is exported like a table.
type NamedQuery struct {
	// Name replaces {table}, and is what column references call the query.
	Name string
	SQL  string
	// Params and Args are as in Job.
	Params []string
	Args   []any
}

// A TableRule restricts the tables that match Table, a name or a pattern. Its
// other fields are as in [Job]. At most one rule may apply to a table.
type TableRule struct {
	Table   string
	Columns []string
	Where   string
	Params  []string
	Args    []any
}

// A Mask replaces the values of a column. NULL stays NULL.
type Mask string

const (
	// MaskHash is the HMAC-SHA-256 of the value's text, as 64 hexadecimal digits.
	// Equal values have equal hashes, so joins still work.
	MaskHash Mask = "hash"
	// MaskNull is NULL.
	MaskNull Mask = "null"
)

// A SchemaPolicy is the response to added, dropped or retyped columns. The zero
// value is SchemaFail for a table that has a mask or an excluded column and gains
// an unmasked column, and otherwise SchemaReport.
type SchemaPolicy string

const (
	// SchemaReport reports the change as a notice.
	SchemaReport SchemaPolicy = "report"
	// SchemaFail fails the job before it reads the table.
	SchemaFail SchemaPolicy = "fail"
)

// Progress is the state of one table's export.
type Progress struct {
	Table       TableName
	Rows, Bytes int64
	// Fraction is an estimate from 0 to 1, or negative if there is none.
	Fraction float64
}
