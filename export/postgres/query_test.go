package postgres_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
)

func TestQuery_SavedScript(t *testing.T) {
	bouncer := must(server.StartPgBouncer(1))
	defer bouncer.Stop()
	url := bouncer.URL(must(server.NewDatabase(`CREATE SCHEMA tenant; CREATE ROLE script_role;
		CREATE TABLE tenant.t AS SELECT '2027-01-06 10:00+00'::timestamptz AS at;
		GRANT USAGE ON SCHEMA tenant TO script_role; GRANT SELECT ON tenant.t TO script_role`)))
	const script = "\ufeff\\set ON_ERROR_STOP on\r\n\\timing\r\nSET search_path TO tenant;\r\n" +
		"SET SESSION TIME ZONE 'Asia/Tokyo'; SET app.id = 7; SET ROLE script_role; SET NAMES 'LATIN1';\r\n" +
		"SET DateStyle TO German;\r\nSELECT at, current_setting('app.id') AS é, user FROM t; -- done\r\n"
	before := runPsql(t, url, selectAllSettings)
	job := newQueryJob(url, script)
	assertEqual(t, exportToString(t, job), "at,é,user\n2027-01-06 19:00:00+09,7,script_role\n")
	job.TimeZone = "Europe/Paris"
	assertEqual(t, exportToString(t, job), "at,é,user\n2027-01-06 11:00:00+01,7,script_role\n")
	assertEqual(t, runPsql(t, url, selectAllSettings), before)

	job.Query = "SET default_transaction_read_only TO off; DELETE FROM tenant.t RETURNING *"
	requireFailure(t, job, export.CodeQuery, "read-only")
}

func TestQuery_ErrorPosition(t *testing.T) {
	url := getSelectionURL()
	for sql, expected := range map[string]string{
		"SET work_mem TO '8MB';\r\n\\timing\r\nSELECT 'é', 1 FORM t": "line 3, column 20: ",
		"\n\nSET SESSION work_mem IS 1; SELECT 1":                    "line 3, column 22: ",
		"SELECT (1": "line 1, column 10: ",
	} {
		requireFailure(t, newQueryJob(url, sql), export.CodeQuery, expected)
	}
	job := newTableJob(url, "events")
	job.Where = "n = 1 AND\n  missing"
	requireFailure(t, job, export.CodeNotFound, "Job.Where, line 2, column 3: ")
}

var getSplitByURL = sync.OnceValue(func() string {
	return newDatabase(`
		CREATE TABLE t AS SELECT nullif(g * 1000003 % 40009, 7) - 9000 AS id, nullif(md5(g::text), md5('5')) AS s,
			CASE WHEN g % 9 > 0 THEN '2027-01-01'::timestamptz + g % 50 * interval '1 day' END AS at,
			repeat('x', 400) AS pad, '{}'::json AS j FROM generate_series(1::bigint, 40000) g;
		CREATE INDEX ON t (id); ANALYZE t; CREATE VIEW v AS SELECT id, s, at, pad FROM t`)
})

func sortLines(text string) string {
	return strings.Join(slices.Sorted(strings.Lines(text)), "")
}

func TestSplitBy_SameRowsForAnyReaderCount(t *testing.T) {
	url := getSplitByURL() + "&datestyle=SQL,DMY"
	const sql = "SELECT id, s, at, pad FROM t WHERE id IS DISTINCT FROM $1"
	expected := sortLines(copyCSV(t, getSplitByURL(), "TABLE v"))
	for column, job := range map[string]export.Job{
		"id": newTableJob(url, "v"), "s": newTableJob(url, "v"), "at": newQueryJob(url, sql, "99999"),
	} {
		job.SplitBy, job.Jobs = column, 3
		assertMethod(t, job, "ranges of "+column)
		parallel := exportToString(t, job)
		assertEqual(t, sortLines(parallel), expected)
		job.Jobs = 1
		assertEqual(t, exportToString(t, job), parallel)
	}
	job := newQueryJob(url, "SELECT id FROM t WHERE false")
	job.SplitBy = "id"
	assertEqual(t, exportToString(t, job), "id\n")
}

func TestSplitBy_UnsafeQueries(t *testing.T) {
	for sql, expected := range map[string]string{
		"SELECT id FROM t ORDER BY s":           "ORDER BY",
		"SELECT id FROM t WHERE random() < 0.1": "random is volatile",
		"SELECT id FROM t WHERE at < now()":     "clock",
	} {
		job := newQueryJob(getSplitByURL(), sql)
		job.SplitBy = "id"
		notices := exporttest.CollectNotices(&job)
		assertMethod(t, job, "serial scan")
		assertContains(t, notices.String(), expected)
	}
	job := newQueryJob(getSplitByURL(), "TABLE t")
	job.SplitBy = "j"
	requireFailure(t, job, export.CodeInvalidOption, "unsupported type json")
}

func TestSplitBy_OverridesScriptScanSettings(t *testing.T) {
	job := newQueryJob(getSplitByURL(), `SET max_parallel_workers_per_gather = 4;
		SELECT id FROM t WHERE id < 0 AND current_setting('max_parallel_workers_per_gather') = '0'`)
	job.SplitBy = "id"
	assertMethod(t, job, "ranges of id")
	expected := copyCSV(t, getSplitByURL(), "SELECT id FROM t WHERE id < 0")
	assertEqual(t, sortLines(exportToString(t, job)), sortLines(expected))
}
