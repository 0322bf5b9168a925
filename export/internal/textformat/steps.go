package textformat

import (
	"bytes"
	"unicode/utf8"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

// A literal is constant text with enough spare capacity for the fast path of pgtext.AppendVerbatim.
type literal []byte

func newLiteral(text string) literal { return append(make([]byte, 0, len(text)+16), text...) }

// A cellFormat is how the cells of a column are written.
type cellFormat struct {
	// format is nil if a cell is its own text. It returns nil for a value that it rejects.
	format pgtext.Formatter
	// isQuoted puts the text between double quotes. It contains none itself.
	isQuoted bool
}

// getFormatter returns the equivalent formatter.
func (c cellFormat) getFormatter() pgtext.Formatter {
	format := c.format
	if format == nil {
		format = pgtext.AppendVerbatim
	}
	if !c.isQuoted {
		return format
	}
	return func(dst, cell []byte) []byte {
		dst = format(append(dst, '"'), cell)
		if dst == nil {
			return nil
		}
		return append(dst, '"')
	}
}

// A step writes one column of a row.
type step struct {
	cellFormat
	// prefix precedes a value, and includes any opening quote. null replaces both for NULL.
	prefix, null literal
}

func newStep(prefix, null string, format cellFormat) step {
	// One allocation serves both literals, and the second is the spare capacity of the first.
	text := append(append(make([]byte, 0, 2*len(prefix)+len(null)+17), prefix...), null...)
	nullLength := len(text)
	text = append(text, prefix...)
	if format.isQuoted {
		text = append(text, '"')
	}
	return step{cellFormat: format, prefix: text[nullLength:], null: text[:nullLength]}
}

// newSequentialFormatter returns a formatter that runs one step for each column, and then appends suffix.
func newSequentialFormatter(columns []record.Column, steps []step, suffix string, decorate decorator) rowFormatter {
	for i := range steps {
		if steps[i].format != nil {
			steps[i].format = decorate(columns[i].Type, steps[i].format)
		}
	}
	return &sequence{columns: columns, steps: steps, suffix: newLiteral(suffix)}
}

type sequence struct {
	columns []record.Column
	steps   []step
	suffix  literal
}

func (q *sequence) appendRow(dst, cells []byte, rowNumber int64) ([]byte, error) {
	for i := range q.steps {
		s := &q.steps[i]
		var cell []byte
		cell, cells = record.CutCell(cells)
		if cell == nil {
			dst = pgtext.AppendVerbatim(dst, s.null)
			continue
		}
		dst = pgtext.AppendVerbatim(dst, s.prefix)
		if s.format == nil {
			dst = pgtext.AppendVerbatim(dst, cell)
		} else {
			dst = s.format(dst, cell)
			if dst == nil {
				return nil, newCellError(q.columns[i], rowNumber, cell)
			}
		}
		if s.isQuoted {
			dst = append(dst, '"')
		}
	}
	if cells == nil || len(cells) > 0 {
		return nil, record.ErrMalformedRow
	}
	return pgtext.AppendVerbatim(dst, q.suffix), nil
}

// getPlainText returns a cell's default text, which may alias cell.
func getPlainText(t record.Type, cell []byte) []byte {
	if t.Kind == record.Dynamic {
		t.Kind, cell = pgtext.SplitDynamic(cell)
	}
	if pgtext.IsVerbatim(t) {
		return cell
	}
	return pgtext.GetFormatter(t)(nil, cell)
}

// newCellError explains why a formatter rejected cell.
func newCellError(column record.Column, rowNumber int64, cell []byte) error {
	text := getPlainText(column.Type, cell)
	switch {
	case !utf8.Valid(text):
		return driver.NewEncodingError(column.Name, rowNumber, text)
	case column.Kind != record.Array:
		err := driver.NewValueError(column.Name, rowNumber, text,
			"a date format needs a date or timestamp in the years 1 to 9999, with at most 6 fractional digits")
		err.Hint = "export a query that converts or replaces the value, or do not set a date format"
		return err
	case bytes.Contains(text, []byte("]={")): // also matches in a nested array
		return driver.NewValueError(column.Name, rowNumber, text, "a JSON array cannot represent explicit array bounds")
	}
	return record.ErrMalformedRow
}

// newPlainFormatter returns the formatter for a type's unquoted text. It is not safe for concurrent use.
func newPlainFormatter(t record.Type, useBase64 bool) pgtext.Formatter {
	switch {
	case useBase64 && t.Kind == record.Bytes && !t.TextEncoded:
		return pgtext.AppendBase64
	case useBase64 && t.Kind == record.Dynamic:
		return pgtext.NewDynamicFormatter(func(t record.Type) pgtext.Formatter { return newPlainFormatter(t, true) })
	}
	return pgtext.GetFormatter(t)
}

// newPlainFormat is newPlainFormatter, without a formatter for a cell that is its own text.
func newPlainFormat(t record.Type, useBase64 bool) cellFormat {
	if pgtext.IsVerbatim(t) {
		return cellFormat{}
	}
	return cellFormat{format: newPlainFormatter(t, useBase64)}
}

// chainFormatters returns a formatter that passes the output of first, or the cell if
// first is nil, to second. It is not safe for concurrent use.
func chainFormatters(first, second pgtext.Formatter) pgtext.Formatter {
	if first == nil {
		return second
	}
	scratch := make([]byte, 0, 128)
	return func(dst, cell []byte) []byte {
		text := first(scratch, cell)
		if text == nil {
			return nil
		}
		scratch = text[:0]
		return second(dst, text)
	}
}

// isFiniteNumber distinguishes the text of a number from NaN and the infinities.
func isFiniteNumber(text []byte) bool { return len(text) > 0 && text[len(text)-1] <= '9' }
