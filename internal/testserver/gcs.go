package testserver

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

// GCS is a fake-gcs-server, which checks no credentials. Only "install-tools full" installs it.
type GCS struct {
	*Process
	bucketCount atomic.Int32
}

// StartGCS starts a new server.
func StartGCS() (*GCS, error) {
	program, err := FindProgram("", "fake-gcs-server")
	if err != nil {
		return nil, err
	}
	process, err := NewProcess("gcs")
	if err != nil {
		return nil, err
	}
	s := &GCS{Process: process}
	cmd := s.NewCommand(program, "-scheme", "http", "-host", "127.0.0.1", "-port", strconv.Itoa(s.Port),
		"-external-url", s.Endpoint(), "-backend", "memory", "-log-level", "error")
	err = s.Start(cmd, syscall.SIGKILL, func(ctx context.Context) error {
		_, err := s.NewBucket(ctx)
		return err
	})
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Endpoint returns the server's URL.
func (s *GCS) Endpoint() string { return "http://127.0.0.1:" + strconv.Itoa(s.Port) }

// Env returns the environment variables that restrict a client to this server.
func (s *GCS) Env() []string { return []string{"STORAGE_EMULATOR_HOST=" + s.Endpoint()} }

// NewBucket creates a bucket and returns its name.
func (s *GCS) NewBucket(ctx context.Context) (string, error) {
	name := "bucket" + strconv.Itoa(int(s.bucketCount.Add(1)))
	_, err := sendRequest(ctx, http.MethodPost, s.Endpoint()+"/storage/v1/b", fmt.Sprintf(`{"name": %q}`, name))
	return name, err
}

// Objects returns the contents of the objects in bucket, by key.
func (s *GCS) Objects(ctx context.Context, bucket string) (map[string]string, error) {
	objectsURL := s.Endpoint() + "/storage/v1/b/" + bucket + "/o"
	data, err := sendRequest(ctx, http.MethodGet, objectsURL, "")
	if err != nil {
		return nil, err
	}
	var listing struct {
		Items []struct {
			Name string `json:"name"`
		} `json:"items"`
	}
	if err := json.Unmarshal(data, &listing); err != nil {
		return nil, err
	}
	contents := map[string]string{}
	for _, item := range listing.Items {
		data, err := sendRequest(ctx, http.MethodGet, objectsURL+"/"+url.PathEscape(item.Name)+"?alt=media", "")
		if err != nil {
			return nil, err
		}
		contents[item.Name] = string(data)
	}
	return contents, nil
}

// sendRequest returns the body of a successful response.
func sendRequest(ctx context.Context, method, target, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, target, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, request.URL.Path, response.Status, data)
	}
	return data, err
}
