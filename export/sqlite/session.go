package sqlite

import (
	"context"
	"fmt"
	"strconv"
	"time"

	lib "modernc.org/sqlite/lib"

	"github.com/millrace/millrace/export/internal/driver"
)

// lockTimeout is how long an export waits for a writer's exclusive lock. Tests shorten it.
var lockTimeout = 30 * time.Second

const (
	// lockPollInterval is the busy timeout of one attempt, after which the context is checked.
	lockPollInterval = 50 * time.Millisecond
	// lockNoticeDelay is the wait after which the user is told about the lock.
	lockNoticeDelay = 2 * time.Second
)

// A session is one read transaction on each of its connections, all on the same snapshot.
type session struct {
	request *driver.Request
	// leader is connections[0], which also runs all catalog queries.
	leader      *connection
	connections []*connection
	fileSize    int64
	isUTF8      bool
	// tables are the selected tables followed by the queries.
	tables []*table
	// plans has the latest batch of Plan, by table index.
	plans map[int]*scanPlan
}

// beginSnapshot starts the readers' transactions. With a write-ahead log they
// could see different states. So each follower reads the file's data version before
// the leader begins, and is kept only if that is unchanged after it has begun too.
func (s *session) beginSnapshot(ctx context.Context, name string) (err error) {
	s.leader, err = openReadOnly(name, lockPollInterval)
	if err != nil {
		return err
	}
	s.connections = []*connection{s.leader}
	if err := checkImmutable(s.leader); err != nil {
		return err
	}
	followers, err := s.beginLeader(ctx, name)
	if err != nil {
		return addOpenHint(err, s.leader.getPath())
	}
	for _, follower := range followers {
		version, err := follower.beginTransaction()
		if err == nil && version == follower.dataVersion {
			s.connections = append(s.connections, follower.connection)
			continue
		}
		follower.close()
		reason := "a writer committed while it started"
		if err != nil {
			reason = err.Error()
		}
		s.request.Logger.Info("a connection could not join the snapshot", "reason", reason)
	}

	rows, err := s.leader.queryRows(
		"SELECT page_count * page_size, encoding FROM pragma_page_count, pragma_page_size, pragma_encoding")
	if err != nil {
		return err
	}
	s.isUTF8 = rows[0][1] == "UTF-8"
	s.fileSize, err = strconv.ParseInt(rows[0][0], 10, 64)
	return err
}

// A follower is a connection with the data version that it saw before the leader began.
type follower struct {
	*connection
	dataVersion int64
}

// beginLeader starts the leader's transaction, waiting up to lockTimeout. It
// returns the followers that were opened just before.
func (s *session) beginLeader(ctx context.Context, name string) ([]follower, error) {
	start, hasNotified := time.Now(), false
	for {
		followers, openError := s.openFollowers(name)
		_, err := s.leader.beginTransaction()
		if err == nil {
			if openError != nil {
				s.request.Logger.Info("a connection could not join the snapshot", "reason", openError)
			}
			return followers, nil
		}
		for _, follower := range followers {
			follower.close()
		}
		switch elapsed := time.Since(start); {
		case !hasPrimaryCode(err, lib.SQLITE_BUSY) || ctx.Err() != nil:
			return nil, err
		case elapsed > lockTimeout:
			return nil, fmt.Errorf("lock timeout of %v exceeded: %w", lockTimeout, err)
		case elapsed > lockNoticeDelay && !hasNotified:
			hasNotified = true
			s.request.Notice(fmt.Sprintf("another program has locked the database; waiting up to %v", lockTimeout))
		}
	}
}

// openFollowers opens the additional connections, up to the first that fails.
func (s *session) openFollowers(name string) (followers []follower, err error) {
	for range s.request.MaxReaders - 1 {
		c, err := openReadOnly(name, 0)
		if err != nil {
			return followers, err
		}
		version, _, err := c.queryInteger("PRAGMA data_version")
		if err != nil {
			c.close()
			return followers, err
		}
		followers = append(followers, follower{connection: c, dataVersion: version})
	}
	return followers, nil
}

// beginTransaction takes the read lock. dataVersion changes when another connection commits.
func (c *connection) beginTransaction() (dataVersion int64, err error) {
	if _, err := c.queryRows("BEGIN"); err != nil {
		return 0, err
	}
	dataVersion, _, err = c.queryInteger("PRAGMA data_version")
	if err != nil {
		_, _ = c.queryRows("ROLLBACK") // so that the next attempt can begin
	}
	return dataVersion, err
}

// GetTables implements driver.Session.
func (s *session) GetTables() []driver.TableName {
	names := make([]driver.TableName, len(s.tables))
	for i, t := range s.tables {
		names[i].Name = t.name
	}
	return names
}

// GetSchemas implements driver.Session.
func (s *session) GetSchemas() []string { return []string{""} }

// GetSnapshot implements driver.Session.
func (s *session) GetSnapshot() string { return "" }

// Close implements driver.Session.
func (s *session) Close() {
	for _, c := range s.connections {
		c.close()
	}
}
