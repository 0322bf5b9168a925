//go:build linux

package cli

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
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

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"github.com/millrace/millrace/internal/testserver"
)

// A faultFormat is a format's flags and, if it has a trailer, a reader's check for it.
type faultFormat struct {
	extension, flags string
	isComplete       func([]byte) bool
}

var faultFormats = []faultFormat{
	{"parquet", "-f parquet", func(b []byte) bool { return len(b) > 4 && bytes.HasSuffix(b, []byte("PAR1")) }},
	{"csv.gz", "--compress gzip", func(b []byte) bool {
		return len(b) > 0 && isReadable(gzip.NewReader(bytes.NewReader(b)))
	}},
	{"csv", "-f csv", nil},
	{"tsv", "-f tsv", nil},
	{"jsonl", "-f jsonl", nil},
	{"json", "-f json", json.Valid},
	{"txt", "--template {{.g}}{{.pad}} --template-footer END", func(b []byte) bool {
		return bytes.HasSuffix(b, []byte("END\n"))
	}},
	{"csv.zst", "--compress zstd", func(b []byte) bool {
		return len(b) > 0 && isReadable(zstd.NewReader(bytes.NewReader(b), zstd.WithDecoderConcurrency(1)))
	}},
	{"xlsx", "-f xlsx", func(b []byte) bool {
		_, err := zip.NewReader(bytes.NewReader(b), int64(len(b)))
		return err == nil
	}},
}

// listFormats returns all formats in a full test run, and otherwise only where it checks their trailers.
func (r faultTest) listFormats() []faultFormat {
	if testserver.IsFull || strings.HasSuffix(r.Name(), "/pipe/error_in_mid-query") {
		return faultFormats
	}
	return faultFormats[:2]
}

func isReadable(r io.Reader, err error) bool {
	if err == nil {
		_, err = io.Copy(io.Discard, r)
	}
	return err == nil
}

// buildQuery returns a query for rowCount rows, of which the last must satisfy lastCondition.
func buildQuery(rowCount int, lastCondition string) string {
	return fmt.Sprintf("SELECT g, repeat(md5(g::text), 16) AS pad FROM (SELECT generate_series(1, %d) g) s "+
		"WHERE CASE WHEN g < %[1]d THEN true ELSE %s END", rowCount, lastCondition)
}

var (
	initialQuery = buildQuery(401, "true")
	finiteQuery  = buildQuery(1200, "true")
	hangingQuery = buildQuery(1200, "pg_sleep(600) IS NULL")
	endlessQuery = buildQuery(1<<30, "true")
)

// A faultTest exports to one destination, in all formats at once.
type faultTest struct {
	*testing.T
	serverMonitor
	kind              string
	directory, bucket string
}

func (r faultTest) isS3() bool { return strings.HasPrefix(r.kind, "s3") }

// startExports starts one export for each format, after each function of adjust has modified it.
func (r faultTest) startExports(query string, adjust ...func(*process)) (processes []*process) {
	for _, f := range r.listFormats() {
		p := newProcess(r.T, "millrace", "export", r.url, "--query", query)
		p.Args = append(p.Args, strings.Fields(f.flags)...)
		if r.isS3() {
			p.Args = append(p.Args, "-o", "s3://"+r.bucket+"/rows."+f.extension)
			p.Env = append(p.Env, getS3().Env()...)
		} else if r.kind != "pipe" {
			p.Args = append(p.Args, "-o", filepath.Join(r.directory, "rows."+f.extension))
		}
		if strings.HasSuffix(r.kind, "set") {
			p.Args = append(p.Args, "--max-rows", "400")
		}
		for _, adjust := range adjust {
			adjust(p)
		}
		processes = append(processes, p.start())
	}
	return processes
}

// startBlocked starts exports, and returns when they are blocked on their last row.
func (r faultTest) startBlocked() []*process {
	processes := r.startExports(hangingQuery)
	r.waitForSessions(len(processes), "wait_event = 'PgSleep'")
	return processes
}

// expectExit also checks that a stream has a trailer only after success.
func (r faultTest) expectExit(processes []*process, code int, message string) {
	r.Helper()
	for i, p := range processes {
		p.expectExit(code, message)
		f := faultFormats[i]
		if r.kind == "pipe" && f.isComplete != nil && f.isComplete(p.stdout.Bytes()) != (code == 0) {
			r.Errorf("wrong trailer in the %s stream after exit code %d", f.extension, code)
		}
	}
}

func (r faultTest) readOutput() map[string]string {
	if r.isS3() {
		objects, err := getS3().ReadObjects(r.Context(), r.bucket)
		requireNoError(r.T, err)
		return objects
	}
	contents := map[string]string{}
	requireNoError(r.T, fs.WalkDir(os.DirFS(r.directory), ".", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && name != "." {
			data, _ := os.ReadFile(filepath.Join(r.directory, name)) // a directory has no content
			contents[name] = string(data)
		}
		return err
	}))
	return contents
}

func (r faultTest) injectDiskFault(fault string) func(*process) {
	return func(p *process) {
		bad := newProcess(r.T, "millrace-with-disk-fault", append([]string{fault}, p.Args[1:]...)...)
		p.Path, p.Args = bad.Path, bad.Args
	}
}

// rejectUploads makes the S3 server fail the requests with a method, once an upload has begun.
func (r faultTest) rejectUploads(method string) func(*process) {
	target, _ := url.Parse(getS3().Endpoint())
	forward := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		if request.Method != method || !request.URL.Query().Has("uploadId") {
			forward.ServeHTTP(out, request)
			return
		}
		_, _ = io.Copy(io.Discard, request.Body)
		http.Error(out, "<Error><Code>InsufficientStorage</Code></Error>", http.StatusInsufficientStorage)
	}))
	r.Cleanup(proxy.Close)
	return func(p *process) { p.Env = append(p.Env, "AWS_ENDPOINT_URL_S3="+proxy.URL) }
}

func (r faultTest) redirectStdout(file *os.File, err error) func(*process) {
	requireNoError(r.T, err)
	r.Cleanup(func() { _ = file.Close() })
	return func(p *process) { p.Stdout = file }
}

func newSignalFault(s syscall.Signal, message string) func(faultTest) {
	return func(r faultTest) {
		processes := r.startBlocked()
		for _, p := range processes {
			requireNoError(r.T, p.Process.Signal(s))
		}
		r.expectExit(processes, 128+int(s), message)
	}
}

var faults = []struct {
	name, onlyKind string
	inject         func(faultTest)
}{
	{"killed connection", "", func(r faultTest) {
		processes := r.startBlocked()
		r.queryValue("SELECT count(pg_terminate_backend(pid))" + fromOtherSessions)
		r.expectExit(processes, exitSource, "terminating connection")
	}},
	{"stopped server", "", func(r faultTest) {
		server, err := testserver.StartPostgres()
		requireNoError(r.T, err)
		defer server.Stop()
		r.serverMonitor = newServerMonitor(r.T, server, "")
		processes := r.startBlocked()
		server.StopProcess()
		r.expectExit(processes, exitSource, "millrace: ")
	}},
	{"error in mid-query", "", func(r faultTest) {
		r.expectExit(r.startExports(buildQuery(1200, "1 / (g - g) = 0")), exitSource, "division by zero")
	}},
	{"full disk", "", func(r faultTest) {
		switch {
		case r.isS3():
			r.expectExit(r.startExports(finiteQuery, r.rejectUploads(http.MethodPut)),
				exitDestination, "InsufficientStorage")
		case r.kind == "pipe":
			toFullDevice := r.redirectStdout(os.OpenFile("/dev/full", os.O_WRONLY, 0))
			r.expectExit(r.startExports(finiteQuery, toFullDevice), exitDestination, "no space left")
		default:
			r.expectExit(r.startExports(finiteQuery, r.injectDiskFault("full")), exitDestination, "file too large")
		}
	}},
	{"failing sync", "", func(r faultTest) {
		switch {
		case r.kind == "s3 set":
			// The uploads are completed after the journal is written, so the commit stays pending.
			processes := r.startExports(initialQuery, r.rejectUploads(http.MethodPost))
			r.expectExit(processes, exitDestination, "run millrace recover 's3://")
			for _, failed := range processes {
				p := newProcess(r.T, "millrace", "recover", failed.Args[slices.Index(failed.Args, "-o")+1])
				p.Env = append(p.Env, getS3().Env()...)
				p.start().expectExit(0, "committed 401 rows")
			}
		case r.isS3():
			r.expectExit(r.startExports(finiteQuery, r.rejectUploads(http.MethodPost)),
				exitDestination, "InsufficientStorage")
		case r.kind == "pipe": // redirected to a file
			toFile := r.redirectStdout(os.CreateTemp(r.TempDir(), ""))
			r.expectExit(r.startExports(finiteQuery, r.injectDiskFault("sync"), toFile), exitDestination, "cannot sync")
		default:
			r.expectExit(r.startExports(finiteQuery, r.injectDiskFault("sync")), exitDestination, "cannot sync")
		}
	}},
	{"closed pipe", "pipe", func(r faultTest) {
		reader, writer, err := os.Pipe()
		_ = reader.Close()
		r.expectExit(r.startExports(endlessQuery, r.redirectStdout(writer, err)), exitDestination, "broken pipe")
	}},
	{"timeout", "", func(r faultTest) {
		addTimeout := func(p *process) { p.Args = append(p.Args, "--timeout", "700ms") }
		r.expectExit(r.startExports(hangingQuery, addTimeout), exitTimeout, "--timeout 700ms")
	}},
	{"SIGINT", "", newSignalFault(syscall.SIGINT, "SIGINT")},
	{"SIGTERM", "", newSignalFault(syscall.SIGTERM, "SIGTERM")},
}

func TestExport_FailureKeepsPreviousOutput(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"file", "set", "pipe", "s3", "s3 set"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			monitor := newServerMonitor(t, getPostgres(), "")
			r := faultTest{T: t, serverMonitor: monitor, kind: kind, directory: t.TempDir()}
			if r.isS3() {
				var err error
				r.bucket, err = getS3().NewBucket(t.Context())
				requireNoError(t, err)
			}
			r.expectExit(r.startExports(initialQuery), 0, "exported 401 rows")
			before := r.readOutput()
			compare := func(t *testing.T, after map[string]string) {
				t.Helper()
				if !maps.Equal(before, after) {
					t.Errorf("the output changed: before %q, after %q",
						slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after)))
				}
			}

			for _, fault := range faults {
				if fault.onlyKind != "" && fault.onlyKind != kind {
					continue
				}
				if fault.name == "stopped server" && kind != "set" && !testserver.IsFull {
					continue // it starts a server of its own
				}
				t.Run(fault.name, func(t *testing.T) {
					r := r
					r.T, r.t = t, t
					fault.inject(r)
					r.waitForNoSessions()
					after := r.readOutput()
					if kind == "s3 set" && fault.name == "failing sync" {
						// The recovered commit has the same rows, and a new manifest.
						for name := range before {
							if strings.HasSuffix(name, ".manifest") {
								before[name] = after[name]
							}
						}
					}
					compare(t, after)
					if r.isS3() {
						uploadCount, err := getS3().CountPendingUploads(t.Context(), r.bucket)
						if uploadCount != 0 || err != nil {
							t.Errorf("%d uploads are open (%v)", uploadCount, err)
						}
					}
				})
			}

			// A killed process may leave staged files, which the next export deletes.
			newSignalFault(syscall.SIGKILL, "")(r)
			r.waitForNoSessions()
			after := r.readOutput()
			maps.DeleteFunc(after, func(name, _ string) bool {
				return kind == "set" && strings.HasPrefix(name, ".millrace-")
			})
			compare(t, after)
			if kind == "set" {
				r.expectExit(r.startExports(initialQuery), 0, "exported")
				if now := r.readOutput(); len(now) != len(before) {
					t.Errorf("after the next export there are %q", slices.Sorted(maps.Keys(now)))
				}
			}
		})
	}
}

func TestExport_StalledPipe(t *testing.T) {
	t.Parallel()
	exitCodes := map[string]int{"SIGHUP": 129, "SIGINT": 130, "SIGTERM": 143, "timeout": exitTimeout}
	for name, code := range exitCodes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			monitor := newServerMonitor(t, getPostgres(), "")
			reader, writer, err := os.Pipe()
			requireNoError(t, err)
			defer reader.Close()
			defer writer.Close()
			// More than a pipe holds, and less than the export may read ahead.
			p := newProcess(t, "millrace", "export", monitor.url, "--query", buildQuery(6000, "pg_sleep(600) IS NULL"))
			p.Stdout, p.Stderr = writer, writer
			if code == exitTimeout {
				p.Args = append(p.Args, "--timeout", "2s")
			}
			p.start()
			if code != exitTimeout {
				monitor.waitForSessions(1, "wait_event = 'PgSleep'")
				waitUntil(t, "the pipe is full", func() bool {
					ready, err := unix.Poll([]unix.PollFd{{Fd: int32(writer.Fd()), Events: unix.POLLOUT}}, 0)
					return ready == 0 && err == nil
				})
				requireNoError(t, p.Process.Signal(syscall.Signal(code-128)))
			}
			p.expectExit(code, "")
			monitor.waitForNoSessions()
		})
	}
}

func TestExport_ConcurrentRuns(t *testing.T) {
	t.Parallel()
	monitor, directory := newServerMonitor(t, getPostgres(), ""), t.TempDir()
	monitor.queryValue("SELECT pg_advisory_lock(1)::text")
	var processes []*process
	for _, label := range []string{"a", "b"} {
		query := "SELECT '" + label + "' FROM pg_advisory_xact_lock_shared(1), generate_series(1, 6)"
		for _, output := range [][]string{{"-o", "one.csv"}, {"-o", "set.csv", "--max-rows", "2"}} {
			p := newProcess(t, "millrace", "export", monitor.url, "--no-header", "--query", query)
			p.Args = append(p.Args, output...)
			p.Dir = directory
			processes = append(processes, p.start())
		}
	}
	monitor.waitForSessions(len(processes), "wait_event = 'advisory'")
	monitor.queryValue("SELECT pg_advisory_unlock(1)")
	for _, p := range processes {
		p.expectExit(0, "exported 6 rows")
	}
	actual := faultTest{T: t, directory: directory}.readOutput()
	setText := actual["set-00001.csv"] + actual["set-00002.csv"] + actual["set-00003.csv"]
	for _, text := range []string{actual["one.csv"], setText} {
		if len(actual) != 5 || text != strings.Repeat("a\n", 6) && text != strings.Repeat("b\n", 6) {
			t.Errorf("the directory has %q", actual)
		}
	}
}
