// Package storage defines what an export needs from a file system or an object
// store. File names, manifests, the commit protocol and recovery are implemented
// once above it, so a new store implements only [Store], and passes the
// conformance suite in the package storagetest.
package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"log/slog"
	"time"
)

// ErrConditionFailed is the error of an operation whose [Condition] is not met.
var ErrConditionFailed = errors.New("precondition failed")

// A Store holds files under slash-separated names. It serves one job, and is
// safe for concurrent use.
//
// A missing file is reported as [fs.ErrNotExist]. A store may return an
// *export.Error to supply a code, a hint and whether a retry can succeed.
type Store interface {
	// Stage starts a file that is invisible to readers until it is published. ctx
	// applies to the writer too.
	Stage(ctx context.Context, name string, options StageOptions) (Writer, error)
	// Publish atomically creates or replaces file.Name. The file may have been
	// staged by another process. Publish is idempotent: it succeeds if the file
	// has been published already. If the staged data is lost, the error is
	// fs.ErrNotExist.
	Publish(ctx context.Context, file StagedFile) (FileInfo, error)
	// CheckStaged succeeds if Publish would still find the staged data of a file
	// that has not been published. A sync calls it before it reuses a file that a
	// failed run staged.
	CheckStaged(ctx context.Context, file StagedFile) error
	// Discard deletes a staged file. It succeeds, and changes nothing, if the file
	// is published or lost.
	Discard(ctx context.Context, file StagedFile) error

	// Put atomically creates or replaces a small file.
	Put(ctx context.Context, name string, data []byte, condition Condition) (FileInfo, error)
	// Open returns a file's content and metadata.
	Open(ctx context.Context, name string) (io.ReadCloser, FileInfo, error)
	// Stat returns a file's metadata.
	Stat(ctx context.Context, name string) (FileInfo, error)
	// List yields the files in a directory and its subdirectories, in any order.
	// directory is "" or ends in a slash, and need not exist.
	List(ctx context.Context, directory string) iter.Seq2[FileInfo, error]
	// Delete removes a file. It succeeds if there is none.
	Delete(ctx context.Context, name string, condition Condition) error

	// Close frees the store's resources. All writers have ended by then.
	Close()
}

// StageOptions are the parameters of [Store.Stage].
type StageOptions struct {
	// Journal, if set, names the file that will record the staged file. A store
	// that removes abandoned staged files must keep this one while Journal exists.
	Journal string
	// PermissionsFrom, if set, names the file whose permissions a new file gets,
	// in a store whose files have permissions.
	PermissionsFrom string
}

// A Writer writes one staged file. It ends with a successful Finish, or with Abort.
type Writer interface {
	io.Writer
	// Finish makes the staged file durable.
	Finish() (StagedFile, error)
	// Abort discards the file. It returns in bounded time, also after the context has ended.
	Abort()
}

// A StagedFile is a complete file that has not been published.
type StagedFile struct {
	Name string
	// Token is the store's reference to the data. It is valid UTF-8, has no
	// secret, and is stored in the journal.
	Token string
}

// FileInfo is the metadata of a published file.
type FileInfo struct {
	Name string
	Size int64
	// ModTime may be zero in the results of Put and Publish, if they have an ETag.
	ModTime time.Time
	// ETag changes whenever the content does. It is "" in a store that has none,
	// which must then implement [Locker].
	ETag string
}

// A Condition makes Put or Delete fail with [ErrConditionFailed] unless it is
// met. The zero value is always met. If a store cannot evaluate a condition, the
// error is [errors.ErrUnsupported].
type Condition struct {
	// IfAbsent requires that the file does not exist. Delete ignores it.
	IfAbsent bool
	// IfMatch, if set, requires that the file exists and has this ETag.
	IfMatch string
}

// A Location is an opened destination.
type Location struct {
	Store Store
	// Name is the output's name in Store: a pattern for an export, and a directory for a sync.
	Name string
	// Manifest, if set, is the name of an additional manifest in Store.
	Manifest string
	// URLPrefix precedes a name in messages and results, such as "s3://bucket/".
	URLPrefix string
}

// Options are the parameters with which a job opens its destination.
type Options struct {
	// CreateDirectories is set if missing parent directories are created.
	CreateDirectories bool
	// ProtectedFiles are the source database's local files, which must not be replaced.
	ProtectedFiles []string
	// Notice reports something that the user should know. It is never nil.
	Notice func(string)
	// Logger receives diagnostics at the info level. It is never nil.
	Logger *slog.Logger
}

// ReadFile returns the content and metadata of a file.
func ReadFile(ctx context.Context, store Store, name string) ([]byte, FileInfo, error) {
	reader, info, err := store.Open(ctx, name)
	if err != nil {
		return nil, FileInfo{}, err
	}
	defer reader.Close()
	data, err := io.ReadAll(reader)
	return data, info, err
}

// IsNotExist reports whether err means that a file does not exist.
func IsNotExist(err error) bool { return errors.Is(err, fs.ErrNotExist) }
