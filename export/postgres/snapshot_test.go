package postgres_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/postgres"
)

// exportBehindLock commits change once job, which starts after change has taken its locks, waits for one.
func exportBehindLock(t *testing.T, url string, job export.Job, change string) (string, error) {
	t.Helper()
	conn, done := openConnection(t, url), make(chan error)
	must(conn.Exec(t.Context(), "BEGIN; "+change))
	var out exporttest.Memory
	go func() {
		_, err := job.Run(t.Context(), &out)
		done <- err
	}()
	waitUntil(t, url, hasLockWaiter)
	must(conn.Exec(t.Context(), "COMMIT"))
	err := <-done
	return out.String(), err
}

func TestSnapshot_SchemaRenamed(t *testing.T) {
	url := newDatabase(`CREATE SCHEMA live; CREATE SCHEMA next;` + strings.Repeat(`
		SET search_path TO live;
		CREATE TABLE large AS SELECT g, repeat('x', 1500) AS pad FROM generate_series(1, 4000) g;
		CREATE TABLE small AS SELECT 1 AS g; CREATE VIEW some_view AS TABLE small; CREATE TABLE no_columns ();
		CREATE TABLE root (LIKE large) PARTITION BY LIST (g); CREATE TABLE rest PARTITION OF root DEFAULT;
			INSERT INTO root TABLE large;
		`+swapSchemas, 2))
	for _, name := range []string{"large", "small", "some_view", "no_columns", "root"} {
		job := newTableJob(url, "live."+name)
		_, err := runAfterChange(t, job, func() { runPsql(t, url, swapSchemas) })
		requireError(t, err, export.CodeConcurrentChange, "renamed after the snapshot")

		_, err = runAfterChange(t, job, func() { runPsql(t, url, "ALTER SCHEMA live RENAME TO old") })
		requireError(t, err, export.CodeConcurrentChange, "renamed after the snapshot")
		runPsql(t, url, "ALTER SCHEMA old RENAME TO live")
	}

	snapshot := must(postgres.Hold(t.Context(), url, "live.small", time.Minute))
	defer snapshot.Close()
	runPsql(t, url, swapSchemas)
	shard := export.Job{Source: postgres.Shard(url, snapshot.Token(), 0, 1)}
	if err := requireFailure(t, shard, export.CodeConcurrentChange, "renamed"); err.Retryable {
		t.Error("the error is retryable, although the token cannot be used again")
	}
}

const swapSchemas = "ALTER SCHEMA live RENAME TO old; ALTER SCHEMA next RENAME TO live; " +
	"ALTER SCHEMA old RENAME TO next;"

func TestSnapshot_TablesSwappedBeforeLock(t *testing.T) {
	url := newDatabase("CREATE TABLE a AS SELECT 'first' AS s; CREATE TABLE b AS SELECT 'second' AS s")
	const swap = "ALTER TABLE a RENAME TO c; ALTER TABLE b RENAME TO a; ALTER TABLE c RENAME TO b"
	assertEqual(t, must(exportBehindLock(t, url, newTableJob(url, "a"), swap)), "# public.a\ns\nsecond\n")
	assertEqual(t, must(exportBehindLock(t, url, newAllTablesJob(url), swap)),
		"# public.a\ns\nfirst\n# public.b\ns\nsecond\n")
}

func TestSnapshot_DependencyTruncatedBeforeLock(t *testing.T) {
	url := newDatabase(`
		CREATE TABLE t AS SELECT 1 AS n; CREATE TABLE other ();
		CREATE TABLE allowed (n int) PARTITION BY LIST (n); CREATE TABLE rest PARTITION OF allowed DEFAULT;
			INSERT INTO allowed VALUES (1);
		CREATE FUNCTION read_allowed() RETURNS SETOF int LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE allowed; END';
		CREATE VIEW by_function AS SELECT * FROM read_allowed();
		CREATE ROLE member LOGIN; GRANT SELECT ON t, allowed TO member;
		ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY listed ON t USING (n IN (TABLE allowed));`)
	const reload = "TRUNCATE rest; INSERT INTO rest VALUES (1)"
	withCondition := newTableJob(url, "t")
	withCondition.Where = "n IN (TABLE allowed)"
	serializable := url + "&default_transaction_isolation=serializable"
	withRule := export.Job{Source: withCondition.Source, Tables: []string{"other", "t"}}
	withRule.Rules = []export.TableRule{{Table: "t", Where: withCondition.Where}}
	for _, job := range []export.Job{
		withCondition, withRule, newTableJob(url+"&user=member", "t"),
		newQueryJob(url, "TABLE allowed"), newQueryJob(serializable, "TABLE allowed"),
	} {
		actual, err := exportBehindLock(t, url, job, reload)
		if err != nil || !strings.HasSuffix(actual, "\nn\n1\n") {
			t.Errorf("%v %s: actual %q, %v", job.Tables, job.Query, actual, err)
		}
	}
	for _, job := range []export.Job{newQueryJob(url, "SELECT read_allowed()"), newTableJob(url, "by_function")} {
		_, err := exportBehindLock(t, url, job, reload)
		requireError(t, err, export.CodeConcurrentChange, "truncated")
	}
}

// A table whose access method is not heap substitutes for one of Citus: the
// statement that reads it must have no filter on system columns.
func TestPlan_CustomStorageHasNoSystemColumnFilter(t *testing.T) {
	url := newDatabase(`
		CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;
		CREATE TABLE plain USING other AS SELECT g, repeat('x', 1500) AS pad FROM generate_series(1, 4000) g;
		CREATE TABLE root (LIKE plain) PARTITION BY RANGE (g);
		CREATE TABLE rest PARTITION OF root FOR VALUES FROM (1) TO (MAXVALUE) USING other;
		INSERT INTO root TABLE plain; CREATE TABLE late AS SELECT 0 AS g, '' AS pad;`)
	for _, name := range []string{"plain", "root"} {
		job := newTableJob(url, name)
		assertMethod(t, job, "access method")
		job.Where = "current_query() !~ ('table' || 'oid|c' || 'tid')"
		assertEqual(t, exportToString(t, job), copyCSV(t, url, "TABLE "+name))
	}
	expected := copyCSV(t, url, "TABLE root")
	assertEqual(t, exportAfterChange(t, newTableJob(url, "root"), func() {
		runPsql(t, url, "CREATE TABLE newer AS SELECT -1 AS g, '' AS pad; "+
			"ALTER TABLE root ATTACH PARTITION newer FOR VALUES FROM (-1) TO (0)")
	}), expected)
	_, err := runAfterChange(t, newTableJob(url, "root"), func() {
		runPsql(t, url, "ALTER TABLE root ATTACH PARTITION late FOR VALUES FROM (0) TO (1)")
	})
	requireError(t, err, export.CodeConcurrentChange, "was attached")
}

func TestQuery_SnapshotID(t *testing.T) {
	url := newDatabase("CREATE TABLE t ()")
	out := exporttest.Memory{OnBegin: func() { runPsql(t, url, "INSERT INTO t DEFAULT VALUES") }}
	result := must(newQueryJob(url, "SELECT txid_current_snapshot() AS s, count(*) FROM t").Run(t.Context(), &out))
	assertEqual(t, out.GetFiles()[0].String(), "s,count\n"+quoteIfNeeded(result.Snapshot)+",0\n")
	assertEqual(t, exportToString(t, newQueryJob(url+"&default_transaction_isolation=serializable",
		"SHOW transaction_isolation")), "transaction_isolation\nserializable\n")

	conn := openConnection(t, url)
	must(conn.Exec(t.Context(), "BEGIN"))
	result = must(export.Job{Source: postgres.Conn(conn), Query: "SELECT 1"}.Write(t.Context(), io.Discard))
	if result.Snapshot != "" {
		t.Errorf("a READ COMMITTED transaction has the snapshot %s", result.Snapshot)
	}
}

func quoteIfNeeded(field string) string {
	if strings.Contains(field, ",") {
		return `"` + field + `"`
	}
	return field
}
