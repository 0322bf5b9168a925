package export_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/export/storage"
	"github.com/millrace/millrace/export/storage/storagetest"
	"github.com/millrace/millrace/pool"
)

const syncManifest = "lake/_sync.manifest"

var errInjected = errors.New("injected")

// A syncFixture syncs a fake source to CSV files in a memory store.
type syncFixture struct {
	*testing.T
	source  *exporttest.FakeSource
	store   *storagetest.MemoryStore
	job     export.Job
	options export.SyncOptions
	notices *strings.Builder
}

func newSyncFixture(t *testing.T, tables ...*exporttest.FakeTable) *syncFixture {
	f := &syncFixture{T: t, source: exporttest.NewSource(tables...), store: new(storagetest.MemoryStore)}
	f.job = export.Job{Source: f.source, AllTables: true, Format: export.CSV{NoHeader: true}, Jobs: 2}
	f.notices = exporttest.CollectNotices(&f.job)
	return f
}

func (f *syncFixture) getDestination() export.Destination {
	return storagetest.Destination{Store: f.store, Name: "lake"}
}

func (f *syncFixture) trySync() (export.SyncResult, error) {
	f.notices.Reset()
	f.source.ScanCount.Store(0)
	return f.job.Sync(f.Context(), f.getDestination(), f.options)
}

// requireSync runs a sync, and checks its counts of files, such as "kept 2, written 1, removed 1".
func (f *syncFixture) requireSync(expected string) export.SyncResult {
	f.Helper()
	result, err := f.trySync()
	exporttest.RequireNoError(f, err)
	actual := fmt.Sprintf(
		"kept %d, written %d, removed %d",
		result.Kept.Files,
		result.Written.Files,
		result.Removed.Files,
	)
	if expected != "" && actual != expected {
		f.Fatalf("%s, expected %s; notices: %s", actual, expected, f.notices)
	}
	if count := f.store.CountStaged(); count > 0 {
		f.Fatalf("%d staged files remain", count)
	}
	return result
}

// readLines returns the sorted lines of the files in a table's directory.
func (f *syncFixture) readLines(directory string) string {
	var lines []string
	for name, content := range f.store.GetFiles() {
		if strings.HasPrefix(name, "lake/"+directory+"/") {
			lines = slices.AppendSeq(lines, strings.Lines(content))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

func (f *syncFixture) assertExactCopy() {
	f.Helper()
	for _, table := range f.source.Tables {
		var lines []string
		for _, row := range slices.Concat(table.Splits...) {
			lines = append(lines, strings.ReplaceAll(strings.Join(row, ","), null, "")+"\n")
		}
		slices.Sort(lines)
		exporttest.AssertEqual(f, f.readLines(table.Name.Name), strings.Join(lines, ""))
	}
}

func (f *syncFixture) putFile(name, content string) {
	f.Helper()
	_, err := f.store.Put(f.Context(), name, []byte(content), storage.Condition{})
	exporttest.RequireNoError(f, err)
}

func (f *syncFixture) deleteFile(name string) {
	f.Helper()
	exporttest.RequireNoError(f, f.store.Delete(f.Context(), name, storage.Condition{}))
}

func (f *syncFixture) assertScanCount(expected int64) {
	f.Helper()
	if actual := f.source.ScanCount.Load(); actual != expected {
		f.Errorf("%d scans, expected %d", actual, expected)
	}
}

func TestSync_WritesOnlyChangedSplits(t *testing.T) {
	pool.CheckLeaks(t)
	table := exporttest.NewTable("t", "a", "1\n2", "3", "4")
	f := newSyncFixture(t, table)
	f.source.FingerprintContext = "server"
	f.requireSync("kept 0, written 3, removed 0")
	f.requireSync("kept 3, written 0, removed 0")
	f.assertScanCount(0)

	table.Splits[0] = exporttest.ParseRows("2\n1") // new row versions with the same content
	table.Splits[1] = exporttest.ParseRows("33")
	table.Splits[2] = nil
	result := f.requireSync("kept 1, written 1, removed 2")
	f.assertScanCount(3)
	f.assertExactCopy()
	if result.Rows != 3 || result.Kept.Rows != 2 || len(result.Files) != 2 {
		t.Errorf("result = %+v", result)
	}

	f.source.FingerprintContext = "restarted"
	f.store.BeforeOperation = func(operation, name string) error {
		if operation == "Stage" {
			t.Errorf("%s was staged although no row changed", name)
		}
		return nil
	}
	f.requireSync("kept 2, written 0, removed 0")
	f.requireSync("kept 2, written 0, removed 0")
	f.assertScanCount(0)
}

func TestSync_EmptyTableHasOneFile(t *testing.T) {
	table := exporttest.NewTable("t", "a", "")
	f := newSyncFixture(t, table)
	f.job.Format = export.CSV{}
	f.requireSync("kept 0, written 1, removed 0")
	f.requireSync("kept 1, written 0, removed 0")
	exporttest.AssertEqual(t, f.readLines("t"), "a\n")
	table.Splits[0] = exporttest.ParseRows("1")
	f.requireSync("kept 0, written 1, removed 1")
	exporttest.AssertEqual(t, f.readLines("t"), "1\na\n")
}

func TestSync_RewritesAfterOptionOrColumnChange(t *testing.T) {
	table := exporttest.NewTable("t", "a,b", "1,2", "3,4")
	f := newSyncFixture(t, table)
	f.source.FingerprintContext = "server"
	f.requireSync("")
	for _, change := range []func(){
		func() { f.job.Format = export.CSV{NoHeader: true, Delimiter: ';'} },
		func() { f.job.Format = export.JSONLines{} },
		func() { table.Columns[0].Name = "renamed" },
		func() { f.job.Masks, f.job.MaskKey = map[string]export.Mask{"b": export.MaskHash}, maskKey },
		func() { f.job.MaskKey = []byte("another secret key") },
		func() { f.job.PartitionBy = []string{"renamed"} },
	} {
		change()
		f.requireSync("kept 0, written 2, removed 2")
		if files := f.store.GetFiles(); len(files) != 3 {
			t.Fatalf("files: %q", slices.Sorted(maps.Keys(files)))
		}
	}
}

func TestSync_RepairsFilesAndKeepsForeignOnes(t *testing.T) {
	f := newSyncFixture(t, exporttest.NewTable("t", "a", "1", "2", "3"), exporttest.NewTable("u", "a", "4"))
	f.source.FingerprintContext = "server"
	files := f.requireSync("").Files
	f.deleteFile(files[0].Name)
	f.putFile(files[1].Name, "9\n")
	f.requireSync("kept 2, written 2, removed 2")
	f.assertExactCopy()
	exporttest.AssertContains(t, f.notices.String(), "missing or modified")

	foreign := []string{"lake/t/mine.csv", files[0].Name + ".gz", strings.Replace(files[3].Name, "/u/", "/t/", 1)}
	for _, name := range foreign {
		f.putFile(name, "")
	}
	manifest := f.store.GetFiles()[syncManifest]
	for expectedNotice, damage := range map[string]func(){
		"is missing": func() { f.deleteFile(syncManifest) },
		"is damaged": func() { f.putFile(syncManifest, manifest[:len(manifest)/2]) },
		"checksum":   func() { f.putFile(syncManifest, strings.Replace(manifest, `"start": "1"`, `"start": "7"`, 1)) },
	} {
		f.source.Tables[0].Splits = [][][]string{{{"1"}}, {{"2"}}, {{"3"}}}
		f.requireSync("")
		damage()
		f.source.Tables[0].Splits = [][][]string{{{"5"}}}
		f.requireSync("kept 0, written 2, removed 4")
		f.assertExactCopy()
		exporttest.AssertContains(t, f.notices.String(), append(foreign, expectedNotice)...)
	}
}

func TestSync_RefusesAnotherDatabaseAndNewerState(t *testing.T) {
	f := newSyncFixture(t, exporttest.NewTable("t", "a", "1"))
	f.requireSync("")
	f.source.Identity = "other"
	_, err := f.trySync()
	exporttest.AssertEqual(
		t,
		exporttest.RequireError(t, err, export.ErrUsage, export.CodeInvalidOption).Option,
		"Job.Source",
	)

	f.putFile(syncManifest, `{"version": 1, "sync": {"version": 2}}`)
	_, err = f.trySync()
	_ = exporttest.RequireError(t, err, export.ErrDestination, export.CodeUnsupported)
	f.assertExactCopy()
}

func TestSync_KeepsMissingTableUntilPruned(t *testing.T) {
	lower, upper := exporttest.NewTable("t", "a", "1"), exporttest.NewTable("T", "a", "2")
	f := newSyncFixture(t, upper)
	f.requireSync("")
	f.source.Tables = []*exporttest.FakeTable{lower}
	result := f.requireSync("kept 0, written 1, removed 0")
	exporttest.AssertContains(t, f.notices.String(), "Job.Prune")
	exporttest.AssertContains(t, result.Files[0].Name, "lake/t~")
	f.source.Tables = []*exporttest.FakeTable{lower, upper}
	f.requireSync("kept 2, written 0, removed 0")
	f.source.Tables, f.job.Prune = f.source.Tables[:1], true
	f.requireSync("kept 1, written 0, removed 1")
	exporttest.AssertEqual(t, f.readLines("T"), "")
}

func TestSync_DryRunWritesNothing(t *testing.T) {
	table := exporttest.NewTable("t", "a", "1", "2")
	f := newSyncFixture(t, table)
	f.requireSync("")
	table.Splits[1] = exporttest.ParseRows("3\n4")
	f.options.DryRun = true
	f.store.BeforeOperation = func(operation, name string) error {
		if !slices.Contains([]string{"Open", "Stat", "List"}, operation) {
			t.Errorf("%s %s", operation, name)
		}
		return nil
	}
	if result := f.requireSync("kept 1, written 1, removed 1"); result.Written.Rows != 2 {
		t.Errorf("result = %+v", result)
	}
}

// failAtSplit makes the scan of a split fail once all earlier ones have been written.
func (f *syncFixture) failAtSplit(failingSplit int) {
	f.Helper()
	f.source.OnScan = func(_ context.Context, _ int, _ *exporttest.FakeTable, split int) error {
		if split != failingSplit {
			return nil
		}
		time.Sleep(time.Second)
		return errInjected
	}
	if _, err := f.trySync(); !errors.Is(err, errInjected) {
		f.Fatalf("error = %v", err)
	}
	f.source.OnScan = nil
}

func TestSync_ResumesValidFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := exporttest.NewTable("t", "a", "0", "1", "2", "3", "4")
		f := newSyncFixture(t, table)
		f.source.FingerprintContext = "server"
		f.failAtSplit(2)
		f.failAtSplit(4)
		exporttest.AssertEqual(t, f.readLines("t"), "")
		table.Splits[1] = exporttest.ParseRows("changed")
		if result := f.requireSync("kept 0, written 5, removed 0"); result.Resumed.Files != 3 {
			t.Errorf("resumed %d files, expected 3", result.Resumed.Files)
		}
		f.assertScanCount(2)
		f.assertExactCopy()
	})
}

func TestSync_ResumesFromPeriodicCheckpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newSyncFixture(t, exporttest.NewTable("t", "a", "0", "1", "2", "3"))
		f.job.Jobs = 1
		var afterKill *storagetest.MemoryStore
		f.source.OnScan = func(_ context.Context, _ int, _ *exporttest.FakeTable, split int) error {
			time.Sleep(time.Second)
			if split == 3 {
				afterKill = f.store.Clone()
			}
			return nil
		}
		f.requireSync("")
		f.store, f.source.OnScan = afterKill, nil
		result, err := f.trySync()
		if err != nil || result.Resumed.Files != 2 {
			t.Errorf("resumed %d files, expected 2; error = %v", result.Resumed.Files, err)
		}
		f.assertExactCopy()
	})
}

// Each run changes random splits, and loses the store at a random operation.
func TestSync_ConvergesAfterRandomFailures(t *testing.T) {
	pool.CheckLeaks(t)
	for seed := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			f := newSyncFixture(t)
			for _, name := range []string{"a", "b", "c", "d"} {
				f.source.Tables = append(f.source.Tables, exporttest.NewTable(name, "n", "1", "2", "3"))
			}
			for range 12 {
				f.source.FingerprintContext = []string{"", "x", "x", "y"}[random.IntN(4)]
				for range random.IntN(5) {
					rows := strings.Repeat(fmt.Sprintln(random.IntN(3)), random.IntN(3))
					f.source.Tables[random.IntN(4)].Splits[random.IntN(3)] = exporttest.ParseRows(rows)
				}
				var remaining atomic.Int64
				remaining.Store(random.Int64N(50))
				hook := func(string, string) error {
					if remaining.Add(-1) < 0 {
						return errInjected
					}
					return nil
				}
				f.store.BeforeOperation, f.store.AfterOperation = hook, nil
				if random.IntN(2) == 0 {
					f.store.BeforeOperation, f.store.AfterOperation = nil, hook
				}
				_, err := f.trySync()
				f.store = f.store.Clone()
				if err == nil {
					f.assertExactCopy()
				}
			}
			_, err := f.trySync()
			exporttest.RequireNoError(t, err)
			f.assertExactCopy()
			if result, err := export.Verify(
				t.Context(),
				f.getDestination(),
				export.VerifyOptions{Source: f.source},
			); err != nil ||
				!result.IsEqual() {
				t.Errorf("seed %d: verification = %+v, %v", seed, result, err)
			}
		})
	}
}

func TestSync_CursorExportsEachRowOnce(t *testing.T) {
	pool.CheckLeaks(t)
	table := exporttest.NewTable(
		"t",
		"at,v",
		"2020-01-01 10:00:00,a\n2020-01-01T11:00:00Z,b\n"+null+",c\n9999-01-01,future",
	)
	f := newSyncFixture(t, table)
	f.options.Cursors = []string{"at"}
	f.requireSync("kept 0, written 1, removed 0")
	f.requireSync("kept 1, written 0, removed 0")
	if bound := f.source.Selections[0].Cursor; bound.Column != "at" || bound.Minimum != "2019-12-31" {
		t.Errorf("bound = %+v", bound)
	}
	for _, rows := range []string{
		"2020-01-01T11:00:00Z,tie\n2020-01-01T11:00:00Z,b", // the second equals an exported row
		"2020-01-01 10:55:00,late\n" + null + ",c",
		"2020-01-01 13:00:00+01,zone",
	} {
		table.Splits = append(table.Splits, exporttest.ParseRows(rows))
		if result := f.requireSync(""); result.Written.Rows != int64(strings.Count(rows, "\n")+1) {
			t.Errorf("%d rows were written for %q", result.Written.Rows, rows)
		}
		f.assertExactCopy()
	}

	// Neither a new column nor a file that a loader has deleted repeats a row.
	f.deleteFile(f.requireSync("").Files[0].Name)
	table.Columns = append(table.Columns, record.Column{Name: "added"})
	for _, split := range table.Splits {
		for i := range split {
			split[i] = append(split[i], "x")
		}
	}
	f.requireSync("kept 3, written 0, removed 0")

	f.options.Cursors = nil
	_, err := f.trySync()
	exporttest.AssertEqual(
		t,
		exporttest.RequireError(t, err, export.ErrUsage, export.CodeInvalidOption).Option,
		"SyncOptions.Cursors",
	)
}

func TestSync_CursorSurvivesFailureAtEveryOperation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := exporttest.NewTable("t", "id", "")
		table.Columns[0].Type = record.Type{Kind: record.Int64, TextEncoded: true}
		f := newSyncFixture(t, table)
		f.options = export.SyncOptions{Cursors: []string{"id"}, LookbackCount: 2}
		for limit := range int64(30) {
			table.Splits[0] = append(table.Splits[0], []string{fmt.Sprint(limit)})
			var operationCount atomic.Int64
			f.store.AfterOperation = func(string, string) error {
				if operationCount.Add(1) > limit {
					return errInjected
				}
				return nil
			}
			_, _ = f.trySync()
			f.store = f.store.Clone()
		}
		_, err := f.trySync()
		exporttest.RequireNoError(t, err)
		f.assertExactCopy()
	})
}

func TestVerify_FindsDifferences(t *testing.T) {
	for _, name := range []string{"sync", "lake/{table}.csv", "lake/{table}/{part}.csv"} {
		t.Run(name, func(t *testing.T) {
			f := newSyncFixture(
				t,
				exporttest.NewTable("t", "a,b", "1,x", "2,y"),
				exporttest.NewTable("u", "a,b", "3,z"),
			)
			f.job.MaxRows, f.job.Masks, f.job.MaskKey = 1, map[string]export.Mask{"b": export.MaskHash}, maskKey
			destination := f.getDestination()
			var files []export.FileInfo
			if name == "sync" {
				files = f.requireSync("").Files
			} else {
				destination = storagetest.Destination{Store: f.store, Name: name}
				result, err := f.job.Run(t.Context(), destination)
				exporttest.RequireNoError(t, err)
				files = result.Files
			}
			verify := func() string {
				result, err := export.Verify(
					t.Context(),
					destination,
					export.VerifyOptions{Source: f.source, MaskKey: maskKey},
				)
				exporttest.RequireNoError(t, err)
				return fmt.Sprint(
					result.IsEqual(),
					result.MissingFiles,
					result.ModifiedFiles,
					result.ExtraFiles,
					result.ChangedTables,
				)
			}
			exporttest.AssertEqual(t, verify(), "true [] [] [] []")

			extra := strings.Replace(files[0].Name, ".csv", "9.csv", 1)
			f.putFile(extra, "")
			f.putFile("lake/notes.txt", "")
			f.deleteFile(files[0].Name)
			f.putFile(files[1].Name, strings.Replace(f.store.GetFiles()[files[1].Name], "2,", "3,", 1))
			f.source.Tables[1].Splits[0][0][1] = "changed"
			exporttest.AssertEqual(
				t,
				verify(),
				fmt.Sprintf("false [%s] [%s] [%s] [u]", files[0].Name, files[1].Name, extra),
			)
		})
	}
}

func TestPrune_KeepsExcludedTables(t *testing.T) {
	f := newSyncFixture(t, exporttest.NewTable("t", "a", "1"), exporttest.NewTable("big", "a", "2"))
	set := storagetest.Destination{Store: f.store, Name: "set/{table}.csv"}
	for range 2 {
		f.requireSync("")
		_, err := f.job.Run(t.Context(), set)
		exporttest.RequireNoError(t, err)
		f.source.Tables, f.job.ExcludeTables, f.job.Prune = f.source.Tables[:1], []string{"b*"}, true
	}
	exporttest.AssertEqual(t, f.readLines("big")+f.store.GetFiles()["set/big.csv"], "2\n2\n")
}

// In a synctest bubble the clock starts at 2000-01-01 00:00 UTC.
func TestSync_CursorFindsRowsBehindItsMaximum(t *testing.T) {
	for name, rows := range map[string][2]string{
		"hours in the future":   {"2000-01-01 03:00:00", "2000-01-01 00:00:01"},
		"future in a west zone": {"1999-12-31 20:00:00", "1999-12-31 16:00:01"},
		"a date, at midnight":   {"1999-06-02", "1999-06-01"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				table := exporttest.NewTable("t", "at", rows[0])
				f := newSyncFixture(t, table)
				f.options.Cursors = []string{"at"}
				f.requireSync("")
				table.Splits = append(table.Splits, exporttest.ParseRows(rows[1]))
				f.requireSync("kept 1, written 1, removed 0")
				f.assertExactCopy()
			})
		})
	}
}

func TestSync_CursorWithChangedRules(t *testing.T) {
	f := newSyncFixture(t, exporttest.NewTable("t", "at,email", "2020-01-01,a@x"))
	f.options.Cursors = []string{"at"}
	f.requireSync("")
	f.job.Masks = map[string]export.Mask{"email": export.MaskNull}
	f.requireSync("kept 1, written 1, removed 0")
	exporttest.AssertContains(t, f.notices.String(), "exported again", `still have the values of "email"`)

	f.job.Rules = []export.TableRule{{Table: "t", Where: "true"}}
	_, err := f.trySync()
	exporttest.AssertEqual(
		t,
		exporttest.RequireError(t, err, export.ErrUsage, export.CodeInvalidOption).Option,
		"Job.Where",
	)
}

func TestSync_RefusesRowsThatCannotBeReadTwice(t *testing.T) {
	table := exporttest.NewTable("t", "a", "1")
	table.IsSingleUse = true
	f := newSyncFixture(t, table)
	_, err := f.trySync()
	_ = exporttest.RequireError(t, err, export.ErrUsage, export.CodeInvalidOption)
	f.assertScanCount(0)
}
