package sqlrows_test

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/go-mysql-org/go-mysql/driver"
	"github.com/jackc/pgx/v5/pgconn"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/parquet"
	"github.com/millrace/millrace/export/sqlite"
	"github.com/millrace/millrace/export/sqlrows"
	"github.com/millrace/millrace/internal/testserver"
)

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openDatabase(t *testing.T, driver, address string) *sql.DB {
	db, err := sql.Open(driver, address)
	requireNoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func querySource(t testing.TB, db *sql.DB, query string) export.Source {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), query)
	requireNoError(t, err)
	return sqlrows.From(rows)
}

func exportToString(t *testing.T, job export.Job) string {
	t.Helper()
	var out strings.Builder
	_, err := job.Write(t.Context(), &out)
	requireNoError(t, err)
	return out.String()
}

func exportQuery(t *testing.T, db *sql.DB, query string) string {
	t.Helper()
	return exportToString(t, export.Job{Source: querySource(t, db, query)})
}

// readParquet returns each column's name, type and values, as pyarrow reads them.
func readParquet(t *testing.T, job export.Job) string {
	t.Helper()
	job.Format = parquet.Format{}
	path := filepath.Join(t.TempDir(), "out.parquet")
	requireNoError(t, os.WriteFile(path, []byte(exportToString(t, job)), 0o600))
	out, err := testserver.RunPython(`import sys, pyarrow.parquet as pq
t = pq.read_table(sys.argv[1])
for name in t.column_names: print(name, t[name].type, [v if v is None else str(v) for v in t[name].to_pylist()])`, path)
	requireNoError(t, err)
	return out
}

func TestFrom_Postgres(t *testing.T) {
	server, err := testserver.StartPostgres()
	requireNoError(t, err)
	defer server.Stop()
	name, err := server.NewDatabase(testserver.GetEdgeCaseSQL("postgres"))
	requireNoError(t, err)
	db := openDatabase(t, "pgx", server.URL(name))

	for _, table := range []string{
		"decimals", "not_numbers", "floats", "times", "far_times", "strings", "nested", "shapes", "unusual", `"Names"`,
	} {
		copyStatement := "COPY (SELECT * FROM " + table + ") TO STDOUT (FORMAT csv, HEADER)"
		expected, err := testserver.RunPsql(server.URL(name), copyStatement)
		requireNoError(t, err)
		exporttest.AssertEqual(t, exportQuery(t, db, "SELECT * FROM "+table), expected)
	}

	const typed = `SELECT 1 AS i, true AS b, 0.1::real AS f, 1.50::numeric(5,2) AS d, 1e30::numeric AS free,
		'\x00'::bytea AS raw, '[1]'::jsonb AS j,
		'123e4567-e89b-12d3-a456-426614174000'::uuid AS u, date '2024-02-29' AS day,
		timestamp '2024-05-01 12:00:00.000001' AS at,
		timestamptz '2024-05-01 12:00+05:30' AS zoned, NULL::date AS never, NULL::time AS clock`
	jsonJob := export.Job{Source: querySource(t, db, typed), Format: export.JSONLines{}}
	exporttest.AssertEqual(t, exportToString(t, jsonJob),
		`{"i":1,"b":true,"f":0.1,"d":1.50,"free":1000000000000000000000000000000,`+
			`"raw":"\\x00","j":[1],"u":"123e4567-e89b-12d3-a456-426614174000",`+
			`"day":"2024-02-29","at":"2024-05-01T12:00:00.000001",`+
			`"zoned":"2024-05-01T06:30:00+00:00","never":null,"clock":null}`+"\n")
	exporttest.AssertEqual(t, readParquet(t, export.Job{Source: querySource(t, db, typed)}), `i int64 ['1']
b bool ['True']
f float ['0.10000000149011612']
d decimal128(5, 2) ['1.50']
free decimal128(38, 0) ['1000000000000000000000000000000']
raw binary ["b'\\x00'"]
j extension<arrow.json> ['[1]']
u extension<arrow.uuid> ['123e4567-e89b-12d3-a456-426614174000']
day date32[day] ['2024-02-29']
at timestamp[us] ['2024-05-01 12:00:00.000001']
zoned timestamp[us, tz=UTC] ['2024-05-01 06:30:00+00:00']
never date32[day] [None]
clock string [None]
`)

	for _, format := range []export.Format{export.CSV{}, parquet.Format{}} {
		for _, last := range []string{"10", "10000"} {
			query := "SELECT 1 / (" + last + " - n) FROM generate_series(1, 10000) n"
			job := export.Job{Source: querySource(t, db, query), Format: format}
			err := exporttest.RequireFailure(t, job, export.ErrSource, export.CodeQuery)
			if cause, ok := errors.AsType[*pgconn.PgError](err); !ok || cause.Code != "22012" {
				t.Errorf("error = %v, expected the driver's division by zero", err)
			}
		}
	}
	if inUseCount := db.Stats().InUse; inUseCount != 0 {
		t.Errorf("%d connections were not released", inUseCount)
	}
}

func TestFrom_SQLite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hard.db")
	_, err := testserver.RunSQLite(path, testserver.GetEdgeCaseSQL("sqlite")+`
CREATE TABLE app (id INTEGER, price DECIMAL(5,2), made DATETIME, fine DATETIME, odd INTEGER);
INSERT INTO app VALUES (1, 2, '2024-05-01 12:00:00+02:00', '2024-05-01 12:00:00.123456789+02:00', x'00ff'),
	(2, 3, NULL, '2024-05-01 12:00:00+02:00', 7);`)
	requireNoError(t, err)
	db := openDatabase(t, "sqlite", path)
	for _, table := range []string{"zero_bytes", "reals", "bad_text", "sparse_keys"} {
		expected := exportToString(t, export.Job{Source: sqlite.File(path), Tables: []string{table}})
		exporttest.AssertEqual(t, exportQuery(t, db, "SELECT * FROM "+table), expected)
	}
	exporttest.AssertEqual(t, exportQuery(t, db, "SELECT * FROM app"),
		"id,price,made,fine,odd\n1,2,2024-05-01 10:00:00+00,2024-05-01 10:00:00.123456789+00,\\x00ff\n"+
			"2,3,,2024-05-01 10:00:00+00,7\n")
	const query = "SELECT *, iif(id = 1, 1, 0.5) AS mixed, iif(id = 2, x'61', NULL) AS late FROM app"
	exporttest.AssertEqual(t, readParquet(t, export.Job{Source: querySource(t, db, query)}), `id int64 ['1', '2']
price decimal128(38, 0) ['2', '3']
made timestamp[us, tz=UTC] ['2024-05-01 10:00:00+00:00', None]
fine string ['2024-05-01 10:00:00.123456789+00', '2024-05-01 10:00:00+00']
odd string ['\\x00ff', '7']
mixed double ['1.0', '0.5']
late binary [None, "b'a'"]
`)
	exporttest.AssertEqual(t, exportQuery(t, db, "SELECT id FROM app WHERE 0"), "id\n")
}

// This driver reports no types, and returns all but numbers as bytes.
func TestFrom_MySQL(t *testing.T) {
	server, err := testserver.StartMariaDB()
	requireNoError(t, err)
	defer server.Stop()
	name, err := server.NewDatabase(testserver.GetEdgeCaseSQL("mysql"))
	requireNoError(t, err)
	db := openDatabase(t, "mysql", fmt.Sprintf("root@127.0.0.1:%d/%s", server.Port, name))
	for query, expected := range map[string]string{
		"SELECT * FROM strings":    "\"a,b\",raw,old\nit's 🌊,\x00\xff\xc3(,é\nNULL,\"\",\"\"\n,,\n",
		"SELECT * FROM zero_dates": "d,t\n0000-00-00,00:00:00\n1987-00-12,-838:59:59\n,\n",
		"SELECT flag, d FROM numbers": "flag,d\n7,0.000000000000000000000000000001\n" +
			"-3,-1.000000000000000000000000000000\n",
	} {
		exporttest.AssertEqual(t, exportQuery(t, db, query), expected)
	}
	exporttest.AssertEqual(t, readParquet(t, export.Job{Source: querySource(t, db, "SELECT * FROM sparse_keys")}),
		"id uint64 ['0', '1', '9223372036854775808', '18446744073709551615']\n")
}
