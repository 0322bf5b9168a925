// Package pool reuses buffers, bufio readers and writers, and values of any type, so
// that hot paths do not allocate.
//
// Prefer the scoped functions, [Build], [WithWriter] and [WithReader], which acquire
// and release for the caller. [Get] and [Pool] are for values that outlive one
// function.
//
// # Checked mode
//
// Under -race, or with the build tag poolcheck, the package checks its callers.
// Using or releasing a released value panics, and the message shows where it was
// released. Released bytes are overwritten with 0xDB, so that a read of a stale
// slice is noticeable. [CheckLeaks] reports buffers that were never released.
// Checked mode allocates; other builds contain none of its code.
package pool
