// Package s3 is the export destination for Amazon S3 and compatible servers.
//
// Each file is a multipart upload, streamed in bounded memory and completed only
// when the export commits. After a failure it is aborted, so no object appears
// and the previous one stays.
package s3

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/objectstore"
	"github.com/millrace/millrace/export/storage"
)

// addressingStyleVariable exists because the SDK has no setting for the addressing style.
const addressingStyleVariable = "MILLRACE_S3_ADDRESSING_STYLE"

var service = objectstore.Service{
	Scheme:          "s3",
	BucketTerm:      "bucket",
	TypeName:        "Object",
	CredentialsHint: "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
	EndpointHint:    "check AWS_REGION and AWS_ENDPOINT_URL",
	CleanupHint:     "a lifecycle rule for incomplete multipart uploads removes it",
}

// Object is an export.Destination in a bucket.
type Object struct {
	// URL is s3://bucket/key, where the key is not percent-encoded. Sets, {table}
	// and {part} are as in the package files. For a sync it is a directory or a bare bucket.
	URL string
	// Manifest, if set, is the URL of a JSON object in the same bucket that lists
	// what was written, with checksums. For a set it is a copy of the set's own.
	Manifest string
	// Client is by default created from the standard AWS variables and profiles. If
	// they set an endpoint, it uses path-style addressing.
	Client *awss3.Client
}

// Open implements export.Destination.
func (o Object) Open(ctx context.Context, options storage.Options) (storage.Location, error) {
	address, err := service.ParseAddress(o.URL, o.Manifest)
	if err != nil {
		return storage.Location{}, err
	}
	client := o.Client
	if client == nil {
		if client, err = newDefaultClient(ctx); err != nil {
			return storage.Location{}, err
		}
	}
	return objectstore.NewLocation(objectstore.Config{
		Address:       address,
		Backend:       &backend{client: client, bucket: address.Bucket},
		Options:       options,
		FixedPartSize: getFixedPartSize(aws.ToString(client.Options().BaseEndpoint)),
	}), nil
}

// getFixedPartSize returns 0 except for Cloudflare R2, which requires parts of equal size.
func getFixedPartSize(endpoint string) int {
	parsed, err := url.Parse(endpoint)
	if err == nil && strings.HasSuffix(parsed.Hostname(), ".r2.cloudflarestorage.com") {
		return 16 << 20
	}
	return 0
}

func newDefaultClient(ctx context.Context) (*awss3.Client, error) {
	style := os.Getenv(addressingStyleVariable)
	if style != "" && style != "path" && style != "virtual" {
		return nil, driver.NewUsageError("", "%s is %q; expected path or virtual", addressingStyleVariable, style)
	}
	httpClient := awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
		transport.MaxIdleConnsPerHost = objectstore.MaxIdleConnections
	})
	// The SDK's optional checksums use a framing that many servers lack. Every part has a checksum header instead.
	settings, err := config.LoadDefaultConfig(ctx,
		config.WithHTTPClient(httpClient),
		config.WithRequestChecksumCalculation(aws.RequestChecksumCalculationWhenRequired),
		config.WithResponseChecksumValidation(aws.ResponseChecksumValidationWhenRequired))
	if err != nil {
		return nil, driver.NewDestinationError(driver.CodeAuthentication, "cannot load the AWS configuration: %w", err)
	}
	settings.Region = cmp.Or(settings.Region, "us-east-1")
	// More than the SDK's default, because one failed part fails the export.
	settings.RetryMaxAttempts = cmp.Or(settings.RetryMaxAttempts, 5)
	return awss3.NewFromConfig(settings, func(options *awss3.Options) {
		options.UsePathStyle = style == "path" || style == "" && options.BaseEndpoint != nil
	}), nil
}
