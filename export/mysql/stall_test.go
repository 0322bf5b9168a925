package mysql_test

import (
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
)

const testStallTimeout = 500 * time.Millisecond

func TestStall_ConnectionFails(t *testing.T) {
	exporttest.SetStallTimeout(t, testStallTimeout)
	forEachServer(t, createSequence, func(db database) {
		endless := newQueryJob("SELECT REPEAT('x', 5999) FROM seq a, seq b")
		for _, isThreadKilled := range []bool{false, true} {
			proxy, url := db.startProxy(0)
			err := db.writeJob(db.Context(), withURL(url, endless), &hookedWriter{onFirstRows: func() {
				proxy.BlockOpenConnections()
				if isThreadKilled {
					db.runSQL("KILL " + db.waitForThread(isExporting))
				}
			}})
			assertError(db.T, err, export.CodeConnection, "connection stalled")
		}
		// The connection stalls while it is idle, between a table and a query.
		proxy, url := db.startProxy(0)
		job := export.Job{Tables: []string{"seq"}, Queries: []export.NamedQuery{{Name: "later", SQL: "SELECT 1"}}}
		_, err := withURL(url, job).Run(db.Context(), &exporttest.Memory{OnBegin: proxy.BlockOpenConnections})
		assertError(db.T, err, export.CodeConnection, "connection stalled")
	})
}
