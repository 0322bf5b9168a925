package parquet_test

import (
	"strings"
	"testing"

	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/parquet"
)

const compatQuery = `SELECT 'c4ca4238-a0b9-2382-0dcc-509a6f75849b'::uuid AS id,
	'{c4ca4238-a0b9-2382-0dcc-509a6f75849b,NULL}'::uuid[] AS ids, time '24:00' AS t, '{12:00:00.000001}'::time[] AS ts,
	'{"a": 1}'::jsonb AS doc, 1 AS "ID", 2 AS id_2`

func exportForSpark(t *testing.T, name, query string) (path string) {
	t.Helper()
	job := newPostgresJob(query)
	job.Format = parquet.Format{Compat: parquet.CompatSpark}
	return exportToFile(t, name, job)
}

// exportAllTypesForSpark returns files that have every type, in lists too, and several row groups.
func exportAllTypesForSpark(t *testing.T) (paths []string) {
	t.Helper()
	return []string{
		exportForSpark(t, "compat.parquet", compatQuery),
		exportForSpark(t, "scalars.parquet", "scalars"),
		exportForSpark(t, "arrays.parquet", "arrays"),
		exportForSpark(t, "groups.parquet", multipleGroupsQuery),
	}
}

func TestCompatSpark_Types(t *testing.T) {
	expected := "# compat id string, ids list<element: string>, t string, ts list<element: string>, doc string, " +
		"ID_3 int32, id_2 int32\n" +
		`["c4ca4238-a0b9-2382-0dcc-509a6f75849b", ["c4ca4238-a0b9-2382-0dcc-509a6f75849b", null], "24:00:00", ` +
		`["12:00:00.000001"], "{\"a\": 1}", 1, 2]` + "\n"
	exporttest.AssertEqual(t, readTypesAndRows(t, exportForSpark(t, "compat", compatQuery)), expected)
}

func TestCompatSpark_TextMatchesServer(t *testing.T) {
	path := exportForSpark(t, "text", "SELECT id, t, doc FROM scalars ORDER BY i")
	expected := runPsql(t, "SELECT jsonb_build_array(id, t, doc::text) FROM scalars ORDER BY i")
	exporttest.AssertEqual(t, readRows(t, path), expected)
}

func TestCompatSpark_PandasAndPolars(t *testing.T) {
	const script = `import sys, pandas, polars, pyarrow, pyarrow.parquet as pq
exec(open("testdata/rows.py").read())
print(pandas.read_parquet(sys.argv[1])["ids"][0][0])
for path in sys.argv[1:]:
    expected = pq.read_table(path)
    from_pandas = pyarrow.Table.from_pandas(pandas.read_parquet(path, dtype_backend="pyarrow"))
    from_polars = polars.read_parquet(path).to_arrow().cast(expected.schema)
    print(get_rows(from_pandas) == get_rows(from_polars) == get_rows(expected))`
	paths := exportAllTypesForSpark(t)
	expected := "c4ca4238-a0b9-2382-0dcc-509a6f75849b\n" + strings.Repeat("True\n", len(paths))
	exporttest.AssertEqual(t, runPython(t, script, paths...), expected)
}
