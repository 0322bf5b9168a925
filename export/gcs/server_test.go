//go:build full

package gcs

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	api "google.golang.org/api/storage/v1"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/objectstore"
	"github.com/millrace/millrace/export/internal/objectstore/objectstoretest"
	"github.com/millrace/millrace/export/storage/storagetest"
	"github.com/millrace/millrace/internal/testserver"
)

var server *testserver.GCS

func TestMain(m *testing.M) {
	var err error
	if server, err = testserver.StartGCS(); err != nil {
		log.Fatal(err)
	}
	defer server.Stop()
	m.Run()
}

func newBucket(t *testing.T) (name string, getObjects func() map[string]string) {
	name, err := server.NewBucket(t.Context())
	requireNoError(t, err)
	return name, func() map[string]string {
		objects, err := server.Objects(t.Context(), name)
		requireNoError(t, err)
		return objects
	}
}

func TestObject_Conformance(t *testing.T) {
	storagetest.Run(t, storagetest.Config{
		IgnoresDeleteCondition: true,
		NewDestination: func(t *testing.T) storagetest.Opener {
			bucket, _ := newBucket(t)
			t.Cleanup(func() {
				objects, err := server.Objects(context.Background(), bucket)
				requireNoError(t, err)
				for name := range objects {
					if strings.HasPrefix(name, stagingPrefix) {
						t.Errorf("the staged object %s was not deleted", name)
					}
				}
			})
			return newObject(server.Endpoint(), "gs://"+bucket)
		},
	})
}

func TestObject_SetExport(t *testing.T) {
	objectstoretest.SetEnv(t, server.Env()...)
	bucket, getObjects := newBucket(t)
	getDestination := func(key string) export.Destination { return Object{URL: "gs://" + bucket + "/" + key} }
	objectstoretest.TestSetExport(t, getDestination, getObjects)
}

func TestObject_Sync(t *testing.T) {
	bucket, getObjects := newBucket(t)
	objectstoretest.TestSync(t, newObject(server.Endpoint(), "gs://"+bucket), getObjects)
}

func TestObject_MissingBucket(t *testing.T) {
	job := objectstoretest.NewJob(t, 1, "x")
	_, err := job.Run(t.Context(), newObject(server.Endpoint(), "gs://missing/f"))
	_ = exporttest.RequireError(t, err, export.ErrDestination, export.CodeNotFound)
}

// TestObject_LostResponses loses the response to the first request of each kind.
func TestObject_LostResponses(t *testing.T) {
	shortenRetryDelay(t)
	bucket, getObjects := newBucket(t)
	var seen sync.Map
	loseFirstResponse := func(w http.ResponseWriter, r *http.Request, s http.Handler) {
		if _, isRetry := seen.LoadOrStore(r.Method+r.URL.String(), true); !isRetry {
			s.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		s.ServeHTTP(w, r)
	}
	proxy := objectstoretest.StartProxy(t, server.Endpoint(), loseFirstResponse)
	getDestination := func(key string) export.Destination { return newObject(proxy, "gs://"+bucket+"/"+key) }
	objectstoretest.TestSetExport(t, getDestination, getObjects)
}

func TestBackend_ComposesManyParts(t *testing.T) {
	for _, partCount := range []int{32, 33, 32*32 + 1} {
		bucket, getObjects := newBucket(t)
		client, err := api.NewService(t.Context(), newObject(server.Endpoint(), "").getClientOptions()...)
		requireNoError(t, err)
		b := &backend{objects: client.Objects, bucket: bucket}
		upload := &objectstore.Upload{Name: "f", ID: "id", Tags: make([]string, partCount)}
		var expected []byte
		for number := 1; number <= partCount; number++ {
			part := fmt.Appendln(nil, number)
			expected = append(expected, part...)
			_, err := b.PutPart(t.Context(), upload, number, part)
			requireNoError(t, err)
		}
		_, err = b.CommitUpload(t.Context(), upload)
		requireNoError(t, err)
		if objects := getObjects(); len(objects) != 1 || objects["f"] != string(expected) {
			t.Errorf("%d parts: there are %d objects, and f is %.200q", partCount, len(objects), objects["f"])
		}
	}
}
