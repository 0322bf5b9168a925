package export

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/internal/driver"
)

// The defaults of [SyncOptions].
const (
	DefaultSplitSize     = 128 << 20
	DefaultLookback      = 10 * time.Minute
	DefaultLookbackCount = 10_000
)

// minSplitSize is one PostgreSQL page.
const minSplitSize = 8 << 10

// SyncOptions are the options of [Job.Sync] that an export does not have.
type SyncOptions struct {
	// SplitSize is about how many bytes of a table's storage one file covers.
	SplitSize int64
	// DryRun computes the result without writing or deleting anything.
	DryRun bool
	// Cursors are references to indexed columns, such as updated_at or id. A table
	// that has one is not kept as a copy: each run appends files of its new rows
	// only, without scanning it, and so sees no deletes.
	Cursors []string
	// Lookback is how far below the highest date or timestamp cursor a row that
	// commits late is still found, and LookbackCount the same for a number. A
	// negative value means none.
	Lookback      time.Duration
	LookbackCount int64
}

// SyncResult describes the job's tables after a sync, and what it changed.
type SyncResult struct {
	Result
	// Kept files were not touched. Removed counts replaced files too.
	Kept, Written, Removed FileCount
	// Resumed is the part of Written that a failed run had staged.
	Resumed FileCount
}

// FileCount is the size of a set of files.
type FileCount struct {
	Files       int
	Rows, Bytes int64
}

func (c *FileCount) addFile(entry dataset.FileEntry) {
	c.Files++
	c.Rows += entry.Rows
	c.Bytes += entry.Bytes
}

// Sync makes the files in each table's subdirectory of destination hold exactly
// the rows that [Job.Run] would export, from one snapshot, and writes only the
// files whose rows have changed. Until it commits, readers see the previous files.
// After a failure, the next call reuses the finished files that are still valid.
func (j Job) Sync(ctx context.Context, destination Destination, options SyncOptions) (result SyncResult, err error) {
	if j.Format == nil {
		return result, driver.NewUsageError("Job.Format", "a sync needs Job.Format, such as parquet.Format")
	}
	validated, err := validateJob(j)
	if err != nil {
		return result, err
	}
	options.SplitSize = cmp.Or(options.SplitSize, DefaultSplitSize)
	if options.SplitSize < minSplitSize {
		return result, driver.NewUsageError("SyncOptions.SplitSize", "SyncOptions.SplitSize must be at least 8 KiB")
	}
	// Tables whose values no longer fit the types of their earlier files.
	needsNewTypes := map[TableName]bool{}
	err = validated.retryJob(ctx, func() (canRetry bool, err error) {
		for {
			run := &syncRun{options: options, needsNewTypes: needsNewTypes}
			result, err = run.runOnce(ctx, validated, destination)
			if !errors.Is(err, errTypesOutgrown) {
				return true, err
			}
		}
	})
	return result, err
}

var errTypesOutgrown = errors.New("a value does not fit the types of the previous run")

// A syncRun is one attempt at a sync.
type syncRun struct {
	*session
	options       SyncOptions
	needsNewTypes map[TableName]bool
	transaction   *dataset.SyncTransaction
	source        driver.SyncSession
	tableFormat   dataset.TableFormat // nil for plain files

	database string
	// committed and staged are the states of the previous commit and of a failed run.
	committed, staged map[TableName]*dataset.SyncTable
	directories       []string
	tables            []*syncTable // planned so far
	// fileIDPrefix makes file names unique to this run, where files are never replaced.
	fileIDPrefix string
	usedPaths    map[string]bool
	checkpoints  checkpointTimer
}

func (r *syncRun) runOnce(ctx context.Context, j *job, destination Destination) (result SyncResult, err error) {
	target, err := j.openTarget(ctx, destination, true)
	if err != nil {
		return result, err
	}
	defer target.Store.Close()
	if r.transaction, err = dataset.BeginSync(ctx, target, r.options.DryRun); err != nil {
		return result, classifyOrCause(ctx, ErrDestination, err)
	}
	defer r.transaction.Close()
	r.tableFormat, _ = j.Format.(dataset.TableFormat)
	r.committed, r.staged = indexTables(r.transaction.Previous), indexTables(r.transaction.Checkpoint)
	j.cursors, j.getCursorBound = r.options.Cursors, r.getCursorBound

	err = j.withSession(ctx, driver.Request{IsSync: true}, func(ctx context.Context, s *session) error {
		r.session = s
		if err := r.begin(ctx); err != nil {
			return err
		}
		manifest := s.newManifest()
		err := s.forEachPlan(ctx, func(tables []*table) error { return r.syncPlanned(ctx, tables) })
		if err == nil {
			result, err = r.commit(ctx, manifest)
		}
		if err != nil {
			r.saveProgress()
		}
		return r.detectOutgrownTypes(err)
	})
	return result, err
}

func indexTables(manifest *dataset.Manifest) map[TableName]*dataset.SyncTable {
	tables := map[TableName]*dataset.SyncTable{}
	if manifest != nil {
		for i := range manifest.Sync.Tables {
			tables[manifest.Sync.Tables[i].GetName()] = &manifest.Sync.Tables[i]
		}
	}
	return tables
}

// begin checks that the source and the format are those of the output.
func (r *syncRun) begin(ctx context.Context) error {
	source, ok := r.session.source.(driver.SyncSession)
	if !ok {
		return driver.NewUsageError("Job.Source", "Job.Source cannot be synced; use postgres, mysql or sqlite")
	}
	identity, err := source.GetIdentity(ctx)
	if err != nil {
		return driver.Classify(ErrSource, err)
	}
	r.source, r.database = source, hashStrings(identity)
	if checkpoint := r.transaction.Checkpoint; checkpoint != nil && checkpoint.Sync.Database != r.database {
		clear(r.staged)
	}
	previous := r.transaction.Previous
	output := r.transaction.URLPrefix + r.transaction.Name
	switch {
	case previous == nil:
	case previous.Sync.Database != r.database:
		return driver.NewUsageError("Job.Source", "%s is a sync of another database, %s", output, previous.Source).
			WithHint("give each database its own output; if this one replaces the other, delete %s_sync.manifest",
				r.transaction.URLPrefix+r.transaction.GetRoot())
	case previous.Sync.HasLog != (r.tableFormat != nil):
		return driver.NewUsageError("Job.Format", "%s cannot change between plain files and a table format", output).
			WithHint("use another output directory")
	default:
		r.setPreviousTables(previous.Tables)
	}
	r.directories = dataset.AssignDirectories(r.names, r.committed)
	r.fileIDPrefix, r.usedPaths = newFileIDPrefix(r.started), map[string]bool{}
	r.checkpoints.lastTime = time.Now()
	return nil
}

// detectOutgrownTypes returns errTypesOutgrown if err may be due to types that were chosen for earlier rows.
func (r *syncRun) detectOutgrownTypes(err error) error {
	typed, ok := errors.AsType[*Error](err)
	if !ok || typed.Code != CodeValue {
		return err
	}
	for _, t := range r.tables {
		if t.usesPreviousTypes && t.errorName == typed.Table {
			r.needsNewTypes[t.name] = true
			r.notify("a value of " + t.state.Directory + " does not fit the column types of its files, " +
				"so they are chosen again")
			return errTypesOutgrown
		}
	}
	return err
}
