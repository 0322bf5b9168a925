package gcs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"time"

	"cloud.google.com/go/auth"
	"google.golang.org/api/googleapi"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/objectstore"
)

const maxAttempts = 6

// firstRetryDelay doubles with each attempt. Tests shorten it.
var firstRetryDelay = 500 * time.Millisecond

// sendWithRetries repeats a request after transient failures, which the JSON API client does not.
func sendWithRetries[T any](ctx context.Context, send func() (T, error)) (T, error) {
	for attempt, delay := 1, firstRetryDelay; ; attempt, delay = attempt+1, 2*delay {
		result, err := send()
		if err == nil || attempt == maxAttempts || !isTransient(err) {
			return result, err
		}
		select {
		case <-ctx.Done():
			return result, err
		case <-time.After(delay/2 + rand.N(delay/2)):
		}
	}
}

func isTransient(err error) bool {
	if response, ok := errors.AsType[*googleapi.Error](err); ok {
		return objectstore.IsTransientStatus(response.Code)
	}
	if tokenError, ok := errors.AsType[*auth.Error](err); ok {
		return tokenError.Temporary()
	}
	_, isNetworkError := errors.AsType[net.Error](err)
	return isNetworkError || errors.Is(err, io.ErrUnexpectedEOF)
}

func (b *backend) isMissing(err error) bool { return err != nil && b.DescribeError(err).IsMissing }

func (b *backend) DescribeError(err error) objectstore.Failure {
	if tokenError, ok := errors.AsType[*auth.Error](err); ok && !tokenError.Temporary() {
		return objectstore.Failure{Code: driver.CodeAuthentication, Message: tokenError.Error()}
	}
	response, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return objectstore.Failure{}
	}
	message := cmp.Or(response.Message, http.StatusText(response.Code))
	failure := objectstore.Failure{Status: response.Code, Message: message}
	switch response.Code {
	case http.StatusNotFound: // only the text tells a missing bucket from a missing object
		failure.IsMissing = !strings.Contains(response.Message+response.Body, "bucket does not exist")
	case http.StatusForbidden:
		failure.Hint = "an export needs roles/storage.objectUser on the output and on the prefix " + stagingPrefix
	}
	return failure
}
