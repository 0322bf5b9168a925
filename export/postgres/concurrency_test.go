package postgres_test

import (
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/postgres"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/pool"
)

func TestSnapshot_SharedByReaders(t *testing.T) {
	pool.CheckLeaks(t)
	url := newDatabase(createBigTables + "ALTER TABLE big ALTER pad SET STORAGE PLAIN; " +
		"UPDATE big SET pad = repeat('x', 1500)")
	job, expected := newTableJob(url, "big"), copyCSV(t, url, "TABLE big")
	var actual strings.Builder
	waitForReaders := sync.OnceFunc(func() {
		waitUntil(t, url, "SELECT count(DISTINCT backend_xmin::text) = 1 AND count(*) FILTER (WHERE query LIKE "+
			"'%ctid%') = 3 "+fromExportBackends)
	})
	must(job.Write(t.Context(), exporttest.WriterFunc(func(p []byte) (int, error) {
		waitForReaders()
		if actual.Len() == 0 {
			runPsql(t, url, "DELETE FROM big WHERE id % 2 = 0; VACUUM big")
		}
		return actual.Write(p)
	})))
	assertEqual(t, actual.String(), expected)
}

const hasLockWaiter = "SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = " +
	"current_database()"

func TestSnapshot_QueuedAlterOrTruncate(t *testing.T) {
	url := newDatabase(createBigTables)
	for name, ddl := range map[string]string{
		"big": "ALTER TABLE big ALTER n TYPE bigint", "by_range": "TRUNCATE by_range_low",
	} {
		expected, conn, done := copyCSV(t, url, "TABLE "+name), openConnection(t, url), make(chan error)
		assertEqual(t, exportAfterChange(t, newTableJob(url, name), func() {
			go func() {
				_, err := conn.Exec(t.Context(), ddl)
				done <- err
			}()
			waitUntil(t, url, hasLockWaiter)
		}), expected)
		if err := <-done; err != nil {
			t.Error(err)
		}
	}
}

func TestSnapshot_RewriteBeforeLock(t *testing.T) {
	url := newDatabase(`
		CREATE TABLE plain AS SELECT 0 AS n; CREATE VIEW some_view AS TABLE plain;
			CREATE MATERIALIZED VIEW materialized AS TABLE plain;
		CREATE TABLE root (n int) PARTITION BY LIST (n); CREATE TABLE rest PARTITION OF root DEFAULT;
			CREATE TABLE one PARTITION OF root FOR VALUES IN (1);
		INSERT INTO root VALUES (1);
		CREATE ROLE one_column LOGIN; GRANT SELECT (n) ON plain TO one_column;`)
	for _, c := range []struct{ user, table, change string }{
		{"postgres", "plain", "TRUNCATE plain; INSERT INTO plain VALUES (1)"},
		{"one_column", "plain", "TRUNCATE plain; INSERT INTO plain VALUES (2)"},
		{"postgres", "some_view", "TRUNCATE plain; INSERT INTO plain VALUES (3)"},
		{"postgres", "materialized", "REFRESH MATERIALIZED VIEW materialized"},
		{"postgres", "root", "TRUNCATE rest; INSERT INTO rest VALUES (4)"},
		{"postgres", "root", "ALTER TABLE root DETACH PARTITION one; INSERT INTO root VALUES (1)"},
		{"postgres", "plain", "DROP TABLE plain CASCADE; CREATE TABLE plain AS SELECT 5 AS n"},
	} {
		conn, done := openConnection(t, url), make(chan error)
		must(conn.Exec(t.Context(), "BEGIN; "+c.change))
		var actual strings.Builder
		go func() {
			_, err := newTableJob(url+"&user="+c.user, c.table).Write(t.Context(), &actual)
			done <- err
		}()
		waitUntil(t, url, hasLockWaiter)
		must(conn.Exec(t.Context(), "COMMIT"))
		if err := <-done; err != nil {
			t.Fatalf("%s: %v", c.change, err)
		}
		assertEqual(t, actual.String(), copyCSV(t, url, "TABLE "+c.table))
	}
}

func TestSnapshot_PartitionAttached(t *testing.T) {
	url := newDatabase(createBigTables + `
		CREATE TABLE late AS SELECT 0 AS id, 9 AS k, 'late' AS pad;
		CREATE ROLE via_parent LOGIN; GRANT SELECT ON by_range TO via_parent;
		CREATE ROLE by_column LOGIN; GRANT SELECT (id, k, pad) ON by_range TO by_column;`)
	expected := copyCSV(t, url, "TABLE by_range")
	attach := func() { runPsql(t, url, "ALTER TABLE by_range ATTACH PARTITION late FOR VALUES FROM (9) TO (10)") }
	for _, user := range []string{"postgres", "via_parent"} {
		assertEqual(t, exportAfterChange(t, newTableJob(url+"&user="+user, "by_range"), attach), expected)
		runPsql(t, url, "ALTER TABLE by_range DETACH PARTITION late")
	}
	assertEqual(t, exportToString(t, newTableJob(url+"&user=by_column", "by_range")), expected)
	_, err := runAfterChange(t, newTableJob(url+"&user=by_column", "by_range"), attach)
	requireError(t, err, export.CodeConcurrentChange, "was attached")
}

func TestSnapshot_SeveralTables(t *testing.T) {
	url := newDatabase(createBigTables)
	job, expected := newTableJob(url, "big"), copyCSV(t, url, "TABLE by_range")
	job.Tables = append(job.Tables, "by_range")
	assertEqual(t, exportAfterChange(t, job, func() { runPsql(t, url, "DELETE FROM by_range") }), expected)
}

func TestRowSecurity_Partitions(t *testing.T) {
	url := newDatabase(createBigTables + `
		CREATE TABLE listed (LIKE by_range) PARTITION BY LIST (k);
		CREATE TABLE listed_rest PARTITION OF listed DEFAULT;
			CREATE TABLE listed_1 PARTITION OF listed FOR VALUES IN (1);
		INSERT INTO listed TABLE by_range;
		CREATE ROLE tenant LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO tenant;
		ALTER TABLE big ENABLE ROW LEVEL SECURITY; CREATE POLICY some_rows ON big USING (id % 5 = 0);
		ALTER TABLE by_range ENABLE ROW LEVEL SECURITY;
			CREATE POLICY some_rows ON by_range USING (id % 5 = 0 AND current_user = 'tenant');
		ALTER TABLE listed ENABLE ROW LEVEL SECURITY; CREATE POLICY some_rows ON listed USING (id % 5 = 0);
		ALTER TABLE listed_1 ENABLE ROW LEVEL SECURITY;`)
	for name, method := range map[string]string{"big": "ranges", "listed": "ranges", "by_range": "serial scan"} {
		job := newTableJob(url+"&user=tenant", name)
		assertMethod(t, job, method)
		assertEqual(t, exportToString(t, job), copyCSV(t, url, "SELECT * FROM "+name+" WHERE id % 5 = 0"))
	}
}

// With a pool of one, the workers' statements wait in PgBouncer until the leader
// ends. If a worker has disconnected by then, PgBouncer discards the server connection.
func TestPgBouncer_ServerConnectionIsReused(t *testing.T) {
	expected := copyCSV(t, getBigURL()+"&options=-cTimeZone%3DAsia/Tokyo", "TABLE big")
	for _, poolSize := range []int{1, 3} {
		bouncer := must(server.StartPgBouncer(poolSize))
		t.Cleanup(bouncer.Stop)
		url := bouncer.URL(getBigName())
		const selectState = "SELECT pg_backend_pid(); " + selectAllSettings
		before := runPsql(t, url, selectState)
		job := newTableJob(url, "big")
		job.TimeZone = "Asia/Tokyo"
		assertEqual(t, exportToString(t, job), expected)
		if poolSize == 1 {
			assertEqual(t, runPsql(t, url, selectState), before)
		}
	}
}

func TestBackpressure_BlocksServer(t *testing.T) {
	goroutines := runtime.NumGoroutine()
	errWriteLimit := errors.New("write limit reached")
	checkMemory := sync.OnceFunc(func() {
		// Of its 5 GiB, the server can send only what the budget and the socket hold.
		for range 3 {
			waitUntil(t, getHardCasesURL(), "SELECT bool_or(wait_event = 'ClientWrite') "+fromExportBackends)
			time.Sleep(300 * time.Millisecond)
		}
		var heap runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&heap)
		if heap.HeapAlloc > 64<<20 {
			t.Errorf("%d MiB are allocated", heap.HeapAlloc>>20)
		}
	})
	written := 0
	job := newTableJob(getHardCasesURL(), "huge_rows")
	_, err := job.Write(t.Context(), exporttest.WriterFunc(func(p []byte) (int, error) {
		checkMemory()
		if written > 100<<20 {
			return 0, errWriteLimit
		}
		written += len(p)
		return len(p), nil
	}))
	if !errors.Is(err, errWriteLimit) || !errors.Is(err, export.ErrDestination) {
		t.Errorf("unexpected error: %v", err)
	}
	waitUntil(t, getHardCasesURL(), "SELECT count(*) = 0 "+fromExportBackends)
	deadline := time.Now().Add(time.Minute)
	for runtime.NumGoroutine() > goroutines {
		time.Sleep(10 * time.Millisecond)
		if time.Now().After(deadline) {
			t.Fatalf("%d goroutines, from %d", runtime.NumGoroutine(), goroutines)
		}
	}
}

func TestShard_SingleTable(t *testing.T) {
	url := newDatabase(createBigTables + "CREATE VIEW some_view AS TABLE big")
	shardCounts := []int{3}
	if testserver.IsFull {
		shardCounts = append(shardCounts, 11)
	}
	for _, name := range []string{"big", "by_range", "some_view"} {
		expected := runPsql(t, url, "COPY (TABLE "+name+") TO STDOUT (FORMAT csv)")
		snapshot := must(postgres.Hold(t.Context(), url, name, time.Minute))
		newShardJob := func(i, n int) export.Job {
			return export.Job{Source: postgres.Shard(url, snapshot.Token(), i, n), Format: export.CSV{NoHeader: true}}
		}
		for _, n := range shardCounts {
			var actual strings.Builder
			for i := range n {
				runPsql(t, url, "INSERT INTO big SELECT max(id) + generate_series(1, 500), 1, now(), repeat('y', "+
					"300) FROM big; UPDATE by_range SET k = 2 - k WHERE id < 99")
				actual.WriteString(exportToString(t, newShardJob(i, n)))
			}
			assertEqual(t, actual.String(), expected)
		}
		requireFailure(t, newShardJob(3, 3), export.CodeInvalidOption, "count from 0")
		snapshot.Close()
		requireFailure(t, newShardJob(0, 3), export.CodeNotFound, "no longer held")
	}
	requireFailure(t, export.Job{Source: postgres.Shard(url, "e30", 0, 1)}, export.CodeInvalidOption, "incomplete")
}

func TestHold_TimeoutAndLoss(t *testing.T) {
	url := newDatabase("CREATE TABLE t ()")
	brief := must(postgres.Hold(t.Context(), url, "t", 50*time.Millisecond))
	if err := brief.Wait(t.Context()); err != nil {
		t.Error(err)
	}
	brief.Close()
	long := must(postgres.Hold(t.Context(), url, "t", time.Hour))
	defer long.Close()
	runPsql(t, url, "SELECT pg_terminate_backend(pid) "+fromExportBackends)
	if err := long.Wait(t.Context()); !errors.Is(err, export.ErrSource) {
		t.Errorf("unexpected error: %v", err)
	}
}
