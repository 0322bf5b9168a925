// Package testserver starts temporary servers on loopback for tests and
// benchmarks, from the programs that scripts/install-tools finds or installs.
package testserver

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	startupTimeout  = 2 * time.Minute
	shutdownTimeout = 10 * time.Second
	pollInterval    = 20 * time.Millisecond
)

//go:embed sql
var scripts embed.FS

// GetEdgeCaseSQL returns the SQL that creates the tables of edge-case
// values, for "postgres", "mysql" or "sqlite".
func GetEdgeCaseSQL(database string) string {
	text, err := scripts.ReadFile("sql/hard." + database + ".sql")
	if err != nil {
		panic(err)
	}
	return string(text)
}

// GetToolsDirectory returns the directory of installed tools, as scripts/tools-dir computes it.
func GetToolsDirectory() string {
	if dir := os.Getenv("MILLRACE_TOOLS"); dir != "" {
		return dir
	}
	if os.Geteuid() == 0 {
		return "/var/cache/millrace"
	}
	return filepath.Join(homeDirectory, ".cache", "millrace")
}

// homeDirectory is read before any test changes HOME.
var homeDirectory = os.Getenv("HOME")

// FindProgram returns the path of a program. With IsFull it searches the named conda
// environment first. Otherwise it searches only system and unpacked Debian packages.
func FindProgram(environment, program string) (string, error) {
	var candidates []string
	if IsFull {
		candidates = append(candidates, filepath.Join(GetToolsDirectory(), environment, "bin", program))
	}
	debianPaths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + program)
	slices.Reverse(debianPaths)
	fallbackPaths := []string{program, "/usr/sbin/" + program, filepath.Join(GetToolsDirectory(), "bin", program)}
	for _, name := range slices.Concat(candidates, debianPaths, fallbackPaths) {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed; make test and make test-full install it", program)
}

// RunPython runs a script in the environment that has pyarrow, duckdb,
// datafusion, pandas, polars, deltalake and openpyxl, and returns its standard output.
func RunPython(script string, args ...string) (string, error) {
	// The interpreter's shutdown can deadlock with pyarrow's threads, so it is skipped.
	script += "\nimport os, sys; sys.stdout.flush(); os._exit(0)"
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	python := filepath.Join(GetToolsDirectory(), "python", "bin", "python")
	out, err := RunCommand(exec.CommandContext(ctx, python, append([]string{"-c", script}, args...)...))
	return string(out), err
}

// RunCommand runs a command and returns its standard output. An error includes its standard error.
func RunCommand(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, strings.TrimSpace(stderr.String()))
	}
	return out, err
}

// A Process is a server with its own temporary directory and loopback port.
type Process struct {
	Directory string
	Port      int

	cmd        *exec.Cmd
	exited     chan struct{}
	stopSignal syscall.Signal
	readyCheck func(context.Context) error
}

// NewProcess creates the directory and selects the port. Stop removes the directory.
func NewProcess(name string) (*Process, error) {
	port, err := FindFreePort()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "millrace-"+name+"-")
	if err != nil {
		return nil, err
	}
	return &Process{Directory: dir, Port: port}, chownToServerUser(dir)
}

// FindFreePort returns a loopback port that nothing listens on.
func FindFreePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// WriteFile writes a file with mode 0600 in the server's directory and returns its path.
func (p *Process) WriteFile(name string, data []byte) (string, error) {
	path := filepath.Join(p.Directory, name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return "", err
	}
	return path, chownToServerUser(path)
}

// NewCommand returns a command that runs in the server's directory, as the server's
// user, which is never root.
func (p *Process) NewCommand(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.SysProcAttr = p.Directory, newSysProcAttr()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.Directory, "LC_ALL=C"}
	return cmd
}

// Start runs the server and waits until checkReady returns nil. Stop sends it stopSignal.
func (p *Process) Start(cmd *exec.Cmd, stopSignal syscall.Signal, checkReady func(context.Context) error) error {
	log, err := os.Create(filepath.Join(p.Directory, "server.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	p.cmd, p.stopSignal, p.exited, p.readyCheck = cmd, stopSignal, exited, checkReady
	go func() {
		_ = cmd.Wait() // termination by a signal is expected
		close(exited)
	}()
	ctx, cancel := context.WithTimeout(context.Background(), startupTimeout)
	defer cancel()
	for err = checkReady(ctx); err != nil; err = checkReady(ctx) {
		select {
		case <-time.After(pollInterval):
			continue
		case <-exited:
		case <-ctx.Done():
		}
		logText, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%s did not start: %w\n%s", filepath.Base(cmd.Path), err, logText)
	}
	return nil
}

// Restart stops the server as StopProcess does, and starts it again on the same data and port.
func (p *Process) Restart() error {
	cmd := p.NewCommand(p.cmd.Path, p.cmd.Args[1:]...)
	cmd.Env = p.cmd.Env
	p.StopProcess()
	return p.Start(cmd, p.stopSignal, p.readyCheck)
}

// StopProcess stops the server and keeps its directory.
func (p *Process) StopProcess() {
	if p.cmd == nil {
		return
	}
	_ = p.cmd.Process.Signal(p.stopSignal)
	select {
	case <-p.exited:
	case <-time.After(shutdownTimeout):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
	p.cmd = nil
}

// Stop stops the server and removes its directory.
func (p *Process) Stop() {
	p.StopProcess()
	_ = os.RemoveAll(p.Directory)
}
