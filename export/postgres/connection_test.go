package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/postgres"
)

func TestURL_LibpqSettings(t *testing.T) {
	runPsql(t, getHardCasesURL(), "CREATE ROLE guarded LOGIN PASSWORD 'p@ss word'; CREATE DATABASE guarded")
	port, directory := strconv.Itoa(server.Port), t.TempDir()
	writeFile := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(directory, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(directory, name)
	}
	const selectIdentity = `SELECT current_user || ' ' || ssl || ' ' || (inet_client_addr() IS NULL)
		FROM pg_stat_ssl WHERE pid = pg_backend_pid()`
	address := "host=127.0.0.1 port=" + port
	for name, c := range map[string]struct {
		source, expected string
		env              map[string]string
	}{
		"URL": {source: "postgresql://guarded:p%40ss%20word@127.0.0.1:" + port + "/postgres",
			expected: "guarded true false"},
		"keywords": {
			source: "host=db.invalid hostaddr=127.0.0.1 user=guarded password='p@ss word' sslmode=disable " +
				"keepalives=1 port=" + port,
			expected: "guarded false false",
		},
		"socket": {
			source:   "host=" + server.Directory + " port=" + port + " user=postgres",
			expected: "postgres false true",
		},
		"verified": {
			source:   address + " user=postgres sslmode=verify-full sslrootcert=" + server.CertFile,
			expected: "postgres true false",
		},
		"variables": {expected: "guarded true false", env: map[string]string{
			"PGHOST": "127.0.0.1", "PGPORT": port, "PGUSER": "guarded", "PGPASSWORD": "p@ss word",
		}},
		"pgpass": {source: "postgres://guarded@127.0.0.1:" + port, expected: "guarded true false",
			env: map[string]string{
				"PGPASSFILE": writeFile("pgpass", "127.0.0.1:*:guarded:guarded:p@ss word\r\n"),
			}},
		"service": {source: "service=shop", expected: "postgres true false", env: map[string]string{
			"PGSERVICEFILE": writeFile("services", "[shop]\nhost=127.0.0.1\nport="+port+"\nuser=postgres\n"),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			for variable, value := range c.env {
				t.Setenv(variable, value)
			}
			assertEqual(t, exportToString(t, newQueryJob(c.source, selectIdentity)), "?column?\n"+c.expected+"\n")
		})
	}
	wrongHost := "host=localhost hostaddr=127.0.0.1 user=postgres sslmode=verify-full port=" + port
	requireFailure(t, newQueryJob(wrongHost+" sslrootcert="+server.CertFile, selectIdentity), export.CodeTLS,
		"certificate")
	wrongPassword := "postgres://guarded:wrong@127.0.0.1:" + port + "/postgres"
	requireFailure(t, newQueryJob(wrongPassword, selectIdentity), export.CodeAuthentication, "guarded")

	for _, source := range []string{
		"postgres://guarded:hunter2@127.0.0.1:%s/postgres", "postgres://guarded:x@hunter2@127.0.0.1:%s/postgres",
		"postgres://guarded:1/hunter2@127.0.0.1:%s/postgres", "postgres://guarded:hunter2%%zz@127.0.0.1:%s/postgres",
		"postgres://guarded@127.0.0.1:%s/postgres?password=hunter2&sslmode=odd",
		"host=127.0.0.1 port=%s password = x hunter2",
		"host=127.0.0.1 port=%s password='hunter2",
	} {
		_, err := newQueryJob(fmt.Sprintf(source, port), selectIdentity).Write(t.Context(), io.Discard)
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: actual %v", source, err)
		}
	}
}

func TestURL_TLSVersions(t *testing.T) {
	url := strings.Replace(getHardCasesURL(), "sslmode=disable", "sslmode=require", 1)
	const version = "SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
	newJob := func(parameters string) export.Job { return newQueryJob(url+parameters, version) }
	assertEqual(t, exportToString(t, newJob("&ssl_min_protocol_version=TLSv1.3")), "version\nTLSv1.3\n")
	assertEqual(t, exportToString(t, newJob("&ssl_max_protocol_version=TLSv1.2&gssdelegation=0")), "version\nTLSv1.2\n")
	requireFailure(t, newJob("&ssl_min_protocol_version=TLSv1&ssl_max_protocol_version=TLSv1.1"),
		export.CodeTLS, "ssl_max_protocol_version")
	requireFailure(t, newJob("&ssl_min_protocol_version=1.3"), export.CodeInvalidOption, "must be TLSv1")
	requireFailure(t, newJob("&sslcrl=revoked.pem"), export.CodeInvalidOption, "sslcrl is not supported")
}

func TestURL_PasswordRemainderIsRedacted(t *testing.T) {
	url := getHardCasesURL()
	err := requireFailure(t, newQueryJob(url+"&password=a&hunter2=b", "SELECT 1"), export.CodeInvalidOption,
		"parameter")
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the error has part of the password: %v", &err)
	}
	requireFailure(t, newQueryJob(url+"&mistyped=b", "SELECT 1"), export.CodeInvalidOption, "mistyped")
}

func TestURL_OtherClients(t *testing.T) {
	name := must(server.NewDatabase(`CREATE SCHEMA "Tenant"; CREATE TABLE "Tenant".t AS SELECT 1 AS n;
		CREATE SCHEMA other; CREATE TABLE other.t AS SELECT 2 AS n; CREATE TABLE t AS SELECT 3 AS n`))
	bouncer := must(server.StartPgBouncer(1))
	defer bouncer.Stop()
	address := fmt.Sprintf("127.0.0.1:%d/%s", server.Port, name)
	for url, expected := range map[string]string{
		"postgresql+psycopg2://postgres@" + address:                                                     "3",
		"postgis://postgres@" + address + "?pool=5":                                                     "3",
		"jdbc:postgresql://" + address + "?user=postgres&currentSchema=other,public&prepareThreshold=0": "2",
		bouncer.URL(name) + "&schema=Tenant&pgbouncer=true&connection_limit=1":                          "1",
	} {
		assertEqual(t, exportToString(t, newTableJob(url, "t")), "n\n"+expected+"\n")
	}
	location := postgres.URL("postgis://postgres:secret@" + address + "?sslmode=disable").(driver.Locator).GetLocation()
	assertEqual(t, location, "postgres://postgres@"+address)
}

func TestErrors_PermissionHints(t *testing.T) {
	url := newDatabase("CREATE TABLE t (a int, b int); CREATE ROLE partial LOGIN; GRANT SELECT (a) ON t TO partial")
	url += "&user=partial"
	requireFailure(t, newTableJob(url, "t"), export.CodePermission, "Job.Columns")
	requireFailure(t, newAllTablesJob(url), export.CodePermission, "Job.ExcludeTables")
	err := requireFailure(t, newQueryJob(url, "TABLE t"), export.CodePermission, "")
	if strings.Contains(err.Hint, "Job.") {
		t.Errorf("the hint for a query names an option: %s", err.Hint)
	}
	job := newAllTablesJob(url)
	job.ExcludeColumns = []string{"b"}
	assertEqual(t, exportToMemory(t, job), "# public.t\na\n")
}

func TestErrors_Classification(t *testing.T) {
	url := getHardCasesURL()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	closedURL := "postgres://postgres@" + listener.Addr().String()
	_ = listener.Close()
	const terminate = "SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(60)"
	for _, test := range []struct {
		job  export.Job
		code export.Code
		text string
	}{
		{newTableJob(url, "fails_late"), export.CodeQuery, "division by zero"},
		{newTableJob(url, "nowhere"), export.CodeNotFound, `relation "nowhere" does not exist`},
		{newTableJob(url, "names; DROP TABLE names"), export.CodeNotFound, "does not exist"},
		{newTableJob(url, `"open`), export.CodeInvalidOption, "unterminated quote"},
		{newTableJob(server.URL("missing"), "t"), export.CodeNotFound, "missing"},
		{newTableJob(closedURL, "t"), export.CodeConnection, "refused"},
		{newQueryJob(url, "SELECT stringz FROM strings"), export.CodeNotFound, "does not exist"},
		{newQueryJob(url, "DELETE FROM strings RETURNING *"), export.CodeQuery, "read-only"},
		{newQueryJob(url, "COMMIT; DELETE FROM strings"), export.CodeInvalidOption, "second statement"},
		{newQueryJob(url, "DELETE FROM strings"), export.CodeInvalidOption, "no columns"},
		{newQueryJob(url, "SELECT $1::int"), export.CodeInvalidOption, "Job.Params"},
		{newQueryJob(url+"&statement_timeout=200", "SELECT pg_sleep(60)"), export.CodeServerTimeout,
			"statement_timeout"},
		{newQueryJob(url, terminate), export.CodeConnection, "administrator command"},
	} {
		err := requireFailure(t, test.job, test.code, test.text)
		if expected := test.code == export.CodeConnection; err.Retryable != expected {
			t.Errorf("Retryable = %t for %v", err.Retryable, &err)
		}
	}
	assertEqual(t, runPsql(t, url, "SELECT count(*) FROM strings"), "15\n")
}

const selectAllSettings = "SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings"

func TestConn_StateIsRestored(t *testing.T) {
	conn := openConnection(t, getBigURL()+"&datestyle=German")
	getState := func() (s string) {
		if err := conn.QueryRow(t.Context(), selectAllSettings).Scan(&s); err != nil {
			t.Fatal(err)
		}
		raw := conn.PgConn()
		return s + raw.ParameterStatus("DateStyle") + raw.ParameterStatus("TimeZone") + string(raw.TxStatus())
	}
	expected := copyCSV(t, getBigURL()+"&options=-cTimeZone%3DAsia/Tokyo", "TABLE big")
	for _, prepare := range []string{"SET work_mem TO '5MB'", "BEGIN"} {
		must(conn.Exec(t.Context(), prepare))
		before := getState()
		job := export.Job{Source: postgres.Conn(conn), Tables: []string{"big"}, TimeZone: "Asia/Tokyo"}
		assertEqual(t, exportToString(t, job), expected)
		job = export.Job{Source: job.Source, Query: "SET work_mem TO '9MB'; SELECT 1 / (9000 - id) FROM big"}
		requireFailure(t, job, export.CodeQuery, "division by zero")
		ctx, cancel := context.WithCancel(t.Context())
		job.Query = "SELECT * FROM big a, big b"
		_, err := job.Write(ctx, exporttest.WriterFunc(func(p []byte) (int, error) {
			cancel()
			return len(p), nil
		}))
		if !errors.Is(err, context.Canceled) {
			t.Errorf("unexpected error: %v", err)
		}
		assertEqual(t, getState(), before)
	}
	must(conn.Exec(t.Context(), "CREATE TEMP TABLE own_table AS SELECT 1 AS n"))
	job := export.Job{Source: postgres.Conn(conn), Tables: []string{"own_table"}}
	assertEqual(t, exportToString(t, job), "n\n1\n")
	job.Tables = append(job.Tables, "big")
	requireFailure(t, job, export.CodeInvalidOption, "READ COMMITTED")
}

func TestPool_ConnectionsAreReleased(t *testing.T) {
	expected := copyCSV(t, getBigURL(), "TABLE big")
	for _, size := range []string{"1", "4"} {
		pool := must(pgxpool.New(t.Context(), getBigURL()+"&pool_max_conns="+size))
		job := export.Job{Source: postgres.Pool(pool), Tables: []string{"big"}, Jobs: 3}
		assertEqual(t, exportToString(t, job), expected)
		for _, conn := range pool.AcquireAllIdle(t.Context()) {
			if status := conn.Conn().PgConn().TxStatus(); status != 'I' {
				t.Errorf("a connection came back in state %c", status)
			}
			conn.Release()
		}
		pool.Close() // which waits for any connection that was not released
	}
}

func TestPool_PanicInNotice(t *testing.T) {
	url := newDatabase(`CREATE FUNCTION raise_notice() RETURNS int LANGUAGE plpgsql
		AS 'BEGIN RAISE NOTICE ''hello''; RETURN 1; END'`)
	pool := must(pgxpool.New(t.Context(), url+"&pool_max_conns=1"))
	defer pool.Close()
	job := export.Job{Source: postgres.Pool(pool), Query: "SELECT raise_notice() FROM generate_series(1, 9000)"}
	job.Notice = func(string) { panic("in Notice") }
	defer func() {
		if value := fmt.Sprint(recover()); !strings.Contains(value, "in Notice") {
			t.Errorf("recovered %q", value)
		}
		assertEqual(t, exportToString(t, export.Job{Source: job.Source, Query: "SELECT 2 AS n"}), "n\n2\n")
	}()
	_, _ = job.Write(t.Context(), io.Discard)
}

func TestCancel_StopsServerQuery(t *testing.T) {
	url := newDatabase("")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error)
	go func() {
		_, err := newQueryJob(url, "SELECT pg_sleep(600)").Write(ctx, io.Discard)
		done <- err
	}()
	waitUntil(t, url, "SELECT wait_event = 'PgSleep' "+fromExportBackends)
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("unexpected error: %v", err)
	}
	waitUntil(t, url, "SELECT count(*) = 0 "+fromExportBackends)
}
