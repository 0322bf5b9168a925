package storage_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/storage"
	"github.com/millrace/millrace/export/storage/storagetest"
)

const (
	lockName = "manifest.lock"
	leaseTTL = 30 * time.Second
)

var errUnreachable = errors.New("the store is unreachable")

func tryLock(ctx context.Context, store storage.Store) (storage.Lock, error) {
	return storage.AcquireLock(ctx, store, "manifest", slog.New(slog.DiscardHandler))
}

func requireLock(t *testing.T, store storage.Store) storage.Lock {
	t.Helper()
	lock, err := tryLock(t.Context(), store)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(lock.Release)
	return lock
}

func writeLock(t *testing.T, store storage.Store, content string) {
	t.Helper()
	if _, err := store.Put(t.Context(), lockName, []byte(content), storage.Condition{}); err != nil {
		t.Fatal(err)
	}
}

func assertLockedError(t *testing.T, err error) {
	t.Helper()
	typed, ok := errors.AsType[*driver.Error](err)
	if !ok || typed.Code != driver.CodeLocked || !typed.Retryable {
		t.Fatalf("error is %v, expected a retryable CodeLocked", err)
	}
}

// assertHeldAndRelease checks that lock survives an hour, and that Release deletes it.
func assertHeldAndRelease(t *testing.T, store *storagetest.MemoryStore, lock storage.Lock) {
	t.Helper()
	time.Sleep(time.Hour)
	if err := context.Cause(lock.GetContext()); err != nil {
		t.Errorf("the lock ended: %v", err)
	}
	lock.Release()
	if files := store.GetFiles(); len(files) != 0 {
		t.Errorf("Release left %v", files)
	}
}

func TestLease_BoundedWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(storagetest.MemoryStore)
		ctx, cancel := context.WithCancel(t.Context())
		lock, err := tryLock(ctx, store)
		cancel() // the lock is independent of ctx
		if err != nil {
			t.Fatal(err)
		}
		start := time.Now()
		_, err = tryLock(t.Context(), store)
		assertLockedError(t, err)
		if elapsed := time.Since(start); elapsed != 2*time.Minute {
			t.Errorf("waited %s, expected 2m", elapsed)
		}
		for _, expected := range []string{fmt.Sprint("process ", os.Getpid()), "until 2000-01-01T00:02:"} {
			if !strings.Contains(err.Error(), expected) {
				t.Errorf("error %q lacks %q", err, expected)
			}
		}
		assertHeldAndRelease(t, store, lock)
	})
}

func TestLease_MutualExclusion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(storagetest.MemoryStore)
		writeLock(t, store, "abandoned")
		var holderCount atomic.Int32
		var group sync.WaitGroup
		for range 8 {
			group.Go(func() {
				lock, err := tryLock(t.Context(), store)
				if err != nil {
					t.Error(err)
					return
				}
				defer lock.Release()
				if count := holderCount.Add(1); count != 1 {
					t.Errorf("%d jobs hold the lock", count)
				}
				time.Sleep(7 * time.Second)
				holderCount.Add(-1)
			})
		}
		group.Wait()
	})
}

func TestLease_Takeover(t *testing.T) {
	child := exec.Command(os.Args[0], "-test.run=^$")
	if err := child.Run(); err != nil {
		t.Fatal(err)
	}
	setDeadPID := func(record string) string {
		return regexp.MustCompile(`"pid":\d+`).ReplaceAllString(record, fmt.Sprint(`"pid":`, child.Process.Pid))
	}
	for name, test := range map[string]struct {
		editRecord  func(string) string
		isImmediate bool
	}{
		"dead process":   {editRecord: setDeadPID, isImmediate: runtime.GOOS == "linux"},
		"live process":   {editRecord: func(record string) string { return record }},
		"unknown format": {editRecord: func(string) string { return "RANDOMTEXT" }},
		"other namespace": {editRecord: func(record string) string {
			return strings.Replace(setDeadPID(record), `"namespace":"`, `"namespace":"0`, 1)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := new(storagetest.MemoryStore)
				lock := requireLock(t, store)
				record := store.GetFiles()[lockName]
				lock.Release()
				writeLock(t, store, test.editRecord(record))

				start := time.Now()
				lock = requireLock(t, store)
				expected := leaseTTL
				if test.isImmediate {
					expected = 0
				}
				if actual := time.Since(start).Truncate(time.Second); actual != expected {
					t.Errorf("waited %s, expected %s", actual, expected)
				}
				assertHeldAndRelease(t, store, lock)
			})
		})
	}
}

func TestLease_TransientFailure(t *testing.T) {
	for name, test := range map[string]struct {
		operation   string
		callNumber  int32
		isPerformed bool
		err         error
	}{
		"acquisition conflict":          {"Put", 1, false, storage.ErrConditionFailed},
		"acquisition with a lost reply": {"Put", 1, true, storage.ErrConditionFailed},
		"renewal conflict":              {"Put", 2, false, storage.ErrConditionFailed},
		"renewal failure":               {"Put", 2, false, errUnreachable},
		"renewal with a lost reply":     {"Put", 2, true, errUnreachable},
		"release conflict":              {"Delete", 1, false, storage.ErrConditionFailed},
		"no conditional deletion":       {"Delete", 1, false, errors.ErrUnsupported},
		"no conditional replacement":    {"Put", 2, false, errors.ErrUnsupported},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var callCount atomic.Int32
				hook := func(operation, _ string) error {
					if operation == test.operation && callCount.Add(1) == test.callNumber {
						return test.err
					}
					return nil
				}
				store := &storagetest.MemoryStore{BeforeOperation: hook}
				if test.isPerformed {
					store = &storagetest.MemoryStore{AfterOperation: hook}
				}
				assertHeldAndRelease(t, store, requireLock(t, store))
			})
		})
	}
}

func TestLease_EveryResponseIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &storagetest.MemoryStore{AfterOperation: func(operation, _ string) error {
			if operation == "Put" {
				return storage.ErrConditionFailed
			}
			return nil
		}}
		assertHeldAndRelease(t, store, requireLock(t, store))
	})
}

// A partitionedStore fails or delays its writes while isCut is set.
type partitionedStore struct {
	storage.Store
	isCut atomic.Bool
	delay time.Duration
}

func (s *partitionedStore) Put(
	ctx context.Context, name string, data []byte, condition storage.Condition,
) (storage.FileInfo, error) {
	if s.isCut.Load() {
		time.Sleep(s.delay)
		return storage.FileInfo{}, errUnreachable
	}
	return s.Store.Put(ctx, name, data, condition)
}

func TestLease_ExpiresBeforeTakeover(t *testing.T) {
	for _, delay := range []time.Duration{0, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			store := new(storagetest.MemoryStore)
			partitioned := &partitionedStore{Store: store, delay: delay}
			first := requireLock(t, partitioned)
			partitioned.isCut.Store(true)

			second := requireLock(t, store)
			assertLockedError(t, context.Cause(first.GetContext()))
			first.Release()
			assertHeldAndRelease(t, store, second)
		})
	}
}

func TestLease_ReplacedByOtherProcess(t *testing.T) {
	for _, delay := range []time.Duration{0, 6 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			store := new(storagetest.MemoryStore)
			lock := requireLock(t, store)
			writeLock(t, store, "other")
			if delay > 0 {
				time.Sleep(delay)
				assertLockedError(t, context.Cause(lock.GetContext()))
			}
			lock.Release()
			if actual := store.GetFiles()[lockName]; actual != "other" {
				t.Errorf("the other process's lock is now %q", actual)
			}
		})
	}
}

func TestLease_WriteAlwaysFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var putErr error
		store := &storagetest.MemoryStore{BeforeOperation: func(operation, _ string) error {
			if operation == "Put" {
				return putErr
			}
			return nil
		}}
		putErr = storage.ErrConditionFailed
		_, err := tryLock(t.Context(), store)
		assertLockedError(t, err)

		putErr = errUnreachable
		if _, err := tryLock(t.Context(), store); !errors.Is(err, errUnreachable) {
			t.Errorf("error is %v, expected the store's", err)
		}

		putErr = errors.ErrUnsupported
		var log strings.Builder
		lock, err := storage.AcquireLock(t.Context(), store, "manifest", slog.New(slog.NewTextHandler(&log, nil)))
		if err != nil || !strings.Contains(log.String(), "without a lock") {
			t.Fatalf("without conditions: error %v, log %q", err, log.String())
		}
		assertHeldAndRelease(t, store, lock)
	})
}
