package gcs

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	api "google.golang.org/api/storage/v1"

	"github.com/millrace/millrace/export/internal/objectstore"
	"github.com/millrace/millrace/export/storage"
)

// A resumable upload cannot serve as a staged file: its URL is a credential, and
// it stores its last bytes only when it creates the object.
const (
	// stagingPrefix is at the bucket's root, because a wildcard also matches slashes in some readers.
	stagingPrefix = ".millrace-staging/"
	// maxComposeSources is the service's limit for one request.
	maxComposeSources = 32
	maxConcurrency    = 16
)

func getStagedName(upload *objectstore.Upload, level, number int) string {
	return fmt.Sprintf("%s%s/%d-%d", stagingPrefix, upload.ID, level, number)
}

// getStagedLevels returns the names of an upload's objects. The first level has the
// parts. Each further one has the compositions of the previous one, until few enough remain.
func getStagedLevels(upload *objectstore.Upload) (levels [][]string) {
	for count := len(upload.Tags); ; count = (count + maxComposeSources - 1) / maxComposeSources {
		names := make([]string, count)
		for i := range names {
			names[i] = getStagedName(upload, len(levels), i+1)
		}
		levels = append(levels, names)
		if count <= maxComposeSources {
			return levels
		}
	}
}

func (b *backend) StartUpload(ctx context.Context, upload *objectstore.Upload, checkAccess bool) error {
	if !checkAccess {
		return nil
	}
	name := getStagedName(upload, 0, 0)
	if _, err := b.Put(ctx, name, nil, storage.Condition{}); err != nil {
		return err
	}
	return b.deleteStaged(ctx, name)
}

func (b *backend) PutPart(ctx context.Context, upload *objectstore.Upload, number int, data []byte) (string, error) {
	_, err := b.Put(ctx, getStagedName(upload, 0, number), data, storage.Condition{})
	return "", err
}

func (b *backend) CommitUpload(ctx context.Context, upload *objectstore.Upload) (string, error) {
	levels := getStagedLevels(upload)
	for level, names := range levels[1:] {
		sources := slices.Collect(slices.Chunk(levels[level], maxComposeSources))
		err := runConcurrently(ctx, len(names), func(ctx context.Context, index int) error {
			_, err := b.composeObject(ctx, &api.Object{Name: names[index]}, sources[index])
			return err
		})
		if err != nil {
			return "", err
		}
	}
	object := &api.Object{Name: upload.Name, Metadata: map[string]string{objectstore.UploadIDKey: upload.ID}}
	object, err := b.composeObject(ctx, object, levels[len(levels)-1])
	if err != nil {
		return "", err
	}
	if err := b.AbortUpload(ctx, upload); err != nil {
		b.reportLeaked.Do(func() {
			b.notice(fmt.Sprintf("cannot delete the staged data of %s: %v; %s", upload.Name, err, service.CleanupHint))
		})
	}
	return newFileInfo(object).ETag, nil
}

func (b *backend) composeObject(ctx context.Context, object *api.Object, sources []string) (*api.Object, error) {
	object.ContentType = objectstore.GetContentType(object.Name)
	request := &api.ComposeRequest{Destination: object}
	for _, name := range sources {
		request.SourceObjects = append(request.SourceObjects, &api.ComposeRequestSourceObjects{Name: name})
	}
	return sendWithRetries(ctx, func() (*api.Object, error) {
		composed, err := b.objects.Compose(b.bucket, object.Name, request).Context(ctx).Do()
		if err != nil && objectstore.IsTransientStatus(b.DescribeError(err).Status) {
			// fake-gcs-server reports a missing source as an internal error.
			if _, _, statErr := b.Stat(ctx, sources[0]); b.isMissing(statErr) {
				return nil, statErr
			}
		}
		return composed, err
	})
}

func (b *backend) CheckUpload(ctx context.Context, upload *objectstore.Upload) (bool, error) {
	names := getStagedLevels(upload)[0]
	err := runConcurrently(ctx, len(names), func(ctx context.Context, index int) error {
		_, _, err := b.Stat(ctx, names[index])
		return err
	})
	return err == nil, err
}

func (b *backend) AbortUpload(ctx context.Context, upload *objectstore.Upload) error {
	names := slices.Concat(getStagedLevels(upload)...)
	return runConcurrently(ctx, len(names), func(ctx context.Context, index int) error {
		return b.deleteStaged(ctx, names[index])
	})
}

func (b *backend) deleteStaged(ctx context.Context, name string) error {
	if err := b.Delete(ctx, name, storage.Condition{}); !b.isMissing(err) {
		return err
	}
	return nil
}

// runConcurrently calls send for each index below count, and cancels the other calls when one fails.
func runConcurrently(ctx context.Context, count int, send func(ctx context.Context, index int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrency)
	for index := range count {
		group.Go(func() error { return send(ctx, index) })
	}
	return group.Wait()
}
