package gcs

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/objectstore/objectstoretest"
	"github.com/millrace/millrace/export/storage"
)

var requireNoError = objectstoretest.RequireNoError

// newObject returns a destination whose client looks for no credentials.
func newObject(endpoint, url string) Object {
	return Object{URL: url, Endpoint: endpoint, Client: http.DefaultClient}
}

func shortenRetryDelay(t *testing.T) {
	previous := firstRetryDelay
	firstRetryDelay = time.Millisecond
	t.Cleanup(func() { firstRetryDelay = previous })
}

func openMockStore(t *testing.T, handler http.HandlerFunc) storage.Store {
	shortenRetryDelay(t)
	mock := httptest.NewServer(handler)
	t.Cleanup(mock.Close)
	return objectstoretest.OpenStore(t, newObject(mock.URL, "gs://bucket"))
}

func TestObject_ErrorCodes(t *testing.T) {
	for status, expected := range map[int]struct {
		code         export.Code
		requestCount int32
	}{
		401: {export.CodeAuthentication, 1},
		403: {export.CodePermission, 1},
		404: {export.CodeNotFound, 1},
		429: {export.CodeUnavailable, maxAttempts},
		503: {export.CodeUnavailable, maxAttempts},
	} {
		var requestCount atomic.Int32
		store := openMockStore(t, func(w http.ResponseWriter, r *http.Request) {
			requestCount.Add(1)
			_, _ = io.Copy(io.Discard, r.Body)
			w.WriteHeader(status)
			fmt.Fprintf(w, `{"error": {"code": %d, "message": "The specified bucket does not exist."}}`, status)
		})
		_, err := store.Stage(t.Context(), "f", storage.StageOptions{})
		_ = exporttest.RequireError(t, err, export.ErrDestination, expected.code)
		if actual := requestCount.Load(); actual != expected.requestCount {
			t.Errorf("status %d: sent %d requests, expected %d", status, actual, expected.requestCount)
		}
		_, _, err = store.Open(t.Context(), "f")
		_ = exporttest.RequireError(t, err, export.ErrDestination, expected.code)
	}
}

func TestObject_ConnectionRefused(t *testing.T) {
	shortenRetryDelay(t)
	store := objectstoretest.OpenStore(t, newObject(objectstoretest.GetClosedEndpoint(), "gs://bucket"))
	_, err := store.Stage(t.Context(), "f", storage.StageOptions{})
	_ = exporttest.RequireError(t, err, export.ErrDestination, export.CodeConnection)
}

// TestObject_ConditionalDelete uses a mock, because fake-gcs-server ignores this condition.
func TestObject_ConditionalDelete(t *testing.T) {
	store := openMockStore(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("ifGenerationMatch") == "7" {
			w.WriteHeader(http.StatusPreconditionFailed)
		}
	})
	err := store.Delete(t.Context(), "f", storage.Condition{IfMatch: "7"})
	if !errors.Is(err, storage.ErrConditionFailed) {
		t.Errorf("error is %v, expected ErrConditionFailed", err)
	}
}

func TestObject_ListPages(t *testing.T) {
	store := openMockStore(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{
			"":  `{"items": [{"name": ".millrace-staging/id/0-1"}, {"name": "a"}], "nextPageToken": "2"}`,
			"2": `{"items": [{"name": "directory/"}, {"name": "directory/b"}]}`,
		}[r.URL.Query().Get("pageToken")])
	})
	var actual []string
	for info, err := range store.List(t.Context(), "") {
		requireNoError(t, err)
		actual = append(actual, info.Name)
	}
	if expected := []string{"a", "directory/b"}; !slices.Equal(actual, expected) {
		t.Errorf("names are %q, expected %q", actual, expected)
	}
}

func TestObject_ReservedPrefix(t *testing.T) {
	object := newObject(objectstoretest.GetClosedEndpoint(), "gs://bucket/.millrace-staging/f")
	_, err := object.Open(t.Context(), storage.Options{})
	_ = exporttest.RequireError(t, err, export.ErrUsage, export.CodeInvalidOption)
}
