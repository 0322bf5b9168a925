package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export/internal/driver"
)

// readLockTimeout is when the server revokes a read lock, counted from its request.
// The remainder of 100 ms is a margin for scheduling. Only tests change it.
var readLockTimeout = 80 * time.Millisecond

// maxReadLocks bounds the connections that a read lock needs.
const maxReadLocks = 8

// A readLock blocks the writers of some relations while the readers start their snapshots.
//
// Each relation is locked by its own connection. If one connection held a lock while it
// waited for another, the server could resolve the deadlock by aborting a writer.
type readLock struct {
	relations   []driver.TableName
	connections []*connection
}

// prepareReadLock opens the connections for the largest candidates, and returns those. It takes no lock.
func (s *session) prepareReadLock(ctx context.Context, candidates []candidate) (*readLock, []candidate, error) {
	if s.request.NoReadLock {
		return nil, nil, errors.New("the read lock is forbidden by Job.NoReadLock")
	}
	lock := new(readLock)
	var covered []candidate
	for _, c := range candidates {
		relations := slices.Clone(lock.relations)
		for _, name := range c.relations {
			if !slices.Contains(relations, name) {
				relations = append(relations, name)
			}
		}
		if c.lockObstacle == "" && len(c.relations) > 0 && len(relations) <= maxReadLocks {
			lock.relations, covered = relations, append(covered, c)
		}
	}
	if len(covered) == 0 {
		tooMany := fmt.Sprintf("the SQL does not name from 1 to %d tables", maxReadLocks)
		return nil, nil, errors.New(cmp.Or(candidates[0].lockObstacle, tooMany))
	}
	// Locking a table that does not exist tests the privilege without blocking anybody.
	missing := driver.TableName{Schema: lock.relations[0].Schema, Name: "millrace privilege test"}
	var err error
	lock.connections, err = s.openConnections(ctx, len(lock.relations), func(c *connection) error {
		// InnoDB waits for open transactions only with the first two settings. The timeouts are a fallback.
		err := c.executeStatements("SET autocommit = 0, innodb_table_locks = 1, "+
			"lock_wait_timeout = 1, innodb_lock_wait_timeout = 1, wait_timeout = 30", buildLockStatement(missing))
		if hasErrorNumber(err, proto.ER_DBACCESS_DENIED_ERROR) {
			return errors.New("the user lacks the LOCK TABLES privilege")
		}
		if hasErrorNumber(err, proto.ER_NO_SUCH_TABLE) || isSelectDenied(err) {
			return nil
		}
		return err
	})
	if err != nil {
		lock.close()
		return nil, nil, err
	}
	return lock, covered, nil
}

func buildLockStatement(name driver.TableName) string {
	return "LOCK TABLES " + quoteTable(name) + " READ"
}

func (l *readLock) close() {
	for _, c := range l.connections {
		c.closeSocket()
	}
}

// startSnapshots starts the readers' snapshots under the lock. watchdog is an idle connection.
func (l *readLock) startSnapshots(ctx context.Context, watchdog *connection, readers []*connection) error {
	defer interruptAllOnCancel(ctx, slices.Concat(l.connections, readers))()
	if err := checkLatency(watchdog); err != nil {
		return err
	}
	// The server enforces the timeout, so it also holds if this process is suspended.
	watchdog.queueQuery(fmt.Sprintf("DO SLEEP(%f)", readLockTimeout.Seconds()))
	for _, c := range l.connections {
		watchdog.queueQuery(fmt.Sprint("KILL ", c.id.Number))
	}
	if err := watchdog.flushCommands(); err != nil {
		return err
	}
	for i, c := range l.connections {
		c.queueQuery(buildLockStatement(l.relations[i]))
		_ = c.flushCommands() // a failure is returned again below
	}
	var err error
	for _, c := range l.connections {
		_, lockErr := c.readTextRows()
		err = cmp.Or(err, lockErr)
	}
	if err == nil {
		_, err = queryAll(readers, startSnapshot)
	}
	// A successful UNLOCK proves that the lock had not been revoked.
	_, unlockErr := queryAll(l.connections, "UNLOCK TABLES")
	err = cmp.Or(err, unlockErr)
	l.close()
	var interrupter sync.WaitGroup
	isIdle := make(chan struct{})
	if err == nil {
		// This only ends the sleep early. It is repeated, since it has no effect before the sleep starts.
		killStatement := fmt.Sprint("KILL QUERY ", watchdog.id.Number)
		interrupter.Go(func() { repeatStatement(readers[0], killStatement, isIdle) })
	}
	for range 1 + len(l.connections) {
		_, _ = watchdog.readTextRows() // KILL fails for a connection that has closed
	}
	close(isIdle)
	interrupter.Wait()
	if driver.IsRetryable(err) || hasErrorNumber(err, proto.ER_QUERY_INTERRUPTED) {
		return fmt.Errorf("the read lock was not acquired and released within %v", readLockTimeout)
	}
	return err
}

// repeatStatement executes sql periodically until it fails or stop is closed.
func repeatStatement(c *connection, sql string, stop <-chan struct{}) {
	const interval = 20 * time.Millisecond
	for c.executeStatements(sql) == nil {
		select {
		case <-stop:
			return
		case <-time.After(interval):
		}
	}
}

// checkLatency avoids a lock that would expire, since it is held for two round trips.
func checkLatency(c *connection) error {
	var roundTrip time.Duration
	for range 3 {
		start := time.Now()
		if err := c.executeStatements("DO 0"); err != nil {
			return err
		}
		roundTrip = time.Since(start)
		if roundTrip < readLockTimeout*3/8 {
			return nil
		}
	}
	return fmt.Errorf("a round trip of %v is too long for the read lock", roundTrip.Round(time.Millisecond))
}
