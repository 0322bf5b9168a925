package objectstore

import (
	"path"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
)

// A Service has the constants of one kind of object store.
type Service struct {
	// Scheme is the URL scheme, and BucketTerm is the service's word for a bucket.
	Scheme, BucketTerm string
	// TypeName is the Go type of the destination, for the options in errors.
	TypeName string
	// CredentialsHint and EndpointHint name the settings for each.
	CredentialsHint, EndpointHint string
	// CleanupHint says what removes staged data that could not be deleted.
	CleanupHint string
}

// An Address is the parsed URL of an output and of its optional manifest.
type Address struct {
	Service
	// Name is "" or ends in a slash if the URL can only be a directory.
	Bucket, Name, Manifest string
}

// ParseAddress does not percent-decode. Its errors never repeat a URL, which may hold a secret.
func (s Service) ParseAddress(outputURL, manifestURL string) (Address, error) {
	bucket, name, err := s.parseURL(s.TypeName+".URL", outputURL)
	address := Address{Service: s, Bucket: bucket, Name: name}
	if err != nil || manifestURL == "" {
		return address, err
	}
	option := s.TypeName + ".Manifest"
	bucket, address.Manifest, err = s.parseURL(option, manifestURL)
	switch {
	case err != nil:
	case bucket != address.Bucket:
		err = driver.NewUsageError(option, "the manifest must be in the output's %s, %s", s.BucketTerm, address.Bucket)
	case address.Manifest == "" || strings.HasSuffix(address.Manifest, "/"):
		err = driver.NewUsageError(option, "the manifest's URL names a directory, not an object")
	}
	return address, err
}

func (s Service) parseURL(option, url string) (bucket, name string, err error) {
	scheme, rest, _ := strings.Cut(url, "://")
	bucket, name, _ = strings.Cut(rest, "/")
	_, afterColon, _ := strings.Cut(rest, ":")
	hasPassword := strings.Contains(bucket, ":") && strings.Contains(afterColon, "@")
	// The parameter of a shared access signature. Any other question mark is part of the key.
	hasSignature := strings.Contains(rest, "?sig=") || strings.Contains(rest, "&sig=")
	if hasPassword || hasSignature || strings.Contains(bucket, "@") {
		return "", "", driver.NewUsageError(option, "the %s:// URL must not contain credentials", s.Scheme).
			WithHint("%s", s.CredentialsHint)
	}
	if !strings.EqualFold(scheme, s.Scheme) || bucket == "" || strings.ContainsAny(bucket, ":{}?#") {
		return "", "", driver.NewUsageError(option, "invalid URL: expected %s://%s/key", s.Scheme, s.BucketTerm).
			WithHint("the server's address is not part of the URL; %s", s.EndpointHint)
	}
	return bucket, name, nil
}

// GetContentType returns the media type for the extension of name.
func GetContentType(name string) string {
	switch strings.ToLower(path.Ext(name)) {
	case ".csv":
		return "text/csv"
	case ".tsv":
		return "text/tab-separated-values"
	case ".json", ".manifest":
		return "application/json"
	case ".gz":
		return "application/gzip"
	case ".zst":
		return "application/zstd"
	case ".parquet":
		return "application/vnd.apache.parquet"
	case ".xlsx":
		return "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
	}
	return "application/octet-stream"
}
