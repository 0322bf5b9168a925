package mysql_test

import (
	"testing"
	_ "time/tzdata"

	"github.com/millrace/millrace/export"
)

// In the servers' time zone, 02:30 occurred twice on this date.
const createAutumnTables = `SET time_zone = '+00:00', sql_mode = '';
CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP(1) NULL, day DATE AS (DATE(at)) VIRTUAL);
INSERT INTO t (id, at) VALUES
	(1, '2024-10-26 22:30:00.5'), (2, '2024-10-27 00:30:00'), (3, '2024-10-27 01:30:00'), (4, 0), (5, NULL);
CREATE VIEW v AS SELECT id, at FROM t;`

func TestTimeZone_RepeatedHour(t *testing.T) {
	forEachServer(t, createAutumnTables, func(db database) {
		const inUTC = "at\n2024-10-26 22:30:00.5+00\n2024-10-27 00:30:00+00\n2024-10-27 01:30:00+00\n" +
			"0000-00-00 00:00:00\n\n"
		job := newTableJob("t", "at")
		db.assertOutput(job, inUTC)
		job.TimeZone = "SYSTEM"
		db.assertOutput(job,
			"at\n2024-10-27 00:30:00.5+02\n2024-10-27 02:30:00+02\n2024-10-27 02:30:00+01\n0000-00-00 00:00:00\n\n")
		for _, job := range []export.Job{newQueryJob("SELECT at FROM t"), newTableJob("v", "at")} {
			err := db.requireValueError(job)
			if err.Column != "at" || err.Row != 2 || err.Value != "2024-10-27 02:30:00" {
				db.Errorf("error = %+v", err)
			}
			assertContains(db.T, err.Hint, "Job.TimeZone")
			job.TimeZone = "utc"
			db.assertOutput(job, inUTC)
		}
	})
}

func TestTimeZone_AppliesToSQL(t *testing.T) {
	forEachServer(t, createAutumnTables, func(db database) {
		const expected = "id,at,day\n1,2024-10-26 22:30:00.5+00,2024-10-27\n"
		db.assertOutput(export.Job{Tables: []string{"t"}, Where: "at = '2024-10-27 00:30:00.5'"}, expected)
		db.assertOutput(newQueryJob("SELECT * FROM t WHERE at = ?", "2024-10-27 00:30:00.5"), expected)
		job := newQueryJob("SELECT at, DATE(at) AS d, TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), NOW()) AS m " +
			"FROM t WHERE id = 1")
		job.TimeZone, job.Format = "-03:30", export.JSONLines{}
		db.assertOutput(job, `{"at":"2024-10-26T19:00:00.5-03:30","d":"2024-10-26","m":-210}`+"\n")
		db.setGlobal("time_zone", "'+05:45'")
		db.assertOutput(export.Job{Query: "SELECT at, HOUR(at) AS h FROM t WHERE id = 3", AsText: []string{"at"}},
			"at,h\n2024-10-27 01:30:00+00,7\n")
	})
}
