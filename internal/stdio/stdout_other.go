//go:build !unix

package stdio

// CheckStdout returns nil: on this system a write to a closed standard output fails.
func CheckStdout() error { return nil }
