package parquet

import (
	"bytes"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// newRawGroup returns a group whose rows have the given encoded cells, which may be malformed.
func newRawGroup(rows ...[]byte) *record.Group {
	var data []byte
	for _, cells := range rows {
		header := append([]byte{'D'}, encodeInt32(len(cells)+record.RowHeaderSize-1)...)
		data = append(append(append(data, header...), 0, 0), cells...)
	}
	return &record.Group{RowCount: len(rows), Batches: []record.Batch{{Data: data, RowCount: len(rows)}}}
}

// encodeCells returns a row's cells with their lengths. A nil cell is NULL.
func encodeCells(cells ...[]byte) (row []byte) {
	for _, cell := range cells {
		length := len(cell)
		if cell == nil {
			length = -1
		}
		row = append(append(row, encodeInt32(length)...), cell...)
	}
	return row
}

// newColumnGroup returns a group with one column.
func newColumnGroup(cells ...[]byte) *record.Group {
	rows := make([][]byte, len(cells))
	for i, cell := range cells {
		rows[i] = encodeCells(cell)
	}
	return newRawGroup(rows...)
}

func bindColumn(tb testing.TB, columnType record.Type, binding driver.Binding) *encoding {
	binding.Columns = []record.Column{{Name: "c", Type: columnType}}
	if binding.Notice == nil {
		binding.Notice = func(string) {}
	}
	bound, err := Format{}.Bind(binding)
	requireNoError(tb, err)
	return bound.(*encoding)
}

func encodeDynamic(kind record.Kind, value []byte) []byte {
	return append([]byte{byte(kind)}, value...)
}

func newArrayType(element record.Kind) record.Type {
	return record.Type{Kind: record.Array, Delimiter: ',', Element: &record.Type{Kind: element, TextEncoded: true}}
}

func bindMixedColumns(tb testing.TB) driver.Encoding {
	bound, err := Format{}.Bind(driver.Binding{Columns: []record.Column{
		{Name: "u", Type: record.Type{Kind: record.Uint64}},
		{Name: "d", Type: record.Type{Kind: record.Date}},
		{Name: "s", Type: record.Type{Kind: record.Text, ValidUTF8: true}},
		{Name: "n", Type: record.Type{Kind: record.Decimal, Precision: 12, Scale: 2}},
		{Name: "l", Type: newArrayType(record.Float64)},
		{Name: "v", Type: record.Type{Kind: record.Dynamic, Declared: record.Text}},
		{Name: "i", Type: record.Type{Kind: record.Dynamic, Declared: record.Int64}},
	}})
	requireNoError(tb, err)
	return bound
}

func encodeMixedRow(value int64) []byte {
	dynamic := encodeDynamic(record.Int64, encodeInt64(value))
	return encodeCells(encodeInt64(value), encodeInt32(1), []byte("text"), []byte("1.50"), []byte("{0.5,NULL}"),
		dynamic, dynamic)
}

func TestEncoder_NoAllocationPerRow(t *testing.T) {
	rows := make([][]byte, 50_000)
	for i := range rows {
		rows[i] = encodeMixedRow(int64(i))
	}
	group, encoder := newRawGroup(rows...), bindMixedColumns(t).NewEncoder()
	allocationCount := testing.AllocsPerRun(2, func() {
		encoded, err := encoder.Encode(group)
		requireNoError(t, err)
		encoded.Release()
	})
	if allocationCount > float64(len(rows)/25) {
		t.Errorf("%v allocations for %d rows", allocationCount, len(rows))
	}
}

// Sync and partitions encode groups in any order, with any RowOffset, and the first may be tiny.
func TestEncoder_ChunkDependsOnlyOnItsRows(t *testing.T) {
	table := getSyntheticTables()["orders"]
	tiny, _ := generateGroup(t, table, 1, math.MaxInt)
	large, _ := generateGroup(t, table, 5000, math.MaxInt)
	encodeLast := func(groups ...*record.Group) []byte {
		bound, err := Format{}.Bind(driver.Binding{Columns: getSyntheticColumns(table)})
		requireNoError(t, err)
		encoder := bound.NewEncoder()
		var output bytes.Buffer
		for _, group := range groups {
			output.Reset()
			writeFile(t, &output, bound, encoder, group)
		}
		return output.Bytes()
	}
	expected := encodeLast(large)
	if !bytes.Equal(encodeLast(tiny, large, large), expected) {
		t.Error("the file depends on earlier groups")
	}
	large.RowOffset = 123
	if !bytes.Equal(encodeLast(large), expected) {
		t.Error("the file depends on RowOffset")
	}
}

func TestFile_CanFitNeverUnderestimates(t *testing.T) {
	const largeOffset = 1 << 47
	for name, table := range getSyntheticTables() {
		bound, err := Format{}.Bind(driver.Binding{Columns: getSyntheticColumns(table)})
		requireNoError(t, err)
		for _, groupSize := range []int{1, 1 << 20} {
			group, _ := generateGroup(t, table, math.MaxInt, groupSize)
			encoded, err := bound.NewEncoder().Encode(group)
			requireNoError(t, err)
			written := &file{encoding: bound.(*encoding), output: io.Discard, size: largeOffset}
			requireNoError(t, written.Write(encoded, group.RowCount))
			unwritten := *written
			requireNoError(t, errors.Join(written.Write(encoded, group.RowCount), written.Close()))
			if canFit, _ := unwritten.CanFit(encoded, group.RowCount, written.size-1); canFit {
				t.Errorf("%s, %d rows: CanFit accepted a limit below the file's size", name, group.RowCount)
			}
			encoded.Release()
		}
	}
}

func TestFile_RowGroupLimit(t *testing.T) {
	bound := bindColumn(t, record.Type{Kind: record.Text}, driver.Binding{})
	encoded, err := bound.NewEncoder().Encode(newColumnGroup([]byte{}))
	requireNoError(t, err)
	defer encoded.Release()
	file, err := bound.NewFile(io.Discard)
	groupCount := -1
	for ; err == nil; groupCount++ {
		err = file.Write(encoded, 1)
	}
	if groupCount != math.MaxInt16 || driver.ToError(driver.ErrSource, err).Code != driver.CodeLimit {
		t.Errorf("after %d row groups: %v", groupCount, err)
	}
}

func TestFile_GetStatistics(t *testing.T) {
	newDecimal := func(precision, scale int) record.Type {
		return record.Type{Kind: record.Decimal, Precision: precision, Scale: scale}
	}
	encodeTexts := func(texts ...string) (cells [][]byte) {
		for _, text := range texts {
			cells = append(cells, []byte(text))
		}
		return cells
	}
	wideMinimum, wideMaximum := "-"+strings.Repeat("9", 36)+".99", "18446744073709551616.00"
	for name, test := range map[string]struct {
		columnType record.Type
		// ascending starts with the minimum and ends with the maximum.
		ascending   [][]byte
		isUnbounded bool
	}{
		"bool":  {columnType: record.Type{Kind: record.Bool}, ascending: encodeTexts("f", "t")},
		"int16": {columnType: record.Type{Kind: record.Int16}, ascending: encodeTexts("\xff\xfe", "\x00\x07")},
		"uint64": {
			columnType: record.Type{Kind: record.Uint64},
			ascending:  [][]byte{encodeInt64(1), encodeInt64(math.MinInt64), encodeInt64(-1)},
		},
		"float32": {
			columnType: record.Type{Kind: record.Float32},
			ascending:  encodeTexts("\xbf\x80\x00\x00", "\x3f\x80\x00\x00"),
		},
		"float64": {
			columnType: record.Type{Kind: record.Float64}, ascending: [][]byte{encodeFloat64(-2), encodeFloat64(0.5)},
		},
		"date": {columnType: record.Type{Kind: record.Date}, ascending: [][]byte{encodeInt32(-20000), encodeInt32(5)}},
		"timestamp": {
			columnType: record.Type{Kind: record.Timestamp}, ascending: [][]byte{encodeInt64(-1e15), encodeInt64(5)},
		},
		"uuid": {
			columnType: record.Type{Kind: record.UUID},
			ascending:  encodeTexts("000000000\x01999999", "000000000\x02000000", "\xff000000000000000"),
		},
		"text":       {columnType: record.Type{Kind: record.Text}, ascending: encodeTexts("", "z", "é")},
		"decimal32":  {columnType: newDecimal(5, 2), ascending: encodeTexts("-0.05", "100.00")},
		"decimal64":  {columnType: newDecimal(18, 0), ascending: encodeTexts("-7", "999999999999999999")},
		"decimal128": {columnType: newDecimal(38, 2), ascending: encodeTexts(wideMinimum, "-1.00", wideMaximum)},
		"only NULL":  {columnType: record.Type{Kind: record.Text}, isUnbounded: true},
		"list": {
			columnType: newArrayType(record.Int32), ascending: encodeTexts("{}", "{1,NULL}"), isUnbounded: true,
		},
		"NaN": {
			columnType:  record.Type{Kind: record.Float64},
			ascending:   [][]byte{encodeFloat64(1), encodeFloat64(math.NaN())},
			isUnbounded: true,
		},
		"long text": {
			columnType:  record.Type{Kind: record.Text},
			ascending:   encodeTexts("a", strings.Repeat("z", maxBoundSize+1)),
			isUnbounded: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			bound := bindColumn(t, test.columnType, driver.Binding{})
			expected := driver.ColumnStatistics{Type: bound.GetStorageTypes()[0], NullCount: 2}
			if !test.isUnbounded {
				expected.Minimum, expected.Maximum = test.ascending[0], test.ascending[len(test.ascending)-1]
			}
			nulls := newColumnGroup(nil, nil)
			separateGroups := []*record.Group{nulls}
			for _, cell := range slices.Backward(test.ascending) {
				separateGroups = append(separateGroups, newColumnGroup(cell))
			}
			plain := newColumnGroup(append([][]byte{nil, nil}, test.ascending...)...)
			dictionary := newColumnGroup(append(slices.Repeat(test.ascending, 100), nil, nil)...)
			for i, groups := range [][]*record.Group{separateGroups, {plain}, {dictionary}} {
				written := writeFile(t, io.Discard, bound, bound.NewEncoder(), groups...)
				actual := written.(driver.StatisticsReporter).GetStatistics()[0]
				if !reflect.DeepEqual(actual, expected) || actual.Type.Kind != test.columnType.Kind {
					t.Errorf("layout %d: statistics = %+v, expected %+v", i, actual, expected)
				}
			}
		})
	}
}

func FuzzEncoder_Row(f *testing.F) {
	valid := encodeMixedRow(1)
	for _, cells := range [][]byte{valid, valid[:len(valid)-1], valid[:14], append(encodeMixedRow(2), 0), nil} {
		f.Add(cells)
	}
	bound := bindMixedColumns(f)
	encoder := bound.NewEncoder()
	f.Fuzz(func(t *testing.T, cells []byte) {
		group := newRawGroup(valid, cells, valid)
		encoded, err := encoder.Encode(group)
		if err != nil {
			_, isValueError := errors.AsType[*driver.ValueError](err)
			if !isValueError && !errors.Is(err, record.ErrMalformedRow) {
				t.Fatal(err)
			}
			return
		}
		encoded.Release()
		var output bytes.Buffer
		writeFile(t, &output, bound, encoder, group)
		rows := make([]parquet.Row, 4)
		if rowCount, err := parquet.NewReader(bytes.NewReader(output.Bytes())).ReadRows(rows); rowCount != 3 {
			t.Fatalf("read %d rows, expected 3: %v", rowCount, err)
		}
	})
}
