//go:build unix

package files

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const noFollow = unix.O_NOFOLLOW

// withDescriptor calls use with the descriptor of f.
func withDescriptor(f *os.File, use func(fd int)) {
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

func setBlocking(f *os.File) { withDescriptor(f, func(fd int) { _ = unix.SetNonblock(fd, false) }) }

// descriptors keeps the inherited descriptors that were named, which the
// garbage collector would otherwise close.
var descriptors sync.Map

// findInherited returns the descriptor that a name such as /dev/fd/3 refers to. To
// reopen it would lose its offset, and fail for a socket.
func findInherited(directory, base string) *os.File {
	fd, err := strconv.Atoi(base)
	if err != nil || directory != "/dev/fd" && directory != "/proc/"+strconv.Itoa(os.Getpid())+"/fd" {
		return nil
	}
	// What this process opened itself, such as its connection to the database, closes on exec.
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
		return nil
	}
	open, _ := descriptors.LoadOrStore(fd, sync.OnceValue(func() *os.File { return os.NewFile(uintptr(fd), base) }))
	return open.(func() *os.File)()
}

func tryLock(f *os.File) (bool, error) {
	err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

func removeLock(f *os.File) {
	_ = os.Remove(f.Name())
	_ = f.Close()
}

func isSameDevice(a, b string) bool {
	var x, y unix.Stat_t
	return unix.Stat(a, &x) == nil && unix.Stat(b, &y) == nil && x.Dev == y.Dev
}

func syncDirectory(name string) error {
	f, err := os.Open(name)
	if errors.Is(err, fs.ErrPermission) {
		return nil // the directory is writable but not readable
	} else if err != nil {
		return err
	}
	defer f.Close()
	return ignoreUnsupported(syncFile(f))
}

// copyPermissions gives f the permissions of old, and its
// owner and group as far as this user may.
func copyPermissions(f *os.File, old target) error {
	mode, owner := old.info.Mode().Perm(), old.info.Sys().(*syscall.Stat_t)
	if err := copyACL(f, old.path); err != nil {
		return err
	}
	if f.Chown(-1, int(owner.Gid)) != nil {
		mode &^= 0o070 &^ (mode << 3) // another group gets no more access than others had
	}
	// Some file systems have one mode for all files, and reject any other.
	if err := f.Chmod(mode); err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	_ = f.Chown(int(owner.Uid), -1)
	return nil
}
