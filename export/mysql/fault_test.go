package mysql_test

import (
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/mysql"
	"github.com/millrace/millrace/pool"
)

const (
	// largeQuery returns more than the export and the sockets can buffer.
	largeQuery      = "SELECT REPEAT('x', 5999) AS x FROM seq"
	largeOutputSize = len("x\n") + 10000*6000
	// slowQuery keeps the server busy for hours without a row.
	slowQuery = "SELECT SUM(a.n ^ b.n ^ c.n) FROM seq a, seq b, seq c"

	// These are conditions for waitForThread.
	isExporting      = "INFO LIKE '/* millrace % */ SELECT %FROM seq%'"
	isExecuting      = isExporting + " AND COMMAND = 'Execute'"
	isWaitingForLock = "STATE = 'Waiting for table metadata lock'"

	createTwoTables = "CREATE TABLE a (n INT); CREATE TABLE b (n INT);" +
		"INSERT INTO a VALUES (1); INSERT INTO b VALUES (2);"
)

func TestDDL_WaitsForTheExport(t *testing.T) {
	tablesJob := export.Job{Tables: []string{"a", "b"}}
	queryJob := export.Job{Tables: []string{"a"}, Queries: []export.NamedQuery{{Name: "b", SQL: "SELECT n FROM b"}}}
	for _, ddl := range []string{
		"TRUNCATE b", "ALTER TABLE b ADD m INT, ALGORITHM COPY", "RENAME TABLE b TO c, a TO b", "DROP TABLE b",
	} {
		for _, job := range []export.Job{tablesJob, queryJob} {
			forEachServer(t, createTwoTables, func(db database) {
				execute, ddlResult := db.openSession(), make(chan error, 1)
				files := db.exportFiles(job, func(index int) {
					if index == 0 {
						go func() { ddlResult <- execute(ddl) }()
						db.waitForThread(isWaitingForLock)
					}
				})
				if err := <-ddlResult; err != nil || files["a"] != "n\n1\n" || files["b"] != "n\n2\n" {
					db.Errorf("%s: error = %v, files = %q", ddl, err, files)
				}
			})
		}
	}
}

func TestDDL_ExportWaitsForIt(t *testing.T) {
	forEachServer(t, createTwoTables, func(db database) {
		db.Parallel()
		executeInHolder, executeDDL, results := db.openSession(), db.openSession(), make(chan error, 2)
		if err := executeInHolder("BEGIN", "SELECT * FROM b"); err != nil {
			db.Fatal(err)
		}
		go func() { results <- executeDDL("ALTER TABLE b ADD m INT DEFAULT 3, ALGORITHM COPY") }()
		db.waitForThread(isWaitingForLock)
		job := withURL(db.getURL()+"&lock-wait-timeout=1", newTableJob("b"))
		db.assertFailure(job, export.CodeLocked, "lock-wait-timeout")

		// The snapshot must start after the lock that the export waits for.
		destination := new(exporttest.Memory)
		go func() {
			_, err := withURL(db.getURL(), export.Job{AllTables: true}).Run(db.Context(), destination)
			results <- err
		}()
		db.waitForThread(isWaitingForLock + " AND INFO LIKE '/* millrace%'")
		db.runSQL("CREATE TABLE c SELECT 5 AS n")
		if err := errors.Join(executeInHolder("INSERT INTO a VALUES (4)", "COMMIT"), <-results, <-results); err != nil {
			db.Fatal(err)
		}
		exporttest.AssertEqual(db, destination.String(), "# a\nn\n1\n4\n# b\nn,m\n2,3\n# c\nn\n5\n")
	})
}

func (db database) assertNoQueryIsRunning() {
	db.Helper()
	if id := db.findThreads(isExporting); id != "" {
		db.Errorf("thread %s is still running", id)
	}
}

func TestCancel_KillsTheQuery(t *testing.T) {
	forEachServer(t, createSequence, func(db database) {
		pool.CheckLeaks(db)
		url := db.createUser("SELECT ON $.*")
		for _, job := range []export.Job{newQueryJob(slowQuery), newQueryJob(slowQuery+" WHERE a.n <> ?", "1")} {
			ctx, cancel := context.WithCancel(db.Context())
			result := make(chan error)
			go func() { result <- db.writeJob(ctx, withURL(url, job), io.Discard) }()
			db.waitForThread(isExecuting)
			cancel()
			if err := <-result; !errors.Is(err, context.Canceled) {
				db.Errorf("error = %v, expected context.Canceled", err)
			}
			db.assertNoQueryIsRunning()
		}
	})
}

func TestCancel_BlockedConsumer(t *testing.T) {
	forEachServer(t, createSequence, func(db database) {
		ctx, cancel := context.WithCancel(db.Context())
		defer cancel()
		err := db.writeJob(ctx, newQueryJob(largeQuery), &hookedWriter{onFirstRows: func() {
			cancel()
			for db.findThreads(isExporting) != "" {
				time.Sleep(5 * time.Millisecond)
			}
		}})
		if !errors.Is(err, context.Canceled) {
			db.Errorf("error = %v, expected context.Canceled", err)
		}
	})
}

func TestSlowConsumer(t *testing.T) {
	forEachServer(t, createSequence+createTwoTables, func(db database) {
		db.Parallel()
		db.setGlobal("net_write_timeout", "1")
		db.setGlobal("wait_timeout", "1")
		const delay = 1500 * time.Millisecond
		var idleExport sync.WaitGroup
		idleExport.Go(func() {
			job := withURL(db.getURL(), export.Job{Tables: []string{"a"}, Queries: []export.NamedQuery{
				{Name: "later", SQL: "SELECT 1"},
			}})
			if _, err := job.Run(db.Context(), &hookedMemory{beforeFile: func(int) { time.Sleep(delay) }}); err != nil {
				db.Error(err)
			}
		})
		w := &hookedWriter{onFirstRows: func() { time.Sleep(2 * delay) }}
		if err := db.writeJob(db.Context(), newQueryJob(largeQuery), w); err != nil || w.byteCount != largeOutputSize {
			db.Errorf("wrote %d bytes of %d: %v", w.byteCount, largeOutputSize, err)
		}
		idleExport.Wait()
	})
}

func TestKill(t *testing.T) {
	forEachServer(t, createSequence, func(db database) {
		pool.CheckLeaks(db)
		for kill, code := range map[string]export.Code{
			"KILL ": export.CodeConnection, "KILL QUERY ": export.CodeQuery,
		} {
			w := &hookedWriter{onFirstRows: func() { db.runSQL(kill + db.waitForThread(isExporting)) }}
			assertError(db.T, db.writeJob(db.Context(), newQueryJob(largeQuery), w), code)
		}
	})
}

func TestErrorAfterFirstRows(t *testing.T) {
	forEachServer(t, createSequence, func(db database) {
		pool.CheckLeaks(db)
		job := newQueryJob("SELECT REPEAT('x', 500), 9223372036854766807 + n FROM seq")
		db.assertFailure(job, export.CodeQuery, "BIGINT value is out of range")
	})
}

func TestServerTimeout(t *testing.T) {
	forEachServer(t, createSequence, func(db database) {
		variable := db.selectByServer("max_statement_time", "max_execution_time")
		db.setGlobal(variable, db.selectByServer("0.5", "500"))
		db.assertFailure(newQueryJob(slowQuery), export.CodeServerTimeout, variable)
	})
}

func TestLostConnection(t *testing.T) {
	forEachServer(t, createSequence, func(db database) {
		proxy, url := db.startProxy(0)
		result := make(chan error)
		go func() { result <- db.getFailure(withURL(url, newQueryJob(slowQuery))) }()
		db.waitForThread(isExecuting)
		proxy.CloseConnections()
		err := <-result
		assertError(db.T, err, export.CodeConnection)
		if !export.IsRetryable(err) {
			db.Errorf("%v is not retryable", err)
		}
		db.assertNoQueryIsRunning()
	})
}

func TestPing(t *testing.T) {
	db := database{T: t, server: mariaDB}
	proxy, url := db.startProxy(0)
	isAnswered := func(url string, timeout time.Duration) bool {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		mysql.URL(url).(driver.Pinger).Ping(ctx, nil)
		return ctx.Err() == nil
	}
	if !isAnswered(url, time.Minute) || !isAnswered(url+"&user=nobody", time.Minute) {
		t.Error("a running server did not answer")
	}
	proxy.DropAllTraffic()
	if isAnswered(url, 100*time.Millisecond) {
		t.Error("a frozen server answered")
	}
	job := withURL(url+"&connect-timeout=1", newQueryJob("SELECT 1"))
	db.assertFailure(job, export.CodeConnection, "connect-timeout")
}
