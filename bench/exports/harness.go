// Package exports benchmarks millrace export against each database's command-line client and
// against DuckDB.
package exports

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/millrace/millrace/internal/testserver"
)

// A Harness holds the fixtures that benchmarks share. Each is initialized on first use.
type Harness struct {
	outputDirectory string // on tmpfs if available, because the baselines do not call fsync
	stopFuncs       []func()
	buildCommand    func() (string, error)
	// Each database is loaded with its tables/speed.*.sql script.
	getPostgres, getPostgresWithShapes func() (*testserver.Postgres, error)
	getMariaDB, getSQLite              func() (database, error)
}

// NewHarness creates the output directory. The working directory must be the bench module's root.
func NewHarness() (*Harness, error) {
	directory, err := os.MkdirTemp("/dev/shm", "millrace-bench-")
	if err != nil {
		directory, err = os.MkdirTemp("", "millrace-bench-")
		if err != nil {
			return nil, err
		}
	}
	h := &Harness{outputDirectory: directory}
	h.buildCommand = sync.OnceValues(func() (string, error) {
		_, err := testserver.RunCommand(exec.Command("make", "-C", "..", "build"))
		return "../bin/millrace", err
	})
	h.getPostgres = sync.OnceValues(func() (*testserver.Postgres, error) {
		server, err := testserver.StartPostgres(
			"shared_buffers=4GB", "autovacuum=off", "wal_level=minimal", "max_wal_senders=0")
		if err != nil {
			return nil, err
		}
		h.stopFuncs = append(h.stopFuncs, server.Stop)
		const script = "\\set rows 2000000\n\\i tables/speed.postgres.sql\nCHECKPOINT"
		_, err = testserver.RunPsql(server.URL("postgres"), script)
		syscall.Sync()
		return server, err
	})
	h.getPostgresWithShapes = sync.OnceValues(func() (*testserver.Postgres, error) {
		server, err := h.getPostgres()
		if err == nil {
			_, err = testserver.RunPsql(server.URL("postgres"), "\\i tables/shapes.postgres.sql\nCHECKPOINT")
			syscall.Sync()
		}
		return server, err
	})
	h.getMariaDB, h.getSQLite = sync.OnceValues(h.startMariaDB), sync.OnceValues(h.startSQLite)
	return h, nil
}

// Close stops the servers and removes the files.
func (h *Harness) Close() {
	for _, stop := range h.stopFuncs {
		stop()
	}
	_ = os.RemoveAll(h.outputDirectory)
}

// buildDuckDBCommand returns a command that runs sql with the PostgreSQL database at url attached
// as pg.
func buildDuckDBCommand(url, sql string) ([]string, error) {
	// Bypass the Python launcher in bin, whose startup time would be attributed to DuckDB.
	packages := filepath.Join(testserver.GetToolsDirectory(), "peer-duckdb/packages")
	program, _ := filepath.Glob(packages + "/duckdb_cli/duckdb")
	extension, _ := filepath.Glob(
		packages + "/duckdb_extension_postgres_scanner/extensions/*/postgres_scanner.duckdb_extension")
	if len(program) == 0 || len(extension) == 0 {
		return nil, fmt.Errorf("DuckDB is not in %s; make bench installs it", packages)
	}
	return []string{program[0], "-csv", "-noheader", "-c",
		fmt.Sprintf("LOAD '%s'; ATTACH '%s' AS pg (TYPE postgres, READ_ONLY); %s", extension[0], url, sql)}, nil
}
