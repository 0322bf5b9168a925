package testserver

import (
	"os/exec"
	"strings"
)

// RunSQLite runs a script in the sqlite3 shell, which creates the file at path if
// necessary, and returns its output.
func RunSQLite(path, script string) (string, error) {
	cmd := exec.Command("sqlite3", "-bail", "-batch", "-init", "/dev/null", path)
	cmd.Stdin = strings.NewReader(script)
	out, err := RunCommand(cmd)
	return string(out), err
}
