package remote

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// ErrChanged is the error, wrapped, for an object that was replaced while it
// was being read. Reading it again gives the new version.
var ErrChanged = errors.New("the object changed during the download")

// ErrRangesUnsupported is the error, wrapped, for a [ReaderAt] whose server
// ignores range requests or sends no strong ETag.
var ErrRangesUnsupported = errors.New("the server does not support range requests with a strong ETag")

var errBadRange = errors.New("the response does not match the requested range")

// A StatusError is the error, wrapped, for an unsuccessful HTTP status. It omits the
// response body, in which S3 repeats the signature.
type StatusError struct {
	// Code is the HTTP status, such as 403.
	Code int
}

// Error returns the status code and its standard text.
func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("status %d %s", e.Code, http.StatusText(e.Code)))
}

var secretPattern = regexp.MustCompile(`\?[^\s"]+|//[^\s"/]*@`)

// annotateError adds the object's URL to err, and redacts queries and passwords.
func (o *object) annotateError(err error) error {
	for {
		e, ok := err.(*url.Error) //nolint:errorlint // Only an outer layer can be dropped.
		if !ok {
			break
		}
		err = e.Err
	}
	// A custom transport may quote the URL, and net/http quotes an invalid redirect.
	message := secretPattern.ReplaceAllStringFunc(err.Error(), func(s string) string {
		if s[0] == '?' {
			return "?..."
		}
		return "//"
	})
	if strings.Contains(o.url.RawQuery, "=") {
		message = strings.ReplaceAll(message, o.url.RawQuery, "...")
	}
	if message != err.Error() {
		err = &redactedError{text: message, cause: err}
	}
	public := url.URL{Scheme: o.url.Scheme, Host: o.url.Host, Path: o.url.Path}
	return fmt.Errorf("get %s: %w", &public, err)
}

// A redactedError supports errors.Is, but cannot be unwrapped to its cause, which
// contains a secret.
type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string        { return e.text }
func (e *redactedError) Is(target error) bool { return errors.Is(e.cause, target) }
