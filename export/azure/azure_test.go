package azure

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	azservice "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/service"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/objectstore/objectstoretest"
	"github.com/millrace/millrace/export/storage"
	"github.com/millrace/millrace/internal/testserver"
)

const secret = "hunter2"

var requireNoError = objectstoretest.RequireNoError

// setAccount replaces all variables. They must have a key or a SAS, or the client would look for an identity.
func setAccount(t *testing.T, endpoint string, variables ...string) {
	objectstoretest.SetEnv(t, "AZURE_STORAGE_CONNECTION_STRING=", "AZURE_STORAGE_KEY=", "AZURE_STORAGE_SAS_TOKEN=",
		"AZURE_STORAGE_ACCOUNT="+testserver.AzureAccount, "AZURE_STORAGE_SERVICE_ENDPOINT="+endpoint)
	objectstoretest.SetEnv(t, variables...)
}

// openStore uses a client with a SAS and without retries.
func openStore(t *testing.T, endpoint string) storage.Store {
	options := new(azservice.ClientOptions)
	options.Retry.MaxRetries, options.Telemetry.Disabled = -1, true
	client, err := azservice.NewClientWithNoCredential(endpoint+"?sig="+secret, options)
	requireNoError(t, err)
	return objectstoretest.OpenStore(t, Blob{URL: "az://container", Client: client})
}

func startMock(t *testing.T, handler http.HandlerFunc) string {
	mock := httptest.NewServer(handler)
	t.Cleanup(mock.Close)
	return mock.URL
}

func assertError(t *testing.T, err error, expectedCode export.Code) {
	t.Helper()
	_ = exporttest.RequireError(t, err, export.ErrDestination, expectedCode)
	if strings.Contains(err.Error(), secret) {
		t.Errorf("error has the secret: %v", err)
	}
}

func TestBlob_InvalidConfiguration(t *testing.T) {
	for _, variable := range []string{
		"AZURE_STORAGE_CONNECTION_STRING=" + secret,
		"AZURE_STORAGE_KEY=" + secret,
		"AZURE_STORAGE_ACCOUNT=",
		"AZURE_STORAGE_ACCOUNT=a/" + secret + "/a",
	} {
		setAccount(t, objectstoretest.GetClosedEndpoint(), "AZURE_STORAGE_SAS_TOKEN=sig="+secret, variable)
		_, err := Blob{URL: "az://container/f"}.Open(t.Context(), storage.Options{})
		assertError(t, err, export.CodeAuthentication)
	}
}

func TestBlob_ErrorCodes(t *testing.T) {
	for errorCode, test := range map[string]struct {
		status   int
		expected export.Code
	}{
		"AuthenticationFailed":            {403, export.CodeAuthentication},
		"AuthorizationPermissionMismatch": {403, export.CodePermission},
		"ContainerNotFound":               {404, export.CodeNotFound},
		"ServerBusy":                      {503, export.CodeUnavailable},
	} {
		store := openStore(t, startMock(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Ms-Error-Code", errorCode)
			w.WriteHeader(test.status)
		}))
		_, err := store.Stage(t.Context(), "f", storage.StageOptions{})
		assertError(t, err, test.expected)
		_, err = store.Stat(t.Context(), "f")
		assertError(t, err, test.expected)
	}
}

func TestBlob_ConnectionRefused(t *testing.T) {
	_, err := openStore(t, objectstoretest.GetClosedEndpoint()).Stage(t.Context(), "f", storage.StageOptions{})
	assertError(t, err, export.CodeConnection)
}

func TestBlob_ListPages(t *testing.T) {
	store := openStore(t, startMock(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "<EnumerationResults>%s</EnumerationResults>", map[string]string{
			"": "<Blobs><Blob><Name>a</Name></Blob></Blobs><NextMarker>2</NextMarker>",
			"2": "<Blobs><Blob><Name>directory</Name><Metadata><hdi_isfolder>true</hdi_isfolder></Metadata></Blob>" +
				"<Blob><Name>directory/b</Name></Blob></Blobs><NextMarker/>",
		}[r.URL.Query().Get("marker")])
	}))
	var actual []string
	for info, err := range store.List(t.Context(), "") {
		requireNoError(t, err)
		actual = append(actual, info.Name)
	}
	if expected := []string{"a", "directory/b"}; !slices.Equal(actual, expected) {
		t.Errorf("names are %q, expected %q", actual, expected)
	}
}
