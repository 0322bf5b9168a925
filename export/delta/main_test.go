package delta_test

import (
	"encoding/binary"
	"encoding/json/v2"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/delta"
	"github.com/millrace/millrace/export/files"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/export/storage"
	"github.com/millrace/millrace/export/storage/storagetest"
)

const null = exporttest.Null

// A fixture syncs one fake table.
type fixture struct {
	*testing.T
	table       *exporttest.FakeTable
	job         export.Job
	options     export.SyncOptions
	destination export.Destination
	notices     *strings.Builder
	// store is nil if the destination is a directory.
	store *storagetest.MemoryStore
}

func newFixture(t *testing.T, table *exporttest.FakeTable, destination export.Destination) *fixture {
	f := &fixture{T: t, table: table, destination: destination}
	f.job = export.Job{Source: exporttest.NewSource(table), AllTables: true, Format: delta.Format{}}
	f.notices = exporttest.CollectNotices(&f.job)
	return f
}

// newDirectoryFixture syncs table to the directory root/NAME/t, where NAME is the name that table had.
func newDirectoryFixture(t *testing.T, root string, table *exporttest.FakeTable) *fixture {
	output := filepath.Join(root, table.Name.Name)
	table.Name.Name = "t"
	return newFixture(t, table, files.Path{Name: output})
}

// newMemoryFixture syncs a table "t" of text columns to the directory "lake/t" in f.store.
func newMemoryFixture(t *testing.T, columnNames string, splits ...string) *fixture {
	store := new(storagetest.MemoryStore)
	table := exporttest.NewTable("t", columnNames, splits...)
	f := newFixture(t, table, storagetest.Destination{Store: store, Name: "lake"})
	f.store = store
	return f
}

func (f *fixture) trySync() error {
	_, err := f.job.Sync(f.Context(), f.destination, f.options)
	return err
}

func (f *fixture) requireSync() {
	f.Helper()
	exporttest.RequireNoError(f, f.trySync())
}

// setSplit replaces or appends a split, given as for exporttest.NewTable.
func (f *fixture) setSplit(index int, rows string) {
	if index == len(f.table.Splits) {
		f.table.Splits = append(f.table.Splits, nil)
	}
	f.table.Splits[index] = exporttest.ParseRows(rows)
}

// addColumn appends a column that has cell in every row.
func (f *fixture) addColumn(name string, kind record.Kind, cell string) {
	f.table.Columns = append(f.table.Columns, newColumn(name, kind))
	for _, rows := range f.table.Splits {
		for i := range rows {
			rows[i] = append(rows[i], cell)
		}
	}
}

func getCommitName(version int) string { return fmt.Sprintf("lake/t/_delta_log/%020d.json", version) }

// listFiles returns the sorted names in f.store that start with prefix, without the prefix.
func (f *fixture) listFiles(prefix string) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(f.store.GetFiles())) {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			names = append(names, rest)
		}
	}
	return names
}

func (f *fixture) putFile(name, content string) {
	f.Helper()
	_, err := f.store.Put(f.Context(), name, []byte(content), storage.Condition{})
	exporttest.RequireNoError(f, err)
}

func (f *fixture) deleteFiles(prefix string) {
	f.Helper()
	for _, name := range f.listFiles(prefix) {
		exporttest.RequireNoError(f, f.store.Delete(f.Context(), prefix+name, storage.Condition{}))
	}
}

// getActions returns the lines of a commit that have the given kind of action.
func (f *fixture) getActions(version int, kind string) (lines []string) {
	for line := range strings.Lines(f.store.GetFiles()[getCommitName(version)]) {
		if strings.HasPrefix(line, `{"`+kind+`":`) {
			lines = append(lines, line)
		}
	}
	return lines
}

// assertCommit checks the kinds of a commit's actions. They are "" for a version that does not exist.
func (f *fixture) assertCommit(version int, expected string) {
	f.Helper()
	var kinds []string
	for line := range strings.Lines(f.store.GetFiles()[getCommitName(version)]) {
		var action map[string]struct{}
		exporttest.RequireNoError(f, json.Unmarshal([]byte(line), &action))
		delete(action, "commitInfo")
		kinds = slices.AppendSeq(kinds, maps.Keys(action))
	}
	exporttest.AssertEqual(f, strings.Join(kinds, " "), expected)
}

func (f *fixture) assertDataFileCount(expected int) {
	f.Helper()
	if actual := f.listFiles("lake/t/part-"); len(actual) != expected {
		f.Errorf("data files = %q, expected %d", actual, expected)
	}
}

func newColumn(name string, kind record.Kind) record.Column {
	return record.Column{Name: name, DatabaseType: "test", Type: record.Type{Kind: kind}}
}

// encodeCell returns the cell of a fixed-size number.
func encodeCell[T int16 | int32 | int64 | uint64 | float32 | float64](value T) string {
	cell, _ := binary.Append(nil, binary.BigEndian, value)
	return string(cell)
}

// setCursorRow makes the first column an integer cursor, and replaces the source's rows with one.
func (f *fixture) setCursorRow(id int64, cells ...string) {
	f.table.Columns[0].Kind = record.Int64
	f.options.Cursors = []string{f.table.Columns[0].Name}
	f.table.Splits = [][][]string{{append([]string{encodeCell(id)}, cells...)}}
}

// readTestData concatenates files in testdata.
func readTestData(t *testing.T, names ...string) (script string) {
	t.Helper()
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join("testdata", name))
		exporttest.RequireNoError(t, err)
		script += string(data)
	}
	return script
}
