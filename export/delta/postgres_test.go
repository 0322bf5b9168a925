package delta_test

import (
	"path/filepath"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/delta"
	"github.com/millrace/millrace/export/files"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/postgres"
	"github.com/millrace/millrace/internal/testserver"
)

func TestSync_PostgresTypes(t *testing.T) {
	t.Parallel()
	server, err := testserver.StartPostgres()
	exporttest.RequireNoError(t, err)
	defer server.Stop()
	database, err := server.NewDatabase(`\i testdata/types.sql`)
	exporttest.RequireNoError(t, err)
	url, root := server.URL(database), t.TempDir()
	job := export.Job{Source: postgres.URL(url), Tables: []string{"t"}, Format: delta.Format{}}
	syncAfter := func(script string) {
		_, err := testserver.RunPsql(url, script)
		exporttest.RequireNoError(t, err)
		_, err = job.Sync(t.Context(), files.Path{Name: root}, export.SyncOptions{})
		exporttest.RequireNoError(t, err)
	}
	syncAfter("SELECT")
	syncAfter("VACUUM FULL t")
	// The column's DECIMAL cannot represent this value, so version 1 has another type.
	syncAfter("DELETE FROM t WHERE id = 2; UPDATE t SET unconstrained = 'NaN'")
	exporttest.AssertEqual(t, runPython(t, readTestData(t, "postgres.py"), filepath.Join(root, "t")),
		readTestData(t, "postgres.txt"))
}
