package mysql_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
)

const createTodos = `CREATE TABLE todos (id INT PRIMARY KEY, title VARCHAR(20));
INSERT INTO todos VALUES (1, 'one'), (2, 'it''s'), (3, 'três');`

func TestRequest_ColumnsWhereAndParams(t *testing.T) {
	const script = createTodos +
		"CREATE TABLE `a.b``c` (`x y` INT, `select` INT); INSERT INTO `a.b``c` VALUES (1, 2);" +
		"CREATE VIEW late AS SELECT title FROM todos WHERE id > 2;"
	forEachServer(t, script, func(db database) {
		job := newTableJob("todos", "title", "id")
		job.Where, job.Params = "id > ? -- note", []string{"1"}
		db.assertOutput(job, "title,id\nit's,2\ntrês,3\n")
		job.Where, job.Params = "title = ?", []string{"' OR ''='"}
		db.assertOutput(job, "title,id\n")
		db.assertOutput(newTableJob(db.name+".`a.b``c`", "select", "`x y`"), "select,x y\n2,1\n")
		db.assertOutput(newTableJob("late"), "title\ntrês\n")
		db.assertOutput(newQueryJob("SELECT id, id FROM todos WHERE title IN (?, ?) ORDER BY id DESC;", "it's", "três"),
			"id,id\n3,3\n2,2\n")
		long := strings.Repeat("x", 300)
		job = newQueryJob("SELECT ? AS a, CONCAT(?, '!') AS b, IFNULL(?, id) AS c FROM todos LIMIT 1", "", long, "7")
		db.assertOutput(job, "a,b,c\n\"\","+long+"!,7\n")
		db.assertOutput(newQueryJob("WITH c AS (SELECT 1 AS n) SELECT n, NULL AS z FROM c"), "n,z\n1,\n")
		db.assertOutput(newQueryJob("SHOW TABLES LIKE 'late'"), "Tables_in_"+db.name+" (late)\nlate\n")
		job = newQueryJob("SELECT 1 AS n, 1.5e0 AS f, X'00ff' AS b, DATE '2024-02-29' AS d")
		job.AsText, job.Format = []string{"n", "f", "b", "d"}, export.JSONLines{}
		db.assertOutput(job, `{"n":"1","f":"1.5","b":"\\x00ff","d":"2024-02-29"}`+"\n")
	})
}

func TestRequest_Errors(t *testing.T) {
	forEachServer(t, createTodos, func(db database) {
		for _, test := range []struct {
			job    export.Job
			option string
		}{
			{export.Job{}, ""},
			{newQueryJob("SELECT ?"), "Job.Params"},
			{newQueryJob("SELECT 1", "x"), "Job.Params"},
			{newQueryJob("DO 1"), "Job.Query"},
			{newTableJob("a.b.c"), "Job.Tables"},
			{withURL(db.server.URL(""), newTableJob("todos")), "Job.Tables"},
			{export.Job{Tables: []string{"todos", db.name + ".todos"}}, "Job.Tables"},
			{export.Job{Query: "SELECT 1", TimeZone: `Mars' \`}, "Job.TimeZone"},
			{export.Job{AllTables: true, RowSecurity: true}, "Job.RowSecurity"},
		} {
			err := exporttest.RequireError(db, db.getFailure(test.job), export.ErrUsage, export.CodeInvalidOption)
			if err.Option != test.option {
				db.Errorf("%v: Option = %q, expected %q", err, err.Option, test.option)
			}
		}
		db.assertFailure(newTableJob("todos", "nope"), export.CodeNotFound, "nope")
		db.assertFailure(export.Job{AllTables: true, Schemas: []string{"nowhere"}}, export.CodeNotFound, "nowhere")
		err := db.getFailure(newTableJob("missing"))
		assertError(db.T, err, export.CodeNotFound)
		serverError, ok := errors.AsType[*proto.MyError](err)
		if !ok || serverError.Code != proto.ER_NO_SUCH_TABLE || export.IsRetryable(err) {
			db.Errorf("%#v lacks the server's error, or is retryable", err)
		}
	})
}

func TestRequest_TypedParams(t *testing.T) {
	forEachServer(t, createAutumnTables, func(db database) {
		job := newQueryJob("SELECT ? IS NULL AS a, ? + 1 AS b, ? * 2 AS c, IF(?, 'y', 'n') AS d, HEX(?) AS e")
		job.Args = []any{nil, int64(1) << 60, 0.25, true, []byte{0, 0xff}}
		db.assertOutput(job, "a,b,c,d,e\n1,1152921504606846977,0.5,y,00FF\n")

		job = newTableJob("t", "id")
		job.Where = "at = ?"
		job.Args = []any{time.Date(2024, 10, 26, 17, 30, 0, 5e8, time.FixedZone("", -5*3600))}
		for _, job.TimeZone = range []string{"", "UTC", "+05:45"} {
			db.assertOutput(job, "id\n1\n")
		}
	})
}

func TestRequest_IgnoresServerSettings(t *testing.T) {
	forEachServer(t, createTodos, func(db database) {
		expected := db.exportText(newTableJob("todos"))
		db.setGlobal("sql_select_limit", "1")
		db.setGlobal("sql_mode", "'ANSI,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES'")
		db.setGlobal("autocommit", "0")
		db.setGlobal("init_connect", "'SET NAMES latin1'")
		db.assertOutput(withURL(db.createUser("SELECT ON $.*"), newTableJob(`"todos"`)), expected)
		db.assertOutput(newQueryJob(`SELECT "title" || '\' || ';' AS t FROM todos WHERE id = 1`), "t\none\\;\n")
	})
}

func (db database) assertTables(job export.Job, expected ...string) {
	db.Helper()
	actual := slices.Sorted(maps.Keys(db.exportFiles(job, nil)))
	if !slices.Equal(actual, slices.Sorted(slices.Values(expected))) {
		db.Errorf("tables = %q, expected %q", actual, expected)
	}
}

func TestAllTables(t *testing.T) {
	const script = createTodos + `CREATE VIEW v AS SELECT 1;
CREATE TABLE old (n INT) ENGINE MyISAM; INSERT INTO old VALUES (5);
CREATE TABLE merged (n INT) ENGINE MERGE UNION (old);
CREATE TABLE parts (n INT) PARTITION BY HASH (n) PARTITIONS 2; INSERT INTO parts VALUES (0), (1);`
	forEachServer(t, script, func(db database) {
		if db.server == mariaDB {
			db.runSQL("CREATE SEQUENCE s; ALTER TABLE todos ADD SYSTEM VERSIONING")
		}
		other := newDatabase(db.T, db.server, createTodos)
		job := export.Job{AllTables: true}
		notices := exporttest.CollectNotices(&job)
		expected := map[string]string{
			"old": "n\n5\n", "parts": "n\n0\n1\n", "todos": other.exportText(newTableJob("todos")),
		}
		if actual := db.exportFiles(job, nil); !maps.Equal(actual, expected) {
			db.Errorf("files = %q, expected %q", actual, expected)
		}
		text := notices.String()
		if strings.Count(text, "\n") != 1 || !strings.Contains(text, "old uses the engine MyISAM") {
			db.Errorf("notices = %q", text)
		}

		names := []string{db.name + ".old", db.name + ".parts", db.name + ".todos", other.name + ".todos"}
		db.assertTables(export.Job{AllTables: true, Schemas: []string{other.name, db.name, db.name}}, names...)
		url := db.createUser("SELECT ON $.*", "SELECT ON "+other.name+".*", "SELECT ON mysql.*")
		db.assertTables(withURL(strings.Replace(url, "/"+db.name, "/", 1), export.Job{AllTables: true}), names...)
		db.assertTables(export.Job{AllTables: true, ExcludeTables: []string{"old"}}, "parts", "todos")
	})
}

func TestAllTables_OmitsNoRows(t *testing.T) {
	forEachServer(t, "CREATE TABLE near (n INT) ENGINE MyISAM; INSERT INTO near VALUES (1);", func(db database) {
		db.runSQL("CREATE DATABASE SYS; CREATE TABLE SYS.`a,b` (n INT) ENGINE MyISAM SELECT 2 AS n;" +
			"CREATE TABLE merged (n INT) ENGINE MERGE UNION (near, SYS.`a,b`)")
		defer db.runSQL("DROP TABLE merged; DROP DATABASE SYS")
		exporttest.AssertEqual(db, db.exportFiles(export.Job{AllTables: true}, nil)["merged"], "n\n1\n2\n")
		url := strings.Replace(db.createUser("SELECT ON $.*", "SELECT ON SYS.*"), "/"+db.name, "/", 1)
		db.assertTables(withURL(url, export.Job{AllTables: true}), "SYS.a,b", db.name+".near")
	})
}

func TestAllTables_UnusualNames(t *testing.T) {
	const script = "CREATE TABLE `é至` (n INT); CREATE TABLE `É至` (n INT); CREATE VIEW `e至` AS SELECT 1;" +
		"CREATE TABLE `it's` (n INT PRIMARY KEY); CREATE VIEW `It's` AS SELECT 1;"
	forEachServer(t, script, func(db database) {
		db.assertTables(export.Job{Tables: []string{"é*", "*'s"}}, "é至", "it's")
		db.assertTables(export.Job{AllTables: true, ExcludeTables: []string{"é至"}}, "É至", "it's")
	})
}

func TestPatterns(t *testing.T) {
	const script = "CREATE TABLE audit_a (n INT); CREATE TABLE audit_b (n INT); CREATE TABLE Audit_c (n INT);" +
		"CREATE TABLE `a*` (n INT); CREATE VIEW audit_view AS SELECT 1;"
	forEachServer(t, script, func(db database) {
		db.assertTables(export.Job{Tables: []string{"audit_*", "audit_a", "audit_?"}}, "audit_a", "audit_b")
		db.assertTables(export.Job{Tables: []string{db.name + ".A*", "`a*`"}}, db.name+".Audit_c", "a*")
		db.assertTables(export.Job{Tables: []string{"*"}, ExcludeTables: []string{db.name + ".a*"}}, "Audit_c")
		db.assertFailure(export.Job{Tables: []string{"audit_a", "none*"}}, export.CodeNotFound, "none*")

		// An excluded table is not locked, so another session's lock does not matter.
		if err := db.openSession()("LOCK TABLES audit_b WRITE"); err != nil {
			db.Fatal(err)
		}
		job := withURL(db.getURL()+"&lock-wait-timeout=5", export.Job{AllTables: true, ExcludeTables: []string{"*_b"}})
		db.assertTables(job, "audit_a", "Audit_c", "a*")
	})
}

func TestNamedQueries_ShareTheSnapshot(t *testing.T) {
	forEachServer(t, createTodos+createSequence, func(db database) {
		other := newDatabase(db.T, db.server, "CREATE TABLE todos SELECT 7 AS id")
		job := export.Job{
			Tables: []string{"seq", "todos"},
			Rules: []export.TableRule{
				{Table: "seq", Where: "n < (SELECT MAX(id) FROM todos)"},
				{Table: "todos", Where: "id < ?", Args: []any{3}},
			},
			Queries: []export.NamedQuery{
				{Name: "elsewhere", SQL: "USE " + other.name + "; SELECT id FROM todos"},
				{Name: "total", SQL: "SELECT CAST(SUM(id) + ? AS SIGNED) AS total, 'x' AS title FROM todos",
					Args: []any{10}},
			},
			ExcludeColumns: []string{"title"},
		}
		actual := db.exportFiles(job, func(int) { db.runSQL("INSERT INTO todos SELECT MAX(id) + 1, '' FROM todos") })
		expected := map[string]string{
			"seq": "n\n0\n1\n2\n", "todos": "id\n1\n2\n", "elsewhere": "id\n7\n", "total": "total\n16\n",
		}
		if !maps.Equal(actual, expected) {
			db.Errorf("files = %q, expected %q", actual, expected)
		}
	})
}

func TestColumnGrants(t *testing.T) {
	forEachServer(t, createTodos+"CREATE TABLE h (a INT PRIMARY KEY, b INT, c INT INVISIBLE);", func(db database) {
		url := db.createUser("SELECT (id) ON $.todos", "SELECT (b, c), INSERT (a) ON $.h")
		db.assertOutput(withURL(url, newTableJob("todos", "id")), "id\n1\n2\n3\n")
		db.assertOutput(withURL(url, newTableJob("h", "b")), "b\n")
		db.assertFailure(withURL(url, newTableJob("todos")), export.CodePermission, "Job.Columns")
		db.runSQL("REVOKE INSERT (a) ON h FROM " + db.name + "@'127.0.0.1'")
		db.assertFailure(withURL(url, newTableJob("h")), export.CodePermission, "Job.Columns")
		db.runSQL("GRANT SELECT (title) ON todos TO " + db.name + "@'127.0.0.1'")
		db.assertOutput(withURL(url, newTableJob("todos")), db.exportText(newTableJob("todos")))
	})
}

func (db database) describeJob(job export.Job) export.Description {
	db.Helper()
	descriptions, err := db.withDefaultSource(job).Describe(db.Context())
	if err != nil {
		db.Fatal(err)
	}
	return descriptions[0]
}

func TestDescribe(t *testing.T) {
	const script = createSequence +
		"ANALYZE TABLE seq; CREATE FUNCTION sleep_long() RETURNS INT NO SQL RETURN SLEEP(600);"
	forEachServer(t, script, func(db database) {
		actual := db.describeJob(newTableJob("seq"))
		isEstimateClose := 5000 < actual.EstimatedRows && actual.EstimatedRows < 20000
		if !isEstimateClose || !strings.HasPrefix(actual.Columns[0].DatabaseType, "int") {
			db.Errorf("description = %+v", actual)
		}
		actual = db.describeJob(newQueryJob("SELECT sleep_long() * 1.50 AS s"))
		if actual.EstimatedRows != -1 || !strings.HasPrefix(actual.Columns[0].DatabaseType, "decimal(") {
			db.Errorf("description = %+v", actual)
		}
	})
}

func TestReadOnly(t *testing.T) {
	forEachServer(t, createTodos+`CREATE TABLE old (n INT) ENGINE MyISAM; CREATE PROCEDURE p() DELETE FROM todos;
DELIMITER //
CREATE FUNCTION f() RETURNS INT DETERMINISTIC BEGIN DELETE FROM todos; RETURN 1; END//
CREATE FUNCTION g() RETURNS INT DETERMINISTIC BEGIN INSERT INTO old VALUES (1); RETURN 1; END//`, func(db database) {
		outfile, localFile := filepath.Join(db.server.Directory, "out"+db.name), filepath.Join(db.TempDir(), "local")
		if err := os.WriteFile(localFile, []byte("9\n"), 0o644); err != nil {
			db.Fatal(err)
		}
		db.setGlobal("local_infile", "1")
		const selectState = "SELECT * FROM todos; SELECT * FROM old; SHOW TABLES; SELECT @@GLOBAL.max_connections"
		expectedState := db.runSQL(selectState)
		for _, sql := range []string{
			"DELETE FROM todos", "DELETE FROM todos RETURNING id", "DROP TABLE todos", "TRUNCATE todos", "CALL p()",
			"SELECT f()", "SELECT g()", "SELECT * FROM todos FOR UPDATE", "SELECT 1; DELETE FROM todos",
			"OPTIMIZE TABLE todos", "SET GLOBAL max_connections = 99", "SET GLOBAL max_connections = 99; SELECT 1",
			"SET @a = 1, @@global.max_connections = 99; SELECT 1", "SET @a = f(); SELECT 1",
			"SET SESSION TRANSACTION READ WRITE; SELECT f()",
			"SELECT 1 INTO OUTFILE '" + outfile + "'", "SELECT 1 INTO DUMPFILE '" + outfile + "'",
			"LOAD DATA LOCAL INFILE '" + localFile + "' INTO TABLE old", "ANALYZE DELETE FROM todos",
			"SET STATEMENT tx_read_only = 0 FOR DELETE FROM todos RETURNING id",
			"BEGIN NOT ATOMIC COMMIT; DELETE FROM todos; SELECT 1; END",
		} {
			if db.writeJob(db.Context(), newQueryJob(sql), io.Discard) == nil {
				db.Errorf("%s was executed", sql)
			}
		}
		job := newTableJob("todos")
		job.Where = "id) INTO OUTFILE '" + outfile + "' FIELDS TERMINATED BY ('"
		db.assertFailure(job, export.CodeQuery, "SQL syntax")
		exporttest.AssertEqual(db, db.runSQL(selectState), expectedState)
		if _, err := os.Stat(outfile); err == nil {
			db.Error("the server wrote a file")
		}
	})
}

func TestWarnings(t *testing.T) {
	forEachServer(t, createSequence, func(db database) {
		job := newQueryJob("SELECT n / 0 AS q FROM seq LIMIT 2")
		notices := exporttest.CollectNotices(&job)
		db.assertOutput(job, "q\n\n\n")
		exporttest.AssertEqual(db, notices.String(), "server warning: Division by 0\n")

		const concatenate = "SELECT LENGTH(GROUP_CONCAT(REPEAT('x', 200))) AS n FROM seq"
		db.assertFailure(newQueryJob(concatenate), export.CodeQuery, "group_concat_max_len")
		db.assertOutput(newQueryJob("SET group_concat_max_len = 3000000;"+concatenate), "n\n2009999\n")
		assignment := "SET @n = (" + concatenate + "); SELECT @n AS n"
		db.assertFailure(newQueryJob(assignment), export.CodeQuery, "group_concat_max_len")
		db.assertOutput(newQueryJob("SET group_concat_max_len = 3000000;"+assignment), "n\n2009999\n")
		db.assertFailure(newQueryJob("SELECT REPEAT('x', 1000000000)"), export.CodeQuery, "max_allowed_packet")
		if db.server == mariaDB {
			job := newQueryJob("WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM r WHERE n < 5000) " +
				"SELECT n FROM r")
			db.assertFailure(job, export.CodeQuery, "truncated the result", "max_recursive_iterations")
		}
	})
}

func TestWarnings_TruncationAfterOtherWarnings(t *testing.T) {
	forEachServer(t, createSequence, func(db database) {
		db.setGlobal("max_error_count", "1")
		job := newQueryJob("SELECT n, MAX(1 / (n = 100)), GROUP_CONCAT(REPEAT('x', IF(n = 100, 2000000, 1))) " +
			"FROM seq WHERE n <= 100 GROUP BY n")
		db.assertFailure(job, export.CodeQuery, "truncated a value")
		db.assertFailure(withURL(db.createUser("SELECT ON $.*"), job), export.CodeQuery,
			db.selectByServer("truncated a value", "lists only 1,"))
		job = newQueryJob("SELECT IF(n = 100, REPEAT('x', n * 10000000), 1 / 0) FROM seq WHERE n <= 100")
		db.assertFailure(job, export.CodeQuery, "max_allowed_packet")

		const division = "SELECT a.n / %s AS q FROM seq a, seq b WHERE b.n < 7"
		db.assertFailure(newQueryJob(fmt.Sprintf(division, "(b.n * 0)")), export.CodeQuery, "70000 warnings", "NULLIF")
		db.assertOutput(newQueryJob(fmt.Sprintf(division, "NULLIF(b.n * 0, 0)")), "q\n"+strings.Repeat("\n", 70000))
	})
}

func TestAsText_UnknownColumnFailsBeforeAnyTable(t *testing.T) {
	forEachServer(t, createTodos+"CREATE TABLE z (last INT INVISIBLE, n INT);", func(db database) {
		job := withURL(db.getURL(), export.Job{AllTables: true, AsText: []string{"last", "titel"}})
		_, err := job.Run(db.Context(), &hookedMemory{beforeFile: func(int) { db.Error("a table was read") }})
		assertError(db.T, err, export.CodeInvalidOption, `"titel"`)
	})
}
