package textformat_test

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/record"
)

// null is the cell that stands for NULL in a table.
const null = "<null>"

// A table is rows in memory, which tests pass to a format without a source.
type table struct {
	columns []record.Column
	rows    [][]string
}

func newTable(columns []record.Column, rows ...[]string) table {
	return table{columns: columns, rows: rows}
}

func newBinaryColumn(name string, kind record.Kind) record.Column {
	return record.Column{Name: name, Type: record.Type{Kind: kind}}
}

func newTextColumn(name string, kind record.Kind) record.Column {
	return record.Column{Name: name, Type: record.Type{Kind: kind, TextEncoded: kind.GetWidth() > 0, ValidUTF8: true}}
}

func newArrayColumn(name string, element record.Kind) record.Column {
	elementType := &record.Type{Kind: element, TextEncoded: true}
	return record.Column{Name: name, Type: record.Type{Kind: record.Array, Delimiter: ',', Element: elementType}}
}

func encodeInt64(value int64) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(value)))
}

func encodeFloat64(value float64) string { return encodeInt64(int64(math.Float64bits(value))) }

func encodeTimestamp(value time.Time) string {
	return encodeInt64(value.UnixMicro() - record.EpochUnixDays*record.MicrosPerDay)
}

func encodeDate(value time.Time) string {
	return encodeInt64(value.Unix()/86400 - record.EpochUnixDays)[4:]
}

func encodeDynamic(kind record.Kind, cell string) string { return string([]byte{byte(kind)}) + cell }

// buildGroup returns all rows as one group, which is released when the test ends.
func (data table) buildGroup(t testing.TB) *record.Group {
	group := &record.Group{RowCount: len(data.rows)}
	t.Cleanup(group.Release)
	builder := record.NewBuilder(len(data.columns), func(batch record.Batch) error {
		group.Batches = append(group.Batches, batch)
		return nil
	})
	defer builder.Release()
	for _, row := range data.rows {
		builder.BeginRow()
		for _, cell := range row {
			if cell == null {
				builder.AddNull()
			} else {
				copy(builder.AddCell(len(cell)), cell)
			}
		}
		requireSuccess(t, builder.EndRow())
	}
	requireSuccess(t, builder.Flush())
	return group
}

func requireSuccess(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func (data table) bindFormat(format export.Format) (driver.Encoding, error) {
	return format.Bind(driver.Binding{Columns: data.columns, Notice: func(string) {}})
}

// writeFile writes group as one file.
func writeFile(w io.Writer, encoding driver.Encoding, group *record.Group) error {
	file, err := encoding.NewFile(w)
	if err != nil {
		return err
	}
	if group.RowCount > 0 {
		chunk, err := encoding.NewEncoder().Encode(group)
		if err != nil {
			file.Abort()
			return err
		}
		defer chunk.Release()
		if err := file.Write(chunk, group.RowCount); err != nil {
			file.Abort()
			return err
		}
	}
	return file.Close()
}

func (data table) tryFormat(t testing.TB, format export.Format) (string, error) {
	if err := format.Validate(); err != nil {
		return "", err
	}
	encoding, err := data.bindFormat(format)
	if err != nil {
		return "", err
	}
	var output strings.Builder
	err = writeFile(&output, encoding, data.buildGroup(t))
	return output.String(), err
}

func (data table) formatRows(t testing.TB, format export.Format) string {
	t.Helper()
	output, err := data.tryFormat(t, format)
	requireSuccess(t, err)
	return output
}

// requireValueError stops the test unless format rejects the value in the given column and row.
func (data table) requireValueError(t *testing.T, format export.Format, column string, row int64) (reason string) {
	t.Helper()
	_, err := data.tryFormat(t, format)
	valueError, ok := errors.AsType[*export.ValueError](err)
	if !ok || valueError.Column != column || valueError.Row != row {
		t.Fatalf("error = %v, expected a ValueError in column %q, row %d", err, column, row)
	}
	return valueError.Reason
}

func (data table) requireUsageError(t *testing.T, format export.Format, option string) (hint string) {
	t.Helper()
	_, err := data.tryFormat(t, format)
	usageError := exporttest.RequireError(t, err, export.ErrUsage, export.CodeInvalidOption)
	if usageError.Option != option {
		t.Errorf("Option = %q, expected %q: %v", usageError.Option, option, err)
	}
	return usageError.Hint
}
