package xlsx_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/sqlite"
	"github.com/millrace/millrace/export/xlsx"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/pool"
)

func newSQLiteJob(t *testing.T, script string) export.Job {
	path := filepath.Join(t.TempDir(), "test.db")
	if _, err := testserver.RunSQLite(path, script); err != nil {
		t.Fatal(err)
	}
	return export.Job{Source: sqlite.File(path), AllTables: true, Format: xlsx.Format{}}
}

func readLayout(t *testing.T, paths []string) string {
	t.Helper()
	layout, err := testserver.RunPython(`exec(open("testdata/layout.py").read())`, paths...)
	if err != nil {
		t.Fatal(err)
	}
	return layout
}

func TestWorkbook_SheetForEachTable(t *testing.T) {
	pool.CheckLeaks(t)
	job := newSQLiteJob(t, `CREATE TABLE "P&L's 1/2" (a); CREATE TABLE empty (b); CREATE TABLE orders (c);
		INSERT INTO "P&L's 1/2" VALUES (1); INSERT INTO orders VALUES (2), (3), (4);`)
	job.AllTables, job.Tables = false, []string{`"P&L's 1/2"`, "empty", "orders"}
	job.Format = xlsx.SmallSheets{MaxRows: 2, MaxSize: 1 << 30}
	notices := exporttest.CollectNotices(&job)
	exporttest.AssertEqual(t, readWorkbooks(t, saveWorkbooks(t, "f", job)), `# f.xlsx P&L's 1_2 frozen
["a"]
[{"number": "1"}]
# f.xlsx empty frozen
["b"]
# f.xlsx orders frozen
["c"]
[{"number": "2"}]
[{"number": "3"}]
# f.xlsx orders (2) frozen
["c"]
[{"number": "4"}]
`)
	if !strings.Contains(notices.String(), `"P&L's 1_2"`) || strings.Count(notices.String(), "\n") != 1 {
		t.Errorf("notices = %q, expected one about the renamed sheet", notices)
	}
}

func TestWorkbook_NamedQueries(t *testing.T) {
	job := newQueryJob("", xlsx.Format{NoHeader: true})
	job.Queries = []export.NamedQuery{{Name: "Revenue", SQL: "SELECT 1.5"}, {Name: "Refunds", SQL: "SELECT 'none'"}}
	exporttest.AssertEqual(t, readWorkbooks(t, saveWorkbooks(t, "f", job)),
		"# f.xlsx Revenue headerless\n[{\"number\": \"1.5\"}]\n# f.xlsx Refunds headerless\n[\"none\"]\n")
}

func TestColumn_Layout(t *testing.T) {
	job := newQueryJob(`SELECT 1234567 AS id, 'a long description' AS note, '東京都' AS city,
		-1234567.5::numeric(12, 2) AS total, 10 / 3.0 AS average, 1 / 3000.0 AS rate, 2.5::float8 AS weight,
		true AS paid, date '2024-01-31' AS due, timestamptz '2024-01-31 10:00:00.123456+00' AS created_at,
		repeat('x', 500) AS body`, xlsx.Format{})
	job.TimeZone = "Europe/Oslo"
	notices := exporttest.CollectNotices(&job)
	exporttest.AssertEqual(t, readLayout(t, saveWorkbooks(t, "f", job)), `id | right | 11 | 0
note | left | 21 | General
city | left | 10 | General
total | right | 16 | #,##0.00
average | right | 10 | #,##0.0000
rate | right | 15 | General
weight | right | 10 | #,##0.0
paid | center | 9 | "TRUE";"TRUE";"FALSE"
due | right | 13 | yyyy-mm-dd
created_at | right | 38 | yyyy-mm-dd hh:mm:ss.000 "Europe/Oslo"
body | left | 63 | General
`)
	exporttest.AssertEqual(t, notices.String(), `columns "average", "rate": fractions were rounded to Excel's 15 `+
		`significant digits; Job.AsText "average" keeps every digit`+"\n"+
		`column "created_at": times were truncated to Excel's resolution of a millisecond; `+
		`Job.AsText "created_at" keeps every digit`+"\n")
}

func TestColumn_ValuesAfterSample(t *testing.T) {
	job := newQueryJob(`SELECT CASE WHEN g < 1500 THEN 1 ELSE 2e9::int END AS a,
		CASE WHEN g < 1500 THEN 1 ELSE 1e13::int8 END AS b, CASE WHEN g < 1500 THEN 1 ELSE 1e15::int8 END AS c
		FROM generate_series(1, 1500) g`, xlsx.Format{})
	notices := exporttest.CollectNotices(&job)
	paths := saveWorkbooks(t, "f", job)
	exporttest.AssertEqual(t, readLayout(t, paths), "a | right | 14 | 0\nb | right | 18 | 0\nc | left | 19 | General\n")
	if rows, _ := readRows(t, paths); !strings.Contains(rows, "\n"+`[{"number": "1"}, {"number": "1"}, "1"]`) {
		t.Errorf("rows = %.200q, expected column c to be text throughout", rows)
	}
	if !strings.HasPrefix(notices.String(), `column "c": written as text`) {
		t.Errorf("notices = %q", notices)
	}
}

func TestColumn_DynamicTypes(t *testing.T) {
	job := newSQLiteJob(t, `CREATE TABLE t (mixed, sparse, due DATE, at DATETIME);
		INSERT INTO t VALUES (1, 1.5, '2024-01-31', '2024-01-31 10:00'), ('1', 'n/a', 'soon', '2024-01-31T10:00Z'),
			(2.5, 2, '2024-01-31 10:30', '2024-01-31 10:00-03:30');`)
	actual, _ := readRows(t, saveWorkbooks(t, "f", job))
	exporttest.AssertEqual(t, actual, `["mixed", "sparse", "due", "at"]
["1", {"number": "1.5"}, {"date": "2024-01-31"}, {"time": "2024-01-31 10:00:00"}]
["1", "n/a", "soon", {"time": "2024-01-31 10:00:00 UTC"}]
["2.5", {"number": "2"}, {"time": "2024-01-31 10:30:00"}, {"time": "2024-01-31 10:00:00 -03:30"}]
`)
}

func TestCell_TimeZoneLabel(t *testing.T) {
	for zone, expected := range map[string]string{
		"UTC":         `[{"time": "2024-01-01 12:00:00 UTC"}, {"time": "2024-07-01 12:00:00 UTC"}]`,
		"Europe/Oslo": `[{"time": "2024-01-01 13:00:00 Europe/Oslo"}, {"time": "2024-07-01 14:00:00 Europe/Oslo"}]`,
		"EST5EDT":     `[{"time": "2024-01-01 07:00:00 -05:00"}, {"time": "2024-07-01 08:00:00 -04:00"}]`,
	} {
		job := newQueryJob("SELECT timestamptz '2024-01-01 12:00+00', timestamptz '2024-07-01 12:00+00'",
			xlsx.Format{NoHeader: true})
		job.TimeZone = zone
		actual, _ := readRows(t, saveWorkbooks(t, "f", job))
		exporttest.AssertEqual(t, actual, expected+"\n")
	}
}
