package sqlite

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/millrace/millrace/export/internal/driver"
)

// A statement is a prepared statement.
type statement struct {
	connection *connection
	tls        *libc.TLS
	handle     uintptr
}

// prepareStatement compiles sql and binds params to it.
func (c *connection) prepareStatement(sql string, params []driver.Param) (statement, error) {
	s, err := c.compileStatement(sql)
	if err != nil {
		return statement{}, err
	}
	if err := s.bindParams(params); err != nil {
		s.close()
		return statement{}, err
	}
	return s, nil
}

// compileStatement compiles sql, which must be exactly one statement.
func (c *connection) compileStatement(sql string) (statement, error) {
	if strings.Contains(sql, "\x00") { // SQLite would ignore the rest
		return statement{}, driver.NewUsageError("", "the SQL contains a zero byte").WithHint("save it as UTF-8")
	}
	cSQL, err := libc.CString(sql)
	if err != nil {
		return statement{}, err
	}
	defer libc.Xfree(c.tls, cSQL)
	output := c.tls.Alloc(2 * pointerSize)
	defer c.tls.Free(2 * pointerSize)
	tail := output + uintptr(pointerSize)
	if lib.Xsqlite3_prepare_v2(c.tls, c.handle, cSQL, -1, output, tail) != lib.SQLITE_OK {
		return statement{}, c.getLastError()
	}
	s := statement{connection: c, tls: c.tls, handle: loadPointer(output)}

	// A tail that has only comments compiles to no statement.
	tailCode := lib.Xsqlite3_prepare_v2(c.tls, c.handle, loadPointer(tail), -1, output, 0)
	tailHandle := loadPointer(output)
	if s.handle == 0 || tailCode != lib.SQLITE_OK || tailHandle != 0 {
		lib.Xsqlite3_finalize(c.tls, tailHandle)
		s.close()
		return statement{}, driver.NewUsageError("", "the SQL must be exactly one statement")
	}
	return s, nil
}

func (s statement) bindParams(params []driver.Param) error {
	placeholderCount := int(lib.Xsqlite3_bind_parameter_count(s.tls, s.handle))
	if placeholderCount != len(params) {
		return driver.NewParamCountError(placeholderCount, len(params))
	}
	for i, param := range params {
		// SQLite numbers $2 by its first occurrence, like any other named parameter.
		name := libc.GoString(lib.Xsqlite3_bind_parameter_name(s.tls, s.handle, int32(i+1)))
		if number, err := strconv.Atoi(strings.TrimPrefix(name, "$")); err == nil {
			if number < 1 || number > len(params) {
				return driver.NewParamCountError(number, len(params))
			}
			param = params[number-1]
		}
		if err := s.bindParam(int32(i+1), param); err != nil {
			return err
		}
	}
	return nil
}

func (s statement) bindParam(index int32, param driver.Param) error {
	switch value := param.(type) {
	case nil:
		return s.connection.checkResult(lib.Xsqlite3_bind_null(s.tls, s.handle, index))
	case int64:
		return s.connection.checkResult(lib.Xsqlite3_bind_int64(s.tls, s.handle, index, value))
	case float64:
		return s.connection.checkResult(lib.Xsqlite3_bind_double(s.tls, s.handle, index, value))
	case bool:
		return s.bindParam(index, libc.BoolInt64(value))
	case time.Time: // in the notation of SQLite's CURRENT_TIMESTAMP
		return s.bindParam(index, value.UTC().Format("2006-01-02 15:04:05.999999999"))
	case string:
		return s.bindBytes(index, value, lib.Xsqlite3_bind_text)
	case []byte:
		return s.bindBytes(index, string(value), lib.Xsqlite3_bind_blob)
	}
	return driver.NewUsageError("Job.Args", "parameter %d has the unsupported type %T", index, param)
}

// A bindFunc is sqlite3_bind_text or sqlite3_bind_blob.
type bindFunc func(tls *libc.TLS, handle uintptr, index int32, data uintptr, size int32, destructor uintptr) int32

func (s statement) bindBytes(index int32, value string, bind bindFunc) error {
	const transient = ^uintptr(0) // SQLITE_TRANSIENT, which makes SQLite copy the value
	data, err := libc.CString(value)
	if err != nil {
		return err
	}
	defer libc.Xfree(s.tls, data)
	return s.connection.checkResult(bind(s.tls, s.handle, index, data, int32(len(value)), transient))
}

func (s statement) close() { lib.Xsqlite3_finalize(s.tls, s.handle) }

func (s statement) isReadOnly() bool { return lib.Xsqlite3_stmt_readonly(s.tls, s.handle) != 0 }

func (s statement) getColumnCount() int { return int(lib.Xsqlite3_column_count(s.tls, s.handle)) }

func (s statement) getColumnName(index int) string {
	return libc.GoString(lib.Xsqlite3_column_name(s.tls, s.handle, int32(index)))
}

// getDeclaredType returns "" for an expression and for a column without a type.
func (s statement) getDeclaredType(index int) string {
	return libc.GoString(lib.Xsqlite3_column_decltype(s.tls, s.handle, int32(index)))
}

// stepRow advances to the next row. hasRow is false at the end and after an error.
func (s statement) stepRow() (hasRow bool, err error) {
	code := lib.Xsqlite3_step(s.tls, s.handle)
	switch {
	case s.connection.missingCollation != "":
		return false, s.connection.takeCollationError()
	case code == lib.SQLITE_ROW:
		return true, nil
	case code == lib.SQLITE_DONE:
		return false, nil
	}
	return false, s.connection.getLastError()
}

func (s statement) getInteger(index int) int64 {
	return lib.Xsqlite3_column_int64(s.tls, s.handle, int32(index))
}

// getValue returns a copy of a value of the current row, with its storage class.
func (s statement) getValue(index int) driver.Param {
	column := int32(index)
	switch lib.Xsqlite3_column_type(s.tls, s.handle, column) {
	case lib.SQLITE_INTEGER:
		return s.getInteger(index)
	case lib.SQLITE_FLOAT:
		return lib.Xsqlite3_column_double(s.tls, s.handle, column)
	case lib.SQLITE_TEXT:
		data := lib.Xsqlite3_column_text(s.tls, s.handle, column)
		return string(libc.GoBytes(data, int(lib.Xsqlite3_column_bytes(s.tls, s.handle, column))))
	case lib.SQLITE_BLOB:
		data := lib.Xsqlite3_column_blob(s.tls, s.handle, column)
		return bytes.Clone(libc.GoBytes(data, int(lib.Xsqlite3_column_bytes(s.tls, s.handle, column))))
	}
	return nil
}
