package postgres_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/parquet"
	"github.com/millrace/millrace/internal/testserver"
)

// assertEqualsRowToJSON exports a table, and a query on it, to JSON Lines.
func assertEqualsRowToJSON(t *testing.T, url, table string) {
	t.Helper()
	expected := runPsql(t, url, "SELECT row_to_json(whole) FROM "+table+" whole")
	for _, job := range []export.Job{newTableJob(url, table), newQueryJob(url, "TABLE "+table+" -- comment")} {
		job.Format = export.JSONLines{}
		assertSameJSON(t, exportToString(t, job), expected)
	}
}

// readParquetColumns exports job to Parquet, and returns each column's type and values as pyarrow reads them.
func readParquetColumns(t *testing.T, job export.Job) string {
	t.Helper()
	job.Format = parquet.Format{}
	path := filepath.Join(t.TempDir(), "table.parquet")
	if err := os.WriteFile(path, []byte(exportToString(t, job)), 0o600); err != nil {
		t.Fatal(err)
	}
	return must(testserver.RunPython(`
import sys, pyarrow.parquet
for column in pyarrow.parquet.read_table(sys.argv[1]).columns:
    print(column.type, [value.hex() if isinstance(value, bytes) else value for value in column.to_pylist()])`, path))
}

func TestTypes_StructuredToJSON(t *testing.T) {
	url := newDatabase(`
		CREATE EXTENSION hstore; CREATE TYPE pair AS (at timestamptz, h hstore, j json); CREATE DOMAIN named AS pair;
		CREATE TABLE t AS SELECT 'a=>1, b=>NULL'::hstore AS h, ARRAY['c=>2'::hstore] AS hs, '1 2'::int2vector AS v,
			ROW('2027-01-06', 'd=>3', E'[1,\n2]')::pair::named AS p, ARRAY[ROW(NULL, NULL, NULL)::pair] AS ps;
		INSERT INTO t DEFAULT VALUES`)
	assertEqualsRowToJSON(t, url, "t")
	job := newQueryJob(url, "SELECT ROW(1, 'x') AS r, h FROM t LIMIT 1")
	job.Format, job.AsText = export.JSONLines{}, []string{"h"}
	assertEqual(t, exportToString(t, job), `{"r":{"f1":1,"f2":"x"},"h":"\"a\"=>\"1\", \"b\"=>NULL"}`+"\n")
}

func TestTypes_MoneyToParquet(t *testing.T) {
	url := newDatabase(`CREATE TABLE t (m money, ms money[]);
		INSERT INTO t VALUES ('-1234.5', '{1}'), ('92233720368547758.07', NULL)`)
	assertEqual(t, readParquetColumns(t, newTableJob(url, "t")),
		"decimal128(19, 2) [Decimal('-1234.50'), Decimal('92233720368547758.07')]\n"+
			"list<element: decimal128(19, 2)> [[Decimal('1.00')], None]\n")
}
