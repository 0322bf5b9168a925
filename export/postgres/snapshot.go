package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/export/internal/driver"
)

var (
	beginRepeatableRead = newStatement("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
	beginDefault        = newStatement("BEGIN READ ONLY")
)

// Planning a statement also locks the table's indexes until the transaction ends,
// and those of a few thousand tables would fill the server's lock table. So a
// session with several tables keeps only the tables' own locks, and has two
// savepoints. Locks that follow the outer one last for a batch of tables, and those
// that follow the inner one for a single statement.
var (
	beginBatchSavepoint = newStatement("SAVEPOINT millrace_batch")
	releaseBatchLocks   = newStatement("ROLLBACK TO millrace_batch")
	endBatchSavepoint   = newStatement("RELEASE millrace_batch")
	beginScanSavepoint  = newStatement("SAVEPOINT millrace_scan")
	releaseScanLocks    = newStatement("ROLLBACK TO millrace_scan")
)

// A snapshot is the transaction on a session's first connection, the leader, which workers can join.
type snapshot struct {
	leader   *connection
	timeZone string
	// isNested is set if the owner of a borrowed connection had begun a transaction.
	isNested bool
	// isSerializable selects the session's default isolation level, which is SERIALIZABLE.
	isSerializable bool
	settings       *settings
	// hasSavepoints is set once the leader is inside the batch and scan savepoints.
	hasSavepoints bool
	// hasBatchLocks is set if the leader holds locks that follow the batch savepoint.
	hasBatchLocks bool
	// exportedName is the name by which other connections import the snapshot, or "" until they need it.
	exportedName string
}

func newSnapshot(leader *connection, timeZone string) (*snapshot, error) {
	if leader.conn.IsBusy() || leader.conn.TxStatus() == 'E' {
		return nil, driver.NewUsageError("Job.Source", "the connection is busy, or in a failed transaction")
	}
	return &snapshot{leader: leader, timeZone: timeZone, isNested: leader.conn.TxStatus() != 'I'}, nil
}

// begin starts the transaction, and runs beforeSnapshot before any statement that
// takes the snapshot. In the same round trip it runs statements, and returns their results.
func (s *snapshot) begin(ctx context.Context, beforeSnapshot, statements []statement) ([]*pgconn.Result, error) {
	setup := []statement{beginRepeatableRead}
	s.leader.rollbackSQL = "ROLLBACK"
	if s.isSerializable {
		setup = []statement{beginDefault}
	} else if s.isNested {
		setup = []statement{newStatement("SAVEPOINT millrace"), setLocal("transaction_read_only", "on")}
		s.leader.rollbackSQL = "ROLLBACK TO millrace; RELEASE millrace"
	}
	setup = slices.Concat(setup, s.leader.setClientEncoding(), beforeSnapshot)
	if s.leader.searchPath != "" {
		setup = append(setup, setConfig("search_path", s.leader.searchPath))
	}
	if s.timeZone != "" {
		setup = append(setup, setConfig("TimeZone", s.timeZone))
	}
	settingsIndex := len(setup)
	setup = slices.Concat(setup, []statement{selectSettings()}, scanSettings)
	results, err := s.leader.run(ctx, slices.Concat(setup, statements)...)
	if err != nil {
		return nil, err
	}
	s.settings = parseSettings(results[settingsIndex])
	s.leader.activity.SetID(s.settings.sessionID)
	return results[len(setup):], nil
}

// rollback ends a transaction that is not nested, so that begin can start another.
func (s *snapshot) rollback(ctx context.Context) error {
	s.hasSavepoints = false
	_, err := s.leader.run(ctx, newStatement("ROLLBACK"))
	return err
}

// withScanLocks returns statements, followed by the release of their locks if the session has savepoints.
func (s *snapshot) withScanLocks(statements ...statement) []statement {
	if s.hasSavepoints {
		return append(slices.Clip(statements), releaseScanLocks)
	}
	return statements
}

// prepareBatch exports the snapshot if needsExport is set, and replaces the
// leader's batch locks with those that probes take. It usually needs no round trip.
func (s *snapshot) prepareBatch(ctx context.Context, needsExport bool, probes []statement) error {
	var statements []statement
	needsExport = needsExport && s.exportedName == ""
	if needsExport {
		statements = append(statements, newStatement("SELECT pg_catalog.pg_export_snapshot()"))
	}
	exportIndex := 0
	if s.hasSavepoints && (needsExport || s.hasBatchLocks || len(probes) > 0) {
		// A snapshot cannot be exported inside a savepoint.
		before := []statement{releaseBatchLocks, endBatchSavepoint}
		statements = slices.Concat(before, statements, []statement{beginBatchSavepoint}, probes)
		statements = append(statements, beginScanSavepoint)
		exportIndex, s.hasBatchLocks = len(before), len(probes) > 0
	} else { // without savepoints, the locks last until the transaction ends
		statements = append(statements, probes...)
	}
	results, err := s.leader.run(ctx, statements...)
	if err == nil && needsExport {
		s.exportedName = string(results[exportIndex].Rows[0][0])
	}
	return err
}

// importLockTimeout bounds the lock waits of a connection that imports a snapshot.
// A wait behind a queued ALTER would never end: the ALTER waits for the snapshot's
// exporter, and the server cannot see that the exporter waits for the importer.
const importLockTimeout = "2s"

func importSnapshot(name string) []statement {
	return []statement{
		newStatement("SET TRANSACTION SNAPSHOT " + driver.QuoteName(name, "'")),
		setLocal("lock_timeout", importLockTimeout),
	}
}
