package export

import (
	"context"
	"sync/atomic"

	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pipeline"
	"github.com/millrace/millrace/internal/version"
)

// A session is a job with its source open.
type session struct {
	*job
	source   driver.Session
	names    []TableName
	rules    []tableRules // for each of names
	watchdog *watchdog
	limiter  *rateLimiter
	// isReading is set while rows are read, and hasRead once the server may have evaluated any.
	isReading atomic.Bool
	hasRead   bool
	// previous has the tables of the manifest that this run replaces.
	previous map[TableName]*dataset.Table
}

// withSession opens the job's source for the duration of use. request has the
// fields that depend on the operation. If the context ends, the error is its
// cause, instead of whatever error that produced in a driver.
func (j *job) withSession(
	parent context.Context, request driver.Request, use func(context.Context, *session) error,
) error {
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	s := &session{job: j, limiter: newRateLimiter(j.MaxRate)}
	s.completeRequest(&request)
	s.watchdog = startWatchdog(ctx, j.Source, request.Connections, cancel)
	defer s.close()
	err := s.open(ctx, &request)
	if err == nil {
		err = use(ctx, s)
	}
	// A pending commit must be reported even if a signal arrived as well.
	if err != nil && ctx.Err() != nil && driver.ToError(ErrSource, err).Code != CodeCommitPending {
		return context.Cause(ctx)
	}
	return s.redactError(err)
}

func (s *session) completeRequest(request *driver.Request) {
	request.Tables, request.ExcludeTables = s.Tables, s.ExcludeTables
	request.AllTables, request.Schemas = s.AllTables, s.Schemas
	request.Queries, request.Select = s.queries, s.selectTables
	request.TimeZone, request.RowSecurity = s.TimeZone, s.RowSecurity
	request.Requirements = s.Format.GetRequirements()
	request.MaxReaders, request.NoReadLock = s.Jobs, s.NoReadLock
	request.NeedsEstimate = request.NeedsEstimate || s.Progress != nil
	request.Notice, request.Logger = s.notifyFromSource, s.Logger
	request.Connections = new(driver.ConnectionRegistry)
}

func (s *session) open(ctx context.Context, request *driver.Request) error {
	source, err := s.Source.Open(ctx, request)
	if err != nil {
		return driver.Classify(ErrSource, err)
	}
	s.source, s.names = source, source.GetTables()
	s.Logger.Info("opened snapshot", "snapshot", source.GetSnapshot(), "tables", len(s.names))
	return nil
}

func (j *job) newNoTablesError() error {
	if j.FailOnEmpty {
		return driver.NewError(ErrEmpty, CodeEmpty, "no rows: the job selects no tables, and Job.FailOnEmpty is set")
	}
	if len(j.ExcludeTables) > 0 {
		return driver.NewSourceError(CodeNotFound, "no tables remain after Job.ExcludeTables")
	}
	return driver.NewSourceError(CodeNotFound, "Job.AllTables found no tables").
		WithHint("check the database, Job.Schemas and the user's grants")
}

// close may be called early, to release the database's locks.
func (s *session) close() {
	s.watchdog.stop()
	if s.source != nil {
		s.source.Close()
		s.source = nil
	}
}

// getErrorName returns the name that errors attach to a table: none if the job has only one.
func (s *session) getErrorName(index int) TableName {
	if s.isMultiTable {
		return s.names[index]
	}
	return TableName{}
}

// retryJob calls attempt until it succeeds, or its failure cannot or may not be retried.
func (j *job) retryJob(ctx context.Context, attempt func() (canRetry bool, err error)) error {
	for retry := 1; ; retry++ {
		canRetry, err := attempt()
		if !canRetry || retry > j.Retries || !IsRetryable(err) {
			return err
		}
		j.Logger.Info("retrying the job", "retry", retry, "max_retries", j.Retries, "error", err)
		if err := pipeline.WaitForRetry(ctx, retry); err != nil {
			return err
		}
	}
}

// newManifest returns a manifest without tables and files.
func (s *session) newManifest() *dataset.Manifest {
	manifest := &dataset.Manifest{
		MillraceVersion: version.Get(),
		Started:         dataset.FormatTime(s.started),
		Snapshot:        s.source.GetSnapshot(),
		TimeZone:        s.TimeZone,
		Selection:       s.recordSelection(),
	}
	if locator, ok := s.Source.(driver.Locator); ok {
		manifest.Source = locator.GetLocation()
	}
	return manifest
}

// checkNotEmpty enforces FailOnEmpty for the job as a whole.
func (j *job) checkNotEmpty(rowCount int64) error {
	if j.FailOnEmpty && rowCount == 0 {
		return driver.NewError(ErrEmpty, CodeEmpty, "no rows in any table, and Job.FailOnEmpty is set")
	}
	return nil
}

// getEmptyError returns the error for a single table without rows, or nil if that is allowed.
func (j *job) getEmptyError() error {
	if j.FailOnEmpty && !j.AllTables {
		return driver.NewError(ErrEmpty, CodeEmpty, "no rows, and Job.FailOnEmpty is set")
	}
	return nil
}
