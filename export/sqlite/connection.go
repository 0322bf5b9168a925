package sqlite

import (
	"context"
	"encoding/binary"
	"strconv"
	"sync"
	"time"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/millrace/millrace/export/internal/driver"
)

// A connection uses SQLite's C interface, as translated to Go, because
// database/sql would allocate for every value. It is not safe for concurrent use.
type connection struct {
	tls    *libc.TLS
	handle uintptr
	// missingCollation is set once a statement has compared text with a placeholder collation.
	missingCollation string
}

const pointerSize = int(unsafe.Sizeof(uintptr(0)))

// loadPointer reads the pointer at address, in memory that libc manages.
func loadPointer(address uintptr) uintptr {
	encoded := libc.GoBytes(address, pointerSize)
	if pointerSize == 4 {
		return uintptr(binary.NativeEndian.Uint32(encoded))
	}
	return uintptr(binary.NativeEndian.Uint64(encoded))
}

// patchLibrary applies the fix for 64-bit Arm that the library's own driver applies before any use.
var patchLibrary = sync.OnceFunc(lib.PatchIssue199)

// openReadOnly opens a path or a file: URI. A statement waits up to busyTimeout for a lock.
func openReadOnly(name string, busyTimeout time.Duration) (*connection, error) {
	c, err := openConnection(name, lib.SQLITE_OPEN_READONLY|lib.SQLITE_OPEN_URI)
	if err != nil {
		return nil, err
	}
	lib.Xsqlite3_busy_timeout(c.tls, c.handle, int32(busyTimeout.Milliseconds()))
	c.enablePlaceholderCollations()
	return c, nil
}

func openConnection(name string, flags int32) (*connection, error) {
	patchLibrary()
	cName, err := libc.CString(name)
	if err != nil {
		return nil, err
	}
	c := &connection{tls: libc.NewTLS()}
	output := c.tls.Alloc(pointerSize)
	code := lib.Xsqlite3_open_v2(c.tls, cName, output, flags|lib.SQLITE_OPEN_NOMUTEX, 0)
	c.handle = loadPointer(output)
	c.tls.Free(pointerSize)
	libc.Xfree(c.tls, cName)
	if code != lib.SQLITE_OK {
		defer c.close()
		return nil, c.getLastError()
	}
	return c, nil
}

func (c *connection) close() {
	lib.Xsqlite3_close_v2(c.tls, c.handle)
	connectionsByTLS.Delete(c.tls)
	c.tls.Close()
}

// getPath returns the absolute path of the database file, with symbolic links
// resolved, or "" for a database in memory.
func (c *connection) getPath() string {
	return libc.GoString(lib.Xsqlite3_db_filename(c.tls, c.handle, 0))
}

// isImmutable reports whether the database's URI has immutable=1.
func (c *connection) isImmutable() bool {
	const parameter = "immutable\x00"
	name := c.tls.Alloc(len(parameter))
	defer c.tls.Free(len(parameter))
	copy(libc.GoBytes(name, len(parameter)), parameter)
	filename := lib.Xsqlite3_db_filename(c.tls, c.handle, 0)
	return c.getPath() != "" && lib.Xsqlite3_uri_boolean(c.tls, filename, name, 0) != 0
}

// runInterruptibly calls run, and interrupts its statements if ctx ends.
func (c *connection) runInterruptibly(ctx context.Context, run func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	runDone, interrupterDone := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(interrupterDone)
		tls := libc.NewTLS()
		defer tls.Close()
		// An interrupt between two statements has no effect, so it is repeated.
		for {
			lib.Xsqlite3_interrupt(tls, c.handle)
			select {
			case <-runDone:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	defer func() {
		close(runDone)
		if !stop() {
			<-interrupterDone
		}
	}()
	return run()
}

// forEachRow runs sql, and calls visit with the statement positioned on each row.
func (c *connection) forEachRow(sql string, params []driver.Param, visit func(statement)) error {
	s, err := c.prepareStatement(sql, params)
	if err != nil {
		return err
	}
	defer s.close()
	for {
		hasRow, err := s.stepRow()
		if !hasRow {
			return err
		}
		visit(s)
	}
}

// queryRows returns a small result as text, in which NULL is "".
func (c *connection) queryRows(sql string, params ...driver.Param) (rows [][]string, err error) {
	err = c.forEachRow(sql, params, func(s statement) {
		row := make([]string, s.getColumnCount())
		for i := range row {
			row[i] = libc.GoString(lib.Xsqlite3_column_text(s.tls, s.handle, int32(i)))
		}
		rows = append(rows, row)
	})
	return rows, err
}

// queryInteger returns the first value of a result. isFound is false if there is no row, or the value is NULL.
func (c *connection) queryInteger(sql string, params ...driver.Param) (value int64, isFound bool, err error) {
	rows, err := c.queryRows(sql, params...)
	if err != nil || len(rows) == 0 || rows[0][0] == "" {
		return 0, false, err
	}
	value, err = strconv.ParseInt(rows[0][0], 10, 64)
	return value, err == nil, err
}
