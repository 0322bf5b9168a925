package files

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	stagingPrefix, stagingSuffix = ".millrace-", ".tmp"
	idLength                     = 16
	lockFileName                 = "lock"
	// journalFileName is the file that has the relative path of a staging directory's journal.
	journalFileName = "journal"
)

// A stagingDirectory is a hidden directory in which numbered files wait to be
// published. Its owner locks a file in it. It is abandoned if that lock is free
// and its journal, if it names one, does not exist.
type stagingDirectory struct {
	path    string
	journal string // as the store names it
	lock    *os.File
}

// allocateStagedPath returns a new path in this store's staging directory in parent.
func (s *store) allocateStagedPath(parent, journal string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	index := slices.IndexFunc(s.stagings, func(d *stagingDirectory) bool {
		return filepath.Dir(d.path) == parent && d.journal == journal
	})
	if index < 0 {
		staging, err := s.createStagingDirectory(parent, journal)
		if err != nil {
			return "", err
		}
		index, s.stagings = len(s.stagings), append(s.stagings, staging)
	}
	if journal != "" { // a journal must not refer to a name that a crash can lose
		s.isDirty[parent], s.isDirty[s.stagings[index].path] = true, true
	}
	s.stagedCount++
	return filepath.Join(s.stagings[index].path, strconv.Itoa(s.stagedCount)), nil
}

// chooseStagingParent returns where to stage a file of the given directory. That
// is the journal's directory if a rename can reach from there, so that many
// directories do not take a descriptor each. It also sweeps the result, once.
func (s *store) chooseStagingParent(directory, journal string) string {
	if journal != "" {
		root := filepath.Dir(filepath.FromSlash(s.getAbsolutePath(journal)))
		if strings.HasPrefix(directory, root+string(filepath.Separator)) && isSameDevice(root, directory) {
			directory = root
		}
	}
	s.mu.Lock()
	_, isKnown := s.isSwept[directory]
	if !isKnown {
		s.isSwept[directory] = true
	}
	s.mu.Unlock()
	if !isKnown {
		sweepDirectory(directory)
	}
	return directory
}

func (s *store) createStagingDirectory(parent, journal string) (*stagingDirectory, error) {
	for range 100 { // another export's sweep may take a directory that is not locked yet
		staging, err := acquireStagingDirectory(parent, strings.ToLower(rand.Text()[:idLength]))
		if err != nil {
			return nil, err
		}
		if staging == nil {
			continue
		}
		staging.journal = journal
		if err := staging.recordJournal(s.getAbsolutePath(journal)); err != nil {
			staging.release()
			return nil, err
		}
		return staging, nil
	}
	return nil, errors.New("the directory does not retain a lock file")
}

func (d *stagingDirectory) recordJournal(journalPath string) error {
	if d.journal == "" {
		return nil
	}
	reference := filepath.FromSlash(journalPath)
	if relative, err := filepath.Rel(d.path, reference); err == nil {
		reference = relative
	}
	file, err := os.OpenFile(filepath.Join(d.path, journalFileName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(reference)
	return errors.Join(err, ignoreUnsupported(syncFile(file)), file.Close())
}

// hasJournal reports whether a journal may refer to the directory's files.
func (d *stagingDirectory) hasJournal() bool {
	reference, err := os.ReadFile(filepath.Join(d.path, journalFileName))
	if err != nil || len(reference) == 0 {
		return err != nil && !errors.Is(err, fs.ErrNotExist)
	}
	journal := string(reference)
	if !filepath.IsAbs(journal) {
		journal = filepath.Join(d.path, journal)
	}
	_, err = os.Lstat(journal)
	return !isMissing(err)
}

// acquireStagingDirectory creates or takes over the staging directory with the
// given ID. It returns nil if another process holds it.
func acquireStagingDirectory(parent, id string) (*stagingDirectory, error) {
	path := filepath.Join(parent, stagingPrefix+id+stagingSuffix)
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return lockStagingDirectory(path, false)
}

// lockStagingDirectory returns nil if the lock is held. On a file system without
// locks an owner proceeds without one, so a sweep must skip the directory.
func lockStagingDirectory(path string, isSweep bool) (*stagingDirectory, error) {
	info, err := os.Lstat(path)
	if err == nil && !info.IsDir() {
		return nil, &fs.PathError{Op: "mkdir", Path: path, Err: fs.ErrExist}
	}
	name := filepath.Join(path, lockFileName)
	lock, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|noFollow, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	isLocked, err := tryLock(lock)
	// The previous holder may have removed the file between the open and the lock.
	if (isLocked || err != nil && !isSweep) && isLinkedAt(lock, name) {
		return &stagingDirectory{path: path, lock: lock}, nil
	}
	return nil, lock.Close()
}

func isLinkedAt(file *os.File, name string) bool {
	opened, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Lstat(name)
	return err == nil && os.SameFile(opened, named)
}

// release unlocks the directory, and removes it unless a journal needs its
// files. Errors are ignored, because the next sweep tries again.
func (d *stagingDirectory) release() {
	stagedNames := listNames(d.path, func(name string) bool { return strings.Trim(name, "0123456789") == "" })
	if len(stagedNames) > 0 && d.hasJournal() {
		_ = d.lock.Close()
		return
	}
	for _, name := range append(stagedNames, journalFileName) {
		_ = os.Remove(filepath.Join(d.path, name))
	}
	removeLock(d.lock)
	_ = os.Remove(d.path)
}

// sweepDirectory removes the abandoned staging directories in directory.
func sweepDirectory(directory string) {
	for _, name := range listNames(directory, isStagingDirectory) {
		if staging, _ := lockStagingDirectory(filepath.Join(directory, name), true); staging != nil {
			staging.release()
		}
	}
}

func isStagingDirectory(name string) bool {
	return len(name) == len(stagingPrefix)+idLength+len(stagingSuffix) &&
		strings.HasPrefix(name, stagingPrefix) && strings.HasSuffix(name, stagingSuffix)
}

// listNames returns the matching names in directory, or none if it cannot be read.
func listNames(directory string, isMatch func(string) bool) (matches []string) {
	file, err := os.Open(directory)
	if err != nil {
		return nil
	}
	defer file.Close()
	for err == nil {
		var names []string
		names, err = file.Readdirnames(1024)
		for _, name := range names {
			if isMatch(name) {
				matches = append(matches, name)
			}
		}
	}
	return matches
}
