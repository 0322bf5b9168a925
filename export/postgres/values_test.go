package postgres_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/internal/testserver"
)

var hardCaseTables = []string{
	"decimals", "not_numbers", "floats", "times", "far_times", "strings", "nested", "shapes", "unusual", "names",
	`"Names"`, "partitioned", "parent",
}

func TestValues_EqualCopy(t *testing.T) {
	for options, format := range map[string]export.Format{
		"FORMAT csv, HEADER":                     export.CSV{},
		"FORMAT text, HEADER":                    export.TSV{},
		"FORMAT csv, DELIMITER '-', NULL '0'":    export.CSV{NoHeader: true, Delimiter: '-', Null: "0"},
		"FORMAT csv, DELIMITER ';', NULL 'NULL'": export.CSV{NoHeader: true, Delimiter: ';', Null: "NULL"},
		`FORMAT csv, NULL '\x'`:                  export.CSV{NoHeader: true, Null: `\x`},
		"FORMAT text, DELIMITER ':', NULL ''":    export.TSV{NoHeader: true, Delimiter: ':', Null: new("")},
	} {
		var actual, script strings.Builder
		for _, name := range hardCaseTables {
			job := newTableJob(getHardCasesURL(), name)
			job.Format = format
			actual.WriteString(exportToString(t, job))
			fmt.Fprintf(&script, "COPY (SELECT * FROM %s) TO STDOUT (%s);\n", name, options)
		}
		assertEqual(t, actual.String(), runPsql(t, getHardCasesURL(), script.String()))
	}
}

// assertSameJSON parses both texts in Python, and compares numbers by their digits.
func assertSameJSON(t *testing.T, actual, expected string) {
	t.Helper()
	files := [2]string{filepath.Join(t.TempDir(), "actual"), filepath.Join(t.TempDir(), "expected")}
	for i, text := range []string{actual, expected} {
		if err := os.WriteFile(files[i], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := testserver.RunPython(`
import json, sys
number = lambda digits: ("number", digits)
def reject(name): raise ValueError(name)
decoder = json.JSONDecoder(parse_float=number, parse_int=number, parse_constant=reject, object_pairs_hook=list)
actual, expected = (open(name, encoding="utf-8", newline="").read() for name in sys.argv[1:])
at = 0
for line in actual.split("\n")[:-1]:
    row, end = decoder.raw_decode(expected, at)
    assert decoder.decode(line) == row, f"\n actual {line}\nexpected {expected[at:end]}"
    at = end + 1
assert at == len(expected) > 0, "rows are missing"
`, files[0], files[1]); err != nil {
		t.Error(err)
	}
}

func TestValues_EqualRowToJSON(t *testing.T) {
	var actual, script strings.Builder
	for _, name := range hardCaseTables {
		job := newTableJob(getHardCasesURL(), name)
		job.Format = export.JSONLines{}
		if name == "shapes" { // TestValues_JSONRejectsArrayBounds has the other row
			job.Where = "a::text NOT LIKE '[%' OR a IS NULL"
			name = "(SELECT * FROM shapes WHERE " + job.Where + ")"
		}
		actual.WriteString(exportToString(t, job))
		fmt.Fprintf(&script, "SELECT row_to_json(whole) FROM %s whole;\n", name)
	}
	assertSameJSON(t, actual.String(), runPsql(t, getHardCasesURL(), script.String()))
}

func TestValues_JSONRejectsArrayBounds(t *testing.T) {
	url := newDatabase("CREATE DOMAIN list AS int[]")
	for _, value := range []string{"'[0:1]={5,6}'::int[]", "ARRAY['[0:1]={5,6}'::list]"} {
		for _, format := range []export.Format{
			export.JSON{}, export.JSONLines{}, export.Template{Row: "{{json .}}"},
			export.Template{Row: `{{json (index . "a $b")}}`},
		} {
			job := newQueryJob(url, "SELECT "+value+` AS "a $b"`)
			job.Format = format
			_, err := job.Write(t.Context(), io.Discard)
			valueError, ok := errors.AsType[*export.ValueError](err)
			if !ok || valueError.Row != 1 || !strings.HasSuffix(valueError.Hint, `Job.AsText "a $b"`) {
				t.Errorf("%s as %#v: actual %v", value, format, err)
			}
			job.AsText = []string{"a $b"}
			if actual := exportToString(t, job); !strings.Contains(actual, "[0:1]={5,6}") {
				t.Errorf("%s as text: actual %s", value, actual)
			}
		}
	}
}

// randomValues has boundary and seeded random values of every type with a fast path.
const randomValues = `
SELECT setseed(0.17) \g /dev/null
CREATE FUNCTION bits(n int) RETURNS numeric LANGUAGE sql AS
  'SELECT mod((floor(random() * 2^32)::numeric * 4294967296 + floor(random() * 2^32)::numeric), 2::numeric ^ n)';
CREATE FUNCTION sign() RETURNS int LANGUAGE sql AS 'SELECT CASE WHEN random() < 0.5 THEN -1 ELSE 1 END';
CREATE FUNCTION random_below(n int) RETURNS int LANGUAGE sql AS 'SELECT floor(random() * n)::int';
CREATE FUNCTION random_text() RETURNS text LANGUAGE sql AS $$
  SELECT coalesce(string_agg(CASE WHEN random() < 0.9 THEN chr(97 + random_below(26))
  	WHEN random() < 0.7 THEN chr(1 + random_below(127))
    ELSE (ARRAY['"', ',', '\', 'é', '東', '🌊', E'\n', '{', ' '])[1 + random_below(9)] END, ''), '')
    	FROM generate_series(1, random_below(40)) $$;
CREATE DOMAIN small AS int2;
CREATE DOMAIN list AS int[];
CREATE TABLE sample AS SELECT
  (sign() * bits(1 + random_below(15)))::int2 AS i2, (sign() * bits(1 + random_below(31)))::int4 AS i4,
  	(sign() * bits(1 + random_below(63)))::int8 AS i8,
  sign() * (bits(52)::float8 + 2^52) / 2^52 * 2::float8 ^ (random_below(2097) - 1074) AS any8,
  sign() * bits(53)::float8 * 2::float8 ^ (random_below(100) - 70) AS near8,
  round((random() * 10 ^ random_below(18))::numeric, random_below(6))::float8 AS short8,
  2::float8 ^ (g % 2098 - 1074) AS two8, ('1e' || g % 632 - 323)::float8 AS ten8,
  (sign() * (bits(23)::float8 + 2^23) / 2^23 * 2::float8 ^ (random_below(276) - 149))::real AS any4,
  (bits(24)::float8 * 2::float8 ^ (random_below(50) - 35))::real AS near4,
  (2::float8 ^ (g % 277 - 149))::real AS two4, ('1e' || g % 84 - 45)::real AS ten4,
  round(sign() * bits(64) / 10::numeric ^ random_below(30), random_below(30)) AS n, random() < 0.5 AS b,
  date '4713-11-24 BC' + bits(1 + random_below(30))::int AS far, date '1999-01-01' + g AS d,
  time '00:00' + (bits(36) - mod(bits(36), 10::numeric ^ random_below(7))) * interval '1 us' AS t,
  timestamp '2000-01-01' + (random_below(100000) - 2000) * interval '1000 days' + bits(46) * interval '1 us' AS ts,
  timestamptz '1970-01-01 00:00+00' + sign() * bits(1 + random_below(36)) * interval '1 s' + random_below(3) *
  	interval '250 ms' AS tz,
  make_interval(0, (random_below(3) - 1) * random_below(30), 0, (random_below(3) - 1) * random_below(3), 0, 0,
  	(random_below(3) - 1) * bits(1 + random_below(50))::float8 / 1e6) AS span,
  md5(random()::text)::uuid AS u, convert_to(random_text(), 'UTF8') AS raw, random_text() AS s,
  	to_jsonb(random_text()) AS j
FROM generate_series(1, 6000) g;
INSERT INTO sample (i2, i4, i8, any8, any4, n, far, t, ts, tz, span, u) VALUES
  (-32768, -2147483648, -9223372036854775808, '-0', '-0', 'NaN', '-infinity', '24:00', '-infinity', 'infinity',
  	'-178956970 years -8 mons -2147483647 days', '00000000-0000-0000-0000-000000000000'),
  (32767, 2147483647, 9223372036854775807, 'NaN', '-Infinity', 'Infinity', '5874897-12-31', '00:00:00.000001',
  	'294276-12-31 23:59:59.999999', '4713-11-24 12:00+00 BC', '2562047788 hours',
  		'ffffffff-ffff-ffff-ffff-ffffffffffff'),
  (0, 0, 100000000, 2.2250738585072014e-308, 1.17549435e-38, 0, '0001-12-31 BC', '00:00', '0001-01-01',
  	'1999-12-31 23:59:59.999999+00', '-1 us', NULL);
CREATE VIEW arrays AS SELECT ARRAY[i2::small, NULL] AS i2, ARRAY[[i4, 1], [2, i4]] AS i4, ARRAY[any8] AS any8,
	ARRAY[any4] AS any4, ARRAY[n] AS n, ARRAY[b] AS b,
  ARRAY[far] AS far, ARRAY[t] AS t, ARRAY[ts] AS ts, ARRAY[tz, tz] AS tz, ARRAY[span] AS span, ARRAY[u] AS u,
  	ARRAY[raw] AS raw, ARRAY[s, 'NULL', s] AS s,
  ARRAY[j] AS j, ARRAY[ARRAY[i4]::list] AS nested, ARRAY[box '(1,1),(0,0)', NULL] AS boxes FROM sample
  	WHERE ctid < '(20,0)' OR s IS NULL;`

func TestValues_RandomSample(t *testing.T) {
	base := newDatabase(randomValues)
	zones := []string{"UTC", "America/New_York"}
	if testserver.IsFull {
		zones = append(zones, "Asia/Kathmandu", "Africa/Monrovia", "UTC+3")
	}
	for _, zone := range zones {
		for _, name := range []string{"sample", "arrays"} {
			inZone := "SET TimeZone TO '" + zone + "';"
			job := newTableJob(base, name)
			job.TimeZone = zone
			assertEqual(t, exportToString(t, job),
				runPsql(t, base, inZone+"COPY (TABLE "+name+") TO STDOUT (FORMAT csv, HEADER)"))
			job.Format = export.TSV{}
			assertEqual(t, exportToString(t, job), runPsql(t, base, inZone+"COPY (TABLE "+name+") TO STDOUT (HEADER)"))
			job.Format = export.JSONLines{}
			assertSameJSON(t, exportToString(t, job),
				runPsql(t, base, inZone+"SELECT row_to_json(whole) FROM "+name+" whole"))
		}
	}
}

func TestValues_SessionOutputStyles(t *testing.T) {
	styled := getHardCasesURL() + "&options=-cDateStyle%3DGerman%20-cIntervalStyle%3Dsql_standard" +
		"%20-cextra_float_digits%3D0%20-cbytea_output%3Descape%20-cTimeZone%3DAsia/Tokyo"
	for _, name := range []string{"floats", "times", "nested", "unusual"} {
		assertEqual(t, exportToString(t, newTableJob(styled, name)),
			copyCSV(t, getHardCasesURL()+"&options=-cTimeZone%3DAsia/Tokyo", "TABLE "+name))
	}
	assertEqual(t, exportToString(t, newQueryJob(styled, "SELECT ARRAY[date '01.02.2024'] AS d, ARRAY[interval '-1 "+
		"2:00:00'] AS i, $1::date AS p", "03.04.2024")),
		"d,i,p\n{2024-02-01},\"{\"\"-1 days -02:00:00\"\"}\",2024-04-03\n")
	assertEqual(t, exportToString(t, newQueryJob(styled,
		"SELECT d, d::text, '2024-01-01 20:00+00'::timestamptz::date FROM times LIMIT 1")),
		"d,d,date\n1970-01-01,01.01.1970,2024-01-02\n")
}

func TestQuery_DuplicateColumnNames(t *testing.T) {
	job := newQueryJob(getHardCasesURL(), `SELECT id, id FROM "Names";`)
	assertEqual(t, exportToString(t, job), "id,id\n2,2\n")
	var notices []string
	job.Format, job.Notice = export.JSON{}, func(n string) { notices = append(notices, n) }
	assertEqual(t, exportToString(t, job), "[\n{\"id\":2,\"id_2\":2}\n]\n")
	if len(notices) != 1 || !strings.Contains(notices[0], "id_2") {
		t.Errorf("notices: %q", notices)
	}
}

func TestSelection_ColumnsWhereAndParams(t *testing.T) {
	job := newTableJob(getHardCasesURL(), `public."Names"`)
	job.Columns = []string{`"Id"`, "ID", `"we""ird, x"`}
	job.Where, job.Params = "twice = $1 OR $2 = '' -- a comment", []string{"4", "'; DROP TABLE names; --"}
	assertEqual(t, exportToString(t, job), "Id,id,\"we\"\"ird, x\"\n1,2,3\n")
	assertEqual(t, exportToString(t, newTableJob(getHardCasesURL(), "Names")), "id\n")
}

func TestPlan_RelationKinds(t *testing.T) {
	url := newDatabase(createBigTables + fmt.Sprintf(`
		CREATE VIEW some_view AS SELECT * FROM big;
		CREATE MATERIALIZED VIEW materialized AS SELECT * FROM big;
		CREATE TABLE child (extra int) INHERITS (big);
		INSERT INTO child VALUES (0, 0, NULL, 'child', 7);
		CREATE TABLE no_columns ();
		INSERT INTO no_columns DEFAULT VALUES;
		CREATE TABLE no_partitions (k int) PARTITION BY LIST (k);
		CREATE EXTENSION postgres_fdw;
		CREATE SERVER self FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '%d', dbname '%s');
		CREATE USER MAPPING FOR postgres SERVER self OPTIONS (user 'postgres');
		CREATE FOREIGN TABLE remote (k int, v text) SERVER self OPTIONS (table_name 'partitioned');`, server.Port,
		getHardCasesName()))
	for name, method := range map[string]string{
		"big": "ranges", "by_range": "ranges", "materialized": "ranges", "some_view": "view", "remote": "no pages",
		"no_columns": "small", "no_partitions": "small",
	} {
		job, expected := newTableJob(url, name), copyCSV(t, url, "SELECT * FROM "+name)
		assertMethod(t, job, method)
		for _, job.Jobs = range []int{1, 2, 5} {
			assertEqual(t, exportToString(t, job), expected)
		}
	}
}

func TestPlan_Conditions(t *testing.T) {
	for where, method := range map[string]string{
		"id = 77": "Index Scan", "id % 2 = 0 OR n = 0": "ranges", "n = 0) OR (id % 7 = 0": "ranges",
		"at < clock_timestamp()": "function", "at < 'tomorrow'": "clock",
		"n > (SELECT 1 FROM by_range LIMIT 1)": "subquery",
	} {
		job := newTableJob(getBigURL(), "big")
		job.Where = where
		assertMethod(t, job, method)
		assertEqual(t, exportToString(t, job), copyCSV(t, getBigURL(), "SELECT * FROM big WHERE ("+where+")"))
	}
	job := newTableJob(getBigURL(), "by_range")
	job.Where, job.Params = "by_range.k = $1", []string{"1"}
	assertMethod(t, job, "ranges")
	assertEqual(t, exportToString(t, job), copyCSV(t, getBigURL(), "SELECT * FROM by_range WHERE k = 1"))
}

func TestQuery_PreservesOrder(t *testing.T) {
	const sql = "SELECT * FROM big ORDER BY md5(id::text)"
	assertEqual(t, exportToString(t, newQueryJob(getBigURL(), sql)), copyCSV(t, getBigURL(), sql))
}

func TestQuery_NoticesBetweenRows(t *testing.T) {
	url := newDatabase(`CREATE FUNCTION raise_notice(n int) RETURNS int LANGUAGE plpgsql
		AS 'BEGIN RAISE NOTICE ''at %'', n; RETURN n; END'`)
	const sql = "SELECT raise_notice(g), repeat('x', g % 900) FROM generate_series(1, 3000) g"
	job, notices := newQueryJob(url, sql), 0
	job.Notice = func(string) { notices++ }
	assertEqual(t, exportToString(t, job), copyCSV(t, url, sql))
	if notices != 3000 {
		t.Errorf("%d notices", notices)
	}
}

func TestValues_ServerEncodings(t *testing.T) {
	runPsql(t, getHardCasesURL(), `CREATE DATABASE ascii ENCODING SQL_ASCII TEMPLATE template0;
		CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0`)
	assertEqual(t, exportToString(t, newQueryJob(server.URL("latin"), `SELECT E'\xe9' AS "é"`)), "é\né\n")
	job := newQueryJob(server.URL("ascii"), `SELECT E'\xc3\x28' AS s`)
	assertEqual(t, exportToString(t, job), "s\n\xc3\x28\n")
	job.Format = export.JSONLines{}
	_, err := job.Write(t.Context(), io.Discard)
	valueError, ok := errors.AsType[*export.ValueError](err)
	if !ok || valueError.Column != "s" || valueError.Row != 1 {
		t.Errorf("unexpected error: %v", err)
	}
}
