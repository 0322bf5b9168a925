package parquet_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"testing"

	library "github.com/parquet-go/parquet-go"

	"github.com/millrace/millrace/export/internal/exporttest"
)

func TestBounds_LongValuesAreOmitted(t *testing.T) {
	content := exportToBytes(t, newPostgresJob("SELECT * FROM huge_rows LIMIT 20"))
	if size := binary.LittleEndian.Uint32(content[len(content)-8:]); size > 2000 {
		t.Errorf("the footer has %d bytes", size)
	}
	const script = `import duckdb, sys
matches = duckdb.read_parquet(sys.argv[1]).filter("s = repeat(md5(g::text), 32768)")
print(len(matches.select("g").fetchall()))`
	exporttest.AssertEqual(t, runPython(t, script, saveFile(t, "huge", content)), "20\n")
}

func TestBounds_FilterFindsLongValueInLaterRowGroup(t *testing.T) {
	job := newPostgresJob(`SELECT g, CASE WHEN g = 399000 THEN repeat('z', 1000) ELSE repeat('a', 20) END AS s
		FROM generate_series(1, 400000) g`)
	const script = `import datafusion, sys
context = datafusion.SessionContext()
context.register_parquet("t", sys.argv[1])
print(context.sql("SELECT g FROM t WHERE s > 'y'").to_pydict())`
	exporttest.AssertEqual(t, runPython(t, script, exportToFile(t, "long.parquet", job)), "{'g': [399000]}\n")
}

// DataFusion prunes by the page index, and DuckDB by the row group's statistics.
func TestBounds_FiltersFindNaN(t *testing.T) {
	const script = `import datafusion, duckdb, sys
for path in sys.argv[1:]:
    context = datafusion.SessionContext()
    context.register_parquet("t", path)
    duckdb.read_parquet(path).create_view("t")
    for condition in "f = 'NaN'::double", "f > 1e9", "r = 'NaN'::float", "f = 7":
        query = "SELECT g FROM t WHERE " + condition
        print(context.sql(query).count(), len(duckdb.sql(query).fetchall()))`
	var paths []string
	var expected string
	for _, test := range []struct {
		nanCondition                   string
		rowCount, nanCount, sevenCount int
	}{
		{nanCondition: "g = 500", rowCount: 1000, nanCount: 1, sevenCount: 1},
		{nanCondition: "g > 30000", rowCount: 100000, nanCount: 70000, sevenCount: 1}, // whole pages
		{nanCondition: "true", rowCount: 1000, nanCount: 1000},
		{nanCondition: "g = 399000", rowCount: 400000, nanCount: 1, sevenCount: 1}, // a later row group
	} {
		query := fmt.Sprintf(`SELECT g, f, f::real AS r FROM generate_series(1, %d) g,
			LATERAL (SELECT CASE WHEN %s THEN 'NaN' ELSE g::float8 END AS f) v`, test.rowCount, test.nanCondition)
		content := exportToBytes(t, newPostgresJob(query))
		checkPageIndexes(t, content)
		paths = append(paths, saveFile(t, "nan.parquet", content))
		for _, count := range []int{test.nanCount, test.nanCount, test.nanCount, test.sevenCount} {
			expected += fmt.Sprintln(count, count)
		}
	}
	exporttest.AssertEqual(t, runPython(t, script, paths...), expected)
}

// Neither pyarrow nor DuckDB exposes the page index, which has the truncated bounds.
func TestBounds_PageIndexContainsValues(t *testing.T) {
	const nullPages = `SELECT g, id, n38, few38, s, f8, flag, big
		FROM generate_series(-200000, 5000) g LEFT JOIN scalars ON i = g ORDER BY g`
	for _, relation := range []string{"scalars", "arrays", multipleGroupsQuery, nullPages, nullPages + " DESC"} {
		checkPageIndexes(t, exportToBytes(t, newPostgresJob(relation)))
	}
}

func TestBounds_MaximalPrefixHasNoColumnIndex(t *testing.T) {
	file := parseFile(t, exportToBytes(t, newPostgresJob(`SELECT decode(repeat('ff', 300), 'hex') AS maximal,
		decode(repeat('ff', 15) || repeat('fe', 300), 'hex') AS lower`)))
	chunks := file.RowGroups()[0].ColumnChunks()
	if _, err := chunks[0].ColumnIndex(); !errors.Is(err, library.ErrMissingColumnIndex) {
		t.Errorf("error = %v, expected no column index", err)
	}
	checkColumnIndex(t, chunks[1], readPageValues(t, chunks[1]))
}

func checkPageIndexes(t *testing.T, content []byte) {
	t.Helper()
	file := parseFile(t, content)
	for i, index := range file.ColumnIndexes() {
		if pageCount := len(index.NullPages); len(index.MinValues) != pageCount || len(index.MaxValues) != pageCount {
			t.Fatalf("index %d has %d pages and %d bounds", i, pageCount, len(index.MinValues))
		}
	}
	for _, group := range file.RowGroups() {
		for _, chunk := range group.ColumnChunks() {
			pageValues := readPageValues(t, chunk)
			checkOffsetIndex(t, chunk, pageValues)
			checkColumnIndex(t, chunk, pageValues)
		}
	}
}

func checkOffsetIndex(t *testing.T, chunk library.ColumnChunk, pageValues [][]library.Value) {
	t.Helper()
	index, err := chunk.OffsetIndex()
	if err != nil || index.NumPages() != len(pageValues) {
		t.Fatalf("column %d: expected an offset index of %d pages: %v", chunk.Column(), len(pageValues), err)
	}
	var rowCount int64
	for i, values := range pageValues {
		if index.FirstRowIndex(i) != rowCount || values[0].RepetitionLevel() != 0 {
			t.Fatalf("column %d: page %d does not start with row %d", chunk.Column(), i, rowCount)
		}
		for _, value := range values {
			rowCount += int64(1 - value.RepetitionLevel())
		}
	}
}

func checkColumnIndex(t *testing.T, chunk library.ColumnChunk, pageValues [][]library.Value) {
	t.Helper()
	index, err := chunk.ColumnIndex()
	if slices.ContainsFunc(slices.Concat(pageValues...), isNaN) {
		if !errors.Is(err, library.ErrMissingColumnIndex) {
			t.Fatalf("column %d has a NaN: error = %v, expected no column index", chunk.Column(), err)
		}
		return
	}
	if err != nil || index.NumPages() != len(pageValues) {
		t.Fatalf("column %d: expected a column index of %d pages: %v", chunk.Column(), len(pageValues), err)
	}
	compare := chunk.Type().Compare
	for i, values := range pageValues {
		for _, value := range slices.DeleteFunc(values, library.Value.IsNull) {
			if index.NullPage(i) || compare(value, index.MinValue(i)) < 0 || compare(value, index.MaxValue(i)) > 0 {
				t.Fatalf("column %d, page %d: %v is not from %v to %v",
					chunk.Column(), i, value, index.MinValue(i), index.MaxValue(i))
			}
		}
	}
}

func isNaN(value library.Value) bool {
	if value.Kind() == library.Float {
		return math.IsNaN(float64(value.Float()))
	}
	return value.Kind() == library.Double && math.IsNaN(value.Double())
}

func readPageValues(t *testing.T, chunk library.ColumnChunk) (pageValues [][]library.Value) {
	t.Helper()
	pages := chunk.Pages()
	defer pages.Close()
	for {
		page, err := pages.ReadPage()
		if errors.Is(err, io.EOF) {
			return pageValues
		}
		if err != nil {
			t.Fatal(err)
		}
		values := make([]library.Value, page.NumValues())
		if n, err := page.Values().ReadValues(values); n != len(values) {
			t.Fatal(err)
		}
		pageValues = append(pageValues, values)
	}
}
