package sqlite

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/millrace/millrace/export/internal/driver"
)

// A libraryError is an error that SQLite reported.
type libraryError struct {
	extendedCode int32
	message      string
	// offset is the index in the SQL of the token that caused the error, or -1.
	offset int
}

func (e *libraryError) Error() string { return e.message }

func (e *libraryError) getPrimaryCode() int32 { return e.extendedCode & 0xff }

// hasPrimaryCode reports whether err's chain has a *libraryError with the given result code.
func hasPrimaryCode(err error, code int32) bool {
	cause, ok := errors.AsType[*libraryError](err)
	return ok && cause.getPrimaryCode() == code
}

// checkResult returns nil for SQLITE_OK, and otherwise the connection's last error.
func (c *connection) checkResult(code int32) error {
	if code == lib.SQLITE_OK {
		return nil
	}
	return c.getLastError()
}

// getLastError returns a *driver.Error whose cause is a *libraryError.
func (c *connection) getLastError() error {
	cause := &libraryError{
		extendedCode: lib.Xsqlite3_extended_errcode(c.tls, c.handle),
		message:      libc.GoString(lib.Xsqlite3_errmsg(c.tls, c.handle)),
		offset:       int(lib.Xsqlite3_error_offset(c.tls, c.handle)),
	}
	systemError := syscall.Errno(lib.Xsqlite3_system_errno(c.tls, c.handle))
	err := driver.NewSourceError(classifyError(cause, systemError), "%w", cause)
	switch {
	case cause.getPrimaryCode() == lib.SQLITE_BUSY:
		err.Hint = "another program holds an exclusive lock on the database, as a browser does while it runs; " +
			"run again after it has committed or closed the database"
	case cause.extendedCode == lib.SQLITE_READONLY_ROLLBACK:
		err.Hint = "a writer crashed, and a read-only connection cannot roll back its journal; " +
			"open the database once with a program that may write to it"
	}
	return err
}

func classifyError(cause *libraryError, systemError error) driver.Code {
	switch cause.getPrimaryCode() {
	case lib.SQLITE_BUSY, lib.SQLITE_LOCKED, lib.SQLITE_PROTOCOL:
		return driver.CodeLocked
	case lib.SQLITE_CORRUPT, lib.SQLITE_NOTADB:
		return driver.CodeCorrupt
	case lib.SQLITE_PERM, lib.SQLITE_READONLY, lib.SQLITE_AUTH:
		return driver.CodePermission
	case lib.SQLITE_CANTOPEN:
		return classifyFileError(systemError)
	case lib.SQLITE_TOOBIG, lib.SQLITE_NOMEM:
		return driver.CodeLimit
	case lib.SQLITE_FULL:
		return driver.CodeNoSpace
	case lib.SQLITE_ERROR, lib.SQLITE_MISMATCH, lib.SQLITE_RANGE:
		// SQLite has no result codes for these causes.
		switch summary, _, _ := strings.Cut(cause.message, ":"); summary {
		case "no such table", "no such column":
			return driver.CodeNotFound
		case "no such module":
			return driver.CodeUnsupported
		}
		return driver.CodeQuery
	}
	return driver.CodeUnknown
}

func classifyFileError(err error) driver.Code {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return driver.CodeNotFound
	case errors.Is(err, fs.ErrPermission):
		return driver.CodePermission
	}
	return driver.CodeUnknown
}
