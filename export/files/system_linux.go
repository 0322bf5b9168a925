package files

import (
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// openTemporary opens a file in the directory that is deleted unless it is linked. It
// returns nil if that is not supported.
func openTemporary(directory string, mode fs.FileMode) *os.File {
	fd, err := unix.Open(directory, unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, uint32(mode))
	if err != nil {
		return nil
	}
	f := os.NewFile(uintptr(fd), directory)
	if !isAccessible(getProcPath(f)) {
		_ = f.Close()
		return nil
	}
	return f
}

func isAccessible(name string) bool { return unix.Access(name, unix.F_OK) == nil }

func getProcPath(f *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(f.Fd())) }

func linkTemporary(f *os.File, name string) error {
	return unix.Linkat(unix.AT_FDCWD, getProcPath(f), unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW)
}

// enlargePipe lets one write transfer a whole chunk, if the user's quota allows.
func enlargePipe(f *os.File) {
	withDescriptor(f, func(fd int) { _, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, 1<<20) })
}

// copyACL copies a file's access withDescriptor list, or its lack of one. Without it
// the list's mask would become the permissions of the file's group.
func copyACL(f *os.File, old string) (err error) {
	const name = "system.posix_acl_access"
	size, _ := unix.Getxattr(old, name, nil)
	if size <= 0 {
		_ = unix.Fremovexattr(int(f.Fd()), name) // fails if the directory gave it none
		return nil
	}
	acl := make([]byte, size)
	if size, err = unix.Getxattr(old, name, acl); err != nil {
		return err
	}
	return unix.Fsetxattr(int(f.Fd()), name, acl[:size], 0)
}
