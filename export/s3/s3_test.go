package s3

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/objectstore/objectstoretest"
	"github.com/millrace/millrace/export/storage/storagetest"
	"github.com/millrace/millrace/internal/testserver"
)

var (
	server         *testserver.S3
	requireNoError = objectstoretest.RequireNoError
)

func TestMain(m *testing.M) {
	var err error
	if server, err = testserver.StartS3(); err != nil {
		log.Fatal(err)
	}
	defer server.Stop()
	for _, pair := range server.Env() {
		name, value, _ := strings.Cut(pair, "=")
		_ = os.Setenv(name, value)
	}
	m.Run()
}

type testBucket struct {
	testing.TB
	name   string
	client *awss3.Client // nil for the default
}

func newBucket(t testing.TB) testBucket {
	name, err := server.NewBucket(t.Context())
	requireNoError(t, err)
	return testBucket{TB: t, name: name}
}

func (b testBucket) withEndpoint(endpoint string) testBucket {
	b.client = awss3.New(server.Client.Options(), func(options *awss3.Options) {
		options.BaseEndpoint, options.RetryMaxAttempts = &endpoint, 3
		options.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		options.DisableS3ExpressSessionAuth = new(true)
		options.Retryer = retry.NewStandard(func(o *retry.StandardOptions) { o.MaxBackoff = time.Millisecond })
	})
	return b
}

func (b testBucket) withProxy(intercept objectstoretest.Interceptor) testBucket {
	return b.withEndpoint(objectstoretest.StartProxy(b, server.Endpoint(), intercept))
}

func (b testBucket) getDestination(key string) export.Destination {
	return Object{URL: "s3://" + b.name + "/" + key, Client: b.client}
}

func (b testBucket) exportTables(key string, tableCount int, value string) error {
	job := objectstoretest.NewJob(b, tableCount, value)
	_, err := job.Run(b.Context(), b.getDestination(key))
	return err
}

// getObjects also checks that no upload is open.
func (b testBucket) getObjects() map[string]string {
	b.Helper()
	if count, err := server.CountPendingUploads(b.Context(), b.name); count != 0 || err != nil {
		b.Errorf("%d uploads are open (%v)", count, err)
	}
	objects, err := server.ReadObjects(b.Context(), b.name)
	requireNoError(b, err)
	return objects
}

func (b testBucket) assertObjects(expectedKeys, value string) {
	b.Helper()
	objectstoretest.AssertObjects(b, b.getObjects(), expectedKeys, value)
}

func TestObject_Conformance(t *testing.T) {
	storagetest.Run(t, storagetest.Config{NewDestination: func(t *testing.T) storagetest.Opener {
		return Object{URL: "s3://" + newBucket(t).name}
	}})
}

func TestObject_SetExport(t *testing.T) {
	bucket := newBucket(t)
	objectstoretest.TestSetExport(t, bucket.getDestination, bucket.getObjects)
}

func TestObject_Sync(t *testing.T) {
	bucket := newBucket(t)
	objectstoretest.TestSync(t, Object{URL: "s3://" + bucket.name}, bucket.getObjects)
}

func TestObject_KeyIsNotDecoded(t *testing.T) {
	const key = "directory/ż+%41?#.csv"
	bucket := newBucket(t)
	requireNoError(t, bucket.exportTables(key, 1, "x"))
	bucket.assertObjects(key, "x")
}

func TestObject_ConcurrentSets(t *testing.T) {
	bucket := newBucket(t)
	var group sync.WaitGroup
	for tableCount := 2; tableCount <= 5; tableCount++ {
		job := objectstoretest.NewJob(t, tableCount, strconv.Itoa(tableCount))
		group.Go(func() {
			if _, err := job.Run(t.Context(), bucket.getDestination("{table}")); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	winner := strings.Trim(bucket.getObjects()["t0"], "v\n")
	tableCount, err := strconv.Atoi(winner)
	requireNoError(t, err)
	bucket.assertObjects("_tables.manifest"+" t0 t1 t2 t3 t4"[:3*tableCount], winner)
}

func TestObject_Profile(t *testing.T) {
	bucket := newBucket(t)
	path := filepath.Join(t.TempDir(), "config")
	profile := fmt.Sprintf("[profile nightly]\naws_access_key_id = %s\naws_secret_access_key = %s\n",
		os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"))
	requireNoError(t, os.WriteFile(path, []byte(profile), 0o600))

	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	_ = exporttest.RequireError(t, bucket.exportTables("f", 1, "x"), export.ErrDestination, export.CodeAuthentication)
	objectstoretest.SetEnv(t, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_REGION=")
	_ = exporttest.RequireError(t, bucket.exportTables("f", 1, "x"), export.ErrDestination, export.CodeAuthentication)
	objectstoretest.SetEnv(t, "AWS_CONFIG_FILE="+path, "AWS_PROFILE=nightly")
	requireNoError(t, bucket.exportTables("f", 1, "x"))
	bucket.assertObjects("f", "x")
}

// TestObject_MissingBucket uses a proxy, because SeaweedFS creates a missing bucket.
func TestObject_MissingBucket(t *testing.T) {
	bucket := newBucket(t).withError(func(*http.Request) bool { return true }, 404, "NoSuchBucket", "")
	for _, key := range []string{"f", "{table}"} {
		_ = exporttest.RequireError(t, bucket.exportTables(key, 1, "x"), export.ErrDestination, export.CodeNotFound)
	}
	_, err := export.Recover(t.Context(), bucket.getDestination("{table}"))
	_ = exporttest.RequireError(t, err, export.ErrDestination, export.CodeNotFound)
}

func TestDefaultClient_AddressingStyle(t *testing.T) {
	for style, expected := range map[string]bool{"": true, "path": true, "virtual": false} {
		t.Setenv(addressingStyleVariable, style)
		client, err := newDefaultClient(t.Context())
		requireNoError(t, err)
		if actual := client.Options().UsePathStyle; actual != expected {
			t.Errorf("style %q: UsePathStyle is %t, expected %t", style, actual, expected)
		}
	}
	t.Setenv(addressingStyleVariable, "host")
	_, err := newDefaultClient(t.Context())
	_ = exporttest.RequireError(t, err, export.ErrUsage, export.CodeInvalidOption)
}

func TestGetFixedPartSize(t *testing.T) {
	for endpoint, expected := range map[string]int{
		"": 0, server.Endpoint(): 0, "https://account.eu.r2.cloudflarestorage.com/": 16 << 20,
	} {
		if actual := getFixedPartSize(endpoint); actual != expected {
			t.Errorf("part size for %q is %d, expected %d", endpoint, actual, expected)
		}
	}
}

// BenchmarkObject_SmallFiles exports 200 one-row tables with a round trip of 20 ms.
func BenchmarkObject_SmallFiles(b *testing.B) {
	bucket := newBucket(b)
	b.Setenv("AWS_ENDPOINT_URL_S3", objectstoretest.StartProxy(b, server.Endpoint(),
		func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			time.Sleep(20 * time.Millisecond)
			server.ServeHTTP(w, r)
		}))
	job := objectstoretest.NewJob(b, 200, "x")
	b.ReportAllocs()
	for b.Loop() {
		_, err := job.Run(b.Context(), bucket.getDestination("{table}.csv"))
		requireNoError(b, err)
	}
}
