package exports

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/internal/testserver"
)

const connectorXScript = `
import sys, connectorx, pyarrow.parquet
table = connectorx.read_sql(sys.argv[1], "SELECT * FROM orders",
                            return_type="arrow", partition_on="id", partition_num=2)
pyarrow.parquet.write_table(table, sys.argv[2])`

// rivetConfig takes the URL and the output directory.
const rivetConfig = `
source: {type: postgres, url: %q, tls: {mode: disable}, tuning: {profile: fast}}
exports:
- {name: orders, table: orders, mode: chunked, chunk_column: id, chunk_count: 8, parallel: 2,
   format: parquet, compression: snappy, destination: {type: local, path: %q}}
`

// countRowsScript fails unless each argument, a Parquet file or a directory of them, has the same number of rows.
const countRowsScript = `
import os, sys, duckdb
globs = [name + "/**/*.parquet" if os.path.isdir(name) else name for name in sys.argv[1:]]
counts = {duckdb.sql(f"SELECT count(*), sum(id) FROM '{glob}'").fetchall()[0] for glob in globs}
assert len(counts) == 1, counts`

// listPeerBenchmarks compares millrace with parallel exporters other than the headline's.
func (h *Harness) listPeerBenchmarks() []measure.Benchmark {
	return []measure.Benchmark{
		{Name: "export/postgres/parquet-peers", Setup: h.setUpParquetPeers},
		{Name: "export/mariadb/mydumper", Setup: h.setUpMydumper},
	}
}

func (h *Harness) setUpParquetPeers(cleanup func(func())) ([]measure.Candidate, error) {
	url, err := h.getPostgresURL(job{}, cleanup)
	if err != nil {
		return nil, err
	}
	millrace, err := h.newMillraceProcess(job{table: "orders", extension: "parquet"}, url)
	if err != nil {
		return nil, err
	}
	connectorX := process{name: "ConnectorX", outputPath: filepath.Join(h.outputDirectory, "connectorx.parquet")}
	python := filepath.Join(testserver.GetToolsDirectory(), "peer-connectorx/bin/python")
	connectorX.args = []string{python, "-c", connectorXScript, url, connectorX.outputPath}

	// Rivet keeps its state beside its configuration, so both are in the directory that each run recreates.
	rivet := process{name: "Rivet", outputPath: filepath.Join(h.outputDirectory, "rivet")}
	configPath := filepath.Join(rivet.outputPath, "rivet.yaml")
	rivet.args = []string{
		filepath.Join(testserver.GetToolsDirectory(), "peer-rivet/packages/bin/rivet"),
		"run",
		"-c",
		configPath,
	}
	rivet.prepare = func() error {
		if err := errors.Join(os.RemoveAll(rivet.outputPath), os.Mkdir(rivet.outputPath, 0o777)); err != nil {
			return err
		}
		return os.WriteFile(configPath, fmt.Appendf(nil, rivetConfig, url, rivet.outputPath+"/data"), 0o666)
	}
	candidates := newCandidates(cleanup, millrace, connectorX, rivet)
	for _, candidate := range candidates {
		if _, err := candidate.Run(); err != nil {
			return nil, err
		}
	}
	_, err = testserver.RunPython(countRowsScript, millrace.outputPath, connectorX.outputPath, rivet.outputPath)
	return candidates, err
}

// setUpMydumper compares CSV with mydumper's SQL files, since the packaged version has no other format.
func (h *Harness) setUpMydumper(cleanup func(func())) ([]measure.Candidate, error) {
	db, err := h.getMariaDB()
	if err != nil {
		return nil, err
	}
	millrace, err := h.newMillraceProcess(job{table: "orders", extension: "csv"}, db.address)
	output := filepath.Join(h.outputDirectory, "mydumper")
	return newCandidates(cleanup, millrace, process{name: "mydumper", target: 2, outputPath: output, args: []string{
		"mydumper", "-h", "127.0.0.1", "-P", strconv.Itoa(db.server.Port), "-u", "root",
		"-B", db.name, "-T", "orders", "-t", "2", "-r", "250000", "-o", output,
	}}), err
}
