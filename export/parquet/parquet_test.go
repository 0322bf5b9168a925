package parquet_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/format"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/parquet"
	"github.com/millrace/millrace/pool"
)

// multipleGroupsQuery has several row groups, which differ in the values that repeat.
const multipleGroupsQuery = `SELECT g, CASE WHEN g < 7000 THEN g % 3 ELSE g END AS drifts,
	CASE WHEN g < 5000 THEN 'early' END AS ends, CASE WHEN g > 12000 THEN ARRAY[g] END AS starts,
	repeat(md5(g::text), 40) AS long FROM generate_series(1, 15000) g`

func TestRowGroups_ChooseOwnDictionaries(t *testing.T) {
	pool.CheckLeaks(t)
	content := exportToBytes(t, newPostgresJob(multipleGroupsQuery))
	expectedRows := runPsql(t,
		"SELECT jsonb_build_array(g, drifts, ends, starts, long) FROM ("+multipleGroupsQuery+") q")
	exporttest.AssertEqual(t, readRows(t, saveFile(t, "groups", content)), expectedRows)

	var actual []string
	for i, group := range parseFile(t, content).Metadata().RowGroups {
		for _, column := range group.Columns {
			if slices.Contains(column.MetaData.Encoding, format.RLEDictionary) {
				actual = append(actual, fmt.Sprint(i, column.MetaData.PathInSchema))
			}
		}
	}
	if expected := []string{"0 [drifts]", "0 [ends]"}; !slices.Equal(actual, expected) {
		t.Errorf("dictionaries = %q, expected %q", actual, expected)
	}
}

func TestRowGroups_DictionaryOfEachType(t *testing.T) {
	const query = `SELECT ('{0,-0,1.5,-Infinity}'::float8[])[1 + g % 5] AS f8,
		('{-0,0,1.5}'::float4[])[1 + g % 3] AS f4,
		md5((g % 3)::text)::uuid AS id, (g % 5 - 2)::numeric(30, 1) AS n, ARRAY[g % 2, NULL] AS a,
		repeat('x', g % 2)::bytea AS b FROM generate_series(1, 300) g`
	content := exportToBytes(t, newPostgresJob(query))
	for _, column := range parseFile(t, content).Metadata().RowGroups[0].Columns {
		if !slices.Contains(column.MetaData.Encoding, format.RLEDictionary) {
			t.Errorf("column %s has no dictionary", column.MetaData.PathInSchema)
		}
	}
	expected := runPsql(t, `SELECT jsonb_build_array(encode(float8send(f8), 'hex'), encode(float4send(f4), 'hex'),
		encode(uuid_send(id), 'hex'), n::text, a, encode(b, 'hex')) FROM (`+query+") q")
	exporttest.AssertEqual(t, readRows(t, saveFile(t, "dictionaries", content)), expected)
}

// A sample finds few distinct values in the column skewed, although half are unique.
func TestRowGroups_OversizedDictionaryIsDiscarded(t *testing.T) {
	pool.CheckLeaks(t)
	const query = `SELECT CASE WHEN g % 2 = 0 THEN -g ELSE g % 1001 END AS skewed, g % 3 AS few
		FROM generate_series(1, 100000) g`
	content := exportToBytes(t, newPostgresJob(query))
	for i, column := range parseFile(t, content).Metadata().RowGroups[0].Columns {
		if actual := slices.Contains(column.MetaData.Encoding, format.RLEDictionary); actual != (i == 1) {
			t.Errorf("column %s: dictionary = %t", column.MetaData.PathInSchema, actual)
		}
	}
	expected := runPsql(t, "SELECT jsonb_build_array(skewed, few) FROM ("+query+") q")
	exporttest.AssertEqual(t, readRows(t, saveFile(t, "skewed", content)), expected)
}

func TestRowGroups_OversizedRows(t *testing.T) {
	pool.CheckLeaks(t)
	// The long texts in rows 3 and 7 end their groups, and the one in row 2 does not.
	const query = `SELECT g, repeat(md5(g::text), ('{1,40000,300000,NULL,1,1,40000}'::int[])[g]) AS s,
		(SELECT array_agg(i) FROM generate_series(1, CASE g WHEN 6 THEN 300000 ELSE g END) i) AS a
		FROM generate_series(1, 7) g`
	const script = `import hashlib, sys, pyarrow.compute as pc, pyarrow.parquet as pq
table = pq.read_table(sys.argv[1], page_checksum_verification=True)
for text, array in zip(table["s"].to_pylist(), table["a"]):
    print(f"{text and hashlib.md5(text.encode()).hexdigest()} {pc.sum(array.values)}")`
	expected := runPsql(t, `SELECT coalesce(md5(s), 'None') || ' ' || (SELECT sum(i) FROM unnest(a) i)
		FROM (`+query+") q")
	exporttest.AssertEqual(t, runPython(t, script, exportToFile(t, "oversized", newPostgresJob(query))), expected)
}

func TestRowGroups_IncompressibleOversizedValue(t *testing.T) {
	pool.CheckLeaks(t)
	// The period of 128 KiB is beyond Snappy's window.
	const query = `SELECT 1 AS before, repeat(string_agg(md5(g::text), ''), 270) AS s, 2 AS after
		FROM generate_series(1, 4096) g`
	const script = `import duckdb, hashlib, sys, pyarrow.parquet as pq
expected = "".join(hashlib.md5(b"%d" % g).hexdigest() for g in range(1, 4097)) * 270
print(pq.read_table(sys.argv[1]).to_pylist() == [{"before": 1, "s": expected, "after": 2}])
print(duckdb.read_parquet(sys.argv[1]).fetchall() == [(1, expected, 2)])
print(*(pq.read_metadata(sys.argv[1]).row_group(0).column(i).compression for i in range(3)))`
	actual := runPython(t, script, exportToFile(t, "oversized", newPostgresJob(query)))
	exporttest.AssertEqual(t, actual, "True\nTrue\nSNAPPY UNCOMPRESSED SNAPPY\n")
}

func TestFile_BytesDoNotDependOnJobs(t *testing.T) {
	runPsql(t, `CREATE TABLE IF NOT EXISTS large AS
		SELECT g, md5(g::text) AS s, g % 5 AS few, nullif(g % 3, 0) = 1 AS flag, repeat('x', g % 200)
		FROM generate_series(1, 200000) g; ANALYZE large`)
	expected := exportToBytes(t, newPostgresJob("SELECT * FROM large ORDER BY g"))
	for jobCount := 1; jobCount <= 3; jobCount++ {
		job := newPostgresJob("large")
		job.Jobs = jobCount
		if !bytes.Equal(exportToBytes(t, job), expected) {
			t.Errorf("the file differs with %d jobs", jobCount)
		}
	}
}

func TestFormat_Compression(t *testing.T) {
	const query = "SELECT i, s, label, n9::text FROM scalars ORDER BY i LIMIT 1000"
	var paths []string
	for compression, expected := range []format.CompressionCodec{format.Snappy, format.Zstd, format.Uncompressed} {
		maxLevel := compress.Best
		if expected == format.Uncompressed {
			maxLevel = compress.Default
		}
		var sizes []int
		for level := compress.Default; level <= maxLevel; level++ {
			job := newPostgresJob(query)
			job.Format = parquet.Format{Compression: parquet.Compression(compression), Level: level}
			content := exportToBytes(t, job)
			if actual := parseFile(t, content).Metadata().RowGroups[0].Columns[0].MetaData.Codec; actual != expected {
				t.Errorf("codec = %s, expected %s", actual, expected)
			}
			paths, sizes = append(paths, saveFile(t, "file", content)), append(sizes, len(content))
		}
		if len(sizes) > 1 && sizes[len(sizes)-1] >= sizes[0] {
			t.Errorf("%s: sizes by level = %d, expected the last to be below the first", expected, sizes)
		}
	}
	expectedRows := runPsql(t, "SELECT jsonb_build_array(i, s, label, n9) FROM ("+query+") q")
	exporttest.AssertEqual(t, readRows(t, paths...), strings.Repeat(expectedRows, len(paths)))
}

func TestFormat_InvalidOptions(t *testing.T) {
	for options, expected := range map[parquet.Format]string{
		{Compression: 9}: "Format.Compression",
		{Level: 9}:       "Format.Level",
		{Compat: 9}:      "Format.Compat",
		{Compression: parquet.Uncompressed, Level: compress.Best}: "Format.Level",
	} {
		job := newPostgresJob("floats")
		job.Format = options
		failure := exporttest.RequireFailure(t, job, export.ErrUsage, export.CodeInvalidOption)
		if failure.Option != expected {
			t.Errorf("%+v: Option = %q, expected %q", options, failure.Option, expected)
		}
	}
}

func TestFormat_NoColumns(t *testing.T) {
	_ = exporttest.RequireFailure(t, newPostgresJob("SELECT FROM floats"), export.ErrUsage, export.CodeInvalidOption)
}

func TestFile_RowAndSizeLimits(t *testing.T) {
	pool.CheckLeaks(t)
	const query = "SELECT i, s, label, big FROM scalars ORDER BY i"
	expectedRows := runPsql(t, "SELECT jsonb_build_array(i, s, label, big) FROM ("+query+") q")
	for _, limits := range []struct{ rowCount, size int64 }{{rowCount: 2000}, {size: 8_000}, {size: 60_000}} {
		job, destination := newPostgresJob(query), &exporttest.Memory{Name: "output"}
		job.MaxRows, job.MaxFileSize = limits.rowCount, limits.size
		result, err := job.Run(t.Context(), destination)
		files := destination.GetFiles()
		if err != nil || len(files) < 3 {
			t.Fatalf("%+v: %d files, %v", limits, len(files), err)
		}
		var paths []string
		for i, file := range files {
			size, rowCount := int64(file.Len()), parseFile(t, file.Bytes()).NumRows()
			isFull := rowCount == limits.rowCount || limits.size > 0 && size >= limits.size/2
			isTooLarge := limits.size > 0 && size > limits.size
			if rowCount != result.Files[i].Rows || isTooLarge || !isFull && i < len(files)-1 {
				t.Errorf("%+v: file %d has %d rows in %d bytes", limits, i, rowCount, size)
			}
			paths = append(paths, saveFile(t, strconv.Itoa(i), file.Bytes()))
		}
		exporttest.AssertEqual(t, readRows(t, paths...), expectedRows)
	}
}

func TestFile_SizeLimitBelowOneRow(t *testing.T) {
	job := newPostgresJob("floats")
	job.MaxFileSize = 100
	failure := exporttest.RequireFailure(t, job, export.ErrUsage, export.CodeInvalidOption)
	if failure.Option != "Job.MaxFileSize" {
		t.Errorf("Option = %q, expected Job.MaxFileSize", failure.Option)
	}
}

func TestFile_SourceErrorWritesNoFooter(t *testing.T) {
	pool.CheckLeaks(t)
	var output strings.Builder
	_, err := newPostgresJob("fails_late").Write(t.Context(), &output)
	if !errors.Is(err, export.ErrSource) || !strings.Contains(err.Error(), "division by zero") {
		t.Errorf("error = %v, expected the server's", err)
	}
	if output.Len() > 4 && strings.HasSuffix(output.String(), "PAR1") {
		t.Error("the output has a footer")
	}
}

func TestFile_WriteError(t *testing.T) {
	pool.CheckLeaks(t)
	expected := errors.New("disk full")
	output := exporttest.WriterFunc(func([]byte) (int, error) { return 0, expected })
	for _, relation := range []string{"floats", "scalars", "SELECT 1 WHERE false"} {
		_, err := newPostgresJob(relation).Write(t.Context(), output)
		if !errors.Is(err, expected) || !errors.Is(err, export.ErrDestination) {
			t.Errorf("%s: error = %v, expected the destination's", relation, err)
		}
	}
}
