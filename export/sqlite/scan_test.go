package sqlite_test

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
)

func TestScan_OutputDoesNotDependOnJobs(t *testing.T) {
	path := createDatabase(t, createBigTable+`
		CREATE INDEX by_n ON big (n, id);
		CREATE TABLE sparse AS SELECT * FROM big;
		INSERT INTO sparse (rowid, id) VALUES (-9223372036854775808, -1), (9223372036854775807, -2), (0, -3);
		CREATE TABLE shadowed AS SELECT NULL AS rowid, 1 AS _ROWID_, id, pad FROM big;
		CREATE TABLE small AS SELECT id FROM big;
		CREATE TABLE keyed (id PRIMARY KEY, pad) WITHOUT ROWID; INSERT INTO keyed SELECT id, 'x' FROM big;
		CREATE VIEW reversed AS SELECT * FROM big ORDER BY id DESC;`)
	for _, test := range []struct{ table, where, method string }{
		{table: "big", method: "4 ranges"},
		{table: "sparse", method: "5 ranges"},
		{table: "shadowed", method: "4 ranges"},
		{table: "small", method: "is small"},
		{table: "keyed", method: "no rowid"},
		{table: "reversed", method: "a view"},
		{table: "big", where: "id % 2 = 0) OR (pad = ''", method: "ranges"},
		{table: "big", where: "id = 7", method: "an index"},
		{table: "big", where: "pad < date('now')", method: "a function"},
	} {
		job := newTableJob(path, test.table)
		job.Where = test.where
		assertContains(t, getMethod(t, job), test.method)
		sql := "SELECT * FROM " + test.table + " WHERE (" + cmp.Or(test.where, "1") + ");"
		expected := runShell(t, path, ".headers on\n.separator ,\n"+sql)
		for _, job.Jobs = range []int{1, 4} {
			exporttest.AssertEqual(t, exportToString(t, job), expected)
		}
	}

	job := newTableJob(path, "big")
	job.Columns, job.Where, job.Args = []string{"id"}, "id % $2 = $1 AND pad <> ''", []any{1, 2000}
	assertContains(t, getMethod(t, job), "ranges")
	exporttest.AssertEqual(t, exportToString(t, job), "id\n1\n2001\n4001\n")
}

func TestScan_SplitBy(t *testing.T) {
	path := createDatabase(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, word TEXT COLLATE NOCASE, mixed);`+
		buildSeries(400)+`INSERT INTO t SELECT i, nullif(i % 50, 0), char(65 + i % 58), CASE i % 5
			WHEN 0 THEN i WHEN 1 THEN i / 3.0 WHEN 2 THEN 'v' || i WHEN 3 THEN CAST(i AS BLOB) END FROM g;
		CREATE INDEX by_n ON t (n);
		CREATE TABLE digits (n TEXT); INSERT INTO digits SELECT id FROM t;
		CREATE VIEW v AS SELECT * FROM t;
		CREATE VIEW recent AS SELECT * FROM t WHERE date('now') > '2000';`)
	sortLines := func(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }
	for _, test := range []struct {
		job            export.Job
		column, method string
	}{
		{newTableJob(path, "v"), "n", "parallel"},
		{newTableJob(path, "v"), "word", "parallel"},
		{newTableJob(path, "v"), "mixed", "parallel"},
		{newQueryJob(path, "SELECT n, id, word AS id FROM t WHERE id > ? -- end", "7"), "n", "parallel"},
		{newQueryJob(path, "SELECT id FROM t ORDER BY id DESC LIMIT 90"), "id", "parallel"},
		{newQueryJob(path, "SELECT n FROM t UNION ALL SELECT id FROM t"), "n", "parallel"},
		{newQueryJob(path, "SELECT id AS n FROM t UNION ALL SELECT n FROM digits"), "n", "scan"},
		{newQueryJob(path, "SELECT NULL AS n FROM t"), "n", "too few values"},
		{newTableJob(path, "recent"), "n", "the clock"},
		{newQueryJob(path, "SELECT n FROM t WHERE unixepoch() > id"), "n", "the clock"},
		{newQueryJob(path, "SELECT n FROM t WHERE JulianDay( ) > id"), "n", "the clock"},
		{newQueryJob(path, "SELECT n FROM t WHERE unixepoch('subsec') > id"), "n", "the clock"},
		{newQueryJob(path, "SELECT n FROM t WHERE date(?) > '2000'", "now"), "n", "the clock"},
		{newQueryJob(path, "SELECT n FROM t WHERE strftime(coalesce('%s', '')) > id"), "n", "the clock"},
		{newQueryJob(path, "SELECT n, date(id), strftime('%Y', id) FROM t"), "n", "parallel"},
	} {
		job := test.job
		expected := sortLines(exportToString(t, job))
		job.SplitBy, job.Jobs = test.column, 1
		assertContains(t, getMethod(t, job), test.method)
		actual := exportToString(t, job)
		exporttest.AssertEqual(t, sortLines(actual), expected)
		job.Jobs = 4
		exporttest.AssertEqual(t, exportToString(t, job), actual)
	}
}

func TestSnapshot_TablesAndQueries(t *testing.T) {
	path := createDatabase(t, `PRAGMA journal_mode = WAL;
		CREATE TABLE b (n INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO b VALUES (1), (2); CREATE VIEW v AS SELECT 1;
		CREATE VIRTUAL TABLE a USING fts5(body); INSERT INTO a VALUES ('found');`)
	job := newAllTablesJob(path)
	job.Rules = []export.TableRule{{Table: "b", Where: "n = 1"}}
	job.Queries = []export.NamedQuery{{Name: "total", SQL: "SELECT sum(n) AS n FROM b"}}
	output := exporttest.Memory{OnBegin: func() { runShell(t, path, "DELETE FROM b") }}
	_, err := job.Run(t.Context(), &output)
	requireNoError(t, err)
	exporttest.AssertEqual(t, output.String(), "# a\nrowid,body\n1,found\n# b\nn\n1\n# total\nn\n3\n")
	files := output.Options.ProtectedFiles
	if len(files) == 0 || filepath.Base(files[0]) != filepath.Base(path) {
		t.Errorf("the protected files are %q", files)
	}
}

// runTransfers moves amounts and rows until ctx ends. Each transaction keeps the count and the sum.
func runTransfers(ctx context.Context, execute func(string)) {
	execute(".timeout 60000\nPRAGMA synchronous = OFF;")
	for i := 1; ctx.Err() == nil; i++ {
		execute(fmt.Sprintf(`BEGIN IMMEDIATE;
			UPDATE big SET n = n + 7 WHERE id = (SELECT min(id) + 9 FROM big);
			UPDATE big SET n = n - 7 WHERE id = (SELECT max(id) - 9 FROM big);
			INSERT INTO big SELECT id + 5000, n, pad FROM big WHERE id = %d;
			DELETE FROM big WHERE id = %[1]d; COMMIT;`, i))
		if i%100 == 0 {
			execute("VACUUM;")
		}
		time.Sleep(time.Duration(i%8) * time.Millisecond)
	}
}

func TestSnapshot_ConcurrentWriter(t *testing.T) {
	for _, mode := range []string{"DELETE", "WAL"} {
		t.Run(mode, func(t *testing.T) {
			path := createDatabase(t, "PRAGMA journal_mode = "+mode+";"+createBigTable)
			execute := startShell(t, path)
			var writer sync.WaitGroup
			writer.Go(func() { runTransfers(t.Context(), execute) })
			t.Cleanup(writer.Wait)

			job := newTableJob(path, "big")
			job.Columns, job.Format = []string{"id", "n"}, export.CSV{NoHeader: true}
			for range 15 {
				rows, err := csv.NewReader(strings.NewReader(exportToString(t, job))).ReadAll()
				requireNoError(t, err)
				firstID, _ := strconv.Atoi(rows[0][0])
				sum := 0
				for i, row := range rows {
					amount, _ := strconv.Atoi(row[1])
					sum += amount
					if row[0] != strconv.Itoa(firstID+i) {
						t.Fatalf("row %d has the id %s, expected %d", i, row[0], firstID+i)
					}
				}
				if len(rows) != 5000 || sum != 500000 {
					t.Fatalf("%d rows with the sum %d, expected 5000 and 500000", len(rows), sum)
				}
			}
		})
	}
}
