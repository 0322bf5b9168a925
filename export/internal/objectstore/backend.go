// Package objectstore implements storage.Store once for all object stores: URLs,
// part buffering, timeouts, tokens, idempotent publishing and error classification.
// Each service supplies a Backend, which only translates calls into requests.
package objectstore

import (
	"context"
	"io"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/storage"
)

// UploadIDKey is the key of the object metadata that holds Upload.ID.
const UploadIDKey = "millraceupload"

// A Backend sends requests to one bucket. It retries transient failures, and
// returns its SDK's errors unchanged. It is safe for concurrent use.
type Backend interface {
	// StartUpload precedes the first part, and may set upload.Handle. With
	// checkAccess it must fail if the bucket cannot be written.
	StartUpload(ctx context.Context, upload *Upload, checkAccess bool) error
	// PutPart stores a part, numbered from 1, and returns its entry for Upload.Tags.
	// It must not read upload.Size or upload.Tags. Only an empty file has an empty part.
	PutPart(ctx context.Context, upload *Upload, number int, data []byte) (tag string, err error)
	// CommitUpload atomically creates the object, with upload.ID under UploadIDKey.
	CommitUpload(ctx context.Context, upload *Upload) (etag string, err error)
	// CheckUpload fails with a missing error, or returns false, if any part is gone.
	CheckUpload(ctx context.Context, upload *Upload) (isComplete bool, err error)
	// AbortUpload deletes the parts. It must not change the published object.
	AbortUpload(ctx context.Context, upload *Upload) error

	Put(ctx context.Context, name string, data []byte, condition storage.Condition) (etag string, err error)
	Open(ctx context.Context, name string) (io.ReadCloser, storage.FileInfo, error)
	Stat(ctx context.Context, name string) (info storage.FileInfo, uploadID string, err error)
	// ListPage returns one page of the objects under prefix. The first cursor and the last next are "".
	ListPage(ctx context.Context, prefix, cursor string) (files []storage.FileInfo, next string, err error)
	Delete(ctx context.Context, name string, condition storage.Condition) error

	// DescribeError returns what the service or the SDK says about a failed request.
	DescribeError(err error) Failure
}

// An Upload is a staged object. Its JSON encoding is the token.
type Upload struct {
	Name string `json:"-"`
	// ID is random. It proves that a published object came from this upload.
	ID string `json:"id"`
	// Handle is the service's own identifier, if it has one.
	Handle string `json:"handle,omitempty"`
	Size   int64  `json:"size"`
	// Tags has one entry for each part that was started.
	Tags []string `json:"tags"`
}

// A Failure describes a failed request. All fields are optional.
type Failure struct {
	// Status is the HTTP status, or 0 if there was no response.
	Status int
	// IsMissing is set if the bucket exists, but not the object or the upload.
	IsMissing bool
	// Code overrides the one that follows from Status.
	Code    driver.Code
	Message string
	Hint    string
}
