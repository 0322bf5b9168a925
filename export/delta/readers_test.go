package delta_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/internal/testserver"
)

func runPython(t *testing.T, script string, args ...string) string {
	t.Helper()
	output, err := testserver.RunPython(script, args...)
	if err != nil {
		t.Fatal(output, err)
	}
	return output
}

func TestReaders_DeltaRSAndPolars(t *testing.T) {
	t.Parallel()
	root := writeTables(t)
	if _, err := os.Stat(filepath.Join(root, "expired/t/_delta_log/00000000000000000009.json")); !os.IsNotExist(err) {
		t.Errorf("the commit before the checkpoint was not deleted: %v", err)
	}
	if differences := runPython(t, readTestData(t, "expected.py", "readers.py"), root); differences != "" {
		t.Error(differences)
	}
}

// printTables prints the version and the sorted rows of each table in its arguments.
const printTables = `
import sys, deltalake
for path in sys.argv[1:]:
    table = deltalake.DeltaTable(path)
    rows = sorted("/".join(map(str, row.values())) for row in table.to_pyarrow_table().to_pylist())
    print(table.version(), table.transaction_version("other"), *rows)
`

func TestSync_AfterForeignOptimize(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	copied := newDirectoryFixture(t, root, exporttest.NewTable("copied", "id,group", "1,a b", "2,a b", "3,"+null))
	vacuumed := newDirectoryFixture(t, root, exporttest.NewTable("vacuumed", "id", "1", "2"))
	appended := newDirectoryFixture(t, root, exporttest.NewTable("appended", "id,group"))
	copied.job.PartitionBy, appended.job.PartitionBy = []string{"group"}, []string{"group"}
	copied.requireSync()
	vacuumed.requireSync()
	for id, group := range []string{"a b", "a b", null} {
		appended.setCursorRow(int64(id), group)
		appended.requireSync()
	}

	paths := []string{root + "/copied/t", root + "/vacuumed/t", root + "/appended/t"}
	runPython(t, `
import glob, os, sys, deltalake
for path in sys.argv[1:]:
    table = deltalake.DeltaTable(path)
    assert table.optimize.compact()["numFilesRemoved"] == 2
    properties = deltalake.CommitProperties(app_transactions=[deltalake.Transaction("other", 7)])
    table.create_write_transaction([], "append", table.schema(), table.metadata().partition_columns,
                                   commit_properties=properties)
    table = deltalake.DeltaTable(path)
    if "copied" not in path:
        assert len(table.vacuum(0, dry_run=False, enforce_retention_duration=False)) == 2
    deltalake.DeltaTable(path).create_checkpoint()
    for commit in sorted(glob.glob(path + "/_delta_log/*.json"))[:-1]:
        os.remove(commit)
`, paths...)

	copied.requireSync()
	vacuumed.requireSync()
	// Ten commits give a checkpoint of this package, with the other writer's file and transaction.
	for id := range int64(10) {
		appended.setCursorRow(10+id, "c")
		appended.requireSync()
	}
	exporttest.AssertEqual(t, runPython(t, printTables, paths...), "3 7 1/a b 2/a b 3/None\n5 7 1 2\n"+
		"16 7 0/a b 1/a b 10/c 11/c 12/c 13/c 14/c 15/c 16/c 17/c 18/c 19/c 2/None\n")
	exporttest.AssertEqual(t, copied.notices.String()+appended.notices.String(), "")
}
