package readall

import (
	"io"
	"io/fs"
	"strings"
	"syscall"
	"unsafe"
)

// A fileDescriptor replaces os.File, whose allocations and poller registration cost
// more than reading a small file.
type fileDescriptor int

func openFile(name string) (fileDescriptor, error) {
	fd, err := retryOnInterrupt(func() (int, error) { return openReadOnly(name) })
	if err != nil {
		return -1, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return fileDescriptor(fd), nil
}

// openReadOnly is syscall.Open with the C string on the stack.
func openReadOnly(name string) (int, error) {
	if strings.IndexByte(name, 0) >= 0 {
		return -1, syscall.EINVAL
	}
	path := append(append(make([]byte, 0, 256), name...), 0)
	atWorkingDir := -100 // AT_FDCWD
	fd, _, errno := syscall.Syscall6(syscall.SYS_OPENAT, uintptr(atWorkingDir), uintptr(unsafe.Pointer(&path[0])),
		syscall.O_RDONLY|syscall.O_CLOEXEC|syscall.O_LARGEFILE, 0, 0, 0)
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}

func (d fileDescriptor) Read(p []byte) (int, error) {
	n, err := retryOnInterrupt(func() (int, error) { return syscall.Read(int(d), p) })
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (d fileDescriptor) ReadAt(p []byte, offset int64) (int, error) {
	n, err := retryOnInterrupt(func() (int, error) { return syscall.Pread(int(d), p, offset) })
	if n < len(p) && err == nil {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (d fileDescriptor) Seek(offset int64, whence int) (int64, error) {
	return syscall.Seek(int(d), offset, whence)
}

func (d fileDescriptor) Close() error { return syscall.Close(int(d)) }

func (d fileDescriptor) getSize() int64 {
	var st syscall.Stat_t
	if syscall.Fstat(int(d), &st) != nil || st.Mode&syscall.S_IFMT != syscall.S_IFREG {
		return 0
	}
	return st.Size
}

// retryOnInterrupt repeats a system call that fails with EINTR.
func retryOnInterrupt(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); err != syscall.EINTR { //nolint:errorlint // System calls return a bare Errno.
			return max(n, 0), err
		}
	}
}
