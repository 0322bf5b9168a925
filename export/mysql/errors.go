package mysql

import (
	"encoding/binary"
	"errors"
	"slices"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// The server error numbers that the library does not name.
const (
	erTableDefinitionChanged = 1412
	erNeedsReprepare         = 1615
	erAccessDeniedNoPassword = 1698
	erReadOnlyTransaction    = 1792
	erMustChangePassword     = 1820
	erPasswordExpired        = 1862
	erInsecureTransport      = 3159

	erMariaDBConnectionKilled = 1927
	erMariaDBIncompleteResult = 1931
	erMariaDBStatementTimeout = 1969
	erMariaDBConversion       = 1977
	erMariaDBAccountLocked    = 4151

	erMySQLStatementTimeout = 3024
	erMySQLAccountLocked    = 3118
	erMySQLConversion       = 3854
	erMySQLIdleTimeout      = 4031
)

var errColumnsChanged error = driver.NewSourceError(driver.CodeConcurrentChange,
	"the statement did not return the columns that the server declared for it").
	WithHint("if a table was just altered, run the export again")

func parseErrorPacket(payload []byte) error {
	if len(payload) < 3 {
		return classifyTransportError(record.ErrMalformedRow)
	}
	err := &proto.MyError{
		Code:    binary.LittleEndian.Uint16(payload[1:]),
		State:   proto.DEFAULT_MYSQL_STATE,
		Message: string(payload[3:]),
	}
	if len(err.Message) >= 6 && err.Message[0] == '#' {
		err.State, err.Message = err.Message[1:6], err.Message[6:]
	}
	return err
}

// classifyServerError returns a server's error with its code and hint, and any other error unchanged.
func classifyServerError(err error) error {
	serverError, ok := errors.AsType[*proto.MyError](err)
	if !ok {
		return err
	}
	newError := func(code driver.Code) *driver.Error { return driver.NewSourceError(code, "%w", serverError) }
	switch serverError.Code {
	case erMariaDBStatementTimeout:
		return newError(driver.CodeServerTimeout).WithHint("increase max_statement_time for the exporting user")
	case erMySQLStatementTimeout:
		return newError(driver.CodeServerTimeout).WithHint("increase the server's max_execution_time")
	case proto.ER_LOCK_WAIT_TIMEOUT:
		return newError(driver.CodeLocked).WithHint("another session has locked a table or is waiting to alter it; " +
			"retry later, or increase lock-wait-timeout in the URL")
	case proto.ER_LOCK_DEADLOCK:
		return newError(driver.CodeLocked)
	case erReadOnlyTransaction:
		return newError(driver.CodeQuery).WithHint("an export runs in a read-only transaction")
	case erTableDefinitionChanged, erNeedsReprepare:
		return newError(driver.CodeConcurrentChange).WithHint("a table was altered as the export began; run it again")
	case proto.ER_ACCESS_DENIED_ERROR, erAccessDeniedNoPassword:
		return newError(driver.CodeAuthentication).WithHint("set the password in the URL, in ~/.my.cnf or in MYSQL_PWD")
	case proto.ER_HOST_NOT_PRIVILEGED, proto.ER_HOST_IS_BLOCKED, proto.ER_NOT_SUPPORTED_AUTH_MODE,
		erMustChangePassword, erPasswordExpired, erMariaDBAccountLocked, erMySQLAccountLocked:
		return newError(driver.CodeAuthentication)
	case erInsecureTransport:
		return newError(driver.CodeTLS).WithHint("set ssl-mode=verify_identity or ssl-mode=required in the URL")
	case proto.ER_TABLEACCESS_DENIED_ERROR, proto.ER_COLUMNACCESS_DENIED_ERROR:
		return newError(driver.CodePermission).WithHint("grant SELECT on it")
	case proto.ER_DBACCESS_DENIED_ERROR, proto.ER_SPECIFIC_ACCESS_DENIED_ERROR, proto.ER_PROCACCESS_DENIED_ERROR:
		return newError(driver.CodePermission)
	case proto.ER_BAD_DB_ERROR, proto.ER_NO_SUCH_TABLE, proto.ER_UNKNOWN_TABLE, proto.ER_BAD_FIELD_ERROR:
		return newError(driver.CodeNotFound)
	case proto.ER_CON_COUNT_ERROR, proto.ER_TOO_MANY_USER_CONNECTIONS, proto.ER_USER_LIMIT_REACHED,
		proto.ER_SERVER_SHUTDOWN, proto.ER_CANT_CREATE_THREAD, proto.ER_MAX_PREPARED_STMT_COUNT_REACHED:
		return newError(driver.CodeUnavailable)
	case erMariaDBConnectionKilled, erMySQLIdleTimeout, proto.ER_NET_READ_ERROR, proto.ER_NET_READ_INTERRUPTED,
		proto.ER_NET_ERROR_ON_WRITE, proto.ER_NET_WRITE_INTERRUPTED:
		return newError(driver.CodeConnection)
	case proto.ER_NET_PACKET_TOO_LARGE:
		return newError(driver.CodeLimit).WithHint("increase the server's max_allowed_packet")
	case proto.ER_NO_DB_ERROR:
		return driver.NewUsageError("", "%w", serverError).WithHint(noDatabaseHint)
	case proto.ER_UNKNOWN_TIME_ZONE:
		return driver.NewUsageError("Job.TimeZone", "%w", serverError).
			WithHint("use an offset such as +02:00, or load the server's time zone tables")
	}
	return newError(driver.CodeQuery)
}

const noDatabaseHint = "name the database in the URL, or write database.table"

// classifyTransportError classifies the cause of an incomplete reply.
func classifyTransportError(err error) error {
	if _, isClassified := errors.AsType[*driver.Error](err); isClassified {
		return err
	}
	if errors.Is(err, record.ErrMalformedRow) {
		return driver.NewSourceError(driver.CodeCorrupt, "%w", err)
	}
	return driver.NewSourceError(driver.CodeConnection, "lost the connection to the server: %w", err).
		WithHint("the session was killed or timed out, or the server or the network failed")
}

// hasErrorNumber reports whether err is a server's error with one of the numbers.
func hasErrorNumber(err error, numbers ...uint16) bool {
	serverError, ok := errors.AsType[*proto.MyError](err)
	return ok && slices.Contains(numbers, serverError.Code)
}

func isSelectDenied(err error) bool {
	return hasErrorNumber(err, proto.ER_TABLEACCESS_DENIED_ERROR, proto.ER_COLUMNACCESS_DENIED_ERROR)
}

// annotateError adds the table to err, which may be nil, and suggests Job.Columns for a missing privilege.
func (s *session) annotateError(t *table, err error) error {
	if err == nil {
		return nil
	}
	typed := driver.ToError(driver.ErrSource, err)
	if len(s.tables) > 1 {
		return typed.WithTable(t.name)
	}
	if isSelectDenied(err) && t.query == nil && t.selection.Columns == nil {
		return typed.WithHint("grant SELECT on it; if only some columns are granted, name them in Job.Columns")
	}
	return typed
}
