//go:build unix

package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/storage"
)

var requireNoError = exporttest.RequireNoError

func replaceValue[T any](t *testing.T, variable *T, value T) {
	previous := *variable
	*variable = value
	t.Cleanup(func() { *variable = previous })
}

// runWithEachStaging runs test in an empty directory, with and without unnamed files.
func runWithEachStaging(t *testing.T, test func(*testing.T)) {
	t.Run("unnamed", func(t *testing.T) {
		t.Chdir(t.TempDir())
		test(t)
	})
	t.Run("named", func(t *testing.T) {
		t.Chdir(t.TempDir())
		replaceValue(t, &openUnnamed, func(string, fs.FileMode) *os.File { return nil })
		test(t)
	})
}

// newJob returns a job of the tables t0, t1 and so on, each with the one row content.
func newJob(tableCount int, content string) export.Job {
	source := exporttest.NewSource()
	for i := range tableCount {
		source.Tables = append(source.Tables, exporttest.NewTable(fmt.Sprint("t", i), "c", content))
	}
	return export.Job{Source: source, Format: export.CSV{NoHeader: true}}
}

func exportFile(destination Path, content string) error {
	_, err := newJob(1, content).Run(context.Background(), destination)
	return err
}

func exportSet(name string, tableCount int, content string) error {
	job := newJob(tableCount, content)
	job.AllTables, job.Prune = true, true
	_, err := job.Run(context.Background(), Path{Name: name})
	return err
}

// listTree describes the working directory: name=content for a file, name@ for a
// link and name/ for a directory. Manifests and pipes have no content.
func listTree(t *testing.T) string {
	t.Helper()
	var entries []string
	requireNoError(t, filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case entry.IsDir():
			entries = append(entries, name+"/")
		case entry.Type() == fs.ModeSymlink:
			entries = append(entries, name+"@")
		case strings.HasSuffix(name, "manifest") || !entry.Type().IsRegular():
			entries = append(entries, name)
		default:
			var content []byte
			content, err = os.ReadFile(name)
			entries = append(entries, name+"="+strings.TrimSpace(string(content)))
		}
		return err
	}))
	return strings.Join(entries, " ")
}

func requireTree(t *testing.T, expected string) {
	t.Helper()
	if actual := listTree(t); actual != expected {
		t.Fatalf("the directory has\n%s\nexpected\n%s", actual, expected)
	}
}

func statFile(t *testing.T, name string) fs.FileInfo {
	t.Helper()
	info, err := os.Stat(name)
	requireNoError(t, err)
	return info
}

func TestPath_FailureLeavesNothing(t *testing.T) {
	runWithEachStaging(t, func(t *testing.T) {
		longName := strings.Repeat("n", 255)
		requireNoError(t, exportFile(Path{Name: longName}, "old"))
		for name, tableCount := range map[string]int{longName: 1, "out/deep/{table}/x": 2} {
			ctx, cancel := context.WithCancel(t.Context())
			job := newJob(tableCount, "new")
			job.Progress = func(export.Progress) { cancel() }
			if _, err := job.Run(ctx, Path{Name: name}); !errors.Is(err, context.Canceled) {
				t.Errorf("error = %v", err)
			}
		}
		requireTree(t, longName+"=old")
		requireNoError(t, exportFile(Path{Name: longName}, "new"))
		requireTree(t, longName+"=new")
	})
}

func TestPath_KeepsPermissionsAndOwner(t *testing.T) {
	runWithEachStaging(t, func(t *testing.T) {
		defer syscall.Umask(syscall.Umask(0o027))
		for _, expected := range []fs.FileMode{0o640, 0o666, 0o400} {
			if expected != 0o640 {
				requireNoError(t, os.Chmod("f", expected))
			}
			requireNoError(t, exportFile(Path{Name: "f"}, "x"))
			if actual := statFile(t, "f").Mode(); actual != expected {
				t.Errorf("mode = %v, expected %v", actual, expected)
			}
		}
		_ = os.Chown("f", 1234, 5678) // only root can
		before := statFile(t, "f").Sys().(*syscall.Stat_t)
		requireNoError(t, exportFile(Path{Name: "f"}, "x"))
		if after := statFile(t, "f").Sys().(*syscall.Stat_t); after.Uid != before.Uid || after.Gid != before.Gid {
			t.Errorf("the owner changed from %d:%d to %d:%d", before.Uid, before.Gid, after.Uid, after.Gid)
		}
	})
}

func TestPath_NewFilesGetPermissionsOfTheirSet(t *testing.T) {
	runWithEachStaging(t, func(t *testing.T) {
		defer syscall.Umask(syscall.Umask(0o022))
		exportSplit := func(tableCount int, rows string) {
			job := newJob(tableCount, rows)
			job.MaxRows = 1
			_, err := job.Run(t.Context(), Path{Name: "{table}-{part}"})
			requireNoError(t, err)
		}
		exportSplit(2, "1")
		requireNoError(t, errors.Join(os.Chmod("t0-00001", 0o664), os.Chmod("t1-00001", 0o600)))
		exportSplit(3, "1\n2")
		for name, expected := range map[string]fs.FileMode{
			"t0-00002": 0o664, "t1-00002": 0o600, "t2-00001": 0o600, "t2-00002": 0o600,
		} {
			if actual := statFile(t, name).Mode(); actual != expected {
				t.Errorf("%s: mode = %v, expected %v", name, actual, expected)
			}
		}
	})
}

func TestPath_FollowsLinks(t *testing.T) {
	runWithEachStaging(t, func(t *testing.T) {
		requireNoError(t, os.MkdirAll("a/b", 0o777))
		for name, target := range map[string]string{
			"short": "a/b", "first": "short/second", "a/b/second": "../data", "loop": "loop",
		} {
			requireNoError(t, os.Symlink(target, name))
		}
		requireNoError(t, exportFile(Path{Name: "first"}, "dangling"))
		requireTree(t, "a/ a/b/ a/b/second@ a/data=dangling first@ loop@ short@")
		requireNoError(t, exportFile(Path{Name: "short/../data"}, "up"))
		requireNoError(t, os.Link("a/data", "reader"))
		requireNoError(t, exportFile(Path{Name: "first"}, "new"))
		if err := exportFile(Path{Name: "loop"}, "x"); !errors.Is(err, syscall.ELOOP) {
			t.Errorf("a cycle of links: error = %v", err)
		}
		requireTree(t, "a/ a/b/ a/b/second@ a/data=new first@ loop@ reader=up short@")
	})
}

func TestPath_DeletesStaleLinkButNotItsTarget(t *testing.T) {
	t.Chdir(t.TempDir())
	requireNoError(t, exportSet("{table}", 2, "old"))
	requireNoError(t, errors.Join(os.Rename("t1", "archive"), os.Symlink("archive", "t1")))
	requireNoError(t, exportSet("{table}", 1, "new"))
	requireTree(t, "_tables.manifest archive=old t0=new")
}

// A fileSource is stored in the files db and db-wal.
type fileSource struct{ export.Source }

func (fileSource) ListFiles() []string { return []string{"db", "db-wal"} }

func TestPath_RejectsInvalidTargets(t *testing.T) {
	t.Chdir(t.TempDir())
	requireNoError(t, os.WriteFile("db", []byte("data"), 0o666))
	requireNoError(t, errors.Join(
		os.Link("db", "hard"), os.Symlink("db", "soft"), os.Symlink("db-wal", "ahead"), os.Symlink(".", "here")))
	job := newJob(1, "x")
	job.Source = fileSource{job.Source}
	for _, destination := range []Path{
		{Name: "db"}, {Name: "hard"}, {Name: "soft"}, {Name: "here/db-wal"}, {Name: "ahead"},
		{Name: "x", Manifest: "db"}, {Name: "here"}, {Name: "x", Manifest: "here/x"},
	} {
		if _, err := job.Run(t.Context(), destination); !errors.Is(err, export.ErrUsage) {
			t.Errorf("%+v: error = %v, expected a usage error", destination, err)
		}
	}
	_ = exporttest.RequireError(t, exportFile(Path{Name: "no/x"}, "x"), export.ErrDestination, export.CodeNotFound)
	job.MaxRows = 1
	if _, err := job.Run(t.Context(), Path{Name: os.DevNull}); !errors.Is(err, export.ErrUsage) {
		t.Errorf("split files to a device: error = %v", err)
	}
	requireTree(t, "ahead@ db=data hard=data here@ soft@")
}

// Each call of sync or close fails in turn. The directory is then moved, as if to another machine.
func TestRecover_AfterEachFailedSyncOrClose(t *testing.T) {
	for name, call := range map[string]*func(*os.File) error{"sync": &syncFile, "close": &closeFile} {
		t.Run(name, func(t *testing.T) {
			runWithEachStaging(t, func(t *testing.T) {
				var remaining atomic.Int32
				replaceValue(t, &syncFile, func(*os.File) error { return nil })
				original := *call
				replaceValue(t, call, func(file *os.File) error {
					if err := original(file); remaining.Add(-1) != 0 {
						return err
					}
					return &fs.PathError{Op: name, Path: file.Name(), Err: syscall.EIO}
				})
				for callNumber, isDone := int32(1), false; !isDone; callNumber++ {
					requireNoError(t, exportSet("a/{table}", 3, "old"))
					remaining.Store(callNumber)
					err := exportSet("a/{table}", 2, "new")
					isDone = remaining.Swap(-1) > 0
					requireNoError(t, os.Rename("a", "b"))
					_, recoverErr := export.Recover(t.Context(), Path{Name: "b/{table}"})
					requireNoError(t, recoverErr)
					if err == nil || listTree(t) != "b/ b/_tables.manifest b/t0=old b/t1=old b/t2=old" {
						requireTree(t, "b/ b/_tables.manifest b/t0=new b/t1=new")
					}
					requireNoError(t, os.RemoveAll("b"))
				}
			})
		})
	}
}

func TestWriter_ReportsBackgroundSyncError(t *testing.T) {
	t.Chdir(t.TempDir())
	var syncCount atomic.Int32
	replaceValue(t, &syncFile, func(*os.File) error {
		if syncCount.Add(1) == 1 {
			return syscall.EIO
		}
		return nil
	})
	if err := exportFile(Path{Name: "f"}, strings.Repeat("x", syncInterval)); !errors.Is(err, syscall.EIO) {
		t.Errorf("error = %v after %d syncs", err, syncCount.Load())
	}
	requireTree(t, "")
}

func TestPath_SyncsDirectoryAfterRename(t *testing.T) {
	t.Chdir(t.TempDir())
	replaceValue(t, &syncFile, func(*os.File) error {
		if _, err := os.Stat("f"); err == nil {
			return syscall.EIO
		}
		return nil
	})
	if err := exportFile(Path{Name: "f"}, "x"); !errors.Is(err, syscall.EIO) {
		t.Errorf("error = %v", err)
	}
}

// stageFile returns a store that holds one finished staged file.
func stageFile(t *testing.T, name, journal string) (*store, storage.StagedFile) {
	t.Helper()
	location, err := Path{Name: name}.Open(t.Context(), storage.Options{})
	requireNoError(t, err)
	writer, err := location.Store.Stage(t.Context(), name, storage.StageOptions{Journal: journal})
	requireNoError(t, err)
	staged, err := writer.Finish()
	requireNoError(t, err)
	return location.Store.(*store), staged
}

func TestSweep_RemovesOnlyAbandonedStagingDirectories(t *testing.T) {
	runWithEachStaging(t, func(t *testing.T) {
		running, runningFile := stageFile(t, "running", "")
		journaled, journaledFile := stageFile(t, "journaled", "journal")
		abandoned, _ := stageFile(t, "abandoned", "missing-journal")
		requireNoError(t, errors.Join(
			journaled.stagings[0].lock.Close(), abandoned.stagings[0].lock.Close(), // as after a kill
			os.WriteFile("journal", nil, 0o666), os.WriteFile(".millrace-notes.tmp", nil, 0o666),
			os.Mkdir(".millrace-madebutnotlocked.tmp", 0o700)))
		requireNoError(t, exportFile(Path{Name: "next"}, "x"))
		for _, file := range []storage.StagedFile{runningFile, journaledFile} {
			_, err := running.Publish(t.Context(), file)
			requireNoError(t, err)
		}
		running.Close()
		requireTree(t, ".millrace-notes.tmp= journal= journaled= next=x running=")
	})
}

func TestPath_ConcurrentExports(t *testing.T) {
	runWithEachStaging(t, func(t *testing.T) {
		replaceValue(t, &syncFile, func(*os.File) error { return nil })
		for range 5 {
			var exports sync.WaitGroup
			for count := 1; count <= 4; count++ {
				exports.Go(func() {
					err := errors.Join(
						exportFile(Path{Name: "one"}, "x"),
						exportSet("set/{table}/f", count, fmt.Sprint(count)),
					)
					if err != nil {
						t.Error(err)
					}
				})
			}
			exports.Wait()
			last, err := os.ReadFile("set/t0/f")
			requireNoError(t, err)
			expected := "one=x set/ set/_tables.f.manifest"
			for i := range int(last[0] - '0') {
				expected += fmt.Sprintf(" set/t%d/ set/t%[1]d/f=%c", i, last[0])
			}
			requireTree(t, expected)
		}
	})
}

func TestPath_ManyFilesTakeFewDescriptors(t *testing.T) {
	runWithEachStaging(t, func(t *testing.T) {
		replaceValue(t, &syncFile, func(*os.File) error { return nil })
		var limit syscall.Rlimit
		requireNoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
		requireNoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 48, Max: limit.Max}))
		defer func() { requireNoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
		requireNoError(t, exportSet("{table}/f", 300, "x"))
		requireNoError(t, exportSet("{table}/f", 1, "y"))
		requireTree(t, "_tables.f.manifest t0/ t0/f=y")
	})
}

func TestPath_NamedPipe(t *testing.T) {
	t.Chdir(t.TempDir())
	requireNoError(t, syscall.Mkfifo("pipe", 0o666))
	large := strings.Repeat("x", 4<<20)
	requireTimeout := func() {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		if _, err := newJob(1, large).Run(ctx, Path{Name: "pipe"}); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("error = %v although nothing read the pipe", err)
		}
	}
	requireTimeout()

	received := make(chan []byte)
	go func() {
		data, _ := os.ReadFile("pipe")
		received <- data
	}()
	requireNoError(t, exportFile(Path{Name: "pipe"}, large))
	if actual := <-received; string(actual) != large+"\n" {
		t.Errorf("read %d bytes, expected %d", len(actual), len(large)+1)
	}
	requireTree(t, "pipe")

	if runtime.GOOS == "linux" { // elsewhere a pipe has no deadline
		stalled, err := os.OpenFile("pipe", os.O_RDONLY|syscall.O_NONBLOCK, 0)
		requireNoError(t, err)
		defer stalled.Close()
		requireTimeout()
	}
}

// infoWithMode describes a file of a type that this system may not have.
type infoWithMode struct {
	fs.FileInfo
	mode fs.FileMode
}

func (i infoWithMode) Mode() fs.FileMode { return i.mode }

func TestWriter_OnlyStreamsAreWrittenDirectly(t *testing.T) {
	for mode, expected := range map[fs.FileMode]bool{
		0: false, fs.ModeIrregular: false, // a reparse point on Windows
		fs.ModeNamedPipe: true, fs.ModeSocket: true, fs.ModeDevice: true, fs.ModeDevice | fs.ModeCharDevice: true,
	} {
		w := writer{target: target{info: infoWithMode{mode: mode}}}
		if w.isStream() != expected || w.isRegular() == expected {
			t.Errorf("%v: isStream = %t, isRegular = %t", mode, w.isStream(), w.isRegular())
		}
	}
}
