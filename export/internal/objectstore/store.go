package objectstore

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/storage"
)

const (
	// requestTimeout bounds a request and its retries, which no SDK does by
	// default. A transfer also gets the time that it takes at minBytesPerSecond.
	requestTimeout    = 5 * time.Minute
	minBytesPerSecond = 64 << 10
	// cleanupTimeout bounds Writer.Abort.
	cleanupTimeout = 10 * time.Second
	// MaxIdleConnections is the pool size for a client, so that concurrent requests reuse their connections.
	MaxIdleConnections = 32
)

// Config has the parameters of NewLocation.
type Config struct {
	Address Address
	Backend Backend
	Options storage.Options
	// FixedPartSize, if set, is the size of every part but the last. By default parts grow with the object.
	FixedPartSize int
}

type store struct {
	backend       Backend
	service       Service
	urlPrefix     string
	fixedPartSize int

	// sending limits the memory of the parts that writers have handed off.
	sending     *semaphore.Weighted
	freeBuffers chan []byte

	notice       func(string)
	reportLeaked sync.Once
}

// NewLocation returns the opened destination. It sends no request.
func NewLocation(config Config) storage.Location {
	address := config.Address
	s := &store{
		backend:       config.Backend,
		service:       address.Service,
		urlPrefix:     address.Scheme + "://" + address.Bucket + "/",
		fixedPartSize: config.FixedPartSize,
		sending:       semaphore.NewWeighted(maxBytesInFlight + 1), // 1 for waitForBacklog
		freeBuffers:   make(chan []byte, maxBytesInFlight/minPartSize+1),
		notice:        config.Options.Notice,
	}
	return storage.Location{Store: s, Name: address.Name, Manifest: address.Manifest, URLPrefix: s.urlPrefix}
}

// withTimeout bounds a request that transfers byteCount bytes.
func withTimeout(ctx context.Context, byteCount int64) (context.Context, context.CancelFunc) {
	timeout := requestTimeout + time.Duration(byteCount/minBytesPerSecond)*time.Second
	return context.WithTimeoutCause(ctx, timeout, errTimeout)
}

func (s *store) parseToken(file storage.StagedFile) (*Upload, error) {
	upload := &Upload{Name: file.Name}
	if err := json.Unmarshal([]byte(file.Token), upload); err != nil || upload.ID == "" || len(upload.Tags) == 0 {
		return nil, driver.NewDestinationError(driver.CodeCorrupt, "invalid token for %s%s", s.urlPrefix, file.Name)
	}
	return upload, nil
}

func (s *store) Publish(ctx context.Context, file storage.StagedFile) (storage.FileInfo, error) {
	upload, err := s.parseToken(file)
	if err != nil {
		return storage.FileInfo{}, err
	}
	commitContext, cancel := withTimeout(ctx, upload.Size/1024) // some servers copy the parts
	defer cancel()
	etag, err := s.backend.CommitUpload(commitContext, upload)
	if err == nil && etag != "" {
		return storage.FileInfo{Name: file.Name, Size: upload.Size, ETag: etag}, nil
	}
	isMissing := s.isMissing(err)
	commitErr := s.annotateError(commitContext, "publish", file.Name, err)

	// An earlier attempt may have succeeded, in this process or another, and its response been lost.
	info, uploadID, statErr := s.statObject(ctx, file.Name)
	switch {
	case statErr == nil && uploadID == upload.ID:
		return info, nil
	case commitErr == nil && (statErr == nil || storage.IsNotExist(statErr)):
		return storage.FileInfo{}, driver.NewDestinationError(driver.CodeUnavailable,
			"cannot publish %s%s: the response has no ETag, and the object was not created", s.urlPrefix, file.Name)
	case commitErr == nil:
		return storage.FileInfo{}, fmt.Errorf(
			"the upload may have been published, but its response has no ETag: %w", statErr)
	case !isMissing:
		return storage.FileInfo{}, commitErr
	case statErr == nil || storage.IsNotExist(statErr):
		return storage.FileInfo{}, s.newNotExistError("publish", file.Name)
	}
	return storage.FileInfo{}, fmt.Errorf(
		"the upload has ended and may have been published, but its response was lost: %w", statErr)
}

func (s *store) CheckStaged(ctx context.Context, file storage.StagedFile) error {
	upload, err := s.parseToken(file)
	if err != nil {
		return err
	}
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	isComplete, err := s.backend.CheckUpload(ctx, upload)
	if err == nil && !isComplete || s.isMissing(err) {
		return s.newNotExistError("check the upload of", file.Name)
	}
	return s.annotateError(ctx, "check the upload of", file.Name, err)
}

func (s *store) Discard(ctx context.Context, file storage.StagedFile) error {
	upload, err := s.parseToken(file)
	if err != nil {
		return err
	}
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	return s.abortUpload(ctx, upload)
}

func (s *store) abortUpload(ctx context.Context, upload *Upload) error {
	err := s.backend.AbortUpload(ctx, upload)
	if err == nil || s.isMissing(err) {
		return nil
	}
	err = s.annotateError(ctx, "abort the upload of", upload.Name, err)
	return driver.ToError(driver.ErrDestination, err).WithHint("%s", s.service.CleanupHint)
}

func (s *store) Put(
	ctx context.Context, name string, data []byte, condition storage.Condition,
) (storage.FileInfo, error) {
	ctx, cancel := withTimeout(ctx, int64(len(data)))
	defer cancel()
	etag, err := s.backend.Put(ctx, name, data, condition)
	if err != nil {
		return storage.FileInfo{}, s.annotateConditionError(ctx, "write", name, condition, err)
	}
	return storage.FileInfo{Name: name, Size: int64(len(data)), ETag: etag}, nil
}

func (s *store) Open(ctx context.Context, name string) (io.ReadCloser, storage.FileInfo, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	stallTimer := time.AfterFunc(requestTimeout, func() { cancel(errTimeout) })
	defer stallTimer.Stop()
	body, info, err := s.backend.Open(ctx, name)
	if err == nil {
		return &download{store: s, name: name, body: body, ctx: ctx, cancel: cancel, stallTimer: stallTimer}, info, nil
	}
	defer cancel(nil)
	if s.isMissing(err) {
		return nil, info, s.newNotExistError("open", name)
	}
	return nil, info, s.annotateError(ctx, "read", name, err)
}

// A download fails if one Read takes longer than requestTimeout.
type download struct {
	store      *store
	name       string
	body       io.ReadCloser
	ctx        context.Context
	cancel     context.CancelCauseFunc
	stallTimer *time.Timer
}

func (d *download) Read(p []byte) (int, error) {
	d.stallTimer.Reset(requestTimeout)
	defer d.stallTimer.Stop()
	n, err := d.body.Read(p)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, d.store.annotateError(d.ctx, "read", d.name, err)
}

func (d *download) Close() error {
	defer d.cancel(nil)
	return d.body.Close()
}

func (s *store) Stat(ctx context.Context, name string) (storage.FileInfo, error) {
	info, _, err := s.statObject(ctx, name)
	return info, err
}

func (s *store) statObject(ctx context.Context, name string) (info storage.FileInfo, uploadID string, err error) {
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	info, uploadID, err = s.backend.Stat(ctx, name)
	if s.isMissing(err) {
		return info, "", s.newNotExistError("stat", name)
	}
	return info, uploadID, s.annotateError(ctx, "read", name, err)
}

func (s *store) List(ctx context.Context, directory string) iter.Seq2[storage.FileInfo, error] {
	return func(yield func(storage.FileInfo, error) bool) {
		for cursor := ""; ; {
			files, next, err := s.listPage(ctx, directory, cursor)
			if err != nil {
				yield(storage.FileInfo{}, err)
				return
			}
			for _, file := range files {
				isDirectoryMarker := strings.HasSuffix(file.Name, "/")
				if !isDirectoryMarker && !yield(file, nil) {
					return
				}
			}
			if next == "" {
				return
			}
			cursor = next
		}
	}
}

func (s *store) listPage(ctx context.Context, directory, cursor string) ([]storage.FileInfo, string, error) {
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	files, next, err := s.backend.ListPage(ctx, directory, cursor)
	return files, next, s.annotateError(ctx, "list", directory, err)
}

func (s *store) Delete(ctx context.Context, name string, condition storage.Condition) error {
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	condition.IfAbsent = false
	err := s.backend.Delete(ctx, name, condition)
	if condition.IfMatch == "" && s.isMissing(err) {
		return nil
	}
	return s.annotateConditionError(ctx, "delete", name, condition, err)
}

// Close does nothing, since a client's idle connections time out.
func (s *store) Close() {}
