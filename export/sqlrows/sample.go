package sqlrows

import (
	"context"
	"math/bits"

	"github.com/millrace/millrace/export/internal/record"
)

// A sample ends at whichever of these limits it reaches first.
const (
	maxSampleRows = 4096
	maxSampleSize = 4 << 20
)

// A sample is the first rows, buffered to verify the columns' declared types. A
// column that passes needs no inference, for which all rows would be spooled.
type sample struct {
	cells    []byte
	cellEnds []int
	// isComplete is set if no row follows.
	isComplete bool
}

func (r *rowReader) readSample(ctx context.Context) error {
	s := &r.sample
	for r.rowCount < maxSampleRows && len(s.cells)+8*len(s.cellEnds) < maxSampleSize {
		if hasRow, err := r.scanRow(ctx); !hasRow {
			s.isComplete = true
			return err
		}
		for _, c := range r.columns {
			s.cells = append(s.cells, c.cell...)
			s.cellEnds = append(s.cellEnds, len(s.cells))
			if len(c.cell) > 0 {
				kind, _ := record.SplitDynamic(c.cell)
				c.sampledKinds |= 1 << kind
			}
		}
	}
	return nil
}

func (s *sample) replayRows(columns []*column, builder *record.Builder) error {
	start := 0
	for ends := s.cellEnds; len(ends) > 0; ends = ends[len(columns):] {
		builder.BeginRow()
		for i, c := range columns {
			if err := c.addCell(builder, s.cells[start:ends[i]]); err != nil {
				return err
			}
			start = ends[i]
		}
		if err := builder.EndRow(); err != nil {
			return err
		}
	}
	s.cells, s.cellEnds = nil, nil
	return nil
}

// verifyDeclaredKind returns the column's Declared and IsDeclaredFinal. The kind is
// final if the column has a named type and the sample has values of one kind.
func (c *column) verifyDeclaredKind(hasPrecision bool) (kind record.Kind, isFinal bool) {
	kind = c.declared
	if kind == record.Time { // drivers return it as text
		kind = record.Text
	}
	isUniform := bits.OnesCount32(c.sampledKinds) <= 1
	sampled := kind
	if c.sampledKinds != 0 {
		sampled = record.Kind(bits.TrailingZeros32(c.sampledKinds))
	}
	switch kind {
	case record.Decimal:
		return kind, hasPrecision && isUniform && sampled == kind
	case record.Date, record.Timestamp, record.TimestampTZ:
		if !isUniform || sampled == record.Text {
			return kind, false
		}
	}
	if !isUniform || c.columnType.DatabaseTypeName() == "" {
		return record.Dynamic, false
	}
	return sampled, true
}
