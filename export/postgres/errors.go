package postgres

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/sqlscript"
)

var (
	errConnectionLost     = errors.New("the connection to the server was lost")
	errUnexpectedResponse = errors.New("the server sent an unexpected response")
)

// A statementError is the failure of one statement in a pipeline.
type statementError struct {
	statement statement
	err       error
}

func (e *statementError) Unwrap() error { return e.err }

// Error prefixes the position of the error in the user's text, if it has one.
func (e *statementError) Error() string {
	serverError, ok := errors.AsType[*pgconn.PgError](e.err)
	origin := e.statement.origin
	if !ok || origin == nil || serverError.Position == 0 {
		return e.err.Error()
	}
	offset := sqlscript.GetByteOffset(e.statement.sql, int(serverError.Position)-1) - origin.sqlOffset
	if offset < 0 {
		return e.err.Error()
	}
	return fmt.Sprintf("%s%v: %v", origin.prefix, sqlscript.GetPosition(origin.text, origin.textOffset+offset), e.err)
}

// A diagnosis is the code and the hint for a server's error.
type diagnosis struct {
	code driver.Code
	hint string
}

const (
	hintQuoteName = `check the name and its schema; in SQL, a name with capitals needs double quotes, as in "Orders"`
	hintStandby   = "a standby cancels a query that delays replication; set hot_standby_feedback, " +
		"increase max_standby_streaming_delay, or export from the primary"
	hintPassword = "check the user, and the password in the URL, PGPASSWORD or ~/.pgpass"
)

// diagnoses is keyed by SQLSTATE, or by its class. Any other error has CodeQuery.
var diagnoses = map[string]diagnosis{
	"08":    {driver.CodeConnection, ""},
	"25006": {driver.CodeQuery, "an export runs in a read-only transaction"},
	"25P03": {driver.CodeServerTimeout, "increase idle_in_transaction_session_timeout for this role"},
	"25P04": {driver.CodeServerTimeout, "increase transaction_timeout for this role"},
	"28":    {driver.CodeAuthentication, ""},
	"28P01": {driver.CodeAuthentication, hintPassword},
	"3D000": {driver.CodeNotFound, "check the database name in the connection string"},
	"3F000": {driver.CodeNotFound, hintQuoteName},
	"40001": {driver.CodeConcurrentChange, hintStandby},
	"40P01": {driver.CodeLocked, ""},
	"42501": {driver.CodePermission, "grant the privilege to this role, or export as a role that has it"},
	"42703": {driver.CodeNotFound, `in SQL, a name with capitals needs double quotes, as in "createdAt"`},
	"42P01": {driver.CodeNotFound, hintQuoteName},
	"53":    {driver.CodeLimit, ""},
	"53300": {driver.CodeUnavailable, ""},
	"55P03": {driver.CodeLocked, "another session holds or awaits a lock on the table; retry when it has finished"},
	"57P01": {driver.CodeConnection, ""},
	"57P02": {driver.CodeConnection, ""},
	"57P03": {driver.CodeUnavailable, ""},
	"XX001": {driver.CodeCorrupt, ""},
	"XX002": {driver.CodeCorrupt, ""},
}

func diagnoseServerError(err *pgconn.PgError) diagnosis {
	hasText := func(text string) bool { return strings.Contains(err.Message, text) }
	switch {
	case err.Code == "57014" && hasText("statement timeout"):
		return diagnosis{driver.CodeServerTimeout,
			"increase statement_timeout where it is set: the role, the database, PGOPTIONS or the connection string"}
	case err.Code == "40001" && !hasText("recovery"):
		return diagnosis{driver.CodeConcurrentChange, ""}
	// PgBouncer reports most of its errors as protocol violations.
	case err.Code == "08P01" && (hasText("authentication") || hasText("no such user")):
		return diagnosis{driver.CodeAuthentication, hintPassword}
	case err.Code == "08P01" && hasText("no such database"):
		return diagnoses["3D000"]
	}
	for _, key := range []string{err.Code, err.Code[:min(2, len(err.Code))]} {
		if known, ok := diagnoses[key]; ok {
			return known
		}
	}
	return diagnosis{code: driver.CodeQuery}
}

// annotateError converts an error, which may be nil, to a *driver.Error with the server's details and a hint.
func annotateError(err error) error {
	if err == nil {
		return nil
	}
	if _, isTyped := errors.AsType[*driver.Error](err); isTyped {
		return err
	}
	typed := classifyError(err)
	if failed, ok := errors.AsType[*statementError](err); ok {
		typed.Table = failed.statement.table
	}
	return typed
}

func classifyError(err error) *driver.Error {
	if serverError, ok := errors.AsType[*pgconn.PgError](err); ok {
		return classifyServerError(err, serverError)
	}
	if _, isConnecting := errors.AsType[*pgconn.ConnectError](err); isConnecting {
		return classifyConnectError(err)
	}
	_, isNetworkError := errors.AsType[*net.OpError](err)
	isClosed := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
	if isNetworkError || isClosed {
		return driver.NewSourceError(driver.CodeConnection, "%w: %w", errConnectionLost, err)
	}
	return driver.ToError(driver.ErrSource, err)
}

func classifyServerError(err error, serverError *pgconn.PgError) *driver.Error {
	for _, message := range checkMessages {
		if strings.Contains(serverError.Message, message) {
			return newCheckError(message)
		}
	}
	_, isLogin := errors.AsType[*pgconn.ConnectError](err)
	if isLogin && strings.Contains(serverError.Message, "parameter") {
		return driver.NewUsageError("", "%w", err).WithHint("correct or remove that parameter of the connection string")
	}
	details := ""
	if serverError.Detail != "" {
		details += "\nDETAIL: " + serverError.Detail
	}
	if serverError.Hint != "" {
		details += "\nHINT: " + serverError.Hint
	}
	known := diagnoseServerError(serverError)
	return driver.NewSourceError(known.code, "%w%s", err, details).WithHint("%s", known.hint)
}

func classifyConnectError(err error) *driver.Error {
	message := err.Error()
	_, isCertificateError := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case strings.Contains(message, "protocol version"):
		return driver.NewSourceError(driver.CodeTLS, "%w", err).
			WithHint("the server has no TLS version between ssl_min_protocol_version and ssl_max_protocol_version")
	case isCertificateError, strings.Contains(message, "x509: "), strings.Contains(message, "remote error: tls: "):
		return driver.NewSourceError(driver.CodeTLS, "%w", err).WithHint("check the host name, sslrootcert and sslcert")
	case strings.Contains(message, "server refused TLS") && strings.Count(message, "\n") <= 1:
		return driver.NewSourceError(driver.CodeTLS, "%w", err).WithHint("enable ssl on the server, or check sslmode")
	}
	typed := driver.NewSourceError(driver.CodeConnection, "%w", err).
		WithHint("check that the server is running, and the host, port and sslmode")
	if dnsError, ok := errors.AsType[*net.DNSError](err); ok && dnsError.IsNotFound {
		typed.Retryable = false
	}
	return typed
}

// annotateReadError is annotateError for a failed scan. A standby that cancels a
// query whose client is not reading may close the connection without a message.
func (c *connection) annotateReadError(err error) error {
	err = annotateError(err)
	if errors.Is(err, errConnectionLost) && c.conn.ParameterStatus("in_hot_standby") == "on" {
		return driver.ToError(driver.ErrSource, err).WithHint(hintStandby)
	}
	return err
}

func hasSQLState(err error, codes ...string) bool {
	serverError, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, serverError.Code)
}

// isUndefinedName reports whether a statement, and not a function that it
// calls, named a table or a schema that does not exist.
func isUndefinedName(err error) bool {
	serverError, ok := errors.AsType[*pgconn.PgError](err)
	return ok && hasSQLState(err, "42P01", "3F000") && !strings.Contains(serverError.Where, "function")
}

// detectRename converts the error for a name that no longer resolves, although its table is locked.
func detectRename(err error) error {
	if !isUndefinedName(err) {
		return err
	}
	renamed := newCheckError(messageRenamed)
	if failed, ok := errors.AsType[*statementError](err); ok {
		renamed.Table = failed.statement.table
	}
	return renamed
}

// addPermissionHint names the options that avoid a missing privilege.
func addPermissionHint(err error, request *driver.Request) error {
	if !hasSQLState(err, "42501") || len(request.Tables) == 0 && !request.AllTables {
		return err
	}
	typed := driver.ToError(driver.ErrSource, err)
	if len(request.Tables) == 1 && len(request.Queries) == 0 && !hasPattern(request.Tables) {
		return typed.WithHint("%s; if only some columns are granted, list them in Job.Columns", typed.Hint)
	}
	return typed.WithHint("%s; to omit the table, use Job.ExcludeTables", typed.Hint)
}
