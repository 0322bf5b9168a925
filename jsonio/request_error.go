package jsonio

import (
	"encoding"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"reflect"
	"time"
)

// The limits on client-supplied text that an error repeats.
const (
	maxPointerLength = 256
	maxHeaderLength  = 80
)

func quoteTruncated(text string, maxLength int) string { return fmt.Sprintf("%.*q", maxLength, text) }

func newRequestProblem(status int, detail string, cause error) *Problem {
	return &Problem{Status: status, Detail: "request body: " + detail, Err: cause}
}

func newTooLargeProblem(limit int64) *Problem {
	err := newTooLargeError(limit)
	return newRequestProblem(http.StatusRequestEntityTooLarge, err.Error(), err)
}

// convertReadError converts an error from reading or decompressing the body. It
// omits the error's text, which may contain the server's address.
func convertReadError(err error, limit int64) *Problem {
	if maxBytesError, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return newTooLargeProblem(maxBytesError.Limit)
	}
	if errors.Is(err, ErrTooLarge) {
		return newTooLargeProblem(limit)
	}
	return newRequestProblem(http.StatusBadRequest, "incomplete, or does not match its Content-Encoding", err)
}

// convertDecodeError converts an error from json/v2 to a Problem that names no Go
// type. It returns err itself if the destination type is at fault.
func (c *decodeConfig) convertDecodeError(err error) error {
	detail := "invalid value"
	var pointer jsontext.Pointer
	if semanticError, ok := errors.AsType[*jsonv2.SemanticError](err); ok {
		// With custom unmarshalers, the Go type does not determine which input is valid.
		if !c.hasUnmarshalers && isTypeDefinitionError(semanticError) {
			return err
		}
		detail, pointer = c.describeSemanticError(semanticError), semanticError.JSONPointer
	} else if syntaxError, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		detail, pointer = describeSyntaxError(syntaxError), syntaxError.JSONPointer
	}
	for len(pointer) > maxPointerLength {
		pointer = pointer.Parent()
	}
	problem := newRequestProblem(http.StatusBadRequest, detail, err)
	if custom, ok := errors.AsType[*Problem](err); ok { // from an unmarshal method
		*problem = *custom
		problem.Err = err
		if problem.Status == 0 {
			problem.Status = http.StatusBadRequest
		}
		pointer += jsontext.Pointer(custom.Pointer)
	}
	problem.Pointer = string(pointer)
	return problem
}

func describeSyntaxError(err *jsontext.SyntacticError) string {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return "unexpected end of JSON input"
	}
	return fmt.Sprintf("invalid JSON near byte %d: %v", err.ByteOffset, err.Err)
}

// isTypeDefinitionError reports whether no input could be decoded into err.GoType.
func isTypeDefinitionError(err *jsonv2.SemanticError) bool {
	t := err.GoType
	if t == nil || t.Kind() != reflect.Interface && hasUnmarshalMethod(t) {
		return false
	}
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return true
	case reflect.Interface:
		return t.NumMethod() > 0
	case reflect.Struct: // fails for an invalid tag, or if no field is exported
		return jsonv2.Unmarshal([]byte("{}"), reflect.New(t).Interface(), strictRules...) != nil
	}
	return false
}

func (c *decodeConfig) describeSemanticError(err *jsonv2.SemanticError) string {
	if errors.Is(err, jsonv2.ErrUnknownName) {
		return "unknown member"
	}
	expected := describeJSONType(err.GoType)
	if expected == "" || c.hasUnmarshalers {
		return "invalid value"
	}
	if err.Err == nil && isMatchingScalar(err.JSONKind, err.GoType) {
		expected += ", quoted as a string" // only the "string" tag option rejects a matching scalar
	}
	return "invalid value: expected " + expected
}

func isMatchingScalar(kind jsontext.Kind, t reflect.Type) bool {
	if t.Kind() == reflect.Bool {
		return kind == jsontext.KindTrue || kind == jsontext.KindFalse
	}
	return kind == jsontext.KindNumber && reflect.Int <= t.Kind() && t.Kind() <= reflect.Float64
}

// describeJSONType describes the JSON values that decode into t, or returns "" if they are unknown.
func describeJSONType(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[time.Time]():
		return "an RFC 3339 timestamp"
	case t == reflect.TypeFor[json.Number]():
		return "a number"
	case t == nil || implements[json.Unmarshaler](t) || implements[jsonv2.UnmarshalerFrom](t):
		return ""
	case implements[encoding.TextUnmarshaler](t):
		return "a string in the required format"
	}
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string"
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		maximum := int64(math.MaxInt64) >> (64 - t.Bits())
		return fmt.Sprintf("an integer from %d to %d", -maximum-1, maximum)
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		return fmt.Sprintf("an integer from 0 to %d", uint64(math.MaxUint64)>>(64-t.Bits()))
	case reflect.Float32, reflect.Float64:
		return fmt.Sprintf("a number in the %d-bit floating-point range", t.Bits())
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Array:
		return fmt.Sprintf("an array of length %d", t.Len())
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return "a base64 string"
		}
		return "an array"
	}
	return ""
}
