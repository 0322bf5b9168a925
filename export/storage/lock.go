package storage

import (
	"context"
	"log/slog"
)

// A Lock excludes other jobs from an output.
type Lock interface {
	// GetContext returns a context that ends, with a cause, before another job can
	// acquire the lock. It is independent of the context that acquired the lock.
	GetContext() context.Context
	// Release gives up the lock. It returns in bounded time.
	Release()
}

// A Locker is a [Store] with locks of its own, which end with their process.
type Locker interface {
	// Lock blocks until it has acquired the lock that protects the file name.
	Lock(ctx context.Context, name string) (Lock, error)
}

// AcquireLock acquires the lock that protects the file name: the store's own if
// it is a [Locker], and otherwise a lease.
func AcquireLock(ctx context.Context, store Store, name string, logger *slog.Logger) (Lock, error) {
	if locker, ok := store.(Locker); ok {
		return locker.Lock(ctx, name)
	}
	return acquireLease(ctx, store, name+".lock", logger)
}
