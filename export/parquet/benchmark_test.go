package parquet

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// A syntheticColumn generates the cell of each row, which is nil for NULL.
type syntheticColumn struct {
	record.Type
	generate func(row int) []byte
}

func encodeInt32(value int) []byte   { return binary.BigEndian.AppendUint32(nil, uint32(value)) }
func encodeInt64(value int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(value)) }
func encodeFloat64(value float64) []byte {
	return binary.BigEndian.AppendUint64(nil, math.Float64bits(value))
}

// getSyntheticTables returns tables with the shapes of those in bench/tables.
func getSyntheticTables() map[string][]syntheticColumn {
	random := rand.New(rand.NewPCG(1, 2))
	newColumn := func(kind record.Kind, generate func(row int) []byte) syntheticColumn {
		return syntheticColumn{Type: record.Type{Kind: kind, ValidUTF8: true}, generate: generate}
	}
	withNulls := func(column syntheticColumn, isNull func(row int) bool) syntheticColumn {
		return newColumn(column.Kind, func(row int) []byte {
			if isNull(row) {
				return nil
			}
			return column.generate(row)
		})
	}
	id := newColumn(record.Int64, func(row int) []byte { return encodeInt64(int64(row)) })
	integer := newColumn(record.Int32, func(int) []byte { return encodeInt32(random.IntN(500_000)) })
	float := newColumn(record.Float64, func(int) []byte { return encodeFloat64(random.Float64()) })
	timestamp := newColumn(record.TimestampTZ, func(int) []byte { return encodeInt64(random.Int64N(1e14)) })
	date := newColumn(record.Date, func(row int) []byte { return encodeInt32(row % 900) })
	uuid := newColumn(record.UUID, func(int) []byte {
		return append(encodeInt64(random.Int64()<<1), encodeInt64(random.Int64())...)
	})
	status := newColumn(record.Text, func(row int) []byte {
		return []byte([]string{"new", "paid", "shipped", "returned"}[row%4])
	})
	email := newColumn(record.Text, func(int) []byte {
		return fmt.Appendf(nil, "user%d@example.com", random.IntN(500_000))
	})
	remark := newColumn(record.Text, func(row int) []byte {
		return fmt.Appendf(nil, `Leave at door %d, ring "twice" — 至急`, row%97)
	})
	flag := newColumn(record.Bool, func(int) []byte { return []byte{"ftf"[random.IntN(3)]} })
	total := newColumn(record.Decimal, func(int) []byte { return fmt.Appendf(nil, "%.2f", random.Float64()*5000) })
	total.Precision, total.Scale = 12, 2
	quotation := newColumn(record.Text, func(row int) []byte {
		return []byte(strings.Repeat(fmt.Sprintf(`„Łódź" 東京, "%d" 🌊 `, row), 1+row%9))
	})
	codes := newColumn(record.Array, func(row int) []byte {
		return fmt.Appendf(nil, "{%d,%d,%d}", row, row%7, row%1000)
	})
	codes.Delimiter, codes.Element = ',', &record.Type{Kind: record.Int32, TextEncoded: true}
	var wide []syntheticColumn
	for range 400 {
		wide = append(wide, integer, float, status, date)
	}
	return map[string][]syntheticColumn{
		"orders": {
			id, uuid, integer, status, total, float, flag, email,
			withNulls(remark, func(row int) bool { return row%3 > 0 }),
			timestamp, withNulls(timestamp, func(row int) bool { return row%5 == 0 }), date,
		},
		"quotes": {id, quotation},
		"arrays": {id, codes},
		"wide":   wide,
	}
}

func getSyntheticColumns(table []syntheticColumn) []record.Column {
	columns := make([]record.Column, len(table))
	for i, column := range table {
		columns[i] = record.Column{Name: "c" + strconv.Itoa(i), Type: column.Type}
	}
	return columns
}

// generateGroup returns rows until it has maxRows of them or minSize bytes.
func generateGroup(tb testing.TB, table []syntheticColumn, maxRows, minSize int) (group *record.Group, size int) {
	group = new(record.Group)
	tb.Cleanup(group.Release)
	builder := record.NewBuilder(len(table), func(batch record.Batch) error {
		group.Batches = append(group.Batches, batch)
		return nil
	})
	for ; group.RowCount < maxRows && size < minSize; group.RowCount++ {
		builder.BeginRow()
		size += record.RowHeaderSize
		for _, column := range table {
			cell := column.generate(group.RowCount)
			size += 4 + len(cell)
			if cell == nil {
				builder.AddNull()
			} else {
				copy(builder.AddCell(len(cell)), cell)
			}
		}
		requireNoError(tb, builder.EndRow())
	}
	requireNoError(tb, builder.Flush())
	return group, size
}

func requireNoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// writeFile writes a file with one row group for each of groups.
func writeFile(
	tb testing.TB, w io.Writer, encoding driver.Encoding, encoder driver.Encoder, groups ...*record.Group,
) driver.File {
	file, err := encoding.NewFile(w)
	requireNoError(tb, err)
	for _, group := range groups {
		chunk, err := encoder.Encode(group)
		requireNoError(tb, err)
		requireNoError(tb, file.Write(chunk, group.RowCount))
		chunk.Release()
	}
	requireNoError(tb, file.Close())
	return file
}

type countingWriter struct{ size int }

func (w *countingWriter) Write(p []byte) (int, error) {
	w.size += len(p)
	return len(p), nil
}

// BenchmarkRowGroup writes one full row group. MB/s is of the input batches.
func BenchmarkRowGroup(b *testing.B) {
	for _, name := range []string{"orders", "quotes", "arrays", "wide"} {
		b.Run(name, func(b *testing.B) {
			table := getSyntheticTables()[name]
			encoding, err := Format{}.Bind(driver.Binding{Columns: getSyntheticColumns(table)})
			requireNoError(b, err)
			group, size := generateGroup(b, table, math.MaxInt, encoding.GetGroupSize())
			encoder := encoding.NewEncoder()
			var output countingWriter
			writeFile(b, &output, encoding, encoder, group)
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				writeFile(b, io.Discard, encoding, encoder, group)
			}
			b.ReportMetric(float64(output.size)/float64(group.RowCount), "output-B/row")
		})
	}
}

// BenchmarkSmallTable binds and writes a table of ten rows.
func BenchmarkSmallTable(b *testing.B) {
	table := getSyntheticTables()["orders"]
	columns := getSyntheticColumns(table)
	group, _ := generateGroup(b, table, 10, math.MaxInt)
	b.ReportAllocs()
	for b.Loop() {
		encoding, err := Format{}.Bind(driver.Binding{Columns: columns})
		requireNoError(b, err)
		writeFile(b, io.Discard, encoding, encoding.NewEncoder(), group)
	}
}

// BenchmarkSmallFile writes a file of ten rows with an existing encoder, as for a partition.
func BenchmarkSmallFile(b *testing.B) {
	table := getSyntheticTables()["orders"]
	group, _ := generateGroup(b, table, 10, math.MaxInt)
	encoding, err := Format{}.Bind(driver.Binding{Columns: getSyntheticColumns(table)})
	requireNoError(b, err)
	encoder := encoding.NewEncoder()
	b.ReportAllocs()
	for b.Loop() {
		writeFile(b, io.Discard, encoding, encoder, group)
	}
}
