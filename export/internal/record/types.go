// Package record defines the data that sources and formats exchange: column
// types, the layout of rows in a batch, and a builder for that layout.
package record

import (
	"math"
	"strconv"
)

// Kind identifies a cell's type and binary layout. The layouts are PostgreSQL's,
// so that source passes its bytes on unchanged. Integers and floats are big-endian.
//
// A Date, Time, Timestamp or TimestampTZ cell whose length is not GetWidth is
// the database's text for a value that the layout cannot represent, such as
// MySQL's 0000-00-00.
type Kind uint8

// The kinds. A type that fits none of the others is Text.
const (
	Text        Kind = iota // UTF-8, unless the database stored invalid bytes
	JSON                    // a valid JSON document
	Bytes                   // any bytes
	Bool                    // 't' or 'f'
	Int16                   // 2 bytes
	Int32                   // 4 bytes
	Int64                   // 8 bytes
	Uint64                  // 8 bytes
	Float32                 // IEEE 754
	Float64                 // IEEE 754
	Decimal                 // text: -?digits[.digits], NaN, Infinity or -Infinity
	Date                    // int32 days from 2000-01-01; the extremes mean ±infinity
	Time                    // int64 microseconds from midnight; may be negative or pass a day
	Timestamp               // int64 microseconds from 2000-01-01, no zone; the extremes mean ±infinity
	TimestampTZ             // like Timestamp, in UTC
	Interval                // int64 microseconds, int32 days, int32 months
	UUID                    // 16 bytes
	Array                   // text: PostgreSQL's array literal, for ArrayScanner
	Dynamic                 // one byte of Kind, then a cell of that kind (never Array or Dynamic)
)

// The epoch of Date and Timestamp, and the sentinel values for infinity.
const (
	EpochUnixDays = 10957
	MicrosPerDay  = 86_400_000_000

	DateInfinity      = math.MaxInt32
	DateMinusInfinity = math.MinInt32
	TimeInfinity      = math.MaxInt64
	TimeMinusInfinity = math.MinInt64
)

// GetWidth is the length of a cell of this kind, or 0 if it varies.
func (k Kind) GetWidth() int {
	switch k {
	case Int16:
		return 2
	case Int32, Float32, Date:
		return 4
	case Int64, Uint64, Float64, Time, Timestamp, TimestampTZ:
		return 8
	case Interval, UUID:
		return 16
	}
	return 0
}

// IsNumber reports whether the kind is an integer, a float or a decimal.
func (k Kind) IsNumber() bool { return Int16 <= k && k <= Decimal }

// Type is a column's kind with its parameters.
type Type struct {
	Kind Kind
	// TextEncoded means that a cell is PostgreSQL's text representation, in the
	// default styles, instead of the kind's binary layout.
	TextEncoded bool
	// ValidUTF8 means that the source guarantees the encoding of text.
	ValidUTF8 bool
	// Precision and Scale constrain a Decimal. Precision 0 means unconstrained.
	// Scale may be negative or greater than Precision.
	Precision, Scale int
	// Element is the type of an Array's elements, which are always TextEncoded.
	// Delimiter separates them.
	Element   *Type
	Delimiter byte
	// Declared is the kind that a Dynamic column's declared type suggests, or Dynamic
	// if it suggests none. Individual values may still have any kind. A format
	// with static column types passes the Type to NewInference.
	Declared Kind
	// IsDeclaredFinal means that the source has verified Declared, so no inference is needed.
	IsDeclaredFinal bool
}

// Column is one column of a result set.
type Column struct {
	Name string
	// DatabaseType is the database's name for the type, for display.
	DatabaseType string
	Type
}

// GetNames returns the names of columns.
func GetNames(columns []Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

// MakeUniqueNames returns the columns' names with a numeric suffix on each
// duplicate, for formats that look up columns by name.
func MakeUniqueNames(columns []Column, notice func(string)) []string {
	names := GetNames(columns)
	isUsed := make(map[string]bool, len(names))
	for _, name := range names {
		isUsed[name] = true
	}
	lastSuffix := make(map[string]int, len(names))
	for i, name := range names {
		lastSuffix[name]++
		if lastSuffix[name] == 1 {
			continue
		}
		for isUsed[name+"_"+strconv.Itoa(lastSuffix[name])] {
			lastSuffix[name]++
		}
		names[i] = name + "_" + strconv.Itoa(lastSuffix[name])
		isUsed[names[i]] = true
		notice("duplicate column name " + strconv.Quote(name) + " is written as " + strconv.Quote(names[i]))
	}
	return names
}
