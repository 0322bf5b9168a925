package storage

import (
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"errors"
	"log/slog"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
)

const (
	// leaseTTL is how long a lease must stay unchanged before another job may replace
	// it. Each job measures it on its own clock, so clocks need not agree.
	leaseTTL = 30 * time.Second
	// leaseValidity is how long its owner relies on a lease, from the start of the
	// last successful write. The rest of leaseTTL lets requests in flight end.
	leaseValidity = 25 * time.Second

	leaseRenewInterval  = 5 * time.Second
	leasePollInterval   = 250 * time.Millisecond
	leaseRequestTimeout = 10 * time.Second
	leaseAcquireTimeout = 2 * time.Minute
)

var errLeaseReleased = errors.New("the lock was released")

// A leaseRecord is the content of a lease's file.
type leaseRecord struct {
	// ID identifies one acquisition.
	ID    string     `json:"id"`
	Owner leaseOwner `json:"owner"`
	// Sequence gives each write its own ETag.
	Sequence int64 `json:"sequence"`
	// Expires is by the owner's clock, and is used only in messages.
	Expires time.Time `json:"expires"`
}

// A lease is a [Lock] in a store with conditional writes: a file that is created
// only if there is none, and that its owner keeps rewriting.
type lease struct {
	store  Store
	name   string
	logger *slog.Logger

	ctx     context.Context
	cancel  context.CancelCauseFunc
	stopped chan struct{} // closed when renewUntilDone has returned

	// These belong to renewUntilDone while it runs.
	record   leaseRecord
	etag     string // "" before the file exists
	deadline time.Time
}

// noLock is the Lock of a store without conditional writes.
type noLock struct{}

func (noLock) GetContext() context.Context { return context.Background() }
func (noLock) Release()                    {}

func acquireLease(ctx context.Context, store Store, name string, logger *slog.Logger) (Lock, error) {
	l := &lease{store: store, name: name, logger: logger, record: leaseRecord{ID: rand.Text(), Owner: getLeaseOwner()}}
	err := l.waitAndWrite(ctx)
	if errors.Is(err, errors.ErrUnsupported) {
		logger.Info("continuing without a lock, because the store has no conditional writes", "name", name)
		return noLock{}, nil
	} else if err != nil {
		return nil, err
	}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	l.stopped = make(chan struct{})
	go l.renewUntilDone()
	return l, nil
}

// waitAndWrite creates the lease, or replaces one that is abandoned.
func (l *lease) waitAndWrite(ctx context.Context) error {
	var current leaseRecord
	var currentETag string
	var unchangedSince time.Time
	for start := time.Now(); ; {
		if l.etag == currentETag { // there is no lease, or one that may be replaced
			err := l.write(ctx)
			// A slow write leaves no time for a renewal, so it is repeated.
			if err == nil && time.Until(l.deadline) > 2*leaseRenewInterval {
				return nil
			}
			if err != nil && !errors.Is(err, ErrConditionFailed) {
				return err
			}
		}
		record, etag, err := l.read(ctx)
		if err != nil {
			return err
		}
		if etag != currentETag {
			unchangedSince = time.Now()
		}
		isNewOwner := currentETag == "" || record.ID != current.ID
		current, currentETag = record, etag
		switch {
		case etag == "", record.ID == l.record.ID: // released, or written by a request whose response was lost
			l.etag = etag
		case time.Since(unchangedSince) >= leaseTTL, record.Owner.isDead():
			l.logger.Info("taking over an abandoned lock", "name", l.name, "owner", record.Owner.String())
			l.etag = etag
		case isNewOwner:
			l.logger.Info("waiting for a lock", "name", l.name, "owner", record.Owner.String())
		}
		if time.Since(start) >= leaseAcquireTimeout {
			return l.newTimeoutError(current)
		}
		if !waitForDelay(ctx, leasePollInterval) {
			return context.Cause(ctx)
		}
	}
}

func (l *lease) newTimeoutError(current leaseRecord) error {
	expiry := "an unknown time"
	if !current.Expires.IsZero() {
		expiry = current.Expires.UTC().Format(time.RFC3339)
	}
	return driver.NewDestinationError(driver.CodeLocked,
		"cannot acquire the lock %s within %s: it is held by %s until %s, unless renewed",
		l.name, leaseAcquireTimeout, current.Owner, expiry).
		WithHint("wait for that job to end; if no job is running, delete the lock")
}

// read returns the stored lease and its ETag, which is "" if there is none.
func (l *lease) read(ctx context.Context) (record leaseRecord, etag string, err error) {
	data, info, err := ReadFile(ctx, l.store, l.name)
	if IsNotExist(err) {
		return record, "", nil
	} else if err != nil {
		return record, "", err
	}
	if json.Unmarshal(data, &record) != nil {
		record = leaseRecord{} // a lease in another format expires like any other
	}
	return record, info.ETag, nil
}

// write replaces the version l.etag, and extends l.deadline.
func (l *lease) write(ctx context.Context) error {
	start := time.Now()
	l.record.Sequence++
	l.record.Expires = start.Add(leaseTTL).UTC()
	data, err := json.Marshal(l.record)
	if err != nil {
		return err
	}
	info, err := l.store.Put(ctx, l.name, data, Condition{IfAbsent: l.etag == "", IfMatch: l.etag})
	if errors.Is(err, errors.ErrUnsupported) && l.etag != "" { // the store has only IfAbsent
		info, err = l.store.Put(ctx, l.name, data, Condition{})
	}
	if errors.Is(err, ErrConditionFailed) {
		// A client that repeats a write whose response was lost conflicts with itself.
		stored, etag, _ := l.read(ctx)
		if stored.ID == l.record.ID && stored.Sequence == l.record.Sequence {
			info.ETag, err = etag, nil
		}
	}
	if err == nil {
		l.etag, l.deadline = info.ETag, start.Add(leaseValidity)
	}
	return err
}

// reloadETag follows a failed condition, which does not prove a takeover: an earlier
// write may have succeeded without a response, and servers report transient conflicts.
func (l *lease) reloadETag(ctx context.Context) error {
	record, etag, err := l.read(ctx)
	switch {
	case err != nil:
		return err
	case record.ID == l.record.ID:
		l.etag = etag
		return nil
	case etag == "":
		err = driver.NewDestinationError(driver.CodeLocked, "the lock %s was deleted by another process", l.name)
	default:
		err = driver.NewDestinationError(driver.CodeLocked, "the lock %s was taken over by %s", l.name, record.Owner)
	}
	l.cancel(err)
	l.deadline = time.Time{}
	return err
}

func (l *lease) renewUntilDone() {
	defer close(l.stopped)
	// A timer ends the context even if a request to the store does not return.
	expiryTimer := time.AfterFunc(time.Until(l.deadline), func() {
		l.cancel(driver.NewDestinationError(driver.CodeLocked,
			"the lock %s expired, because it could not be renewed for %s", l.name, leaseValidity))
	})
	defer expiryTimer.Stop()
	for delay := leaseRenewInterval; waitForDelay(l.ctx, delay); {
		err := l.renew()
		if err == nil {
			expiryTimer.Reset(time.Until(l.deadline))
			delay = leaseRenewInterval
		} else if l.ctx.Err() == nil {
			l.logger.Info("retrying the renewal of a lock", "name", l.name, "error", err)
			delay = time.Second
		}
	}
}

func (l *lease) renew() error {
	ctx, cancel := context.WithTimeout(l.ctx, leaseRequestTimeout)
	defer cancel()
	err := l.write(ctx)
	if errors.Is(err, ErrConditionFailed) {
		return errors.Join(err, l.reloadETag(ctx))
	}
	return err
}

func (l *lease) GetContext() context.Context { return l.ctx }

// Release deletes the lease only before its deadline, because some servers ignore
// the condition of a deletion. A lease that it does not delete expires.
func (l *lease) Release() {
	l.cancel(errLeaseReleased)
	<-l.stopped
	timeout := min(leaseRequestTimeout, time.Until(l.deadline))
	if timeout <= 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	err := l.store.Delete(ctx, l.name, Condition{IfMatch: l.etag})
	if errors.Is(err, ErrConditionFailed) && l.reloadETag(ctx) == nil {
		err = l.store.Delete(ctx, l.name, Condition{IfMatch: l.etag})
	}
	if errors.Is(err, errors.ErrUnsupported) && l.reloadETag(ctx) == nil {
		err = l.store.Delete(ctx, l.name, Condition{})
	}
	if err != nil {
		l.logger.Info("cannot delete a lock; it will expire", "name", l.name, "error", err)
	}
	l.deadline = time.Time{}
}

// waitForDelay returns false if ctx ends first.
func waitForDelay(ctx context.Context, delay time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(delay):
		return true
	}
}
