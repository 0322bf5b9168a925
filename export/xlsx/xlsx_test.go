package xlsx_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/postgres"
	"github.com/millrace/millrace/export/sqlite"
	"github.com/millrace/millrace/export/xlsx"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/pool"
)

// databaseURL is a database with the hard cases and testdata/random.sql.
var databaseURL string

func TestMain(m *testing.M) {
	server, err := testserver.StartPostgres()
	if err != nil {
		log.Fatal(err)
	}
	defer server.Stop()
	database, err := server.NewDatabase(testserver.GetEdgeCaseSQL("postgres") + `\i testdata/random.sql`)
	if err != nil {
		log.Panic(err)
	}
	databaseURL = server.URL(database)
	m.Run()
}

func newQueryJob(sql string, f export.Format) export.Job {
	return export.Job{Source: postgres.URL(databaseURL), Query: sql, Format: f}
}

// saveWorkbooks runs a job, and returns its files as paths that end in name.xlsx.
func saveWorkbooks(t *testing.T, name string, job export.Job) (paths []string) {
	t.Helper()
	destination := &exporttest.Memory{Name: "output"}
	if _, err := job.Run(t.Context(), destination); err != nil {
		t.Fatal(err)
	}
	for _, file := range destination.GetFiles() {
		if job.MaxFileSize > 0 && int64(file.Len()) > job.MaxFileSize {
			t.Errorf("a file has %d bytes, over the limit of %d", file.Len(), job.MaxFileSize)
		}
		path := filepath.Join(t.TempDir(), name+".xlsx")
		if err := os.WriteFile(path, file.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, path)
	}
	return paths
}

// read returns what testdata/read.py prints.
func readWorkbooks(t *testing.T, paths []string) string {
	t.Helper()
	out, err := testserver.RunPython(`exec(open("testdata/read.py").read())`, paths...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func readRows(t *testing.T, paths []string) (rows string, sheets int) {
	t.Helper()
	var all strings.Builder
	for line := range strings.Lines(readWorkbooks(t, paths)) {
		if line[0] == '#' {
			sheets++
		} else {
			all.WriteString(line)
		}
	}
	return all.String(), sheets
}

func assertMatchesFile(t *testing.T, name string, paths []string) {
	t.Helper()
	expected, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	// PostgreSQL 17 added the privilege m.
	actual := strings.Replace(readWorkbooks(t, paths), "arwdDxtm", "arwdDxt", 1)
	exporttest.AssertEqual(t, actual, string(expected))
}

func TestFormat_PostgresHardCases(t *testing.T) {
	pool.CheckLeaks(t)
	var paths []string
	for _, table := range []string{
		"decimals", "not_numbers", "floats", "times", "far_times", "strings", "nested", "shapes", "unusual",
		`"Names"`, "partitioned", "parent",
	} {
		job := export.Job{Source: postgres.URL(databaseURL), Tables: []string{table}, Format: xlsx.Format{}}
		paths = append(paths, saveWorkbooks(t, strings.Trim(table, `"`), job)...)
	}
	for _, c := range []struct{ name, sql string }{
		{"odd_names", `SELECT id, id, true AS "=<&>" FROM "Names"`},
		{"no_rows", "SELECT * FROM parent WHERE false"},
		{"edge_numbers", `SELECT 999999999999999, -1000000000000000, 0.123456789012345, 0.1234567890123456,
			-9.9999999999999999, 1.5::numeric(30, 25), 1e-307, 1e-308`},
		{"edge_dates", `SELECT d, d + time '23:59:59.999' AS ts
			FROM unnest('{1900-02-28,1900-03-01,9999-12-31,10000-01-01}'::date[]) d`},
	} {
		paths = append(paths, saveWorkbooks(t, c.name, newQueryJob(c.sql, xlsx.Format{}))...)
	}
	job := newQueryJob("SELECT raw FROM nested", xlsx.Format{NoHeader: true, Binary: export.Base64})
	assertMatchesFile(t, "postgres.txt", append(paths, saveWorkbooks(t, "options", job)...))
}

func TestFormat_SQLiteHardCases(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hard.db")
	if _, err := testserver.RunSQLite(path, testserver.GetEdgeCaseSQL("sqlite")); err != nil {
		t.Fatal(err)
	}
	var paths []string
	job := export.Job{Source: sqlite.File(path), Format: xlsx.Format{}}
	for _, table := range []string{"zero_bytes", "mixed", "reals", "sparse_keys", "no_rowid", "own_rowid"} {
		job.Tables = []string{table}
		paths = append(paths, saveWorkbooks(t, table, job)...)
	}
	assertMatchesFile(t, "sqlite.txt", paths)

	job.Tables = []string{"bad_text"}
	assertValueError(t, job, "t", 2, "AS BLOB")
}

func assertValueError(t *testing.T, job export.Job, column string, row int64, substring string) {
	t.Helper()
	err := exporttest.RequireFailure(t, job, export.ErrValue, export.CodeValue)
	valueError, ok := errors.AsType[*export.ValueError](err)
	if !ok || valueError.Column != column || valueError.Row != row {
		t.Fatalf("error = %v, expected a ValueError in column %q, row %d", err, column, row)
	}
	if !strings.Contains(err.Error(), substring) {
		t.Errorf("error = %v, expected it to contain %q", err, substring)
	}
}

func TestFormat_RandomValues(t *testing.T) {
	pool.CheckLeaks(t)
	const sql = "SET timezone = 'Asia/Kolkata'; SELECT line FROM random_expected ORDER BY i"
	expected, err := testserver.RunPsql(databaseURL, sql)
	if err != nil {
		t.Fatal(err)
	}
	headerless := xlsx.Format{NoHeader: true}
	for name, c := range map[string]struct {
		format               export.Format
		maxRows, maxFileSize int64
		minFiles, minSheets  int
	}{
		"one sheet":     {format: headerless, minFiles: 1, minSheets: 1},
		"split by rows": {format: headerless, maxRows: 700, minFiles: 3, minSheets: 3},
		"split by size": {format: headerless, maxFileSize: 20_000, minFiles: 7, minSheets: 7},
		"sheet size limit": {
			format:   xlsx.SmallSheets{Format: headerless, MaxRows: 1 << 20, MaxSize: 100_000},
			minFiles: 1, minSheets: 4,
		},
		"sheet and file limits": {
			format:      xlsx.SmallSheets{Format: headerless, MaxRows: 20, MaxSize: 1 << 30},
			maxFileSize: 30_000, minFiles: 6, minSheets: 75,
		},
	} {
		t.Run(name, func(t *testing.T) {
			job := newQueryJob("SELECT * FROM random_values ORDER BY i", c.format)
			job.TimeZone, job.MaxRows, job.MaxFileSize = "Asia/Kolkata", c.maxRows, c.maxFileSize
			paths := saveWorkbooks(t, "random", job)
			actual, sheets := readRows(t, paths)
			exporttest.AssertEqual(t, actual, expected)
			if len(paths) < c.minFiles || len(paths) > 2*c.minFiles || sheets < c.minSheets {
				t.Errorf("%d sheets in %d files", sheets, len(paths))
			}
		})
	}
}

func TestSheet_HeaderOnContinuation(t *testing.T) {
	job := newQueryJob("SELECT unnest('{a,b,c,d}'::text[]) AS s", xlsx.SmallSheets{MaxRows: 2, MaxSize: 1 << 30})
	paths := saveWorkbooks(t, "f", job)
	exporttest.AssertEqual(t, readWorkbooks(t, paths), `# f.xlsx Sheet1 frozen
["s"]
["a"]
["b"]
# f.xlsx Sheet2 frozen
["s"]
["c"]
["d"]
`)
}

func TestSheet_RowLimit(t *testing.T) {
	const sql = "SELECT true FROM generate_series(1, 1048576)"
	actual, err := testserver.RunPython(`import sys, zipfile
for path in sys.argv[1:]:
    archive = zipfile.ZipFile(path)
    print([archive.read(name).count(b"</row>") for name in archive.namelist() if "worksheets/" in name])`,
		saveWorkbooks(t, "header", newQueryJob(sql, xlsx.Format{}))[0],
		saveWorkbooks(t, "headerless", newQueryJob(sql, xlsx.Format{NoHeader: true}))[0])
	if actual != "[1048576, 2]\n[1048576]\n" {
		t.Errorf("rows in each sheet: %q, %v", actual, err)
	}
}

func TestCell_LengthLimit(t *testing.T) {
	pool.CheckLeaks(t)
	job := newQueryJob("SELECT repeat('é', 32767), repeat('🌊', 16383) || '&'", xlsx.Format{NoHeader: true})
	actual, _ := readRows(t, saveWorkbooks(t, "longest", job))
	exporttest.AssertEqual(t, actual, `["`+strings.Repeat("é", 32767)+`", "`+strings.Repeat("🌊", 16383)+"&\"]\n")
	for sql, row := range map[string]int64{
		"SELECT repeat('x', g) AS s FROM generate_series(32767, 32768) g": 2,
		"SELECT repeat('🌊', 16384) AS s":                                  1,
		"SELECT repeat('x', 16383)::bytea AS s":                           1,
		"SELECT repeat('x', 100000)::bytea AS s":                          1,
		"TABLE huge_rows":                                                 1,
	} {
		assertValueError(t, newQueryJob(sql, xlsx.Format{}), "s", row, "32,767")
	}
}

func TestFile_MinimumSizeLimit(t *testing.T) {
	job := newQueryJob("SELECT g FROM generate_series(1, 300) g", xlsx.Format{})
	job.MaxFileSize = 4800
	if paths := saveWorkbooks(t, "small", job); len(paths) < 2 {
		t.Errorf("%d files", len(paths))
	}
	job.MaxFileSize = 1000
	_, err := job.Run(t.Context(), &exporttest.Memory{Name: "output"})
	if typed, ok := errors.AsType[*export.Error](err); !ok || typed.Option != "Job.MaxFileSize" {
		t.Errorf("error = %v, expected one about Job.MaxFileSize", err)
	}
}

func TestFile_IncompleteAfterFailure(t *testing.T) {
	pool.CheckLeaks(t)
	var out bytes.Buffer
	_, err := newQueryJob("TABLE fails_late", xlsx.Format{}).Write(t.Context(), &out)
	if !errors.Is(err, export.ErrSource) || !strings.Contains(err.Error(), "division by zero") {
		t.Errorf("error = %v, expected the server's error", err)
	}
	if _, err := zip.NewReader(bytes.NewReader(out.Bytes()), int64(out.Len())); err == nil {
		t.Error("the output is a complete archive")
	}

	errDiskFull := errors.New("disk full")
	for _, sql := range []string{"SELECT 1", "SELECT generate_series(1, 200000)"} {
		output := exporttest.WriterFunc(func([]byte) (int, error) { return 0, errDiskFull })
		_, err = newQueryJob(sql, xlsx.Format{}).Write(t.Context(), output)
		if !errors.Is(err, errDiskFull) || !errors.Is(err, export.ErrDestination) {
			t.Errorf("%s: error = %v, expected the destination's error", sql, err)
		}
	}
}
