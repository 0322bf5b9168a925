package driver

import (
	sqldriver "database/sql/driver"
	"log/slog"
)

// A Request is what the engine asks of a source. Tables and AllTables are
// mutually exclusive; Queries may accompany either.
type Request struct {
	// Tables and ExcludeTables are names or patterns as the user typed them; see
	// ParseTablePattern. A pattern in Tables that matches nothing is an error. An
	// excluded table is neither locked nor read.
	Tables, ExcludeTables []string
	AllTables             bool
	// Schemas restricts AllTables.
	Schemas []string
	Queries []Query
	// Select returns one Selection for each of tables, which are Session.GetTables.
	// It calls getColumnNames, for the names that SELECT * or the query would
	// return, only if the job has a rule for columns, and then in ascending order.
	Select func(tables []TableName, getColumnNames func(table int) ([]string, error)) ([]Selection, error)

	TimeZone string
	// RowSecurity accepts tables in which row security hides rows.
	RowSecurity  bool
	Requirements Requirements
	// MaxReaders is the maximum number of concurrent readers, at least 1.
	MaxReaders int
	// NoReadLock forbids a lock that pauses writers while readers join the snapshot.
	NoReadLock bool
	// NeedsEstimate requests Plan.EstimatedRows even if that costs a round trip.
	NeedsEstimate bool
	// PlanOnly guarantees that no rows will be read.
	PlanOnly bool
	// IsSync is set if the methods of SyncSession will be called.
	IsSync bool

	// Notice reports something that the user should know. It is safe for concurrent use.
	Notice func(string)
	// Logger receives diagnostics at the info level. It is never nil.
	Logger *slog.Logger
	// Connections is where a source that is a Pinger registers its connections. It may be nil.
	Connections *ConnectionRegistry
}

// IsEmpty reports whether the request selects no table and no query.
func (r *Request) IsEmpty() bool { return len(r.Tables) == 0 && !r.AllTables && len(r.Queries) == 0 }

// A Query is a statement that returns rows. Its TableName has no schema.
type Query struct {
	// Name is empty for Job.Query, which is then the only thing in the request.
	Name string
	// SQL has no byte order mark and no trailing semicolon.
	SQL    string
	Params []Param
}

// A Param is nil for NULL, or an int64, float64, bool, []byte, string or
// time.Time. A string is bound as text, whose type the server infers.
type Param = sqldriver.Value

// A Selection is the part of one table or query that is exported. Column names
// are exact and unquoted. For a query, Columns, Where and Params are unset.
type Selection struct {
	// Columns is nil for all columns. It may have names that getColumnNames did
	// not return, such as rowid, which the database resolves or rejects.
	Columns []string
	// Where is an SQL condition with placeholders for Params.
	Where  string
	Params []Param
	// AsText lists the columns that the source delivers with the kind Text.
	AsText []string
	// SensitiveColumns are masked or excluded. Their values must not appear in a
	// Split, a log or a message.
	SensitiveColumns []string
	// SplitBy is a column by whose ranges a view or a query is read in parallel.
	SplitBy string
	// Cursor, if not nil, is an additional condition.
	Cursor *CursorBound
}

// A CursorBound selects the rows in which Column is NULL or at least Minimum.
type CursorBound struct {
	Column string
	// Minimum is an int64, a float64 or a string. A date or timestamp is a string
	// such as "2027-01-06 10:00:00.5", which ends in "+00" for a TimestampTZ.
	Minimum Param
}
