package delta_test

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/export/delta"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/record"
)

// writeTables syncs the tables that testdata/expected.py describes, and returns their root directory.
func writeTables(t *testing.T) (root string) {
	root = t.TempDir()
	newDirectoryFixture(t, root, newTypesTable("types")).requireSync()

	f := newDirectoryFixture(t, root, newTypesTable("partitioned"))
	f.job.PartitionBy = append(record.GetNames(f.table.Columns[1:]), "zoned:year", "zoned:month", "zoned:day")
	f.requireSync()

	f = newDirectoryFixture(t, root, newTypesTable("empty"))
	f.table.Splits = nil
	f.requireSync()

	writeUnboundedTable(t, root)
	writeNamesTable(t, root)
	writeHistoryTable(t, root, "history", 0)
	writeHistoryTable(t, root, "expired", -1)

	f = newDirectoryFixture(t, root, exporttest.NewTable("appended", "id,dropped"))
	f.setCursorRow(1, "x")
	f.requireSync()
	f.table.Columns[1].Name = "added"
	f.setCursorRow(2, "y")
	f.requireSync()
	return root
}

func encodeTimestamp(text string) string {
	value, _ := time.Parse(time.DateTime, text)
	return encodeCell(value.UnixMicro() - record.EpochUnixMicros)
}

// newTypesTable returns a table with each kind, and a file for each row.
func newTypesTable(name string) *exporttest.FakeTable {
	table := exporttest.NewTable(name, "id", "0", "1", "2")
	add := func(name string, columnType record.Type, low, high string) {
		table.Columns = append(table.Columns, record.Column{Name: name, DatabaseType: name, Type: columnType})
		for i, cell := range []string{low, high, null} {
			table.Splits[i][0] = append(table.Splits[i][0], cell)
		}
	}
	addKind := func(name string, kind record.Kind, low, high string) { add(name, record.Type{Kind: kind}, low, high) }
	addKind("flag", record.Bool, "f", "t")
	addKind("int16", record.Int16, encodeCell[int16](math.MinInt16), encodeCell[int16](math.MaxInt16))
	addKind("int32", record.Int32, encodeCell[int32](math.MinInt32), encodeCell[int32](math.MaxInt32))
	addKind("int64", record.Int64, encodeCell[int64](math.MinInt64+1), encodeCell[int64](math.MaxInt64))
	addKind("uint64", record.Uint64, encodeCell[uint64](0), encodeCell[uint64](math.MaxUint64))
	addKind("float32", record.Float32, encodeCell[float32](-0.1), encodeCell[float32](16777216))
	addKind("float64", record.Float64, encodeCell(-0.1), encodeCell(1e300))
	add("price", record.Type{Kind: record.Decimal, Precision: 6, Scale: 2}, "-0.10", "9999.99")
	add("precise", record.Type{Kind: record.Decimal, Precision: 38, Scale: 10},
		"-1234567890123456789012345678.0123456789", "0.0000000001")
	add("wide", record.Type{Kind: record.Decimal, Precision: 50}, "-1", strings.Repeat("9", 50))
	addKind("day", record.Date, encodeCell[int32](-36524), encodeCell[int32](9867))
	addKind("local", record.Timestamp,
		encodeTimestamp("1969-12-31 23:59:59.999999"), encodeTimestamp("2027-01-06 12:00:00.000001"))
	addKind("zoned", record.TimestampTZ,
		encodeTimestamp("1969-12-31 23:59:59.999999"), encodeTimestamp("2027-01-06 12:00:00.123456"))
	addKind("text", record.Text, "é"+strings.Repeat("a", 40), "z\"\\\U0001F600")
	addKind("bytes", record.Bytes, "\x00", "\xff\x01")
	addKind("uuid", record.UUID, strings.Repeat("\x00", 16), strings.Repeat("\xab", 16))
	addKind("clock", record.Time, encodeCell[int64](1), encodeCell[int64](record.MicrosPerDay))
	addKind("period", record.Interval,
		encodeCell[int64](1)+encodeCell[int64](0), encodeCell[int64](0)+encodeCell[int64](14))
	addKind("json", record.JSON, `{"a": 1}`, `[]`)
	element := &record.Type{Kind: record.Int32, TextEncoded: true}
	add("list", record.Type{Kind: record.Array, Element: element, Delimiter: ','}, "{}", "{1,NULL}")
	return table
}

// writeUnboundedTable has values for which the log cannot have bounds, and more columns than have statistics.
func writeUnboundedTable(t *testing.T, root string) {
	table := exporttest.NewTable("unbounded", "id,number,text")
	table.Columns[1].Kind = record.Float64
	table.Splits = [][][]string{
		{{"0", encodeCell(1.0), "a"}, {"1", encodeCell(math.Inf(1)), strings.Repeat("\U0010FFFF", 40)}},
		{{"2", encodeCell(2.0), "b"}, {"3", encodeCell(math.NaN()), strings.Repeat("b", 5000)}},
		{{"4", encodeCell(3.0), ""}, {"5", null, null}},
	}
	f := newDirectoryFixture(t, root, table)
	for i := range 30 {
		f.addColumn("c"+strconv.Itoa(i), record.Text, "x")
	}
	f.requireSync()
}

func writeNamesTable(t *testing.T, root string) {
	table := exporttest.NewTable("names", "id,ID,unit price,Id,a.b,k=1")
	table.Columns[2].Name = "unit price,;{}()\t="
	for i, value := range []string{
		"NULL", "a/b", "..", "100%", "%41", "a b+c", "größe 日本", "a#b?c:d", "__HIVE_DEFAULT_PARTITION__", null,
	} {
		table.Splits = append(table.Splits, [][]string{{strconv.Itoa(i), "x", strconv.Itoa(i), value, "y", "z"}})
	}
	f := newDirectoryFixture(t, root, table)
	f.job.PartitionBy = []string{`"Id"`, `"k=1"`}
	f.requireSync()
	exporttest.AssertContains(t, f.notices.String(), `"ID" is written as "ID_2"`, `"Id" is written as "Id_3"`)
}

// writeHistoryTable commits 13 versions. Version 4 adds a column that needs a
// higher protocol, version 7 adds partitions, and version 10 has a checkpoint.
func writeHistoryTable(t *testing.T, root, name string, retain time.Duration) *fixture {
	f := newDirectoryFixture(t, root, exporttest.NewTable(name, "id,version,group", "0,kept,"+null, "1,0,a b"))
	f.job.Format = delta.Format{Retain: retain}
	for version := range 13 {
		f.table.Splits[1][0][1] = fmt.Sprint(version)
		switch version {
		case 4:
			f.addColumn("local", record.Timestamp, encodeCell[int64](0))
		case 7:
			f.job.PartitionBy = []string{"group"}
		}
		f.requireSync()
	}
	return f
}
