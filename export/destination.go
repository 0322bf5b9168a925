package export

import (
	"context"

	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/storage"
)

// A Destination is where a job's files are committed. The packages files, s3,
// gcs and azure have one each. To add another, implement a [storage.Store].
type Destination interface {
	// Open returns the store and the output's name in it. The job closes the store.
	Open(ctx context.Context, options storage.Options) (storage.Location, error)
}

// openTarget opens destination for the job. The caller closes the result's store.
func (j *job) openTarget(ctx context.Context, destination Destination, isDirectory bool) (*dataset.Target, error) {
	if destination == nil {
		return nil, driver.NewUsageError("", "the destination is nil")
	}
	options := storage.Options{CreateDirectories: isDirectory, Notice: j.notify, Logger: j.Logger}
	if source, ok := j.Source.(driver.FileSource); ok {
		options.ProtectedFiles = source.ListFiles()
	}
	location, err := destination.Open(ctx, options)
	if err != nil {
		return nil, driver.Classify(ErrDestination, err)
	}
	return &dataset.Target{Location: location, Notice: j.notify, Logger: j.Logger}, nil
}

// Recover completes the commit of an export or a sync that was interrupted while
// it published its files. It needs no database. destination must be that of the
// interrupted job. The result is nil if no commit was pending.
func Recover(ctx context.Context, destination Destination) (*Result, error) {
	target, err := newJob(Job{}).openTarget(ctx, destination, true)
	if err != nil {
		return nil, err
	}
	defer target.Store.Close()
	manifest, root, err := dataset.Recover(ctx, target)
	if manifest == nil {
		return nil, driver.Classify(ErrDestination, err)
	}
	return new(newResult(manifest, target.URLPrefix+root)), nil
}
