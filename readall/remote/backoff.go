package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"
)

const (
	maxRetries        = 4
	initialRetryDelay = 50 * time.Millisecond
)

// A backoff delays the retries of one request exponentially, with jitter.
type backoff struct{ retries int }

// waitForRetry sleeps and returns nil if cause is retryable, and otherwise returns
// the final error.
func (b *backoff) waitForRetry(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if b.retries == maxRetries || !isTransient(cause) {
		return cause
	}
	delay := initialRetryDelay << b.retries
	b.retries++
	select {
	case <-time.After(delay/2 + rand.N(delay)):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func isTransient(err error) bool {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Code == http.StatusRequestTimeout || status.Code == http.StatusTooManyRequests ||
			status.Code >= http.StatusInternalServerError && status.Code != http.StatusNotImplemented
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return false
	}
	return !errors.Is(err, ErrChanged) && !errors.Is(err, ErrRangesUnsupported) && !errors.Is(err, errBadRange)
}
