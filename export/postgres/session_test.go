package postgres_test

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/export/postgres"
)

// openPlannedSession opens a session with two readers, applies selection to each table, and plans the first batch.
func openPlannedSession(
	t *testing.T, url string, request driver.Request, selection driver.Selection,
) (driver.Session, []*driver.Plan) {
	t.Helper()
	request.MaxReaders, request.Requirements.AcceptsTextEncoding = 2, true
	request.Notice, request.Logger = func(string) {}, slog.New(slog.DiscardHandler)
	request.Select = func(tables []driver.TableName, _ func(int) ([]string, error)) ([]driver.Selection, error) {
		return slices.Repeat([]driver.Selection{selection}, len(tables)), nil
	}
	session := must(postgres.URL(url).Open(t.Context(), &request))
	t.Cleanup(session.Close)
	return session, must(session.Plan(t.Context(), 0))
}

// assertNoOnlyScan checks that a small table with the single row 1 is read without
// ONLY. It checks the statement, because ONLY omits rows only if TimescaleDB is installed.
func assertNoOnlyScan(t *testing.T, url string, request driver.Request) {
	t.Helper()
	session, plans := openPlannedSession(t, url, request, driver.Selection{})
	queue := new(firstColumnQueue)
	for index := range plans[0].Splits.Count {
		queue.splits = append(queue.splits, plans[0].Splits.Get(index))
	}
	if err := must(session.PrepareRead(t.Context(), []int{0}, 1))(t.Context(), 0, queue); err != nil {
		t.Fatal(err)
	}
	if rowCount := strings.Count(queue.cells.String(), "\n"); rowCount != 1 {
		t.Errorf("%q has %d rows, expected 1", request.Tables, rowCount)
	}
	statement := runPsql(t, url, "SELECT query "+fromExportBackends+" ORDER BY backend_start DESC LIMIT 1")
	assertContains(t, statement, "SELECT * FROM")
	if strings.Contains(statement, "ONLY") {
		t.Errorf("%q is read with ONLY: %s", request.Tables, statement)
	}
}

// A failingQueue is a firstColumnQueue that rejects every batch.
type failingQueue struct{ firstColumnQueue }

func (*failingQueue) Send(_ int, batch record.Batch) error {
	batch.Buffer.Release()
	return errors.New("the batch is rejected")
}

func TestWorker_DoesNotResumeValueRange(t *testing.T) {
	request := driver.Request{Tables: []string{"v"}}
	session, plans := openPlannedSession(t, getSplitByURL(), request, driver.Selection{SplitBy: "id"})
	read := must(session.PrepareRead(t.Context(), []int{0}, 2))
	failing := new(failingQueue)
	failing.splits = []driver.Split{plans[0].Splits.Get(0)}
	if err := read(t.Context(), 1, failing); err == nil {
		t.Fatal("the first read did not fail")
	}
	retry := &firstColumnQueue{splits: []driver.Split{plans[0].Splits.Get(0)}}
	if err := read(t.Context(), 1, retry); err != nil || len(retry.splits) != 1 {
		t.Errorf("the retry returned %v and left %d splits, expected nil and 1", err, len(retry.splits))
	}
}

// buildIndexLockCount returns an expression for the number of locks on an index in the current database.
func buildIndexLockCount(index string) string {
	return "(SELECT count(*) FROM pg_locks WHERE relation = '" + index + "'::regclass AND " +
		"database = (SELECT oid FROM pg_database WHERE datname = current_database()))"
}

// If only a worker held the lock, a REINDEX could wait for that worker, and the leader for the REINDEX.
func TestIndexLocks_HeldByLeaderWithoutSavepoints(t *testing.T) {
	url := newDatabase(createSelectionTables + "CREATE INDEX events_index ON events_1 (n)")
	request := driver.Request{Tables: []string{"events"}, ExcludeTables: []string{"events_2"}}
	session, _ := openPlannedSession(t, url, request, driver.Selection{})
	must(session.PrepareRead(t.Context(), []int{0}, 2))
	waitUntil(t, url, buildIndexLockCount("events_index")+" = 1")
}

func TestIndexLocks_ReleasedByIdleWorker(t *testing.T) {
	url := newDatabase("CREATE TABLE a (n int PRIMARY KEY); CREATE TABLE b (n int PRIMARY KEY)")
	request := driver.Request{Tables: []string{"a", "b"}}
	session, _ := openPlannedSession(t, url, request, driver.Selection{Where: "n > 0"})
	for _, tables := range [][]int{{0, 1}, {0}} {
		read := must(session.PrepareRead(t.Context(), tables, 2))
		waitUntil(t, url, buildIndexLockCount("a_pkey")+" = 1")
		if err := read(t.Context(), 1, new(firstColumnQueue)); err != nil {
			t.Fatal(err)
		}
		waitUntil(t, url, buildIndexLockCount("a_pkey")+" = 2")
	}
}
