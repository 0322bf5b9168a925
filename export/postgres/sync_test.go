package postgres_test

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/export/postgres"
)

const stableSplitSize = 3 << 20

// openSyncSession opens and plans one table. The caller closes the session.
func openSyncSession(t *testing.T, url, table string, selection driver.Selection) (driver.SyncSession, *driver.Plan) {
	t.Helper()
	session, err := postgres.URL(url).Open(t.Context(), &driver.Request{
		Tables: []string{table}, MaxReaders: 2, IsSync: true, RowSecurity: true,
		Requirements: driver.Requirements{AcceptsTextEncoding: true},
		Notice:       func(string) {}, Logger: slog.New(slog.DiscardHandler),
		Select: func([]driver.TableName, func(int) ([]string, error)) ([]driver.Selection, error) {
			return []driver.Selection{selection}, nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return session.(driver.SyncSession), must(session.Plan(t.Context(), 0))[0]
}

// A syncState is the stable splits of a table, and their fingerprints.
type syncState struct {
	splits       []driver.Split
	fingerprints []string
}

func loadSyncState(t *testing.T, url, table string, selection driver.Selection, previous syncState) (state syncState) {
	t.Helper()
	session, _ := openSyncSession(t, url, table, selection)
	defer session.Close()
	state.splits = must(session.PlanStableSplits(t.Context(), 0, previous.splits, stableSplitSize))
	state.fingerprints = must(session.(driver.Fingerprinter).GetFingerprints(t.Context(), 0, state.splits))
	return state
}

// listChanged returns the indexes of the splits that do not have the same valid fingerprint in previous.
func (s syncState) listChanged(previous syncState) (indexes []int) {
	for i, split := range s.splits {
		j := slices.Index(previous.splits, split)
		if j < 0 || s.fingerprints[i] == "" || s.fingerprints[i] != previous.fingerprints[j] {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// A firstColumnQueue serves splits to one reader, and collects the first cell of each row.
type firstColumnQueue struct {
	splits []driver.Split
	cells  strings.Builder
}

func (q *firstColumnQueue) Claim() (scan driver.Scan, ok bool) {
	if len(q.splits) > 0 {
		scan.Split, q.splits, ok = q.splits[0], q.splits[1:], true
	}
	return scan, ok
}

func (q *firstColumnQueue) Send(_ int, batch record.Batch) error {
	defer batch.Buffer.Release()
	for rest := batch.Data; len(rest) > 0; {
		var cells []byte
		cells, rest = record.CutRow(rest)
		cell, _ := record.CutCell(cells)
		q.cells.WriteString(string(cell) + "\n")
	}
	return nil
}

func (*firstColumnQueue) Finish(int) {}

func readFirstColumn(t *testing.T, session driver.SyncSession, stableSplits ...driver.Split) string {
	queue := new(firstColumnQueue)
	for _, split := range stableSplits {
		list := must(session.DivideSplit(t.Context(), 0, split))
		for index := range list.Count {
			queue.splits = append(queue.splits, list.Get(index))
		}
	}
	if err := must(session.PrepareRead(t.Context(), []int{0}, 1))(t.Context(), 0, queue); err != nil {
		t.Fatal(err)
	}
	return queue.cells.String()
}

func TestStableSplits_CoverTable(t *testing.T) {
	url := getBigURL()
	invalid := []driver.Split{{Start: "x"}, {Start: "7"}, {Start: "7"}, {Start: "999999"}, {Relation: "1", Start: "5"}}
	for _, table := range []string{"big", "by_range"} {
		session, _ := openSyncSession(t, url, table, driver.Selection{})
		expected := runPsql(t, url, "SET max_parallel_workers_per_gather TO 0; SELECT id FROM "+table+" WHERE pad > ''")
		for _, previous := range [][]driver.Split{nil, invalid} {
			splits := must(session.PlanStableSplits(t.Context(), 0, previous, stableSplitSize))
			if len(splits) < 4 {
				t.Errorf("%s has only the splits %v", table, splits)
			}
			assertEqual(t, readFirstColumn(t, session, splits...), expected)
		}
		session.Close()
	}
}

func TestFingerprints_RowChanges(t *testing.T) {
	url := newDatabase(`CREATE TABLE t WITH (fillfactor = 90) AS
		SELECT g AS id, repeat('x', 300) AS pad FROM generate_series(1, 60000) g`)
	state := loadSyncState(t, url, "t", driver.Selection{}, syncState{})
	last := len(state.splits) - 1
	pending := openConnection(t, url)
	for _, step := range []struct {
		sql, pendingSQL string
		expected        []int
	}{
		{sql: "SELECT FROM t WHERE id % 100 = 0 FOR UPDATE; VACUUM FREEZE t"},
		{sql: "BEGIN; UPDATE t SET pad = '' WHERE id = 1; ROLLBACK"},
		{sql: "UPDATE t SET pad = '' WHERE id = 2", expected: []int{0}},
		{pendingSQL: "BEGIN; SAVEPOINT s; DELETE FROM t WHERE id = 10000"},
		{pendingSQL: "COMMIT", expected: []int{1}},
		{sql: "INSERT INTO t SELECT 0, repeat('x', 1000) FROM generate_series(1, 3000)",
			expected: []int{last, last + 1}},
	} {
		runPsql(t, url, step.sql)
		must(pending.Exec(t.Context(), step.pendingSQL))
		previous := state
		state = loadSyncState(t, url, "t", driver.Selection{}, previous)
		if actual := state.listChanged(previous); !slices.Equal(actual, step.expected) {
			t.Errorf("after %s%s the splits %v changed, expected %v", step.sql, step.pendingSQL, actual, step.expected)
		}
	}
}

func TestFingerprints_ContextChanges(t *testing.T) {
	url := newDatabase(`
		CREATE TYPE mood AS ENUM ('a'); CREATE TYPE other AS ENUM ('a'); CREATE DOMAIN moods AS mood[];
		CREATE TYPE pair AS (m moods, n int); CREATE TYPE level AS ENUM ('low');
		CREATE TYPE levels AS RANGE (subtype = level);
		CREATE TABLE t AS SELECT ROW('{a}', 1)::pair AS p, levels('low', NULL) AS r, 1 AS n`)
	state := loadSyncState(t, url, "t", driver.Selection{}, syncState{})
	assertChanged := func(url, sql string, expected bool) {
		t.Helper()
		runPsql(t, url, sql)
		previous := state
		state = loadSyncState(t, url, "t", driver.Selection{}, previous)
		if isChanged := len(state.listChanged(previous)) > 0; isChanged != expected || state.fingerprints[0] == "" {
			t.Errorf("after %q the fingerprint is %q, and was %q", sql, state.fingerprints, previous.fingerprints)
		}
	}
	assertChanged(url, "ALTER TYPE other RENAME VALUE 'a' TO 'b'; CREATE INDEX ON t (n); ANALYZE t", false)
	for _, sql := range []string{
		"ALTER TYPE mood RENAME VALUE 'a' TO 'b'", "ALTER TYPE level RENAME VALUE 'low' TO 'least'",
		"ALTER TYPE pair ADD ATTRIBUTE extra int", "ALTER TYPE pair RENAME ATTRIBUTE n TO number",
		"ALTER TABLE t DROP n, ADD n int DEFAULT 2", "ALTER TABLE t DROP n, ADD n int DEFAULT 3", "VACUUM FULL t",
	} {
		assertChanged(url, sql, true)
	}
	assertChanged(url+"&options=-cTimeZone%3DAsia/Tokyo", "", true)
}

func TestFingerprints_Availability(t *testing.T) {
	url := newDatabase(`
		CREATE TABLE t AS SELECT 1 AS n, now() AS at; CREATE VIEW v AS TABLE t; CREATE TABLE by_policy AS TABLE t;
		CREATE TABLE names AS SELECT ARRAY['t'::regclass] AS r; CREATE EXTENSION hstore;
		CREATE TABLE pairs AS SELECT 'a=>1'::hstore AS h;
		CREATE ROLE syncer LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO syncer;
		ALTER TABLE by_policy ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON by_policy USING (n IN (SELECT n FROM t))`)
	for _, test := range []struct {
		table     string
		selection driver.Selection
		expected  bool
	}{
		{table: "t", expected: true},
		{table: "pairs", expected: true},
		{table: "t", selection: driver.Selection{Where: "n > $1", Params: []driver.Param{"0"}}, expected: true},
		{table: "t", selection: driver.Selection{Where: "at < now()"}},
		{table: "t", selection: driver.Selection{Where: "at < 'today'"}},
		{table: "t", selection: driver.Selection{Columns: []string{"xmax"}}},
		{table: "v"}, {table: "names"}, {table: "by_policy"},
	} {
		state := loadSyncState(t, url+"&user=syncer", test.table, test.selection, syncState{})
		if hasFingerprint := state.fingerprints[0] != ""; hasFingerprint != test.expected {
			t.Errorf("%s with %+v has the fingerprints %q", test.table, test.selection, state.fingerprints)
		}
	}
}

func TestGetIdentity(t *testing.T) {
	getIdentity := func(url string) string {
		session, _ := openSyncSession(t, url, "pg_am", driver.Selection{})
		defer session.Close()
		return must(session.GetIdentity(t.Context()))
	}
	url := newDatabase("CREATE ROLE unprivileged LOGIN")
	assertEqual(t, getIdentity(url+"&user=unprivileged"), getIdentity(url))
	if getIdentity(url) == getIdentity(getBigURL()) {
		t.Error("two databases have the same identity")
	}
}

func TestCursor_UsesIndex(t *testing.T) {
	url := newDatabase(`CREATE TABLE t AS SELECT g AS id, repeat('x', 300) AS pad,
			CASE WHEN g > 1 THEN '2027-01-01'::timestamptz + g * interval '1 s' END AS at
				FROM generate_series(1, 20000) g;
		CREATE INDEX ON t (at); ANALYZE t`)
	session, plan := openSyncSession(t, url, "t", driver.Selection{
		Where: "id <> $1", Params: []driver.Param{int64(19999)},
		Cursor: &driver.CursorBound{Column: "at", Minimum: "2027-01-01 05:33:18+00"},
	})
	defer session.Close()
	assertContains(t, plan.Method, "Bitmap Heap Scan")
	assertEqual(t, readFirstColumn(t, session, driver.Split{}), "1\n19998\n20000\n")
}
