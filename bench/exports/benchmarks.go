package exports

import (
	"cmp"
	"slices"
	"time"

	"github.com/millrace/millrace/bench/measure"
)

// ListBenchmarks returns the benchmarks with targets, under "export/", "sync/" and "scale/", and those on data shapes
// that were not used for tuning, under "shapes/".
func (h *Harness) ListBenchmarks() (benchmarks []measure.Benchmark) {
	formats := []job{{extension: "csv", target: 1.6}, {extension: "jsonl"}, {extension: "parquet", target: 1}}
	for _, j := range formats {
		for _, j.table = range []string{"todos", "orders", "readings", "documents"} {
			benchmarks = append(benchmarks, h.newPostgresBenchmark("export/postgres/"+j.extension+"/"+j.table, j))
		}
	}
	benchmarks = append(benchmarks,
		h.newPostgresBenchmark("export/postgres/csv.gz", job{table: "orders", extension: "csv.gz", target: 2.5}),
		h.newPostgresBenchmark("export/postgres/csv.zst", job{table: "orders", extension: "csv.zst", target: 1.3}),
		h.newPostgresBenchmark("export/postgres/small",
			job{table: "todos_10k", extension: "csv", target: 1, repeatCount: 30}),
		measure.Benchmark{Name: "export/postgres/template", Setup: h.setUpTemplate},
		measure.Benchmark{Name: "export/postgres/xlsx", Setup: h.setUpXLSX},
		h.newClientBenchmark("export/sqlite/csv", h.getSQLite, job{table: "orders", target: 3.5}),
		h.newClientBenchmark("export/mariadb/csv", h.getMariaDB, job{table: "orders", target: 2}),
		h.newFormatsBenchmark("shapes/postgres/formats", func() (string, error) {
			return h.getPostgresURL(job{}, nil)
		}),
	)
	benchmarks = slices.Concat(benchmarks, h.listSyncBenchmarks(), h.listPeerBenchmarks(), h.listScaleBenchmarks())
	for _, s := range slices.Concat(commonShapes, postgresShapes) {
		j := s.toJob()
		for _, j.extension = range []string{"csv", "jsonl", "parquet"} {
			if s.name == "blobs" && j.extension == "jsonl" {
				continue // DuckDB encodes bytes differently in JSON, so the outputs are not comparable.
			}
			if j.extension == "csv" || !j.usePipe {
				benchmarks = append(benchmarks, h.newPostgresBenchmark("shapes/postgres/"+s.name+"/"+j.extension, j))
			}
		}
	}
	for _, db := range []struct {
		name, script string
		start        func() (database, error)
	}{
		{name: "sqlite", script: "tables/shapes.sqlite.sql", start: h.getSQLite},
		{name: "mariadb", script: "tables/shapes.mysql.sql", start: h.getMariaDB},
	} {
		benchmarks = append(benchmarks, h.newFormatsBenchmark("shapes/"+db.name+"/formats", func() (string, error) {
			started, err := db.start()
			return started.address, err
		}))
		start := withShapeTables(db.start, db.script)
		for _, s := range commonShapes {
			benchmarks = append(benchmarks, h.newClientBenchmark("shapes/"+db.name+"/"+s.name, start, s.toJob()))
		}
	}
	return benchmarks
}

// A shape is a named job. Its table defaults to name.
type shape struct {
	name string
	job
}

func (s shape) toJob() job {
	s.needsShapeTables, s.table = true, cmp.Or(s.table, s.name)
	return s.job
}

var commonShapes = []shape{
	{name: "ten-rows", job: job{table: "ten_rows", repeatCount: 20}},
	{name: "narrow"},
	{name: "wide"},
	{name: "nulls"},
	{name: "quotes"},
	{name: "blobs"},
	{name: "view", job: job{table: "orders_view"}},
	{name: "order-by", job: job{query: "SELECT * FROM orders ORDER BY id DESC"}},
}

var postgresShapes = []shape{
	{name: "arrays-and-enums", job: job{table: "arrays_and_enums"}},
	{name: "partitioned"},
	{name: "time-zone", job: job{table: "orders", timeZone: "America/New_York"}},
	{name: "tls", job: job{table: "orders", useTLS: true}},
	{name: "latency", job: job{table: "orders", roundTripTime: 20 * time.Millisecond}},
	{name: "pipe", job: job{table: "orders", usePipe: true}},
	{name: "20m-rows", job: job{table: "todos_20m"}},
}
