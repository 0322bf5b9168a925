package parquet_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/files"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/sqlite"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/pool"
)

func TestAnalysis_AggregatesAreNumbers(t *testing.T) {
	job := newPostgresJob(`SELECT sum(total) AS sum, avg(total) AS avg, round(avg(total), 1) AS round
		FROM (VALUES (1, 9.50), (2, 33.00), (2, 33.00), (2, 34.00)) v (customer, total) GROUP BY customer`)
	notices := exporttest.CollectNotices(&job)
	const script = `import duckdb, sys
print(*duckdb.read_parquet(sys.argv[1]).aggregate("max(sum), max(avg), max(round)").fetchall()[0])`
	exporttest.AssertEqual(t, runPython(t, script, exportToFile(t, "sums", job)), "100.00 33.3333333333333333 33.3\n")
	exporttest.AssertEqual(t, notices.String(), "")
}

func TestAnalysis_UnconstrainedNumerics(t *testing.T) {
	pool.CheckLeaks(t)
	nines := strings.Repeat("9", 38)
	job := newPostgresJob(`SELECT * FROM (VALUES
		(1.5, -` + nines + `, 0.` + nines + `, 1.` + strings.Repeat("0", 50) + `, 1e37, 'NaN'::numeric, NULL::numeric,
			ARRAY[1.25, NULL], ARRAY['Infinity'::numeric], 1::numeric(60, 2)),
		(-20.125, 0, 0, 1e30, 0.5, 1.50, NULL, ARRAY[100], '{}', NULL)
	) v (scaled, whole, fraction, zeros, long, nan, empty, list, infinite, declared)`)
	notices := exporttest.CollectNotices(&job)
	expected := "# numerics scaled decimal128(38, 3), whole decimal128(38, 0), fraction decimal128(38, 38), " +
		"zeros decimal128(38, 7), long string, nan string, empty decimal128(38, 0), " +
		"list list<element: decimal128(38, 2)>, infinite list<element: string>, declared decimal128(38, 2)\n" +
		`["1.500", "-` + nines + `", "0.` + nines + `", "1.0000000", "1` + strings.Repeat("0", 37) +
		`", "NaN", null, ["1.25", null], ["Infinity"], "1.00"]` + "\n" +
		`["-20.125", "0", "0.` + strings.Repeat("0", 38) + `", "1` + strings.Repeat("0", 30) +
		`.0000000", "0.5", "1.50", null, ["100.00"], [], null]` + "\n"
	exporttest.AssertEqual(t, readTypesAndRows(t, exportToFile(t, "numerics", job)), expected)
	exporttest.AssertEqual(t, notices.String(),
		`column "long" is written as STRING: its values need more than 38 digits; round them in a query to get a DECIMAL
column "nan" is written as STRING: it has a value that is not a finite number
column "infinite" is written as LIST<STRING>: it has a value that is not a finite number
`)
}

func TestAnalysis_LongestValueIsInLastRowGroup(t *testing.T) {
	job := newPostgresJob(`SELECT CASE WHEN g = 30000 THEN 0.001 ELSE g END AS n, repeat('x', 1000) AS padding
		FROM generate_series(1, 30000) g`)
	const script = `import duckdb, sys
print(*duckdb.read_parquet(sys.argv[1]).aggregate("min(n), max(n), count(n)").fetchall()[0])`
	exporttest.AssertEqual(t, runPython(t, script, exportToFile(t, "late", job)), "0.001 29999.000 30000\n")
}

func TestAnalysis_SQLiteDeclaredTypes(t *testing.T) {
	source := createSQLiteSource(t, `CREATE TABLE t (price NUMERIC(10, 2), at DATETIME, shape POLYGON, anything);
		INSERT INTO t VALUES (9.5, '1970-01-01 00:00:01', x'4750', 1), (100, NULL, x'00ff', '1')`)
	exporttest.AssertEqual(t, readTypesAndRows(t, exportToFile(t, "t", newJob(source, "t"))),
		`# t price decimal128(10, 2), at timestamp[us], shape binary, anything extension<arrow.json>
["9.50", 1000000, "4750", "1"]
["100.00", null, "00ff", "\"1\""]
`)
}

// syncColumnType runs a sync, and returns the type of the table's first column.
func syncColumnType(t *testing.T, job export.Job, directory string) string {
	t.Helper()
	result, err := job.Sync(t.Context(), files.Path{Name: directory}, export.SyncOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return result.Tables[0].Columns[0].FormatType
}

func TestAnalysis_SyncKeepsDecimalTypeWhileValuesFit(t *testing.T) {
	runPsql(t, "DROP TABLE IF EXISTS synced; CREATE TABLE synced (n numeric)")
	directory := t.TempDir()
	for _, step := range []struct{ value, expected string }{
		{value: "1.5", expected: "DECIMAL(38,19)"},
		{value: "123456789012.123456789", expected: "DECIMAL(38,19)"},
		{value: "1e-22", expected: "DECIMAL(38,22)"},
		{value: "'NaN'", expected: "STRING"},
	} {
		runPsql(t, "INSERT INTO synced VALUES ("+step.value+")")
		if actual := syncColumnType(t, newPostgresJob("synced"), directory); actual != step.expected {
			t.Errorf("after %s: type = %s, expected %s", step.value, actual, step.expected)
		}
	}
}

func TestAnalysis_SyncKeepsDifferentValuesDifferent(t *testing.T) {
	path, directory := filepath.Join(t.TempDir(), "test.db"), t.TempDir()
	for _, step := range []struct{ sql, expected string }{
		{sql: "CREATE TABLE t (v); INSERT INTO t VALUES ('a')", expected: "STRING"},
		{sql: "INSERT INTO t VALUES (1)", expected: "STRING(MIXED)"},
		{sql: "INSERT INTO t VALUES ('1')", expected: "JSON"},
	} {
		if _, err := testserver.RunSQLite(path, step.sql); err != nil {
			t.Fatal(err)
		}
		if actual := syncColumnType(t, newJob(sqlite.File(path), "t"), directory); actual != step.expected {
			t.Errorf("after %s: type = %s, expected %s", step.sql, actual, step.expected)
		}
	}
}
