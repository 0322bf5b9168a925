// Bench compares millrace with other tools and libraries, and renders the README's chart. Run it
// with make bench.
package main

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/exports"
	"github.com/millrace/millrace/bench/library"
	"github.com/millrace/millrace/bench/measure"
)

func main() {
	namePattern := flag.String("run", "", "run only the benchmarks whose name matches this regular expression")
	rounds := flag.Int("rounds", 7, "number of measured rounds per benchmark")
	chartPath := flag.String("chart", "", "write the speedup chart to this SVG file, if all its benchmarks ran")
	flag.Parse()
	if err := runBenchmarks(*namePattern, *rounds, *chartPath); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func runBenchmarks(namePattern string, rounds int, chartPath string) error {
	pattern, err := regexp.Compile(namePattern)
	if err != nil {
		return err
	}
	harness, err := exports.NewHarness()
	if err != nil {
		return err
	}
	defer harness.Close()
	var results []measure.Result
	var failures error
	for _, benchmark := range slices.Concat(library.ListBenchmarks(), harness.ListBenchmarks()) {
		if !pattern.MatchString(benchmark.Name) {
			continue
		}
		result, err := benchmark.Run(rounds)
		failures = errors.Join(failures, err)
		if err == nil {
			fmt.Print(result)
			results = append(results, result)
		}
	}
	summaries := summarizeGroups(results)
	for _, summary := range summaries {
		fmt.Printf("%-28s %5.2fx %-24s target %.3gx\n",
			summary.label, summary.ratio, summary.baselineName, summary.target)
	}
	if chartPath == "" || len(summaries) < len(chartGroups) {
		return failures
	}
	return errors.Join(failures, os.WriteFile(chartPath, []byte(renderChart(summaries)), 0o666))
}

// A benchmarkGroup is one bar of the chart: the geometric mean of the speedups of the benchmarks
// under namePrefix.
type benchmarkGroup struct {
	label, namePrefix string
	benchmarkCount    int
	target            float64

	baselineName string
	ratio        float64
}

var chartGroups = []benchmarkGroup{
	{label: "PostgreSQL to CSV", namePrefix: "export/postgres/csv", benchmarkCount: 4, target: 2.3},
	{label: "PostgreSQL to JSON Lines", namePrefix: "export/postgres/jsonl", benchmarkCount: 4, target: 2.5},
	{label: "PostgreSQL to Parquet", namePrefix: "export/postgres/parquet", benchmarkCount: 4, target: 2},
	{label: "PostgreSQL to .csv.gz", namePrefix: "export/postgres/csv.gz", benchmarkCount: 1, target: 2.5},
	{label: "PostgreSQL to .csv.zst", namePrefix: "export/postgres/csv.zst", benchmarkCount: 1, target: 1.3},
	{label: "SQLite to CSV", namePrefix: "export/sqlite/csv", benchmarkCount: 1, target: 3.5},
	{label: "MariaDB to CSV", namePrefix: "export/mariadb/csv", benchmarkCount: 1, target: 2},
	{label: "Sync, 2% of rows changed", namePrefix: "sync/postgres/2m/newest-changed", benchmarkCount: 1, target: 10},
	{label: "Sync, nothing changed", namePrefix: "sync/postgres/2m/unchanged", benchmarkCount: 1, target: 10},
}

func summarizeGroups(results []measure.Result) (complete []benchmarkGroup) {
	for _, group := range chartGroups {
		resultCount, product := 0, 1.0
		for _, result := range results {
			if strings.HasPrefix(result.Name+"/", group.namePrefix+"/") {
				resultCount++
				product *= result.Scores[1].Ratio
				group.baselineName = result.Scores[1].Name
			}
		}
		if resultCount == group.benchmarkCount {
			group.ratio = math.Pow(product, 1/float64(group.benchmarkCount))
			complete = append(complete, group)
		}
	}
	return complete
}
