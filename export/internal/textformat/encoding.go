// Package textformat implements the text formats: CSV, TSV, JSON and templates.
// Each is compiled to a list of steps, one for each cell that it writes.
package textformat

import (
	"io"
	"slices"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/pool"
)

// Encoding is a text format that is bound to a table.
type Encoding struct {
	columns []record.Column
	// typeNames is nil if every column has the type "text".
	typeNames []string
	// newRowFormatter returns a formatter that is not safe for concurrent use.
	newRowFormatter func(decorate decorator) rowFormatter
	useBase64       bool
	// canDeferBinary is set if encoded binary data never needs quotes, escapes or transcoding.
	canDeferBinary bool
	// charset is nil for UTF-8.
	charset *charset

	header []byte
	// renderFooter may be nil.
	renderFooter func(rowCount int64) ([]byte, error)
	// separatorLength is the length of the prefix that is removed from a file's first row.
	separatorLength int

	// NewCompressor, if not nil, opens the stream through which each file is written.
	NewCompressor func(io.Writer) *compress.Writer
}

type rowFormatter interface {
	// appendRow appends one row. It uses rowNumber only in errors.
	appendRow(dst, cells []byte, rowNumber int64) ([]byte, error)
}

// rowFormatterFunc adapts a function to rowFormatter.
type rowFormatterFunc func(dst, cells []byte, rowNumber int64) ([]byte, error)

func (f rowFormatterFunc) appendRow(dst, cells []byte, rowNumber int64) ([]byte, error) {
	return f(dst, cells, rowNumber)
}

// A decorator may replace the formatter of a column of the type t.
type decorator func(t record.Type, format pgtext.Formatter) pgtext.Formatter

func keepFormatter(_ record.Type, format pgtext.Formatter) pgtext.Formatter { return format }

// GetTypeNames implements driver.Encoding.
func (e *Encoding) GetTypeNames() []string {
	if e.typeNames != nil {
		return e.typeNames
	}
	return slices.Repeat([]string{"text"}, len(e.columns))
}

// GetGroupSize implements driver.Encoding.
func (e *Encoding) GetGroupSize() int { return 0 }

// NewEncoder implements driver.Encoding.
func (e *Encoding) NewEncoder() driver.Encoder {
	return &encoder{
		encoding: e, formatter: e.newRowFormatter(keepFormatter),
		expansionRatio: 1.5, transcoder: e.charset.newTranscoder(),
	}
}

type encoder struct {
	encoding  *Encoding
	formatter rowFormatter
	// expansionRatio is the previous group's output size divided by its input size.
	expansionRatio float64
	// transcoder is nil for UTF-8.
	transcoder *transcoder
	// deferred are the payloads of the group that is being encoded.
	deferred []payload
}

func (e *encoder) Encode(group *record.Group) (driver.Chunk, error) {
	inputSize := 0
	for _, batch := range group.Batches {
		inputSize += len(batch.Data)
	}
	formatter, capacity := e.formatter, e.estimateSize(inputSize)
	hasLargeCells := false
	if inputSize > largeCellSize {
		capacity, hasLargeCells = e.estimateLargeGroup(group)
	}
	buffer := pool.Get(capacity)
	if hasLargeCells && e.encoding.canDeferBinary {
		formatter = e.newDeferringFormatter(buffer)
	}
	err := appendRows(buffer, group, formatter)
	if err == nil && !hasLargeCells {
		e.expansionRatio = min(float64(buffer.Len())/float64(inputSize), 16)
	}
	if err == nil && e.transcoder != nil {
		buffer, err = e.transcodeGroup(buffer, group)
	}
	var result driver.Chunk = buffer
	if e.deferred != nil {
		result, e.deferred = &largeChunk{text: buffer, payloads: e.deferred}, nil
	}
	if err != nil {
		result.Release()
		return nil, err
	}
	return result, nil
}

func (e *encoder) estimateSize(inputSize int) int {
	return int(float64(inputSize)*e.expansionRatio*1.1) + 256
}

func appendRows(buffer *pool.Buffer, group *record.Group, formatter rowFormatter) error {
	output, rowNumber, maxRowSize := buffer.AvailableBuffer(), group.RowOffset, 0
	for _, batch := range group.Batches {
		for data := batch.Data; len(data) > 0; {
			var cells []byte
			cells, data = record.CutRow(data)
			// Growing the buffer in advance, from the pool, keeps append from allocating.
			reserve := min(max(maxRowSize, len(cells)), largeCellSize) + 128
			if cap(output)-len(output) < reserve {
				_, _ = buffer.Write(output)
				buffer.Grow(reserve)
				output = buffer.AvailableBuffer()
			}
			rowNumber++
			start := len(output)
			var err error
			output, err = formatter.appendRow(output, cells, rowNumber)
			if err != nil {
				return err
			}
			maxRowSize = max(maxRowSize, len(output)-start)
		}
	}
	_, _ = buffer.Write(output)
	return nil
}

// visitCells calls visit for each cell of group that is not NULL, until it returns an error.
func visitCells(
	group *record.Group, columnCount int, visit func(column int, rowNumber int64, cell []byte) error,
) error {
	rowNumber := group.RowOffset
	for _, batch := range group.Batches {
		for data := batch.Data; len(data) > 0; {
			var cells, cell []byte
			cells, data = record.CutRow(data)
			rowNumber++
			for column := range columnCount {
				cell, cells = record.CutCell(cells)
				if cell == nil {
					continue
				}
				if err := visit(column, rowNumber, cell); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
