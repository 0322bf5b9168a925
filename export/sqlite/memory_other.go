//go:build !linux

package sqlite

import "modernc.org/libc"

func releaseFreedMemory(*libc.TLS, int) {}
