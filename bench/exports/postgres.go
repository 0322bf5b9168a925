package exports

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/export/postgres"
	"github.com/millrace/millrace/internal/testserver"
)

func (h *Harness) newPostgresBenchmark(name string, j job) measure.Benchmark {
	return measure.Benchmark{Name: name, Setup: func(cleanup func(func())) ([]measure.Candidate, error) {
		url, err := h.getPostgresURL(j, cleanup)
		if err != nil {
			return nil, err
		}
		millrace, err := h.newMillraceProcess(j, url)
		if err != nil {
			return nil, err
		}
		if j.usePipe {
			millrace.args = buildPipeline(millrace.outputPath, "| cat", millrace.args[:len(millrace.args)-2]...)
		}
		baseline, compare, err := h.newPostgresBaseline(j, url)
		if err != nil {
			return nil, err
		}
		candidates, err := verifyCandidates(cleanup, compare, millrace, baseline)
		if j.needsShapeTables && !j.usePipe && j.repeatCount == 0 {
			candidates = append(candidates, newLibraryCandidate(j, postgres.URL(url), millrace.outputPath))
		}
		return candidates, err
	}}
}

func (h *Harness) getPostgresURL(j job, cleanup func(func())) (string, error) {
	start := h.getPostgres
	if j.needsShapeTables {
		start = h.getPostgresWithShapes
	}
	server, err := start()
	if err != nil {
		return "", err
	}
	url := server.URL("postgres")
	if j.roundTripTime > 0 {
		if url, _, err = addProxy(cleanup, url, server.Port, j.roundTripTime); err != nil {
			return "", err
		}
	}
	if j.useTLS {
		url = strings.Replace(url, "disable", "require", 1)
	}
	if j.timeZone != "" {
		url += "&options=-cTimeZone%3D" + j.timeZone
	}
	return url, nil
}

// newPostgresBaseline returns the fastest other tool for the format of j, and a function that
// compares the outputs.
func (h *Harness) newPostgresBaseline(j job, url string) (baseline process, compare fileComparer, err error) {
	baseline = process{
		target:      j.target,
		repeatCount: j.repeatCount,
		outputPath:  filepath.Join(h.outputDirectory, "baseline."+j.extension),
	}
	if j.extension == "jsonl" || j.extension == "parquet" {
		from := "pg." + j.table
		if j.query != "" {
			from = "postgres_query('pg', '" + j.query + "')"
		}
		baseline.name = "DuckDB"
		baseline.args, err = buildDuckDBCommand(url, fmt.Sprintf("COPY (FROM %s) TO '%s'", from, baseline.outputPath))
		return baseline, newValueComparer(url, from), err
	}
	psql, err := testserver.FindProgram("postgresql", "psql")
	// A synchronized sequential scan may start in the middle of the table, which changes the row
	// order.
	buildCopyCommand := func(destination string) []string {
		return []string{psql, "-Xq", url, "-c", "SET synchronize_seqscans TO off", "-c",
			fmt.Sprintf(`\copy (%s) TO %s (FORMAT csv, HEADER)`, cmp.Or(j.query, "TABLE "+j.table), destination)}
	}
	filter := map[string]struct{ compress, decompress string }{
		"csv.gz":  {compress: "pigz", decompress: "gzip -dc"},
		"csv.zst": {compress: "zstd -T2", decompress: "zstd -dc"},
		"csv":     {compress: "cat", decompress: "cat"},
	}[j.extension]
	baseline.name, baseline.args = "psql", buildCopyCommand(baseline.outputPath)
	if j.usePipe || j.extension != "csv" {
		baseline.name = "psql | " + filter.compress
		baseline.args = buildPipeline(baseline.outputPath, "| "+filter.compress, buildCopyCommand("STDOUT")...)
	}
	return baseline, newByteComparer(filter.decompress), err
}

// newValueComparer returns a function that loads each file into DuckDB with the table's types and
// compares per-column hash sums. JSON is normalized, because DuckDB writes it as a string.
func newValueComparer(url, from string) fileComparer {
	return func(actual, expected string) error {
		var sums [2]string
		for i, file := range []string{actual, expected} {
			args, err := buildDuckDBCommand(url, fmt.Sprintf(`CREATE TABLE t AS FROM %s LIMIT 0; COPY t FROM '%s';
				CREATE MACRO normalize_json(v) AS CASE WHEN v ^@ '{"' THEN json_extract(v, '$')::VARCHAR ELSE v END;
				SELECT count(*), sum(hash(normalize_json(COLUMNS(*)::VARCHAR))) FROM t`, from, file))
			if err != nil {
				return err
			}
			output, err := testserver.RunCommand(exec.Command(args[0], args[1:]...))
			if err != nil {
				return err
			}
			sums[i] = string(output)
		}
		if sums[0] != sums[1] {
			return fmt.Errorf("row count and hashes: millrace has\n%s the baseline has\n%s", sums[0], sums[1])
		}
		return nil
	}
}
