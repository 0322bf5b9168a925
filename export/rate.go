package export

import (
	"context"
	"sync"
	"time"
)

// A rateLimiter delays the readers so that together they average at most bytesPerSecond.
type rateLimiter struct {
	bytesPerSecond int64 // 0 for no limit

	mu sync.Mutex
	// paidUntil is when the bytes received so far will have been within the rate.
	paidUntil time.Time
}

// maxBurst is how much idle time a rateLimiter credits to later batches.
const maxBurst = 100 * time.Millisecond

func newRateLimiter(bytesPerSecond int64) *rateLimiter {
	return &rateLimiter{bytesPerSecond: bytesPerSecond, paidUntil: time.Now()}
}

// waitForBytes blocks until size more bytes are within the rate.
func (l *rateLimiter) waitForBytes(ctx context.Context, size int) error {
	if l.bytesPerSecond == 0 {
		return nil
	}
	l.mu.Lock()
	if earliest := time.Now().Add(-maxBurst); l.paidUntil.Before(earliest) {
		l.paidUntil = earliest
	}
	l.paidUntil = l.paidUntil.Add(time.Duration(float64(size) / float64(l.bytesPerSecond) * float64(time.Second)))
	delay := time.Until(l.paidUntil)
	l.mu.Unlock()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(delay):
		return nil
	}
}
