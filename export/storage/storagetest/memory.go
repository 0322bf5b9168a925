// Package storagetest has an in-memory [storage.Store], and the conformance suite for all stores.
package storagetest

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/millrace/millrace/export/storage"
)

// MemoryStore is a [storage.Store] with ETags and conditions, like an object
// store. The zero value is empty. It can serve any number of jobs.
type MemoryStore struct {
	// BeforeOperation and AfterOperation, if set, are called with a method's name
	// and its file's name. An error from the first prevents the operation. An error
	// from the second is returned although it succeeded, as after a lost reply.
	BeforeOperation, AfterOperation func(operation, name string) error

	mu       sync.Mutex
	files    map[string]memoryFile
	staged   map[string][]byte // by token
	sequence int
}

type memoryFile struct {
	data []byte
	info storage.FileInfo
}

// run calls operation with the store locked, between the hooks.
func (s *MemoryStore) run(ctx context.Context, method, name string, operation func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.BeforeOperation != nil {
		if err := s.BeforeOperation(method, name); err != nil {
			return err
		}
	}
	s.mu.Lock()
	if s.files == nil {
		s.files, s.staged = map[string]memoryFile{}, map[string][]byte{}
	}
	err := operation()
	s.mu.Unlock()
	if err == nil && s.AfterOperation != nil {
		err = s.AfterOperation(method, name)
	}
	return err
}

func (s *MemoryStore) allocateID() string {
	s.sequence++
	return strconv.Itoa(s.sequence)
}

func (s *MemoryStore) setFile(name string, data []byte, etag string) storage.FileInfo {
	info := storage.FileInfo{Name: name, Size: int64(len(data)), ModTime: time.Now(), ETag: etag}
	s.files[name] = memoryFile{data: data, info: info}
	return info
}

// GetFiles returns the content of each published file.
func (s *MemoryStore) GetFiles() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	contents := make(map[string]string, len(s.files))
	for name, file := range s.files {
		contents[name] = string(file.data)
	}
	return contents
}

// CountStaged returns the number of files that are neither published nor discarded.
func (s *MemoryStore) CountStaged() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.staged)
}

// Clone returns an independent copy of the published and staged files, without the hooks.
func (s *MemoryStore) Clone() *MemoryStore {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &MemoryStore{files: maps.Clone(s.files), staged: maps.Clone(s.staged), sequence: s.sequence}
}

type memoryWriter struct {
	bytes.Buffer
	ctx   context.Context
	store *MemoryStore
	file  storage.StagedFile
}

// Stage implements [storage.Store].
func (s *MemoryStore) Stage(ctx context.Context, name string, _ storage.StageOptions) (storage.Writer, error) {
	w := &memoryWriter{ctx: ctx, store: s}
	err := s.run(ctx, "Stage", name, func() error {
		w.file = storage.StagedFile{Name: name, Token: s.allocateID()}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (w *memoryWriter) Finish() (storage.StagedFile, error) {
	return w.file, w.store.run(w.ctx, "Finish", w.file.Name, func() error {
		w.store.staged[w.file.Token] = w.Bytes()
		return nil
	})
}

func (w *memoryWriter) Abort() {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	delete(w.store.staged, w.file.Token)
}

// Publish implements [storage.Store].
func (s *MemoryStore) Publish(ctx context.Context, file storage.StagedFile) (info storage.FileInfo, err error) {
	err = s.run(ctx, "Publish", file.Name, func() error {
		if data, ok := s.staged[file.Token]; ok {
			delete(s.staged, file.Token)
			s.setFile(file.Name, data, file.Token)
		}
		if info = s.files[file.Name].info; info.ETag != file.Token {
			return fs.ErrNotExist
		}
		return nil
	})
	return info, err
}

// CheckStaged implements [storage.Store].
func (s *MemoryStore) CheckStaged(ctx context.Context, file storage.StagedFile) error {
	return s.run(ctx, "CheckStaged", file.Name, func() error {
		if _, ok := s.staged[file.Token]; !ok {
			return fs.ErrNotExist
		}
		return nil
	})
}

// Discard implements [storage.Store].
func (s *MemoryStore) Discard(ctx context.Context, file storage.StagedFile) error {
	return s.run(ctx, "Discard", file.Name, func() error {
		delete(s.staged, file.Token)
		return nil
	})
}

// Put implements [storage.Store].
func (s *MemoryStore) Put(
	ctx context.Context, name string, data []byte, condition storage.Condition,
) (info storage.FileInfo, err error) {
	err = s.run(ctx, "Put", name, func() error {
		file, exists := s.files[name]
		if condition.IfAbsent && exists || condition.IfMatch != "" && condition.IfMatch != file.info.ETag {
			return storage.ErrConditionFailed
		}
		info = s.setFile(name, bytes.Clone(data), s.allocateID())
		return nil
	})
	return info, err
}

func (s *MemoryStore) getFile(ctx context.Context, method, name string) (file memoryFile, err error) {
	err = s.run(ctx, method, name, func() error {
		var exists bool
		file, exists = s.files[name]
		if !exists {
			return &fs.PathError{Op: strings.ToLower(method), Path: name, Err: fs.ErrNotExist}
		}
		return nil
	})
	return file, err
}

// Open implements [storage.Store].
func (s *MemoryStore) Open(ctx context.Context, name string) (io.ReadCloser, storage.FileInfo, error) {
	file, err := s.getFile(ctx, "Open", name)
	return io.NopCloser(bytes.NewReader(file.data)), file.info, err
}

// Stat implements [storage.Store].
func (s *MemoryStore) Stat(ctx context.Context, name string) (storage.FileInfo, error) {
	file, err := s.getFile(ctx, "Stat", name)
	return file.info, err
}

// List implements [storage.Store].
func (s *MemoryStore) List(ctx context.Context, directory string) iter.Seq2[storage.FileInfo, error] {
	return func(yield func(storage.FileInfo, error) bool) {
		var files []memoryFile
		err := s.run(ctx, "List", directory, func() error {
			files = slices.Collect(maps.Values(s.files))
			return nil
		})
		if err != nil {
			yield(storage.FileInfo{}, err)
			return
		}
		for _, file := range files {
			if strings.HasPrefix(file.info.Name, directory) && !yield(file.info, nil) {
				return
			}
		}
	}
}

// Delete implements [storage.Store].
func (s *MemoryStore) Delete(ctx context.Context, name string, condition storage.Condition) error {
	return s.run(ctx, "Delete", name, func() error {
		if condition.IfMatch != "" && condition.IfMatch != s.files[name].info.ETag {
			return storage.ErrConditionFailed
		}
		delete(s.files, name)
		return nil
	})
}

// Close implements [storage.Store]. It keeps the files.
func (s *MemoryStore) Close() {}

// Destination is an export.Destination in a store that is already open.
type Destination storage.Location

// Open implements export.Destination.
func (d Destination) Open(context.Context, storage.Options) (storage.Location, error) {
	return storage.Location(d), nil
}
