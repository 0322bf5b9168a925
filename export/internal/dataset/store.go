// Package dataset implements the output transaction above a storage.Store: file
// names, manifests, the journal, commit and recovery.
//
// A commit stages all new files, writes a journal, publishes the files, replaces
// the manifest, deletes the files that nothing references, and deletes the
// journal. Before the journal is written, a failure discards the staged files.
// After that, the journal alone is enough to complete the commit.
package dataset

import (
	"context"
	"log/slog"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/export/storage"
)

// maxConcurrency limits the concurrent operations on a store.
const maxConcurrency = 16

// A FileSystem is a store that has links, streams, permissions and a write-back cache.
type FileSystem interface {
	// ResolveName returns name as an absolute path, and reports whether it is a
	// pipe, a device or a descriptor, which is written directly.
	ResolveName(name string) (path string, isStream bool)
	// FindMostRestricted returns the name of the existing file that grants the least access, or "".
	FindMostRestricted(names []string) string
	// Flush makes all completed operations durable.
	Flush() error
}

// A Target is an opened destination with the job's callbacks.
type Target struct {
	storage.Location
	Notice func(string)
	Logger *slog.Logger
}

func (t *Target) resolveName(name string) (path string, isStream bool) {
	if fileSystem, ok := t.Store.(FileSystem); ok {
		return fileSystem.ResolveName(name)
	}
	return "/" + name, false
}

func (t *Target) isStream(name string) bool {
	_, isStream := t.resolveName(name)
	return isStream
}

func (t *Target) flush() error {
	if fileSystem, ok := t.Store.(FileSystem); ok {
		return fileSystem.Flush()
	}
	return nil
}

// putMetadata replaces a file of the dataset's own. A new one gets the permissions of the manifest.
func (t *Target) putMetadata(ctx context.Context, name string, data []byte, manifestName string) error {
	if _, hasPermissions := t.Store.(FileSystem); !hasPermissions {
		_, err := t.Store.Put(ctx, name, data, storage.Condition{})
		return err
	}
	writer, err := t.Store.Stage(ctx, name, storage.StageOptions{PermissionsFrom: manifestName})
	if err != nil {
		return err
	}
	var staged storage.StagedFile
	if _, err = writer.Write(data); err == nil {
		staged, err = writer.Finish()
	}
	if err != nil {
		writer.Abort()
		return err
	}
	_, err = t.Store.Publish(ctx, staged)
	return err
}

// checkWritable fails now if writing name would fail at the commit.
func (t *Target) checkWritable(ctx context.Context, name string) error {
	writer, err := t.Store.Stage(ctx, name, storage.StageOptions{})
	if err == nil {
		writer.Abort()
	}
	return err
}

// forEach calls work concurrently for each index below count, and starts no call after a failure.
func forEach(ctx context.Context, count int, work func(index int) error) error {
	group, groupContext := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrency)
	for index := 0; index < count && groupContext.Err() == nil; index++ {
		group.Go(func() error { return work(index) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}
