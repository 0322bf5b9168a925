package driver

import "github.com/millrace/millrace/export/internal/record"

// ColumnStatistics summarizes one column of one file.
type ColumnStatistics struct {
	// Type is the column's storage type, in whose layout Minimum and Maximum are.
	Type record.Type
	// NullCount is the number of NULL cells. For an Array it does not count NULL elements.
	NullCount int64
	// Minimum and Maximum are the column's exact bounds, as cells that the caller
	// owns. Text and Bytes are ordered by their bytes. Both are nil if the column
	// has only NULLs, has a NaN or is an Array, or if a bound would be too long to
	// store. An empty string is not nil.
	Minimum, Maximum []byte
}

// A StatisticsReporter is a File that keeps statistics of its columns.
type StatisticsReporter interface {
	// GetStatistics returns one element for each column. It is valid after Close.
	GetStatistics() []ColumnStatistics
}

// A StorageTyper is an Encoding that stores each column in one static type.
type StorageTyper interface {
	// GetStorageTypes returns the type that a reader finds for each column, which
	// is final after any analysis. No type is Dynamic, Interval or TextEncoded. A
	// Decimal has 1 <= Precision <= 38 and 0 <= Scale <= Precision. A column that is
	// written as a string of its text is Text.
	GetStorageTypes() []record.Type
}
