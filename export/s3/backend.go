package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/millrace/millrace/export/internal/objectstore"
	"github.com/millrace/millrace/export/storage"
)

// backend implements objectstore.Backend. A part's tag is its ETag, followed in a
// directory bucket by a space and its CRC-32.
type backend struct {
	client *awss3.Client
	bucket string
}

// isDirectoryBucket recognizes the reserved suffixes of directory buckets and their access points.
func (b *backend) isDirectoryBucket() bool {
	return strings.HasSuffix(b.bucket, "--x-s3") || strings.HasSuffix(b.bucket, "--xa-s3")
}

// computeChecksum returns one of two headers. Directory buckets refuse
// Content-MD5, and many other servers support nothing else.
func (b *backend) computeChecksum(data []byte) (contentMD5, checksumCRC32 *string) {
	if b.isDirectoryBucket() {
		sum := binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(data))
		return nil, new(base64.StdEncoding.EncodeToString(sum))
	}
	sum := md5.Sum(data)
	return new(base64.StdEncoding.EncodeToString(sum[:])), nil
}

func (b *backend) StartUpload(ctx context.Context, upload *objectstore.Upload, _ bool) error {
	input := &awss3.CreateMultipartUploadInput{
		Bucket:      &b.bucket,
		Key:         &upload.Name,
		ContentType: new(objectstore.GetContentType(upload.Name)),
		Metadata:    map[string]string{objectstore.UploadIDKey: upload.ID},
	}
	if b.isDirectoryBucket() {
		input.ChecksumAlgorithm = types.ChecksumAlgorithmCrc32
	}
	output, err := b.client.CreateMultipartUpload(ctx, input)
	if err == nil {
		upload.Handle = aws.ToString(output.UploadId)
	}
	return err
}

func (b *backend) PutPart(ctx context.Context, upload *objectstore.Upload, number int, data []byte) (string, error) {
	input := &awss3.UploadPartInput{
		Bucket:     &b.bucket,
		Key:        &upload.Name,
		UploadId:   &upload.Handle,
		PartNumber: new(int32(number)),
		Body:       bytes.NewReader(data),
	}
	input.ContentMD5, input.ChecksumCRC32 = b.computeChecksum(data)
	output, err := b.client.UploadPart(ctx, input)
	if err != nil {
		return "", err
	}
	return strings.TrimSpace(aws.ToString(output.ETag) + " " + aws.ToString(input.ChecksumCRC32)), nil
}

func (b *backend) CommitUpload(ctx context.Context, upload *objectstore.Upload) (string, error) {
	parts := make([]types.CompletedPart, len(upload.Tags))
	for i, tag := range upload.Tags {
		etag, checksum, _ := strings.Cut(tag, " ")
		parts[i] = types.CompletedPart{PartNumber: new(int32(i + 1)), ETag: &etag, ChecksumCRC32: toOptional(checksum)}
	}
	output, err := b.client.CompleteMultipartUpload(ctx, &awss3.CompleteMultipartUploadInput{
		Bucket:          &b.bucket,
		Key:             &upload.Name,
		UploadId:        &upload.Handle,
		MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	})
	if err != nil {
		return "", err
	}
	return unquoteETag(output.ETag), nil
}

// CheckUpload asks for one part, since parts are deleted only with their upload.
func (b *backend) CheckUpload(ctx context.Context, upload *objectstore.Upload) (bool, error) {
	input := &awss3.ListPartsInput{Bucket: &b.bucket, Key: &upload.Name, UploadId: &upload.Handle}
	input.MaxParts = new(int32(1))
	output, err := b.client.ListParts(ctx, input)
	return err == nil && len(output.Parts) > 0, err
}

func (b *backend) AbortUpload(ctx context.Context, upload *objectstore.Upload) error {
	input := &awss3.AbortMultipartUploadInput{Bucket: &b.bucket, Key: &upload.Name, UploadId: &upload.Handle}
	_, err := b.client.AbortMultipartUpload(ctx, input)
	return err
}

func (b *backend) Put(ctx context.Context, name string, data []byte, c storage.Condition) (etag string, err error) {
	input := &awss3.PutObjectInput{Bucket: &b.bucket, Key: &name, ContentType: new(objectstore.GetContentType(name))}
	input.ContentMD5, input.ChecksumCRC32 = b.computeChecksum(data)
	if c.IfAbsent {
		input.IfNoneMatch = new("*")
	}
	err = sendWithETag(c.IfMatch, func(ifMatch *string) error {
		input.Body, input.IfMatch = bytes.NewReader(data), ifMatch
		output, err := b.client.PutObject(ctx, input)
		if err == nil {
			etag = unquoteETag(output.ETag)
		}
		return err
	})
	return etag, err
}

func (b *backend) Delete(ctx context.Context, name string, condition storage.Condition) error {
	return sendWithETag(condition.IfMatch, func(ifMatch *string) error {
		_, err := b.client.DeleteObject(ctx, &awss3.DeleteObjectInput{Bucket: &b.bucket, Key: &name, IfMatch: ifMatch})
		return err
	})
}

// sendWithETag calls send with the If-Match header for etag, or nil if etag is "".
// Some versions of Ceph match only an ETag without the quotes that HTTP requires.
func sendWithETag(etag string, send func(ifMatch *string) error) error {
	if etag == "" {
		return send(nil)
	}
	err := send(new(`"` + etag + `"`))
	if getStatus(err) != http.StatusPreconditionFailed {
		return err
	}
	unquotedErr := send(&etag)
	if getStatus(unquotedErr) == http.StatusBadRequest {
		return err
	}
	return unquotedErr
}

func (b *backend) Open(ctx context.Context, name string) (io.ReadCloser, storage.FileInfo, error) {
	output, err := b.client.GetObject(ctx, &awss3.GetObjectInput{Bucket: &b.bucket, Key: &name})
	if err != nil {
		return nil, storage.FileInfo{}, err
	}
	return output.Body, newFileInfo(name, output.ContentLength, output.LastModified, output.ETag), nil
}

func (b *backend) Stat(ctx context.Context, name string) (storage.FileInfo, string, error) {
	output, err := b.client.HeadObject(ctx, &awss3.HeadObjectInput{Bucket: &b.bucket, Key: &name})
	if err != nil {
		return storage.FileInfo{}, "", err
	}
	info := newFileInfo(name, output.ContentLength, output.LastModified, output.ETag)
	return info, output.Metadata[objectstore.UploadIDKey], nil
}

func (b *backend) ListPage(ctx context.Context, prefix, cursor string) ([]storage.FileInfo, string, error) {
	input := &awss3.ListObjectsV2Input{Bucket: &b.bucket, Prefix: &prefix, ContinuationToken: toOptional(cursor)}
	output, err := b.client.ListObjectsV2(ctx, input)
	if err != nil {
		return nil, "", err
	}
	files := make([]storage.FileInfo, len(output.Contents))
	for i, object := range output.Contents {
		files[i] = newFileInfo(aws.ToString(object.Key), object.Size, object.LastModified, object.ETag)
	}
	if !aws.ToBool(output.IsTruncated) {
		return files, "", nil
	}
	return files, aws.ToString(output.NextContinuationToken), nil
}

func newFileInfo(name string, size *int64, modTime *time.Time, etag *string) storage.FileInfo {
	return storage.FileInfo{Name: name, Size: aws.ToInt64(size), ModTime: aws.ToTime(modTime), ETag: unquoteETag(etag)}
}

// unquoteETag normalizes an ETag, which servers quote in some responses and not in others.
func unquoteETag(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

func toOptional(value string) *string {
	if value == "" {
		return nil
	}
	return &value
}
