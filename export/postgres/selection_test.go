package postgres_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/postgres"
)

const createSelectionTables = `
	CREATE SCHEMA "Sales";
	CREATE TABLE audit_a AS SELECT 1 AS n; CREATE TABLE "Sales".audit_b AS SELECT 2 AS n;
	CREATE TABLE "User" AS SELECT 3 AS "createdAt"; CREATE TABLE "Both" AS SELECT 4 AS n;
	CREATE TABLE "both" AS SELECT 5 AS n;
	CREATE TABLE events (n int) PARTITION BY LIST (n);
	CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
	CREATE TABLE events_2 PARTITION OF events FOR VALUES IN (2) PARTITION BY LIST (n);
	CREATE TABLE events_2_a PARTITION OF events_2 DEFAULT;
	CREATE TABLE events_3 PARTITION OF events FOR VALUES IN (3);
	INSERT INTO events VALUES (1), (2), (3);
	CREATE TABLE log AS SELECT 1 AS n; CREATE TABLE log_new () INHERITS (log); CREATE TABLE log_old () INHERITS (log);
	INSERT INTO log_new VALUES (2); INSERT INTO log_old VALUES (3);`

var getSelectionURL = sync.OnceValue(func() string { return newDatabase(createSelectionTables) })

// summarizeExport returns the job's tables and rows on one line, without the header "n".
func summarizeExport(t *testing.T, job export.Job) string {
	t.Helper()
	replacer := strings.NewReplacer("# public.", "", "# ", "", "\nn\n", " ", "\n", " ")
	return strings.TrimSpace(replacer.Replace(exportToMemory(t, job)))
}

func TestSelection_NamesAndPatterns(t *testing.T) {
	for _, test := range []struct{ tables, excluded, expected string }{
		{tables: "User", expected: "User createdAt 3"},
		{tables: "Public.User Both", expected: "User createdAt 3 both 5"},
		{tables: "audit_*", expected: "audit_a 1"},
		{tables: "*.audit_? audit_a", expected: "Sales.audit_b 2 audit_a 1"},
		{tables: "Sales.*", expected: "Sales.audit_b 2"},
		{tables: "events*", expected: "events 1 2 3"},
		{tables: "events_[12]", expected: "events_1 1 events_2 2"},
		{tables: "events", excluded: "events_2", expected: "events 1 3"},
		{tables: "events", excluded: "events_*", expected: "events"},
		{tables: "events* audit_a", excluded: "events", expected: "audit_a 1"},
		{tables: "log*", expected: "log 1 log_new 2 log_old 3"},
		{tables: "log*", excluded: "log_old", expected: "log 1 log_new 2"},
		{tables: "log*", excluded: "log", expected: "log_new 2 log_old 3"},
		{tables: "log", excluded: "log_old", expected: "log 1 2"},
		{excluded: `*.audit_* User "Both" both log_* events_1`, expected: "events 2 3 log 1"},
	} {
		job := export.Job{
			Source: postgres.URL(getSelectionURL()), AllTables: test.tables == "",
			Tables: strings.Fields(test.tables), ExcludeTables: strings.Fields(test.excluded),
		}
		if actual := summarizeExport(t, job); actual != test.expected {
			t.Errorf("%q except %q = %q, expected %q", test.tables, test.excluded, actual, test.expected)
		}
	}
}

func TestSelection_Mistakes(t *testing.T) {
	url := getSelectionURL()
	if err := requireFailure(t, newTableJob(url, "none_*"), export.CodeNotFound, "none_*"); err.Option != "Job.Tables" {
		t.Errorf("Option = %q", err.Option)
	}
	requireFailure(t, newTableJob(url, "Missing"), export.CodeNotFound, "Missing")
	job := newTableJob(url, "log")
	job.Tables = append(job.Tables, "public.log")
	requireFailure(t, job, export.CodeInvalidOption, "twice")

	job = newAllTablesJob(url)
	job.ExcludeTables = []string{"audit_*", "mistyped"}
	notices := exporttest.CollectNotices(&job)
	exportToMemory(t, job)
	assertContains(t, notices.String(), "does not exclude Sales.audit_b")
	assertContains(t, notices.String(), `"mistyped" matches no table`)
}

func TestExcludeTables_AreNotLocked(t *testing.T) {
	url := newDatabase(createSelectionTables)
	must(openConnection(t, url).Exec(t.Context(), "BEGIN; LOCK audit_a, events_2, log_old"))
	job := export.Job{
		Source: postgres.URL(url + "&lock_timeout=5000"), Jobs: 3,
		Tables: []string{"audit_*", "events", "log"}, ExcludeTables: []string{"audit_a", "events_2", "log_old"},
	}
	assertEqual(t, summarizeExport(t, job), "events 1 3 log 1 2")
}

func TestExcludeTables_ThroughParent(t *testing.T) {
	url := newDatabase(createBigTables + "CREATE ROLE parent_only LOGIN; GRANT SELECT ON by_range TO parent_only")
	for user, where := range map[string]string{"postgres": "id > 5", "parent_only": ""} {
		job := newTableJob(url+"&user="+user, "by_range")
		job.ExcludeTables, job.Where = []string{"by_range_high"}, where
		expected := "SELECT * FROM by_range WHERE k < 2 AND (id > 5 OR '" + where + "' = '')"
		assertEqual(t, exportToString(t, job), copyCSV(t, url, expected))
	}
}

func TestSelection_RulesAndQueriesShareSnapshot(t *testing.T) {
	url := newDatabase(createSelectionTables)
	job := export.Job{
		Source: postgres.URL(url), Tables: []string{"events", "User"},
		Rules: []export.TableRule{
			{Table: "events", Where: "n > $1", Args: []any{1}}, {Table: "User", Columns: []string{"createdAt"}},
		},
		Queries: []export.NamedQuery{
			{Name: "sales", SQL: `SET search_path TO "Sales"; TABLE audit_b`},
			{Name: "total", SQL: "SELECT sum(n) AS n FROM events"},
		},
	}
	output, err := runAfterChange(t, job, func() { runPsql(t, url, "DELETE FROM events") })
	if err != nil {
		t.Fatal(err)
	}
	assertEqual(t, output.String(), "# public.events\nn\n2\n3\n# public.User\ncreatedAt\n3\n# sales\nn\n2\n# "+
		"total\nn\n6\n")
}

func TestShard_Selection(t *testing.T) {
	url := newDatabase(createBigTables + createSelectionTables)
	selection := postgres.Selection{AllTables: true, ExcludeTables: []string{"events_2", "log_old", "by_range_high"}}
	job := newAllTablesJob(url)
	job.ExcludeTables, job.Format = selection.ExcludeTables, export.CSV{NoHeader: true}
	var expected exporttest.Memory
	must(job.Run(t.Context(), &expected))
	snapshot := must(postgres.HoldSelection(t.Context(), url, selection))
	defer snapshot.Close()
	runPsql(t, url, "DELETE FROM big; DELETE FROM log; CREATE TABLE newer ()")

	const shardCount = 3
	actual := make([]string, len(expected.GetTables()))
	for index := range shardCount {
		var output exporttest.Memory
		shard := export.Job{Source: postgres.Shard(url, snapshot.Token(), index, shardCount), Format: job.Format}
		shard.AllTables, shard.ExcludeTables = true, selection.ExcludeTables
		if result := must(shard.Run(t.Context(), &output)); result.Rows == 0 {
			t.Errorf("shard %d has no rows", index)
		}
		for i, file := range output.GetFiles() {
			actual[i] += file.String()
		}
	}
	for i, file := range expected.GetFiles() {
		assertEqual(t, actual[i], file.String())
	}

	subset := export.Job{Source: postgres.Shard(url, snapshot.Token(), 0, 1), Tables: []string{"log"}}
	assertEqual(t, exportToString(t, subset), "n\n1\n")
	subset.ExcludeTables = []string{"missing"}
	notices := exporttest.CollectNotices(&subset)
	assertEqual(t, exportToString(t, subset), "n\n1\n")
	assertContains(t, notices.String(), `"missing" matches no table`)
	subset.Tables, subset.ExcludeTables = []string{"events"}, []string{"events_1"}
	requireFailure(t, subset, export.CodeInvalidOption, "part of public.events")
	subset.Tables = []string{"newer"}
	requireFailure(t, subset, export.CodeInvalidOption, "token")
}

func TestParams_Typed(t *testing.T) {
	job := newQueryJob(getSelectionURL(),
		"SELECT json_build_array($1, $2, $3, $4, $5, $6, $7::date, substr('abc', $1), $8)")
	moment := time.Date(2027, 1, 6, 10, 0, 0, 5000, time.FixedZone("", 3600))
	job.Args = []any{2, int64(1) << 40, 0.1, true, []byte{0, 255}, moment, nil,
		time.Date(0, 3, 1, 0, 0, 0, 0, time.UTC)}
	job.Format = export.TSV{NoHeader: true}
	assertEqual(t, exportToString(t, job), `[2, 1099511627776, 0.1, true, "\\\\x00ff", `+
		`"2027-01-06T09:00:00.000005+00:00", null, "bc", "0001-03-01T00:00:00+00:00 BC"]`+"\n")

	job = newTableJob(getSelectionURL(), "events")
	job.Where, job.Args = "n = $1 -- $2", []any{1, 2}
	requireFailure(t, job, export.CodeInvalidOption, "1 placeholders")
}
