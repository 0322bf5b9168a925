//go:build full

package mysql_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/internal/testserver"
)

func TestSnapshot_BinaryLogUnderTransfers(t *testing.T) {
	enableSmallParts(t)
	server, err := testserver.StartMariaDB("log_bin=binlog", "server_id=1")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	db := newDatabase(t, server, createAccounts)
	db.startTransfers(1, 5*time.Millisecond)
	job := withURL(db.createUser("SELECT ON $.*"), export.Job{Jobs: 3, NoReadLock: true})
	db.assertSharedUnderTransfers(job, "by binary log position")

	// The SQL thread alone opens no connection to the primary server.
	db.runSQL(fmt.Sprintf("CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d; START SLAVE SQL_THREAD",
		server.Port))
	assertContains(t, db.assertBalanced(job, nil), "reading on one connection", "Job.NoReadLock")
	job.Tables = []string{"a"}
	assertContains(t, db.describeJob(job).Method, "serial scan")
}

// This server also differs from the others in that it runs in UTC and has no TLS.
func TestStoppedServer(t *testing.T) {
	server, err := testserver.StartMariaDB("skip_ssl")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Stop()
	db := newDatabase(t, server,
		createSequence+"CREATE TABLE t (at TIMESTAMP); INSERT INTO t VALUES ('2024-10-27 02:30:00');")
	job := newTableJob("t")
	db.assertOutput(withURL(db.getURL()+"&ssl-mode=preferred", job), "at\n2024-10-27 02:30:00+00\n")
	db.assertFailure(withURL(db.getURL()+"&ssl-mode=required", job), export.CodeTLS)

	err = db.writeJob(t.Context(), newQueryJob(largeQuery), &hookedWriter{onFirstRows: server.StopProcess})
	assertError(t, err, export.CodeConnection, "lost the connection")
	db.assertFailure(job, export.CodeConnection, "cannot connect to 127.0.0.1")
}

func TestStall_SlowExportSucceeds(t *testing.T) {
	exporttest.SetStallTimeout(t, testStallTimeout)
	const script = createSequence +
		"CREATE FUNCTION sleep_long() RETURNS INT NO SQL SQL SECURITY DEFINER RETURN SLEEP(2.5);"
	forEachServer(t, script, func(db database) {
		url := db.createUser("SELECT, EXECUTE ON $.*")
		slowWriter := &hookedWriter{onFirstRows: func() { time.Sleep(5 * testStallTimeout) }}
		var exports sync.WaitGroup
		for name, test := range map[string]struct {
			job    export.Job
			output io.Writer
		}{
			"query":                  {newQueryJob("SELECT SLEEP(2.5)"), io.Discard},
			"another user's routine": {withURL(url, newQueryJob("SELECT sleep_long()")), io.Discard},
			"consumer":               {newQueryJob(largeQuery), slowWriter},
		} {
			exports.Go(func() {
				if err := db.writeJob(db.Context(), test.job, test.output); err != nil {
					db.Errorf("%s: %v", name, err)
				}
			})
		}
		exports.Wait()
	})
}

func TestTimeZone_Named(t *testing.T) {
	const script = "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, at TIMESTAMP NULL, repeated BOOL)"
	forEachServer(t, script, func(db database) {
		// An offset with seconds, daylight saving time of one week, one of half an hour, and a skipped day.
		for _, name := range []string{
			"Africa/Monrovia", "America/Boa_Vista", "Australia/Lord_Howe", "Pacific/Apia", "America/New_York",
		} {
			zone, err := time.LoadLocation(name)
			if err != nil {
				db.Fatal(err)
			}
			getOffset := func(second int64) int64 {
				_, offset := time.Unix(second, 0).In(zone).Zone()
				return int64(offset)
			}
			var rows []string
			var all, unambiguous strings.Builder
			for _, change := range db.loadZone(zone) {
				shift := getOffset(change-1) - getOffset(change)
				for _, second := range []int64{
					change - shift - 1, change - shift, change - 1, change, change + shift - 1, change + shift,
				} {
					repeated := change-shift <= second && second < change+shift
					rows = append(rows, fmt.Sprintf("(FROM_UNIXTIME(%d), %v)", second, repeated))
					text := time.Unix(second, 0).In(zone).Format("2006-01-02 15:04:05-07:00:00")
					text = strings.TrimSuffix(strings.TrimSuffix(text, ":00"), ":00") + "\n"
					all.WriteString(text)
					if !repeated {
						unambiguous.WriteString(text)
					}
				}
			}
			db.runSQL("SET time_zone = '+00:00'; TRUNCATE t;" +
				"INSERT INTO t (at, repeated) VALUES " + strings.Join(rows, ", "))
			job := newTableJob("t", "at")
			job.TimeZone, job.Format = db.name+"/"+name, export.CSV{NoHeader: true}
			db.assertOutput(job, all.String())
			job.Tables, job.Columns, job.Query = nil, nil, "SELECT at FROM t WHERE NOT repeated"
			db.assertOutput(job, unambiguous.String())
			for _, end := range []string{"ASC", "DESC"} {
				job.Query = "SELECT at FROM t WHERE repeated ORDER BY id " + end + " LIMIT 1"
				if all.Len() > unambiguous.Len() {
					db.assertFailure(job, export.CodeValue, "ambiguous")
				}
			}
		}
	})
}

func TestAllTables_SeveralBatches(t *testing.T) {
	const tableCount = 300
	var script strings.Builder
	for i := range tableCount {
		fmt.Fprintf(&script, "CREATE TABLE t%d (n INT, secret INT) ENGINE MEMORY SELECT %[1]d AS n;", i)
	}
	db := newDatabase(t, mariaDB, script.String())
	job := export.Job{AllTables: true, ExcludeColumns: []string{"secret"}}
	job.Rules = []export.TableRule{{Table: "t17", Where: "n / 0 IS NULL"}}
	notices := exporttest.CollectNotices(&job)
	// A queued ALTER of a table in a later batch blocks neither its catalog queries nor its rows.
	execute, ddlResult := db.openSession(), make(chan error, 1)
	files := db.exportFiles(job, func(index int) {
		if index == 0 {
			go func() { ddlResult <- execute("ALTER TABLE t99 ADD m INT") }()
			db.waitForThread(isWaitingForLock)
		}
	})
	if err := <-ddlResult; err != nil {
		t.Error(err)
	}
	for i := range tableCount {
		exporttest.AssertEqual(t, files[fmt.Sprint("t", i)], fmt.Sprintf("n\n%d\n", i))
	}
	assertContains(t, notices.String(), "Division by 0")

	// A warning and an error in the middle of a pipeline both belong to their own table.
	for where, code := range map[string]export.Code{
		"REPEAT('x', n * 100000000) IS NULL": export.CodeQuery, "nope": export.CodeNotFound,
	} {
		job.Rules[0].Where = where
		if err := exporttest.RequireError(t, db.getFailure(job), export.ErrSource, code); err.Table.Name != "t17" {
			t.Errorf("%v: Table = %q, expected t17", err, err.Table)
		}
	}
}

func TestValues_LargeRows(t *testing.T) {
	forEachServer(t, "", func(db database) {
		// A row has two bytes before its value, whose length takes four bytes up to 16 MiB.
		const full = 1<<24 - 1
		var selects []string
		expected := sha256.New()
		for _, size := range []int{full - 7, full - 6, 3, full - 5, 2*full + 100} {
			selects = append(selects,
				fmt.Sprintf("SELECT CONCAT(REPEAT('abcdefg', %d), REPEAT('z', %d))", size/7, size%7))
			_, _ = io.WriteString(expected, strings.Repeat("abcdefg", size/7)+strings.Repeat("z", size%7)+"\n")
		}
		actual := sha256.New()
		job := export.Job{Query: strings.Join(selects, " UNION ALL "), Format: export.CSV{NoHeader: true}}
		err := db.writeJob(db.Context(), job, actual)
		if err != nil || string(actual.Sum(nil)) != string(expected.Sum(nil)) {
			db.Errorf("the rows differ: %v", err)
		}
	})
}

// loadZone gives the server Go's rules for a zone, and returns the seconds at which they change.
func (db database) loadZone(zone *time.Location) (changes []int64) {
	script := fmt.Sprintf("USE mysql; INSERT INTO time_zone VALUES (NULL, 'N'); SET @z = LAST_INSERT_ID();"+
		"INSERT INTO time_zone_name VALUES ('%s/%s', @z);", db.name, zone)
	types := map[int]int{}
	const end = math.MaxInt32 - 400*86400
	for at := time.Unix(0, 0).In(zone); !at.IsZero() && at.Unix() < end; _, at = at.ZoneBounds() {
		_, offset := at.Zone()
		if _, isKnown := types[offset]; !isKnown {
			types[offset] = len(types)
			script += fmt.Sprintf("INSERT INTO time_zone_transition_type VALUES (@z, %d, %d, 0, 'X');",
				types[offset], offset)
		}
		script += fmt.Sprintf("INSERT INTO time_zone_transition VALUES (@z, %d, %d);", at.Unix(), types[offset])
		changes = append(changes, at.Unix())
	}
	db.runSQL(script)
	return changes[1:]
}
