// Package gcs is the export destination for Google Cloud Storage.
//
// A file's parts are staged as objects under the prefix ".millrace-staging/" of
// the bucket, and composed into the final object when the export commits.
package gcs

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"strings"

	"google.golang.org/api/option"
	api "google.golang.org/api/storage/v1"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/objectstore"
	"github.com/millrace/millrace/export/storage"
)

var service = objectstore.Service{
	Scheme:          "gs",
	BucketTerm:      "bucket",
	TypeName:        "Object",
	CredentialsHint: "set GOOGLE_APPLICATION_CREDENTIALS, or run gcloud auth application-default login",
	EndpointHint:    "check STORAGE_EMULATOR_HOST",
	CleanupHint:     "a lifecycle rule for the prefix " + stagingPrefix + " removes it",
}

// Object is an export.Destination in a bucket.
type Object struct {
	// URL is gs://bucket/key, where the key is not percent-encoded. Sets, {table}
	// and {part} are as in the package files. For a sync it is a directory or a bare bucket.
	URL string
	// Manifest, if set, is the URL of a JSON object in the same bucket that lists
	// what was written, with checksums. For a set it is a copy of the set's own.
	Manifest string
	// Client must add credentials to its requests. The default uses Application
	// Default Credentials, or none if the endpoint is from STORAGE_EMULATOR_HOST.
	Client *http.Client
	// Endpoint is the server's URL, without a path. The default is STORAGE_EMULATOR_HOST, or else Google's.
	Endpoint string
}

// Open implements export.Destination.
func (o Object) Open(ctx context.Context, options storage.Options) (storage.Location, error) {
	address, err := service.ParseAddress(o.URL, o.Manifest)
	if err != nil {
		return storage.Location{}, err
	}
	if strings.HasPrefix(address.Name+"/", stagingPrefix) {
		return storage.Location{}, driver.NewUsageError("Object.URL", "the prefix %s is reserved", stagingPrefix)
	}
	// The client keeps this context for refreshing tokens, which must also work for the cleanup after a cancellation.
	client, err := api.NewService(context.WithoutCancel(ctx), o.getClientOptions()...)
	if err != nil {
		return storage.Location{}, driver.NewDestinationError(driver.CodeAuthentication,
			"cannot load Google Cloud credentials: %w", err).WithHint("%s", service.CredentialsHint)
	}
	b := &backend{objects: client.Objects, bucket: address.Bucket, notice: options.Notice}
	return objectstore.NewLocation(objectstore.Config{Address: address, Backend: b, Options: options}), nil
}

func (o Object) getClientOptions() []option.ClientOption {
	options := []option.ClientOption{option.WithTelemetryDisabled(), option.WithScopes(api.DevstorageReadWriteScope)}
	client, endpoint := o.Client, o.Endpoint
	if emulator := os.Getenv("STORAGE_EMULATOR_HOST"); endpoint == "" && emulator != "" {
		client, endpoint = cmp.Or(client, http.DefaultClient), emulator
		if !strings.Contains(endpoint, "://") {
			endpoint = "http://" + endpoint
		}
	}
	if endpoint != "" {
		options = append(options, option.WithEndpoint(strings.TrimSuffix(endpoint, "/")+"/storage/v1/"))
	}
	if client != nil {
		options = append(options, option.WithHTTPClient(client))
	}
	return options
}
