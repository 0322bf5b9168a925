package postgres_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/internal/testserver"
)

// requireStall accepts both of the watchdog's errors, because on a loaded machine
// its ping may time out. If it missed the stall, the export would never end.
func requireStall(t *testing.T, err error) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), "stopped answering") {
		requireError(t, err, export.CodeConnection, "connection stalled")
	}
}

func startProxy(t *testing.T, target *testserver.Postgres, database string) (proxy *testserver.Proxy, url string) {
	proxy = must(testserver.StartProxy(target.Port, 0))
	t.Cleanup(proxy.Stop)
	return proxy, strings.Replace(target.URL(database), strconv.Itoa(target.Port), strconv.Itoa(proxy.Port), 1)
}

func TestWatchdog_StalledConnection(t *testing.T) {
	exporttest.SetStallTimeout(t, 500*time.Millisecond)
	type testCase struct {
		target          *testserver.Postgres
		isSessionKilled bool
	}
	cases := map[string]testCase{"direct": {target: server}}
	if testserver.IsFull {
		bouncer := must(server.StartPgBouncer(3))
		defer bouncer.Stop()
		cases["session gone"] = testCase{target: server, isSessionKilled: true}
		cases["PgBouncer"] = testCase{target: bouncer}
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			proxy, url := startProxy(t, c.target, getHardCasesName())
			_, err := exportWithPause(t, newTableJob(url, "huge_rows"), func() {
				proxy.BlockOpenConnections()
				if c.isSessionKilled {
					runPsql(t, getHardCasesURL(), "SELECT pg_terminate_backend(pid) "+fromExportBackends)
				}
			})
			requireStall(t, err)
		})
	}
	t.Run("before the first row", func(t *testing.T) {
		proxy, url := startProxy(t, server, getBigName())
		_, err := runAfterChange(t, newTableJob(url, "big"), proxy.BlockOpenConnections)
		requireStall(t, err)
	})
}
