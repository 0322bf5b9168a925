package sqlite_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/export/sqlite"
)

// openSession opens and plans one table. The caller closes the session.
func openSession(t *testing.T, path, table string, selection driver.Selection) driver.SyncSession {
	t.Helper()
	opened, err := sqlite.File(path).Open(t.Context(), &driver.Request{
		Tables: []string{table}, MaxReaders: 1, IsSync: true, Logger: slog.New(slog.DiscardHandler),
		Select: func([]driver.TableName, func(int) ([]string, error)) ([]driver.Selection, error) {
			return []driver.Selection{selection}, nil
		},
	})
	requireNoError(t, err)
	_, err = opened.Plan(t.Context(), 0)
	requireNoError(t, err)
	session, _ := opened.(driver.SyncSession)
	return session
}

// A keyQueue is a driver.Queue that collects the text of each row's first cell.
type keyQueue struct {
	splits       driver.SplitList
	claimedCount int
	keys         []string
}

func (q *keyQueue) Claim() (driver.Scan, bool) {
	if q.claimedCount == q.splits.Count {
		return driver.Scan{}, false
	}
	q.claimedCount++
	return driver.Scan{Index: q.claimedCount - 1, Split: q.splits.Get(q.claimedCount - 1)}, true
}

func (q *keyQueue) Send(_ int, batch record.Batch) error {
	defer batch.Buffer.Release()
	format := pgtext.GetFormatter(record.Type{Kind: record.Dynamic})
	for data := batch.Data; len(data) > 0; {
		var cells []byte
		cells, data = record.CutRow(data)
		cell, _ := record.CutCell(cells)
		q.keys = append(q.keys, string(format(nil, cell)))
	}
	return nil
}

func (q *keyQueue) Finish(int) {}

func readKeys(t *testing.T, session driver.SyncSession, split driver.Split) []string {
	t.Helper()
	splits, err := session.DivideSplit(t.Context(), 0, split)
	requireNoError(t, err)
	read, err := session.PrepareRead(t.Context(), []int{0}, 1)
	requireNoError(t, err)
	queue := &keyQueue{splits: splits}
	requireNoError(t, read(t.Context(), 0, queue))
	return queue.keys
}

const (
	targetSize = 450_000
	// maxSplitRows is twice the rows of the table big that fit in targetSize, with a margin.
	maxSplitRows = 1100
)

// planAndVerify returns the stable splits of the table big, after checking that they have each row once.
func planAndVerify(t *testing.T, path string, previous []driver.Split) []driver.Split {
	t.Helper()
	expected := runShell(t, path, "SELECT id FROM big ORDER BY id")
	session := openSession(t, path, "big", driver.Selection{})
	defer session.Close()
	splits, err := session.PlanStableSplits(t.Context(), 0, previous, targetSize)
	requireNoError(t, err)
	var actual []string
	for _, split := range splits {
		keys := readKeys(t, session, split)
		if len(keys) > maxSplitRows {
			t.Errorf("the split %+v has %d rows", split, len(keys))
		}
		actual = append(actual, keys...)
	}
	exporttest.AssertEqual(t, strings.Join(append(actual, ""), "\n"), expected)
	return splits
}

func TestSync_StableSplits(t *testing.T) {
	for name, newID := range map[string]string{
		"dense":  "id + 10000",
		"sparse": "(id - 2500) * 3000000000000000 + 10000",
		"skewed": "iif(id = 1, -9223372036854775808, iif(id < 4990, id + 10000, id * 1000000000000))",
	} {
		t.Run(name, func(t *testing.T) {
			path := createDatabase(t, createBigTable+"UPDATE big SET id = "+newID+";")
			first := planAndVerify(t, path, nil)
			if len(first) < 8 || len(first) > 12 {
				t.Fatalf("%d splits, expected about 10", len(first))
			}
			runShell(t, path, "DELETE FROM big WHERE id % 7 = 0; UPDATE big SET n = 1; VACUUM;")
			if actual := planAndVerify(t, path, first); !slices.Equal(actual, first) {
				t.Errorf("after updates and deletes, splits = %v, expected %v", actual, first)
			}

			runShell(t, path, buildSeries(1500)+"INSERT INTO big (pad) SELECT hex(zeroblob(450)) FROM g;")
			appended := planAndVerify(t, path, first)
			keptCount := len(first) - 1
			if len(appended) <= len(first) || !slices.Equal(appended[:keptCount], first[:keptCount]) {
				t.Errorf("after an append, splits = %v, expected an extension of %v", appended, first)
			}

			// Rows that are inserted into an old range cause it to be divided.
			runShell(t, path, buildSeries(2000)+"INSERT INTO big SELECT i, 0, hex(zeroblob(450)) FROM g;")
			divided := planAndVerify(t, path, appended)
			runShell(t, path, "DELETE FROM big;")
			if actual := planAndVerify(t, path, divided); !slices.Equal(actual, divided) {
				t.Errorf("for an empty table, splits = %v, expected %v", actual, divided)
			}
		})
	}
}

func TestSync_InvalidPreviousSplits(t *testing.T) {
	path := createDatabase(t, createBigTable)
	expected := planAndVerify(t, path, nil)
	for _, previous := range [][]driver.Split{
		{{End: "10"}},
		{{Start: "10"}},
		{{End: "10"}, {Start: "20"}},
		{{End: "20"}, {Start: "20", End: "10"}, {Start: "10"}},
		{{End: "0 OR 1"}, {Start: "0 OR 1"}},
		{{}, {}},
	} {
		if actual := planAndVerify(t, path, previous); !slices.Equal(actual, expected) {
			t.Errorf("previous = %v: splits = %v, expected %v", previous, actual, expected)
		}
	}
}

func TestSync_SingleSplit(t *testing.T) {
	path := createDatabase(t, createBigTable+"CREATE VIEW v AS SELECT * FROM big;")
	for name, test := range map[string]struct {
		table     string
		selection driver.Selection
		isSingle  bool
	}{
		"view":            {"v", driver.Selection{}, true},
		"excluded key":    {"big", driver.Selection{Columns: []string{"n"}}, true},
		"hashed key":      {"big", driver.Selection{Columns: []string{"n", "id"}, AsText: []string{"id"}}, true},
		"masked key":      {"big", driver.Selection{SensitiveColumns: []string{"id"}}, true},
		"other sensitive": {"big", driver.Selection{SensitiveColumns: []string{"pad"}}, false},
		"indexed where":   {"big", driver.Selection{Where: "id > 0"}, false},
	} {
		session := openSession(t, path, test.table, test.selection)
		splits, err := session.PlanStableSplits(t.Context(), 0, []driver.Split{{End: "9"}, {Start: "9"}}, targetSize)
		requireNoError(t, err)
		rowCount := 0
		for _, split := range splits {
			rowCount += len(readKeys(t, session, split))
		}
		if slices.Equal(splits, []driver.Split{{}}) != test.isSingle || rowCount != 5000 {
			t.Errorf("%s: splits = %v, with %d rows", name, splits, rowCount)
		}
		session.Close()
	}
}

func TestSync_IdentityIsResolvedPath(t *testing.T) {
	path, other := createDatabase(t, "CREATE TABLE t (a)"), createDatabase(t, "CREATE TABLE t (a)")
	link := filepath.Join(t.TempDir(), "link.db")
	requireNoError(t, os.Symlink(path, link))
	getIdentity := func(path string) string {
		session := openSession(t, path, "t", driver.Selection{})
		defer session.Close()
		identity, err := session.GetIdentity(t.Context())
		requireNoError(t, err)
		return identity
	}
	exporttest.AssertEqual(t, getIdentity("file:"+link+"?key=secret"), getIdentity(path))
	if getIdentity(other) == getIdentity(path) {
		t.Error("two files have the same identity")
	}
	locator, _ := sqlite.File("file:" + link + "?key=secret").(driver.Locator)
	location := locator.GetLocation()
	if !strings.HasPrefix(location, "sqlite:///") || !strings.HasSuffix(location, "/a%20test%3F.db") {
		t.Errorf("location = %q", location)
	}
}

func TestSync_CursorUsesIndex(t *testing.T) {
	path := createDatabase(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, at DATETIME, n NOT NULL);`+buildSeries(1000)+`
		INSERT INTO t SELECT i, iif(i = 5, NULL, datetime('2027-01-01', i || ' minutes')), i FROM g;
		CREATE INDEX by_at ON t (at); CREATE INDEX by_n ON t (n);`)
	for _, preparation := range []string{"SELECT 1;", "ANALYZE;"} {
		runShell(t, path, preparation)
		for expected, cursor := range map[string]driver.CursorBound{
			"[1000 5 998]": {Column: "at", Minimum: "2027-01-01 16:38:00"},
			"[1000 998]":   {Column: "id", Minimum: int64(998)},
			"[1000]":       {Column: "n", Minimum: 998.5},
		} {
			selection := driver.Selection{Where: "n <> ?", Params: []driver.Param{int64(999)}, Cursor: &cursor}
			session := openSession(t, path, "t", selection)
			keys := readKeys(t, session, driver.Split{})
			exporttest.AssertEqual(t, fmt.Sprint(slices.Sorted(slices.Values(keys))), expected)
			stepCount, err := sqlite.CountFullScanSteps(session)
			if err != nil || stepCount > 0 {
				t.Errorf("%s %s: %d rows were scanned, error = %v", preparation, cursor.Column, stepCount, err)
			}
			session.Close()
		}
	}
}
