package parquet

import (
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/millrace/millrace/export/internal/driver"
)

// magic starts and ends a file.
const magic = "PAR1"

// A file concatenates row groups, and ends with their page index and the footer.
type file struct {
	encoding *encoding
	output   io.Writer
	// size is the number of bytes written, and metadataSize an upper bound on the row groups' metadata.
	size, metadataSize int64
	rowGroups          []rowGroup
}

var _ driver.StatisticsReporter = (*file)(nil)

type rowGroup struct {
	offset, rowCount int64
	columns          []columnChunk
}

func (e *encoding) NewFile(w io.Writer) (driver.File, error) {
	return &file{encoding: e, output: w}, nil
}

func (f *file) CanFit(encoded driver.Chunk, _ int, limit int64) (bool, error) {
	c, schema := encoded.(*chunk), f.encoding.getSchema()
	dataSize := max(f.size, int64(len(magic))) + int64(c.Len())
	return dataSize+schema.maxEmptyFooterSize+f.metadataSize+schema.getMaxMetadataSize(c.columns) <= limit, nil
}

func (f *file) Write(encoded driver.Chunk, rowCount int) error {
	if len(f.rowGroups) == parquet.MaxRowGroups {
		err := driver.NewDestinationError(driver.CodeLimit,
			"the table exceeds the limit of %d row groups in a Parquet file", parquet.MaxRowGroups)
		return err.WithHint("split it into several files with Job.MaxFileSize")
	}
	if err := f.writeHeader(); err != nil {
		return err
	}
	c := encoded.(*chunk)
	f.rowGroups = append(f.rowGroups, rowGroup{offset: f.size, rowCount: int64(rowCount), columns: c.columns})
	f.metadataSize += f.encoding.getSchema().getMaxMetadataSize(c.columns)
	return f.writeBytes(c.Bytes())
}

// writeHeader starts the file, unless it has started.
func (f *file) writeHeader() error {
	if f.size > 0 {
		return nil
	}
	return f.writeBytes([]byte(magic))
}

func (f *file) writeBytes(data []byte) error {
	n, err := f.output.Write(data)
	f.size += int64(n)
	return err
}

func (f *file) Close() error {
	if err := f.writeHeader(); err != nil {
		return err
	}
	return f.writeFooter()
}

func (f *file) Abort() {}
