//go:build full

package postgres_test

import (
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
)

func TestSnapshot_ConcurrentWrites(t *testing.T) {
	url := newDatabase(createBigTables)
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	// Every transaction keeps the set of ids and the sum of n.
	for _, change := range []func(a, b int) string{
		func(a, b int) string {
			return fmt.Sprintf("UPDATE big SET n = n + 7 WHERE id = %d; UPDATE big SET n = n - 7 WHERE id = %d",
				2*a, 2*b)
		},
		func(a, _ int) string {
			return fmt.Sprintf("DELETE FROM big WHERE id = %d; INSERT INTO big VALUES (%[1]d, 100, now(), 'again')",
				2*a-1)
		},
		func(int, int) string { return "VACUUM big" },
	} {
		conn, random := openConnection(t, url), rand.New(rand.NewPCG(1, 2))
		writers.Go(func() {
			for ctx.Err() == nil {
				sql := change(1+random.IntN(20000), 1+random.IntN(20000))
				if _, err := conn.Exec(context.Background(), sql); err != nil {
					t.Error(err)
					return
				}
				time.Sleep(time.Millisecond)
			}
		})
	}
	job := newTableJob(url, "big")
	job.Columns = []string{"id", "n"}
	for range 5 {
		ids, sum := map[string]bool{}, 0
		rows := must(csv.NewReader(strings.NewReader(exportToString(t, job))).ReadAll())[1:]
		for _, row := range rows {
			ids[row[0]] = true
			sum += must(strconv.Atoi(row[1]))
		}
		if len(rows) != 40000 || len(ids) != 40000 || sum != 4000000 {
			t.Fatalf("%d rows, %d ids, sum %d", len(rows), len(ids), sum)
		}
	}
}

func TestPrivileges_RestrictedRoles(t *testing.T) {
	url := newDatabase(createBigTables + `
		CREATE ROLE one_connection LOGIN CONNECTION LIMIT 1;
			GRANT SELECT ON ALL TABLES IN SCHEMA public TO one_connection;
		CREATE ROLE columnar LOGIN; GRANT SELECT (id, n, at, pad) ON big TO columnar;
			GRANT SELECT (id, k, pad) ON by_range TO columnar;`)
	for _, name := range []string{"big", "by_range"} {
		expected := copyCSV(t, url, "TABLE "+name)
		for _, user := range []string{"one_connection", "columnar"} {
			waitUntil(t, url, "SELECT count(*) = 0 "+fromExportBackends)
			assertEqual(t, exportToString(t, newTableJob(url+"&user="+user, name)), expected)
		}
	}
}

func TestStandby_ExportAndConflict(t *testing.T) {
	name := must(server.NewDatabase(createBigTables +
		"ALTER TABLE big ALTER pad SET STORAGE PLAIN; UPDATE big SET pad = repeat('x', 2000)"))
	standby := must(server.StartStandby("max_standby_streaming_delay=0"))
	defer standby.Stop()
	job := newTableJob(standby.URL(name), "by_range")
	assertMethod(t, job, "3 connections")
	assertEqual(t, exportToString(t, job), copyCSV(t, server.URL(name), "TABLE by_range"))

	assertStandbyHint := func(url string, duringPause func()) {
		t.Helper()
		job := newTableJob(url, "big")
		job.Jobs = 1
		_, err := exportWithPause(t, job, duringPause)
		if !export.IsRetryable(err) || !strings.Contains(err.Error(), "standby") {
			t.Errorf("unexpected error: %v", err)
		}
	}
	proxy, proxyURL := startProxy(t, standby, name)
	assertStandbyHint(proxyURL, proxy.Stop)
	assertStandbyHint(standby.URL(name), func() {
		runPsql(t, server.URL(name), "TRUNCATE big; CREATE TABLE marker ()")
		waitUntil(t, standby.URL(name), "SELECT to_regclass('marker') IS NOT NULL")
	})
}

func TestWatchdog_SlowExport(t *testing.T) {
	// A ping must succeed within stallTimeout even on a loaded machine, and delay must span two.
	const stallTimeout, delay = 2 * time.Second, 7 * time.Second
	exporttest.SetStallTimeout(t, stallTimeout)
	bouncer := must(server.StartPgBouncer(1))
	defer bouncer.Stop()
	lockedURL := newDatabase("CREATE TABLE t ()")
	holder := openConnection(t, lockedURL)
	must(holder.Exec(t.Context(), "BEGIN; LOCK t"))
	sleepOnce := sync.OnceFunc(func() { time.Sleep(delay) })
	slowConsumer := exporttest.WriterFunc(func(p []byte) (int, error) {
		sleepOnce()
		return len(p), nil
	})
	sleep := "SELECT pg_sleep(" + strconv.FormatFloat(delay.Seconds(), 'f', 1, 64) + ")"

	var exports sync.WaitGroup
	for name, c := range map[string]struct {
		job export.Job
		out io.Writer
	}{
		"query":       {newQueryJob(getBigURL(), sleep), io.Discard},
		"full pooler": {newQueryJob(bouncer.URL(getBigName()), sleep), io.Discard},
		"lock":        {newTableJob(lockedURL, "t"), io.Discard},
		"consumer":    {newQueryJob(getBigURL(), "SELECT * FROM big, generate_series(1, 3)"), slowConsumer},
	} {
		exports.Go(func() {
			if _, err := c.job.Write(t.Context(), c.out); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
	time.Sleep(delay)
	must(holder.Exec(t.Context(), "COMMIT"))
	exports.Wait()
}

func TestSnapshot_SchemaRenamedBetweenRanges(t *testing.T) {
	url := newDatabase(`CREATE SCHEMA live; CREATE TABLE live.t AS SELECT g, repeat('x', 1500) AS pad
		FROM generate_series(1, 40000) g`)
	job := newTableJob(url, "live.t")
	job.Jobs = 1
	_, err := exportWithPause(t, job, func() {
		runPsql(t, url, "BEGIN; ALTER SCHEMA live RENAME TO old; CREATE SCHEMA live; "+
			"CREATE TABLE live.t (LIKE old.t); COMMIT")
	})
	requireError(t, err, export.CodeConcurrentChange, "renamed after the snapshot")
}

func TestSnapshot_PartitionSchemaRenamed(t *testing.T) {
	url := newDatabase(createBigTables + "CREATE SCHEMA parts; ALTER TABLE by_range_low SET SCHEMA parts")
	expected := copyCSV(t, url, "TABLE by_range")
	renameSchema := func() { runPsql(t, url, "ALTER SCHEMA parts RENAME TO moved") }
	assertEqual(t, exportAfterChange(t, newTableJob(url, "by_range"), renameSchema), expected)
}

func TestPrivileges_PartitionSchemaWithoutUsage(t *testing.T) {
	url := newDatabase(createBigTables + `CREATE SCHEMA parts; ALTER TABLE by_range_low SET SCHEMA parts;
		CREATE ROLE no_usage LOGIN; GRANT SELECT ON by_range, by_range_high_0, parts.by_range_low TO no_usage`)
	assertEqual(t, exportToString(t, newTableJob(url+"&user=no_usage", "by_range")), copyCSV(t, url, "TABLE by_range"))
}
