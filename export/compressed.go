package export

import (
	"cmp"
	"io"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/textformat"
)

// Compressed is a text format in a gzip or zstd stream, which is compressed on all
// cores. After a failure the stream has no trailer, so decompressors reject it.
type Compressed struct {
	// Format is CSV by default.
	Format Format
	// Codec is compress.Gzip or compress.Zstd.
	Codec compress.Format
	// Level is compress.Fastest by default, whose ratio on table rows is close to that of Balanced.
	Level compress.Level
}

var errNotTextFormat error = driver.NewUsageError("Compressed.Format",
	"only an uncompressed text format can be compressed as a stream; Parquet and Excel compress internally")

func (f Compressed) getFormat() Format {
	if f.Format == nil {
		return CSV{}
	}
	return f.Format
}

// Validate implements [Format].
func (f Compressed) Validate() error {
	_, isNested := f.Format.(Compressed)
	switch {
	case f.Codec != compress.Gzip && f.Codec != compress.Zstd:
		return driver.NewUsageError("Compressed.Codec", "Compressed.Codec must be Gzip or Zstd")
	case f.Level < compress.Default || f.Level > compress.Best:
		return driver.NewUsageError("Compressed.Level", "Compressed.Level must be from Fastest to Best")
	case isNested || !f.GetRequirements().AcceptsTextEncoding:
		return errNotTextFormat
	}
	return f.getFormat().Validate()
}

// GetRequirements implements [Format].
func (f Compressed) GetRequirements() driver.Requirements { return f.getFormat().GetRequirements() }

// GetExtension implements [Format].
func (f Compressed) GetExtension() string {
	if f.Codec == compress.Zstd {
		return f.getFormat().GetExtension() + ".zst"
	}
	return f.getFormat().GetExtension() + ".gz"
}

// CheckColumns fails if the compressed format refers to a column that is not in names.
func (f Compressed) CheckColumns(names []string) error {
	if checker, ok := f.Format.(driver.ColumnChecker); ok {
		return checker.CheckColumns(names)
	}
	return nil
}

// Bind implements [Format].
func (f Compressed) Bind(table driver.Binding) (driver.Encoding, error) {
	bound, err := f.getFormat().Bind(table)
	if err != nil {
		return nil, err
	}
	encoding, ok := bound.(*textformat.Encoding)
	if !ok || encoding.NewCompressor != nil {
		return nil, errNotTextFormat
	}
	encoding.NewCompressor = func(w io.Writer) *compress.Writer {
		return compress.NewWriter(w, f.Codec, compress.WithLevel(cmp.Or(f.Level, compress.Fastest)))
	}
	return encoding, nil
}
