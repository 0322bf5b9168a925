package export

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
)

// A watchdog distinguishes a slow query from a stopped server or a dead connection. All
// are silent, but a stopped server does not answer a new connection, and the
// session of a dead connection is not running while the export waits for it.
type watchdog struct {
	hasProgressed atomic.Bool
	stop          func()

	server      driver.Pinger
	connections *driver.ConnectionRegistry
	// suspects are the waits whose sessions were inactive at the last ping. One
	// ping proves nothing, since the reply may have been in transit.
	suspects []driver.Wait
}

func startWatchdog(
	ctx context.Context, source Source, connections *driver.ConnectionRegistry, fail context.CancelCauseFunc,
) *watchdog {
	server, ok := source.(driver.Pinger)
	w := &watchdog{stop: func() {}, server: server, connections: connections}
	if !ok {
		return w
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	w.stop = func() {
		cancel()
		<-stopped
	}
	go func() {
		defer close(stopped)
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(driver.StallTimeout):
			}
			if w.hasProgressed.Swap(false) {
				continue
			}
			if err := w.checkServer(ctx); err != nil && ctx.Err() == nil && !w.hasProgressed.Load() {
				fail(err)
			}
		}
	}()
	return w
}

func (w *watchdog) checkServer(ctx context.Context) error {
	waits := w.connections.ListWaits()
	sessions := make([]driver.SessionID, len(waits))
	for i, wait := range waits {
		sessions[i] = wait.ID
	}
	deadline := time.Now().Add(driver.StallTimeout)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	inactive := w.server.Ping(ctx, sessions)
	if !time.Now().Before(deadline) {
		return driver.NewSourceError(CodeConnection,
			"the server stopped answering: no response for %v, even on a new connection", 2*driver.StallTimeout).
			WithHint("check the server and the network")
	}
	previous := w.suspects
	w.suspects = slices.DeleteFunc(waits, func(wait driver.Wait) bool {
		return !wait.IsPending() || !slices.Contains(inactive, wait.ID)
	})
	if slices.ContainsFunc(w.suspects, func(wait driver.Wait) bool { return slices.Contains(previous, wait) }) {
		return driver.NewSourceError(CodeConnection, "the connection stalled: it received nothing for %v, although "+
			"the server accepts new connections and is not running a statement for it", driver.StallTimeout).
			WithHint("check any proxy or firewall between millrace and the server")
	}
	return nil
}
