package dataset_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/files"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/storage"
	"github.com/millrace/millrace/export/storage/storagetest"
)

var errInjected = errors.New("injected")

// pruneAll is a job whose output consists of its own tables alone.
var pruneAll = export.Job{AllTables: true, Prune: true}

// A setFixture exports sets to a memory store.
type setFixture struct {
	*testing.T
	store *storagetest.MemoryStore
}

func newSetFixture(t *testing.T) *setFixture {
	return &setFixture{T: t, store: new(storagetest.MemoryStore)}
}

func (f *setFixture) getDestination() export.Destination {
	return storagetest.Destination{Store: f.store, Name: "out/{table}.csv", Manifest: "logs/copy.json"}
}

// newJob returns job with tables given as "schema.name:fileCount". Each file has the one line content.
func newJob(job export.Job, content string, tables ...string) export.Job {
	source := &exporttest.FakeSource{Schemas: job.Schemas}
	for _, table := range tables {
		name, fileCount, _ := strings.Cut(table, ":")
		rows := strings.Repeat(content+"\n", int(fileCount[0]-'0'))
		source.Tables = append(source.Tables, exporttest.NewTable(name, "c", rows))
	}
	job.Source, job.MaxRows, job.Format = source, 1, export.CSV{NoHeader: true}
	return job
}

// requireExport returns the export's notices.
func (f *setFixture) requireExport(job export.Job, tables ...string) string {
	f.Helper()
	job = newJob(job, "old", tables...)
	notices := exporttest.CollectNotices(&job)
	_, err := job.Run(f.Context(), f.getDestination())
	exporttest.RequireNoError(f, err)
	f.requireValidManifests()
	return notices.String()
}

func (f *setFixture) requireValidManifests() {
	f.Helper()
	for _, name := range []string{"out/_tables.csv.manifest", "logs/copy.json"} {
		result, err := export.Verify(
			f.Context(),
			storagetest.Destination{Store: f.store, Name: name},
			export.VerifyOptions{},
		)
		if err != nil || len(result.MissingFiles)+len(result.ModifiedFiles) > 0 {
			f.Fatalf("%s: %+v, %v", name, result, err)
		}
	}
}

// listData returns the data files, as name=content.
func (f *setFixture) listData() string {
	var entries []string
	for name, content := range f.store.GetFiles() {
		if strings.HasSuffix(name, ".csv") {
			entries = append(entries, name[len("out/"):len(name)-len(".csv")]+"="+strings.TrimSpace(content))
		}
	}
	return strings.Join(slices.Sorted(slices.Values(entries)), " ")
}

func (f *setFixture) requireNames(names string) {
	f.Helper()
	expected := "logs/copy.json out/" + strings.ReplaceAll(names, " ", " out/")
	if actual := strings.Join(slices.Sorted(maps.Keys(f.store.GetFiles())), " "); actual != expected {
		f.Fatalf("files:\n%s\nexpected:\n%s", actual, expected)
	}
}

func (f *setFixture) putFile(name, content string) {
	f.Helper()
	_, err := f.store.Put(f.Context(), name, []byte(content), storage.Condition{})
	exporttest.RequireNoError(f, err)
}

const (
	oldData = "a-00001=old a-00002=old a-00003=old a-00009=mine b-00001=old"
	newData = "a-00001=new a-00002=new a-00009=mine c-00001=new c-00002=new"
)

// forEachOperation replaces oldData with newData repeatedly. In each run, hook is
// called at one more store operation than in the run before, and at all later
// ones, with the count of those calls. check inspects the store afterwards.
func forEachOperation(
	t *testing.T, isAfter bool, hook func(callCount int64, cancel func()) error, check func(*setFixture, error),
) {
	for skipCount, isDone := int64(0), false; !isDone; skipCount++ {
		synctest.Test(t, func(t *testing.T) {
			f := newSetFixture(t)
			f.putFile("out/a-00009.csv", "mine")
			f.requireExport(pruneAll, "a:3", "b:1")
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var operationCount atomic.Int64
			counted := func(string, string) error {
				if callCount := operationCount.Add(1) - skipCount; callCount > 0 {
					return hook(callCount, cancel)
				}
				return nil
			}
			if isAfter {
				f.store.AfterOperation = counted
			} else {
				f.store.BeforeOperation = counted
			}
			_, err := newJob(pruneAll, "new", "a:2", "c:2").Run(ctx, f.getDestination())
			isDone = operationCount.Load() <= skipCount
			f.store = f.store.Clone()
			check(f, err)
			if t.Failed() {
				t.Fatalf("at operation %d: %v", skipCount+1, err)
			}
		})
		isDone = isDone || t.Failed()
	}
}

// requireOneSet checks that the store has the new set if err is nil, and otherwise the old one.
func requireOneSet(f *setFixture, err error) {
	expected := newData
	if err != nil {
		expected = oldData
	}
	exporttest.AssertEqual(f, f.listData(), expected)
	f.requireValidManifests()
}

func TestCommit_OneFailedOperationLeavesOneSet(t *testing.T) {
	for _, isAfter := range []bool{false, true} {
		forEachOperation(t, isAfter, func(callCount int64, _ func()) error {
			if callCount == 1 {
				return errInjected
			}
			return nil
		}, requireOneSet)
	}
}

func TestCommit_SignalLeavesOneSet(t *testing.T) {
	forEachOperation(t, false, func(_ int64, cancel func()) error {
		cancel()
		return nil
	}, func(f *setFixture, err error) {
		requireOneSet(f, err)
		if f.store.CountStaged() > 0 {
			f.Error("staged files remain")
		}
	})
}

func loseStore(int64, func()) error { return errInjected }

func TestRecover_CompletesCommitAfterLostStore(t *testing.T) {
	recoveredCount := 0
	for _, isAfter := range []bool{false, true} {
		forEachOperation(t, isAfter, loseStore, func(f *setFixture, err error) {
			if err != nil && driver.ToError(nil, err).Code != export.CodeCommitPending {
				requireOneSet(f, err)
			}
			if data := f.listData(); !strings.Contains(data, "b-00001") && data != newData &&
				!strings.Contains(data, "c-00002") {
				f.Errorf("a file was deleted before the new set was complete: %s", data)
			}
			result, recoverErr := export.Recover(f.Context(), f.getDestination())
			exporttest.RequireNoError(f, recoverErr)
			if result != nil || f.listData() == newData {
				recoveredCount++
				err = nil
			}
			requireOneSet(f, err)
		})
	}
	if recoveredCount < 10 {
		t.Errorf("only %d runs were recovered", recoveredCount)
	}
}

func TestRun_RecoversBeforeOpeningDatabase(t *testing.T) {
	forEachOperation(t, false, loseStore, func(f *setFixture, _ error) {
		_, hasJournal := f.store.GetFiles()["out/_tables.csv.journal"]
		source := &exporttest.FakeSource{OnOpen: func(context.Context, *driver.Request) error { return errInjected }}
		_, err := export.Job{Source: source, AllTables: true}.Run(f.Context(), f.getDestination())
		if !errors.Is(err, export.ErrSource) {
			f.Errorf("error = %v", err)
		}
		if hasJournal {
			requireOneSet(f, nil)
		}
		f.requireExport(pruneAll, "a:1")
		exporttest.AssertEqual(f, f.listData(), "a-00001=old a-00009=mine")
	})
}

func TestRun_ReplacesCommitWhoseStagedFileIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newSetFixture(t)
		f.requireExport(pruneAll, "a:3", "b:1")
		f.store.BeforeOperation = func(operation, name string) error {
			if operation == "Publish" && name == "out/a-00002.csv" {
				return os.ErrNotExist
			}
			return nil
		}
		_, err := newJob(pruneAll, "new", "a:2", "c:2").Run(t.Context(), f.getDestination())
		_ = exporttest.RequireError(t, err, export.ErrDestination, export.CodeCorrupt)
		_, err = export.Recover(t.Context(), f.getDestination())
		_ = exporttest.RequireError(t, err, export.ErrDestination, export.CodeCorrupt)

		f.requireExport(pruneAll, "a:1")
		f.requireNames("_tables.csv.manifest a-00001.csv")
		if f.store.CountStaged() > 0 {
			t.Error("staged files remain")
		}
	})
}

func TestRun_ConcurrentExportsLeaveOneSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newSetFixture(t)
		var exports sync.WaitGroup
		for count := 1; count <= 4; count++ {
			exports.Go(func() {
				job := newJob(pruneAll, fmt.Sprint(count), fmt.Sprint("a:", count))
				if _, err := job.Run(t.Context(), f.getDestination()); err != nil {
					t.Error(err)
				}
			})
		}
		exports.Wait()
		f.requireValidManifests()
		if entries := strings.Fields(f.listData()); entries[0] != fmt.Sprint("a-00001=", len(entries)) {
			t.Errorf("files: %s", entries)
		}
	})
}

func TestCleanup_KeepsModifiedFile(t *testing.T) {
	f := newSetFixture(t)
	f.requireExport(pruneAll, "a:3")
	f.putFile("out/a-00002.csv", "OLD\n")
	notices := f.requireExport(pruneAll, "a:1")
	f.requireNames("_tables.csv.manifest a-00001.csv a-00002.csv")
	exporttest.AssertContains(t, notices, "earlier export: out/a-00003.csv\n", "written: out/a-00002.csv\n")
}

func TestCleanup_DeletesArchivedObjectWithoutReadingIt(t *testing.T) {
	for _, hasETag := range []bool{true, false} {
		f := newSetFixture(t)
		f.requireExport(pruneAll, "a:2")
		if name := "out/_tables.csv.manifest"; !hasETag {
			f.putFile(name, strings.ReplaceAll(f.store.GetFiles()[name], `"etag"`, `"unknown"`))
		}
		f.store.BeforeOperation = func(operation, name string) error {
			if operation == "Open" && name == "out/a-00002.csv" {
				return errors.New("InvalidObjectState")
			}
			return nil
		}
		f.requireExport(pruneAll, "a:1")
		f.requireNames("_tables.csv.manifest a-00001.csv")
	}
}

func TestCleanup_KeepsTablesOfOtherJobs(t *testing.T) {
	f := newSetFixture(t)
	f.requireExport(export.Job{Tables: []string{"s.a", "s.b"}}, "s.a:2", "s.b:1")
	f.requireExport(export.Job{AllTables: true, Schemas: []string{"t"}}, "t.c:1")
	f.requireNames("_tables.csv.ledger _tables.csv.manifest s.a-00001.csv s.a-00002.csv s.b-00001.csv t.c-00001.csv")
	f.requireExport(export.Job{Tables: []string{"s.a"}}, "s.a:1")
	f.requireNames("_tables.csv.ledger _tables.csv.manifest s.a-00001.csv s.b-00001.csv t.c-00001.csv")
	f.requireExport(export.Job{AllTables: true, Prune: true, Schemas: []string{"t"}}, "t.d:1")
	f.requireNames("_tables.csv.ledger _tables.csv.manifest s.a-00001.csv s.b-00001.csv t.d-00001.csv")
	f.requireExport(pruneAll, "s.b:1")
	f.requireNames("_tables.csv.manifest s.b-00001.csv")
}

func TestCleanup_KeepsMissingTablesWithoutPrune(t *testing.T) {
	f := newSetFixture(t)
	allTables := export.Job{AllTables: true}
	f.requireExport(allTables, "a:2", "b:2", "Sales.c:1")
	for range 2 {
		notices := f.requireExport(allTables, "a:1")
		f.requireNames("Sales.c-00001.csv _tables.csv.ledger _tables.csv.manifest a-00001.csv b-00001.csv b-00002.csv")
		exporttest.AssertContains(t, notices, "out/b-00001.csv, out/b-00002.csv, out/Sales.c-00001.csv", "Job.Prune")
	}

	// A file that the user has deleted is forgotten, and Prune is suggested only where it would work.
	exporttest.RequireNoError(t, f.store.Delete(t.Context(), "out/b-00001.csv", storage.Condition{}))
	notices := f.requireExport(export.Job{AllTables: true, Prune: true, Schemas: []string{"sales"}}, "sales.d:1")
	f.requireNames(
		"Sales.c-00001.csv _tables.csv.ledger _tables.csv.manifest a-00001.csv b-00002.csv sales.d-00001.csv",
	)
	exporttest.AssertContains(t, notices, "out/Sales.c-00001.csv")
	if strings.Contains(notices, "b-00001") || strings.Contains(notices, "Job.Prune") {
		t.Errorf("notices: %s", notices)
	}
	f.requireExport(pruneAll, "a:1")
	f.requireNames("_tables.csv.manifest a-00001.csv")
}

func TestCleanup_TableNameWithInvalidUTF8(t *testing.T) {
	f := newSetFixture(t)
	f.requireExport(export.Job{}, "\xe9\xe9:2")
	f.requireExport(export.Job{}, "\xe9\xe9:1")
	f.requireNames("%E9%E9-00001.csv _tables.csv.manifest")
}

func TestCleanup_ForeignManifestDeletesNothing(t *testing.T) {
	formatManifest := func(pattern, path string) string {
		return fmt.Sprintf(`{"pattern": %q, "files": [{"path": %q, "bytes": 1, "sha256": "%x"}]}`,
			pattern, path, sha256.Sum256([]byte("x")))
	}
	for _, text := range []string{
		"not JSON", formatManifest("tables.csv", "mine"), formatManifest("{table}.csv", "../mine"),
	} {
		f := newSetFixture(t)
		f.putFile("out/_tables.csv.manifest", text)
		f.putFile("out/mine", "x")
		f.putFile("out/../mine", "x")
		f.requireExport(pruneAll, "a:1")
		f.requireNames("../mine _tables.csv.manifest a-00001.csv mine")
	}
}

func TestRecover_RejectsInvalidJournal(t *testing.T) {
	for _, text := range []string{
		"{", `{"version": 2, "manifest": {}}`,
		`{"version": 1, "committed": true, "manifest": {}, "stale": [{"path": "../x"}]}`,
	} {
		f := newSetFixture(t)
		f.putFile("out/_tables.csv.journal", text)
		_, err := export.Recover(t.Context(), f.getDestination())
		_ = exporttest.RequireError(t, err, export.ErrDestination, export.CodeCorrupt)
	}
}

// Commit e5ff9f0 wrote the fixture: a:3 and b:1, and then a:3 alone, which moved b to the ledger.
func TestRun_AdoptsSetWithManifestVersion1(t *testing.T) {
	directory := t.TempDir()
	exporttest.RequireNoError(t, os.CopyFS(directory, os.DirFS("testdata/e5ff9f0")))
	destination := files.Path{Name: directory + "/{table}.csv"}
	verified, err := export.Verify(t.Context(), destination, export.VerifyOptions{})
	if err != nil || len(verified.Files) != 3 || len(verified.MissingFiles)+len(verified.ModifiedFiles) > 0 {
		t.Fatalf("verification = %+v, %v", verified, err)
	}
	for _, c := range []struct {
		job      export.Job
		expected string
	}{
		{export.Job{AllTables: true}, "[_tables.csv.ledger _tables.csv.manifest a-00001.csv b-00001.csv]"},
		{pruneAll, "[_tables.csv.manifest a-00001.csv]"},
	} {
		_, err := newJob(c.job, "new", "a:1").Run(t.Context(), destination)
		exporttest.RequireNoError(t, err)
		names, _ := fs.Glob(os.DirFS(directory), "*")
		exporttest.AssertEqual(t, fmt.Sprint(names), c.expected)
	}
}
