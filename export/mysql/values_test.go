package mysql_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
)

// A sample is a type, some values of it, and the SQL by which the server prints what an export should have.
type sample struct {
	declared, reference string
	edges               []string
	random              func(*rand.Rand) string
}

func listSamples() []sample {
	const (
		trimmed = "TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM CAST($ AS CHAR)))"
		inHex   = `CONCAT('\\x', LOWER(HEX($)))`
	)
	listIntegers := func(declared string, bits int) []sample {
		return []sample{
			{declared, "$",
				[]string{fmt.Sprint(int64(-1) << (bits - 1)), fmt.Sprint(uint64(1)<<(bits-1) - 1), "-1"},
				func(r *rand.Rand) string { return fmt.Sprint(int64(r.Uint64()) >> (64 - 1 - r.IntN(bits))) }},
			{declared + " UNSIGNED", "$", []string{"0", fmt.Sprint(uint64(math.MaxUint64) >> (64 - bits))},
				func(r *rand.Rand) string { return fmt.Sprint(r.Uint64() >> (64 - 1 - r.IntN(bits))) }},
		}
	}
	randomDigits := func(r *rand.Rand, maxLength int) (s string) {
		for range 1 + r.IntN(maxLength) {
			s += strconv.Itoa(r.IntN(10))
		}
		return s
	}
	randomTime := func(from, to int64) func(*rand.Rand) string {
		return func(r *rand.Rand) string {
			return time.Unix(from+r.Int64N(to-from), 0).UTC().Format("'2006-01-02 15:04:05.") + randomDigits(r, 6) + "'"
		}
	}
	randomText := func(alphabet string, maxLength int) func(*rand.Rand) string {
		letters := []rune(alphabet)
		return func(r *rand.Rand) string {
			s := make([]rune, r.IntN(maxLength))
			for i := range s {
				s[i] = letters[r.IntN(len(letters))]
			}
			return "_utf8mb4 X'" + hex.EncodeToString([]byte(string(s))) + "'"
		}
	}
	randomBits := func(n int) func(*rand.Rand) string {
		return func(r *rand.Rand) string { return fmt.Sprint(r.Uint64() >> (64 - 1 - r.IntN(n))) }
	}
	const year1, year10000 = -62135596800, 253402300800
	all := []sample{
		{"DECIMAL(65,30)", "$", []string{"0", "-" + strings.Repeat("9", 35) + "." + strings.Repeat("9", 30)},
			func(r *rand.Rand) string { return "-" + randomDigits(r, 35) + "." + randomDigits(r, 30) }},
		{"DECIMAL(9,2) ZEROFILL", "$ + 0", []string{"0", "0.01"},
			func(r *rand.Rand) string { return randomDigits(r, 7) + "." + randomDigits(r, 2) }},
		{"DECIMAL(5) ZEROFILL", "$ + 0", []string{"0"}, func(r *rand.Rand) string { return randomDigits(r, 5) }},
		{"INT(8) ZEROFILL", "$ + 0", nil, randomBits(20)},
		{"DOUBLE", "$", []string{"0", "1.7976931348623157e308", "5e-324", "1e23"}, func(r *rand.Rand) string {
			return strconv.FormatFloat(-math.Float64frombits(r.Uint64N(0x7ff<<52)), 'e', -1, 64)
		}},
		{"FLOAT", "CAST($ AS DOUBLE)", []string{"16777215", "1e-45"}, func(r *rand.Rand) string {
			return strconv.FormatFloat(float64(math.Float32frombits(r.Uint32N(0xff<<23))), 'e', -1, 64)
		}},
		{"BIT(64)", "CAST($ AS UNSIGNED)", []string{"0", "18446744073709551615", "X'3132333435363738'"},
			randomBits(64)},
		{"BIT(8)", "$ + 0", []string{"49"}, randomBits(8)},
		{"YEAR", "$ + 0", []string{"0", "1901", "2155"},
			func(r *rand.Rand) string { return fmt.Sprint(1901 + r.IntN(255)) }},
		{"DATE", "$", []string{"'0000-00-00'", "'0000-01-01'", "'0001-01-01'", "'9999-12-31'", "'2023-02-29'",
			"'1900-02-29'", "'2000-02-29'", "'2024-04-31'", "'2024-05-00'"},
			func(r *rand.Rand) string { return randomTime(year1, year10000)(r)[:11] + "'" }},
		{"DATETIME(6)", trimmed,
			[]string{"'0000-00-00'", "'2024-00-00 01:02:03.04'", "'2024-01-01'", "'9999-12-31 23:59:59.999999'"},
			randomTime(year1, year10000)},
		{"TIMESTAMP(6) NULL", "CONCAT(" + trimmed + ", '+00')",
			[]string{"'1970-01-01 00:00:01'", "'2038-01-19 03:14:07.999999'"},
			randomTime(1, math.MaxInt32)},
		{"TIME(6)", trimmed, []string{"0", "'838:59:59'", "'-838:59:59'", "'-00:00:00.000001'", "'24:00:00'"},
			func(r *rand.Rand) string {
				return fmt.Sprintf("'%d:%d:%d.%s'", r.IntN(1600)-800, r.IntN(60), r.IntN(60), randomDigits(r, 6))
			}},
		{"TEXT", "$", nil, randomText("ab \x00\t\r\n\"\\,'é至🌊", 300)},
		{"CHAR(20) CHARACTER SET latin1", "$", nil, randomText("a é€ÿ", 20)},
		{"VARCHAR(20) CHARACTER SET utf16", "$", nil, randomText("a至🌊", 20)},
		{"VARCHAR(20) COLLATE utf8mb4_bin", "$", nil, randomText("aé", 20)},
		{"BLOB", inHex, []string{"X'ff'", "REPEAT('a', 250)", "REPEAT('a', 251)", "REPEAT('a', 65535)"},
			randomText("\x00a🌊", 100)},
		{"BINARY(8)", inHex, nil, randomText("\x00a", 8)},
		{"POINT", inHex, nil, func(r *rand.Rand) string { return "POINT(1, " + randomDigits(r, 5) + ")" }},
		{"ENUM('a', 'é,', '3')", "$", nil, func(r *rand.Rand) string { return fmt.Sprint(1 + r.IntN(3)) }},
		{"SET('a', 'b', 'c')", "$", nil, randomBits(3)},
	}
	for i, name := range []string{"TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT"} {
		all = append(all, listIntegers(name, []int{8, 16, 24, 32, 64}[i])...)
	}
	return all
}

func TestValues_MatchServer(t *testing.T) {
	const rows = 500
	all, r := listSamples(), rand.New(rand.NewPCG(4, 7))
	var definitions, references, inserts []string
	for i, s := range all {
		definitions = append(definitions, fmt.Sprintf("c%d %s", i, s.declared))
		reference := strings.ReplaceAll(s.reference, "$", fmt.Sprint("c", i))
		references = append(references, "HEX(CAST("+reference+" AS CHAR))")
	}
	for row := range rows {
		values := []string{fmt.Sprint(row)}
		for _, s := range all {
			switch {
			case row < len(s.edges):
				values = append(values, s.edges[row])
			case r.IntN(8) == 0:
				values = append(values, "NULL")
			default:
				values = append(values, s.random(r))
			}
		}
		inserts = append(inserts, "("+strings.Join(values, ", ")+")")
	}
	const settings = "SET time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES';"
	script := settings + "CREATE TABLE t (id INT PRIMARY KEY, " + strings.Join(definitions, ", ") + ");" +
		"INSERT INTO t VALUES " + strings.Join(inserts, ",\n")
	forEachServer(t, script, func(db database) {
		expected := strings.Split(db.runSQL(settings+"SELECT "+strings.Join(references, ", ")+" FROM t"), "\n")
		for _, job := range []export.Job{newTableJob("t"), {Query: "SELECT * FROM t", TimeZone: "UTC"}} {
			job.Format = export.JSON{}
			var actual []map[string]any
			decoder := json.NewDecoder(strings.NewReader(db.exportText(job)))
			decoder.UseNumber()
			if err := decoder.Decode(&actual); err != nil || len(actual) != rows {
				db.Fatalf("%d rows, %v", len(actual), err)
			}
			for row, values := range actual {
				for i, reference := range strings.Split(expected[row], "\t") {
					if value := values[fmt.Sprint("c", i)]; !isSameValue(all[i].declared, value, reference) {
						db.Fatalf("row %d, %s: actual %q, expected in hexadecimal %s",
							row, all[i].declared, value, reference)
					}
				}
			}
		}
	})
}

func isSameValue(declared string, value any, reference string) bool {
	if value == nil || reference == "NULL" {
		return value == nil && reference == "NULL"
	}
	expected, _ := hex.DecodeString(reference)
	actual := fmt.Sprint(value)
	if bits := map[string]int{"FLOAT": 32, "DOUBLE": 64}[declared]; bits > 0 {
		a, errA := strconv.ParseFloat(actual, bits)
		b, errB := strconv.ParseFloat(string(expected), 64)
		return errA == nil && errB == nil && a == b
	}
	if strings.HasPrefix(declared, "DATETIME") || strings.HasPrefix(declared, "TIMESTAMP") {
		actual = strings.NewReplacer("T", " ", "+00:00", "+00").Replace(actual)
	}
	return actual == string(expected)
}

func TestValues_MariaDBTypes(t *testing.T) {
	db := newDatabase(t, mariaDB, `CREATE TABLE t (u UUID, ip INET6, j JSON, s LONGTEXT COLLATE utf8mb4_bin);
INSERT INTO t VALUES ('123e4567-e89b-12d3-a456-426614174000', '::1', '["é",\n1]', '[1]');
CREATE VIEW v AS SELECT j FROM t;`)
	job := export.Job{Tables: []string{"t"}, Format: export.JSONLines{}}
	const expected = `{"u":"123e4567-e89b-12d3-a456-426614174000","ip":"::1","j":["é", 1],"s":"[1]"}` + "\n"
	db.assertOutput(job, expected)
	db.assertOutput(withURL(db.getURL()+"&ssl-mode=required", job), expected)
	job.Tables = []string{"v"}
	db.assertOutput(job, `{"j":["é", 1]}`+"\n")
	db.assertOutput(export.Job{Query: "SELECT JSON_OBJECT('a', 1) AS o", Format: job.Format}, `{"o":{"a": 1}}`+"\n")

	db.runSQL("SET check_constraint_checks = 0; UPDATE t SET j = '[1'")
	db.assertFailure(job, export.CodeValue, "not valid JSON", "Job.AsText")
	db.assertOutput(newTableJob("v"), "j\n[1\n")
	job.AsText = []string{"j"}
	db.assertOutput(job, `{"j":"[1"}`+"\n")
}

func TestValues_LargeRowWithSeveralTypes(t *testing.T) {
	forEachServer(t, "", func(db database) {
		const size = 9 << 20
		job := newQueryJob(fmt.Sprintf("SELECT 1 AS a, REPEAT('x', %d) AS b, NULL AS c, '' AS d, "+
			"DATE '2024-02-29' AS e, REPEAT(_latin1 X'e9', %[1]d) AS f, 1.50 AS g", size))
		expected := "a,b,c,d,e,f,g\n1," + strings.Repeat("x", size) + `,,"",2024-02-29,` +
			strings.Repeat("é", size) + ",1.50\n"
		db.assertOutput(job, expected)
	})
}

func TestValues_ComputedColumns(t *testing.T) {
	forEachServer(t, `CREATE TABLE t (i INT, small TINYINT, f FLOAT, b BIT(8));
INSERT INTO t VALUES (1, -5, 1.5, 5), (2, 6, 0.25, 200), (3, 7, 2, 49);
CREATE VIEW v AS SELECT i, IF(i, small, small) AS s, IFNULL(b, b) AS b FROM t`, func(db database) {
		// A temporary table changes these types between preparing and running.
		db.assertOutput(newQueryJob("SELECT DISTINCT IF(i, small, small) AS s, -f AS f, MAX(f) AS m, SUM(i) / 3 AS d "+
			"FROM t GROUP BY i, small, f ORDER BY 1"),
			"s,f,m,d\n-5,-1.5,1.5,0.3333\n6,-0.25,0.25,0.6667\n7,-2,2,1.0000\n")
		db.assertOutput(newQueryJob("SELECT DISTINCT s FROM v ORDER BY s DESC"), "s\n7\n6\n-5\n")

		db.assertOutput(newQueryJob("SELECT b FROM t"), "b\n5\n200\n49\n")
		db.assertOutput(newQueryJob("SELECT b FROM t WHERE i = 1 UNION ALL SELECT b FROM t WHERE i = 2"), "b\n5\n200\n")
		db.assertOutput(export.Job{Tables: []string{"v"}, Columns: []string{"b"}, Where: "i > 1"}, "b\n200\n49\n")
		if db.server == oracle {
			job := newQueryJob("SELECT CASE WHEN i THEN b ELSE i END FROM t")
			db.assertFailure(job, export.CodeValue, "sent it as a DECIMAL")
		}
		// The digit 5 and the byte 53 look the same.
		db.assertFailure(newTableJob("v"), export.CodeValue, `column "b", row 1`, "CAST(... AS UNSIGNED)")
	})
}
