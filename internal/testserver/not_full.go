//go:build !full

package testserver

// IsFull reports whether the servers from conda-forge are in use, as they are in make test-full.
const IsFull = false
