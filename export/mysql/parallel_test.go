package mysql_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/mysql"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/pool"
)

// A keyCase is a table t<index> whose primary key is (k) or (k, k2), and whose v is unique.
type keyCase struct{ definition, values, order string }

var keyCases = []keyCase{
	{"k INT, PRIMARY KEY (k)", "n - 1000 AS k", "k"},
	{"k BIGINT UNSIGNED, PRIMARY KEY (k)", "18446744073709551615 - n AS k", "k"},
	{"k BIGINT, PRIMARY KEY (k)", "IF(n % 100 = 0, (n - 1500) * 6000000000000000 - 1, n) AS k", "k"},
	{"k DECIMAL(40, 30), PRIMARY KEY (k)", "1 + n * 0.000000000000000000000000000001 AS k", "k"},
	{"k INT, k2 VARCHAR(40), PRIMARY KEY (k, k2)", "IF(n % 9 = 0, n, 5) AS k, MD5_OF_N AS k2", "k, k2"},
	{"k VARCHAR(50), PRIMARY KEY (k)", `CONCAT(ELT(1 + n % 7, '', 'a', 'Á', 'b ', 'B\t', '''\\,', '🌊'), n) AS k`, "k"},
	{"k CHAR(20) COLLATE latin1_german2_ci, PRIMARY KEY (k)", "CONCAT(ELT(1 + n % 3, 'ä', 'ae', 'ß'), n) AS k", "k"},
	{"k VARCHAR(20) CHARSET utf16, PRIMARY KEY (k)", "CONCAT(n, 'é') AS k", "k"},
	{"k BINARY(16), PRIMARY KEY (k)", "UNHEX(MD5_OF_N) AS k", "k"},
	{"k DATETIME(6), PRIMARY KEY (k)", "TIMESTAMP '2024-10-27 02:00:00' + INTERVAL n * 1500 MICROSECOND AS k", "k"},
	{"k DATE, k2 INT, PRIMARY KEY (k, k2 DESC)", "DATE '2024-01-01' + INTERVAL n % 40 DAY AS k, n AS k2", "k, k2 DESC"},
	{"k INT, k2 TIMESTAMP, PRIMARY KEY (k, k2)", "n DIV 3 AS k, FROM_UNIXTIME(1e9 + n) AS k2", "k, k2"},
}

const keyCaseRowCount = 3000

// createKeyTables returns the cases, with those that only this server supports, or a subset unless IsFull.
func (db database) createKeyTables() []keyCase {
	cases := slices.Clone(keyCases)
	if db.server == mariaDB {
		cases = append(cases, keyCase{"k UUID, PRIMARY KEY (k)", "UUID() AS k", "k"})
	}
	if !testserver.IsFull {
		cases = []keyCase{cases[2], cases[4], cases[5], cases[9]} // integer, composite, text and DATETIME
	}
	var script strings.Builder
	for i, c := range cases {
		values := strings.ReplaceAll(c.values, "MD5_OF_N", "LEFT(SHA2(n, 256), 32)")
		fmt.Fprintf(&script, "CREATE TABLE t%d (v INT, %s, KEY (v)) SELECT n AS v, %s FROM seq WHERE n < %d;",
			i, c.definition, values, keyCaseRowCount)
		fmt.Fprintf(&script, "ANALYZE TABLE t%d;", i)
	}
	db.runSQL(script.String())
	return cases
}

// enableSmallParts makes tables of a few thousand rows parallel.
func enableSmallParts(t *testing.T) {
	mysql.SetPartSize(t, 8<<10)
	mysql.SetReadLockTimeout(t, 10*time.Second)
}

// collectLog makes job write its log to the result.
func collectLog(job *export.Job) *strings.Builder {
	log := new(strings.Builder)
	job.Logger = slog.New(slog.NewTextHandler(log, nil))
	return log
}

func assertParallel(t *testing.T, log fmt.Stringer) {
	t.Helper()
	if !regexp.MustCompile(`parallel scan.* splits=([3-9]|\d\d)`).MatchString(log.String()) {
		t.Errorf("expected a parallel scan of several splits:\n%s", log)
	}
}

// getFirstColumn returns the first value of each line of a CSV file.
func getFirstColumn(csv string) string {
	return regexp.MustCompile(`(?m),.*$`).ReplaceAllString(csv, "")
}

func TestParallel_KeyTypes(t *testing.T) {
	enableSmallParts(t)
	forEachServer(t, createSequence, func(db database) {
		pool.CheckLeaks(db)
		for i, c := range db.createKeyTables() {
			job := export.Job{Tables: []string{fmt.Sprint("t", i)}, Format: export.CSV{NoHeader: true}, Jobs: 1}
			serial := db.exportText(job)
			expected := db.runSQL(fmt.Sprintf("SELECT v FROM t%d ORDER BY %s", i, c.order))
			exporttest.AssertEqual(db, getFirstColumn(serial), expected)
			job.Jobs = 3
			log := collectLog(&job)
			db.assertOutput(job, serial)
			assertParallel(db.T, log)
		}
	})
}

func TestParallel_Conditions(t *testing.T) {
	enableSmallParts(t)
	const script = createSequence + `CREATE TABLE t (id INT PRIMARY KEY, v INT) PARTITION BY HASH (id) PARTITIONS 3
	SELECT n AS id, n % 10 AS v FROM seq; ANALYZE TABLE t;
CREATE FUNCTION get_limit() RETURNS INT READS SQL DATA RETURN (SELECT 3 FROM seq LIMIT 1);`
	forEachServer(t, script, func(db database) {
		expected := "id,v\n" + strings.ReplaceAll(db.runSQL("SELECT * FROM t WHERE v < 3 ORDER BY id"), "\t", ",")
		for where, method := range map[string]string{
			"v < ? + 0 -- comment":                "parallel scan",
			"v < (SELECT n FROM seq WHERE n = ?)": "parallel scan",
			"v < ? AND @unset IS NULL":            "the condition uses a variable",
			"v < ? AND RAND() < 2":                "volatile function",
			"v < ? AND SysDate() > 0":             "volatile function",
			"v < get_limit() AND ? = 3":           "get_limit may read any table",
		} {
			job := export.Job{Tables: []string{"t"}, Where: where, Args: []any{3}, Jobs: 2}
			log := collectLog(&job)
			db.assertOutput(job, expected)
			assertContains(db.T, log.String(), method)
		}
		if db.server == mariaDB {
			db.assertOutput(export.Job{Tables: []string{"seq"}, Where: "ROWNUM() <= 2", Jobs: 2}, "n\n0\n1\n")
		}
	})
}

func TestParallel_SerialReasons(t *testing.T) {
	enableSmallParts(t)
	const script = createSequence + `ANALYZE TABLE seq; CREATE VIEW v AS SELECT * FROM seq;
CREATE TABLE heap SELECT * FROM seq; CREATE TABLE old (n INT PRIMARY KEY) ENGINE MyISAM SELECT * FROM seq;
CREATE TABLE floats (n DOUBLE PRIMARY KEY); CREATE TABLE prefix (s TEXT, PRIMARY KEY (s(9)));`
	forEachServer(t, script, func(db database) {
		seq := []string{"seq"}
		for expected, job := range map[string]export.Job{
			"parallel scan by ranges of n": newTableJob("seq"),
			"a view":                       newTableJob("v"),
			"a query":                      newQueryJob("SELECT * FROM seq"),
			"no usable primary key":        newTableJob("heap"),
			"no usable primary":            newTableJob("prefix"),
			"MyISAM has no snapshot":       newTableJob("old"),
			"the type double":              newTableJob("floats"),
			"may use an index":             {Tables: seq, Where: "N > 5"},
			"exported as text":             {Tables: seq, AsText: []string{"n"}},
			"Job.NoReadLock":               {Tables: seq, NoReadLock: true},
			"LOCK TABLES privilege":        withURL(db.createUser("SELECT ON $.*"), newTableJob("seq")),
		} {
			job.Jobs = 2
			assertContains(db.T, db.describeJob(job).Method, expected)
		}
	})
}

const createAccounts = createSequence + `CREATE TABLE a (id INT PRIMARY KEY, balance INT)
	SELECT n AS id, 100 AS balance FROM seq;
CREATE TABLE b LIKE a; INSERT INTO b SELECT * FROM a WHERE id % 3 = 1; DELETE FROM a WHERE id % 3 = 1;
DROP TABLE seq; ANALYZE TABLE a, b;`

// startTransfers moves money between random rows of a and b until the test ends, and pauses after
// each transaction. It returns a function that waits for a commit.
func (db database) startTransfers(seed uint64, pause time.Duration) (waitForCommit func()) {
	execute, commits := db.openSession(), make(chan struct{})
	var writer sync.WaitGroup
	db.Cleanup(writer.Wait)
	writer.Go(func() {
		defer close(commits)
		random := rand.New(rand.NewPCG(seed, 2))
		for db.Context().Err() == nil {
			// Writers lock a before b, and so cannot deadlock with each other.
			err := execute("BEGIN",
				fmt.Sprint("UPDATE a SET balance = balance - 7 WHERE id = ", 3*random.IntN(3333)),
				fmt.Sprint("UPDATE b SET balance = balance + 7 WHERE id = ", 3*random.IntN(3333)+1), "COMMIT")
			if err != nil {
				db.Error(err)
				return
			}
			select {
			case commits <- struct{}{}:
			default:
			}
			time.Sleep(pause)
		}
	})
	return func() { <-commits }
}

// assertBalanced exports the accounts, and returns the log.
func (db database) assertBalanced(job export.Job, beforeFile func(int)) string {
	db.Helper()
	job.AllTables, job.Format = true, export.CSV{NoHeader: true}
	log := collectLog(&job)
	files := db.exportFiles(job, beforeFile)
	ids, rowCount, total := map[string]bool{}, 0, 0
	for line := range strings.FieldsSeq(files["a"] + files["b"]) {
		id, text, _ := strings.Cut(line, ",")
		balance, _ := strconv.Atoi(text)
		ids[id], rowCount, total = true, rowCount+1, total+balance
	}
	if rowCount != 10000 || len(ids) != 10000 || total != 1000000 {
		db.Errorf("%d rows, %d distinct, with a total of %d:\n%s", rowCount, len(ids), total, log)
	}
	return log.String()
}

// assertSharedUnderTransfers exports until five runs have shared their snapshot by method.
// The others fall back to one connection, and must be consistent too.
func (db database) assertSharedUnderTransfers(job export.Job, method string) {
	db.Helper()
	log, sharedCount := "", 0
	for attempt := 0; sharedCount < 5; attempt++ {
		if attempt == 200 {
			db.Fatalf("only %d runs shared the snapshot:\n%s", sharedCount, log)
		}
		log = db.assertBalanced(job, nil)
		if strings.Contains(log, `msg="shared the snapshot" method="`+method) {
			sharedCount++
		}
	}
}

func TestSnapshot_OneConnectionUnderTransfers(t *testing.T) {
	enableSmallParts(t)
	forEachServer(t, createAccounts, func(db database) {
		db.setGlobal(db.selectByServer("tx_isolation", "transaction_isolation"), "'READ-UNCOMMITTED'")
		job := withURL(db.createUser("SELECT ON $.*"), export.Job{Jobs: 4})
		waitForCommit := db.startTransfers(1, 0)
		for range 5 {
			// Waiting for commits between the tables also shows that writers are not blocked.
			log := db.assertBalanced(job, func(int) { waitForCommit(); waitForCommit() })
			assertContains(db.T, log, "reading on one connection")
		}
	})
}

func TestSnapshot_ReadLockUnderTransfers(t *testing.T) {
	mysql.SetPartSize(t, 8<<10)
	mysql.SetReadLockTimeout(t, 300*time.Millisecond)
	forEachServer(t, createAccounts, func(db database) {
		db.setGlobal(db.selectByServer("tx_isolation", "transaction_isolation"), "'READ-COMMITTED'")
		db.startTransfers(1, 2*time.Millisecond)
		db.startTransfers(2, 2*time.Millisecond)
		job := withURL(db.createUser("SELECT, LOCK TABLES ON $.*"), export.Job{Jobs: 4})
		db.assertSharedUnderTransfers(job, "under a brief read lock")
	})
}

func TestSnapshot_ReadLockIsRevoked(t *testing.T) {
	mysql.SetPartSize(t, 8<<10)
	mysql.SetReadLockTimeout(t, 500*time.Millisecond)
	forEachServer(t, createAccounts, func(db database) {
		// An open transaction could commit while the readers start, so the lock must wait for it.
		execute := db.openSession()
		if err := execute("BEGIN", "UPDATE b SET balance = 0 WHERE id = 1"); err != nil {
			db.Fatal(err)
		}
		log := db.assertBalanced(export.Job{Jobs: 2}, func(int) { db.runSQL("UPDATE a SET id = id WHERE id = 0") })
		assertContains(db.T, log, "connections cannot share the snapshot")
		if err := execute("ROLLBACK"); err != nil {
			db.Fatal(err)
		}
	})
}

func TestSnapshot_ConnectionLimit(t *testing.T) {
	enableSmallParts(t)
	forEachServer(t, createAccounts, func(db database) {
		job := withURL(db.createUser("SELECT, LOCK TABLES ON $.*"), export.Job{Jobs: 8})
		for _, test := range []struct {
			limit    int
			expected string
		}{{1, "reading on one connection"}, {7, "reader cannot join"}} {
			db.runSQL(fmt.Sprintf("ALTER USER %s@'127.0.0.1' WITH MAX_USER_CONNECTIONS %d", db.name, test.limit))
			assertContains(db.T, db.assertBalanced(job, nil), test.expected)
		}
	})
}

func TestParallel_DDLWaitsForAllReaders(t *testing.T) {
	enableSmallParts(t)
	forEachServer(t, createAccounts, func(db database) {
		execute, ddlResult := db.openSession(), make(chan error, 1)
		log := db.assertBalanced(export.Job{Jobs: 3, MaxRate: 4 << 20}, func(index int) {
			if index == 0 {
				go func() { ddlResult <- execute("TRUNCATE b") }()
				db.waitForThread(isWaitingForLock)
			}
		})
		assertContains(db.T, log, "shared the snapshot")
		if err := <-ddlResult; err != nil {
			db.Error(err)
		}
	})
}

func TestParallel_CancelAndLostReaders(t *testing.T) {
	enableSmallParts(t)
	forEachServer(t, createSequence+"CREATE TABLE t (id INT PRIMARY KEY) SELECT n AS id FROM seq; ANALYZE TABLE t",
		func(db database) {
			pool.CheckLeaks(db)
			const isSleeping = "INFO LIKE '/* millrace % */ SELECT %SLEEP%' AND COMMAND = 'Execute'"
			proxy, url := db.startProxy(0)
			job := withURL(url, export.Job{Tables: []string{"t"}, Where: "SLEEP(1) = 0", Jobs: 3})
			for _, isCanceled := range []bool{true, false} {
				ctx, cancel := context.WithCancel(db.Context())
				result := make(chan error)
				go func() { result <- db.writeJob(ctx, job, io.Discard) }()
				for len(strings.Fields(db.waitForThread(isSleeping))) < 3 {
					time.Sleep(5 * time.Millisecond)
				}
				if isCanceled {
					cancel()
				} else {
					proxy.CloseConnections()
				}
				if err := <-result; err == nil || export.IsRetryable(err) == isCanceled {
					db.Errorf("isCanceled = %t: error = %v", isCanceled, err)
				}
				cancel()
				exporttest.AssertEqual(db, db.findThreads(isSleeping), "")
			}
		})
}

func TestSplitBy(t *testing.T) {
	enableSmallParts(t)
	const script = createSequence + `SET sql_mode = '';
CREATE TABLE t (id INT PRIMARY KEY, i INT, s VARCHAR(9) CHARSET latin1, d DATE NOT NULL, ts TIMESTAMP NULL, f FLOAT)
SELECT n AS id, NULLIF(IF(n % 2, 7, n), 4) AS i, IF(n % 5, CONCAT(ELT(1 + n % 3, 'a', 'É', 'e'), n % 97), NULL) AS s,
	IF(n % 50, DATE '2024-01-01' + INTERVAL n DAY, '0000-00-00') AS d, FROM_UNIXTIME(1e9 + n) AS ts, n / 3 AS f
FROM seq WHERE n < 1000;
CREATE VIEW v AS SELECT * FROM t;`
	splitColumns := []string{"i", "s", "d", "ts"}
	if !testserver.IsFull {
		splitColumns = splitColumns[:1]
	}
	forEachServer(t, script, func(db database) {
		sortLines := func(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }
		for _, job := range []export.Job{
			{Tables: []string{"v"}, Where: "id <> ?", Args: []any{5}},
			newQueryJob("SELECT t.*, ? AS p FROM t JOIN seq ON n = id -- comment", "x"),
		} {
			job.TimeZone = "UTC"
			expected := sortLines(db.exportText(job))
			for _, job.SplitBy = range splitColumns {
				job.Jobs = 1
				serial := db.exportText(job)
				exporttest.AssertEqual(db, sortLines(serial), expected)
				job.Jobs = 3
				log := collectLog(&job)
				db.assertOutput(job, serial)
				assertParallel(db.T, log)
			}
		}
		for expected, job := range map[string]export.Job{
			"fixed Job.TimeZone":   {Tables: []string{"v"}, SplitBy: "ts"},
			"cannot bound a range": {Tables: []string{"v"}, SplitBy: "f"},
			"volatile functions":   {Query: "SELECT id FROM t WHERE RAND() < 0.5", SplitBy: "id"},
			"variables":            {Query: "SET @n = 0; SELECT @n := @n + 1 AS n, id FROM t", SplitBy: "id"},
		} {
			assertContains(db.T, db.describeJob(job).Method, expected)
		}
	})
}

func TestSplitBy_NowIsConstant(t *testing.T) {
	enableSmallParts(t)
	forEachServer(t, createSequence, func(db database) {
		job := newQueryJob("SELECT NOW(6) AS now, n FROM seq WHERE n < 2000")
		job.SplitBy, job.Jobs = "n", 2
		actual := slices.Compact(slices.Collect(strings.Lines(getFirstColumn(db.exportText(job)))))
		if len(actual) != 2 {
			db.Errorf("distinct lines = %q, expected a header and one time", actual)
		}
	})
}
