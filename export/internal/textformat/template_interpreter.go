package textformat

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

// A field is a cell as text/template sees it. That package has no interface for a value's
// truth, but treats a slice as true if it is not empty. A field is therefore a slice: of
// fields if the cell is an array, and otherwise of length 1 if the cell is true. The last
// element of its capacity is its *cellValue.
type field []any

func (f field) getValue() *cellValue { return f[:cap(f)][cap(f)-1].(*cellValue) }

// A cellValue is a cell with the formatters of its column.
type cellValue struct {
	*templateColumn
	cell []byte // nil for NULL
}

// A templateColumn formats the cells of one column, or the elements of its arrays, on one goroutine.
type templateColumn struct {
	record.Column
	index     int
	template  *Template
	rowNumber *int64
	isTrue    func(cell []byte) bool
	// quotingFormats is keyed by function name, and dateFormatters by pattern.
	quotingFormats map[string]instruction
	dateFormatters map[string]pgtext.Formatter
	// elementColumn is set for an array. dateColumn is the Text column of the date function's results.
	elementColumn, dateColumn *templateColumn
}

func (t *Template) newColumn(column record.Column, index int, rowNumber *int64) *templateColumn {
	c := &templateColumn{
		Column: column, index: index, template: t, rowNumber: rowNumber, isTrue: newTruthTest(column.Type),
		quotingFormats: map[string]instruction{}, dateFormatters: map[string]pgtext.Formatter{},
	}
	if column.Kind == record.Array {
		column.Type = *column.Element
		c.elementColumn = t.newColumn(column, index, rowNumber)
	}
	return c
}

// rowFields is a row as text/template sees it: a field for each column name.
type rowFields map[string]any

// newInterpreter returns a formatter that executes the template with text/template.
func (t *Template) newInterpreter(columns []record.Column, names []string) rowFormatterFunc {
	var currentRow int64
	cells, values := make([][]byte, len(columns)), make([]cellValue, len(columns))
	// Converting a slice to an interface allocates, so both fields of each column are converted once.
	trueFields, falseFields := make([]any, len(columns)), make([]any, len(columns))
	for i, column := range columns {
		column.Name = names[i]
		values[i].templateColumn = t.newColumn(column, i, &currentRow)
		f := field{&values[i]}
		trueFields[i], falseFields[i] = f, f[:0]
	}
	fields := make(rowFields, len(columns))
	var output bytes.Buffer
	return func(dst, row []byte, rowNumber int64) ([]byte, error) {
		if err := splitRow(cells, row); err != nil {
			return nil, err
		}
		currentRow = rowNumber
		for i, cell := range cells {
			values[i].cell = cell
			switch {
			case values[i].elementColumn != nil:
				fields[names[i]] = values[i].newField()
			case values[i].isTrue(cell):
				fields[names[i]] = trueFields[i]
			default:
				fields[names[i]] = falseFields[i]
			}
		}
		output = *bytes.NewBuffer(dst)
		if err := t.row.Execute(&output, fields); err != nil {
			if valueError, ok := errors.AsType[*driver.ValueError](err); ok {
				return nil, valueError
			}
			return nil, driver.NewUsageError(rowOption, "row %d: %w", rowNumber, err)
		}
		return append(output.Bytes(), t.row.lineEnding...), nil
	}
}

// newField returns the value's field. An array's field has the elements of all its dimensions.
func (v *cellValue) newField() field {
	var f field
	if v.elementColumn != nil && v.cell != nil {
		var scanner record.ArrayScanner
		scanner.Reset(v.cell, v.Delimiter)
		for token, text := scanner.Next(); token < record.ArrayEnd; token, text = scanner.Next() {
			if token == record.ArrayNull || token == record.ArrayElement {
				element := &cellValue{templateColumn: v.elementColumn, cell: bytes.Clone(text)}
				f = append(f, element.newField())
			}
		}
	}
	length := len(f)
	if v.elementColumn == nil && v.isTrue(v.cell) {
		length = 1
	}
	f = append(f, v)
	return f[:length:len(f)]
}

// formatQuoted returns the cell's text through the named quoting function, or through none.
func (v *cellValue) formatQuoted(quoting string) (string, error) {
	cached, ok := v.quotingFormats[quoting]
	if !ok {
		cached.format, cached.null = v.template.newQuotingFormatter(v.Type, quoting)
		v.quotingFormats[quoting] = cached
	}
	if v.cell == nil {
		return string(cached.null), nil
	}
	text, err := v.applyFormatter(cached.format)
	return string(text), err
}

// formatDate returns the result of the date function, which is NULL or text.
func (v *cellValue) formatDate(pattern string) (_ field, err error) {
	if v.dateColumn == nil {
		v.dateColumn = v.template.newColumn(record.Column{Name: v.Name}, v.index, v.rowNumber)
	}
	format := v.dateFormatters[pattern]
	if format == nil {
		format, err = newDateFormatter(v.Column, pattern)
		if err != nil {
			return nil, err
		}
		clear(v.dateFormatters) // bounds the cache if patterns come from the data
		v.dateFormatters[pattern] = format
	}
	result := &cellValue{templateColumn: v.dateColumn}
	if v.cell != nil {
		result.cell, err = v.applyFormatter(format)
	}
	return result.newField(), err
}

func newArrayDateError(column string) error {
	return driver.NewUsageError(rowOption, "cannot format the array %q as a date", column).
		WithHint("call date on each element, in a range action")
}

func (v *cellValue) applyFormatter(format pgtext.Formatter) ([]byte, error) {
	text := format(make([]byte, 0, len(v.cell)+64), v.cell)
	if text == nil {
		return nil, newCellError(v.Column, *v.rowNumber, v.cell)
	}
	return text, nil
}

func (v *cellValue) String() string {
	text, _ := v.formatQuoted("") // plain text cannot fail
	return text
}

func (v *cellValue) getKind() record.Kind {
	if v.Kind != record.Dynamic || v.cell == nil {
		return v.Kind
	}
	kind, _ := pgtext.SplitDynamic(v.cell)
	return kind
}

// Format passes the typed value to printf's verbs for numbers and booleans.
func (f field) Format(state fmt.State, verb rune) {
	v := f.getValue()
	text := v.String()
	var operand any = text
	isNumber := v.cell != nil && v.getKind().IsNumber()
	switch {
	case isNumber && strings.ContainsRune("bdoxX", verb):
		if integer, ok := new(big.Int).SetString(text, 10); ok {
			operand = integer
		}
	case isNumber && strings.ContainsRune("eEfFgG", verb):
		operand, _ = strconv.ParseFloat(text, 64) // also accepts NaN and Infinity
		exact, _, err := big.ParseFloat(text, 10, uint(4*len(text)+64), big.ToNearestEven)
		if err == nil && v.getKind() != record.Float64 {
			operand = exact
		}
	case v.cell != nil && v.getKind() == record.Bool && verb == 't':
		operand = text == "t"
	case v.cell == nil && verb != 'q':
		width, _ := state.Width()
		if state.Flag('-') {
			width = -width
		}
		_, _ = fmt.Fprintf(state, "%*s", width, text)
		return
	}
	_, _ = fmt.Fprintf(state, fmt.FormatString(state, verb), operand)
}
