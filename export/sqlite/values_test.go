package sqlite_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/parquet"
	"github.com/millrace/millrace/internal/testserver"
)

func TestValues_TextFormats(t *testing.T) {
	path := createDatabase(t, testserver.GetEdgeCaseSQL("sqlite"))
	for name, expected := range map[string]struct{ csv, json string }{
		"zero_bytes": {"t,b\nab\x00cd,\\x410042\n", `{"t":"ab\u0000cd","b":"\\x410042"}`},
		"mixed": {
			"n,d\n1,1700000000\n\"\",2024-01-01 10:00\n2.5,soon\n",
			`{"n":1,"d":1700000000} {"n":"","d":"2024-01-01 10:00"} {"n":2.5,"d":"soon"}`,
		},
		"reals": {"r\n0.30000000000000004\n1\nInfinity\n", `{"r":0.30000000000000004} {"r":1} {"r":"Infinity"}`},
		"sparse_keys": {
			"id\n-9223372036854775808\n-1\n0\n9223372036854775807\n",
			`{"id":-9223372036854775808} {"id":-1} {"id":0} {"id":9223372036854775807}`,
		},
		"no_rowid":  {"k,v\na,1\nb,\n", `{"k":"a","v":1} {"k":"b","v":null}`},
		"own_rowid": {"rowid,v\nx,1\n,2\n", `{"rowid":"x","v":1} {"rowid":null,"v":2}`},
	} {
		job := newTableJob(path, name)
		exporttest.AssertEqual(t, exportToString(t, job), expected.csv)
		job.Format = export.JSONLines{}
		exporttest.AssertEqual(t, exportToString(t, job), strings.ReplaceAll(expected.json, "} {", "}\n{")+"\n")
	}

	job := newTableJob(path, "bad_text")
	exporttest.AssertEqual(t, exportToString(t, job), "t\nfine\n\xc3\x28\n")
	job.Format = export.JSON{}
	_, err := job.Write(t.Context(), io.Discard)
	valueError, ok := errors.AsType[*export.ValueError](err)
	if !ok || valueError.Column != "t" || valueError.Row != 2 {
		t.Fatalf("unexpected error: %v", err)
	}
	assertContains(t, err.Error(), "AS BLOB")
}

func TestValues_AsText(t *testing.T) {
	job := newQueryJob(createDatabase(t, "CREATE TABLE t (a)"),
		"SELECT column1 AS v FROM (VALUES (1), (0.5), ('a'), (''), (x'000102030405060708ff'), (x''), (NULL))")
	job.Format, job.AsText = export.JSONLines{}, []string{"v"}
	const expected = `{"v":"1"} {"v":"0.5"} {"v":"a"} {"v":""} {"v":"\\x000102030405060708ff"} {"v":"\\x"} {"v":null} `
	exporttest.AssertEqual(t, exportToString(t, job), strings.ReplaceAll(expected, " ", "\n"))
}

func TestValues_ParquetTypes(t *testing.T) {
	job := newTableJob(createDatabase(t, `
		CREATE TABLE t (id INTEGER, price NUMERIC(10,2), at DATETIME, day DATE, geom POINT, mixed, note, unix DATETIME);
		INSERT INTO t VALUES (1, 9.5, '2027-01-06 10:00:00', '2027-01-06', x'4750', 1, 1, 1800000000),
			(2, 100, '2027-01-06 10:00:00.25', NULL, NULL, '1', 'n/a', NULL);`), "t")
	job.Format = parquet.Format{}
	path := filepath.Join(t.TempDir(), "t.parquet")
	requireNoError(t, os.WriteFile(path, []byte(exportToString(t, job)), 0o600))
	actual, err := testserver.RunPython(`import sys, pyarrow.parquet as pq
t = pq.read_table(sys.argv[1])
for name in t.column_names: print(name, t[name].type, *t[name].to_pylist(), sep="|")`, path)
	requireNoError(t, err)
	exporttest.AssertEqual(t, actual, `id|int64|1|2
price|decimal128(10, 2)|9.50|100.00
at|timestamp[us]|2027-01-06 10:00:00|2027-01-06 10:00:00.250000
day|date32[day]|2027-01-06|None
geom|binary|b'GP'|None
mixed|extension<arrow.json>|1|"1"
note|string|1|n/a
unix|int64|1800000000|None
`)
}

// The scan of a table is resumed after each large value.
func TestValues_RowsAroundLargeValues(t *testing.T) {
	const size = 33 << 20
	path := createDatabase(t, fmt.Sprintf(`
		CREATE TABLE t (id INTEGER PRIMARY KEY, size, v AS (CAST(zeroblob(size) AS TEXT)));
		INSERT INTO t VALUES (1, 1), (2, %d), (3, %[1]d), (4, 1), (5, 1), (6, %[1]d);`, size))
	job := newTableJob(path, "t")
	job.Columns = []string{"v", "id"}
	actual := exportToString(t, job)
	const expected = "v,id\n,1\n,2\n,3\n,4\n,5\n,6\n"
	if len(actual) != len(expected)+3*size+3 {
		t.Errorf("the output has %d bytes", len(actual))
	}
	var trimmed strings.Builder
	for line := range strings.Lines(actual) {
		trimmed.WriteString(strings.TrimLeft(line, "\x00"))
	}
	exporttest.AssertEqual(t, trimmed.String(), expected)
}
