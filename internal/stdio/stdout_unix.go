//go:build unix

package stdio

import (
	"os"

	"golang.org/x/sys/unix"
)

// CheckStdout returns ErrClosed if standard output was closed when the process
// started. The Go runtime then opens the null device on that descriptor with
// O_RDWR, whereas a shell redirection opens it with O_WRONLY.
func CheckStdout() error {
	flags, err := unix.FcntlInt(uintptr(unix.Stdout), unix.F_GETFL, 0)
	if err != nil {
		return ErrClosed
	}
	if flags&unix.O_ACCMODE != unix.O_RDWR {
		return nil
	}
	var stdout, null unix.Stat_t
	isKnown := unix.Fstat(unix.Stdout, &stdout) == nil && unix.Stat(os.DevNull, &null) == nil
	if isKnown && stdout.Dev == null.Dev && stdout.Ino == null.Ino {
		return ErrClosed
	}
	return nil
}
