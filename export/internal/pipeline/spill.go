package pipeline

import (
	"os"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/pool"
)

// A spillFile stores batches in a private temporary file. The zero value is
// empty, and creates the file on the first write.
type spillFile struct {
	file *os.File
	size int64
}

// A spilledBatch is the location of a batch in a spillFile.
type spilledBatch struct {
	offset         int64
	size, rowCount int
}

// writeBatch appends a copy of rowCount rows.
func (f *spillFile) writeBatch(data []byte, rowCount int) (spilledBatch, error) {
	if f.file == nil {
		file, err := os.CreateTemp("", "millrace-spill-*")
		if err != nil {
			return spilledBatch{}, newSpillError(err)
		}
		f.file = file
		// Where an open file can be unlinked, not even SIGKILL leaves it behind.
		_ = os.Remove(file.Name())
	}
	if _, err := f.file.WriteAt(data, f.size); err != nil {
		return spilledBatch{}, newSpillError(err)
	}
	location := spilledBatch{offset: f.size, size: len(data), rowCount: rowCount}
	f.size += int64(len(data))
	return location, nil
}

func (f *spillFile) readBatch(location spilledBatch) (record.Batch, error) {
	buffer := pool.Get(location.size)
	data := buffer.AvailableBuffer()[:location.size]
	if _, err := f.file.ReadAt(data, location.offset); err != nil {
		buffer.Release()
		return record.Batch{}, newSpillError(err)
	}
	return record.Batch{Data: data, RowCount: location.rowCount, Buffer: buffer}, nil
}

func (f *spillFile) close() {
	if f.file != nil {
		_ = f.file.Close()
		_ = os.Remove(f.file.Name())
		*f = spillFile{}
	}
}

func newSpillError(err error) error {
	return driver.NewDestinationError(driver.CodeNoSpace, "cannot buffer rows in a temporary file: %w", err).
		WithHint("set TMPDIR to a writable directory with free space")
}
