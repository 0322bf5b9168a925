package files

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/internal/stdio"
)

// A target is what a name resolves to.
type target struct {
	path      string      // absolute, without symbolic links
	info      fs.FileInfo // nil if the file does not exist
	inherited *os.File    // set if the name refers to a descriptor
}

// isStream reports whether the target is written directly instead of being replaced.
func (t target) isStream() bool {
	return t.inherited != nil || t.info != nil && stdio.IsStream(t.info.Mode())
}

func (t target) isDirectory() bool { return t.info != nil && t.info.IsDir() }

// resolveTarget follows links itself, because the last one may be dangling.
func (s *store) resolveTarget(name string) (target, error) {
	if name == Stdout {
		info, err := os.Stdout.Stat()
		return target{path: name, info: info, inherited: os.Stdout}, err
	}
	// The system resolves the name first: it detects loops, and may forbid a link.
	info, err := os.Stat(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return target{}, err
	}
	if info != nil && stdio.IsStream(info.Mode()) && runtime.GOOS == "windows" {
		return target{path: name, info: info}, nil // NUL and \\.\pipe\name are in no directory
	}
	for range 256 {
		directory, base := filepath.Split(name)
		if directory, err = s.getResolvedDirectory(directory); err != nil {
			return target{}, err
		}
		t := target{path: filepath.Join(directory, base), info: info, inherited: findInherited(directory, base)}
		link, linkErr := os.Readlink(t.path)
		if isLink := linkErr == nil; !isLink || t.inherited != nil {
			return t, nil
		}
		name = link
		if !filepath.IsAbs(link) {
			name = directory + string(filepath.Separator) + link // Join would resolve ".." lexically
		}
	}
	return target{}, errors.New("too many symbolic links")
}

// getResolvedDirectory caches resolveDirectory, which takes a system call for each path component.
func (s *store) getResolvedDirectory(directory string) (string, error) {
	if resolved, ok := s.resolvedDirectories.Load(directory); ok {
		return resolved.(string), nil
	}
	resolved, err := resolveDirectory(directory)
	if err == nil {
		s.resolvedDirectories.Store(directory, resolved)
	}
	return resolved, err
}

// resolveDirectory returns the absolute path, without links, of a directory that is "" or ends in a separator.
func resolveDirectory(directory string) (string, error) {
	directory, err := filepath.EvalSymlinks(directory + ".")
	if err != nil || filepath.IsAbs(directory) {
		return directory, err
	}
	if os.IsPathSeparator(directory[0]) || filepath.VolumeName(directory) != "" {
		return filepath.Abs(directory) // a Windows path with only a drive or only a root
	}
	workingDirectory, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(workingDirectory + string(filepath.Separator) + directory)
}

// getAbsolutePath resolves the directories of name, which need not exist, but not its last element.
func (s *store) getAbsolutePath(name string) string {
	directory, base := path.Split(name)
	if resolved, err := s.getResolvedDirectory(directory); err == nil {
		return filepath.ToSlash(filepath.Join(resolved, base))
	}
	directory = strings.TrimRight(directory, "/")
	if directory == "" {
		return name
	}
	return path.Join(s.getAbsolutePath(directory), base)
}

// checkProtected fails if t is one of the source database's files, or the path of
// one that may be created. It opens none: closing one would release SQLite's locks.
func checkProtected(name string, t target, protected []target) error {
	for _, source := range protected {
		isSame := strings.EqualFold(source.path, t.path)
		if source.info != nil && t.info != nil {
			isSame = source.path == t.path || os.SameFile(source.info, t.info)
		}
		if isSame {
			return driver.NewUsageError("Path.Name", "%s is the source database's own file %s", name, source.path).
				WithHint("choose another output")
		}
	}
	return nil
}
