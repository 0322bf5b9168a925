package export

import (
	"context"
	"io"
	"slices"

	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pipeline"
)

// Run exports to destination, which publishes the files only if all of them are
// complete. No goroutine or query of the job outlives the call.
func (j Job) Run(ctx context.Context, destination Destination) (result Result, err error) {
	validated, err := validateExport(j)
	if err != nil {
		return Result{}, err
	}
	err = validated.retryJob(ctx, func() (canRetry bool, err error) {
		result, canRetry, err = validated.runOnce(ctx, destination)
		return canRetry, err
	})
	return result, err
}

func validateExport(options Job) (*job, error) {
	if _, ok := options.Format.(dataset.TableFormat); ok {
		return nil, driver.NewUsageError("Job.Format", "a table format can be written only by a sync")
	}
	return validateJob(options)
}

func (j *job) runOnce(ctx context.Context, destination Destination) (result Result, canRetry bool, err error) {
	target, err := j.openTarget(ctx, destination, j.isMultiTable || j.isSplit() || len(j.PartitionBy) > 0)
	if err != nil {
		return Result{}, true, err
	}
	defer target.Store.Close()
	if err := dataset.RecoverBeforeExport(ctx, target); err != nil {
		return Result{}, true, classifyOrCause(ctx, ErrDestination, err)
	}
	canRetry = true
	err = j.withSession(ctx, driver.Request{}, func(ctx context.Context, s *session) error {
		isContainer := j.canShareFile() && !dataset.HasTablePlaceholder(target.Name)
		transaction, err := dataset.Begin(ctx, target, s.getLayout(isContainer))
		if err != nil {
			return driver.Classify(ErrDestination, err)
		}
		defer transaction.Close() // also after a panic in the caller's code
		canRetry = !transaction.IsStream()
		s.setPreviousTables(transaction.GetPreviousTables())
		run := &exportRun{session: s, isContainer: isContainer, needsHashes: transaction.HasManifest()}
		run.createFile = func(spec dataset.FileSpec) (pipeline.Sink, error) { return transaction.CreateFile(ctx, spec) }
		manifest, err := run.exportTables(ctx)
		if err != nil {
			return err
		}
		if err := transaction.Commit(ctx, manifest); err != nil {
			return driver.Classify(ErrDestination, err)
		}
		result = newResult(manifest, target.URLPrefix+dataset.GetRoot(target.Name))
		return nil
	})
	return result, canRetry, err
}

// classifyOrCause returns the context's cause if it has ended, and otherwise the classified err.
func classifyOrCause(ctx context.Context, defaultClass, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return driver.Classify(defaultClass, err)
}

// canShareFile reports whether the job has several tables that its format can store in one file.
func (j *job) canShareFile() bool {
	_, isContainer := j.Format.(driver.ContainerFormat)
	return isContainer && j.isMultiTable && !j.isSplit() && len(j.PartitionBy) == 0
}

func (s *session) getLayout(isContainer bool) dataset.Layout {
	if isContainer {
		return dataset.Layout{Tables: make([]TableName, 1)}
	}
	return dataset.Layout{
		Tables: s.names, IsMultiTable: s.isMultiTable,
		AllTables: s.AllTables, Schemas: s.source.GetSchemas(), Prune: s.Prune, IsExcluded: s.isExcluded,
		IsSplit: s.isSplit(), IsPartitioned: len(s.PartitionBy) > 0, Extension: s.Format.GetExtension(),
	}
}

func (j *job) isExcluded(table TableName) bool {
	return slices.ContainsFunc(j.ExcludeTables, func(input string) bool {
		matches, _ := findTables(input, []TableName{table}) // the source has reported an invalid pattern
		return len(matches) > 0
	})
}

// Write exports to w one table or query, or several if the format has a section
// for each. After a failure w has a prefix of the output, without the format's
// trailer. For a file that is replaced atomically, use [Job.Run].
//
// When ctx ends, the server's query is canceled at once, but Write cannot return
// while a call of w.Write blocks.
func (j Job) Write(ctx context.Context, w io.Writer) (result Result, err error) {
	validated, err := validateExport(j)
	if err != nil {
		return Result{}, err
	}
	isContainer := validated.canShareFile()
	if validated.isMultiTable && !isContainer || validated.isSplit() || len(j.PartitionBy) > 0 {
		return Result{}, dataset.ErrSetToStream
	}
	sink := &streamSink{Writer: w}
	err = validated.retryJob(ctx, func() (canRetry bool, err error) {
		err = validated.withSession(ctx, driver.Request{}, func(ctx context.Context, s *session) error {
			run := &exportRun{session: s, isContainer: isContainer, createFile: sink.open}
			manifest, err := run.exportTables(ctx)
			if err == nil {
				result = newResult(manifest, "")
			}
			return err
		})
		return !sink.isOpen, err
	})
	return result, err
}

type streamSink struct {
	io.Writer
	isOpen bool
}

func (s *streamSink) open(dataset.FileSpec) (pipeline.Sink, error) {
	s.isOpen = true
	return s, nil
}

func (*streamSink) Close(int64) error { return nil }
