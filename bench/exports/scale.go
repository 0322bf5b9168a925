package exports

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/internal/testserver"
)

const wideAreaRoundTrip = 20 * time.Millisecond

type setupFunc = func(cleanup func(func())) ([]measure.Candidate, error)

// listScaleBenchmarks returns the benchmarks of many tables, slow networks and large rows.
func (h *Harness) listScaleBenchmarks() []measure.Benchmark {
	const largeValue = "SELECT repeat(md5('a'), 200000000 / 32) AS c"
	var wideColumns []string
	for i := range 1600 {
		wideColumns = append(wideColumns, fmt.Sprintf("n + %d AS c%[1]d", i))
	}
	wide := "SELECT " + strings.Join(wideColumns, ", ") + " FROM generate_series(1, 100000) n"
	const array = "SELECT array_agg(n) AS c FROM generate_series(1, 10000000) n"
	return []measure.Benchmark{
		{Name: "export/postgres/400-tables/tmpfs", Setup: h.newManyTablesSetup(h.outputDirectory)},
		{Name: "export/postgres/400-tables/disk", Setup: h.newManyTablesSetup("/var/tmp")},
		{Name: "scale/latency/postgres-5000-tables", Setup: h.setUpRemotePostgres},
		{Name: "scale/latency/mariadb-5000-tables", Setup: h.setUpRemoteMariaDB},
		{Name: "scale/latency/s3-200-files", Setup: h.setUpRemoteS3},
		{Name: "scale/capped-connections/mariadb", Setup: h.setUpCappedMariaDB},
		{Name: "scale/memory/array", Setup: h.newMemorySetup(array, "parquet")},
		{Name: "scale/memory/1600-columns", Setup: h.newMemorySetup(wide, "parquet")},
		{Name: "scale/memory/200MB-value", Setup: h.newMemorySetup(largeValue, "csv", "jsonl", "parquet")},
	}
}

// addProxy returns address with its port replaced by that of a proxy with the given latency.
func addProxy(
	cleanup func(func()), address string, port int, roundTripTime time.Duration,
) (string, *testserver.Proxy, error) {
	proxy, err := testserver.StartProxy(port, roundTripTime/2)
	if err != nil {
		return "", nil, err
	}
	cleanup(proxy.Stop)
	return strings.Replace(address, strconv.Itoa(port), strconv.Itoa(proxy.Port), 1), proxy, nil
}

// newAllTablesProcess returns an export of all tables to CSV files in a new subdirectory of parent.
func (h *Harness) newAllTablesProcess(address, parent string) (process, error) {
	program, err := h.buildCommand()
	output := filepath.Join(parent, fmt.Sprint("millrace-tables-", os.Getpid()))
	args := []string{program, "export", address, "--quiet", "--all-tables", "-o", output + "/{table}.csv"}
	return process{name: "millrace", outputPath: output, args: args}, err
}

// createPostgresDatabase returns the URL of a new database on the shared server, and that server's port.
func (h *Harness) createPostgresDatabase(script string) (url string, port int, err error) {
	server, err := h.getPostgres()
	if err != nil {
		return "", 0, err
	}
	name, err := server.NewDatabase(script)
	return server.URL(name), server.Port, err
}

func (h *Harness) newManyTablesSetup(parent string) setupFunc {
	return func(cleanup func(func())) ([]measure.Candidate, error) {
		url, _, err := h.createPostgresDatabase("\\i tables/many.postgres.sql\nCHECKPOINT")
		if err != nil {
			return nil, err
		}
		millrace, err := h.newAllTablesProcess(url, parent)
		pgDump, findErr := testserver.FindProgram("postgresql", "pg_dump")
		output := millrace.outputPath + "-baseline"
		return newCandidates(cleanup, millrace, process{
			name: "pg_dump -Fd -j2", target: 1.5, outputPath: output,
			args: []string{pgDump, "-a", "-Fd", "-Z0", "-j2", "-f", output, url},
		}), cmp.Or(err, findErr)
	}
}

// buildSmallTablesScript returns SQL that creates tables of two rows, in any database.
func buildSmallTablesScript(tableCount int) string {
	var script strings.Builder
	for i := range tableCount {
		fmt.Fprintf(&script, "CREATE TABLE t%d (id integer PRIMARY KEY, name text);\n"+
			"INSERT INTO t%[1]d VALUES (1, 'one'), (2, 'two');\n", i)
	}
	return script.String()
}

func (h *Harness) newRemoteCandidates(cleanup func(func()), address string, port int) ([]measure.Candidate, error) {
	proxied, _, err := addProxy(cleanup, address, port, wideAreaRoundTrip)
	if err != nil {
		return nil, err
	}
	remote, err := h.newAllTablesProcess(proxied, h.outputDirectory)
	local, _ := h.newAllTablesProcess(address, h.outputDirectory)
	local.name += ", without latency"
	return newCandidates(cleanup, remote, local), err
}

func (h *Harness) setUpRemotePostgres(cleanup func(func())) ([]measure.Candidate, error) {
	url, port, err := h.createPostgresDatabase(buildSmallTablesScript(5000))
	if err != nil {
		return nil, err
	}
	return h.newRemoteCandidates(cleanup, url, port)
}

func (h *Harness) setUpRemoteMariaDB(cleanup func(func())) ([]measure.Candidate, error) {
	db, err := h.getMariaDB()
	if err != nil {
		return nil, err
	}
	name, err := db.server.NewDatabase(buildSmallTablesScript(5000))
	if err != nil {
		return nil, err
	}
	return h.newRemoteCandidates(cleanup, db.server.URL(name), db.server.Port)
}

func (h *Harness) setUpRemoteS3(cleanup func(func())) ([]measure.Candidate, error) {
	path := filepath.Join(h.outputDirectory, "small-tables.db")
	if _, err := testserver.RunSQLite(path, buildSmallTablesScript(200)); err != nil {
		return nil, err
	}
	server, err := testserver.StartS3()
	if err != nil {
		return nil, err
	}
	cleanup(server.Stop)
	bucket, err := server.NewBucket(context.Background())
	if err != nil {
		return nil, err
	}
	endpoint, _, err := addProxy(cleanup, server.Endpoint(), server.Port, wideAreaRoundTrip)
	if err != nil {
		return nil, err
	}
	program, err := h.buildCommand()
	args := slices.Concat([]string{"env"}, server.Env(), []string{
		"AWS_ENDPOINT_URL=" + endpoint,
		program, "export", path, "--quiet", "--all-tables", "-o", "s3://" + bucket + "/{table}.csv",
	})
	// The output is not local, so the size that is reported is that of the database.
	return newCandidates(cleanup, process{name: "millrace", outputPath: path, args: args, prepare: keepOutput}), err
}

func (h *Harness) setUpCappedMariaDB(cleanup func(func())) ([]measure.Candidate, error) {
	db, err := h.getMariaDB()
	if err != nil {
		return nil, err
	}
	address, proxy, err := addProxy(cleanup, db.address, db.server.Port, 0)
	if err != nil {
		return nil, err
	}
	proxy.SetMaxRate(10_000_000)
	orders := job{table: "orders", extension: "csv"}
	parallel, err := h.newMillraceProcess(orders, address, "--jobs", "4")
	serial, _ := h.newMillraceProcess(orders, address, "--jobs", "1")
	serial.name, serial.target = "millrace --jobs 1", 3.5
	return newCandidates(cleanup, parallel, serial), err
}

// newMemorySetup measures the peak memory of a PostgreSQL query's export in each format.
func (h *Harness) newMemorySetup(query string, extensions ...string) setupFunc {
	return func(cleanup func(func())) ([]measure.Candidate, error) {
		url, err := h.getPostgresURL(job{}, cleanup)
		if err != nil {
			return nil, err
		}
		return h.newFormatCandidates(cleanup, job{query: query}, url, extensions...)
	}
}
