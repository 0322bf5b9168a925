// Package stdio classifies the streams that output can be written to.
package stdio

import (
	"errors"
	"io/fs"
)

// ErrClosed reports a standard output that was closed when the process started.
var ErrClosed = errors.New("standard output is closed; to discard the output, redirect it with >/dev/null")

// IsStream reports whether mode is that of a device, a pipe or a socket. It is
// not the opposite of IsRegular: Windows reports a normal file behind a
// reparse point, such as one in OneDrive, as irregular.
func IsStream(mode fs.FileMode) bool {
	return mode&(fs.ModeDevice|fs.ModeCharDevice|fs.ModeNamedPipe|fs.ModeSocket) != 0
}
