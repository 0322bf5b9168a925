package parquet_test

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
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/pool"
)

func TestTypes_MatchServerValues(t *testing.T) {
	// Monrovia's offset had seconds until 1972.
	for table, zone := range map[string]string{"scalars": "UTC", "arrays": "Africa/Monrovia", "decimal_arrays": "UTC"} {
		t.Run(table, func(t *testing.T) {
			job := newPostgresJob("SELECT * FROM " + table + " ORDER BY i")
			job.TimeZone = zone
			expected := runPsql(t, "SELECT line FROM "+table+"_plain ORDER BY i")
			exporttest.AssertEqual(t, readRows(t, exportToFile(t, table, job)), expected)
		})
	}
}

func assertGoldenFile(t *testing.T, name string, paths []string) {
	t.Helper()
	expected, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	// PostgreSQL 17 added the privilege m.
	actual := strings.Replace(readTypesAndRows(t, paths...), "arwdDxtm", "arwdDxt", 1)
	exporttest.AssertEqual(t, actual, string(expected))
}

func TestTypes_PostgresHardCases(t *testing.T) {
	pool.CheckLeaks(t)
	var paths []string
	for _, table := range []string{
		"decimals", "floats", "times", "strings", "nested", "unusual", `"Names"`, "partitioned", "parent",
	} {
		paths = append(paths, exportToFile(t, strings.Trim(table, `"`), newPostgresJob(table)))
	}
	const oddNames = `SELECT 1 z, id, id, 3 id_2, 4 "a.b", 5 "東 京", 6 "-", 7 FROM "Names"`
	assertGoldenFile(t, "postgres.txt", append(paths,
		exportToFile(t, "not_numbers", newPostgresJob("not_numbers", "n")),
		exportToFile(t, "far_times", newPostgresJob("far_times", "d", "t", "ts", "tstz")),
		exportToFile(t, "shapes", newPostgresJob("shapes", "a")),
		exportToFile(t, "flat_shapes", newPostgresJob("SELECT * FROM shapes LIMIT 3")),
		exportToFile(t, "odd_names", newPostgresJob(oddNames)),
		exportToFile(t, "no_rows", newPostgresJob("SELECT * FROM nested WHERE false")),
		exportToFile(t, "all_null", newPostgresJob("SELECT * FROM nested WHERE raw IS NULL")),
	))
}

func createSQLiteHardCases(t *testing.T) export.Source {
	t.Helper()
	return createSQLiteSource(t, testserver.GetEdgeCaseSQL("sqlite")+`
		CREATE TABLE app (
			id INTEGER PRIMARY KEY, done BOOLEAN, price DECIMAL(8, 2), at DATETIME, photo BLOB, r REAL, anything);
		INSERT INTO app VALUES (1, TRUE, 1.5, '2024-01-01', x'00', 2, x'ff'), (2, NULL, 3, 17, 'text', 0.5, 0.25);`)
}

func TestTypes_SQLiteHardCases(t *testing.T) {
	source := createSQLiteHardCases(t)
	var paths []string
	for _, table := range []string{"zero_bytes", "reals", "sparse_keys", "no_rowid", "own_rowid", "app"} {
		paths = append(paths, exportToFile(t, table, newJob(source, table)))
	}
	assertGoldenFile(t, "sqlite.txt", append(paths,
		exportToFile(t, "mixed", newJob(source, "mixed", "n")),
		exportToFile(t, "bad_text", newJob(source, "SELECT CAST(t AS BLOB) AS t FROM bad_text")),
		exportToFile(t, "computed", newJob(source, "SELECT id + 1 AS n, price * 1 AS x, 'a' || id AS s FROM app")),
	))
}

func TestValueError_FirstValue(t *testing.T) {
	pool.CheckLeaks(t)
	source := createSQLiteHardCases(t)
	const laterGroup = `SELECT CASE WHEN g = 400001 THEN date 'infinity' END a,
		CASE WHEN g = 400000 THEN time '24:00' END b, g FROM generate_series(1, 500000) g`
	type location struct {
		column string
		row    int64
		value  string
	}
	for i, test := range []struct {
		job      export.Job
		expected location
	}{
		{newPostgresJob("not_numbers"), location{"n", 2, "NaN"}},
		{newPostgresJob("far_times"), location{"d", 2, "infinity"}},
		{newPostgresJob("far_times", "d"), location{"t", 2, "24:00:00"}},
		{newPostgresJob("far_times", "d", "t"), location{"ts", 2, "294270-06-01 00:00:00"}},
		{newPostgresJob("far_times", "d", "t", "ts"), location{"tstz", 2, "-infinity"}},
		{newPostgresJob("shapes"), location{"a", 4, "{{1,2},{3,4}}"}},
		{newPostgresJob("SELECT * FROM shapes OFFSET 4"), location{"a", 1, "[0:1]={5,6}"}},
		{newPostgresJob("SELECT ARRAY[d] a FROM far_times"), location{"a", 2, "{infinity}"}},
		{newPostgresJob("SELECT ARRAY[t] a FROM far_times"), location{"a", 2, "{24:00:00}"}},
		{newPostgresJob("SELECT ARRAY[ts] a FROM far_times"), location{"a", 2, `{"294270-06-01 00:00:00"}`}},
		{newPostgresJob("SELECT ARRAY[n] a FROM not_numbers"), location{"a", 2, "{NaN}"}},
		{newPostgresJob(laterGroup), location{"b", 400000, "24:00:00"}},
		{newJob(source, "mixed"), location{"n", 2, ""}},
		{newJob(source, "SELECT n FROM mixed WHERE rowid <> 2"), location{"n", 2, "2.5"}},
	} {
		failure := exporttest.RequireFailure(t, test.job, export.ErrValue, export.CodeValue)
		cause, ok := errors.AsType[*export.ValueError](failure)
		if !ok || (location{cause.Column, cause.Row, cause.Value}) != test.expected {
			t.Errorf("case %d: error = %v, expected %+v", i, failure, test.expected)
		}
		if option := fmt.Sprintf("Job.AsText %q", test.expected.column); !strings.Contains(failure.Hint, option) {
			t.Errorf("case %d: hint = %q, expected %s", i, failure.Hint, option)
		}
	}
}

func TestValueError_InvalidUTF8(t *testing.T) {
	job := newJob(createSQLiteHardCases(t), "bad_text")
	failure := exporttest.RequireFailure(t, job, export.ErrValue, export.CodeValue)
	cause, ok := errors.AsType[*export.ValueError](failure)
	if !ok || cause.Value != "\xc3(" || !strings.Contains(failure.Hint, "AS BLOB") {
		t.Errorf("error = %v, expected the value and a hint to cast it", failure)
	}
}

func TestValueError_NamesEveryColumn(t *testing.T) {
	pool.CheckLeaks(t)
	const query = `SELECT g,
		CASE WHEN g = 9000 THEN date 'infinity' END d, CASE WHEN g = 5 THEN time '24:00' END t,
		CASE WHEN g > 70 THEN timestamp 'infinity' END ts, (CASE WHEN g = 2 THEN 'NaN' END)::numeric(5, 2) n,
		CASE WHEN g = 8000 THEN '{{1}}'::int[] END a, CASE WHEN g = 70 THEN '[0:0]={1}'::int[] END b
		FROM generate_series(1, 10000) g`
	failure := exporttest.RequireFailure(t, newPostgresJob(query), export.ErrValue, export.CodeValue)
	rows := map[string]int{"d": 9000, "t": 5, "ts": 71, "n": 2, "a": 8000, "b": 70}
	var columns []string
	for column, row := range rows {
		isInMessage := strings.Contains(failure.Error(), fmt.Sprintf("column %q, row %d:", column, row))
		if !isInMessage || !strings.Contains(failure.Hint, fmt.Sprintf("Job.AsText %q", column)) {
			t.Errorf("error = %v, expected row %d of %s", failure, row, column)
		}
		columns = append(columns, column)
	}
	if _, err := newPostgresJob(query, columns...).Write(t.Context(), io.Discard); err != nil {
		t.Errorf("with the hint's options: %v", err)
	}
}
