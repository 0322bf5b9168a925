// Package azure is the export destination for Azure Blob Storage.
//
// A file is staged as uncommitted blocks of its block blob, which no reader sees,
// and its block list is committed when the export commits.
package azure

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	azservice "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/service"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/objectstore"
	"github.com/millrace/millrace/export/storage"
)

var service = objectstore.Service{
	Scheme:     "az",
	BucketTerm: "container",
	TypeName:   "Blob",
	CredentialsHint: "set AZURE_STORAGE_CONNECTION_STRING, or AZURE_STORAGE_ACCOUNT with " +
		"AZURE_STORAGE_KEY, AZURE_STORAGE_SAS_TOKEN or a Microsoft Entra ID identity",
	EndpointHint: "check AZURE_STORAGE_ACCOUNT or AZURE_STORAGE_CONNECTION_STRING",
}

// Blob is an export.Destination in a container.
type Blob struct {
	// URL is az://container/key, where the key is not percent-encoded. Sets, {table} and
	// {part} are as in the package files. For a sync it is a directory or a bare container.
	URL string
	// Manifest, if set, is the URL of a JSON blob in the same container that lists
	// what was written, with checksums. For a set it is a copy of the set's own.
	Manifest string
	// Client is the storage account's. It is by default created from the AZURE_STORAGE_ variables.
	Client *azservice.Client
}

// Open implements export.Destination.
func (b Blob) Open(_ context.Context, options storage.Options) (storage.Location, error) {
	address, err := service.ParseAddress(b.URL, b.Manifest)
	if err != nil {
		return storage.Location{}, err
	}
	client := b.Client
	if client == nil {
		if client, err = newDefaultClient(); err != nil {
			return storage.Location{}, driver.NewDestinationError(driver.CodeAuthentication,
				"cannot load Azure credentials: %w", err).WithHint("%s", service.CredentialsHint)
		}
	}
	return objectstore.NewLocation(objectstore.Config{
		Address: address,
		Backend: &backend{container: client.NewContainerClient(address.Bucket)},
		Options: options,
	}), nil
}

// newDefaultClient reads the variables of the Azure CLI. It replaces the SDK's errors
// about secret values, which may repeat them.
func newDefaultClient() (*azservice.Client, error) {
	options := new(azservice.ClientOptions)
	options.Telemetry.Disabled = true
	options.Retry.MaxRetries = 4 // more than the default, because one failed block fails the export

	if connectionString := os.Getenv("AZURE_STORAGE_CONNECTION_STRING"); connectionString != "" {
		client, err := azservice.NewClientFromConnectionString(connectionString, options)
		if err != nil {
			return nil, errors.New("AZURE_STORAGE_CONNECTION_STRING is malformed")
		}
		return client, nil
	}
	account := os.Getenv("AZURE_STORAGE_ACCOUNT")
	if account == "" || strings.Trim(account, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		return nil, errors.New("AZURE_STORAGE_ACCOUNT must be an account's name, in lowercase letters and digits")
	}
	endpoint := cmp.Or(os.Getenv("AZURE_STORAGE_SERVICE_ENDPOINT"), "https://"+account+".blob.core.windows.net/")
	if key := os.Getenv("AZURE_STORAGE_KEY"); key != "" {
		credential, err := azservice.NewSharedKeyCredential(account, key)
		if err != nil {
			return nil, errors.New("AZURE_STORAGE_KEY is not valid Base64")
		}
		return azservice.NewClientWithSharedKeyCredential(endpoint, credential, options)
	}
	if token := os.Getenv("AZURE_STORAGE_SAS_TOKEN"); token != "" {
		return azservice.NewClientWithNoCredential(endpoint+"?"+strings.TrimPrefix(token, "?"), options)
	}
	identityOptions := &azidentity.DefaultAzureCredentialOptions{ClientOptions: options.ClientOptions}
	credential, err := azidentity.NewDefaultAzureCredential(identityOptions)
	if err != nil {
		return nil, err
	}
	return azservice.NewClient(endpoint, credential, options)
}
