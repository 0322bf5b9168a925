package postgres

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
)

// joinLockTimeout bounds a worker's wait for the locks of a batch. The leader already
// holds them, so a wait means that an ALTER is queued until the session ends.
const joinLockTimeout = "100ms"

var errDifferentSession = errors.New("the connection has another role or snapshot than the first")

// A readBatch is a set of tables that are read together.
type readBatch struct {
	tables []int
	// locks are the statements with which a worker locks the tables.
	locks []statement
	// hasValueRanges is set if any of the tables is split by Selection.SplitBy.
	hasValueRanges bool
}

// A worker is a reader other than the leader. Its fields belong to its join while that is pending.
type worker struct {
	// connection is nil until it shares the snapshot.
	connection *connection
	// batch is the batch whose locks connection holds.
	batch *readBatch
	// joinDone is closed when the pending join ends with joinErr. It is nil if none is pending.
	joinDone chan struct{}
	joinErr  error
	// isDisabled is set if the first login failed, so that it is not repeated for
	// each batch, or if the worker failed in a scan that cannot be resumed.
	isDisabled, hasLoggedIn bool
}

// A workerPool has the connections that share a session's snapshot.
//
// A join continues in the background if the other readers finish its batch first.
// Its statements may be queued in a pooler that has no free server. If the
// connection were dropped, the pooler would later run them for a client that is gone,
// and would have to discard the server connection with the open transaction.
type workerPool struct {
	source   *source
	snapshot *snapshot
	request  *driver.Request
	workers  []worker // by reader index; the first is unused

	// loginContext ends when the pool starts to close, and joinContext at most cleanupTimeout later.
	loginContext, joinContext context.Context
	cancelLogins, cancelJoins context.CancelFunc
}

func newWorkerPool(source *source, snapshot *snapshot, request *driver.Request) *workerPool {
	p := &workerPool{source: source, snapshot: snapshot, request: request, workers: make([]worker, request.MaxReaders)}
	p.loginContext, p.cancelLogins = context.WithCancel(context.Background())
	p.joinContext, p.cancelJoins = context.WithCancel(context.Background())
	return p
}

// withWorker calls read with a connection that shares the snapshot and holds the
// locks of batch. It returns nil without that call if the reader cannot join: the
// role has no connection left, a pooler has no server, or an ALTER is queued.
func (p *workerPool) withWorker(ctx context.Context, reader int, batch *readBatch, read func(*connection) error) error {
	w := &p.workers[reader]
	for w.joinDone != nil || w.batch != batch {
		if w.joinDone == nil {
			if w.isDisabled {
				return nil
			}
			p.startJoin(w, batch)
		}
		select {
		case <-ctx.Done():
			p.request.Logger.Info("reader did not join the snapshot before the others finished", "reader", reader)
			return nil
		case <-w.joinDone:
			w.joinDone = nil
		}
		if w.joinErr != nil {
			p.request.Logger.Info("reader could not join the snapshot", "reader", reader, "error", w.joinErr)
			return nil //nolint:nilerr // the other readers take over its work
		}
	}
	err := read(w.connection)
	if err != nil { // the transaction has failed, so a retry needs a new one
		w.disconnect()
		// The engine resumes a scan by skipping a row count, but a value range has no repeatable row order.
		w.isDisabled = batch.hasValueRanges
	}
	return err
}

// releaseLocks makes each worker release the locks of its batch, after its pending join if it has one.
// It does not block, because that join may be queued in a pooler. The release counts as a pending join.
func (p *workerPool) releaseLocks() {
	for i := range p.workers {
		w := &p.workers[i]
		if w.joinDone == nil && w.batch == nil {
			continue
		}
		previousDone, done := w.joinDone, make(chan struct{})
		w.joinDone = done
		go func() {
			defer close(done)
			if previousDone != nil {
				<-previousDone
			}
			w.batch, w.joinErr = nil, nil
			if w.connection == nil {
				return
			}
			if _, err := w.connection.runPipeline(p.joinContext, []statement{releaseBatchLocks}); err != nil {
				w.disconnect()
			}
		}()
	}
}

func (p *workerPool) startJoin(w *worker, batch *readBatch) {
	done := make(chan struct{})
	w.joinDone = done
	go func() {
		defer close(done)
		if w.joinErr = p.joinBatch(w, batch); w.joinErr != nil {
			w.disconnect()
		}
	}()
}

// joinBatch connects w if necessary, and takes the locks of batch.
func (p *workerPool) joinBatch(w *worker, batch *readBatch) (err error) {
	setup := []statement{releaseBatchLocks}
	isNew := w.connection == nil
	if isNew {
		if w.connection, err = p.source.openConnection(p.loginContext, p.request.Connections); err != nil {
			w.isDisabled = !w.hasLoggedIn
			return err
		}
		w.hasLoggedIn, w.connection.rollbackSQL = true, "ROLLBACK"
		setup = p.buildSetup(w.connection)
	}
	statements := slices.Concat(setup, []statement{setLocal("lock_timeout", joinLockTimeout)}, batch.locks,
		[]statement{setLocal("lock_timeout", importLockTimeout), beginScanSavepoint})
	results, err := w.connection.runPipeline(p.joinContext, statements)
	if err != nil {
		return err
	}
	if isNew {
		actual, expected := parseSettings(results[len(setup)-2]), p.snapshot.settings
		if actual.user != expected.user || actual.snapshotID != expected.snapshotID {
			return errDifferentSession
		}
		w.connection.activity.SetID(actual.sessionID)
	}
	w.batch = batch
	return nil
}

// buildSetup returns the statements that import the snapshot. The last but one is selectSettings.
func (p *workerPool) buildSetup(c *connection) []statement {
	setup := slices.Concat([]statement{beginRepeatableRead}, importSnapshot(p.snapshot.exportedName),
		c.setClientEncoding(), scanSettings)
	for _, name := range sharedSettingNames {
		setup = append(setup, setConfig(name, p.snapshot.settings.values[name]))
	}
	return append(setup, selectSettings(), beginBatchSavepoint)
}

func (w *worker) disconnect() {
	if w.connection != nil {
		w.connection.close()
	}
	w.connection, w.batch = nil, nil
}

// closeWith closes the workers concurrently with closeLeader, which frees a pooler's server for a pending join.
func (p *workerPool) closeWith(closeLeader func()) {
	p.cancelLogins()
	defer p.cancelJoins()
	defer time.AfterFunc(cleanupTimeout, p.cancelJoins).Stop()
	var group sync.WaitGroup
	for i := range p.workers {
		w := &p.workers[i]
		group.Go(func() {
			if w.joinDone != nil {
				<-w.joinDone
			}
			w.disconnect()
		})
	}
	closeLeader()
	group.Wait()
}
