package sqlite_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/sqlite"
)

func TestErrors_ClassAndCode(t *testing.T) {
	path := createDatabase(t, "CREATE TABLE t (a); INSERT INTO t VALUES (1);")
	missing := filepath.Join(t.TempDir(), "missing.db")
	unknownColumn := newTableJob(path, "t")
	unknownColumn.Columns = []string{"b"}
	escapingCondition := newTableJob(path, "t")
	escapingCondition.Where = "0)) OR ((1"
	for substring, test := range map[string]struct {
		job  export.Job
		code export.Code
	}{
		"missing.db":           {newTableJob(missing, "t"), export.CodeNotFound},
		"unable to open":       {newTableJob("file:"+missing, "t"), export.CodeNotFound},
		"not allowed":          {newTableJob("file:"+missing+"?mode=rwc", "t"), export.CodePermission},
		"not a database":       {newTableJob("errors_test.go", "t"), export.CodeCorrupt},
		"the database has: t":  {newTableJob(path, "u"), export.CodeNotFound},
		"no such column: b":    {unknownColumn, export.CodeNotFound},
		"syntax error":         {escapingCondition, export.CodeQuery},
		"integer overflow":     {newQueryJob(path, "SELECT abs(-9223372036854775807 - a) FROM t"), export.CodeQuery},
		"line 3, column 8: ":   {newQueryJob(path, "-- é\r\nSELECT a\r\nFROM é FROM"), export.CodeQuery},
		"would write":          {newQueryJob(path, "DELETE FROM t RETURNING a"), export.CodeInvalidOption},
		"line 2: a second":     {newQueryJob(path, "SELECT 1;\nDELETE FROM t"), export.CodeInvalidOption},
		"line 1: the client":   {newQueryJob(path, ".mode csv\nSELECT 1"), export.CodeInvalidOption},
		"Job.Params has 0 val": {newQueryJob(path, "SELECT ?"), export.CodeInvalidOption},
	} {
		t.Run(substring, func(t *testing.T) {
			class := export.ErrSource
			if test.code == export.CodeInvalidOption {
				class = export.ErrUsage
			}
			err := exporttest.RequireFailure(t, test.job, class, test.code)
			assertContains(t, err.Error(), substring)
			if err.Retryable {
				t.Error("the error is retryable")
			}
		})
	}
	if _, err := os.Stat(missing); err == nil {
		t.Error("the missing file was created")
	}
	exporttest.AssertEqual(t, runShell(t, path, "SELECT a FROM t"), "1\n")
}

func TestErrors_MistypedAddressHidesPassword(t *testing.T) {
	job := newTableJob("app:hunter2@tcp(db)/shop", "t")
	err := exporttest.RequireFailure(t, job, export.ErrSource, export.CodeNotFound)
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the error has the password: %v", err)
	}
}

// startShell starts a sqlite3 process. execute runs statements in it, and waits for their end.
func startShell(t *testing.T, path string) (execute func(sql string)) {
	shell := exec.Command("sqlite3", "-bail", path)
	input, err := shell.StdinPipe()
	requireNoError(t, err)
	output, err := shell.StdoutPipe()
	requireNoError(t, err)
	requireNoError(t, shell.Start())
	t.Cleanup(func() { requireNoError(t, errors.Join(input.Close(), shell.Wait())) })
	lines := bufio.NewScanner(output)
	return func(sql string) {
		_, _ = fmt.Fprintln(input, sql+"\nSELECT 'done';") // a failure is reported by Wait
		for lines.Scan() && lines.Text() != "done" {
			continue
		}
	}
}

func TestErrors_ExclusiveLock(t *testing.T) {
	sqlite.SetLockTimeout(t, 10*time.Millisecond)
	for _, mode := range []string{"DELETE", "WAL"} {
		path := createDatabase(t, "PRAGMA journal_mode = "+mode+"; CREATE TABLE t (a);")
		startShell(t, path)("PRAGMA locking_mode = EXCLUSIVE; INSERT INTO t VALUES (1);")
		err := exporttest.RequireFailure(t, newTableJob(path, "t"), export.ErrSource, export.CodeLocked)
		if !err.Retryable || !strings.Contains(err.Hint, "exclusive lock") || strings.Contains(err.Hint, "WAL") {
			t.Errorf("%s: Retryable = %t, error = %v", mode, err.Retryable, err)
		}
	}
}

func TestErrors_CancellationInterruptsQuery(t *testing.T) {
	job := newQueryJob(createDatabase(t, "CREATE TABLE t (a)"),
		"WITH RECURSIVE g(i) AS (SELECT 1 UNION ALL SELECT i FROM g) SELECT count(*) FROM g")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := job.Write(ctx, io.Discard); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("unexpected error: %v", err)
	}
}
