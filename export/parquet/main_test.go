package parquet_test

import (
	"bytes"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	library "github.com/parquet-go/parquet-go"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/parquet"
	"github.com/millrace/millrace/export/postgres"
	"github.com/millrace/millrace/export/sqlite"
	"github.com/millrace/millrace/internal/testserver"
)

var stopServer = func() {}

func TestMain(m *testing.M) {
	m.Run()
	stopServer()
}

// getDatabaseURL returns a database with the hard cases and testdata/random.sql.
// The server starts at the first call, because benchmarks and fuzz targets need none.
var getDatabaseURL = sync.OnceValue(func() string {
	server, err := testserver.StartPostgres()
	if err != nil {
		log.Panic(err)
	}
	stopServer = server.Stop
	database, err := server.NewDatabase(testserver.GetEdgeCaseSQL("postgres") + `\i testdata/random.sql`)
	if err != nil {
		server.Stop()
		log.Panic(err)
	}
	return server.URL(database)
})

// newJob exports relation, which is a table's name or, if it contains a space, a query.
func newJob(source export.Source, relation string, asText ...string) export.Job {
	job := export.Job{Source: source, Format: parquet.Format{}, AsText: asText}
	if strings.Contains(relation, " ") {
		job.Query = relation
	} else {
		job.Tables = []string{relation}
	}
	return job
}

func newPostgresJob(relation string, asText ...string) export.Job {
	return newJob(postgres.URL(getDatabaseURL()), relation, asText...)
}

func createSQLiteSource(t *testing.T, script string) export.Source {
	t.Helper()
	path := filepath.Join(t.TempDir(), "test.db")
	if _, err := testserver.RunSQLite(path, script); err != nil {
		t.Fatal(err)
	}
	return sqlite.File(path)
}

func exportToBytes(t *testing.T, job export.Job) []byte {
	t.Helper()
	var output bytes.Buffer
	if _, err := job.Write(t.Context(), &output); err != nil {
		t.Fatal(err)
	}
	return output.Bytes()
}

// saveFile writes content to a new temporary directory and returns its path.
func saveFile(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func exportToFile(t *testing.T, name string, job export.Job) (path string) {
	t.Helper()
	return saveFile(t, name, exportToBytes(t, job))
}

func parseFile(t *testing.T, content []byte) *library.File {
	t.Helper()
	file, err := library.OpenFile(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func runPython(t *testing.T, script string, args ...string) string {
	t.Helper()
	output, err := testserver.RunPython(script, args...)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

// readTypesAndRows returns the output of testdata/read.py.
func readTypesAndRows(t *testing.T, paths ...string) string {
	t.Helper()
	return runPython(t, `exec(open("testdata/read.py").read())`, paths...)
}

func readRows(t *testing.T, paths ...string) string {
	t.Helper()
	var rows strings.Builder
	for line := range strings.Lines(readTypesAndRows(t, paths...)) {
		if line[0] != '#' {
			rows.WriteString(line)
		}
	}
	return rows.String()
}

func runPsql(t *testing.T, query string) string {
	t.Helper()
	output, err := testserver.RunPsql(getDatabaseURL(), query)
	if err != nil {
		t.Fatal(err)
	}
	return output
}
