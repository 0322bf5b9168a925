//go:build full

package delta_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/internal/testserver"
)

func TestReaders_Spark(t *testing.T) {
	jars, _ := filepath.Glob(filepath.Join(testserver.GetToolsDirectory(), "delta-spark", "*.jar"))
	if len(jars) == 0 {
		t.Fatal("delta-spark is not installed; make test-full installs it")
	}
	root := writeTables(t)
	f := newDirectoryFixture(t, root, exporttest.NewTable("optimized", "id,group", "1,a b", "2,a b", "3,"+null))
	f.job.PartitionBy = []string{"group"}
	f.requireSync()

	differences, err := testserver.RunSpark(readTestData(t, "expected.py", "spark.py"), root, strings.Join(jars, ","))
	if differences != "" || err != nil {
		t.Fatal(differences, err)
	}

	path := filepath.Join(root, "optimized", "t")
	if parts, _ := filepath.Glob(path + "/_delta_log/*2.checkpoint.*.*.parquet"); len(parts) < 2 {
		t.Errorf("checkpoint files = %q, expected several", parts)
	}
	f.setSplit(3, "4,c")
	f.requireSync()
	exporttest.AssertEqual(t, runPython(t, printTables, path), "3 None 1/a b 2/a b 3/None 4/c\n")
}
