package exports

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/files"
	"github.com/millrace/millrace/export/parquet"
)

// A job is one export.
type job struct {
	table, query     string
	extension        string
	target           float64
	repeatCount      int
	needsShapeTables bool // such a job also runs through the Go API

	// PostgreSQL only.
	timeZone      string
	useTLS        bool
	usePipe       bool
	roundTripTime time.Duration // added network latency
}

// newMillraceProcess returns the millrace command for j.
func (h *Harness) newMillraceProcess(j job, source string, flags ...string) (process, error) {
	program, err := h.buildCommand()
	selectionFlags := []string{"--table", j.table}
	if j.query != "" {
		selectionFlags = []string{"--query", j.query}
	}
	if j.extension == "template" {
		const template = "{{.id}}: {{html .email}} is {{.status}}{{if .remark}} ({{json .remark}}){{end}}"
		flags = append(flags, "--template", template)
	}
	outputPath := filepath.Join(h.outputDirectory, "millrace."+j.extension)
	return process{
		name:        "millrace",
		outputPath:  outputPath,
		repeatCount: j.repeatCount,
		args: slices.Concat(
			[]string{program, "export", source, "--quiet"}, selectionFlags, flags, []string{"-o", outputPath}),
	}, err
}

// newFormatCandidates returns one millrace candidate per file extension.
func (h *Harness) newFormatCandidates(
	cleanup func(func()), j job, source string, extensions ...string,
) (candidates []measure.Candidate, err error) {
	for _, j.extension = range extensions {
		p, err := h.newMillraceProcess(j, source)
		if err != nil {
			return nil, err
		}
		cleanup(func() { _ = os.Remove(p.outputPath) })
		p.name += ", ." + j.extension
		candidates = append(candidates, p.newCandidate())
	}
	return candidates, nil
}

// newFormatsBenchmark compares millrace's output formats. Its ratios are relative to CSV.
func (h *Harness) newFormatsBenchmark(name string, start func() (source string, err error)) measure.Benchmark {
	return measure.Benchmark{Name: name, Setup: func(cleanup func(func())) ([]measure.Candidate, error) {
		source, err := start()
		if err != nil {
			return nil, err
		}
		return h.newFormatCandidates(cleanup, job{table: "orders"}, source,
			"csv", "tsv", "jsonl", "json", "template", "parquet", "xlsx", "csv.gz", "csv.zst")
	}}
}

// newLibraryCandidate runs j in this process, through the Go API.
func newLibraryCandidate(j job, source export.Source, outputPath string) measure.Candidate {
	exportJob := export.Job{Source: source, Query: j.query}
	if j.query == "" {
		exportJob.Tables = []string{j.table}
	}
	formats := map[string]export.Format{"csv": export.CSV{}, "jsonl": export.JSONLines{}, "parquet": parquet.Format{}}
	exportJob.Format = formats[j.extension]
	return measure.Candidate{Name: "millrace, as a package", Run: func() (measure.Measurement, error) {
		_ = os.Remove(outputPath)
		start := time.Now()
		result, err := exportJob.Run(context.Background(), files.Path{Name: outputPath})
		return measure.Measurement{Seconds: time.Since(start).Seconds(), Size: result.Bytes}, err
	}}
}
