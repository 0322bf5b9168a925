package storagetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/millrace/millrace/export/storage"
)

// An Opener is an export.Destination.
type Opener interface {
	Open(ctx context.Context, options storage.Options) (storage.Location, error)
}

// Config describes the store that [Run] tests.
type Config struct {
	// NewDestination returns a new, empty directory, whose Location.Name is "" or ends
	// in a slash. It may be opened several times, as by several processes.
	NewDestination func(t *testing.T) Opener
	// StagesUnderName is set if staged data belongs to the file's name, so that
	// replacing the file destroys it and Discard cannot, as in Azure Blob Storage.
	StagesUnderName bool
	// IgnoresDeleteCondition is set for a server that deletes a file whatever its ETag.
	IgnoresDeleteCondition bool
}

// Run checks that a store meets the contract of [storage.Store], and that it can be locked.
func Run(t *testing.T, config Config) {
	for _, test := range []struct {
		name string
		run  func(*suite)
	}{
		{"FileSizes", testFileSizes},
		{"FileNames", testFileNames},
		{"MissingFile", testMissingFile},
		{"StagedFileIsInvisible", testStagedFileIsInvisible},
		{"PublishFromOtherProcess", testPublishFromOtherProcess},
		{"LostStagedFile", testLostStagedFile},
		{"SameNameStagedTwice", testSameNameStagedTwice},
		{"Abort", testAbort},
		{"ConcurrentWriters", testConcurrentWriters},
		{"List", testList},
		{"IfAbsent", testIfAbsent},
		{"IfMatch", testIfMatch},
		{"Lock", testLock},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := &suite{T: t, config: config, destination: config.NewDestination(t)}
			s.store = s.openStore()
			defer func() { s.store.Close() }()
			test.run(s)
		})
	}
}

// A suite is the state of one test. Its methods take names that are relative to root.
type suite struct {
	*testing.T
	config      Config
	destination Opener
	store       storage.Store
	root        string
}

var discardLogger = slog.New(slog.DiscardHandler)

func (s *suite) requireNoError(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *suite) requireError(operation string, actual, expected error) {
	s.Helper()
	if !errors.Is(actual, expected) {
		s.Fatalf("%s: error is %v, expected %v", operation, actual, expected)
	}
}

func (s *suite) openStore() storage.Store {
	options := storage.Options{CreateDirectories: true, Logger: discardLogger}
	options.Notice = func(notice string) { s.Errorf("unexpected notice: %s", notice) }
	location, err := s.destination.Open(s.Context(), options)
	s.requireNoError(err)
	s.root = location.Name
	return location.Store
}

func (s *suite) reopenStore() {
	s.store.Close()
	s.store = s.openStore()
}

func (s *suite) startFile(ctx context.Context, name, content string) storage.Writer {
	s.Helper()
	writer, err := s.store.Stage(ctx, s.root+name, storage.StageOptions{Journal: s.root + "journal"})
	s.requireNoError(err)
	for chunk := range slices.Chunk([]byte(content), 3_000_001) {
		_, err := writer.Write(chunk)
		s.requireNoError(err)
		clear(chunk) // a writer must not retain its argument
	}
	return writer
}

func (s *suite) stageFile(name, content string) storage.StagedFile {
	s.Helper()
	staged, err := s.startFile(s.Context(), name, content).Finish()
	s.requireNoError(err)
	if staged.Name != s.root+name || !utf8.ValidString(staged.Token) {
		s.Fatalf("Finish returned %+q for %q", staged, name)
	}
	return staged
}

// publishFile also checks the published content and the returned metadata.
func (s *suite) publishFile(staged storage.StagedFile, expected string) {
	s.Helper()
	info, err := s.store.Publish(s.Context(), staged)
	s.requireNoError(err)
	s.assertSameFile("Publish", info, s.assertContent(strings.TrimPrefix(staged.Name, s.root), expected))
}

func (s *suite) putFile(name, content string) storage.FileInfo {
	s.Helper()
	info, err := s.store.Put(s.Context(), s.root+name, []byte(content), storage.Condition{})
	s.requireNoError(err)
	s.assertSameFile("Put", info, s.assertContent(name, content))
	return info
}

// assertContent checks Open and Stat, and returns the file's metadata.
func (s *suite) assertContent(name, expected string) storage.FileInfo {
	s.Helper()
	actual, opened, err := storage.ReadFile(s.Context(), s.store, s.root+name)
	s.requireNoError(err)
	if string(actual) != expected {
		s.Errorf("%s has %d bytes %.20q, expected %d bytes %.20q", name, len(actual), actual, len(expected), expected)
	}
	info, err := s.store.Stat(s.Context(), s.root+name)
	s.requireNoError(err)
	if info.Name != s.root+name || info.Size != int64(len(expected)) || info.ModTime.IsZero() {
		s.Errorf("Stat of %s is %+v, expected %d bytes and a modification time", name, info, len(expected))
	}
	s.assertSameFile("Open", opened, info)
	return info
}

func (s *suite) assertSameFile(operation string, actual, expected storage.FileInfo) {
	s.Helper()
	isSameVersion := actual.ETag == expected.ETag && (actual.ETag != "" || actual.ModTime.Equal(expected.ModTime))
	if actual.Name != expected.Name || actual.Size != expected.Size || !isSameVersion {
		s.Errorf("%s returned %+v, but Stat returned %+v", operation, actual, expected)
	}
}

func (s *suite) assertListing(directory string, expected ...string) {
	s.Helper()
	var actual []string
	for info, err := range s.store.List(s.Context(), s.root+directory) {
		s.requireNoError(err)
		actual = append(actual, strings.TrimPrefix(info.Name, s.root))
		stat, err := s.store.Stat(s.Context(), info.Name)
		s.requireNoError(err)
		s.assertSameFile("List", info, stat)
	}
	slices.Sort(actual)
	if !slices.Equal(actual, slices.Sorted(slices.Values(expected))) {
		s.Errorf("List(%q) is %q, expected %q", directory, actual, expected)
	}
}

func generateRandomData(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func testFileSizes(s *suite) {
	const partSize = 8 << 20
	for _, size := range []int{0, 1, partSize, 2*partSize + 1, 0} {
		content := generateRandomData(size)
		s.publishFile(s.stageFile("file", content), content)
	}
	s.putFile("empty", "")
	s.assertListing("", "empty", "file")
}

func testFileNames(s *suite) {
	names := []string{"a directory/ż+%41#&;.csv.gz", "day=2024-01-01/city=a%2Fb/part-0.parquet", "_tables.manifest"}
	for _, name := range names {
		s.publishFile(s.stageFile(name, name), name)
	}
	s.assertListing("", names...)
	s.assertListing("a directory/", names[0])
	for _, name := range names {
		s.requireNoError(s.store.Delete(s.Context(), s.root+name, storage.Condition{}))
	}
	s.assertListing("")
}

func testMissingFile(s *suite) {
	for _, name := range []string{"missing", "missing/file"} {
		_, _, err := s.store.Open(s.Context(), s.root+name)
		s.requireError("Open", err, fs.ErrNotExist)
		_, err = s.store.Stat(s.Context(), s.root+name)
		s.requireError("Stat", err, fs.ErrNotExist)
		s.requireNoError(s.store.Delete(s.Context(), s.root+name, storage.Condition{}))
	}
	s.assertListing("missing/")
}

func testStagedFileIsInvisible(s *suite) {
	s.putFile("data/replaced", "old")
	replaced, created := s.stageFile("data/replaced", "new"), s.stageFile("data/created", "new")
	s.assertContent("data/replaced", "old")
	_, err := s.store.Stat(s.Context(), created.Name)
	s.requireError("Stat", err, fs.ErrNotExist)
	s.assertListing("", "data/replaced")

	s.requireNoError(s.store.Discard(s.Context(), replaced))
	s.requireNoError(s.store.Discard(s.Context(), created))
	s.assertContent("data/replaced", "old")
	s.assertListing("", "data/replaced")
}

func testPublishFromOtherProcess(s *suite) {
	staged := s.stageFile("data/file", "content")
	s.putFile("journal", "{}")
	s.reopenStore()
	s.requireNoError(s.store.CheckStaged(s.Context(), staged))
	s.publishFile(staged, "content")
	s.reopenStore()
	s.publishFile(staged, "content")
	s.requireNoError(s.store.Discard(s.Context(), staged))
	s.publishFile(staged, "content")
	s.assertListing("", "data/file", "journal")
}

func testLostStagedFile(s *suite) {
	created, replaced := s.stageFile("created", "new"), s.stageFile("replaced", "new")
	for range 2 {
		s.requireNoError(s.store.Discard(s.Context(), created))
		s.requireNoError(s.store.Discard(s.Context(), replaced))
	}
	s.publishFile(s.stageFile("replaced", "other"), "other") // must not be taken for the published file
	s.requireError("CheckStaged", s.store.CheckStaged(s.Context(), replaced), fs.ErrNotExist)
	_, err := s.store.Publish(s.Context(), replaced)
	s.requireError("Publish", err, fs.ErrNotExist)
	s.assertContent("replaced", "other")
	if !s.config.StagesUnderName {
		_, err = s.store.Publish(s.Context(), created)
		s.requireError("Publish", err, fs.ErrNotExist)
	}
	s.assertListing("", "replaced")
}

func testSameNameStagedTwice(s *suite) {
	first, second := s.stageFile("file", "first"), s.stageFile("file", "other")
	s.publishFile(first, "first")
	if !s.config.StagesUnderName {
		s.publishFile(second, "other")
		return
	}
	_, err := s.store.Publish(s.Context(), second)
	s.requireError("Publish", err, fs.ErrNotExist)
	s.assertContent("file", "first")
}

func testAbort(s *suite) {
	s.putFile("file", "old")
	for _, name := range []string{"file", "created"} {
		writer, err := s.store.Stage(s.Context(), s.root+name, storage.StageOptions{})
		s.requireNoError(err)
		writer.Abort()
	}
	ctx, cancel := context.WithCancel(s.Context())
	writer := s.startFile(ctx, "file", "new")
	cancel()
	writer.Abort()
	s.assertContent("file", "old")
	s.assertListing("", "file")
}

func testConcurrentWriters(s *suite) {
	const fileCount = 16
	var contents [fileCount]string
	var writers [fileCount]storage.Writer
	for i := range fileCount {
		contents[i] = strings.Repeat(fmt.Sprint(i, ","), i*1000)
		writers[i] = s.startFile(s.Context(), fmt.Sprint("data/", i), contents[i])
	}
	var group sync.WaitGroup
	var errs [fileCount]error
	for i, writer := range writers {
		group.Go(func() {
			staged, err := writer.Finish()
			if err == nil {
				_, err = s.store.Publish(s.Context(), staged)
			}
			errs[i] = err
		})
	}
	group.Wait()
	s.requireNoError(errors.Join(errs[:]...))
	for i, content := range contents {
		s.assertContent(fmt.Sprint("data/", i), content)
	}
}

func testList(s *suite) {
	names := []string{"a/1", "a/b/2", "a/b/c/3", "ab/4", "a.csv"}
	for _, name := range names {
		s.putFile(name, name)
	}
	s.assertListing("", names...)
	s.assertListing("a/", names[:3]...)
	s.assertListing("a/b/c/", names[2])
	for _, err := range s.store.List(s.Context(), s.root) {
		s.requireNoError(err)
		break // the runtime panics if the iterator continues
	}
}

func testIfAbsent(s *suite) {
	var group sync.WaitGroup
	var winnerCount atomic.Int32
	var errs [4]error
	for i := range errs {
		group.Go(func() {
			data := bytes.Repeat([]byte{'x'}, i+1)
			_, errs[i] = s.store.Put(s.Context(), s.root+"file", data, storage.Condition{IfAbsent: true})
			if errs[i] == nil {
				winnerCount.Add(1)
			}
		})
	}
	group.Wait()
	for i, err := range errs {
		switch {
		case err == nil:
			s.assertContent("file", strings.Repeat("x", i+1))
		case errors.Is(err, errors.ErrUnsupported):
			s.assertListing("")
			return
		default:
			s.requireError("Put", err, storage.ErrConditionFailed)
		}
	}
	if winnerCount.Load() != 1 {
		s.Errorf("%d concurrent calls created the file, expected 1", winnerCount.Load())
	}
}

func testIfMatch(s *suite) {
	ctx, name := s.Context(), s.root+"file"
	first := s.putFile("file", "1")
	if first.ETag == "" {
		if _, ok := s.store.(storage.Locker); !ok {
			s.Error("a store without ETags must implement storage.Locker")
		}
		return
	}
	stale := storage.Condition{IfMatch: first.ETag}
	second, err := s.store.Put(ctx, name, []byte("2"), stale)
	if errors.Is(err, errors.ErrUnsupported) {
		s.assertContent("file", "1")
		return
	}
	s.requireNoError(err)
	_, err = s.store.Put(ctx, name, []byte("3"), stale)
	s.requireError("Put with a stale ETag", err, storage.ErrConditionFailed)
	if !s.config.IgnoresDeleteCondition {
		s.requireError("Delete with a stale ETag", s.store.Delete(ctx, name, stale), storage.ErrConditionFailed)
	}
	s.assertSameFile("Put", second, s.assertContent("file", "2"))

	current := storage.Condition{IfMatch: second.ETag}
	s.requireNoError(s.store.Delete(ctx, name, current))
	_, err = s.store.Put(ctx, name, []byte("4"), current)
	s.requireError("Put over a deleted file", err, storage.ErrConditionFailed)
	s.assertListing("")
}

// A cancelingWriter cancels a context when it is written to.
type cancelingWriter context.CancelFunc

func (cancel cancelingWriter) Write(p []byte) (int, error) {
	cancel()
	return len(p), nil
}

func testLock(s *suite) {
	other := s.openStore()
	defer other.Close()
	name := s.root + "manifest"
	lock, err := storage.AcquireLock(s.Context(), s.store, name, discardLogger)
	s.requireNoError(err)
	// A lease is canceled when it logs that it is waiting, so that no write is in flight.
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	if _, ok := other.(storage.Locker); ok {
		time.AfterFunc(100*time.Millisecond, cancel)
	}
	_, err = storage.AcquireLock(ctx, other, name, slog.New(slog.NewTextHandler(cancelingWriter(cancel), nil)))
	s.requireError("AcquireLock of a held lock", err, context.Canceled)
	s.requireNoError(lock.GetContext().Err())
	lock.Release()
	s.assertListing("")

	lock, err = storage.AcquireLock(s.Context(), other, name, discardLogger)
	s.requireNoError(err)
	lock.Release()
}
