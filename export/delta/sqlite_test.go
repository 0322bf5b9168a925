package delta_test

import (
	"path/filepath"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/delta"
	"github.com/millrace/millrace/export/files"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/sqlite"
	"github.com/millrace/millrace/internal/testserver"
)

func TestSync_SQLiteValuesChangeTypes(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	database := filepath.Join(root, "app.db")
	job := export.Job{
		Source: sqlite.File(database), Tables: []string{"t"}, Format: delta.Format{}, PartitionBy: []string{"k"},
	}
	for _, script := range []string{
		"CREATE TABLE t (k INTEGER, v); INSERT INTO t VALUES (1, 2)",
		"INSERT INTO t VALUES ('x', 3)",
		"INSERT INTO t VALUES (NULL, 'y')",
	} {
		_, err := testserver.RunSQLite(database, script)
		exporttest.RequireNoError(t, err)
		_, err = job.Sync(t.Context(), files.Path{Name: filepath.Join(root, "lake")}, export.SyncOptions{})
		exporttest.RequireNoError(t, err)
	}
	exporttest.AssertEqual(t, runPython(t, `
import sys, deltalake
for version in range(3):
    table = deltalake.DeltaTable(sys.argv[1], version=version).to_pyarrow_table().sort_by("v")
    print(*(tuple(row.values()) for row in table.to_pylist()))
`, filepath.Join(root, "lake", "t")), "(1, 2)\n('1', 2) ('x', 3)\n('1', '2') ('x', '3') (None, 'y')\n")
}

func TestCursor_RefusesChangeToJSON(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	database := filepath.Join(root, "app.db")
	job := export.Job{Source: sqlite.File(database), Tables: []string{"t"}, Format: delta.Format{}}
	syncAfterScript := func(output, script string) error {
		_, err := testserver.RunSQLite(database, script)
		exporttest.RequireNoError(t, err)
		options := export.SyncOptions{Cursors: []string{"id"}}
		_, err = job.Sync(t.Context(), files.Path{Name: filepath.Join(root, output)}, options)
		return err
	}
	exporttest.RequireNoError(t, syncAfterScript("empty", "CREATE TABLE t (id INTEGER PRIMARY KEY, v)"))
	exporttest.RequireNoError(t, syncAfterScript("text", "INSERT INTO t VALUES (1, 'a')"))
	err := syncAfterScript("text", "INSERT INTO t VALUES (2, 1), (3, '1')")
	_ = exporttest.RequireError(t, err, export.ErrSchema, export.CodeSchemaChange)
	// A table without rows has no unquoted values.
	exporttest.RequireNoError(t, syncAfterScript("empty", "INSERT INTO t VALUES (4, 'b')"))
}
