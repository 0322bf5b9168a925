package objectstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/storage"
)

// errTimeout is the cause of a request's context when its own timeout expires.
var errTimeout = errors.New("the request timed out")

// A requestError has a short message, and the SDK's error in its chain.
type requestError struct {
	message string
	cause   error
}

func (e *requestError) Error() string { return e.message }
func (e *requestError) Unwrap() error { return e.cause }

// annotateError classifies the error of a request that used ctx. err may be nil.
func (s *store) annotateError(ctx context.Context, verb, name string, err error) error {
	if err == nil {
		return nil
	}
	prefix := fmt.Sprintf("cannot %s %s%s: ", verb, s.urlPrefix, name)
	var failure Failure
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errTimeout):
		// The SDK's error matches a context's, which would be taken for the caller's cancellation.
		err = cause
		failure = Failure{Code: driver.CodeConnection, Hint: "check the network; " + s.service.EndpointHint}
	case cause != nil:
		return fmt.Errorf("%s%w", prefix, cause)
	default:
		failure = s.describeError(err)
	}
	cause := &requestError{message: prefix + cmp.Or(failure.Message, err.Error())}
	if !storage.IsNotExist(err) { // a missing credentials file is not a missing object
		cause.cause = err
	}
	return driver.NewDestinationError(failure.Code, "%w", cause).WithHint("%s", failure.Hint)
}

// describeError completes the backend's description with what all services share.
func (s *store) describeError(err error) Failure {
	failure := s.backend.DescribeError(err)
	if failure.Code == "" && failure.Status == 0 {
		if urlError, ok := errors.AsType[*url.Error](err); ok {
			failure.Message = urlError.Err.Error() // the URL may hold a signature
		}
		_, isNetworkError := errors.AsType[net.Error](err)
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			failure.Code = driver.CodeTLS
		} else if isNetworkError || errors.Is(err, io.ErrUnexpectedEOF) {
			failure.Code = driver.CodeConnection
		}
	}
	failure.Code = cmp.Or(failure.Code, getCodeForStatus(failure.Status))
	switch {
	case failure.Hint != "":
	case failure.Code == driver.CodeAuthentication:
		failure.Hint = s.service.CredentialsHint
	case failure.Code == driver.CodeConnection:
		failure.Hint = "check the network; " + s.service.EndpointHint
	case failure.Code == driver.CodeNotFound && !failure.IsMissing:
		failure.Hint = "create the " + s.service.BucketTerm + " first, or " + s.service.EndpointHint
	}
	return failure
}

func getCodeForStatus(status int) driver.Code {
	switch {
	case status == http.StatusUnauthorized:
		return driver.CodeAuthentication
	case status == http.StatusForbidden:
		return driver.CodePermission
	case status == http.StatusNotFound:
		return driver.CodeNotFound
	case status == http.StatusNotImplemented:
		return driver.CodeUnsupported
	case status == http.StatusInsufficientStorage:
		return driver.CodeNoSpace
	case IsTransientStatus(status):
		return driver.CodeUnavailable
	}
	return driver.CodeUnknown
}

// IsTransientStatus reports whether a request that got an HTTP status may succeed if it is repeated.
func IsTransientStatus(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

func (s *store) isMissing(err error) bool {
	return err != nil && s.backend.DescribeError(err).IsMissing
}

func (s *store) newNotExistError(verb, name string) error {
	return &fs.PathError{Op: verb, Path: s.urlPrefix + name, Err: fs.ErrNotExist}
}

// annotateConditionError is annotateError for a request with a condition.
func (s *store) annotateConditionError(
	ctx context.Context, verb, name string, condition storage.Condition, err error,
) error {
	if err == nil || condition == (storage.Condition{}) {
		return s.annotateError(ctx, verb, name, err)
	}
	failure := s.backend.DescribeError(err)
	isConflict := failure.Status == http.StatusPreconditionFailed || failure.Status == http.StatusConflict
	switch {
	case isConflict, failure.IsMissing && condition.IfMatch != "":
		return fmt.Errorf("cannot %s %s%s: %w", verb, s.urlPrefix, name, storage.ErrConditionFailed)
	case failure.Status == http.StatusNotImplemented:
		return fmt.Errorf("cannot %s %s%s with a condition: %w", verb, s.urlPrefix, name, errors.ErrUnsupported)
	}
	return s.annotateError(ctx, verb, name, err)
}
