package postgres_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/postgres"
	"github.com/millrace/millrace/internal/testserver"
)

var server *testserver.Postgres

func TestMain(m *testing.M) {
	var err error
	if server, err = testserver.StartPostgres("autovacuum=off"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer server.Stop()
	m.Run()
}

// createBigTables creates a table and a partitioned table, each of several splits.
const createBigTables = `
CREATE TABLE big (id int PRIMARY KEY, n int NOT NULL, at timestamptz, pad text);
INSERT INTO big SELECT g, 100, '2024-01-01'::timestamptz + g * interval '1 hour', repeat('x', 300)
	FROM generate_series(1, 40000) g;
CREATE TABLE by_range (id int, k int, pad text) PARTITION BY RANGE (k);
CREATE TABLE by_range_high PARTITION OF by_range FOR VALUES FROM (2) TO (3) PARTITION BY HASH (id);
CREATE TABLE by_range_high_0 PARTITION OF by_range_high FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE TABLE by_range_low (pad text, k int, id int);
ALTER TABLE by_range ATTACH PARTITION by_range_low FOR VALUES FROM (0) TO (2);
INSERT INTO by_range SELECT id, id % 3, pad FROM big;
ANALYZE;`

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newDatabase(script string) string { return server.URL(must(server.NewDatabase(script))) }

// The databases that no test changes.
var (
	getHardCasesName = sync.OnceValue(func() string {
		return must(server.NewDatabase(testserver.GetEdgeCaseSQL("postgres")))
	})
	getBigName = sync.OnceValue(func() string { return must(server.NewDatabase(createBigTables)) })
)

func getHardCasesURL() string { return server.URL(getHardCasesName()) }
func getBigURL() string       { return server.URL(getBigName()) }

func runPsql(t *testing.T, url, script string) string {
	t.Helper()
	out, err := testserver.RunPsql(url, script)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// copyCSV returns the server's own CSV.
func copyCSV(t *testing.T, url, query string) string {
	t.Helper()
	return runPsql(t, url, "SET max_parallel_workers_per_gather TO 0; COPY ("+query+") TO STDOUT (FORMAT csv, HEADER)")
}

func newTableJob(url, name string) export.Job {
	return export.Job{Source: postgres.URL(url), Tables: []string{name}, Jobs: 3}
}

func newQueryJob(url, sql string, params ...string) export.Job {
	return export.Job{Source: postgres.URL(url), Query: sql, Params: params}
}

func exportToString(t *testing.T, job export.Job) string {
	t.Helper()
	var out strings.Builder
	if _, err := job.Write(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func assertEqual(t *testing.T, actual, expected string) {
	t.Helper()
	exporttest.AssertEqual(t, actual, expected)
}

func assertContains(t *testing.T, text, expected string) {
	t.Helper()
	if !strings.Contains(text, expected) {
		t.Errorf("%q does not contain %q", text, expected)
	}
}

// assertMethod checks the method of the job's first table.
func assertMethod(t *testing.T, job export.Job, expected string) {
	t.Helper()
	assertContains(t, must(job.Describe(t.Context()))[0].Method, expected)
}

// requireError checks the code and text of a usage error, if code is CodeInvalidOption, or else of a source error.
func requireError(t *testing.T, err error, code export.Code, expectedText string) export.Error {
	t.Helper()
	class := export.ErrSource
	if code == export.CodeInvalidOption {
		class = export.ErrUsage
	}
	typed := exporttest.RequireError(t, err, class, code)
	assertContains(t, err.Error(), expectedText)
	return *typed
}

// requireFailure runs job, and passes its error to requireError.
func requireFailure(t *testing.T, job export.Job, code export.Code, expectedText string) export.Error {
	t.Helper()
	_, err := job.Run(t.Context(), new(exporttest.Memory))
	return requireError(t, err, code, expectedText)
}

// A hookedSource calls afterOpen when the snapshot has been taken and nothing has been planned.
type hookedSource struct {
	export.Source
	driver.Pinger
	afterOpen func()
}

func (s hookedSource) Open(ctx context.Context, request *driver.Request) (driver.Session, error) {
	session, err := s.Source.Open(ctx, request)
	if err == nil {
		s.afterOpen()
	}
	return session, err
}

// runAfterChange runs job, and calls change after the snapshot and before any table is planned.
func runAfterChange(t *testing.T, job export.Job, change func()) (*exporttest.Memory, error) {
	job.Source = hookedSource{Source: job.Source, Pinger: job.Source.(driver.Pinger), afterOpen: change}
	output := new(exporttest.Memory)
	_, err := job.Run(t.Context(), output)
	return output, err
}

// exportAfterChange returns the last file of runAfterChange.
func exportAfterChange(t *testing.T, job export.Job, change func()) string {
	t.Helper()
	output, err := runAfterChange(t, job, change)
	if err != nil {
		t.Fatal(err)
	}
	files := output.GetFiles()
	return files[len(files)-1].String()
}

// exportWithPause calls duringPause before the first write, when the readers
// have started and cannot get further than their read-ahead.
func exportWithPause(t *testing.T, job export.Job, duringPause func()) (string, error) {
	var output strings.Builder
	pause := sync.OnceFunc(duringPause)
	_, err := job.Write(t.Context(), exporttest.WriterFunc(func(p []byte) (int, error) {
		pause()
		return output.Write(p)
	}))
	return output.String(), err
}

func openConnection(t *testing.T, url string) *pgx.Conn {
	conn := must(pgx.Connect(t.Context(), url))
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// waitUntil polls until a query gives true.
func waitUntil(t *testing.T, url, condition string) {
	t.Helper()
	conn := openConnection(t, url)
	defer conn.Close(t.Context())
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		var isTrue bool
		if err := conn.QueryRow(t.Context(), "SELECT coalesce(("+condition+"), false)").Scan(&isTrue); err != nil {
			t.Fatal(err)
		}
		if isTrue {
			return
		}
	}
	t.Fatalf("timeout while waiting for %s", condition)
}

const fromExportBackends = "FROM pg_stat_activity WHERE application_name = 'millrace' AND datname = current_database()"
