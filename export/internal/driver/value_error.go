package driver

import "fmt"

// A ValueError reports a value that the format cannot represent exactly.
type ValueError struct {
	Column string
	Row    int64  // counted from 1
	Value  string // the value's text, truncated if it is long
	Reason string // such as "Parquet's DECIMAL has no NaN"
	Hint   string // what the user can do; the enclosing Error prints it
}

// NewValueError returns the error for a value with the given text. Its Hint
// recommends Job.AsText; replace it where that option would not help.
func NewValueError(column string, row int64, text []byte, reason string) *ValueError {
	const maxLength = 80
	value := string(text[:min(len(text), maxLength)])
	if len(text) > maxLength {
		value += "..."
	}
	hint := fmt.Sprintf("export the column as text with Job.AsText %q", column)
	return &ValueError{Column: column, Row: row, Value: value, Reason: reason, Hint: hint}
}

// NewEncodingError returns the error for text that is not valid UTF-8.
func NewEncodingError(column string, row int64, text []byte) *ValueError {
	err := NewValueError(column, row, text, "it is not valid UTF-8")
	err.Hint = "use CSV, which writes the bytes unchanged, or export a query that converts the column to binary: " +
		"CAST(... AS BLOB) in SQLite, CAST(... AS BINARY) in MySQL, convert_to(..., 'SQL_ASCII') in PostgreSQL"
	return err
}

func (e *ValueError) Error() string {
	return fmt.Sprintf("column %q, row %d: cannot write %q: %s", e.Column, e.Row, e.Value, e.Reason)
}
