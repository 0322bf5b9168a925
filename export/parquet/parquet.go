// Package parquet is the Apache Parquet format for package export.
//
// Columns have Parquet's logical types and statistics, and a dictionary where
// values repeat. A value that its type cannot represent, such as an infinite
// date, fails the export with an export.ValueError.
package parquet

import (
	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/export/internal/driver"
)

// Compression is the codec of a file's pages.
type Compression uint8

const (
	// Snappy is fast to write and to read, and every reader supports it.
	Snappy Compression = iota
	// Zstd produces smaller files.
	Zstd
	// Uncompressed stores pages without compression.
	Uncompressed
)

// Compat restricts a file's types to those that certain readers support.
type Compat uint8

const (
	// CompatNone uses the most specific Parquet type for each column.
	CompatNone Compat = iota
	// CompatSpark uses only types that Spark, pandas and Polars all read. UUID, TIME
	// and JSON columns are written as STRING, and column names that differ only in
	// case count as duplicates.
	CompatSpark
)

// Format is Parquet. Its zero value compresses with Snappy.
type Format struct {
	Compression Compression
	// Level trades speed for size. The default is Balanced, which for Snappy equals Fastest.
	Level compress.Level
	// Compat restricts the column types. No information is lost.
	Compat Compat
}

// GetRequirements implements export.Format.
func (Format) GetRequirements() driver.Requirements {
	return driver.Requirements{NeedsStaticTypes: true}
}

// GetExtension implements export.Format.
func (Format) GetExtension() string { return ".parquet" }

// Validate implements export.Format.
func (f Format) Validate() error {
	switch {
	case f.Compression > Uncompressed:
		return driver.NewUsageError("Format.Compression", "invalid Format.Compression: %d", f.Compression)
	case f.Level < compress.Default || f.Level > compress.Best:
		return driver.NewUsageError("Format.Level", "invalid Format.Level: %d", f.Level)
	case f.Compression == Uncompressed && f.Level != compress.Default:
		return driver.NewUsageError("Format.Level", "Format.Level does not apply to uncompressed Parquet")
	case f.Compat > CompatSpark:
		return driver.NewUsageError("Format.Compat", "invalid Format.Compat: %d", f.Compat)
	}
	return nil
}

// Bind implements export.Format.
func (f Format) Bind(table driver.Binding) (driver.Encoding, error) {
	if err := f.Validate(); err != nil {
		return nil, err
	}
	if len(table.Columns) == 0 {
		return nil, driver.NewUsageError("", "a Parquet file needs at least one column")
	}
	names, err := getFieldNames(table, f.Compat)
	if err != nil {
		return nil, err
	}
	return newEncoding(f, table, names), nil
}
