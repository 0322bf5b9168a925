package sqlscript

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/export/internal/driver"
)

var validScripts = []struct {
	dialect Dialect
	text    string
	// expected has the settings, followed by the query.
	expected []string
}{
	{PostgreSQL, "-- a; b\r\nSELECT 1;; /* c; /* d; */ ; */", []string{"SELECT 1"}},
	{PostgreSQL, "SET search_path TO a, b;\nselect ';'", []string{"SET search_path TO a, b", "select ';'"}},
	{PostgreSQL, "\\set ON_ERROR_STOP on\r\n\\timing\nTABLE t", []string{"TABLE t"}},
	{PostgreSQL, "SELECT\n\\timing on\n1", []string{"SELECT\n          \n1"}},
	{PostgreSQL, `SELECT E'\';', '\', "a;""b", a$b$, $1;`, []string{`SELECT E'\';', '\', "a;""b", a$b$, $1`}},
	{PostgreSQL, "SELECT $a$;$$\\x$a$, $$;$$;", []string{"SELECT $a$;$$\\x$a$, $$;$$"}},
	{PostgreSQL, "SELECT 'unterminated; 2", []string{"SELECT 'unterminated; 2"}},
	{PostgreSQL, "SET app.transaction = 1; SELECT", []string{"SET app.transaction = 1", "SELECT"}},
	{MySQL, "USE app; SET @n := 0; # a; b\nSELECT 1--1;", []string{"USE app", "SET @n := 0", "SELECT 1--1"}},
	{MySQL, "SELECT '\\';', \"\\\";\", `;`, \\N -- ;", []string{"SELECT '\\';', \"\\\";\", `;`, \\N"}},
	{MySQL, "/*!40101 SET NAMES utf8 */; SELECT 1", []string{"/*!40101 SET NAMES utf8 */", "SELECT 1"}},
	{MySQL, "SET STATEMENT a=1 FOR SELECT 1", []string{"SET STATEMENT a=1 FOR SELECT 1"}},
	{MySQL, "SET @global = f(1, @@global.a); DO 1", []string{"SET @global = f(1, @@global.a)", "DO 1"}},
	{SQLite, "SELECT [a;b], `;`, '\\'; /* open", []string{"SELECT [a;b], `;`, '\\'"}},
}

func TestParse_ValidScripts(t *testing.T) {
	for _, test := range validScripts {
		script, err := Parse(test.text, test.dialect, "Job.Query")
		var actual []string
		for _, statement := range append(script.Settings, script.Query) {
			actual = append(actual, statement.SQL)
		}
		if err != nil || !slices.Equal(actual, test.expected) {
			t.Errorf("Parse(%q) = %q, %v; expected %q", test.text, actual, err, test.expected)
		}
	}
}

func TestParse_InvalidScripts(t *testing.T) {
	for _, test := range []struct {
		dialect              Dialect
		text, expectedPrefix string
	}{
		{PostgreSQL, "SELECT 1;\r\n\r\nSELECT 2", "line 3: a second statement"},
		{PostgreSQL, "SELECT 1;\nSET a = 1", "line 2: a second statement"},
		{PostgreSQL, "\n\\connect password=x\nSELECT 1", `line 2: the client meta-command \connect is`},
		{PostgreSQL, "\\set day 1\nSELECT :day", "line 1: the client meta-command"},
		{PostgreSQL, "\\timing \\q\nSELECT 1", "line 1: the client meta-command"},
		{PostgreSQL, "SELECT 1 \\gexec", "line 1: the client meta-command"},
		{PostgreSQL, "SET TRANSACTION READ WRITE; SELECT 1", "line 1: SET TRANSACTION"},
		{PostgreSQL, `SET LOCAL "transaction_read_only" = off; SELECT 1`, "line 1: SET"},
		{PostgreSQL, "SET a = 1; -- nothing", "the SQL has no query"},
		{MySQL, "SELECT 1\\G", "line 1: the client meta-command"},
		{MySQL, "DELIMITER //\nSELECT 1//", "line 1: the client meta-command"},
		{MySQL, "SET @a = 1,\n@@GLOBAL.max_connections = 1; SELECT 1", "line 2: SET GLOBAL"},
		{MySQL, "/*!50000 SET @@session.tx_read_only = 0 */; SELECT 1", "line 1: SET tx_read_only"},
		{MySQL, "/*!999999 SET */ SELECT 1 INTO OUTFILE 'a'; SELECT 1", "line 1: an executable comment"},
		{MySQL, "/*M!999999 USE '*/ DO 1 -- ' */; SELECT 1", "line 1: an executable comment"},
		{MySQL, "SET /*!STATEMENT*/ a=1 FOR SET GLOBAL b=1; SELECT 1", "line 1: an executable comment"},
		{MySQL, "SET PASSWORD = 'x'; SELECT 1", "line 1: SET PASSWORD"},
		{SQLite, ".mode csv\nSELECT 1", "line 1: the client meta-command .mode"},
		{SQLite, "PRAGMA a = 1;\nSELECT 1", "line 2: a second statement"},
	} {
		_, err := Parse(test.text, test.dialect, "Job.Query")
		if !errors.Is(err, driver.ErrUsage) || !strings.HasPrefix(err.Error(), test.expectedPrefix) {
			t.Errorf("Parse(%q) = %v; expected a usage error that starts with %q", test.text, err, test.expectedPrefix)
		}
	}
}

func TestGetPosition(t *testing.T) {
	const text = "a\r\nb\rc\néé!"
	for characterIndex, expected := range map[int]Position{0: {1, 1}, 3: {2, 1}, 5: {3, 1}, 9: {4, 3}, 99: {4, 4}} {
		if actual := GetPosition(text, GetByteOffset(text, characterIndex)); actual != expected {
			t.Errorf("character %d is at %v, expected %v", characterIndex, actual, expected)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, test := range validScripts {
		f.Add(test.text, uint8(test.dialect))
	}
	f.Fuzz(func(t *testing.T, text string, dialectNumber uint8) {
		dialect := Dialect(dialectNumber % 3)
		script, err := Parse(text, dialect, "")
		if err != nil {
			return
		}
		for _, statement := range append(script.Settings, script.Query) {
			for _, token := range statement.Tokens {
				inScript, inStatement := text[token.Offset:], statement.SQL[token.Offset-statement.Offset:]
				if !strings.HasPrefix(inScript, token.Text) || !strings.HasPrefix(inStatement, token.Text) {
					t.Fatalf("the token %q is not at offset %d", token.Text, token.Offset)
				}
				if token.Text == ";" {
					t.Fatalf("the statement %q has a semicolon", statement.SQL)
				}
			}
		}
	})
}
