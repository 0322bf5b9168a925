package mysql

import (
	"testing"
	"time"
)

// SetPartSize makes small tables eligible for parallel reads until the test ends.
func SetPartSize(t testing.TB, size int64) {
	previous := partSize
	partSize = size
	t.Cleanup(func() { partSize = previous })
}

// SetReadLockTimeout replaces the timeout, which a loaded machine could exceed, until the test ends.
func SetReadLockTimeout(t testing.TB, timeout time.Duration) {
	previous := readLockTimeout
	readLockTimeout = timeout
	t.Cleanup(func() { readLockTimeout = previous })
}
