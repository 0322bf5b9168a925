package wire

import (
	"errors"

	"github.com/millrace/millrace/internal/sizelimit"
)

// These errors are returned wrapped, so test for them with [errors.Is].
// Truncated input is [io.ErrUnexpectedEOF].
var (
	// ErrTooLarge reports a length that exceeds its prefix or a limit. It is the
	// same value as the ErrTooLarge of every other package in this module.
	ErrTooLarge = sizelimit.ErrTooLarge
	// ErrTrailing reports input that a Parser did not consume.
	ErrTrailing = errors.New("unread bytes")
	// ErrOverflow reports an integer outside the range of its encoding: a varint
	// past 64 bits or its bound, or a value that does not fit in 24 bits.
	ErrOverflow = errors.New("integer overflow")
	// ErrMalformed reports input with a wrong constant or an impossible length.
	ErrMalformed = errors.New("malformed input")
)

// A fieldError names the struct field where encoding or decoding failed.
type fieldError struct {
	name  string
	cause error
}

func (e *fieldError) Error() string { return "field " + e.name + ": " + e.cause.Error() }
func (e *fieldError) Unwrap() error { return e.cause }

// annotateField adds a field's name to err, unless an inner field has done so.
func annotateField(err error, name string) error {
	if _, ok := err.(*fieldError); ok { //nolint:errorlint // A fieldError is always outermost here.
		return err
	}
	return &fieldError{name: name, cause: err}
}
