package sqlite

import (
	"sync"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/millrace/millrace/export/internal/driver"
)

// SQLite cannot open a WITHOUT ROWID table whose key has a collation that only its
// application defines, although a full scan compares nothing. So each missing
// collation gets a placeholder. A statement that calls one fails, because its
// result could be wrong.

// connectionsByTLS maps the *libc.TLS that a callback receives to its *connection.
var connectionsByTLS sync.Map

// getFunctionPointer returns a top-level function in the form in which the
// translated C code stores a function pointer: the word of the Go func value. That
// word points to static data, which the garbage collector neither moves nor frees.
func getFunctionPointer[F any](function F) uintptr {
	return *(*uintptr)(unsafe.Pointer(&function))
}

func (c *connection) enablePlaceholderCollations() {
	connectionsByTLS.Store(c.tls, c)
	lib.Xsqlite3_collation_needed(c.tls, c.handle, 0, getFunctionPointer(createPlaceholderCollation))
}

// createPlaceholderCollation is the callback of sqlite3_collation_needed.
func createPlaceholderCollation(tls *libc.TLS, _, handle uintptr, encoding int32, name uintptr) {
	nameCopy, err := libc.CString(libc.GoString(name))
	if err != nil {
		return // SQLite then reports the missing collation
	}
	compare, free := getFunctionPointer(rejectComparison), getFunctionPointer(libc.Xfree)
	if lib.Xsqlite3_create_collation_v2(tls, handle, name, encoding, nameCopy, compare, free) != lib.SQLITE_OK {
		libc.Xfree(tls, nameCopy)
	}
}

// rejectComparison is the comparison function of a placeholder collation.
func rejectComparison(tls *libc.TLS, name uintptr, _ int32, _ uintptr, _ int32, _ uintptr) int32 {
	registered, _ := connectionsByTLS.Load(tls)
	if c, ok := registered.(*connection); ok && c.missingCollation == "" {
		c.missingCollation = libc.GoString(name)
		lib.Xsqlite3_interrupt(tls, c.handle)
	}
	return 0
}

// takeCollationError returns the error for c.missingCollation, and clears that field.
func (c *connection) takeCollationError() error {
	name := c.missingCollation
	c.missingCollation = ""
	return driver.NewSourceError(driver.CodeUnsupported, "no such collation sequence: %s", name).
		WithHint("only the database's application defines it; add COLLATE BINARY to each comparison and sort key")
}
