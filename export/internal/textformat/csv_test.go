package textformat_test

import (
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/pool"
)

// listRepresentations returns the same two rows with binary, TextEncoded and Dynamic cells.
func listRepresentations() map[string]table {
	timestamp := time.Date(2024, 1, 31, 10, 0, 5, 250e6, time.UTC)
	var binary, text, dynamic table
	binary.rows, text.rows, dynamic.rows = make([][]string, 2), make([][]string, 2), make([][]string, 2)
	for _, c := range []struct {
		name         string
		kind         record.Kind
		binary, text string
	}{
		{"id", record.Int64, encodeInt64(-7), "-7"},
		{"total", record.Decimal, "-0.59", "-0.59"},
		{"ratio", record.Float64, encodeFloat64(1.5e-7), "1.5e-07"},
		{"paid", record.Bool, "t", "t"},
		{"note", record.Text, `v1.0 "é"`, `v1.0 "é"`},
		{"due", record.Date, encodeDate(timestamp), "2024-01-31"},
		{"local", record.Timestamp, encodeTimestamp(timestamp), "2024-01-31 10:00:05.25"},
		{"at", record.TimestampTZ, encodeTimestamp(timestamp), "2024-01-31 10:00:05.25+00"},
	} {
		addColumn := func(data *table, column record.Column, cell string) {
			data.columns = append(data.columns, column)
			data.rows[0], data.rows[1] = append(data.rows[0], cell), append(data.rows[1], null)
		}
		addColumn(&binary, newBinaryColumn(c.name, c.kind), c.binary)
		addColumn(&text, newTextColumn(c.name, c.kind), c.text)
		addColumn(&dynamic, newBinaryColumn(c.name, record.Dynamic), encodeDynamic(c.kind, c.binary))
	}
	return map[string]table{"binary": binary, "text": text, "dynamic": dynamic}
}

func TestCSV_Options(t *testing.T) {
	const (
		header       = "id,total,ratio,paid,note,due,local,at\n"
		quotedHeader = `"id","total","ratio","paid","note","due","local","at"` + "\n"
		times        = "2024-01-31,2024-01-31 10:00:05.25,2024-01-31 10:00:05.25+00\n,,,,,,,\n"
		quotedTimes  = `"2024-01-31","2024-01-31 10:00:05.25","2024-01-31 10:00:05.25+00"` + "\n,,,,,,,\n"
		values       = `-7,-0.59,1.5e-07,t,"v1.0 ""é""",`
	)
	for _, c := range []struct {
		format   export.CSV
		expected string
	}{
		{export.CSV{}, header + values + times},
		{export.CSV{Encoding: "utf8", DecimalSeparator: '.', DateFormat: "ISO8601"}, header + values + times},
		{export.CSV{Quote: export.QuoteAll}, quotedHeader + `"-7","-0.59","1.5e-07","t","v1.0 ""é""",` + quotedTimes},
		{export.CSV{Quote: export.QuoteNonNumeric}, quotedHeader + `-7,-0.59,1.5e-07,"t","v1.0 ""é""",` + quotedTimes},
		{export.CSV{True: "yes, paid"}, header + `-7,-0.59,1.5e-07,"yes, paid","v1.0 ""é""",` + times},
		{export.CSV{DecimalSeparator: ','}, header + `-7,"-0,59","1,5e-07",t,"v1.0 ""é""",` + times},
		{export.CSV{BOM: true, NoHeader: true}, "\ufeff" + values + times},
		{export.CSV{Encoding: "cp1252"}, header + strings.Replace(values, "é", "\xe9", 1) + times},
		{
			export.CSV{CRLF: true, Footer: "END\n{{.Rows}}"},
			strings.ReplaceAll(header+values+times+"END\n2\n", "\n", "\r\n"),
		},
		{
			export.CSV{Excel: true, DecimalSeparator: ','},
			"\ufeff" + strings.ReplaceAll(header, ",", ";") + `-7;-0,59;1,5e-07;t;"v1.0 ""é""";` +
				strings.ReplaceAll(times, ",", ";"),
		},
		{
			export.CSV{TimestampFormat: "iso8601"},
			header + values + "2024-01-31,2024-01-31T10:00:05.25,2024-01-31T10:00:05.25+00:00\n,,,,,,,\n",
		},
		{
			export.CSV{DateFormat: "%b %-d, %Y", TimestampFormat: `%M'%S"`},
			header + values + `"Jan 31, 2024","00'05""","00'05"""` + "\n,,,,,,,\n",
		},
		{
			export.CSV{Null: "2024", DateFormat: "%Y", TimestampFormat: "%y", NoHeader: true},
			values + "\"2024\",24,24\n" + strings.Repeat("2024,", 7) + "2024\n",
		},
	} {
		for name, data := range listRepresentations() {
			t.Run(name, func(t *testing.T) { exporttest.AssertEqual(t, data.formatRows(t, c.format), c.expected) })
		}
	}
}

func TestCSV_DeclaredTypes(t *testing.T) {
	var columns []record.Column
	for _, name := range []string{"BOOLEAN", "DATE", "DATETIME", "TEXT"} {
		column := newBinaryColumn(name, record.Dynamic)
		column.DatabaseType = name
		columns = append(columns, column)
	}
	newRow := func(flag int64, text string) []string {
		cell := encodeDynamic(record.Text, text)
		return []string{encodeDynamic(record.Int64, encodeInt64(flag)), cell, cell, cell}
	}
	data := newTable(columns, newRow(0, "2024-01-31"), newRow(1, "2024-01-31 00:00"), newRow(2, "2024-01-31T10:30Z"))
	format := export.CSV{NoHeader: true, True: "Y", False: "N", DateFormat: "%d/%m", TimestampFormat: "%d/%m %R"}
	exporttest.AssertEqual(t, data.formatRows(t, format), "N,31/01,31/01 00:00,2024-01-31\n"+
		"Y,31/01,31/01 00:00,2024-01-31 00:00\n2,31/01 10:30,31/01 10:30,2024-01-31T10:30Z\n")

	data.rows[1][2] = encodeDynamic(record.Int64, encodeInt64(1700000000))
	data.requireValueError(t, format, "DATETIME", 2)
}

func TestCSV_DateOutOfRange(t *testing.T) {
	pool.CheckLeaks(t)
	for _, c := range []struct {
		column record.Column
		cell   string
	}{
		{newBinaryColumn("a", record.Timestamp), encodeInt64(record.TimeInfinity)},
		{newBinaryColumn("a", record.Date), "0000-00-00"},
		{newBinaryColumn("a", record.Date), encodeDate(time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC))},
		{newTextColumn("a", record.TimestampTZ), "infinity"},
		{newTextColumn("a", record.TimestampTZ), "0044-03-15 00:00:00+01 BC"},
	} {
		for _, pattern := range []string{"%Y", "%d,%m", "iso8601"} {
			format := export.CSV{DateFormat: pattern, TimestampFormat: pattern, Quote: export.QuoteAll}
			newTable([]record.Column{c.column}, []string{null}, []string{c.cell}).requireValueError(t, format, "a", 2)
		}
	}
}

func TestCSV_MissingCharacter(t *testing.T) {
	pool.CheckLeaks(t)
	columns := []record.Column{newTextColumn("id", record.Int32), newTextColumn("city", record.Text)}
	for _, c := range []struct{ encoding, text, reason string }{
		{"latin1", "5 €", "U+20AC"}, {"ascii", "é", "U+00E9"}, {"Shift_JIS", "東京 🌊", "U+1F30A"},
		{"IBM037", "Łódź", "U+0141"}, {"utf-16", "\xc3(", "not valid UTF-8"}, {"cp1252", "\xe9", "not valid UTF-8"},
	} {
		data := newTable(columns, []string{"1", "Oslo"}, []string{"2", c.text})
		reason := data.requireValueError(t, export.CSV{Encoding: c.encoding}, "city", 2)
		if !strings.Contains(reason, c.reason) {
			t.Errorf("%s: Reason = %q, expected it to contain %q", c.encoding, reason, c.reason)
		}
	}
	header := newTable([]record.Column{newTextColumn("東", record.Text)})
	header.requireUsageError(t, export.CSV{Encoding: "latin1"}, "CSV.Encoding")
}

func TestCSV_ExcelEscapesFormulas(t *testing.T) {
	data := newTable([]record.Column{newTextColumn("=name", record.Text), newTextColumn("n", record.Float64)},
		[]string{"=1+1", "-1.5"}, []string{"-2,3", "-Infinity"}, []string{" @SUM(A1)", null},
		[]string{"\t+1", "1"}, []string{"a=b", "NaN"})
	exporttest.AssertEqual(t, data.formatRows(t, export.CSV{Excel: true}),
		"\ufeff'=name,n\n'=1+1,-1.5\n\"'-2,3\",'-Infinity\n' @SUM(A1),\n'\t+1,1\na=b,NaN\n")

	data = newTable([]record.Column{newBinaryColumn("at", record.Timestamp)}, []string{encodeInt64(0)})
	format := export.CSV{Excel: true, NoHeader: true, TimestampFormat: "=%Y"}
	exporttest.AssertEqual(t, data.formatRows(t, format), "\ufeff'=2000\n")
	data.rows[0][0], format.TimestampFormat = encodeInt64(record.TimeMinusInfinity), ""
	exporttest.AssertEqual(t, data.formatRows(t, format), "\ufeff'-infinity\n")
}
