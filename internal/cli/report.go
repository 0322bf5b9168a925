package cli

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/storage"
	"github.com/millrace/millrace/internal/version"
)

const (
	reportVersion = 1
	reportTimeout = 10 * time.Second
)

// A report is the content of --report. docs/command.md documents its fields.
type report struct {
	Version         int       `json:"version"`
	MillraceVersion string    `json:"millrace_version"`
	Command         string    `json:"command"`
	Status          string    `json:"status"`
	ExitCode        *int      `json:"exit_code,omitzero"`
	Started         time.Time `json:"started"`
	DurationSeconds float64   `json:"duration_seconds"`

	Rows        int64              `json:"rows"`
	Bytes       int64              `json:"bytes"`
	Snapshot    string             `json:"snapshot,omitempty"`
	Tables      []tableReport      `json:"tables"`
	Files       []fileReport       `json:"files"`
	Sync        *syncReport        `json:"sync,omitzero"`
	Differences *differencesReport `json:"differences,omitzero"`
	Notices     []string           `json:"notices"`
	Error       *failure           `json:"error,omitzero"`
}

type tableReport struct {
	Schema      string         `json:"schema,omitempty"`
	Name        string         `json:"name"`
	Rows        int64          `json:"rows"`
	Bytes       int64          `json:"bytes"`
	RowSecurity bool           `json:"row_security,omitzero"`
	Columns     []columnReport `json:"columns"`
}

type columnReport struct {
	Name         string `json:"name"`
	DatabaseType string `json:"database_type"`
	FormatType   string `json:"format_type"`
}

type fileReport struct {
	Name   string `json:"name"`
	Table  string `json:"table,omitempty"`
	Rows   int64  `json:"rows"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256,omitempty"`
}

func (r *report) setResult(result export.Result) {
	r.Rows, r.Bytes, r.Snapshot = result.Rows, result.Bytes, result.Snapshot
	for _, t := range result.Tables {
		r.Tables = append(r.Tables, tableReport{
			Schema: t.Name.Schema, Name: t.Name.Name, Rows: t.Rows, Bytes: t.Bytes,
			RowSecurity: t.RowSecurity, Columns: toColumnReports(t.Columns),
		})
	}
	for _, f := range result.Files {
		r.Files = append(r.Files,
			fileReport{Name: f.Name, Table: f.Table.String(), Rows: f.Rows, Bytes: f.Bytes, SHA256: f.SHA256})
	}
}

func toColumnReports(columns []export.Column) []columnReport {
	reports := make([]columnReport, len(columns))
	for i, column := range columns {
		reports[i] = columnReport(column)
	}
	return reports
}

func encodeJSON[T any](value T) ([]byte, error) {
	data, err := json.Marshal(value, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	return append(data, '\n'), err
}

// beginReport writes a report with the status "running". That detects an unwritable
// file before the job starts, and leaves no earlier run's outcome after SIGKILL.
func (inv *invocation) beginReport() error {
	if inv.options.report == "" {
		return nil
	}
	if err := inv.checkReportPath(); err != nil {
		return err
	}
	inv.report = report{
		Version: reportVersion, MillraceVersion: version.Get(), Command: inv.command.name,
		Status: "running", Started: inv.console.startTime.UTC().Truncate(time.Millisecond),
	}
	name := resolveStdout(inv.options.report)
	if isStream, _ := inspectOutput(name); !isStream && !isDescriptor(name) {
		if err := inv.writeReport(); err != nil {
			return err
		}
	}
	inv.isReportValid = true
	return nil
}

// checkReportPath rejects a report that would replace the job's input or output.
func (inv *invocation) checkReportPath() error {
	name := resolveStdout(inv.options.report)
	if inv.command.id == forExport && inv.options.output == "" && isSameFile(name, resolveStdout("-")) {
		return newUsageError("--report and the rows cannot both be written to standard output")
	}
	for _, s := range inv.options.settings {
		if s.option.kind == pathValue && s.option.name != "report" && isSameFile(name, resolveStdout(s.value)) {
			return newUsageError("--report is the same file as %s", s.getLabel())
		}
	}
	// After a usage error the source is unknown: it may have become the value of --report.
	if isSQLiteFile(name) {
		return newUsageError("--report names an SQLite database, which it would replace")
	}
	return nil
}

func isDescriptor(name string) bool {
	return name == "/dev/stdout" || name == "/dev/stderr" || filepath.Dir(name) == "/dev/fd"
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil && errB == nil && infoA.Mode().IsRegular() {
		return os.SameFile(infoA, infoB)
	}
	absoluteA, _ := filepath.Abs(a)
	absoluteB, _ := filepath.Abs(b)
	return absoluteA == absoluteB
}

func isSQLiteFile(name string) bool {
	const magic = "SQLite format 3\x00"
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	header, _ := io.ReadAll(io.LimitReader(file, int64(len(magic))))
	return string(header) == magic
}

// getExitTimeout returns how long an interrupted command has to write its report and its error.
func (inv *invocation) getExitTimeout() time.Duration {
	if inv.isReportValid {
		return reportTimeout + time.Second
	}
	return time.Second
}

// finishReport writes the outcome, and returns commandErr or, if that is nil, its own error.
func (inv *invocation) finishReport(commandErr error) error {
	if !inv.isReportValid {
		return commandErr
	}
	r := &inv.report
	r.Status, r.ExitCode = "succeeded", new(0)
	if commandErr != nil {
		r.Status, r.Error = "failed", classifyError(commandErr)
		r.ExitCode = &r.Error.exitCode
	}
	r.DurationSeconds = time.Since(inv.console.startTime).Round(time.Millisecond).Seconds()
	r.Notices = inv.console.getNotices()

	err := inv.writeReport()
	switch {
	case err == nil:
	case commandErr == nil:
		return fmt.Errorf("%s succeeded, but: %w", r.Command, err)
	default:
		inv.console.printError(err, "")
	}
	return commandErr
}

// writeReport replaces the report atomically.
func (inv *invocation) writeReport() error {
	destination, err := newDestination(inv.options.report, "")
	if err != nil {
		return err
	}
	data, err := encodeJSON(&inv.report)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), reportTimeout)
	defer cancel()
	storeOptions := storage.Options{Notice: func(string) {}, Logger: slog.New(slog.DiscardHandler)}
	location, err := destination.Open(ctx, storeOptions)
	if err == nil {
		defer location.Store.Close()
		_, err = location.Store.Put(ctx, location.Name, data, storage.Condition{})
	}
	if err != nil {
		return newOutputError(fmt.Errorf("--report: %w", err))
	}
	return nil
}
