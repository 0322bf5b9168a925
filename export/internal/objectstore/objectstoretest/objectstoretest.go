// Package objectstoretest has the helpers and end-to-end tests that all object stores share.
package objectstoretest

import (
	"database/sql"
	"fmt"
	"io"
	"log"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // the driver for NewJob

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/sqlite"
	"github.com/millrace/millrace/export/storage"
)

// RequireNoError stops the test if err is not nil.
func RequireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// SetEnv sets NAME=value pairs until the test ends.
func SetEnv(t testing.TB, pairs ...string) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

// An Interceptor handles a request, which it may pass to the real server.
type Interceptor func(w http.ResponseWriter, r *http.Request, server http.Handler)

// StartProxy returns the URL of a proxy for endpoint.
func StartProxy(t testing.TB, endpoint string, intercept Interceptor) string {
	target, err := url.Parse(endpoint)
	RequireNoError(t, err)
	server := httputil.NewSingleHostReverseProxy(target)
	server.ErrorLog = log.New(io.Discard, "", 0)
	transport := &http.Transport{MaxIdleConnsPerHost: 32}
	server.Transport = transport
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		intercept(w, r, server)
	}))
	t.Cleanup(transport.CloseIdleConnections)
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// GetClosedEndpoint returns the URL of a server that has been closed.
func GetClosedEndpoint() string {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	return server.URL
}

// OpenStore opens destination. A notice fails the test.
func OpenStore(t testing.TB, destination export.Destination) storage.Store {
	t.Helper()
	notice := func(text string) { t.Errorf("unexpected notice: %s", text) }
	options := storage.Options{Notice: notice, Logger: slog.New(slog.DiscardHandler)}
	location, err := destination.Open(t.Context(), options)
	RequireNoError(t, err)
	t.Cleanup(location.Store.Close)
	return location.Store
}

// NewJob returns a job that writes the tables t0, t1 and so on as CSV. Each is "v\n" + value + "\n".
func NewJob(t testing.TB, tableCount int, value string) export.Job {
	t.Helper()
	return newJobAtPath(t, filepath.Join(t.TempDir(), "source.db"), tableCount, value)
}

// newJobAtPath replaces the tables of the database at path.
func newJobAtPath(t testing.TB, path string, tableCount int, value string) export.Job {
	t.Helper()
	db, err := sql.Open("sqlite", path+"?_pragma=synchronous(off)")
	RequireNoError(t, err)
	defer db.Close()
	for i := range tableCount {
		_, err := db.ExecContext(t.Context(), fmt.Sprintf("DROP TABLE IF EXISTS t%d", i))
		RequireNoError(t, err)
		_, err = db.ExecContext(t.Context(), fmt.Sprintf("CREATE TABLE t%d AS SELECT CAST(? AS TEXT) AS v", i), value)
		RequireNoError(t, err)
	}
	job := export.Job{Source: sqlite.File(path), Format: export.CSV{}, AllTables: true, Prune: true}
	if tableCount == 1 {
		job.AllTables, job.Prune, job.Tables = false, false, []string{"t0"}
	}
	return job
}

// AssertObjects checks the space-separated keys of objects, and that each but a manifest has NewJob's value.
func AssertObjects(t testing.TB, objects map[string]string, expectedKeys, value string) {
	t.Helper()
	if actual := strings.Join(slices.Sorted(maps.Keys(objects)), " "); actual != expectedKeys {
		t.Fatalf("keys are %q, expected %q", actual, expectedKeys)
	}
	expected := "v\n" + value + "\n"
	for key, actual := range objects {
		if actual != expected && !strings.HasSuffix(key, ".manifest") {
			t.Errorf("%s has %d bytes %.20q, expected %.20q", key, len(actual), actual, expected)
		}
	}
}

// TestSetExport replaces a set with a smaller one. getObjects must read the bucket without the store.
func TestSetExport(
	t *testing.T, getDestination func(key string) export.Destination, getObjects func() map[string]string,
) {
	for _, run := range []struct {
		key        string
		tableCount int
		value      string
	}{
		{key: "out/{table}.csv", tableCount: 3, value: "old"},
		{key: "out/other.csv", tableCount: 1, value: "new"},
		{key: "out/{table}.csv", tableCount: 2, value: "new"},
	} {
		job := NewJob(t, run.tableCount, run.value)
		_, err := job.Run(t.Context(), getDestination(run.key))
		RequireNoError(t, err)
	}
	AssertObjects(t, getObjects(), "out/_tables.csv.manifest out/other.csv out/t0.csv out/t1.csv", "new")
}

// TestSync checks that a second sync of the same rows changes nothing, and that a third replaces the files.
func TestSync(t *testing.T, destination export.Destination, getObjects func() map[string]string) {
	path := filepath.Join(t.TempDir(), "source.db")
	for _, run := range []struct {
		value                string
		expectedWrittenCount int
	}{
		{value: "old", expectedWrittenCount: 2},
		{value: "old", expectedWrittenCount: 0},
		{value: "new", expectedWrittenCount: 2},
	} {
		job := newJobAtPath(t, path, 2, run.value)
		result, err := job.Sync(t.Context(), destination, export.SyncOptions{})
		RequireNoError(t, err)
		if result.Written.Files != run.expectedWrittenCount {
			t.Errorf("wrote %d files, expected %d", result.Written.Files, run.expectedWrittenCount)
		}
		objects := getObjects()
		delete(objects, "_sync.manifest")
		content := "v\n" + run.value + "\n"
		if !slices.Equal(slices.Collect(maps.Values(objects)), []string{content, content}) {
			t.Errorf("objects are %q, expected two with %q", objects, content)
		}
	}
}
