//go:build linux

package cli

import (
	"crypto/md5"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/millrace/millrace/internal/testserver"
)

const ordersScript = "CREATE TABLE orders AS SELECT g AS id, repeat('x', 500) AS note " +
	"FROM generate_series(1, 60000) g;"

// idChecksumQuery returns the checksum of the table's ids, as a CSV file would have them.
const idChecksumQuery = `SELECT md5(string_agg(id || E'\n', '' ORDER BY id)) FROM orders`

func TestShards_ConcurrentWrites(t *testing.T) {
	t.Parallel()
	monitor := newServerMonitor(t, getPostgres(), ordersScript)
	expected := monitor.queryValue(idChecksumQuery)
	holder := newProcess(t, "millrace", "snapshot", monitor.url, "--table", "orders")
	holder.Stdout = nil
	out, err := holder.StdoutPipe()
	requireNoError(t, err)
	holder.start()
	token, err := io.ReadAll(out)
	requireNoError(t, err)

	startShard := func(i int) *process {
		return newProcess(t, "millrace", "export", monitor.url, "--snapshot", string(token),
			"--shard", fmt.Sprint(i, "/3"), "--columns", "id", "--no-header").start()
	}
	var outputs [3]string
	for _, i := range []int{2, 0, 1} {
		p := startShard(i)
		monitor.queryValue(`INSERT INTO orders SELECT -id, note FROM orders WHERE id % 5 = 0;
			UPDATE orders SET note = 'y' WHERE id % 7 = 0; DELETE FROM orders WHERE id % 11 = 0; SELECT 1`)
		p.expectExit(0, "exported")
		outputs[i] = p.stdout.String()
		if outputs[i] == "" {
			t.Errorf("shard %d has no rows", i)
		}
	}
	if actual := fmt.Sprintf("%x", md5.Sum([]byte(strings.Join(outputs[:], "")))); actual != expected {
		t.Error("the shards differ from the snapshot")
	}

	requireNoError(t, holder.Process.Signal(syscall.SIGTERM))
	holder.expectExit(0, "")
	monitor.waitForNoSessions()
	startShard(0).expectExit(exitSource, "snapshot")
}

func TestSnapshot_ConnectionLost(t *testing.T) {
	t.Parallel()
	monitor := newServerMonitor(t, getPostgres(), "CREATE TABLE orders (id int);")
	holder := newProcess(t, "millrace", "snapshot", monitor.url, "--table", "orders").start()
	monitor.waitForSessions(1, "state = 'idle in transaction'")
	monitor.queryValue("SELECT count(pg_terminate_backend(pid))" + fromOtherSessions)
	holder.expectExit(exitSource, "millrace: ")
}

// TestSnapshot_HelpExample runs the example in the help, as it is written.
func TestSnapshot_HelpExample(t *testing.T) {
	t.Parallel()
	monitor := newServerMonitor(t, getPostgres(), ordersScript)
	p := newProcess(t, "bash", "-ec", snapshotCommand.example)
	p.Dir = t.TempDir()
	p.Env = append(p.Env, "DATABASE_URL="+monitor.url, "HOME="+t.TempDir())
	p.start().expectExit(0, "orders-7.parquet")
	monitor.waitForNoSessions()
	actual, err := testserver.RunPython(`import duckdb, sys
query = "SELECT md5(string_agg(id || chr(10), '' ORDER BY id)) FROM read_parquet(?)"
print(*duckdb.execute(query, [sys.argv[1]]).fetchone(), end="")`,
		filepath.Join(p.Dir, "orders-*.parquet"))
	requireNoError(t, err)
	if actual != monitor.queryValue(idChecksumQuery) {
		t.Error("the shards differ from the table")
	}
}
