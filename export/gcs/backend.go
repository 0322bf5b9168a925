package gcs

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/api/googleapi"
	api "google.golang.org/api/storage/v1"

	"github.com/millrace/millrace/export/internal/objectstore"
	"github.com/millrace/millrace/export/storage"
)

// backend implements objectstore.Backend. An ETag is the object's generation.
type backend struct {
	objects *api.ObjectsService
	bucket  string

	notice       func(string)
	reportLeaked sync.Once
}

func (b *backend) Put(ctx context.Context, name string, data []byte, condition storage.Condition) (string, error) {
	generation, err := parseGeneration(condition)
	if err != nil {
		return "", err
	}
	checksum := binary.BigEndian.AppendUint32(nil, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
	object := &api.Object{
		Name:        name,
		ContentType: objectstore.GetContentType(name),
		Crc32c:      base64.StdEncoding.EncodeToString(checksum),
	}
	created, err := sendWithRetries(ctx, func() (*api.Object, error) {
		// With a chunk size of 0 the client sends one request, and does not copy data into a buffer.
		call := b.objects.Insert(b.bucket, object).
			Media(bytes.NewReader(data), googleapi.ChunkSize(0), googleapi.ContentType(object.ContentType))
		if condition != (storage.Condition{}) {
			call.IfGenerationMatch(generation)
		}
		return call.Context(ctx).Do()
	})
	if err != nil {
		return "", err
	}
	return newFileInfo(created).ETag, nil
}

// parseGeneration returns 0, which matches only a missing object, if condition has no ETag.
func parseGeneration(condition storage.Condition) (int64, error) {
	if condition.IfMatch == "" {
		return 0, nil
	}
	generation, err := strconv.ParseInt(condition.IfMatch, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("ETag %q is not a generation: %w", condition.IfMatch, storage.ErrConditionFailed)
	}
	return generation, nil
}

func (b *backend) Open(ctx context.Context, name string) (io.ReadCloser, storage.FileInfo, error) {
	response, err := sendWithRetries(ctx, func() (*http.Response, error) {
		return b.objects.Get(b.bucket, name).Context(ctx).Download()
	})
	if err != nil {
		return nil, storage.FileInfo{}, err
	}
	info := storage.FileInfo{Name: name, Size: response.ContentLength, ETag: response.Header.Get("X-Goog-Generation")}
	info.ModTime, _ = http.ParseTime(response.Header.Get("Last-Modified"))
	if stored, err := strconv.ParseInt(response.Header.Get("X-Goog-Stored-Content-Length"), 10, 64); err == nil {
		info.Size = stored
	}
	return response.Body, info, nil
}

func (b *backend) Stat(ctx context.Context, name string) (storage.FileInfo, string, error) {
	object, err := sendWithRetries(ctx, func() (*api.Object, error) {
		return b.objects.Get(b.bucket, name).Context(ctx).Do()
	})
	if err != nil {
		return storage.FileInfo{}, "", err
	}
	return newFileInfo(object), object.Metadata[objectstore.UploadIDKey], nil
}

func (b *backend) ListPage(ctx context.Context, prefix, cursor string) ([]storage.FileInfo, string, error) {
	page, err := sendWithRetries(ctx, func() (*api.Objects, error) {
		return b.objects.List(b.bucket).Prefix(prefix).PageToken(cursor).Context(ctx).Do()
	})
	if err != nil {
		return nil, "", err
	}
	var files []storage.FileInfo
	for _, object := range page.Items {
		if !strings.HasPrefix(object.Name, stagingPrefix) {
			files = append(files, newFileInfo(object))
		}
	}
	return files, page.NextPageToken, nil
}

func (b *backend) Delete(ctx context.Context, name string, condition storage.Condition) error {
	generation, err := parseGeneration(condition)
	if err != nil {
		return err
	}
	_, err = sendWithRetries(ctx, func() (struct{}, error) {
		call := b.objects.Delete(b.bucket, name)
		if condition.IfMatch != "" {
			call.IfGenerationMatch(generation)
		}
		return struct{}{}, call.Context(ctx).Do()
	})
	return err
}

func newFileInfo(object *api.Object) storage.FileInfo {
	modTime, _ := time.Parse(time.RFC3339, object.Updated)
	etag := strconv.FormatInt(object.Generation, 10)
	return storage.FileInfo{Name: object.Name, Size: int64(object.Size), ModTime: modTime, ETag: etag}
}
