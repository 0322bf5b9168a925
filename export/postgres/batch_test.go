package postgres_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/postgres"
)

// A countingConn counts writes. Each request is one write.
type countingConn struct {
	net.Conn
	writeCount atomic.Int64
}

func (c *countingConn) Write(p []byte) (int, error) {
	c.writeCount.Add(1)
	return c.Conn.Write(p)
}

func TestRoundTrips_SmallTable(t *testing.T) {
	config := must(pgx.ParseConfig(newDatabase("CREATE TABLE t AS SELECT generate_series(1, 10000) AS n")))
	counter := new(countingConn)
	config.DialFunc = func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		counter.Conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return counter, err
	}
	conn := must(pgx.ConnectConfig(t.Context(), config))
	defer conn.Close(t.Context())
	counter.writeCount.Store(0)
	must(export.Job{Source: postgres.Conn(conn), Tables: []string{"t"}}.Write(t.Context(), io.Discard))
	if count := counter.writeCount.Load(); count != 3 {
		t.Errorf("%d requests, expected one each for the snapshot, the rows and the rollback", count)
	}
}

func TestBatches_ManyTables(t *testing.T) {
	const tableCount = 300
	url := newDatabase(fmt.Sprintf(`SELECT format('CREATE TABLE t%%s AS SELECT generate_series(1, %%s) AS n', g, g %% 7)
		FROM generate_series(1001, %d) g \gexec`, 1000+tableCount))
	var expected strings.Builder
	for number := 1001; number <= 1000+tableCount; number++ {
		fmt.Fprintf(&expected, "# public.t%d\nn\n", number)
		for n := range number % 7 {
			fmt.Fprintln(&expected, n+1)
		}
	}
	job := newAllTablesJob(url)
	for _, job.Jobs = range []int{1, 4} {
		assertEqual(t, exportToMemory(t, job), expected.String())
	}
	job.Rules = []export.TableRule{{Table: "t1200", Where: "1 / (n - 1) = 0"}}
	if err := requireFailure(t, job, export.CodeQuery, "division by zero"); err.Table.Name != "t1200" {
		t.Errorf("Table = %v, expected t1200", err.Table)
	}
}

func TestWorker_Reconnects(t *testing.T) {
	url := newDatabase("CREATE TABLE t AS SELECT g, repeat('x', 1500) AS pad FROM generate_series(1, 40000) g")
	expected := copyCSV(t, url, "TABLE t")
	job := newTableJob(url, "t")
	job.Jobs = 2
	// The table exceeds the read-ahead, so the worker has unfinished scans. It is the younger backend.
	terminateWorker := func() {
		waitUntil(t, url, "SELECT count(*) FILTER (WHERE query ~ 'ctid') = 2 "+fromExportBackends)
		runPsql(t, url, "DELETE FROM t WHERE g = 39999; SELECT pg_terminate_backend((SELECT pid "+
			fromExportBackends+" ORDER BY backend_start DESC LIMIT 1))")
	}
	job.Retries = 1
	assertEqual(t, must(exportWithPause(t, job, terminateWorker)), expected)

	waitUntil(t, url, "SELECT count(*) = 0 "+fromExportBackends)
	job.Retries = 0
	_, err := exportWithPause(t, job, terminateWorker)
	if !exporttest.RequireError(t, err, export.ErrSource, export.CodeConnection).Retryable {
		t.Error("a lost connection is not retryable")
	}
}
