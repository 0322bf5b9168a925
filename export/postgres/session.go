package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/millrace/millrace/export/internal/driver"
)

// A session implements driver.Session. It coordinates the snapshot, the planner and the workers.
type session struct {
	request    *driver.Request
	snapshot   *snapshot
	planner    *planner
	workers    *workerPool
	queries    []*query
	resolution *resolution
	// tables are the locked relations, followed by the queries.
	tables []*table
	// plans is the latest result of Plan, by table index.
	plans map[int]*scanPlan
	// batch is the latest result of prepareBatch.
	batch *readBatch
	// systemID caches the result of getSystemID.
	systemID *string
	// fingerprints caches what GetFingerprints has computed for plans. It is nil until then.
	fingerprints *fingerprintCache
}

// openSession opens a session for request, or for a shard if that is not nil.
func openSession(ctx context.Context, source *source, request *driver.Request, shard *shard) (*session, error) {
	queries, err := parseQueries(request)
	if err != nil {
		return nil, err
	}
	leader, err := source.openConnection(ctx, request.Connections)
	if err != nil {
		return nil, annotateError(err)
	}
	isOpen := false
	defer func() { // also after a panic in a callback
		if !isOpen {
			leader.close()
		}
	}()

	s := &session{request: request, queries: queries}
	if s.snapshot, err = newSnapshot(leader, request.TimeZone); err != nil {
		return nil, err
	}
	if shard != nil {
		err = s.importShardSnapshot(ctx, shard)
	} else {
		err = s.takeSnapshot(ctx)
	}
	if err != nil {
		return nil, addPermissionHint(annotateError(err), request)
	}
	if err := s.checkRowSecurity(request.AllTables || shard != nil && shard.AllTables); err != nil {
		return nil, err
	}
	for _, notice := range s.resolution.notices {
		request.Notice(notice)
	}
	s.planner = newPlanner(s.snapshot, request, shard, source.isSingleConnection)
	s.workers = newWorkerPool(source, s.snapshot, request)
	isOpen = true
	return s, nil
}

// checkRowSecurity reports the tables that row security filters, unless the
// request accepts that: as an error if isFatal is set, and otherwise as a notice.
func (s *session) checkRowSecurity(isFatal bool) error {
	var names []string
	for _, t := range s.tables {
		if t.hasRowSecurity && !s.request.RowSecurity {
			names = append(names, t.name.String())
		}
	}
	if len(names) == 0 {
		return nil
	}
	message := fmt.Sprintf("row security may hide rows of %s from role %q",
		driver.SummarizeNames(names), s.snapshot.settings.user)
	if isFatal {
		return withOption(driver.NewSourceError(driver.CodeRowSecurity, "%s", message), "Job.RowSecurity").
			WithHint("export as a role with BYPASSRLS, or accept only the visible rows with Job.RowSecurity")
	}
	s.request.Notice(message + "; only the visible rows are exported")
	return nil
}

func (s *session) GetTables() []driver.TableName {
	names := make([]driver.TableName, len(s.tables))
	for i, t := range s.tables {
		names[i] = t.name
	}
	return names
}

func (s *session) GetSchemas() []string { return s.resolution.schemas }

func (s *session) GetSnapshot() string {
	if !s.snapshot.settings.hasStableSnapshot() {
		return "" // in a READ COMMITTED transaction, each statement takes its own
	}
	return s.snapshot.settings.snapshotID
}

func (s *session) Plan(ctx context.Context, firstTable int) ([]*driver.Plan, error) {
	plans, err := s.planner.planTables(ctx, getNextBatch(s.tables[firstTable:]))
	if err != nil {
		return nil, annotateError(detectRename(err))
	}
	s.plans, s.fingerprints = map[int]*scanPlan{}, nil
	results := make([]*driver.Plan, len(plans))
	for i, plan := range plans {
		s.plans[firstTable+i], results[i] = plan, s.planner.describePlan(plan)
	}
	return results, nil
}

func (s *session) PrepareRead(ctx context.Context, tables []int, readerCount int) (driver.ReadFunc, error) {
	buildScan := func(claimed driver.Scan) scan { return s.plans[claimed.Table].buildScan(claimed.Split) }
	return s.prepareScans(ctx, tables, readerCount, buildScan)
}

// prepareScans returns the function that runs the result of buildScan for each claim on the given tables.
func (s *session) prepareScans(
	ctx context.Context, tables []int, readerCount int, buildScan func(driver.Scan) scan,
) (driver.ReadFunc, error) {
	if readerCount > 1 {
		if err := s.prepareBatch(ctx, tables); err != nil {
			return nil, annotateError(detectRename(err))
		}
	}
	batch := s.batch
	scans := stream{
		buildScan:  buildScan,
		afterScan:  s.snapshot.withScanLocks(),
		notice:     s.request.Notice,
		windowSize: getWindowSize(s.snapshot.leader.minRoundTrip),
	}
	return func(ctx context.Context, reader int, queue driver.Queue) error {
		if reader == 0 {
			return scans.readScans(ctx, s.snapshot.leader, queue)
		}
		return s.workers.withWorker(ctx, reader, batch, func(c *connection) error {
			return scans.readScans(ctx, c, queue)
		})
	}, nil
}

// prepareBatch exports the snapshot, and sets batch to the locks that workers need for the given tables.
func (s *session) prepareBatch(ctx context.Context, tables []int) error {
	if s.batch != nil && slices.Equal(s.batch.tables, tables) {
		return nil
	}
	var probes, locks []statement
	var lockable []string
	hasValueRanges := false
	for _, index := range tables {
		plan := s.plans[index]
		hasValueRanges = hasValueRanges || plan.valueRanges != nil
		switch {
		case !plan.isSingleStatement():
			probes = append(probes, plan.buildProbes()...)
		case plan.isLockable():
			lockable = append(lockable, plan.getFrom())
		default:
			locks = append(locks, lockByParsing(plan.name))
		}
	}
	if len(lockable) > 0 {
		locks = append(locks, lockTables(lockable...))
	}
	if s.snapshot.hasBatchLocks {
		// The leader is about to release its index locks. If an idle worker kept one,
		// a REINDEX could wait for that worker, and the leader's next probe for the REINDEX.
		s.workers.releaseLocks()
	}
	// The readers of one table wait for each other, so each must hold the locks on its indexes from the start.
	s.batch = &readBatch{tables: slices.Clone(tables), locks: append(locks, probes...), hasValueRanges: hasValueRanges}
	return s.snapshot.prepareBatch(ctx, true, probes)
}

func (s *session) Close() { s.workers.closeWith(s.snapshot.leader.close) }
