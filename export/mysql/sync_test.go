package mysql_test

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/export/mysql"
)

const stableSplitSize = 12 << 10

// A syncFixture is a planned session of one table or query, whose first column is an INT.
type syncFixture struct {
	database
	session driver.SyncSession
	plan    *driver.Plan
}

// openSync opens a table, or a query if source has a space. The caller closes the session.
func (db database) openSync(source string, selection driver.Selection) syncFixture {
	db.Helper()
	request := &driver.Request{
		Tables: []string{source}, MaxReaders: 2, IsSync: true,
		Notice: func(string) {}, Logger: slog.New(slog.DiscardHandler),
		Select: func([]driver.TableName, func(int) ([]string, error)) ([]driver.Selection, error) {
			return []driver.Selection{selection}, nil
		},
	}
	if strings.Contains(source, " ") {
		request.Tables, request.Queries = nil, []driver.Query{{SQL: source}}
	}
	session, err := mysql.URL(db.getURL()).Open(db.Context(), request)
	if err != nil {
		db.Fatal(err)
	}
	db.Cleanup(session.Close)
	plans, err := session.Plan(db.Context(), 0)
	if err != nil {
		db.Fatal(err)
	}
	return syncFixture{database: db, session: session.(driver.SyncSession), plan: plans[0]}
}

func (f syncFixture) planSplits(previous []driver.Split) []driver.Split {
	f.Helper()
	splits, err := f.session.PlanStableSplits(f.Context(), 0, previous, stableSplitSize)
	if err != nil {
		f.Fatal(err)
	}
	return splits
}

// A listQueue yields splits, and prints the first column of their rows.
type listQueue struct {
	splits       driver.SplitList
	claimedCount int
	output       strings.Builder
}

func (q *listQueue) Claim() (driver.Scan, bool) {
	if q.claimedCount == q.splits.Count {
		return driver.Scan{}, false
	}
	q.claimedCount++
	return driver.Scan{Index: q.claimedCount - 1, Split: q.splits.Get(q.claimedCount - 1)}, true
}

func (q *listQueue) Send(_ int, batch record.Batch) error {
	defer batch.Buffer.Release()
	for data := batch.Data; len(data) > 0; {
		var cells []byte
		cells, data = record.CutRow(data)
		cell, _ := record.CutCell(cells)
		fmt.Fprintln(&q.output, binary.BigEndian.Uint32(cell[len(cell)-4:]))
	}
	return nil
}

func (q *listQueue) Finish(int) {}

// readSplits divides each split, and reads them alternately on each reader.
func (f syncFixture) readSplits(splits ...driver.Split) (text string) {
	f.Helper()
	for i, split := range splits {
		parts, err := f.session.DivideSplit(f.Context(), 0, split)
		if err != nil {
			f.Fatal(err)
		}
		read, err := f.session.PrepareRead(f.Context(), []int{0}, f.plan.MaxReaders)
		if err != nil {
			f.Fatal(err)
		}
		queue := &listQueue{splits: parts}
		if err := read(f.Context(), i%f.plan.MaxReaders, queue); err != nil {
			f.Fatal(err)
		}
		text += queue.output.String()
	}
	return text
}

func TestStableSplits_KeyTypes(t *testing.T) {
	enableSmallParts(t)
	forEachServer(t, createSequence, func(db database) {
		for i, c := range db.createKeyTables() {
			name := fmt.Sprint("t", i)
			selectAll := "SELECT v FROM " + name + " ORDER BY " + c.order
			first := db.openSync(name, driver.Selection{})
			splits := first.planSplits(nil)
			if len(splits) < 5 || len(splits) > 25 {
				db.Errorf("%s: %d splits", c.definition, len(splits))
			}
			exporttest.AssertEqual(db, first.readSplits(splits...), db.runSQL(selectAll))
			first.session.Close()

			db.runSQL("DELETE FROM " + name + " WHERE v % 3 = 0 OR v BETWEEN 500 AND 1500")
			second := db.openSync(name, driver.Selection{})
			if actual := second.planSplits(splits); !slices.Equal(actual, splits) {
				db.Errorf("%s: splits = %v, expected %v", c.definition, actual, splits)
			}
			exporttest.AssertEqual(db, second.readSplits(splits...), db.runSQL(selectAll))
			second.session.Close()
		}
	})
}

const createWords = createSequence + `CREATE TABLE t (v INT, k VARCHAR(20) COLLATE utf8mb4_general_ci PRIMARY KEY)
	SELECT n AS v, CONCAT(IF(n % 2, 'a', 'B'), n) AS k FROM seq WHERE n < 2000;`

// replan checks that the splits planned from previous cover t in key order, and returns them.
func (db database) replan(previous []driver.Split) []driver.Split {
	db.Helper()
	f := db.openSync("t", driver.Selection{Where: "v <> 7"})
	defer f.session.Close()
	splits := f.planSplits(previous)
	exporttest.AssertEqual(db, f.readSplits(splits...), db.runSQL("SELECT v FROM t WHERE v <> 7 ORDER BY k"))
	return splits
}

func TestStableSplits_Growth(t *testing.T) {
	forEachServer(t, createWords, func(db database) {
		initial := db.replan(nil)
		kept := initial[:len(initial)-1]
		db.runSQL("INSERT INTO t SELECT n, CONCAT('z', n) FROM seq WHERE n < 2000")
		appended := db.replan(initial)
		if len(appended) < len(initial)+3 || !slices.Equal(appended[:len(kept)], kept) {
			db.Errorf("after an append, splits = %v, expected them to extend %v", appended, kept)
		}
		db.runSQL("INSERT INTO t SELECT n, CONCAT('a5_', n) FROM seq WHERE n < 2000")
		skewed := db.replan(appended)
		changed := slices.DeleteFunc(slices.Clone(appended), func(s driver.Split) bool {
			return slices.Contains(skewed, s)
		})
		if len(changed) != 1 || len(skewed) < len(appended)+3 {
			db.Errorf("after inserts into one range, splits = %v, previously %v", skewed, appended)
		}
	})
}

func TestStableSplits_InvalidPrevious(t *testing.T) {
	forEachServer(t, createWords, func(db database) {
		valid := db.replan(nil)
		signature, _, _ := strings.Cut(valid[0].End, ":")
		a, b := valid[0].End, valid[1].End
		for name, previous := range map[string][]driver.Split{
			"gap":        slices.Delete(slices.Clone(valid), 1, 2),
			"truncated":  valid[:2],
			"descending": {{End: b}, {Start: b, End: a}, {Start: a}},
			"SQL":        {{End: signature + ":' OR '"}, {Start: signature + ":' OR '"}},
			"not UTF-8":  {{End: signature + ":FF"}, {Start: signature + ":FF"}},
			"foreign":    {{End: "(5,0)"}, {Start: "(5,0)"}},
		} {
			if actual := db.replan(previous); !slices.Equal(actual, valid) {
				db.Errorf("%s: splits = %v, expected %v", name, actual, valid)
			}
		}
		db.runSQL("ALTER TABLE t MODIFY k VARCHAR(20) COLLATE utf8mb4_bin")
		if actual := db.replan(valid); strings.HasPrefix(actual[0].End, signature) {
			db.Errorf("splits = %v, expected new boundaries for a new collation", actual)
		}
	})
}

func TestStableSplits_Undivided(t *testing.T) {
	const script = createWords + "CREATE VIEW w AS SELECT * FROM t; CREATE TABLE heap SELECT * FROM t;"
	forEachServer(t, script, func(db database) {
		previous, inKeyOrder := db.replan(nil), db.runSQL("SELECT v FROM t ORDER BY k")
		for _, test := range []struct {
			source    string
			selection driver.Selection
		}{
			{"t", driver.Selection{Columns: []string{"v"}}},
			{"t", driver.Selection{AsText: []string{"k"}}},
			{"t", driver.Selection{SensitiveColumns: []string{"k"}}},
			{"w", driver.Selection{}},
			{"heap", driver.Selection{}},
			{"SELECT * FROM t", driver.Selection{}},
		} {
			f := db.openSync(test.source, test.selection)
			if actual := f.planSplits(previous); !slices.Equal(actual, []driver.Split{{}}) {
				db.Errorf("%+v: splits = %v, expected the zero Split", test, actual)
			}
			exporttest.AssertEqual(db, f.readSplits(driver.Split{}, driver.Split{}), inKeyOrder+inKeyOrder)
		}
	})
}

func TestCursor(t *testing.T) {
	const script = createSequence + `SET time_zone = '+00:00';
CREATE TABLE t (id INT PRIMARY KEY, big BIGINT UNSIGNED, amount DECIMAL(30, 20), dt DATETIME(1), ts TIMESTAMP(1) NULL,
	padding CHAR(200) DEFAULT '', KEY (big), KEY (amount), KEY (dt), KEY (ts))
SELECT n AS id, 18446744073709540000 + n AS big, 1 + n * 0.00000000000000000001 AS amount,
	TIMESTAMP '2024-10-27 01:30:00.5' - INTERVAL (9998 - n) * 30 MINUTE AS dt,
	TIMESTAMP '2024-10-27 01:30:00.5' - INTERVAL (9998 - n) * 30 MINUTE AS ts, '' AS padding FROM seq;
INSERT INTO t (id) VALUES (10000); ANALYZE TABLE t;`
	forEachServer(t, script, func(db database) {
		countReads := func() (total int) {
			status := db.runSQL("SHOW GLOBAL STATUS LIKE 'Handler_read%next'")
			for word := range strings.FieldsSeq(status) {
				count, _ := strconv.Atoi(word)
				total += count
			}
			return total
		}
		// The local time of row 9996 equals that of row 9998.
		for column, minimum := range map[string]driver.Param{
			"big": "18446744073709549998", "amount": "1.00000000000000009998",
			"dt": "2024-10-27 01:30:00.5", "ts": "2024-10-27 01:30:00.5+00", "id": int64(9998),
		} {
			for _, source := range []string{"t", "SELECT id, " + column + " FROM t"} {
				if source == "SELECT id, id FROM t" || source == "SELECT id, ts FROM t" {
					continue // a duplicate name, and a value that is ambiguous in a query
				}
				cursor := &driver.CursorBound{Column: column, Minimum: minimum}
				f := db.openSync(source, driver.Selection{Cursor: cursor})
				readsBefore := countReads()
				actual := slices.Sorted(strings.FieldsSeq(f.readSplits(f.planSplits(nil)...)))
				readCount := countReads() - readsBefore
				if expected := []string{"10000", "9998", "9999"}; !slices.Equal(actual, expected) || readCount > 5000 {
					db.Errorf("%s by %s: rows = %v after %d reads, expected %v",
						source, column, actual, readCount, expected)
				}
			}
		}
	})
}

func TestIdentity(t *testing.T) {
	db, other := newDatabase(t, mariaDB, createTodos), newDatabase(t, mariaDB, createTodos)
	getIdentity := func(db database) string {
		identity, err := db.openSync("todos", driver.Selection{}).session.GetIdentity(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return identity
	}
	if first := getIdentity(db); first != getIdentity(db) || first == getIdentity(other) {
		t.Errorf("the identity %s is unstable, or equal for two databases", first)
	}
}
