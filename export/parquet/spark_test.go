//go:build full

package parquet_test

import (
	"strings"
	"testing"

	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/internal/testserver"
)

// Spark copies each file, and pyarrow compares the copy with the original.
func TestCompatSpark_Spark(t *testing.T) {
	const copyScript = `spark = start_spark(**{"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS"})
for path in sys.argv[1:]:
    spark.read.parquet(path).coalesce(1).write.parquet(path + ".copy")
print(spark.read.parquet(sys.argv[-1]).where("g BETWEEN 7000 AND 7009 OR drifts = 14000").count())`
	paths := exportAllTypesForSpark(t)
	filteredCount, err := testserver.RunSpark(copyScript, paths...)
	if err != nil {
		t.Fatal(err)
	}
	exporttest.AssertEqual(t, filteredCount, "11\n")
	const compareScript = `import sys, pyarrow.parquet as pq
exec(open("testdata/rows.py").read())
for path in sys.argv[1:]:
    print(get_rows(pq.read_table(path + ".copy")) == get_rows(pq.read_table(path)))`
	exporttest.AssertEqual(t, runPython(t, compareScript, paths...), strings.Repeat("True\n", len(paths)))
}
