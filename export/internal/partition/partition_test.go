package partition_test

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/files"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/partition"
	"github.com/millrace/millrace/export/internal/record"
)

// encodeRow returns the cells of a row, without its header.
func encodeRow(t testing.TB, cells ...string) (row []byte) {
	builder := record.NewBuilder(len(cells), func(batch record.Batch) error {
		row = append(row, batch.Data[record.RowHeaderSize:]...)
		batch.Buffer.Release()
		return nil
	})
	defer builder.Release()
	exporttest.RequireNoError(t, exporttest.AddRow(builder, cells...))
	exporttest.RequireNoError(t, builder.Flush())
	return row
}

func newTextScheme(t testing.TB, name string) *partition.Scheme {
	columns := []record.Column{{Name: name}, {Name: name + "2"}}
	scheme, err := partition.NewScheme([]partition.Key{{Column: name}}, columns, func(string) {})
	exporttest.RequireNoError(t, err)
	return scheme
}

func TestGetPartition_AcceptsMaxPartitions(t *testing.T) {
	scheme := newTextScheme(t, "k")
	for i := range 2 * partition.MaxPartitions {
		expected := i % partition.MaxPartitions
		if id, err := scheme.GetPartition(encodeRow(t, strconv.Itoa(expected), "")); id != expected || err != nil {
			t.Fatalf("partition = %d, %v, expected %d", id, err, expected)
		}
	}
}

func TestRun_TooManyPartitions(t *testing.T) {
	cells := make([]string, partition.MaxPartitions+1)
	for i := range cells {
		cells[i] = strconv.Itoa(i)
	}
	job, root := newJob("k", record.Text, cells...), t.TempDir()
	_, runError := job.Run(t.Context(), files.Path{Name: filepath.Join(root, "t.parquet")})
	_, syncError := job.Sync(t.Context(), files.Path{Name: root}, export.SyncOptions{})
	for _, err := range []error{runError, syncError} {
		typed := exporttest.RequireError(t, err, export.ErrUsage, export.CodeLimit)
		exporttest.AssertEqual(t, typed.Option, "Job.PartitionBy")
	}
	if directories, _ := filepath.Glob(filepath.Join(root, "t", "*")); len(directories) > 0 {
		t.Errorf("%d directories were created before the error", len(directories))
	}
}

func TestRun_InvalidValue(t *testing.T) {
	for name, job := range map[string]export.Job{
		"invalid UTF-8": newJob("k", record.Text, "\xff"),
		"too long":      newJob("k", record.Text, strings.Repeat("/", 85)),
		"not a date":    newJob("k:day", record.Text, "soon"),
		"infinity":      newJob("k:year", record.Date, encodeCell[int32](record.DateInfinity)),
	} {
		t.Run(name, func(t *testing.T) { _ = exporttest.RequireFailure(t, job, export.ErrValue, export.CodeValue) })
	}
}

func TestRun_NoticeForValueThatReadersLack(t *testing.T) {
	job := newJob("k", record.Text, "", "", "__HIVE_DEFAULT_PARTITION__", "NULL", exporttest.Null)
	notices := exporttest.CollectNotices(&job)
	_, err := job.Run(t.Context(), new(exporttest.Memory))
	exporttest.RequireNoError(t, err)
	exporttest.AssertEqual(t, notices.String(), `column "k" has the empty string, whose directory k= Spark cannot read
column "k" has the text __HIVE_DEFAULT_PARTITION__, which pyarrow and Polars read from a directory as NULL
`)
}

func TestGetDirectory_EscapesName(t *testing.T) {
	for name, expected := range map[string]struct{ directory, notice string }{
		"a b.c(é)": {directory: "a b.c(é)=1"},
		"../a=%":   {directory: "%2E.%2Fa%3D%25=1", notice: "DuckDB and Polars"},
		"_k":       {directory: "_k=1", notice: "pyarrow"},
	} {
		var notices string
		scheme, err := partition.NewScheme([]partition.Key{{Column: name}}, []record.Column{{Name: name}, {Name: "v"}},
			func(notice string) { notices += notice })
		exporttest.RequireNoError(t, err)
		id, err := scheme.GetPartition(encodeRow(t, "1", ""))
		exporttest.RequireNoError(t, err)
		exporttest.AssertEqual(t, scheme.GetDirectory(id), expected.directory)
		if !strings.HasPrefix(notices, expected.notice) || expected.notice == "" && notices != "" {
			t.Errorf("%q: notices = %q, expected %q", name, notices, expected.notice)
		}
	}
}

func TestGetPartition_DoesNotAllocate(t *testing.T) {
	columns := []record.Column{
		{Name: "text"}, {Name: "iso"}, {Name: "null"}, {Name: "zoned", Type: record.Type{Kind: record.TimestampTZ}},
	}
	keys := []partition.Key{
		{Column: "text"}, {Column: "iso", Unit: "month"}, {Column: "null"}, {Column: "zoned", Unit: "day"},
	}
	scheme, err := partition.NewScheme(keys, columns, nil)
	exporttest.RequireNoError(t, err)
	row := encodeRow(t, strings.Repeat("long", 20), "2027-01-06T12:00:00+02:00", exporttest.Null, encodeCell[int64](0))
	if count := testing.AllocsPerRun(100, func() { _, err = scheme.GetPartition(row) }); count > 0 || err != nil {
		t.Errorf("%v allocations for each row, error %v", count, err)
	}
}

func TestRun_DoesNotAllocateForEachRow(t *testing.T) {
	countAllocations := func(rowCount int) float64 {
		cells := make([]string, rowCount)
		for i := range cells {
			cells[i] = strconv.Itoa(i % 10)
		}
		job := newJob("k", record.Text, cells...)
		return testing.AllocsPerRun(1, func() {
			_, err := job.Run(t.Context(), new(exporttest.Memory))
			exporttest.RequireNoError(t, err)
		})
	}
	const rowCount = 100_000
	if extra := countAllocations(2*rowCount) - countAllocations(rowCount); extra > rowCount/20 {
		t.Errorf("%d more rows need %v more allocations", rowCount, extra)
	}
}

// FuzzParseDirectory checks that any text gives one visible directory, from which it can be parsed.
func FuzzParseDirectory(f *testing.F) {
	for _, text := range []string{"", "null", "..", "a/b=c", "%41", "é", "__HIVE_DEFAULT_PARTITION__"} {
		f.Add(text, text)
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		scheme := newTextScheme(t, name)
		id, err := scheme.GetPartition(encodeRow(t, value, ""))
		if err != nil || value == exporttest.Null {
			if err != nil && utf8.ValidString(value) && len(name+value) < 80 {
				t.Fatal(err)
			}
			return
		}
		directory := scheme.GetDirectory(id)
		values, err := partition.ParseDirectory(directory)
		if err != nil || len(values) != 1 || values[0] == nil || *values[0] != value {
			t.Errorf("%q gives %q, which is parsed as %v, %v", value, directory, values, err)
		}
		if strings.HasPrefix(directory, ".") || strings.HasSuffix(directory, ".") {
			t.Errorf("%q starts or ends with a dot", directory)
		}
	})
}
