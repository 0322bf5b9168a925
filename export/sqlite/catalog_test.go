package sqlite_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/sqlite"
)

func newAllTablesJob(path string) export.Job {
	return export.Job{Source: sqlite.File(path), AllTables: true}
}

func TestAllTables_UserTablesWithShadowNames(t *testing.T) {
	output := exportToMemory(t, newAllTablesJob(createDatabase(t, `
		CREATE TABLE docs_content (id INTEGER PRIMARY KEY, body TEXT, owner TEXT);
		INSERT INTO docs_content VALUES (7, 'text', 'me');
		CREATE TABLE Docs_DocSize (pages); INSERT INTO docs_docsize VALUES (3);
		CREATE VIRTUAL TABLE docs USING fts5(body, content='docs_content', content_rowid='id', columnsize=0);
		CREATE VIRTUAL TABLE notes USING fts5(body); INSERT INTO notes (rowid, body) VALUES (42, 'kept');
		CREATE VIRTUAL TABLE boxes USING rtree(id, low, high); INSERT INTO boxes VALUES (5, 1, 2);`)))
	exporttest.AssertEqual(t, output.String(), "# Docs_DocSize\npages\n3\n# boxes\nid,low,high\n5,1,2\n"+
		"# docs\nrowid,body\n7,text\n# docs_content\nid,body,owner\n7,text,me\n# notes\nrowid,body\n42,kept\n")
}

func TestAllTables_ApplicationTokenizer(t *testing.T) {
	job := newAllTablesJob(createDatabase(t, `
		CREATE TABLE other (n); INSERT INTO other VALUES (1);
		CREATE VIRTUAL TABLE notes USING fts5(body, tokenize = 'porter ascii', prefix = 2);
		INSERT INTO notes VALUES ('secret');
		PRAGMA writable_schema = ON;
		UPDATE sqlite_schema SET sql = replace(sql, 'porter ascii', 'custom 1');`))
	exporttest.AssertEqual(t, exportToMemory(t, job).String(), "# notes\nrowid,body\n1,secret\n# other\nn\n1\n")
	job.ExcludeTables = []string{"notes"}
	exporttest.AssertEqual(t, exportToMemory(t, job).String(), "# other\nn\n1\n")
}

func TestAllTables_IndexOfContentlessTable(t *testing.T) {
	output := exportToMemory(t, newAllTablesJob(createDatabase(t, `
		CREATE VIRTUAL TABLE terms USING fts5(body, content=''); INSERT INTO terms (rowid, body) VALUES (9, 'word');`)))
	if !slices.Contains(output.GetTables(), export.TableName{Name: "terms_data"}) {
		t.Errorf("tables = %v, expected terms_data among them", output.GetTables())
	}
	assertContains(t, output.String(), "# terms\nrowid,body\n9,\n")
}

func TestAllTables_MissingModule(t *testing.T) {
	path := createDatabase(t, `
		CREATE VIRTUAL TABLE mail USING fts4(body); INSERT INTO mail (docid, body) VALUES (3, 'hello');
		CREATE VIRTUAL TABLE old USING fts3(body);
		PRAGMA writable_schema = ON;
		INSERT INTO sqlite_schema VALUES ('table', 'KNN', 'KNN', 0, 'CREATE VIRTUAL TABLE KNN USING VirtualKNN()');`)
	job := newAllTablesJob(path)
	notices := exporttest.CollectNotices(&job)
	assertContains(t, exportToMemory(t, job).String(), "# mail_content\ndocid,c0body\n3,hello\n", "# old_content\n")
	assertContains(t, notices.String(), "KNN is omitted (no such module: VirtualKNN)", "are exported: mail_content")

	job.ExcludeTables = []string{"knn", "mail", "old*"}
	notices.Reset()
	exportToMemory(t, job)
	if strings.Count(notices.String(), "\n") != 1 || !strings.Contains(notices.String(), "mail_content") {
		t.Errorf("notices = %q, expected only one, about the backing tables of mail", notices)
	}

	err := exporttest.RequireFailure(t, newTableJob(path, "mail"), export.ErrSource, export.CodeUnsupported)
	assertContains(t, err.Hint, "mail_content")
}

func TestAllTables_InvalidRuleFailsBeforeReading(t *testing.T) {
	source := sqlite.File(createDatabase(t, "CREATE TABLE a (id, first); CREATE TABLE b (id, last);"))
	for column, job := range map[string]export.Job{
		`"lats"`:  {AsText: []string{"first", "last", "lats"}},
		`"first"`: {Format: export.Template{Row: "{{.first}}"}},
	} {
		job.Source, job.AllTables = source, true
		output := exporttest.Memory{OnBegin: func() { t.Errorf("%s: a file was created", column) }}
		_, err := job.Run(t.Context(), &output)
		assertContains(t, exporttest.RequireError(t, err, export.ErrUsage, export.CodeInvalidOption).Error(), column)
	}
}

func TestAllTables_SeveralPlanBatches(t *testing.T) {
	var script, expected strings.Builder
	for i := range 300 {
		fmt.Fprintf(&script, "CREATE TABLE t%03d AS SELECT %[1]d AS n;", i)
		fmt.Fprintf(&expected, "# t%03d\nn\n%[1]d\n", i)
	}
	job := newAllTablesJob(createDatabase(t, "BEGIN;"+script.String()+"COMMIT;"))
	for _, job.Jobs = range []int{1, 4} {
		exporttest.AssertEqual(t, exportToMemory(t, job).String(), expected.String())
	}
	job.Rules = []export.TableRule{{Table: "t290", Where: "missing = 1"}}
	err := exporttest.RequireFailure(t, job, export.ErrSource, export.CodeNotFound)
	exporttest.AssertEqual(t, err.Table.Name, "t290")
}

func TestTables_Patterns(t *testing.T) {
	path := createDatabase(t, `CREATE TABLE Audit_1 (a); CREATE TABLE audit_2 (a); CREATE TABLE "a*" (a);
		CREATE TABLE s (id INTEGER PRIMARY KEY AUTOINCREMENT); CREATE VIEW audit_view AS SELECT 1;`)
	for _, test := range []struct{ tables, excluded, expected string }{
		{tables: "AUDIT_*", expected: "[Audit_1 audit_2 audit_view]"},
		{tables: "audit_2 main.audit_[0-9]", expected: "[audit_2 Audit_1]"},
		{tables: "a* s*", expected: "[a* s]"},
		{tables: "*", excluded: "audit_? [S] missing", expected: "[a* audit_view]"},
	} {
		job := newTableJob(path, strings.Fields(test.tables)...)
		job.ExcludeTables = strings.Fields(test.excluded)
		exporttest.AssertEqual(t, fmt.Sprint(exportToMemory(t, job).GetTables()), test.expected)
	}
	_ = exporttest.RequireFailure(t, newTableJob(path, "s", "x*"), export.ErrSource, export.CodeNotFound)
	_ = exporttest.RequireFailure(t, newTableJob(path, "[sx]"), export.ErrSource, export.CodeNotFound)
	_ = exporttest.RequireFailure(t, newTableJob(path, "s", "S"), export.ErrUsage, export.CodeInvalidOption)
}

func TestTables_NamesAndParams(t *testing.T) {
	path := createDatabase(t, `PRAGMA encoding = 'UTF-16be';
		CREATE TABLE "My.Table" ("a b" INTEGER, "c""" TEXT, twice AS ("a b" * 2));
		INSERT INTO "My.Table" VALUES (1, 'Łódź'), (2, '');`)
	for _, name := range []string{"My.Table", `"my.table"`, "main.`My.Table`", "[MY.TABLE]"} {
		actual := exportToString(t, newTableJob(path, name))
		exporttest.AssertEqual(t, actual, "a b,\"c\"\"\",twice\n1,Łódź,2\n2,\"\",4\n")
	}
	job := newTableJob(path, "My.Table")
	job.Columns, job.Where, job.Params = []string{"twice", "a b"}, `"a b" > ?;`, []string{"1"}
	exporttest.AssertEqual(t, exportToString(t, job), "twice,a b\n4,2\n")
	job = newQueryJob(path, "\ufeffSELECT $2 AS b,\r\n$1 AS a; -- done\r\n", "007", "'; --")
	exporttest.AssertEqual(t, exportToString(t, job), "b,a\n'; --,007\n")
}

func TestTables_MaskedRowid(t *testing.T) {
	path := createDatabase(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, n); INSERT INTO t VALUES (7, 1);")
	job := newTableJob(path, "t")
	job.Columns = []string{"rowid", "n"}
	for _, name := range []string{"rowid", "id"} {
		job.Masks = map[string]export.Mask{name: export.MaskNull}
		exporttest.AssertEqual(t, exportToString(t, job), name+",n\n,1\n")
	}
}

func TestQuery_TypedParams(t *testing.T) {
	job := newQueryJob(createDatabase(t, "CREATE TABLE t (a)"),
		"SELECT quote(column1) AS v FROM (VALUES (?), (?), (?), (?), (?), (?), (?), (?))")
	noon := time.Date(2027, 1, 6, 13, 0, 0, 5e8, time.FixedZone("", 3600))
	job.Args = []any{nil, 7, 0.5, true, "7", []byte{0, 1}, []byte{}, noon}
	exporttest.AssertEqual(t, exportToString(t, job),
		"v\nNULL\n7\n0.5\n1\n'7'\nX'0001'\nX''\n'2027-01-06 12:00:00.5'\n")
}

func TestTables_ApplicationCollation(t *testing.T) {
	path := createDatabase(t, `
		CREATE TABLE t (k TEXT COLLATE NOCASE PRIMARY KEY, v) WITHOUT ROWID; INSERT INTO t VALUES ('B', 2), ('a', 1);
		CREATE TABLE u (k TEXT COLLATE NOCASE); INSERT INTO u VALUES ('B'), ('a');
		PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = replace(sql, 'NOCASE', 'LOCALIZED');`)
	exporttest.AssertEqual(t, exportToString(t, newTableJob(path, "t")), "k,v\na,1\nB,2\n")
	job := newQueryJob(path, "SELECT v FROM t WHERE k = 'B' COLLATE BINARY")
	exporttest.AssertEqual(t, exportToString(t, job), "v\n2\n")
	for _, sql := range []string{
		"SELECT * FROM t WHERE k = 'b'", "SELECT * FROM u ORDER BY k",
		"SELECT DISTINCT k FROM u", "SELECT max(k) FROM u",
	} {
		err := exporttest.RequireFailure(t, newQueryJob(path, sql), export.ErrSource, export.CodeUnsupported)
		assertContains(t, err.Error(), "LOCALIZED")
	}
}

func TestTables_GeneratedColumnWithApplicationFunction(t *testing.T) {
	job := newAllTablesJob(createDatabase(t, `
		CREATE TABLE t (name, slug AS (lower(name)), size AS (length(name)), kept AS (lower(name)) STORED);
		INSERT INTO t VALUES ('Ab');
		PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = replace(sql, 'lower', 'slugify');`))
	err := exporttest.RequireFailure(t, job, export.ErrSource, export.CodeUnsupported)
	assertContains(t, err.Error(), `generated column "slug":`, "slugify", `Job.ExcludeColumns "t.slug"`)
	job.ExcludeColumns = []string{"t.slug"}
	exporttest.AssertEqual(t, exportToMemory(t, job).String(), "# t\nname,size,kept\nAb,2,ab\n")
}
