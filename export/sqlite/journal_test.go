package sqlite_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
)

// The hints for a read-only directory are in the command's tests, which can run as another user.

func TestImmutable_PendingJournal(t *testing.T) {
	insert := buildSeries(499) + "INSERT INTO t SELECT i + 1, zeroblob(900) FROM g;"
	for suffix, script := range map[string]string{
		"-wal":     "PRAGMA journal_mode = WAL;" + insert,
		"-journal": "PRAGMA cache_size = 1; BEGIN;" + insert,
	} {
		directory := t.TempDir()
		live, copied := filepath.Join(directory, "live.db"), filepath.Join(directory, "copy.db")
		runShell(t, live, "CREATE TABLE t (n, pad); INSERT INTO t VALUES (1, NULL);"+script+
			"\n.system cp "+live+" "+copied+"\n.system cp "+live+suffix+" "+copied+suffix+"\n")
		job := newQueryJob("file:"+copied+"?immutable=1", "SELECT count(*) AS n FROM t")
		err := exporttest.RequireFailure(t, job, export.ErrSource, export.CodeUnsupported)
		assertContains(t, err.Error(), "immutable=1 would ignore", "copy.db"+suffix)
		if suffix == "-wal" {
			exporttest.AssertEqual(t, exportToString(t, newQueryJob(copied, job.Query)), "n\n500\n")
		}
	}
}

func TestImmutable_CommittedJournal(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.db")
	runShell(t, path, "PRAGMA journal_mode = PERSIST; CREATE TABLE t (n); INSERT INTO t VALUES (1);")
	if info, err := os.Stat(path + "-journal"); err != nil || info.Size() == 0 {
		t.Fatalf("there is no journal: %v", err)
	}
	exporttest.AssertEqual(t, exportToString(t, newTableJob("file:"+path+"?immutable=1", "t")), "n\n1\n")
}
