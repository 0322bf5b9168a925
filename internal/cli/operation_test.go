//go:build linux

package cli

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func readReport(t *testing.T, path string) (r report) {
	t.Helper()
	data, err := os.ReadFile(path)
	requireNoError(t, err)
	requireNoError(t, json.Unmarshal(data, &r))
	return r
}

func TestReport_Signal(t *testing.T) {
	t.Parallel()
	monitor, path := newServerMonitor(t, getPostgres(), ""), filepath.Join(t.TempDir(), "report.json")
	p := newProcess(t, "millrace", "export", monitor.url+"&password=hunter2", "--query", hangingQuery, "--report", path)
	p.start()
	monitor.waitForSessions(1, "wait_event = 'PgSleep'")
	if actual := readReport(t, path); actual.Status != "running" || actual.ExitCode != nil {
		t.Errorf("the report of a running job is %+v", actual)
	}
	requireNoError(t, p.Process.Signal(syscall.SIGTERM))
	p.expectExit(143, "SIGTERM")
	actual := readReport(t, path)
	if actual.Status != "failed" || *actual.ExitCode != 143 || actual.Error.Class != "signal" {
		t.Errorf("the report after SIGTERM is %+v", actual)
	}
}

func TestRetries_ConnectionLost(t *testing.T) {
	t.Parallel()
	monitor, path := newServerMonitor(t, getPostgres(), ""), filepath.Join(t.TempDir(), "out.csv")
	monitor.queryValue("SELECT pg_advisory_lock(1)::text")
	p := newProcess(t, "millrace", "export", monitor.url, "--retries", "2", "--verbose", "-o", path,
		"--query", "SELECT 1 AS n FROM pg_advisory_xact_lock_shared(1)").start()
	monitor.waitForSessions(1, "wait_event = 'advisory'")
	monitor.queryValue("SELECT count(pg_terminate_backend(pid, 60000))" + fromOtherSessions +
		" AND wait_event = 'advisory'")
	monitor.queryValue("SELECT pg_advisory_unlock(1)")
	p.expectExit(0, "retry=1")
	if actual, err := os.ReadFile(path); string(actual) != "n\n1\n" {
		t.Errorf("the output is %q, %v", actual, err)
	}
}
