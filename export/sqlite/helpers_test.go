package sqlite_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/sqlite"
	"github.com/millrace/millrace/internal/testserver"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertContains(t *testing.T, actual string, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		if !strings.Contains(actual, substring) {
			t.Errorf("%.600q does not contain %q", actual, substring)
		}
	}
}

// runShell runs script in the sqlite3 shell, and returns its output.
func runShell(t *testing.T, path, script string) string {
	t.Helper()
	output, err := testserver.RunSQLite(path, script)
	requireNoError(t, err)
	return output
}

func createDatabase(t *testing.T, script string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "a test?.db")
	runShell(t, path, script)
	return path
}

func newTableJob(path string, tables ...string) export.Job {
	return export.Job{Source: sqlite.File(path), Tables: tables, Jobs: 3}
}

func newQueryJob(path, sql string, params ...string) export.Job {
	return export.Job{Source: sqlite.File(path), Query: sql, Params: params}
}

func exportToString(t *testing.T, job export.Job) string {
	t.Helper()
	var output strings.Builder
	_, err := job.Write(t.Context(), &output)
	requireNoError(t, err)
	return output.String()
}

func exportToMemory(t *testing.T, job export.Job) *exporttest.Memory {
	t.Helper()
	output := new(exporttest.Memory)
	_, err := job.Run(t.Context(), output)
	requireNoError(t, err)
	return output
}

func getMethod(t *testing.T, job export.Job) string {
	t.Helper()
	descriptions, err := job.Describe(t.Context())
	requireNoError(t, err)
	return descriptions[0].Method
}

// buildSeries returns a WITH clause that defines g(i), for i from 1 to count.
func buildSeries(count int) string {
	return fmt.Sprintf(" WITH RECURSIVE g(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM g WHERE i < %d) ", count)
}

// createBigTable creates 5,000 rows of 900 bytes, enough for a parallel scan.
var createBigTable = "CREATE TABLE big (id INTEGER PRIMARY KEY, n INTEGER, pad TEXT);" +
	buildSeries(5000) + "INSERT INTO big SELECT i, 100, hex(zeroblob(450)) FROM g;"
