package azure

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/objectstore"
	"github.com/millrace/millrace/export/storage"
)

// backend implements objectstore.Backend.
type backend struct{ container *container.Client }

// getBlockID returns an ID of 64 bytes, like the SDK's, because all IDs of a blob must have one length.
func getBlockID(upload *objectstore.Upload, number int) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%-58.58s%06d", upload.ID, number))
}

// StartUpload checks access with block 0, which is never committed.
func (b *backend) StartUpload(ctx context.Context, upload *objectstore.Upload, checkAccess bool) (err error) {
	if checkAccess {
		_, err = b.PutPart(ctx, upload, 0, nil)
	}
	return err
}

func (b *backend) PutPart(ctx context.Context, upload *objectstore.Upload, number int, data []byte) (string, error) {
	if len(data) == 0 {
		data = []byte{0} // a block cannot be empty; CommitUpload leaves this one out
	}
	checksum := md5.Sum(data)
	options := &blockblob.StageBlockOptions{TransactionalValidation: blob.TransferValidationTypeMD5(checksum[:])}
	_, err := b.container.NewBlockBlobClient(upload.Name).
		StageBlock(ctx, getBlockID(upload, number), streaming.NopCloser(bytes.NewReader(data)), options)
	return "", err
}

// CommitUpload can be repeated, because an ID also matches a committed block.
func (b *backend) CommitUpload(ctx context.Context, upload *objectstore.Upload) (string, error) {
	var blockIDs []string
	if upload.Size > 0 {
		for i := range upload.Tags {
			blockIDs = append(blockIDs, getBlockID(upload, i+1))
		}
	}
	options := &blockblob.CommitBlockListOptions{
		HTTPHeaders: getHeaders(upload.Name),
		Metadata:    map[string]*string{objectstore.UploadIDKey: &upload.ID},
	}
	response, err := b.container.NewBlockBlobClient(upload.Name).CommitBlockList(ctx, blockIDs, options)
	return unquoteETag(response.ETag), err
}

func (b *backend) CheckUpload(ctx context.Context, upload *objectstore.Upload) (bool, error) {
	client := b.container.NewBlockBlobClient(upload.Name)
	response, err := client.GetBlockList(ctx, blockblob.BlockListTypeUncommitted, nil)
	isStaged := make(map[string]bool, len(response.UncommittedBlocks))
	for _, block := range response.UncommittedBlocks {
		isStaged[getValue(block.Name)] = true
	}
	for i := range upload.Tags {
		if !isStaged[getBlockID(upload, i+1)] {
			return false, err
		}
	}
	return true, err
}

// AbortUpload does nothing, because no request deletes uncommitted blocks and leaves the blob
// as it is. The service deletes them at the blob's next commit, or after seven days.
func (b *backend) AbortUpload(context.Context, *objectstore.Upload) error { return nil }

func (b *backend) Put(ctx context.Context, name string, data []byte, condition storage.Condition) (string, error) {
	checksum := md5.Sum(data)
	options := &blockblob.UploadOptions{
		HTTPHeaders:             getHeaders(name),
		AccessConditions:        getAccessConditions(condition),
		TransactionalValidation: blob.TransferValidationTypeMD5(checksum[:]),
	}
	body := streaming.NopCloser(bytes.NewReader(data))
	response, err := b.container.NewBlockBlobClient(name).Upload(ctx, body, options)
	return unquoteETag(response.ETag), err
}

func (b *backend) Open(ctx context.Context, name string) (io.ReadCloser, storage.FileInfo, error) {
	response, err := b.container.NewBlobClient(name).DownloadStream(ctx, nil)
	return response.Body, newFileInfo(name, response.ContentLength, response.LastModified, response.ETag), err
}

func (b *backend) Stat(ctx context.Context, name string) (storage.FileInfo, string, error) {
	response, err := b.container.NewBlobClient(name).GetProperties(ctx, nil)
	info := newFileInfo(name, response.ContentLength, response.LastModified, response.ETag)
	return info, getMetadata(response.Metadata, objectstore.UploadIDKey), err
}

func (b *backend) ListPage(ctx context.Context, prefix, cursor string) ([]storage.FileInfo, string, error) {
	options := &container.ListBlobsFlatOptions{Prefix: &prefix, Include: container.ListBlobsInclude{Metadata: true}}
	if cursor != "" {
		options.Marker = &cursor
	}
	page, err := b.container.NewListBlobsFlatPager(options).NextPage(ctx)
	if err != nil {
		return nil, "", err
	}
	var files []storage.FileInfo
	for _, item := range getValue(page.Segment).BlobItems {
		// An account with a hierarchical namespace lists its directories too.
		if getMetadata(item.Metadata, "hdi_isfolder") != "true" {
			p := getValue(item.Properties)
			files = append(files, newFileInfo(getValue(item.Name), p.ContentLength, p.LastModified, p.ETag))
		}
	}
	return files, getValue(page.NextMarker), nil
}

func (b *backend) Delete(ctx context.Context, name string, condition storage.Condition) error {
	options := &blob.DeleteOptions{AccessConditions: getAccessConditions(condition)}
	_, err := b.container.NewBlobClient(name).Delete(ctx, options)
	return err
}

func (b *backend) DescribeError(err error) objectstore.Failure {
	response, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		// Not all of azidentity's error types are exported, but each message names its credential type.
		if strings.Contains(err.Error(), "Credential: ") || strings.Contains(err.Error(), "Credential authentication") {
			return objectstore.Failure{Code: driver.CodeAuthentication}
		}
		return objectstore.Failure{}
	}
	failure := objectstore.Failure{
		Status:  response.StatusCode,
		Message: fmt.Sprintf("%s (HTTP %d)", response.ErrorCode, response.StatusCode),
	}
	switch code := bloberror.Code(response.ErrorCode); {
	case code == bloberror.BlobNotFound, code == bloberror.InvalidBlockList:
		failure.IsMissing = true
	case code == bloberror.AuthenticationFailed:
		failure.Code = driver.CodeAuthentication
	case code == bloberror.InvalidBlobOrBlock:
		failure.Hint = "another program wrote the blob with block IDs of another length; delete the blob"
	case code == bloberror.BlobArchived:
		failure.Hint = "the blob is in the archive tier; rehydrate or delete it"
	case response.StatusCode == http.StatusForbidden:
		failure.Hint = "an export needs the role Storage Blob Data Contributor, or the SAS permissions rwdl; " +
			"also check the credentials and the account's firewall"
	}
	return failure
}

func getHeaders(name string) *blob.HTTPHeaders {
	return &blob.HTTPHeaders{BlobContentType: new(objectstore.GetContentType(name))}
}

func getAccessConditions(condition storage.Condition) *blob.AccessConditions {
	conditions := new(blob.ModifiedAccessConditions)
	if condition.IfAbsent {
		conditions.IfNoneMatch = new(azcore.ETagAny)
	}
	if condition.IfMatch != "" {
		conditions.IfMatch = new(azcore.ETag(`"` + condition.IfMatch + `"`))
	}
	return &blob.AccessConditions{ModifiedAccessConditions: conditions}
}

// getMetadata ignores the case of key, which HTTP headers do not preserve.
func getMetadata(metadata map[string]*string, key string) string {
	for name, value := range metadata {
		if strings.EqualFold(name, key) {
			return getValue(value)
		}
	}
	return ""
}

func newFileInfo(name string, size *int64, modTime *time.Time, etag *azcore.ETag) storage.FileInfo {
	return storage.FileInfo{Name: name, Size: getValue(size), ModTime: getValue(modTime), ETag: unquoteETag(etag)}
}

// unquoteETag normalizes an ETag, which is quoted in headers and not in listings.
func unquoteETag(etag *azcore.ETag) string { return strings.Trim(string(getValue(etag)), `"`) }

func getValue[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
