package mysql_test

import (
	"strings"
	"testing"

	"github.com/millrace/millrace/export"
)

func TestScript_Settings(t *testing.T) {
	forEachServer(t, createTodos, func(db database) {
		script := "\ufeff-- report\r\nUSE " + db.name + ";\r\n/*!40101 SET NAMES latin1 */;\r\n" +
			"SET @n := 0, sql_select_limit = 1, time_zone = '+03:00';\r\nSET @last = (SELECT MAX(id) FROM todos);\r\n" +
			"SELECT CAST(@n := @n + 1 AS SIGNED) AS n, CONCAT(title, 'é') AS t, @@time_zone AS z\r\n" +
			"FROM todos WHERE id > @last - 2; -- end\r\n"
		db.assertOutput(withURL(db.server.URL(""), newQueryJob(script)), "n,t,z\n1,it'sé,+03:00\n2,trêsé,+03:00\n")

		job := export.Job{Queries: []export.NamedQuery{
			{Name: "a", SQL: "SET time_zone = '+01:00'; SELECT 1"},
			{Name: "b", SQL: "SET time_zone = '+02:00'; SELECT 1"},
		}}
		db.assertFailure(job, export.CodeInvalidOption, "time_zone")
	})
}

func TestScript_ErrorPositions(t *testing.T) {
	forEachServer(t, createTodos, func(db database) {
		longTail := strings.Repeat(" AND title <> '🌊'", 20)
		for sql, expected := range map[string]string{
			"SELECT id FROM todos WHERE WHERE":                              "line 1, column 28",
			"SET @a = 1;\r\n-- é\r\n  SELECT 'é',\r\n 'é' FROM FROM todos":  "line 4, column 11",
			"\n\nSELECT 1 FROM todos\nWHERE id = 1 AND ) id = 1" + longTail: "line 4, column 18",
			"SELECT id FROM todos WHERE\n":                                  "line 1, column 27",
			"SET @a = 1;\nSET @b = );\nSELECT 1":                            "line 2, column 10",
			"\nSET no_such_variable = 1;\nSELECT 1":                         "line 2: ",
		} {
			db.assertFailure(newQueryJob(sql), export.CodeQuery, expected)
		}
		db.assertFailure(newQueryJob("SELECT 1;\nSELECT 2"), export.CodeInvalidOption, "line 2")
		db.assertFailure(newQueryJob("\nsource other.sql\nSELECT 2"), export.CodeInvalidOption, "line 2")
	})
}
