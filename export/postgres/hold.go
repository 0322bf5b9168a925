package postgres

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
)

// maxHoldDuration is just below the maximum of idle_in_transaction_session_timeout.
const maxHoldDuration = 24 * 24 * time.Hour

// A Selection is the tables of a [Snapshot]. Its fields are as in [export.Job].
type Selection struct {
	Tables, ExcludeTables, Schemas []string
	AllTables                      bool
}

// A Snapshot is a consistent snapshot of some tables, held open for shards to export.
type Snapshot struct {
	session  *session
	token    string
	deadline time.Time
}

// Hold is [HoldSelection] for one table. The snapshot ends after timeout at the latest.
func Hold(ctx context.Context, url, table string, timeout time.Duration) (*Snapshot, error) {
	if timeout <= 0 || timeout > maxHoldDuration {
		return nil, driver.NewUsageError("",
			"the time to hold a snapshot must be positive and at most 24 days, not %v", timeout)
	}
	return holdSelection(ctx, url, Selection{Tables: []string{table}}, timeout)
}

// HoldSelection locks the selected tables against TRUNCATE and ALTER, and keeps a
// snapshot of them open until Close, or for 24 days. For a shorter limit, pass a
// context with a deadline to [Snapshot.Wait].
func HoldSelection(ctx context.Context, url string, selection Selection) (*Snapshot, error) {
	return holdSelection(ctx, url, selection, maxHoldDuration)
}

func holdSelection(ctx context.Context, url string, selection Selection, timeout time.Duration) (*Snapshot, error) {
	switch {
	case selection.AllTables == (len(selection.Tables) > 0):
		return nil, driver.NewUsageError("Job.Tables", "a snapshot needs either Job.Tables or Job.AllTables")
	case len(selection.Schemas) > 0 && !selection.AllTables:
		return nil, driver.NewUsageError("Job.Schemas", "Job.Schemas needs Job.AllTables")
	}
	request := &driver.Request{
		Tables: selection.Tables, ExcludeTables: selection.ExcludeTables,
		AllTables: selection.AllTables, Schemas: selection.Schemas,
		Select: selectEverything, MaxReaders: 1, PlanOnly: true,
		RowSecurity: true, // each shard checks that for its own role
		Notice:      func(string) {}, Logger: slog.New(slog.DiscardHandler),
	}
	s, err := openSession(ctx, newURLSource(url), request, nil)
	if err != nil {
		return nil, err
	}
	held := &Snapshot{session: s}
	if held.token, err = s.createToken(ctx); err == nil {
		err = held.setDeadline(ctx, time.Now().Add(timeout))
	}
	if err != nil {
		s.Close()
		return nil, annotateError(err)
	}
	return held, nil
}

func selectEverything(tables []driver.TableName, _ func(int) ([]string, error)) ([]driver.Selection, error) {
	if len(tables) == 0 {
		return nil, driver.NewSourceError(driver.CodeNotFound, "the selection has no tables").
			WithHint("check the database, Job.Schemas and Job.ExcludeTables")
	}
	return make([]driver.Selection, len(tables)), nil
}

// createToken plans all tables, and exports the snapshot.
func (s *session) createToken(ctx context.Context) (string, error) {
	result := token{
		Version: tokenVersion, AllTables: s.request.AllTables, Schemas: s.GetSchemas(),
		IsMultiTable: s.request.AllTables || len(s.request.Tables) > 1 || hasPattern(s.request.Tables),
	}
	for len(result.Tables) < len(s.tables) {
		plans, err := s.planner.planTables(ctx, getNextBatch(s.tables[len(result.Tables):]))
		if err != nil {
			return "", detectRename(err)
		}
		for _, plan := range plans {
			result.Tables = append(result.Tables, newTokenTable(plan))
		}
	}
	if err := s.snapshot.prepareBatch(ctx, true, nil); err != nil {
		return "", err
	}
	result.Snapshot = s.snapshot.exportedName
	return result.encodeText()
}

func newTokenTable(plan *scanPlan) tokenTable {
	entry := tokenTable{
		OID: parseOID(plan.oid), IsOnly: plan.isOnly,
		HasExcluded: plan.hasExcludedDescendant, HasRanges: plan.serialReason == "",
	}
	for _, oid := range slices.Sorted(maps.Keys(plan.omitted)) {
		entry.Omitted = append(entry.Omitted, parseOID(oid))
	}
	for _, leaf := range plan.leaves {
		entry.Leaves = append(entry.Leaves, [3]int64{int64(parseOID(leaf.oid)), leaf.heapSize, leaf.toastSize})
	}
	return entry
}

// setDeadline makes the server enforce deadline too, in case this process hangs.
func (s *Snapshot) setDeadline(ctx context.Context, deadline time.Time) error {
	s.deadline = deadline
	timeout := strconv.FormatInt((max(0, time.Until(deadline)) + cleanupTimeout).Milliseconds(), 10)
	_, err := s.session.snapshot.leader.run(ctx, setLocal("idle_in_transaction_session_timeout", timeout))
	return err
}

// Token identifies the snapshot, its tables, and their partitions and page ranges, for [Shard].
func (s *Snapshot) Token() string { return s.token }

// Wait returns nil when the snapshot's time limit expires or ctx ends, and an error
// if the snapshot is lost before that. A deadline of ctx becomes the time limit.
func (s *Snapshot) Wait(ctx context.Context) (err error) {
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(s.deadline) {
		err = s.setDeadline(ctx, deadline)
	}
	ctx, cancel := context.WithDeadline(ctx, s.deadline)
	defer cancel()
	for err == nil {
		_, err = s.session.snapshot.leader.conn.ReceiveMessage(ctx)
	}
	if ctx.Err() != nil {
		return nil
	}
	return annotateError(err)
}

// Close releases the snapshot. Shards that have started can still finish.
func (s *Snapshot) Close() { s.session.Close() }
