package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/millrace/millrace/export/internal/driver"
)

// annotateError replaces a staged path with the user's name for the file, and adds a code and a hint.
func annotateError(err error, name string, isStream bool) error {
	if err == nil || errors.Is(err, driver.ErrUsage) {
		return err
	}
	verb := "write"
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
		if pathError.Op == "sync" || pathError.Op == "close" || pathError.Op == "remove" {
			verb = pathError.Op
		}
	} else if linkError, ok := errors.AsType[*os.LinkError](err); ok {
		err, verb = linkError.Err, "replace"
	}
	displayName := name
	if name == Stdout {
		displayName = "to standard output"
	}
	annotated := driver.NewDestinationError(driver.CodeUnknown, "cannot %s %s: %w", verb, displayName, err)
	directory := filepath.Dir(name)
	switch {
	case errors.Is(err, syscall.EPIPE):
		return annotated.WithHint("the reader closed the pipe before the export ended")
	case errors.Is(err, fs.ErrNotExist):
		annotated.Code = driver.CodeNotFound
		return annotated.WithHint("create the directory %q first", directory)
	case errors.Is(err, fs.ErrPermission):
		annotated.Code = driver.CodePermission
		if !isStream {
			return annotated.WithHint("directory %q must be writable to create the temporary file", directory)
		}
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		annotated.Code = driver.CodeNoSpace
		if !isStream {
			return annotated.WithHint("the file system needs space for both the previous output and the new one")
		}
	case errors.Is(err, syscall.EBUSY) && !isStream:
		return annotated.WithHint("if the file is a mount point, mount its directory instead")
	}
	return annotated
}
