package partition_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/files"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/partition"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/export/parquet"
	"github.com/millrace/millrace/internal/testserver"
)

// encodeCell returns the cell of a fixed-size number.
func encodeCell[T int32 | int64](value T) string {
	cell, _ := binary.Append(nil, binary.BigEndian, value)
	return string(cell)
}

func encodeTimestamp(text string) string {
	value, _ := time.Parse(time.RFC3339, text)
	return encodeCell(value.UnixMicro() - record.EpochUnixMicros)
}

// newJob exports a table "t" that has a row for each cell of key's column, and its index in the column id.
func newJob(key string, kind record.Kind, cells ...string) export.Job {
	column, _ := partition.CutUnit(key)
	table := exporttest.NewTable("t", "id,"+strings.Trim(column, `"`), "")
	table.Columns[1].Kind = kind
	for i, cell := range cells {
		table.Splits[0] = append(table.Splits[0], []string{strconv.Itoa(i), cell})
	}
	source := exporttest.NewSource(table)
	return export.Job{Source: source, Tables: []string{"t"}, Format: parquet.Format{}, PartitionBy: []string{key}}
}

// writeTables exports and syncs the tables that testdata/expected.py describes, and returns their root directory.
func writeTables(t *testing.T) (root string) {
	const null = exporttest.Null
	instants := []string{
		encodeTimestamp("2027-01-01T00:30:00+02:00"), encodeTimestamp("1969-12-31T23:59:59.999999Z"),
		encodeTimestamp("2027-01-06T12:00:00.5Z"), null,
	}
	root = t.TempDir()
	for name, job := range map[string]export.Job{
		"text": newJob("k", record.Text, null, "NULL", "nil", "a/b", `a\b`, ".", "..", ".a", "a.b", "_a", "100%", "%41",
			" a b ", "a+b", "a=b", "a:b*?[c]{d}#", "a\n\t\"'", "größe 日本 😀", "007"),
		"reserved": newJob("k", record.Text, "__HIVE_DEFAULT_PARTITION__", "null", null),
		"empty":    newJob("k", record.Text, "", "a", null),
		"name":     newJob(`"größe (cm)"`, record.Text, "a"),
		"bool":     newJob("k", record.Bool, "t", "f", null),
		"integer":  newJob("k", record.Int64, encodeCell[int64](-5), encodeCell[int64](1<<62), null),
		"date":     newJob("k", record.Date, encodeCell[int32](-36524), encodeCell[int32](9867), null),
		"local":    newJob("k", record.Timestamp, instants...),
		"zoned":    newJob("k", record.TimestampTZ, instants...),
		"year":     newJob("k:year", record.TimestampTZ, instants...),
		"month":    newJob("k:month", record.TimestampTZ, instants...),
		"day":      newJob("k:day", record.TimestampTZ, instants...),
	} {
		_, err := job.Run(t.Context(), files.Path{Name: filepath.Join(root, "export", name, "t.parquet")})
		exporttest.RequireNoError(t, err)
		_, err = job.Sync(t.Context(), files.Path{Name: filepath.Join(root, "sync", name)}, export.SyncOptions{})
		exporttest.RequireNoError(t, err)
	}
	return root
}

// readScript returns the Python that checks a reader.
func readScript(t *testing.T, name string) string {
	var script strings.Builder
	for _, name := range []string{"expected.py", name} {
		data, err := os.ReadFile(filepath.Join("testdata", name))
		exporttest.RequireNoError(t, err)
		script.Write(data)
	}
	return script.String()
}

func TestReaders_DuckDBPyArrowAndPolars(t *testing.T) {
	differences, err := testserver.RunPython(readScript(t, "readers.py"), writeTables(t))
	if differences != "" || err != nil {
		t.Error(differences, err)
	}
}
