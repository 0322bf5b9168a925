package textformat_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/record"
)

// generateTable returns about one batch of rows.
func generateTable(columns []record.Column, generateRow func(index int, random *rand.Rand) []string) table {
	data, random := table{columns: columns}, rand.New(rand.NewPCG(1, 2))
	for size := 0; size < record.BatchSize*3/4; {
		row := generateRow(1_000_000+len(data.rows), random)
		data.rows = append(data.rows, row)
		size += record.RowHeaderSize + 4*len(row) + len(strings.Join(row, ""))
	}
	return data
}

// generateOrders returns the cells that the PostgreSQL source sends for a typical table.
func generateOrders() table {
	columns := []record.Column{
		newTextColumn("id", record.Int64), newBinaryColumn("public_id", record.UUID),
		newTextColumn("customer_id", record.Int32), newTextColumn("status", record.Text),
		newTextColumn("total", record.Decimal), newBinaryColumn("latitude", record.Float64),
		newTextColumn("gift", record.Bool), newTextColumn("email", record.Text), newTextColumn("remark", record.Text),
		newBinaryColumn("created_at", record.TimestampTZ), newBinaryColumn("shipped_at", record.TimestampTZ),
		newBinaryColumn("due_on", record.Date),
	}
	return generateTable(columns, func(i int, random *rand.Rand) []string {
		created := time.UnixMicro(1.7e15 + random.Int64N(1e14))
		row := []string{
			strconv.Itoa(i), encodeInt64(random.Int64()) + encodeInt64(random.Int64()), strconv.Itoa(random.IntN(5e5)),
			[]string{"new", "paid", "shipped", "returned"}[i%4], fmt.Sprintf("%.2f", random.Float64()*5000),
			encodeFloat64(random.Float64()*180 - 90), []string{"t", "f", "f"}[random.IntN(3)],
			fmt.Sprintf("user%d@example.com", random.IntN(5e5)), null,
			encodeTimestamp(created), null, encodeDate(created),
		}
		if i%3 == 0 {
			row[8] = fmt.Sprintf(`Leave at door %d, ring "twice" — café`, i%97)
		}
		if i%5 > 0 {
			row[10] = encodeTimestamp(created.Add(time.Hour))
		}
		return row
	})
}

func generateArrays() table {
	columns := []record.Column{
		newArrayColumn("codes", record.Int32), newArrayColumn("weights", record.Float64),
		newArrayColumn("tags", record.Text),
	}
	return generateTable(columns, func(_ int, random *rand.Rand) []string {
		generateLiteral := func(generateElement func() string) string {
			elements := make([]string, 1+random.IntN(16))
			for i := range elements {
				elements[i] = generateElement()
			}
			return "{" + strings.Join(elements, ",") + "}"
		}
		return []string{
			generateLiteral(func() string { return strconv.Itoa(random.IntN(1e5)) }),
			generateLiteral(func() string { return fmt.Sprint(random.Float64()) }),
			generateLiteral(func() string { return []string{"red", "wholesale", `"next day"`}[random.IntN(3)] }),
		}
	})
}

func generateDocuments() table {
	columns := []record.Column{newTextColumn("body", record.Text), newTextColumn("meta", record.JSON)}
	return generateTable(columns, func(i int, random *rand.Rand) []string {
		hash := fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64())
		return []string{
			strings.Repeat(hash+" lorem ipsum, dolor ", 10+i%15) + "\n\"end\"",
			fmt.Sprintf(`{"id": %d, "tags": ["a", %q], "score": %d.5}`, i, hash, i%10),
		}
	})
}

func generateOneColumn() table {
	columns := []record.Column{newTextColumn("id", record.Int64)}
	return generateTable(columns, func(i int, _ *rand.Rand) []string { return []string{strconv.Itoa(i)} })
}

// newTimedEncoder returns a function that encodes data once, and returns the shortest time
// per row so far. On a shared machine the minimum varies much less than the mean.
func newTimedEncoder(b *testing.B, data table, format export.Format) func() (minNanosPerRow float64) {
	encoding, err := data.bindFormat(format)
	requireSuccess(b, err)
	encoder, group, shortest := encoding.NewEncoder(), data.buildGroup(b), time.Hour
	return func() float64 {
		start := time.Now()
		chunk, err := encoder.Encode(group)
		requireSuccess(b, err)
		chunk.Release()
		shortest = min(shortest, time.Since(start))
		return float64(shortest) / float64(group.RowCount)
	}
}

func benchmarkEncoder(b *testing.B, data table, format export.Format) {
	encode := newTimedEncoder(b, data, format)
	for b.Loop() {
		encode()
	}
	b.ReportMetric(encode(), "ns/row")
}

func BenchmarkEncode(b *testing.B) {
	for _, c := range []struct {
		name string
		data table
	}{
		{"orders", generateOrders()}, {"arrays", generateArrays()},
		{"documents", generateDocuments()}, {"one_column", generateOneColumn()},
	} {
		b.Run(c.name+"/csv", func(b *testing.B) { benchmarkEncoder(b, c.data, export.CSV{}) })
		b.Run(c.name+"/jsonl", func(b *testing.B) { benchmarkEncoder(b, c.data, export.JSONLines{}) })
	}
}

var csvOptionCases = []struct {
	name   string
	format export.CSV
}{
	{"quote_all", export.CSV{Quote: export.QuoteAll}},
	{"quote_non_numeric", export.CSV{Quote: export.QuoteNonNumeric}},
	{"crlf_booleans", export.CSV{CRLF: true, True: "TRUE", False: "FALSE"}},
	{"decimal_comma", export.CSV{Delimiter: ';', DecimalSeparator: ','}},
	{"iso8601", export.CSV{TimestampFormat: "iso8601"}},
	{"patterns", export.CSV{DateFormat: "%d/%m/%Y", TimestampFormat: "%d/%m/%Y %H:%M:%S"}},
	{"windows-1252", export.CSV{Encoding: "windows-1252"}},
	{"utf-16", export.CSV{Encoding: "utf-16"}},
	{"excel", export.CSV{Excel: true}},
	{"combined", export.CSV{
		Delimiter: ';', Quote: export.QuoteNonNumeric, CRLF: true, True: "Y", False: "N", DecimalSeparator: ',',
		DateFormat: "%d.%m.%Y", TimestampFormat: "%d.%m.%Y %T", Encoding: "windows-1252", Footer: "END;{{.Rows}}",
	}},
}

// BenchmarkCSVOptions alternates each format with default CSV, and reports the ratio of their times.
func BenchmarkCSVOptions(b *testing.B) {
	data := generateOrders()
	for _, c := range csvOptionCases {
		b.Run(c.name, func(b *testing.B) {
			encodeDefault, encode := newTimedEncoder(b, data, export.CSV{}), newTimedEncoder(b, data, c.format)
			for b.Loop() {
				encodeDefault()
				encode()
			}
			b.ReportMetric(encode()/encodeDefault(), "x-default")
		})
	}
}

// BenchmarkTinyTable measures the fixed cost of a table, from Bind to Close.
func BenchmarkTinyTable(b *testing.B) {
	static := generateOrders()
	static.rows = static.rows[:1]
	dynamic := table{rows: [][]string{nil}}
	for _, column := range static.columns {
		dynamic.columns = append(dynamic.columns, newBinaryColumn(column.Name, record.Dynamic))
		dynamic.rows[0] = append(dynamic.rows[0], encodeDynamic(record.Text, "text"))
	}
	for _, format := range []export.Format{export.CSV{}, export.JSONLines{}} {
		for i, data := range []table{static, dynamic} {
			b.Run(format.GetExtension()[1:]+[]string{"/static", "/dynamic"}[i], func(b *testing.B) {
				group := data.buildGroup(b)
				b.ReportAllocs()
				for b.Loop() {
					encoding, err := data.bindFormat(format)
					requireSuccess(b, err)
					requireSuccess(b, writeFile(io.Discard, encoding, group))
				}
			})
		}
	}
}
