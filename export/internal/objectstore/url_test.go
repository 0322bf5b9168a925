package objectstore

import (
	"errors"
	"strings"
	"testing"

	"github.com/millrace/millrace/export/internal/driver"
)

var testService = Service{Scheme: "s3", BucketTerm: "bucket", TypeName: "Object"}

func TestParseAddress_Valid(t *testing.T) {
	for url, expectedName := range map[string]string{
		"s3://b": "", "s3://b/": "", "S3://b/d/": "d/", "s3://b/a@b:c/%41?#{table}": "a@b:c/%41?#{table}",
	} {
		actual, err := testService.ParseAddress(url, "s3://b/m.json")
		expected := Address{Service: testService, Bucket: "b", Name: expectedName, Manifest: "m.json"}
		if actual != expected || err != nil {
			t.Errorf("%s: result is %+v, %v; expected %+v", url, actual, err, expected)
		}
	}
}

func TestParseAddress_Invalid(t *testing.T) {
	assertInvalid := func(url, manifest, expectedOption string) {
		_, err := testService.ParseAddress(url, manifest)
		typed, ok := errors.AsType[*driver.Error](err)
		if !ok || typed.Option != expectedOption || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q, %q: error is %v, expected %s and no secret", url, manifest, err, expectedOption)
		}
	}
	for _, url := range []string{
		"", "s3:///key", "s3://{table}/key", "b/key", "gs://b/key", "s3://host:9000/key",
		"s3://id:hunter2@b/key", "s3://id:hunter2/x@b/key", "s3://b/key?sv=1&sig=hunter2",
	} {
		assertInvalid(url, "", "Object.URL")
	}
	for _, manifest := range []string{"s3://other/key", "s3://b", "s3://b/d/", "m.json", "s3://id:hunter2@b/key"} {
		assertInvalid("s3://b/key", manifest, "Object.Manifest")
	}
}

func FuzzParseAddress(f *testing.F) {
	f.Add("s3://bucket/directory/key")
	f.Add("s3://id:secret@bucket")
	f.Fuzz(func(t *testing.T, url string) {
		address, err := testService.ParseAddress(url, "")
		if err != nil {
			return
		}
		_, rest, _ := strings.Cut(url, "://")
		if rest != address.Bucket && rest != address.Bucket+"/"+address.Name {
			t.Errorf("%q was parsed as %q and %q", url, address.Bucket, address.Name)
		}
	})
}
