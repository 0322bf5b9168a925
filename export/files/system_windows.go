package files

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

const noFollow = 0

func setBlocking(*os.File)                  {}
func findInherited(string, string) *os.File { return nil }
func isSameDevice(a, b string) bool         { return filepath.VolumeName(a) == filepath.VolumeName(b) }

// syncDirectory does nothing: Windows cannot flush a directory.
func syncDirectory(string) error { return nil }

func tryLock(f *os.File) (bool, error) {
	const now = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(f.Fd()), now, 0, 1, 0, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return false, nil
	}
	return err == nil, err
}

// removeLock closes first, as an open file cannot be removed. So neither can one
// that another process has opened in the meantime.
func removeLock(f *os.File) {
	_ = f.Close()
	_ = os.Remove(f.Name())
}

// copyPermissions leaves the new file with the access that its directory gives.
func copyPermissions(f *os.File, old target) error { return copyACL(f, old.path) }
