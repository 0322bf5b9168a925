package mysql_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/mysql"
	"github.com/millrace/millrace/export/storage"
	"github.com/millrace/millrace/internal/testserver"
)

// systemZone is Central European Time, so that no test passes only in UTC.
const systemZone = "TZ=CET-1CEST,M3.5.0,M10.5.0/3"

// oracle is nil unless testserver.IsFull.
var mariaDB, oracle *testserver.MySQL

func TestMain(m *testing.M) {
	// Each of the fuzzer's workers is a process, which needs no server.
	if slices.Contains(os.Args, "-test.fuzzworker") {
		os.Exit(m.Run())
	}
	if err := runWithServers(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithServers(m *testing.M) error {
	var group sync.WaitGroup
	var errs [2]error
	group.Go(func() { mariaDB, errs[0] = testserver.StartMariaDB(systemZone) })
	if testserver.IsFull {
		group.Go(func() { oracle, errs[1] = testserver.StartMySQL(systemZone, "secure_file_priv=") })
	}
	group.Wait()
	for i, server := range []*testserver.MySQL{mariaDB, oracle} {
		if server != nil && errs[i] == nil {
			defer server.Stop()
		}
	}
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	// The server's directory has no .my.cnf.
	if err := errors.Join(os.Setenv("HOME", mariaDB.Directory), os.Unsetenv("MYSQL_PWD")); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New("tests failed")
	}
	return nil
}

// A database belongs to one test on one server.
type database struct {
	*testing.T
	server *testserver.MySQL
	name   string
}

// forEachServer runs a test on each server, in a new database that script populates.
func forEachServer(t *testing.T, script string, test func(db database)) {
	t.Run("MariaDB", func(t *testing.T) { test(newDatabase(t, mariaDB, script)) })
	if testserver.IsFull {
		t.Run("MySQL", func(t *testing.T) { test(newDatabase(t, oracle, script)) })
	}
}

func newDatabase(t *testing.T, server *testserver.MySQL, script string) database {
	t.Helper()
	name, err := server.NewDatabase(script)
	if err != nil {
		t.Fatal(err)
	}
	return database{T: t, server: server, name: name}
}

func (db database) getURL() string { return db.server.URL(db.name) }

func (db database) selectByServer(forMariaDB, forMySQL string) string {
	if db.server == oracle {
		return forMySQL
	}
	return forMariaDB
}

// runSQL runs a script in the server's own client, and returns its output.
func (db database) runSQL(script string) string {
	db.Helper()
	output, err := db.server.RunScript(db.name, script)
	if err != nil {
		db.Fatal(err)
	}
	return output
}

// createUser creates an account with grants, in which $ stands for the database, and returns its URL.
func (db database) createUser(grants ...string) string {
	db.Helper()
	account := db.name + "@'127.0.0.1'"
	script := "CREATE USER " + account + " IDENTIFIED BY 'hunter2';"
	for _, grant := range grants {
		script += "GRANT " + strings.ReplaceAll(grant, "$", db.name) + " TO " + account + ";"
	}
	db.runSQL(script)
	return db.getURL() + "&password=hunter2&user=" + db.name
}

// setGlobal sets a server variable until the test ends.
func (db database) setGlobal(name, value string) {
	db.Helper()
	previous := strings.TrimSpace(db.runSQL("SELECT @@GLOBAL." + name))
	if strings.Trim(previous, "0123456789.") != "" || previous == "" {
		previous = "'" + previous + "'"
	}
	db.runSQL("SET GLOBAL " + name + " = " + value)
	db.Cleanup(func() { db.runSQL("SET GLOBAL " + name + " = " + previous) })
}

// openSession returns a function that runs statements on one separate connection.
func (db database) openSession() func(statements ...string) error {
	db.Helper()
	conn, err := client.Connect(fmt.Sprint("127.0.0.1:", db.server.Port), "root", "", db.name)
	if err != nil {
		db.Fatal(err)
	}
	db.Cleanup(func() { _ = conn.Close() })
	return func(statements ...string) error {
		for _, sql := range statements {
			if _, err := conn.Execute(sql); err != nil {
				return err
			}
		}
		return nil
	}
}

// waitForThread waits until one of the database's threads meets a condition, and returns its ID.
func (db database) waitForThread(condition string) string {
	db.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if id := db.findThreads(condition); id != "" {
			return id
		}
	}
	db.Fatalf("no thread has %s", condition)
	return ""
}

func (db database) findThreads(condition string) string {
	db.Helper()
	return strings.TrimSpace(db.runSQL("SELECT ID FROM information_schema.PROCESSLIST " +
		"WHERE DB = DATABASE() AND ID <> CONNECTION_ID() AND " + condition))
}

// startProxy returns a proxy with a delay in each direction, and the database's URL through it.
func (db database) startProxy(delay time.Duration) (*testserver.Proxy, string) {
	proxy, err := testserver.StartProxy(db.server.Port, delay)
	if err != nil {
		db.Fatal(err)
	}
	db.Cleanup(proxy.Stop)
	return proxy, strings.Replace(db.getURL(), fmt.Sprint(":", db.server.Port), fmt.Sprint(":", proxy.Port), 1)
}

func (db database) withDefaultSource(job export.Job) export.Job {
	if job.Source == nil {
		return withURL(db.getURL(), job)
	}
	return job
}

func (db database) writeJob(ctx context.Context, job export.Job, w io.Writer) error {
	_, err := db.withDefaultSource(job).Write(ctx, w)
	return err
}

func (db database) exportText(job export.Job) string {
	db.Helper()
	var output strings.Builder
	if err := db.writeJob(db.Context(), job, &output); err != nil {
		db.Fatalf("%v %s: %v", job.Tables, job.Query, err)
	}
	return output.String()
}

// exportFiles returns the text of each table. beforeFile, which may be nil, is called before each file is created.
func (db database) exportFiles(job export.Job, beforeFile func(index int)) map[string]string {
	db.Helper()
	destination := &hookedMemory{beforeFile: beforeFile}
	if _, err := db.withDefaultSource(job).Run(db.Context(), destination); err != nil {
		db.Fatal(err)
	}
	files, tables := map[string]string{}, destination.GetTables()
	for i, text := range destination.GetFiles() {
		files[tables[i].String()] = text.String()
	}
	return files
}

func (db database) assertOutput(job export.Job, expected string) {
	db.Helper()
	exporttest.AssertEqual(db, db.exportText(job), expected)
}

// assertFailure requires that job fails with code, in the class that code implies, and with each of substrings.
func (db database) assertFailure(job export.Job, code export.Code, substrings ...string) {
	db.Helper()
	assertError(db.T, db.getFailure(job), code, substrings...)
}

func (db database) getFailure(job export.Job) error {
	_, err := db.withDefaultSource(job).Run(db.Context(), new(exporttest.Memory))
	return err
}

// requireValueError runs job, which must fail on a value.
func (db database) requireValueError(job export.Job) *export.ValueError {
	db.Helper()
	err := db.getFailure(job)
	valueError, ok := errors.AsType[*export.ValueError](err)
	if !ok || !errors.Is(err, export.ErrValue) {
		db.Fatalf("error = %v, expected a ValueError", err)
	}
	return valueError
}

func assertError(t *testing.T, err error, code export.Code, substrings ...string) {
	t.Helper()
	class := export.ErrSource
	switch code {
	case export.CodeInvalidOption:
		class = export.ErrUsage
	case export.CodeValue:
		class = export.ErrValue
	}
	assertContains(t, exporttest.RequireError(t, err, class, code).Error(), substrings...)
}

func assertContains(t *testing.T, text string, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			t.Errorf("%q does not contain %q", text, substring)
		}
	}
}

func newTableJob(name string, columns ...string) export.Job {
	return export.Job{Tables: []string{name}, Columns: columns}
}

func newQueryJob(sql string, params ...string) export.Job {
	return export.Job{Query: sql, Params: params}
}

func withURL(url string, job export.Job) export.Job {
	job.Source = mysql.URL(url)
	return job
}

// createSequence creates the table seq, with n from 0 to 9999.
const createSequence = `CREATE TABLE digits (d INT);
INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
CREATE TABLE seq (n INT PRIMARY KEY)
	SELECT a.d + 10 * b.d + 100 * c.d + 1000 * e.d AS n FROM digits a, digits b, digits c, digits e;
DROP TABLE digits;
`

// A hookedMemory is a destination that calls beforeFile before it creates each data file.
type hookedMemory struct {
	exporttest.Memory
	beforeFile func(index int)
}

func (m *hookedMemory) Open(ctx context.Context, options storage.Options) (storage.Location, error) {
	var mu sync.Mutex
	index := 0
	m.Store.BeforeOperation = func(operation, name string) error {
		mu.Lock()
		defer mu.Unlock()
		if operation == "Stage" && !strings.Contains(name, "manifest") && m.beforeFile != nil {
			m.beforeFile(index)
			index++
		}
		return nil
	}
	return m.Memory.Open(ctx, options)
}

// A hookedWriter calls onFirstRows when the first rows reach it.
type hookedWriter struct {
	onFirstRows func()
	byteCount   int
}

func (w *hookedWriter) Write(p []byte) (int, error) {
	w.byteCount += len(p)
	if w.onFirstRows != nil && w.byteCount > 1000 {
		w.onFirstRows()
		w.onFirstRows = nil
	}
	return len(p), nil
}
