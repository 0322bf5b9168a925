package files

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/millrace/millrace/export/internal/driver"
)

// retryWithDirectory runs an operation that needs name's directory. If the store
// creates directories, it does so first, and again if another export removes the
// directory because it is empty.
func (s *store) retryWithDirectory(name string, operation func() error) (err error) {
	if !s.createsDirectories {
		return operation()
	}
	for range 10 {
		if err = s.createParents(name); err == nil {
			err = operation()
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}

func (s *store) createParents(name string) error {
	directory, _ := path.Split(name)
	directory = strings.TrimRight(directory, "/")
	if directory == "" {
		return nil
	}
	if _, err := os.Stat(directory); !errors.Is(err, fs.ErrNotExist) {
		return nil // opening the file reports any other error
	}
	if err := s.createParents(directory); err != nil {
		return err
	}
	if err := os.Mkdir(directory, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	s.markRemovable(directory)
	s.markDirty(directory + "/..")
	return nil
}

// isMissing also recognizes a name whose parent is a file.
func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (s *store) markDirty(directory string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isDirty[directory] = true
}

func (s *store) markRemovable(directory string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removable = append(s.removable, directory)
}

// markForSweep makes Close remove the abandoned staging directories in directory.
func (s *store) markForSweep(directory string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isSwept[directory] = false
}

// Flush implements dataset.FileSystem.
func (s *store) Flush() error {
	s.mu.Lock()
	dirty := s.isDirty
	s.isDirty = map[string]bool{}
	s.mu.Unlock()
	for directory := range dirty {
		// Another export may have removed a directory that this one emptied.
		if err := syncDirectory(directory); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return driver.NewDestinationError(driver.CodeUnknown,
				"cannot sync directory %s, so the change may not survive a crash: %w", directory, err)
		}
	}
	return nil
}

func (s *store) removeEmptyDirectories() {
	slices.Sort(s.removable)
	for _, directory := range slices.Backward(slices.Compact(s.removable)) { // children first
		if info, err := os.Lstat(directory); err == nil && info.IsDir() {
			_ = os.Remove(directory) // fails unless it is empty
		}
	}
	s.removable = nil
}
