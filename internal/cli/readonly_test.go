//go:build linux

package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/testserver"
)

// TestSQLite_ReadOnlyDirectoryHints runs as the servers' user, because root may write anywhere.
func TestSQLite_ReadOnlyDirectoryHints(t *testing.T) {
	t.Parallel()
	user, err := testserver.NewProcess("readonly")
	requireNoError(t, err)
	defer user.Stop()
	program, err := exec.LookPath("millrace")
	requireNoError(t, err)
	directory := filepath.Join(user.Directory, "it's 100%?")
	requireNoError(t, os.Mkdir(directory, 0o755))
	requireNoError(t, exec.Command("cp", program, user.Directory).Run())
	_, err = testserver.RunSQLite(filepath.Join(user.Directory, "live.db"), `PRAGMA journal_mode = WAL;
		CREATE TABLE t AS SELECT 1 AS n;
		PRAGMA wal_checkpoint(TRUNCATE); INSERT INTO t VALUES (2);
.cd `+user.Directory+`
.system cp live.db pending.db && cp live.db-wal pending.db-wal`)
	requireNoError(t, err)
	const moveScript = `cd "$0"; mv pending.db* live.db "$1"; chmod 555 "$1"`
	requireNoError(t, exec.Command("sh", "-c", moveScript, user.Directory, directory).Run())
	defer func() { requireNoError(t, os.Chmod(directory, 0o755)) }()
	runShell := func(script string) string {
		out, _ := user.NewCommand("sh", "-c", script, directory).CombinedOutput()
		return string(out)
	}

	message := runShell(`./millrace export "$0/live.db" --table t`)
	_, source, ok := strings.Cut(strings.TrimSpace(message), "use the source ")
	if actual := runShell("./millrace export --quiet --table t " + source); !ok || actual != "n\n1\n2\n" {
		t.Errorf("the hint %q gives %q", message, actual)
	}

	message = runShell(`./millrace export "$0/pending.db" --table t`)
	if strings.Contains(message, "immutable") || !strings.Contains(message, "pending.db-wal") {
		t.Errorf("with commits in the log: %s", message)
	}
	actual := runShell(`cp "$0"/pending.db* . && ./millrace export --quiet pending.db --table t`)
	if actual != "n\n1\n2\n" {
		t.Errorf("the copy gives %q", actual)
	}
}
