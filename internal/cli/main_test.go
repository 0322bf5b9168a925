//go:build linux

package cli

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/millrace/millrace/internal/testserver"
)

func TestMain(m *testing.M) {
	testscript.Main(suite{M: m}, map[string]func(){
		"millrace":                 Main,
		"millrace-with-disk-fault": runWithDiskFault,
	})
}

// suite stops the servers that its tests started.
type suite struct{ *testing.M }

var (
	stopMu    sync.Mutex
	stopFuncs []func()
)

func (s suite) Run() int {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // under nohup, children would inherit it ignored
	// Many tests wait for a timeout, so more of them run at once than there are cores.
	if err := flag.Set("test.parallel", "4"); err != nil {
		log.Panic(err)
	}
	code := s.M.Run()
	for _, stop := range stopFuncs {
		stop()
	}
	return code
}

func startOnDemand[S interface{ Stop() }](start func() (S, error)) func() S {
	return sync.OnceValue(func() S {
		server, err := start()
		if err != nil {
			log.Panic(err)
		}
		stopMu.Lock()
		defer stopMu.Unlock()
		stopFuncs = append(stopFuncs, server.Stop)
		return server
	})
}

var (
	getPostgres = startOnDemand(func() (*testserver.Postgres, error) { return testserver.StartPostgres() })
	getMariaDB  = startOnDemand(func() (*testserver.MySQL, error) { return testserver.StartMariaDB() })
	getS3       = startOnDemand(testserver.StartS3)
)

// getEnvironment returns all that the command inherits, so that it finds no database
// and no credentials but the test's.
func getEnvironment() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=/no-home", "AWS_EC2_METADATA_DISABLED=true", "GORACE=atexit_sleep_ms=0",
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestScenarios(t *testing.T) {
	t.Parallel()
	scripts, err := filepath.Glob("testdata/*.txtar")
	requireNoError(t, err)
	if testserver.IsFull {
		scripts = append(scripts, "testdata/full/object_stores.txtar")
	}
	testscript.Run(t, testscript.Params{
		Files: scripts,
		Setup: func(e *testscript.Env) error {
			e.Vars = append(e.Vars, getEnvironment()...)
			e.Setenv("PYTHON", filepath.Join(testserver.GetToolsDirectory(), "python", "bin", "python"))
			_, err := testserver.RunSQLite(filepath.Join(e.WorkDir, "app.db"), `
				CREATE TABLE todos (id INTEGER PRIMARY KEY, title TEXT, note TEXT, done BOOLEAN);
				INSERT INTO todos VALUES (1, 'Mill the rye', 'Say "fine", please', 1),
					(2, 'Oil the wheel', NULL, 0), (3, '=Dredge', '', 0);
				CREATE TABLE empty_table (id INTEGER);`)
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":    expectExitCode,
			"postgres": createPostgresDatabase,
			"mariadb":  createMariaDBDatabase,
			"bucket":   createBucket,
			"emulator": startEmulator,
			"objects":  listObjects,
			"json":     queryJSON,
		},
	})
}

// expectExitCode implements "exits CODE PROGRAM ARG...".
func expectExitCode(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, expected %s", code, args[0])
	}
}

// createPostgresDatabase implements "postgres SCRIPT", which sets $URL, $PORT, $DB and $PSQL.
func createPostgresDatabase(ts *testscript.TestScript, _ bool, args []string) {
	server := getPostgres()
	name, err := server.NewDatabase(ts.ReadFile(args[0]))
	ts.Check(err)
	psql, err := testserver.FindProgram("postgresql", "psql")
	ts.Check(err)
	ts.Setenv("URL", server.URL(name))
	ts.Setenv("PORT", strconv.Itoa(server.Port))
	ts.Setenv("DB", name)
	ts.Setenv("PSQL", psql)
}

// createMariaDBDatabase implements "mariadb SCRIPT", which sets $URL, $PORT and $DB.
func createMariaDBDatabase(ts *testscript.TestScript, _ bool, args []string) {
	name, err := getMariaDB().NewDatabase(ts.ReadFile(args[0]))
	ts.Check(err)
	ts.Setenv("URL", getMariaDB().URL(name))
	ts.Setenv("DB", name)
	ts.Setenv("PORT", strconv.Itoa(getMariaDB().Port))
}

// createBucket implements "bucket", which sets $BUCKET and the AWS variables.
func createBucket(ts *testscript.TestScript, _ bool, _ []string) {
	name, err := getS3().NewBucket(context.Background())
	ts.Check(err)
	setVariables(ts, append(getS3().Env(), "BUCKET="+name))
}

// startEmulator implements "emulator gs|az", which sets the client's variables, and $STORE to a bucket's URL.
func startEmulator(ts *testscript.TestScript, _ bool, args []string) {
	var variables []string
	var bucket string
	if args[0] == "gs" {
		server, err := testserver.StartGCS()
		ts.Check(err)
		ts.Defer(server.Stop)
		variables = server.Env()
		bucket, err = server.NewBucket(context.Background())
		ts.Check(err)
	} else {
		server, err := testserver.StartAzure()
		ts.Check(err)
		ts.Defer(server.Stop)
		variables = server.Env()
		bucket, err = server.NewContainer(context.Background())
		ts.Check(err)
	}
	setVariables(ts, append(variables, "STORE="+args[0]+"://"+bucket))
}

func setVariables(ts *testscript.TestScript, variables []string) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		ts.Setenv(name, value)
	}
}

// listObjects implements "objects [KEY]", which prints the keys in $BUCKET, or one object.
func listObjects(ts *testscript.TestScript, _ bool, args []string) {
	objects, err := getS3().ReadObjects(context.Background(), ts.Getenv("BUCKET"))
	ts.Check(err)
	if len(args) > 0 {
		fmt.Fprint(ts.Stdout(), objects[args[0]])
		return
	}
	fmt.Fprintln(ts.Stdout(), strings.Join(slices.Sorted(maps.Keys(objects)), " "))
}

// queryJSON implements "json FILE POINTER...", which prints the values at JSON Pointers on one line.
func queryJSON(ts *testscript.TestScript, _ bool, args []string) {
	values := map[jsontext.Pointer]string{}
	decoder := jsontext.NewDecoder(strings.NewReader(ts.ReadFile(args[0])))
	for isFirst := true; isFirst || decoder.StackDepth() > 0; isFirst = false {
		token, err := decoder.ReadToken()
		ts.Check(err)
		values[decoder.StackPointer()] = token.String() // a value replaces its name
	}
	var line []string
	for _, pointer := range args[1:] {
		value, exists := values[jsontext.Pointer(pointer)]
		if !exists {
			value = "(absent)"
		}
		line = append(line, value)
	}
	fmt.Fprintln(ts.Stdout(), strings.Join(line, " "))
}
