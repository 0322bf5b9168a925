package sqlite

import (
	"os"
	"syscall"

	"modernc.org/libc"
)

// releaseFreedMemory returns the pages of a large block that SQLite has freed to
// the kernel. libc's allocator keeps such a block resident for reuse, and cannot be
// trimmed. An allocation of the same size receives it, and may discard its content.
func releaseFreedMemory(tls *libc.TLS, size int) {
	address := libc.Xmalloc(tls, libc.Tsize_t(size))
	if address == 0 {
		return
	}
	defer libc.Xfree(tls, address)
	pageSize := os.Getpagesize()
	start := pageSize - int(address%uintptr(pageSize))
	end := start + (size-start)/pageSize*pageSize
	_ = syscall.Madvise(libc.GoBytes(address, size)[start:end], syscall.MADV_DONTNEED) // a failure only costs memory
}
