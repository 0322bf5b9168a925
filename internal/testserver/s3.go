package testserver

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const s3AccessKey, s3SecretKey = "millrace", "not-a-secret"

// S3 is a Versity gateway or, with IsFull, a SeaweedFS server. Both check signatures.
type S3 struct {
	*Process
	// Client uses static credentials, and reads no configuration.
	Client *s3.Client

	bucketCount atomic.Int32
	portsByFlag map[string]int
}

// StartS3 starts a new server.
func StartS3() (*S3, error) {
	process, err := NewProcess("s3")
	if err != nil {
		return nil, err
	}
	s := &S3{Process: process, portsByFlag: map[string]int{}}
	s.Client = s3.New(s3.Options{
		Region:           "us-east-1",
		BaseEndpoint:     aws.String(s.Endpoint()),
		UsePathStyle:     true,
		RetryMaxAttempts: 1,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: s3AccessKey, SecretAccessKey: s3SecretKey}, nil
		}),
	})
	start := s.startVersityGateway
	if IsFull {
		start = s.startSeaweedFS
	}
	if err := start(); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// startVersityGateway serves the directory "data". The metadata goes into a
// sidecar directory, because not every file system has extended attributes.
func (s *S3) startVersityGateway() error {
	program, err := FindProgram("versitygw", "versitygw")
	if err != nil {
		return err
	}
	if _, err := RunCommand(s.NewCommand("mkdir", "data", "metadata")); err != nil {
		return err
	}
	cmd := s.NewCommand(program, "--port", "127.0.0.1:"+strconv.Itoa(s.Port),
		"--access", s3AccessKey, "--secret", s3SecretKey, "--quiet",
		"posix", "--sidecar", filepath.Join(s.Directory, "metadata"), filepath.Join(s.Directory, "data"))
	cmd.Env = append(cmd.Env, "AWS_EC2_METADATA_DISABLED=true")
	return s.Start(cmd, syscall.SIGKILL, s.checkReady)
}

func (s *S3) startSeaweedFS() error {
	weed, err := FindProgram("seaweedfs", "weed")
	if err != nil {
		return err
	}
	config, err := s.WriteFile("s3.json", fmt.Appendf(nil, `{"identities": [{"name": "test",
		"actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, s3AccessKey, s3SecretKey))
	if err != nil {
		return err
	}
	args := []string{
		"-logtostderr", "server", "-dir=" + s.Directory, "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none",
		"-volume.max=1000", "-volume.minFreeSpace=0", "-volume.preStopSeconds=0",
		"-filer.localSocket=" + filepath.Join(s.Directory, "filer.sock"),
		"-s3.localSocket=" + filepath.Join(s.Directory, "s3.sock"),
		"-s3", "-s3.config=" + config, "-s3.ip.bind=127.0.0.1", "-s3.port=" + strconv.Itoa(s.Port),
		"-s3.port.iceberg=0", "-s3.iam=false",
	}
	usedPorts := map[int]bool{s.Port: true}
	portFlags := []string{
		"master.port", "master.port.grpc", "volume.port", "volume.port.grpc",
		"filer.port", "filer.port.grpc", "s3.port.grpc",
	}
	for _, name := range portFlags {
		port := s.Port
		for usedPorts[port] {
			port, err = FindFreePort()
			if err != nil {
				return err
			}
		}
		usedPorts[port] = true
		s.portsByFlag[name] = port
		args = append(args, fmt.Sprintf("-%s=%d", name, port))
	}
	cmd := s.NewCommand(weed, args...)
	cmd.Env = append(
		cmd.Env,
		"TMPDIR="+s.Directory,
		"AWS_EC2_METADATA_DISABLED=true",
		"WEED_MASTER_VOLUME_GROWTH_COPY_1=1",
	)
	return s.Start(cmd, syscall.SIGKILL, s.checkReady)
}

// checkReady writes two objects, because a new SeaweedFS accepts one and then blocks
// further writes until 15 seconds after startup.
func (s *S3) checkReady(ctx context.Context) error {
	bucket, err := s.NewBucket(ctx)
	for _, key := range []string{"first", "second"} {
		if err == nil {
			input := &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: strings.NewReader(key)}
			_, err = s.Client.PutObject(ctx, input)
		}
	}
	return err
}

// Stop stops the server, and removes its directory and the sockets that SeaweedFS creates in /tmp.
func (s *S3) Stop() {
	s.Process.Stop()
	for name, port := range s.portsByFlag {
		if component, ok := strings.CutSuffix(name, ".port.grpc"); ok {
			_ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", component, port))
		}
	}
}

// Endpoint returns the server's URL.
func (s *S3) Endpoint() string { return "http://127.0.0.1:" + strconv.Itoa(s.Port) }

// Env returns the environment variables that restrict an AWS client to this server.
func (s *S3) Env() []string {
	missingFile := filepath.Join(s.Directory, "none")
	return []string{
		"AWS_ACCESS_KEY_ID=" + s3AccessKey, "AWS_SECRET_ACCESS_KEY=" + s3SecretKey,
		"AWS_SESSION_TOKEN=", "AWS_PROFILE=", "AWS_REGION=us-east-1",
		"AWS_ENDPOINT_URL=" + s.Endpoint(), "AWS_ENDPOINT_URL_S3=" + s.Endpoint(),
		"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false",
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + missingFile, "AWS_SHARED_CREDENTIALS_FILE=" + missingFile,
	}
}

// NewBucket creates a bucket and returns its name.
func (s *S3) NewBucket(ctx context.Context) (string, error) {
	name := "bucket" + strconv.Itoa(int(s.bucketCount.Add(1)))
	_, err := s.Client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &name})
	return name, err
}

// ReadObjects returns the contents of the objects in bucket, by key.
func (s *S3) ReadObjects(ctx context.Context, bucket string) (map[string]string, error) {
	contents := map[string]string{}
	pages := s3.NewListObjectsV2Paginator(s.Client, &s3.ListObjectsV2Input{Bucket: &bucket})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			out, err := s.Client.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: object.Key})
			if err != nil {
				return nil, err
			}
			data, err := io.ReadAll(out.Body)
			_ = out.Body.Close()
			if err != nil {
				return nil, err
			}
			contents[*object.Key] = string(data)
		}
	}
	return contents, nil
}

// CountPendingUploads returns the number of multipart uploads to bucket that are neither completed nor aborted.
func (s *S3) CountPendingUploads(ctx context.Context, bucket string) (int, error) {
	out, err := s.Client.ListMultipartUploads(ctx, &s3.ListMultipartUploadsInput{Bucket: &bucket})
	if err != nil {
		return 0, err
	}
	return len(out.Uploads), nil
}
