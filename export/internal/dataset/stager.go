package dataset

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"sync"
	"time"

	"github.com/millrace/millrace/export/storage"
)

// discardTimeout bounds the removal of staged files after a failure.
const discardTimeout = 10 * time.Second

// A stager creates staged files. It finishes them in the background, so that one
// file's fsync or upload overlaps the next file's rows.
type stager struct {
	*Target
	root        string
	journalName string // "" if the commit needs no journal
	hasChecksum bool

	files     []*File
	finishing sync.WaitGroup
	slots     chan struct{} // limits finishing

	mu  sync.Mutex
	err error // the first failure in the background
}

// A File is a staged data file.
type File struct {
	// Entry is complete after Close, except for what only publishing can tell.
	Entry FileEntry

	stager *stager
	writer storage.Writer
	hash   hash.Hash // nil if no manifest needs it
	token  string    // set, under stager.mu, once the file is finished
}

func (s *stager) createFile(ctx context.Context, entry FileEntry, permissionsFrom string) (*File, error) {
	if err := s.getError(); err != nil {
		return nil, err
	}
	options := storage.StageOptions{Journal: s.journalName, PermissionsFrom: permissionsFrom}
	writer, err := s.Store.Stage(ctx, s.root+entry.Path, options)
	if err != nil {
		return nil, err
	}
	file := &File{Entry: entry, stager: s, writer: writer}
	if s.hasChecksum {
		file.hash = sha256.New()
	}
	s.files = append(s.files, file)
	return file, nil
}

func (s *stager) getError() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// waitForFiles returns once all closed files are durable.
func (s *stager) waitForFiles() error {
	s.finishing.Wait()
	return s.getError()
}

// discardFiles aborts the files that are not finished, and discards the others unless isKept.
func (s *stager) discardFiles(isKept func(*File) bool) {
	s.finishing.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), discardTimeout)
	defer cancel()
	_ = forEach(context.Background(), len(s.files), func(index int) error {
		file := s.files[index]
		switch {
		case file.writer != nil:
			file.writer.Abort()
		case !isKept(file):
			if err := s.Store.Discard(ctx, file.getStagedFile()); err != nil {
				s.Notice("cannot discard a staged file: " + err.Error())
			}
		}
		return nil
	})
	s.files = nil
}

func (f *File) getStagedFile() storage.StagedFile {
	return storage.StagedFile{Name: f.stager.root + f.Entry.Path, Token: f.token}
}

func (f *File) Write(p []byte) (int, error) {
	const minParallelSize = 64 << 10
	f.Entry.Bytes += int64(len(p))
	switch {
	case f.hash == nil:
	case len(p) < minParallelSize:
		f.hash.Write(p)
	default: // writing is the only serial stage of an export, so it is overlapped with hashing
		var hashing sync.WaitGroup
		hashing.Go(func() { f.hash.Write(p) })
		defer hashing.Wait()
	}
	return f.writer.Write(p)
}

// Close completes the file. A failure may be reported by a later call on the transaction.
func (f *File) Close(rowCount int64) error {
	s := f.stager
	f.Entry.Rows = rowCount
	if f.hash != nil {
		f.Entry.SHA256 = hex.EncodeToString(f.hash.Sum(nil))
		f.hash = nil
	}
	if s.slots == nil {
		s.slots = make(chan struct{}, maxConcurrency)
	}
	s.slots <- struct{}{}
	s.finishing.Go(func() {
		defer func() { <-s.slots }()
		staged, err := f.writer.Finish()
		s.mu.Lock()
		defer s.mu.Unlock()
		if err == nil {
			f.token, f.writer = staged.Token, nil
		} else if s.err == nil {
			s.err = err
		}
	})
	return s.getError()
}
