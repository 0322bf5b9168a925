package objectstore

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/storage"
)

// A slowBackend discards its data. Each request takes latency.
type slowBackend struct {
	Backend
	latency    time.Duration
	statErr    error
	onPartSent func(data []byte)
	abortCount atomic.Int32
}

func (b *slowBackend) waitForResponse(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(b.latency):
		return nil
	}
}

func (b *slowBackend) StartUpload(ctx context.Context, _ *Upload, _ bool) error {
	return b.waitForResponse(ctx)
}

func (b *slowBackend) PutPart(ctx context.Context, _ *Upload, _ int, data []byte) (string, error) {
	err := b.waitForResponse(ctx)
	if b.onPartSent != nil {
		b.onPartSent(data)
	}
	return "", err
}

func (b *slowBackend) AbortUpload(ctx context.Context, _ *Upload) error {
	b.abortCount.Add(1)
	return b.waitForResponse(ctx)
}

func (b *slowBackend) Stat(ctx context.Context, _ string) (storage.FileInfo, string, error) {
	return storage.FileInfo{}, "", errors.Join(b.statErr, b.waitForResponse(ctx))
}

// Open returns a body that never has data.
func (b *slowBackend) Open(ctx context.Context, _ string) (io.ReadCloser, storage.FileInfo, error) {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	return reader, storage.FileInfo{}, nil
}

func (b *slowBackend) DescribeError(error) Failure { return Failure{} }

func newStore(backend Backend) storage.Store {
	return NewLocation(Config{Backend: backend, Options: storage.Options{Notice: func(string) {}}}).Store
}

// stageFiles writes files one by one and finishes up to 16 at once, as a transaction does.
func stageFiles(t *testing.T, s storage.Store, fileCount int, data []byte, onWritten func()) {
	var finishing sync.WaitGroup
	slots := make(chan struct{}, 16)
	for range fileCount {
		writer, err := s.Stage(t.Context(), "f", storage.StageOptions{Journal: "journal"})
		if err == nil {
			_, err = writer.Write(data)
		}
		if err != nil {
			t.Fatal(err)
		}
		onWritten()
		slots <- struct{}{}
		finishing.Go(func() {
			defer func() { <-slots }()
			if _, err := writer.Finish(); err != nil {
				t.Error(err)
			}
		})
		synctest.Wait()
	}
	finishing.Wait()
}

func TestWriter_SmallFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := &slowBackend{latency: time.Second, onPartSent: func(data []byte) {
			if cap(data) > minBufferSize {
				t.Errorf("a buffer for %d bytes has the capacity %d", len(data), cap(data))
			}
		}}
		start := time.Now()
		stageFiles(t, newStore(backend), 160, make([]byte, 1000), func() {})
		if actual, expected := time.Since(start), 160/16*2*backend.latency; actual != expected {
			t.Errorf("staging took %s, expected %s: two round trips for each 16 files", actual, expected)
		}
	})
}

func TestWriter_BoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var bufferCount atomic.Int32
		backend := &slowBackend{latency: time.Second, onPartSent: func([]byte) { bufferCount.Add(-1) }}
		var maxCount int32
		stageFiles(t, newStore(backend), 20, make([]byte, minPartSize/2), func() {
			maxCount = max(maxCount, bufferCount.Add(1))
		})
		if expected := int32(maxBytesInFlight/minPartSize + 1); maxCount != expected {
			t.Errorf("up to %d parts were in memory, expected %d", maxCount, expected)
		}
	})
}

func TestWriter_CanceledDuringStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := &slowBackend{latency: startCancelDelay / 2}
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		writer, err := newStore(backend).Stage(ctx, "f", storage.StageOptions{Journal: "journal"})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := writer.Finish(); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("error is %v, expected the context's", err)
		}
		writer.Abort()
		if count := backend.abortCount.Load(); count != 1 {
			t.Errorf("the upload was aborted %d times, expected 1", count)
		}
	})
}

func TestWriter_PartLimit(t *testing.T) {
	s := NewLocation(Config{Backend: new(slowBackend), FixedPartSize: 1}).Store
	writer, err := s.Stage(t.Context(), "f", storage.StageOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Abort()
	_, err = writer.Write(make([]byte, maxPartCount+1))
	assertCode(t, err, driver.CodeLimit)
}

func TestGetPartSize(t *testing.T) {
	var offset int64
	for range maxPartCount {
		size := int64(new(store).getPartSize(offset))
		limit := max(minPartSize, offset/1000)
		if offset <= 10<<30 {
			limit = minPartSize
		}
		if size < minPartSize || size > min(limit, maxPartSize) {
			t.Fatalf("the part at offset %d has %d bytes", offset, size)
		}
		offset += size
	}
	if offset < 5<<40 {
		t.Errorf("all parts hold %d bytes, expected at least 5 TiB", offset)
	}
}

func assertCode(t *testing.T, err error, expected driver.Code) {
	t.Helper()
	if typed, ok := errors.AsType[*driver.Error](err); !ok || typed.Code != expected {
		t.Errorf("error is %v, expected the code %s", err, expected)
	}
}

func TestStore_Timeouts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(&slowBackend{latency: time.Hour})
		start := time.Now()
		_, stageErr := s.Stage(t.Context(), "f", storage.StageOptions{})
		_, statErr := s.Stat(t.Context(), "f")
		_, _, readErr := storage.ReadFile(t.Context(), s, "f")
		for _, err := range []error{stageErr, statErr, readErr} {
			assertCode(t, err, driver.CodeConnection)
		}
		if actual := time.Since(start); actual != 3*requestTimeout {
			t.Errorf("three requests took %s, expected %s", actual, 3*requestTimeout)
		}
	})
}

func TestStore_MissingCredentialsFileIsNotMissingObject(t *testing.T) {
	backend := &slowBackend{statErr: &fs.PathError{Op: "open", Path: "token", Err: fs.ErrNotExist}}
	if _, err := newStore(backend).Stat(t.Context(), "f"); err == nil || storage.IsNotExist(err) {
		t.Errorf("error is %v, expected one that is not fs.ErrNotExist", err)
	}
}

func TestStore_InvalidToken(t *testing.T) {
	for _, token := range []string{"", "{}", `{"id": "a", "tags": []}`} {
		_, err := newStore(new(slowBackend)).Publish(t.Context(), storage.StagedFile{Name: "f", Token: token})
		assertCode(t, err, driver.CodeCorrupt)
	}
}

// A noETagBackend accepts a commit without an ETag. Its object is from uploadID, or is missing if that is "".
type noETagBackend struct {
	Backend
	uploadID string
}

func (b noETagBackend) CommitUpload(context.Context, *Upload) (string, error) { return "", nil }

func (b noETagBackend) Stat(context.Context, string) (storage.FileInfo, string, error) {
	if b.uploadID == "" {
		return storage.FileInfo{}, "", errors.New("no such key")
	}
	return storage.FileInfo{ETag: "stored"}, b.uploadID, nil
}

func (b noETagBackend) DescribeError(error) Failure { return Failure{IsMissing: true} }

func TestPublish_ResponseWithoutETag(t *testing.T) {
	file := storage.StagedFile{Name: "f", Token: `{"id": "a", "tags": ["1"]}`}
	for _, uploadID := range []string{"", "other"} {
		_, err := newStore(noETagBackend{uploadID: uploadID}).Publish(t.Context(), file)
		assertCode(t, err, driver.CodeUnavailable)
	}
	info, err := newStore(noETagBackend{uploadID: "a"}).Publish(t.Context(), file)
	if err != nil || info.ETag != "stored" {
		t.Errorf("ETag = %q and error = %v, expected the stored ETag", info.ETag, err)
	}
}
