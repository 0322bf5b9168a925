package mysql_test

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/internal/testserver"
)

// Each character set is tested with its part of the Basic Multilingual Plane, and of the range after it.
func TestCharsets_MatchServerConversion(t *testing.T) {
	var characters strings.Builder
	for r := rune(' '); r < 0x10400; r++ {
		if r < 0xd800 || r > 0xdfff {
			characters.WriteRune(r)
		}
	}
	script := "CREATE TABLE source (s LONGTEXT); INSERT INTO source VALUES (''), ('plain [text]'), (_utf8mb4 X'" +
		hex.EncodeToString([]byte(characters.String())) + "');"
	forEachServer(t, script, func(db database) {
		names := db.runSQL("SELECT CHARACTER_SET_NAME FROM information_schema.CHARACTER_SETS " +
			"WHERE CHARACTER_SET_NAME <> 'binary'")
		if !testserver.IsFull {
			names = "latin1 sjis ujis utf16"
		}
		for name := range strings.FieldsSeq(names) {
			// Going through UTF-8 twice leaves only characters that the server can convert back.
			db.runSQL(fmt.Sprintf(`SET sql_mode = ''; CREATE TABLE %s (s LONGTEXT CHARSET %[1]s)
				SELECT CONVERT(REPLACE(CONVERT(CONVERT(s USING %[1]s) USING utf8mb4), _utf8mb4 X'EFBFBD', '')
				USING %[1]s) AS s FROM source`, name))
			job := newTableJob(name)
			job.Format = export.Template{Row: "{{.s}}"}
			if db.exportText(job) != db.runSQL("SELECT s FROM "+name) {
				db.Errorf("%s differs from the server's conversion", name)
			}
		}
	})
}

func TestCharsets_UndefinedBytes(t *testing.T) {
	const script = `SET sql_mode = '';
		CREATE TABLE t (single VARCHAR(9) CHARSET cp1250, narrow VARCHAR(9) CHARSET ascii,
			wide VARCHAR(9) CHARSET sjis);
		INSERT INTO t VALUES ('why?', '?', '?'), (_binary x'41815a', _binary x'e9', _binary x'8540');
		CREATE VIEW v AS SELECT * FROM t;`
	forEachServer(t, script, func(db database) {
		for column, stored := range map[string]string{"single": "41815a", "narrow": "e9", "wide": "8540"} {
			if !strings.Contains(db.runSQL("SELECT LOWER(HEX("+column+")) FROM t"), stored) {
				if db.server == mariaDB {
					db.Errorf("%s does not hold %s", column, stored)
				}
				continue // MySQL refuses to store some of these
			}
			for _, job := range []export.Job{
				newTableJob("t", column),
				{Tables: []string{"v"}, Columns: []string{column}, AsText: []string{column}},
				newQueryJob("SELECT "+column+" FROM t WHERE ? = 1", "1"),
			} {
				cast := "CAST(`" + column + "` AS BINARY)"
				err := db.requireValueError(job)
				if err.Column != column || err.Row != 2 || !strings.Contains(err.Hint, cast) {
					db.Errorf("%s: error = %+v", column, err)
				}
				actual := db.exportText(newQueryJob("SELECT " + cast + " FROM t"))
				if !strings.HasSuffix(actual, `\x`+stored+"\n") {
					db.Errorf("%s: the hint's query returns %q", column, actual)
				}
			}
		}
		db.assertOutput(newQueryJob("SELECT * FROM t LIMIT 1"), "single,narrow,wide\nwhy?,?,?\n")
		if db.server == mariaDB {
			job := newQueryJob("SELECT CONVERT(single USING utf8mb4) FROM t")
			db.assertFailure(job, export.CodeQuery, "replaced a character")
		}
	})
}

func TestCharsets_SharedCollation(t *testing.T) {
	db := newDatabase(t, mariaDB, `
		CREATE TABLE t (a TEXT COLLATE utf8mb4_uca1400_ai_ci, b TEXT COLLATE utf16_uca1400_ai_ci);
		INSERT INTO t VALUES ('é🌊', 'é🌊')`)
	exporttest.AssertEqual(t, db.exportText(newTableJob("t")), "a,b\né🌊,é🌊\n")
}
