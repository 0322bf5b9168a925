package driver

import (
	"cmp"
	"errors"
	"fmt"
)

// The error classes, for errors.Is.
var (
	ErrUsage       = errors.New("invalid usage")
	ErrSource      = errors.New("source error")
	ErrDestination = errors.New("destination error")
	ErrValue       = errors.New("unrepresentable value")
	ErrEmpty       = errors.New("no rows")
	ErrSchema      = errors.New("schema changed")
)

// A Code identifies the cause of an Error within its class.
type Code string

// The codes. The comment on each of the package export's constants defines it.
const (
	CodeUnknown          Code = "unknown"
	CodeInvalidOption    Code = "invalid_option"
	CodeConnection       Code = "connection"
	CodeTLS              Code = "tls"
	CodeAuthentication   Code = "authentication"
	CodePermission       Code = "permission"
	CodeNotFound         Code = "not_found"
	CodeQuery            Code = "query"
	CodeServerTimeout    Code = "server_timeout"
	CodeUnavailable      Code = "unavailable"
	CodeLocked           Code = "locked"
	CodeConcurrentChange Code = "concurrent_change"
	CodeRowSecurity      Code = "row_security"
	CodeUnsupported      Code = "unsupported"
	CodeCorrupt          Code = "corrupt"
	CodeLimit            Code = "limit"
	CodeNoSpace          Code = "no_space"
	CodeCommitPending    Code = "commit_pending"
	CodeValue            Code = "value"
	CodeEmpty            Code = "empty"
	CodeSchemaChange     Code = "schema_change"
)

func (c Code) isRetryable() bool {
	return c == CodeConnection || c == CodeUnavailable || c == CodeLocked || c == CodeConcurrentChange
}

// An Error is the failure of a job.
//
// Messages, hints and notices name an option by its Go field, as Job.AsText or,
// with a quoted value, as Job.AsText "price". The command replaces each such
// name with its flag.
type Error struct {
	// Class is one of the error classes, and is matched by errors.Is.
	Class error
	Code  Code
	// Option is the field whose value caused the error, such as "Job.MaxRows", or "".
	Option string
	// Table is the table that caused the error. It may be unset if the job has only one.
	Table TableName
	// Hint says what the user can do, or is "".
	Hint string
	// Retryable is set if the same job may succeed later without any change.
	Retryable bool
	// Err is the cause.
	Err error
}

func (e *Error) Error() string {
	message := e.Err.Error()
	// A wrapped Error has already printed its own fields.
	inner, ok := errors.AsType[*Error](e.Err)
	if !ok {
		inner = new(Error)
	}
	if e.Table != inner.Table {
		message = "table " + e.Table.String() + ": " + message
	}
	if e.Hint != "" && e.Hint != inner.Hint {
		message += "\nhint: " + e.Hint
	}
	return message
}

// Unwrap returns the class and the cause.
func (e *Error) Unwrap() []error { return []error{e.Class, e.Err} }

// WithHint returns a copy of e with a formatted Hint.
func (e *Error) WithHint(format string, args ...any) *Error {
	clone := *e
	clone.Hint = fmt.Sprintf(format, args...)
	return &clone
}

// WithTable returns a copy of e with Table set, unless it already is.
func (e *Error) WithTable(table TableName) *Error {
	clone := *e
	clone.Table = cmp.Or(e.Table, table)
	return &clone
}

// NewError formats an error as fmt.Errorf does. Retryable is set for
// CodeConnection, CodeUnavailable, CodeLocked and CodeConcurrentChange.
func NewError(class error, code Code, format string, args ...any) *Error {
	return &Error{Class: class, Code: code, Retryable: code.isRetryable(), Err: fmt.Errorf(format, args...)}
}

// NewUsageError formats an error of the class ErrUsage. option may be "".
func NewUsageError(option, format string, args ...any) *Error {
	err := NewError(ErrUsage, CodeInvalidOption, format, args...)
	err.Option = option
	return err
}

// NewSourceError formats an error of the class ErrSource.
func NewSourceError(code Code, format string, args ...any) *Error {
	return NewError(ErrSource, code, format, args...)
}

// NewDestinationError formats an error of the class ErrDestination.
func NewDestinationError(code Code, format string, args ...any) *Error {
	return NewError(ErrDestination, code, format, args...)
}

// ToError returns err, which is not nil, as an *Error. It has the fields of the
// first *Error in err's chain or, if there is none, defaultClass.
func ToError(defaultClass, err error) *Error {
	if typed, ok := errors.AsType[*Error](err); ok {
		if error(typed) == err { //nolint:errorlint // distinguishes the error itself from a wrapper
			return typed
		}
		wrapper := *typed
		wrapper.Err = err
		return &wrapper
	}
	if valueError, ok := errors.AsType[*ValueError](err); ok {
		return &Error{Class: ErrValue, Code: CodeValue, Hint: valueError.Hint, Err: err}
	}
	if errors.Is(defaultClass, ErrUsage) {
		return &Error{Class: ErrUsage, Code: CodeInvalidOption, Err: err}
	}
	return &Error{Class: defaultClass, Code: CodeUnknown, Err: err}
}

// Classify is ToError for an err that may be nil.
func Classify(defaultClass, err error) error {
	if err == nil {
		return nil
	}
	return ToError(defaultClass, err)
}

// IsRetryable reports whether err has a retryable *Error in its chain.
func IsRetryable(err error) bool {
	typed, ok := errors.AsType[*Error](err)
	return ok && typed.Retryable
}

// Errors that several sources return.
var (
	ErrNothingSelected error = NewUsageError("", "nothing to export: set Job.Tables, Job.AllTables or Job.Query")
	ErrNoRowSecurity   error = NewUsageError("Job.RowSecurity", "Job.RowSecurity applies only to PostgreSQL")
)

// NewParamCountError reports SQL whose placeholders and parameters differ in number.
func NewParamCountError(placeholderCount, paramCount int) error {
	return NewUsageError("Job.Params", "the SQL has %d placeholders, but Job.Params has %d values",
		placeholderCount, paramCount)
}
