package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/millrace/millrace/export"
)

// The exit codes, which docs/command.md documents. A signal's is exitSignal plus its number.
const (
	exitOther = iota + 1
	exitUsage
	exitSource
	exitDestination
	exitValue
	exitEmpty
	exitTimeout
	exitSchema
	exitDifferent

	exitSignal = 128
)

// errDifferent is the outcome of a verification that found a difference.
var errDifferent = errors.New("verification failed")

var errorClasses = []struct {
	err      error
	name     string
	exitCode int
}{
	{export.ErrValue, "value", exitValue},
	{export.ErrEmpty, "empty", exitEmpty},
	{export.ErrSchema, "schema", exitSchema},
	{export.ErrUsage, "usage", exitUsage},
	{export.ErrSource, "source", exitSource},
	{export.ErrDestination, "destination", exitDestination},
	{errDifferent, "difference", exitDifferent},
}

// A usageError is an invalid command line or configuration file. Its text already names flags.
type usageError struct{ error }

func newUsageError(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func newOutputError(err error) error {
	return &export.Error{Class: export.ErrDestination, Code: export.CodeUnknown, Err: err}
}

func isErrorType[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

// A failure describes an error in the report and in the JSON log.
type failure struct {
	Class     string      `json:"class"`
	Code      export.Code `json:"code"`
	Message   string      `json:"message"`
	Hint      string      `json:"hint,omitempty"`
	Option    string      `json:"option,omitempty"`
	Table     string      `json:"table,omitempty"`
	Retryable bool        `json:"retryable"`

	exitCode int
}

func classifyError(err error) *failure {
	f := &failure{Class: "other", Code: export.CodeUnknown, exitCode: exitOther}
	if isErrorType[usageError](err) {
		f.Class, f.Code, f.exitCode = "usage", export.CodeInvalidOption, exitUsage
		f.Message = redactPasswords(err.Error())
		return f
	}
	f.Message, f.Hint, _ = strings.Cut(formatMessage(err.Error()), "\nhint: ")
	if typed, ok := errors.AsType[*export.Error](err); ok {
		f.Code, f.Table, f.Retryable = typed.Code, typed.Table.String(), typed.Retryable
		if t, _ := findTranslation(typed.Option); strings.HasPrefix(t.text, "--") {
			f.Option = t.text
		}
	}
	if interruption, ok := errors.AsType[interruptionError](err); ok {
		f.Class, f.exitCode = interruption.getClass()
		f.Retryable = true
		return f
	}
	for _, class := range errorClasses {
		if errors.Is(err, class.err) {
			f.Class, f.exitCode = class.name, class.exitCode
			break
		}
	}
	return f
}
