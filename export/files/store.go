package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/millrace/millrace/export/storage"
	"github.com/millrace/millrace/internal/stdio"
)

// A store is a storage.Store, a storage.Locker and a dataset.FileSystem.
type store struct {
	root                string // with a trailing slash, or ""
	createsDirectories  bool
	protected           []target
	resolvedDirectories sync.Map // of strings

	mu          sync.Mutex
	stagings    []*stagingDirectory
	stagedCount int
	stagedNames map[string]string // for each staged file's resolved path, the name that led to it
	isSwept     map[string]bool   // directories that were searched for abandoned staging directories
	isDirty     map[string]bool   // directories that Flush must sync
	removable   []string          // directories that Close removes if they are empty
}

func (s *store) Stage(ctx context.Context, name string, options storage.StageOptions) (storage.Writer, error) {
	w := &writer{store: s, name: name, options: options}
	if err := s.retryWithDirectory(name, func() error { return w.open(ctx) }); err != nil {
		w.Abort()
		return nil, w.annotateError(err)
	}
	return w, nil
}

func (s *store) Publish(_ context.Context, file storage.StagedFile) (storage.FileInfo, error) {
	return s.publishFile(file, os.Rename)
}

// publishFile moves a staged file to its name with the given function.
func (s *store) publishFile(file storage.StagedFile, move func(from, to string) error) (storage.FileInfo, error) {
	if file.Token == streamToken {
		return storage.FileInfo{Name: file.Name}, nil
	}
	token, err := parseToken(file.Token)
	if err != nil {
		return storage.FileInfo{}, err
	}
	var published fs.FileInfo
	err = s.retryWithDirectory(file.Name, func() error {
		t, err := s.resolveTarget(file.Name)
		if err != nil {
			return err
		}
		stagedPath := token.getPath(t.path)
		// A staging directory that is a link could make this process move a file from elsewhere.
		if directory, err := os.Lstat(filepath.Dir(stagedPath)); err == nil && directory.IsDir() {
			published, _ = os.Lstat(stagedPath)
		}
		switch {
		case published != nil && published.Size() == token.size:
			err = move(stagedPath, t.path)
		case t.info != nil && token.matchesFile(t.info):
			published = t.info // by an earlier attempt, which may not have synced it
		default:
			published, err = nil, errStagedFileMissing
		}
		if err == nil {
			s.markDirty(filepath.Dir(t.path))
			s.markForSweep(filepath.Dir(filepath.Dir(stagedPath)))
		}
		return err
	})
	if errors.Is(err, errStagedFileMissing) {
		return storage.FileInfo{}, &fs.PathError{Op: "publish", Path: file.Name, Err: fs.ErrNotExist}
	} else if err != nil {
		return storage.FileInfo{}, annotateError(err, file.Name, false)
	}
	return newFileInfo(file.Name, published), nil
}

// errStagedFileMissing is not fs.ErrNotExist, which retryWithDirectory would retry.
var errStagedFileMissing = errors.New("the staged file does not exist")

// locateStaged returns the path of a staged file, whose target's directory need not exist.
func (s *store) locateStaged(file storage.StagedFile) (token, string, error) {
	token, err := parseToken(file.Token)
	if err != nil {
		return token, "", err
	}
	targetPath := filepath.FromSlash(s.getAbsolutePath(file.Name))
	if t, err := s.resolveTarget(file.Name); err == nil {
		targetPath = t.path
	}
	return token, token.getPath(targetPath), nil
}

func (s *store) CheckStaged(_ context.Context, file storage.StagedFile) error {
	token, stagedPath, err := s.locateStaged(file)
	if err != nil {
		return err
	}
	info, err := os.Lstat(stagedPath)
	if err == nil && !token.matchesFile(info) {
		return &fs.PathError{Op: "stat", Path: stagedPath, Err: fs.ErrNotExist}
	}
	return err
}

func (s *store) Discard(_ context.Context, file storage.StagedFile) error {
	if file.Token == streamToken {
		return nil
	}
	_, stagedPath, err := s.locateStaged(file)
	if err != nil {
		return err
	}
	s.markForSweep(filepath.Dir(filepath.Dir(stagedPath)))
	if err := os.Remove(stagedPath); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s *store) Put(ctx context.Context, name string, data []byte, c storage.Condition) (storage.FileInfo, error) {
	if c.IfMatch != "" {
		return storage.FileInfo{}, errors.ErrUnsupported
	}
	w, err := s.Stage(ctx, name, storage.StageOptions{})
	if err != nil {
		return storage.FileInfo{}, err
	}
	var staged storage.StagedFile
	if _, err = w.Write(data); err == nil {
		staged, err = w.Finish()
	}
	if err != nil {
		w.Abort()
		return storage.FileInfo{}, err
	}
	if !c.IfAbsent {
		return s.Publish(ctx, staged)
	}
	info, err := s.publishFile(staged, moveIfAbsent)
	if errors.Is(err, fs.ErrExist) {
		err = storage.ErrConditionFailed
	}
	return info, err
}

// moveIfAbsent is atomic where the file system has hard links.
func moveIfAbsent(from, to string) error {
	err := os.Link(from, to)
	if err == nil {
		return os.Remove(from)
	}
	if _, statErr := os.Lstat(to); statErr == nil {
		return fs.ErrExist
	}
	return os.Rename(from, to)
}

func (s *store) Open(ctx context.Context, name string) (io.ReadCloser, storage.FileInfo, error) {
	info, err := s.Stat(ctx, name) // to open a pipe would block
	if err != nil {
		return nil, info, err
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, info, err
	}
	return file, info, nil
}

func (s *store) Stat(_ context.Context, name string) (storage.FileInfo, error) {
	info, err := os.Stat(name)
	if isMissing(err) || err == nil && (info.IsDir() || stdio.IsStream(info.Mode())) {
		return storage.FileInfo{}, &fs.PathError{Op: "stat", Path: name, Err: fs.ErrNotExist}
	} else if err != nil {
		return storage.FileInfo{}, err
	}
	return newFileInfo(name, info), nil
}

func newFileInfo(name string, info fs.FileInfo) storage.FileInfo {
	return storage.FileInfo{Name: name, Size: info.Size(), ModTime: info.ModTime()}
}

func (s *store) List(ctx context.Context, directory string) iter.Seq2[storage.FileInfo, error] {
	return func(yield func(storage.FileInfo, error) bool) { s.listDirectory(ctx, directory, yield) }
}

// listDirectory does not descend into links to directories, which may form a cycle.
func (s *store) listDirectory(ctx context.Context, directory string, yield func(storage.FileInfo, error) bool) bool {
	entries, err := os.ReadDir(directory + ".")
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return isMissing(err) || yield(storage.FileInfo{}, err)
	}
	for _, entry := range entries {
		name := directory + entry.Name()
		if entry.IsDir() {
			if !isStagingDirectory(entry.Name()) && !s.listDirectory(ctx, name+"/", yield) {
				return false
			}
		} else if info, err := s.Stat(ctx, name); !storage.IsNotExist(err) && !yield(info, err) {
			return false
		}
	}
	return true
}

// Delete removes a symbolic link, not its target.
func (s *store) Delete(ctx context.Context, name string, condition storage.Condition) error {
	if condition.IfMatch != "" {
		return errors.ErrUnsupported
	}
	if _, err := s.Stat(ctx, name); storage.IsNotExist(err) {
		return nil
	}
	if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return annotateError(err, name, false)
	}
	directory, _ := path.Split(name)
	s.markDirty(directory + ".")
	if relative, ok := strings.CutPrefix(name, s.root); ok && s.createsDirectories {
		for i, c := range relative {
			if c == '/' {
				s.markRemovable(s.root + relative[:i])
			}
		}
	}
	return nil
}

// ResolveName implements dataset.FileSystem.
func (s *store) ResolveName(name string) (absolute string, isStream bool) {
	t, err := s.resolveTarget(name)
	return s.getAbsolutePath(name), err == nil && t.isStream()
}

// FindMostRestricted implements dataset.FileSystem. It ranks access for others before access for the group.
func (s *store) FindMostRestricted(names []string) (found string) {
	var lowestRank fs.FileMode
	for _, name := range names {
		info, err := os.Stat(name)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		if rank := info.Mode()&0o007<<3 | info.Mode()&0o070>>3; found == "" || rank < lowestRank {
			found, lowestRank = name, rank
		}
	}
	return found
}

func (s *store) Close() {
	for _, staging := range s.stagings {
		staging.release()
	}
	for directory, isSwept := range s.isSwept {
		if !isSwept {
			sweepDirectory(directory)
		}
	}
	s.stagings = nil
	s.removeEmptyDirectories()
}
