package xlsx

import (
	"bytes"
	"encoding/binary"
	"encoding/xml"
	"errors"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/record"
)

// FuzzText reads text back as the standard specifies, with every escape decoded.
func FuzzText(f *testing.F) {
	for _, text := range []string{
		"", " a ", "a<b", "plain and long", "long with & in it", "_x0041_", "_x005F_x0041_", "_x0041\x01", "_x0001_",
		"\r\n\x00\uffff\uff01]]>", "\xc3(",
	} {
		f.Add(text)
	}
	escape := regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)
	f.Fuzz(func(t *testing.T, text string) {
		output := appendTextCell(nil, []byte(text), generalStyle)
		if output == nil && (len(text) > maxTextLength || !utf8.ValidString(text)) {
			return
		}
		var cell struct {
			Text string   `xml:"is>t"`
			Runs []string `xml:"is>r>t"`
		}
		if err := xml.Unmarshal(output, &cell); err != nil {
			t.Fatalf("%q was written as %s: %v", text, output, err)
		}
		actual := ""
		for _, run := range append(cell.Runs, cell.Text) {
			actual += escape.ReplaceAllStringFunc(run, func(match string) string {
				r, _ := strconv.ParseUint(match[2:6], 16, 16)
				return string(rune(r))
			})
		}
		hasOuterSpace := strings.Trim(text, " \t\r\n") != text
		if actual != text || hasOuterSpace && !bytes.Contains(output, []byte("preserve")) {
			t.Fatalf("%q was written as %s, and read as %q", text, output, actual)
		}
	})
}

// FuzzDecimal checks that a number is rounded to the nearest one with 15 digits, which survives a float64.
func FuzzDecimal(f *testing.F) {
	for _, text := range []string{
		"0", "-1.50", "999999999999999", "999999999999999.5", "9007199254740993.10", "0.0000000000000000000",
		"10.0000000000000000000000000000000000", "-9.9999999999999999", "5.7179166666666667", "12345678901234.56",
		"0.000123456789012345678", "NaN", "", "-", "1.", ".1", "1.2.3",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var c converter
		if !c.convertDecimal([]byte(text)) {
			return
		}
		exact, _ := new(big.Rat).SetString(text)
		magnitude := new(big.Rat).Abs(exact)
		if isLong := magnitude.Cmp(big.NewRat(1e15, 1)) >= 0; isLong != (c.class == longNumberClass) {
			t.Fatalf("%q has the class %d", text, c.class)
		}
		if c.class == longNumberClass || len(text) > 300 {
			return
		}
		scale := 0
		for scaled := magnitude; scaled.Sign() > 0 && scaled.Cmp(big.NewRat(1e14, 1)) < 0; scale++ {
			scaled.Mul(scaled, big.NewRat(10, 1))
		}
		expected, _ := new(big.Rat).SetString(exact.FloatString(scale))
		number, err := strconv.ParseFloat(string(c.text), 64)
		actual, _ := new(big.Rat).SetString(strconv.FormatFloat(number, 'e', maxDigits-1, 64))
		if err != nil || actual.Cmp(expected) != 0 || c.isInexact != (expected.Cmp(exact) != 0) {
			t.Fatalf("%q was written as %s, with isInexact = %t", text, c.text, c.isInexact)
		}
	})
}

func TestBind_ColumnLimit(t *testing.T) {
	columns := make([]record.Column, maxColumns+1)
	if _, err := (Format{}).Bind(driver.Binding{Columns: columns[1:]}); err != nil {
		t.Error(err)
	}
	_, err := Format{}.Bind(driver.Binding{Columns: columns})
	_ = exporttest.RequireError(t, err, export.ErrUsage, export.CodeLimit)
	if actual := getColumnLetters(maxColumns); actual != "XFD" {
		t.Errorf("the last column is %s, expected XFD", actual)
	}
}

func bindColumns(t *testing.T, binding driver.Binding, types ...record.Type) *encoding {
	for _, columnType := range types {
		binding.Columns = append(binding.Columns, record.Column{Name: "a", Type: columnType})
	}
	bound, err := Format{}.Bind(binding)
	if err != nil {
		t.Fatal(err)
	}
	return bound.(*encoding)
}

func appendCell(cells, cell []byte) []byte {
	return append(binary.BigEndian.AppendUint32(cells, uint32(len(cell))), cell...)
}

func TestEncoder_NoAllocationPerRow(t *testing.T) {
	var types []record.Type
	var cells []byte
	for kind := range record.Dynamic {
		cell := []byte("1.5 <é>")
		if kind == record.Decimal {
			cell = []byte("9.99999999999999999")
		} else if kind.GetWidth() > 0 {
			cell = make([]byte, kind.GetWidth())
		}
		types, cells = append(types, record.Type{Kind: kind}), appendCell(cells, cell)
	}
	e, output := bindColumns(t, driver.Binding{}, types...).NewEncoder().(*encoder), make([]byte, 0, 4096)
	var err error
	if count := testing.AllocsPerRun(10, func() { _, err = e.appendRow(output, cells, 1) }); count > 0 || err != nil {
		t.Errorf("%v allocations, %v", count, err)
	}
}

func TestAnalyze_StopsEarly(t *testing.T) {
	for _, c := range []struct {
		columnType       record.Type
		cell             string
		expectedRowCount int
	}{
		{record.Type{Kind: record.Text}, "a", sampleRowCount + 1},
		{record.Type{Kind: record.Decimal, Precision: 12, Scale: 2}, "1.00", sampleRowCount + 1},
		{record.Type{Kind: record.Decimal}, "1234567890123456", sampleRowCount + 1},
		{record.Type{Kind: record.Decimal}, "1.00", 3 * sampleRowCount},
	} {
		row := appendCell([]byte{'D', 0, 0, 0, byte(10 + len(c.cell)), 0, 1}, []byte(c.cell))
		e := bindColumns(t, driver.Binding{}, c.columnType)
		rowCount := 0
		for needsMore := true; needsMore && rowCount < 3*sampleRowCount; rowCount++ {
			needsMore, _ = e.Analyze(record.Batch{Data: row, RowCount: 1})
		}
		if rowCount != c.expectedRowCount {
			t.Errorf("%+v: %d rows were analyzed, expected %d", c, rowCount, c.expectedRowCount)
		}
	}
}

func TestBind_PreviousTypeNames(t *testing.T) {
	cells := appendCell(nil, []byte("1234567890123456"))
	for typeName, isRejected := range map[string]bool{textTypeName: false, numberTypeName: true} {
		e := bindColumns(t, driver.Binding{PreviousTypeNames: []string{typeName}}, record.Type{Kind: record.Decimal})
		if e.NeedsAnalysis() || !slices.Equal(e.GetTypeNames(), []string{typeName}) {
			t.Errorf("%s: NeedsAnalysis = %t, GetTypeNames = %q", typeName, e.NeedsAnalysis(), e.GetTypeNames())
		}
		_, err := e.NewEncoder().(*encoder).appendRow(nil, cells, 1)
		if _, ok := errors.AsType[*driver.ValueError](err); ok != isRejected {
			t.Errorf("%s: error = %v", typeName, err)
		}
	}
}

func TestSheetNames_ExcelRules(t *testing.T) {
	names, long := newSheetNames(), strings.Repeat("x", 30)
	for _, c := range []struct{ schema, name, expected string }{
		{"", "", "Sheet1"},
		{"", "sheet1", "sheet1 (2)"},
		{"public", "users", "users"},
		{"audit", "Users", "audit.Users"},
		{"", "history", "history (2)"},
		{"", "'a/b: [c]?*\\\n'", "_a_b_ _c______"},
		{"", "it's", "it's"},
		{"", "a_x0041_", "a-x0041_"},
		{"", long + "🌊", long},
		{"", long + "'s", long + "_"},
		{"", long + "/", long[:27] + " (2)"},
	} {
		if actual := names.reserveFirst(driver.TableName{Schema: c.schema, Name: c.name}); actual != c.expected {
			t.Errorf("%q: actual %q, expected %q", c.name, actual, c.expected)
		}
	}
}
