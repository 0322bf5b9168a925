package pipeline

import (
	"math"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// A rollingWriter writes chunks in order, and starts a new file when one is full
// or the output or the partition changes.
type rollingWriter struct {
	output     *Output
	outputRows int64
	fileCounts map[string]int // of the output, by partition

	partition string
	runRows   int64 // since the partition changed

	sink     Sink
	file     driver.File // nil until there are rows, so that an early failure writes no header
	fileRows int64
	encoders encoderCache
}

func (w *rollingWriter) writeTask(t *task) error {
	if w.output != t.output {
		w.output, w.outputRows, w.runRows = t.output, 0, 0
		w.fileCounts = map[string]int{}
	}
	if t.group.RowCount == 0 {
		return w.endOutput()
	}
	isFull := w.output.MaxRows > 0 && w.runRows%w.output.MaxRows == 0
	if isFull || w.partition != t.partition {
		if err := w.closeFile(); err != nil {
			return err
		}
		w.partition, w.runRows = t.partition, 0
	}
	if err := w.writeChunk(&t.group, t.chunk); err != nil {
		return err
	}
	if w.output.OnProgress != nil {
		return w.output.OnProgress(w.outputRows, t.splitIndex)
	}
	return nil
}

func (w *rollingWriter) endOutput() error {
	w.partition = ""
	if w.outputRows == 0 && w.output.EmptyError != nil {
		return w.output.EmptyError
	}
	if w.outputRows == 0 && !w.output.OmitEmpty {
		if err := w.openFile(); err != nil {
			return err
		}
	}
	if err := w.closeFile(); err != nil || w.output.OnEnd == nil {
		return err
	}
	return w.output.OnEnd(w.outputRows)
}

// openFile starts the next file, unless one is open.
func (w *rollingWriter) openFile() (err error) {
	if w.file != nil {
		return nil
	}
	w.sink, err = w.output.CreateFile(w.partition, w.fileCounts[w.partition])
	if err != nil {
		return err
	}
	w.fileCounts[w.partition]++
	w.fileRows = 0
	file, err := w.output.Encoding.NewFile(w.sink)
	if err == nil {
		w.file = file
	}
	return err
}

// closeFile completes the open file, if there is one.
func (w *rollingWriter) closeFile() error {
	file := w.file
	if file == nil {
		return nil
	}
	w.file = nil
	if err := file.Close(); err != nil {
		return err
	}
	if w.output.OnFileEnd != nil {
		w.output.OnFileEnd(file)
	}
	return w.sink.Close(w.fileRows)
}

func (w *rollingWriter) abort() {
	if w.file != nil {
		w.file.Abort()
	}
}

func (w *rollingWriter) writeChunk(group *record.Group, chunk driver.Chunk) error {
	if err := w.openFile(); err != nil {
		return err
	}
	if maxBytes := w.output.MaxBytes; maxBytes > 0 {
		canFit, err := w.file.CanFit(chunk, group.RowCount, maxBytes)
		switch {
		case err != nil:
			return err
		case canFit:
		case group.RowCount == 1 && w.fileRows == 0:
			return driver.NewUsageError("Job.MaxFileSize", "row %d does not fit in a file of %d bytes",
				group.RowOffset+1, maxBytes).WithHint("increase Job.MaxFileSize")
		case int64(group.RowCount) > max(1, w.fileRows/16):
			// The group is large enough that some of it should fill this file.
			return w.writeHalves(group)
		default:
			if err := w.closeFile(); err != nil {
				return err
			}
			return w.writeChunk(group, chunk)
		}
	}
	rowCount := int64(group.RowCount)
	w.fileRows += rowCount
	w.runRows += rowCount
	w.outputRows += rowCount
	return w.file.Write(chunk, group.RowCount)
}

// writeHalves encodes group again as two groups, and takes its batches.
func (w *rollingWriter) writeHalves(group *record.Group) error {
	half := group.RowCount / 2
	first := &record.Group{RowOffset: group.RowOffset}
	second := &record.Group{RowOffset: group.RowOffset + int64(half), RowCount: group.RowCount - half}
	defer first.Release()
	defer second.Release()
	for _, batch := range group.Batches {
		if first.RowCount < half {
			prefix := batch.CutRows(half-first.RowCount, math.MaxInt)
			first.Batches = append(first.Batches, prefix)
			first.RowCount += prefix.RowCount
		}
		if batch.RowCount > 0 {
			second.Batches = append(second.Batches, batch)
		}
	}
	group.Batches = nil
	for _, part := range []*record.Group{first, second} {
		chunk, err := w.encoders.encodeGroup(w.output, part)
		if err != nil {
			return err
		}
		err = w.writeChunk(part, chunk)
		chunk.Release()
		if err != nil {
			return err
		}
	}
	return nil
}
