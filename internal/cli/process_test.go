//go:build linux

package cli

import (
	"bytes"
	"context"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sys/unix"

	"github.com/millrace/millrace/internal/testserver"
)

// runWithDiskFault is the command with the fault that its first argument names:
// "full", where no file can grow past a few bytes, or "sync", where fsync fails.
func runWithDiskFault() {
	var err error
	if os.Args[1] == "full" {
		err = unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 100, Max: 100})
	} else {
		err = installFsyncFilter()
	}
	if err != nil {
		log.Fatal(err)
	}
	os.Args = os.Args[1:]
	Main()
}

func installFsyncFilter() error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the system call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_FSYNC, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EIO)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC,
		uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return nil
}

// waitTimeout bounds the wait for an event that should be immediate.
const waitTimeout = time.Minute

// A process is one run of a program, which is killed when the test ends.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr bytes.Buffer
}

func newProcess(t *testing.T, program string, args ...string) *process {
	ctx, cancel := context.WithTimeout(t.Context(), 2*waitTimeout)
	t.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, program, args...), t: t}
	p.Env, p.Stdout, p.Stderr, p.WaitDelay = getEnvironment(), &p.stdout, &p.stderr, time.Second
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	requireNoError(p.t, p.Start())
	return p
}

// expectExit waits for the process, and checks its exit code as a shell reports it, and its standard error.
func (p *process) expectExit(code int, message string) {
	p.t.Helper()
	_ = p.Wait()
	actual := p.ProcessState.ExitCode()
	if status := p.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		actual = 128 + int(status.Signal())
	}
	stderr := p.stderr.String()
	if actual != code || !strings.Contains(stderr, message) || strings.Contains(stderr, "DATA RACE") {
		p.t.Errorf("%q: exit code %d, expected %d and %q; standard error:\n%s", p.Args, actual, code, message, stderr)
	}
}

func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timeout while waiting until %s", description)
		}
	}
}

// A serverMonitor is a test's own connection to a new database.
type serverMonitor struct {
	t    *testing.T
	url  string
	conn *pgconn.PgConn
}

func newServerMonitor(t *testing.T, server *testserver.Postgres, script string) serverMonitor {
	name, err := server.NewDatabase(script)
	requireNoError(t, err)
	conn, err := pgconn.Connect(t.Context(), server.URL(name))
	requireNoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return serverMonitor{t: t, url: server.URL(name), conn: conn}
}

// queryValue returns the first cell of the last statement.
func (monitor serverMonitor) queryValue(sql string) string {
	monitor.t.Helper()
	results, err := monitor.conn.Exec(monitor.t.Context(), sql).ReadAll()
	requireNoError(monitor.t, err)
	return string(results[len(results)-1].Rows[0][0])
}

const fromOtherSessions = " FROM pg_stat_activity WHERE datname = current_database()" +
	" AND backend_type = 'client backend' AND pid <> pg_backend_pid()"

// waitForSessions waits until sessionCount other sessions satisfy the condition.
func (monitor serverMonitor) waitForSessions(sessionCount int, condition string) {
	monitor.t.Helper()
	waitUntil(monitor.t, strconv.Itoa(sessionCount)+" sessions have "+condition, func() bool {
		return monitor.queryValue("SELECT count(*)"+fromOtherSessions+" AND "+condition) == strconv.Itoa(sessionCount)
	})
}

func (monitor serverMonitor) waitForNoSessions() {
	monitor.t.Helper()
	monitor.waitForSessions(0, "true")
}
