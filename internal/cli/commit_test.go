//go:build linux

package cli

import (
	"bufio"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/millrace/millrace/internal/testserver"
)

// commitFileCount log lines for published files exceed the capacity of a pipe of one page.
var commitFileCount = os.Getpagesize() / 64

// A commitTest replaces a set of one-row files, each of which names the run that wrote it.
type commitTest struct {
	faultTest
	command, output string
}

func newCommitTest(t *testing.T, kind, command string) commitTest {
	c := commitTest{faultTest: faultTest{T: t, kind: kind, directory: t.TempDir()}, command: command}
	// A long name makes long log lines.
	name := strings.Repeat("n", 100)
	if command == "export" {
		name += ".csv"
	}
	c.output = filepath.Join(c.directory, name)
	if c.isS3() {
		var err error
		c.bucket, err = getS3().NewBucket(t.Context())
		requireNoError(t, err)
		c.output = "s3://" + c.bucket + "/" + name
	}
	return c
}

func (c commitTest) newCommand(args ...string) *process {
	p := newProcess(c.T, "millrace", args...)
	if c.isS3() {
		p.Env = append(p.Env, getS3().Env()...)
	}
	return p
}

// newJob fills database with rows that have label, and returns the command that writes them.
func (c commitTest) newJob(database, label string) *process {
	_, err := testserver.RunSQLite(database, fmt.Sprintf(`DROP TABLE IF EXISTS t;
		CREATE TABLE t AS SELECT '%s' AS run FROM generate_series(1, %d);`, label, commitFileCount))
	requireNoError(c.T, err)
	return c.newCommand(c.command, database, "-t", "t", "-f", "csv", "--max-rows", "1", "-o", c.output, "--verbose")
}

// signalWhilePublishing sends a signal after the first file is published. The
// process cannot publish the last one before, because it blocks on its log.
func (c commitTest) signalWhilePublishing(p *process, signal syscall.Signal) {
	if c.isS3() && signal == syscall.SIGKILL {
		proxy := c.startDrainingProxy()
		defer proxy.Close()
		p.Env = append(p.Env, "AWS_ENDPOINT_URL_S3="+proxy.URL)
	}
	reader, writer, err := os.Pipe()
	requireNoError(c.T, err)
	defer reader.Close()
	_, err = unix.FcntlInt(writer.Fd(), unix.F_SETPIPE_SZ, os.Getpagesize())
	requireNoError(c.T, err)
	p.Stderr = writer
	p.start()
	requireNoError(c.T, writer.Close())

	log := bufio.NewReaderSize(reader, 16)
	for line := ""; !strings.Contains(line, "published file"); {
		p.stderr.WriteString(line)
		if line, err = log.ReadString('\n'); err != nil {
			c.Fatalf("no file was published: %s", &p.stderr)
		}
	}
	requireNoError(c.T, p.Process.Signal(signal))
	if signal == syscall.SIGKILL {
		p.expectExit(exitSignal+int(signal), "")
		return
	}
	_, err = log.WriteTo(&p.stderr)
	requireNoError(c.T, err)
}

// startDrainingProxy returns a proxy to the S3 server whose Close waits for the requests of a
// killed client. While the server completes an upload, it can list an object that it cannot get.
func (c commitTest) startDrainingProxy() *httptest.Server {
	target, err := url.Parse(getS3().Endpoint())
	requireNoError(c.T, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	return httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		forward.ServeHTTP(out, request.WithContext(c.Context()))
	}))
}

// countFiles returns the number of data files by content, and of journals as "journal".
func (c commitTest) countFiles() map[string]int {
	counts := map[string]int{}
	for name, content := range c.readOutput() {
		switch {
		case strings.Contains("/"+name, "/.millrace-"):
		case strings.HasSuffix(name, ".journal"):
			counts["journal"]++
		case strings.HasSuffix(name, ".csv"):
			counts[strings.TrimSpace(strings.TrimPrefix(content, "run\n"))]++
		}
	}
	return counts
}

func (c commitTest) expectCompleteSet(label string) {
	c.Helper()
	if actual := c.countFiles(); !maps.Equal(actual, map[string]int{label: commitFileCount}) {
		c.Fatalf("file counts are %v, expected %d of %q", actual, commitFileCount, label)
	}
	c.newCommand("verify", c.output).start().expectExit(0, "verified")
}

func (c commitTest) expectPendingCommit(labels ...string) {
	c.Helper()
	if actual := c.countFiles(); !slices.Equal(slices.Sorted(maps.Keys(actual)), labels) {
		c.Fatalf("file counts after SIGKILL are %v, expected the keys %q", actual, labels)
	}
}

func TestCommit_SignalWhilePublishing(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"file/export", "file/sync", "s3/export"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kind, command, _ := strings.Cut(name, "/")
			c := newCommitTest(t, kind, command)
			database := filepath.Join(t.TempDir(), "app.db")

			// A signal that can be handled does not interrupt the commit.
			p := c.newJob(database, "run1")
			c.signalWhilePublishing(p, syscall.SIGTERM)
			p.expectExit(0, "")
			c.expectCompleteSet("run1")

			c.signalWhilePublishing(c.newJob(database, "run2"), syscall.SIGKILL)
			c.expectPendingCommit("journal", "run1", "run2")
			requireNoError(t, os.Rename(database, database+".moved"))
			c.newCommand("recover", c.output).start().expectExit(0, "committed")
			c.expectCompleteSet("run2")
			requireNoError(t, os.Rename(database+".moved", database))

			// The next run completes the commit before it opens the database.
			c.signalWhilePublishing(c.newJob(database, "run3"), syscall.SIGKILL)
			c.expectPendingCommit("journal", "run2", "run3")
			p = c.newJob(database, "run4")
			requireNoError(t, os.Remove(database))
			p.start().expectExit(exitSource, "completed an interrupted commit")
			c.expectCompleteSet("run3")
		})
	}
}
