// Package modeltest checks sync against a full export, on each real database,
// after seeded random changes.
package modeltest

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/files"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/mysql"
	"github.com/millrace/millrace/export/parquet"
	"github.com/millrace/millrace/export/postgres"
	"github.com/millrace/millrace/export/sqlite"
	"github.com/millrace/millrace/internal/testserver"
)

// With childSourceVariable set, the test binary is a sync that the test kills.
const childSourceVariable, childOutputVariable = "MODELTEST_SOURCE", "MODELTEST_OUTPUT"

var syncOptions = export.SyncOptions{SplitSize: 64 << 10}

func TestMain(m *testing.M) {
	address := os.Getenv(childSourceVariable)
	if address == "" {
		os.Exit(m.Run())
	}
	job := newJob(address)
	job.MaxRate = 500_000
	if _, err := job.Sync(
		context.Background(),
		files.Path{Name: os.Getenv(childOutputVariable)},
		syncOptions,
	); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func newJob(address string) export.Job {
	open := sqlite.File
	switch scheme, _, _ := strings.Cut(address, "://"); scheme {
	case "postgres":
		open = postgres.URL
	case "mysql":
		open = mysql.URL
	}
	return export.Job{Source: open(address), AllTables: true, Prune: true, Format: parquet.Format{}, Jobs: 3}
}

// A database is the subject of the model. Its scripts may have the placeholders
// {id} for a random key, {new} for the first of 1,000 unused keys, and {round}.
type database struct {
	address string
	// newClient returns a client that runs the script on its standard input, and stops at an error.
	newClient func() *exec.Cmd
	restart   func() error // nil if there is no server
	// rowChanges run in random combinations. Each of rareChanges runs once, in random order.
	rowChanges, rareChanges []string
	// longTransaction stays open during a sync, and is committed afterwards.
	longTransaction string
}

type model struct {
	*testing.T
	database
	random    *rand.Rand
	directory string
	round     int
	nextKey   int
}

func (m *model) expandScript(script string) string {
	m.nextKey += 1000
	return strings.NewReplacer(
		"{id}", strconv.Itoa(m.random.IntN(5000)), "{new}", strconv.Itoa(m.nextKey), "{round}", strconv.Itoa(m.round),
	).Replace(script) + ";\n"
}

func (m *model) runScript(script string) {
	m.Helper()
	client := m.newClient()
	script = m.expandScript(script)
	m.Logf("round %d: %s", m.round, script)
	client.Stdin = strings.NewReader(script)
	_, err := testserver.RunCommand(client)
	exporttest.RequireNoError(m, err)
}

// beginTransaction runs longTransaction, and returns the function that commits it.
func (m *model) beginTransaction() (commit func()) {
	client := m.newClient()
	client.Stderr = os.Stderr
	input, err := client.StdinPipe()
	exporttest.RequireNoError(m, err)
	output, err := client.StdoutPipe()
	exporttest.RequireNoError(m, err)
	exporttest.RequireNoError(m, client.Start())
	_, err = io.WriteString(input, m.expandScript("BEGIN; "+m.longTransaction+"; SELECT 1"))
	exporttest.RequireNoError(m, err)
	_, err = bufio.NewReader(output).ReadString('\n')
	exporttest.RequireNoError(m, err)
	return func() {
		_, _ = io.WriteString(input, "COMMIT;\n") // Wait reports a failure
		_ = input.Close()
		exporttest.RequireNoError(m, client.Wait())
	}
}

// killSync starts a slow sync in another process, and kills it once it has a checkpoint or is committing.
func (m *model) killSync(output string) {
	child := exec.Command(os.Args[0])
	child.Env = append(os.Environ(), childSourceVariable+"="+m.address, childOutputVariable+"="+output)
	child.Stderr = os.Stderr
	exporttest.RequireNoError(m, child.Start())
	exited := make(chan error, 1)
	go func() { exited <- child.Wait() }()
	for {
		select {
		case err := <-exited:
			exporttest.RequireNoError(m, err)
			return
		case <-time.After(time.Millisecond):
		}
		if _, err := os.Stat(filepath.Join(output, "_sync.journal")); err == nil {
			_ = child.Process.Kill() // it may have just exited
			m.Log("killed a sync:", <-exited)
			return
		}
	}
}

// syncAndExport saves a copy of the synced files and a full export for the round.
func (m *model) syncAndExport(output string) export.SyncResult {
	job := newJob(m.address)
	result, err := job.Sync(m.Context(), files.Path{Name: output}, syncOptions)
	exporttest.RequireNoError(m, err)
	saved := filepath.Join(m.directory, fmt.Sprintf("round-%02d", m.round))
	exporttest.RequireNoError(m, os.CopyFS(filepath.Join(saved, "sync"), os.DirFS(output)))
	_, err = job.Run(m.Context(), files.Path{Name: filepath.Join(saved, "export", "{table}.parquet")})
	exporttest.RequireNoError(m, err)
	return result
}

// compareScript prints each table of each round whose synced rows differ from the exported ones.
const compareScript = `
import duckdb, pathlib, sys
count = 0
for saved in sorted(pathlib.Path(sys.argv[1]).glob("round-*")):
    tables = sorted(file.stem for file in saved.glob("export/*.parquet"))
    directories = sorted(path.name for path in saved.glob("sync/*") if path.is_dir())
    if tables != directories:
        print(saved.name, tables, directories)
    for table in tables:
        synced, exported = f"FROM '{saved}/sync/{table}/*.parquet'", f"FROM '{saved}/export/{table}.parquet'"
        rows = duckdb.sql(f"({synced} EXCEPT ALL {exported}) UNION ALL ({exported} EXCEPT ALL {synced})").fetchall()
        if rows or duckdb.sql(synced).columns != duckdb.sql(exported).columns:
            print(saved.name, table, rows[:3])
        count += 1
assert count > 0
`

func runModel(t *testing.T, db database, schema string) {
	seed, _ := strconv.ParseUint(os.Getenv("MODELTEST_SEED"), 10, 64)
	m := &model{T: t, database: db, random: rand.New(rand.NewPCG(seed, 1)), directory: t.TempDir(), nextKey: 10_000}
	m.runScript(schema)
	output := filepath.Join(m.directory, "lake")
	m.killSync(output)
	first := m.syncAndExport(output)
	if first.Resumed.Files == 0 {
		t.Log("the first sync resumed no file") // the kill came during the commit
	}
	m.round++
	if unchanged := m.syncAndExport(output); unchanged.Written.Files > 0 || unchanged.Kept.Files < 6 {
		t.Errorf("without a change, kept %+v and wrote %+v", unchanged.Kept, unchanged.Written)
	}

	keptCount, roundCount := 0, len(db.rareChanges)+2
	if testserver.IsFull {
		roundCount *= 2
	}
	for _, index := range m.random.Perm(roundCount) {
		m.round++
		var changes []string
		for range m.random.IntN(4) {
			changes = append(changes, m.expandScript(db.rowChanges[m.random.IntN(len(db.rowChanges))]))
		}
		if index < len(db.rareChanges) {
			changes = append(changes, db.rareChanges[index])
		}
		if len(changes) > 0 {
			m.runScript(strings.TrimSuffix(strings.Join(changes, ""), ";\n"))
		}
		commit := func() {}
		switch {
		case m.round%9 == 4 && db.restart != nil:
			exporttest.RequireNoError(t, db.restart())
		case m.round%7 == 5:
			m.killSync(output)
		case m.round%3 == 0:
			commit = m.beginTransaction()
		}
		keptCount += m.syncAndExport(output).Kept.Files
		commit()
	}
	if keptCount < m.round*first.Written.Files/4 {
		t.Errorf("only %d files were kept in %d rounds of about %d files", keptCount, m.round, first.Written.Files)
	}
	differences, err := testserver.RunPython(compareScript, m.directory)
	exporttest.RequireNoError(t, err)
	exporttest.AssertEqual(t, differences, "")
}
