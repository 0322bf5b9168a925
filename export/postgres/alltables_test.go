package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/postgres"
)

func newAllTablesJob(url string, schemas ...string) export.Job {
	return export.Job{Source: postgres.URL(url), AllTables: true, Schemas: schemas, Jobs: 3}
}

// exportToMemory returns each table's name and file.
func exportToMemory(t *testing.T, job export.Job) string {
	t.Helper()
	var out exporttest.Memory
	if _, err := job.Run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestAllTables_EachRowOnce(t *testing.T) {
	url := newDatabase(`
		CREATE SCHEMA "Other";
		CREATE TABLE parent (k int); CREATE TABLE child (extra text) INHERITS (parent);
		CREATE TABLE root (k int) PARTITION BY LIST (k);
		CREATE TABLE one PARTITION OF root FOR VALUES IN (1);
			CREATE TABLE "Other".two PARTITION OF root FOR VALUES IN (2);
		CREATE VIEW some_view AS TABLE root;
		INSERT INTO parent VALUES (1); INSERT INTO child VALUES (2, 'x'); INSERT INTO root VALUES (1), (2);`)
	for schemas, expected := range map[string]string{
		"":        "# public.child\nk,extra\n2,x\n# public.parent\nk\n1\n# public.root\nk\n1\n2\n",
		`"Other"`: "# Other.two\nk\n2\n",
		"Other":   "# Other.two\nk\n2\n",
	} {
		assertEqual(t, exportToMemory(t, newAllTablesJob(url, strings.Fields(schemas)...)), expected)
	}
	requireFailure(t, newAllTablesJob(url, "other"), export.CodeNotFound, `schema "other" does not exist`)
}

func TestAllTables_ChildrenOutsideSchemas(t *testing.T) {
	url := newDatabase(`
		CREATE SCHEMA arch; CREATE SCHEMA deep;
		CREATE TABLE ev (k int); INSERT INTO ev VALUES (1);
		CREATE TABLE arch.ev_2026 (extra text) INHERITS (ev); INSERT INTO arch.ev_2026 VALUES (2, 'x');
		CREATE TABLE near () INHERITS (arch.ev_2026); INSERT INTO near VALUES (3, 'y');
		CREATE TABLE deep.diamond () INHERITS (near, ev); INSERT INTO deep.diamond VALUES (4, 'z');
		CREATE ROLE columns_only LOGIN; GRANT SELECT (k) ON ev TO columns_only; GRANT SELECT ON near TO columns_only;`)
	job := newAllTablesJob(url, "public")
	notices := exporttest.CollectNotices(&job)
	assertEqual(t, exportToMemory(t, job), "# public.ev\nk\n1\n2\n# public.near\nk,extra\n3,y\n4,z\n")
	if !strings.Contains(notices.String(), "arch.ev_2026 in public.ev, deep.diamond in public.near") {
		t.Errorf("notices: %s", notices)
	}
	assertEqual(t, exportToMemory(t, newAllTablesJob(url)),
		"# arch.ev_2026\nk,extra\n2,x\n# deep.diamond\nk,extra\n4,z\n# public.ev\nk\n1\n# public.near\nk,extra\n3,y\n")
	requireFailure(t, newAllTablesJob(url+"&user=columns_only", "public"), export.CodeUnsupported, "table public.ev")
}

func TestAllTables_LargeChildOutsideSchemas(t *testing.T) {
	url := newDatabase(`
		CREATE SCHEMA arch; CREATE TABLE ev (id int, pad text);
		CREATE TABLE arch.old () INHERITS (ev); CREATE TABLE recent () INHERITS (ev);
		INSERT INTO arch.old SELECT g, repeat('x', 300) FROM generate_series(1, 30000) g;
			INSERT INTO recent VALUES (0, '');`)
	assertMethod(t, newAllTablesJob(url, "public"), "ranges")
	assertEqual(t, exportToMemory(t, newAllTablesJob(url, "public")),
		"# public.ev\n"+copyCSV(t, url, "TABLE arch.old")+"# public.recent\n"+copyCSV(t, url, "TABLE recent"))
}

// The schemas, the catalog table and the inheritance are TimescaleDB's, without the extension.
func TestAllTables_Hypertable(t *testing.T) {
	url := newDatabase(`
		CREATE SCHEMA _timescaledb_catalog; CREATE SCHEMA _timescaledb_internal;
		CREATE TABLE _timescaledb_catalog.hypertable (schema_name name, table_name name);
		INSERT INTO _timescaledb_catalog.hypertable VALUES ('public', 'metrics');
		CREATE TABLE metrics (k int);
		CREATE TABLE _timescaledb_internal._hyper_1_1_chunk () INHERITS (metrics);
		CREATE TABLE _timescaledb_internal._hyper_1_2_chunk () INHERITS (metrics);
		CREATE TABLE _timescaledb_internal.compress_hyper_2_3_chunk (k bytea);
		INSERT INTO _timescaledb_internal._hyper_1_1_chunk VALUES (1);
			INSERT INTO _timescaledb_internal._hyper_1_2_chunk VALUES (2);`)
	const metrics = "# public.metrics\nk\n1\n2\n"
	assertEqual(t, exportToMemory(t, newAllTablesJob(url, "public")), metrics)
	assertEqual(t, exportToMemory(t, newAllTablesJob(url)),
		"# _timescaledb_catalog.hypertable\nschema_name,table_name\npublic,metrics\n"+metrics)

	const chunk = "_timescaledb_internal._hyper_1_1_chunk"
	for _, request := range []driver.Request{
		{Tables: []string{chunk}},
		{Tables: []string{chunk + "*"}},
		{Tables: []string{"metrics"}, ExcludeTables: []string{"*._hyper_1_2_chunk"}},
	} {
		assertNoOnlyScan(t, url, request)
	}
}

func TestAllTables_PendingDetach(t *testing.T) {
	url := newDatabase(`
		CREATE TABLE root (k int) PARTITION BY LIST (k);
		CREATE TABLE one PARTITION OF root FOR VALUES IN (1); CREATE TABLE two PARTITION OF root FOR VALUES IN (2);
		INSERT INTO root VALUES (1), (2);`)
	reader, detacher := openConnection(t, url), openConnection(t, url)
	must(reader.Exec(t.Context(), "BEGIN; TABLE root"))
	done := make(chan error)
	go func() {
		_, err := detacher.Exec(t.Context(), "ALTER TABLE root DETACH PARTITION two CONCURRENTLY")
		done <- err
	}()
	waitUntil(t, url, hasLockWaiter)
	runPsql(t, url, fmt.Sprintf("SELECT pg_cancel_backend(%d)", detacher.PgConn().PID()))
	if err := <-done; err == nil {
		t.Fatal("the detach was not interrupted")
	}
	must(reader.Exec(t.Context(), "COMMIT"))
	assertEqual(t, runPsql(t, url, "SELECT count(*) FROM pg_inherits WHERE inhdetachpending"), "1\n")
	assertEqual(t, exportToMemory(t, newAllTablesJob(url)), "# public.root\nk\n1\n# public.two\nk\n2\n")
}

func TestAllTables_OmittedRelationsNotice(t *testing.T) {
	job := newAllTablesJob(newDatabase(`CREATE TABLE t (); CREATE MATERIALIZED VIEW totals AS SELECT 1;
		CREATE FOREIGN DATA WRAPPER none; CREATE SERVER elsewhere FOREIGN DATA WRAPPER none;
			CREATE FOREIGN TABLE remote () SERVER elsewhere;`))
	notices := exporttest.CollectNotices(&job)
	exportToMemory(t, job)
	assertEqual(t, notices.String(), "Job.AllTables omits materialized views and foreign tables: public.remote, "+
		"public.totals\n")
}

func TestAllTables_TableDroppedBeforeLock(t *testing.T) {
	url := newDatabase("CREATE TABLE dropped (); CREATE TABLE remaining AS SELECT 1 AS n")
	actual, err := exportBehindLock(t, url, newAllTablesJob(url), "DROP TABLE dropped")
	if err != nil {
		t.Fatal(err)
	}
	assertEqual(t, actual, "# public.remaining\nn\n1\n")
}

// The server's default lock table holds 5,000 tables but not their indexes too.
// This counts the locks of a smaller database, at the last table.
func TestAllTables_IndexLocksAreReleased(t *testing.T) {
	const tableCount = 30
	var script strings.Builder
	for i := range tableCount {
		fmt.Fprintf(&script, `CREATE TABLE t%d (a int PRIMARY KEY, b int UNIQUE, c int UNIQUE);
			CREATE TABLE p%[1]d (a int PRIMARY KEY) PARTITION BY HASH (a);
			CREATE TABLE p%[1]d_0 PARTITION OF p%[1]d FOR VALUES WITH (MODULUS 1, REMAINDER 0);`, i)
	}
	url := newDatabase(script.String() + "CREATE TABLE z ()")
	countLocks := func() string {
		return runPsql(t, url, `SELECT count(*) FILTER (WHERE relkind IN ('r', 'p')),
			count(*) FILTER (WHERE relkind IN ('i', 'I'))
			FROM pg_locks JOIN pg_class c ON c.oid = relation WHERE relnamespace = 'public'::regnamespace
				AND pid IN (SELECT pid `+fromExportBackends+")")
	}
	var atStart, atEnd string
	job := newAllTablesJob(url)
	job.Jobs = 1
	job.Progress = func(p export.Progress) {
		if p.Table.Name == "z" {
			atEnd = countLocks()
		}
	}
	exportAfterChange(t, job, func() { atStart = countLocks() })
	expected := fmt.Sprintf("%d|0\n", 3*tableCount+1)
	assertEqual(t, atStart+atEnd, expected+expected)
}

func TestRowSecurity_MustBeAccepted(t *testing.T) {
	url := newDatabase(`
		CREATE TABLE open AS SELECT 1 AS n; CREATE TABLE secured AS SELECT generate_series(1, 3) AS n;
		ALTER TABLE secured ENABLE ROW LEVEL SECURITY; CREATE POLICY some_rows ON secured USING (n = 2);
		CREATE ROLE restricted LOGIN; GRANT SELECT ON open, secured TO restricted;`)
	assertEqual(t, exportToMemory(t, newAllTablesJob(url)), "# public.open\nn\n1\n# public.secured\nn\n1\n2\n3\n")

	job := newAllTablesJob(url + "&user=restricted")
	requireFailure(t, job, export.CodeRowSecurity, "public.secured")
	job.RowSecurity = true
	result := must(job.Run(t.Context(), new(exporttest.Memory)))
	if result.Tables[0].RowSecurity || !result.Tables[1].RowSecurity || result.Rows != 2 {
		t.Errorf("actual %+v", result)
	}

	job = newTableJob(url+"&user=restricted", "secured")
	notices := exporttest.CollectNotices(&job)
	assertEqual(t, exportToString(t, job), "n\n2\n")
	if !strings.Contains(notices.String(), "row security may hide rows of public.secured") {
		t.Errorf("notices: %s", notices)
	}
}
