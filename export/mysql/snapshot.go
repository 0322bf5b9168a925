package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
)

// The servers cannot export a snapshot. Several connections have the same one only
// if no transaction commits while they start theirs, which is either verified
// afterwards by the binary log or enforced by a read lock.
//
// Starting a snapshot releases a connection's metadata locks. So all readers are new
// connections, and the first connection holds its locks until they have their own.

const (
	startSnapshot = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"

	sharedByBinaryLog = "by binary log position"
	sharedByReadLock  = "under a brief read lock"

	// maxSharedTables bounds the metadata locks and catalog queries for sharing.
	maxSharedTables = 256
)

// A candidate is a table that is worth reading on several connections.
type candidate struct {
	table *table
	// relations are the tables and views that its statement may read.
	relations []driver.TableName
	// lockObstacle is the reason why a read lock on relations would prove nothing, or "".
	lockObstacle string
}

// shareSnapshot sets s.secondaries, and isShared or serialReason of each table.
// It fails only if the session is unusable.
func (s *session) shareSnapshot(ctx context.Context) error {
	candidates, err := s.findCandidates()
	if err != nil || len(candidates) == 0 {
		return err
	}
	shared, err := s.joinReaders(ctx, candidates)
	if fatal := cmp.Or(context.Cause(ctx), s.primary.err); fatal != nil {
		return fatal
	}
	if err != nil {
		reason, _, _ := strings.Cut(err.Error(), "\n")
		s.request.Logger.Info("reading on one connection", "reason", reason)
		for _, c := range candidates {
			c.table.serialReason = "connections cannot share the snapshot: " + reason
		}
		return nil
	}
	for _, c := range candidates {
		c.table.serialReason = cmp.Or(c.lockObstacle, "only the largest tables share the snapshot")
	}
	for _, c := range shared {
		c.table.isShared = true
	}
	s.request.Logger.Info("shared the snapshot", "method", s.sharingMethod, "connections", 1+len(s.secondaries))
	return nil
}

// findCandidates returns the candidates, largest first, or nil if sharing would gain nothing.
func (s *session) findCandidates() (candidates []candidate, err error) {
	var tables []*table
	for _, t := range s.tables {
		t.serialReason = "the table is small"
		if s.request.MaxReaders == 1 {
			t.serialReason = "Job.Jobs is 1"
		} else if s.canUseSplitBy(t) || t.isInnoDB() && t.relation.size >= partSize/4 {
			tables = append(tables, t)
		}
	}
	getSize := func(t *table) int64 {
		if s.canUseSplitBy(t) {
			return max(t.relation.size, partSize*maxSplitByParts)
		}
		return t.relation.size
	}
	slices.SortStableFunc(tables, func(a, b *table) int { return cmp.Compare(getSize(b), getSize(a)) })
	for _, t := range tables[min(len(tables), maxSharedTables):] {
		t.serialReason = "only the largest tables share the snapshot"
	}
	tables = tables[:min(len(tables), maxSharedTables)]
	totalSize := int64(0)
	for _, t := range tables {
		totalSize += getSize(t)
	}
	if totalSize < 4*partSize {
		return nil, nil
	}
	if len(tables) == 1 && !s.canUseSplitBy(tables[0]) {
		if err := s.loadDefinitions(tables); err != nil {
			return nil, err
		}
		if key, _ := s.choosePrimaryKey(tables[0]); key == nil {
			return nil, nil
		}
	}
	for _, t := range tables {
		c, err := s.newCandidate(t)
		if err != nil {
			return nil, err
		}
		candidates = append(candidates, c)
	}
	return candidates, nil
}

func (s *session) newCandidate(t *table) (c candidate, err error) {
	c.table = t
	sql := newSQLText(t.selection.Where)
	if t.query != nil {
		sql = newSQLText(t.query.SQL)
	} else {
		c.relations = []driver.TableName{s.qualifyName(t.name)}
	}
	if t.query == nil && !strings.Contains(string(sql), "(") { // it has neither a subquery nor a function call
		return c, nil
	}
	references, err := s.findReferences(sql)
	if err != nil {
		return c, err
	}
	for _, name := range references {
		if s.isExcluded(name) {
			c.lockObstacle = "the SQL may read the excluded table " + name.String()
		} else if !slices.Contains(c.relations, name) {
			c.relations = append(c.relations, name)
		}
	}
	functions, err := s.primary.queryRows(
		"SELECT ROUTINE_NAME FROM information_schema.ROUTINES WHERE ROUTINE_TYPE <> 'PROCEDURE'")
	for _, function := range functions {
		if sql.mayReferTo(function.getValue(0)) {
			c.lockObstacle = "the stored function " + function.getValue(0) + " may read any table"
		}
	}
	return c, err
}

// checkServer reports whether the binary log can verify a snapshot, and fails if no method is reliable.
func (s *session) checkServer() (hasBinaryLog bool, err error) {
	if !s.primary.isDirect {
		return false, errors.New("a proxy interprets the protocol")
	}
	rows, err := s.primary.queryRows("SHOW VARIABLES WHERE Variable_name IN " +
		"('log_bin', 'log_slave_updates', 'wsrep_on', 'innodb_read_only', 'version', 'version_comment')")
	variables := map[string]string{}
	for _, row := range rows {
		variables[row.getValue(0)] = row.getValue(1)
	}
	product := variables["version"] + variables["version_comment"]
	switch {
	case err != nil:
		return false, err
	case variables["wsrep_on"] == "ON", variables["innodb_read_only"] != "OFF",
		regexp.MustCompile(`(?i)tidb|vitess|oceanbase|singlestore|dolt`).MatchString(product):
		return false, errors.New("other nodes may commit without taking this server's locks")
	}
	hasBinaryLog = s.primary.isMariaDB() && variables["log_bin"] == "ON"
	if !hasBinaryLog || variables["log_slave_updates"] == "ON" {
		return hasBinaryLog, nil
	}
	// Without log_slave_updates, replicated transactions do not advance the binary log position.
	rows, err = s.primary.queryRows("SHOW GLOBAL STATUS LIKE 'Slaves_running'")
	return len(rows) == 1 && rows[0].getValue(1) == "0", err
}

// joinReaders replaces s.primary and sets s.secondaries. It returns the candidates whose snapshot they share.
func (s *session) joinReaders(ctx context.Context, candidates []candidate) (shared []candidate, err error) {
	hasBinaryLog, err := s.checkServer()
	if err != nil {
		return nil, err
	}
	var readers []*connection
	defer func() {
		if err != nil {
			closeConnections(readers)
		}
	}()
	if hasBinaryLog {
		s.sharingMethod = sharedByBinaryLog
		if s.request.PlanOnly {
			return candidates, nil
		}
		readers, err = s.connectReaders(ctx, candidates)
		if err != nil {
			return nil, err
		}
		err = startAtSamePosition(ctx, readers)
		if err == nil {
			return candidates, s.promoteReaders(ctx, readers, candidates)
		}
		s.request.Logger.Info("cannot share the snapshot without a lock", "reason", err)
	}

	s.sharingMethod = sharedByReadLock
	lock, shared, err := s.prepareReadLock(ctx, candidates)
	if err != nil {
		return nil, err
	}
	defer lock.close()
	if s.request.PlanOnly {
		return shared, nil
	}
	if readers == nil {
		readers, err = s.connectReaders(ctx, shared)
		if err != nil {
			return nil, err
		}
	}
	if err := lock.startSnapshots(ctx, s.primary, readers); err != nil {
		return nil, err
	}
	return shared, s.promoteReaders(ctx, readers, shared)
}

// connectReaders opens at least two readers, for candidates that s.primary locks first.
func (s *session) connectReaders(ctx context.Context, candidates []candidate) ([]*connection, error) {
	if err := s.primary.lockReferences(listReferences(candidates)); err != nil {
		return nil, err
	}
	readers, err := s.openConnections(ctx, s.request.MaxReaders, func(c *connection) error {
		err := s.configureSession(c)
		for _, t := range s.tables { // the settings of every query apply to the entire job
			err = cmp.Or(err, s.applySettings(c, t))
		}
		return err
	})
	if len(readers) < 2 {
		closeConnections(readers)
		return nil, err
	}
	if err != nil {
		s.request.Logger.Info("reader cannot join", "reason", err)
	}
	return readers, nil
}

// listReferences returns the relations that the candidates' SQL names.
func listReferences(candidates []candidate) (names []driver.TableName) {
	for _, c := range candidates {
		if c.table.query != nil {
			names = append(names, c.relations...)
		} else {
			names = append(names, c.relations[1:]...)
		}
	}
	return names
}

// openConnections opens count connections to the primary's server concurrently.
// It returns those that succeeded, and the first error.
func (s *session) openConnections(
	ctx context.Context, count int, configure func(*connection) error,
) ([]*connection, error) {
	connections, errs := make([]*connection, count), make([]error, count)
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() {
			connections[i], errs[i] = s.openConnection(ctx, configure)
		})
	}
	group.Wait()
	return slices.DeleteFunc(connections, func(c *connection) bool { return c == nil }), cmp.Or(errs...)
}

func (s *session) openConnection(ctx context.Context, configure func(*connection) error) (*connection, error) {
	c, err := connect(ctx, s.config, s.request.Connections)
	if err != nil {
		return nil, err
	}
	defer c.interruptOnCancel(ctx)()
	err = c.loadSessionID()
	if err == nil && c.id.Server != s.primary.id.Server {
		err = fmt.Errorf("the address leads to both %s and %s", s.primary.id.Server, c.id.Server)
	}
	if err == nil {
		err = configure(c)
	}
	if err != nil {
		c.closeSocket()
		return nil, err
	}
	return c, nil
}

// interruptAllOnCancel is interruptOnCancel for several connections.
func interruptAllOnCancel(ctx context.Context, connections []*connection) (stop func() bool) {
	connections = slices.Clone(connections)
	return context.AfterFunc(ctx, func() {
		for _, c := range connections {
			_ = c.socket.Close()
		}
	})
}

// queryAll runs the same statements on all connections at once, and returns the rows of all.
func queryAll(connections []*connection, statements ...string) (allRows []textRow, firstErr error) {
	for _, c := range connections {
		for _, sql := range statements {
			c.queueQuery(sql)
		}
		_ = c.flushCommands() // a failure is returned again below
	}
	for _, c := range connections {
		for range statements {
			rows, err := c.readTextRows()
			allRows, firstErr = append(allRows, rows...), cmp.Or(firstErr, err)
		}
	}
	return allRows, firstErr
}

// startAtSamePosition starts snapshots until MariaDB reports the same binary log
// position for all. That covers only logged transactions, so InnoDB's redo log
// must not advance meanwhile either.
func startAtSamePosition(ctx context.Context, readers []*connection) error {
	defer interruptAllOnCancel(ctx, readers)()
	const maxAttempts = 20
	const showRedoPosition = "SHOW GLOBAL STATUS LIKE 'Innodb_lsn_current'"
	for range maxAttempts {
		redoPositions, err := queryAll(readers, showRedoPosition, startSnapshot, showRedoPosition)
		if err != nil {
			return err
		}
		if len(redoPositions) != 2*len(readers) {
			return errors.New("the server does not report its redo log position")
		}
		var positions []textRow
		if areAllEqual(redoPositions) {
			// The server formats these variables in a shared buffer, so the readers take turns.
			for _, c := range readers {
				rows, err := c.queryRows("SHOW SESSION STATUS LIKE 'Binlog_snapshot_%'")
				if err != nil {
					return err
				}
				positions = append(positions, slices.Concat(rows...))
			}
			if len(positions[0]) == 4 && positions[0][1] != "" && areAllEqual(positions) {
				return nil
			}
		}
		time.Sleep(time.Millisecond)
	}
	return fmt.Errorf("transactions were written during each of %d attempts", maxAttempts)
}

func areAllEqual(rows []textRow) bool {
	return len(slices.CompactFunc(slices.Clone(rows), slices.Equal)) == 1
}

// promoteReaders gives readers their metadata locks, and then replaces s.primary with the first of them.
func (s *session) promoteReaders(ctx context.Context, readers []*connection, shared []candidate) error {
	defer interruptAllOnCancel(ctx, readers)()
	var names []driver.TableName
	for _, c := range shared {
		if c.table.query == nil {
			names = append(names, c.relations[0])
		}
	}
	errs := make([]error, len(readers))
	var group sync.WaitGroup
	for i, c := range readers {
		group.Go(func() {
			// A queued ALTER blocks these locks until the export ends, and the server detects no deadlock.
			err := c.executeStatements("SET lock_wait_timeout = 1")
			if err == nil && i == 0 {
				err = s.lockAllTables(c)
			} else if err == nil {
				err = c.lockMetadata(names)
			}
			if err == nil {
				err = c.lockReferences(listReferences(shared))
			}
			errs[i] = cmp.Or(err, c.executeStatements(s.buildRequiredSettings()))
		})
	}
	group.Wait()
	if errs[0] != nil {
		return fmt.Errorf("a reader cannot lock the tables: %w", errs[0])
	}
	s.primary.close()
	s.primary = readers[0]
	for i, c := range readers[1:] {
		if err := errs[i+1]; err != nil {
			s.request.Logger.Info("reader cannot join", "reason", err)
			c.close()
		} else {
			s.secondaries = append(s.secondaries, c)
		}
	}
	return nil
}
