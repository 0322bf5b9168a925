package mysql

import (
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/sqlscript"
)

// A query is a saved script: SET and USE statements, and one statement that returns rows.
type query struct {
	driver.Query
	script sqlscript.Script
}

func (q *query) getOption() string {
	if q.Name == "" {
		return "Job.Query"
	}
	return "Job.Queries"
}

// loadQueries parses the request's queries, and applies their settings to the session.
func (s *session) loadQueries() (tables []*table, err error) {
	hasSettings := false
	for _, input := range s.request.Queries {
		q := &query{Query: input}
		t := &table{name: driver.TableName{Name: q.Name}, query: q, relation: relation{rowCount: -1}}
		q.script, err = sqlscript.Parse(q.SQL, sqlscript.MySQL, q.getOption())
		// The lexer assumes backslash escapes. Without them, the server parses the entire text as one statement.
		if !s.server.hasBackslashEscapes && strings.Contains(q.SQL, `\`) && len(q.script.Settings) == 0 {
			q.script.Query.SQL, q.script.Query.Offset, err = q.SQL, 0, nil
		}
		if err == nil {
			err = s.applySettings(s.primary, t)
		}
		if err != nil {
			return nil, driver.ToError(driver.ErrSource, err).WithTable(t.name)
		}
		hasSettings = hasSettings || len(q.script.Settings) > 0
		tables = append(tables, t)
	}
	if hasSettings {
		err = s.loadServerInfo()
	}
	return tables, err
}

// applySettings prepares an idle connection for t's statement. A query's settings
// are repeated before each execution, which may have modified its user variables.
func (s *session) applySettings(c *connection, t *table) error {
	if c.hasScriptState && s.config.database != "" {
		if err := c.executeStatements("USE " + quoteName(s.config.database)); err != nil {
			return err
		}
	}
	c.hasScriptState = t.query != nil && len(t.query.script.Settings) > 0
	if !c.hasScriptState {
		return nil
	}
	for _, setting := range t.query.script.Settings {
		err := s.executeSetting(c, setting.SQL)
		if err == nil {
			// A setting such as SET NAMES must not change how the next one is parsed.
			err = c.executeStatements(s.buildRequiredSettings())
		}
		if err != nil {
			return t.query.addPosition(err, setting, true)
		}
	}
	return nil
}

// executeSetting runs a SET or USE statement and checks its warnings, since a subquery may truncate a value.
func (s *session) executeSetting(c *connection, sql string) error {
	c.queueQuery(sql)
	reply, err := c.beginReply()
	if err != nil {
		return err
	}
	if reply[0] != proto.OK_HEADER {
		c.closeSocket()
		return driver.NewSourceError(driver.CodeQuery, "a SET or USE statement returned rows")
	}
	// An OK packet has the affected row count, the last insert ID, the status and the warning count.
	_, rest := cutLength(reply[1:])
	_, rest = cutLength(rest)
	hasWarnings := len(rest) >= 4 && binary.LittleEndian.Uint16(rest[2:]) > 0
	c.endReply()
	if !hasWarnings {
		return nil
	}
	c.queueWarnings()
	return s.reportWarnings(c, true)
}

// checkTimeZone rejects a query whose settings conflict with those of another.
func (s *session) checkTimeZone(t *table) error {
	if len(t.query.script.Settings) == 0 {
		return nil
	}
	row, err := s.primary.queryRow("SELECT @@time_zone")
	if err == nil && row.getValue(0) != s.server.timeZone {
		return driver.NewUsageError(t.query.getOption(), "the queries set time_zone to both %s and %s",
			row.getValue(0), s.server.timeZone).WithHint("use one time zone for the job")
	}
	return err
}

var getSyntaxErrorPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)near '(.*)' at line (\d+)$`)
})

// addPosition prefixes a syntax error with its line and column in the script.
// If isLineAlwaysAdded is set, it prefixes any other error with the statement's line.
func (q *query) addPosition(err error, statement sqlscript.Statement, isLineAlwaysAdded bool) error {
	serverError, ok := errors.AsType[*proto.MyError](err)
	if !ok {
		return err
	}
	match := getSyntaxErrorPattern().FindStringSubmatch(serverError.Message)
	if serverError.Code == proto.ER_PARSE_ERROR && match != nil {
		line, _ := strconv.Atoi(match[2])
		offset := findErrorOffset(statement.SQL, match[1], line)
		return fmt.Errorf("%s: %w", sqlscript.GetPosition(q.SQL, statement.Offset+offset), err)
	}
	if isLineAlwaysAdded {
		return fmt.Errorf("line %d: %w", sqlscript.GetPosition(q.SQL, statement.Offset).Line, err)
	}
	return err
}

// findErrorOffset locates a syntax error, for which the server gives only a line
// and the remainder of the statement, which it truncates to about 80 characters.
func findErrorOffset(sql, remainder string, line int) int {
	if strings.HasSuffix(sql, remainder) {
		return len(sql) - len(remainder)
	}
	lineStart := 0
	for range line - 1 {
		lineStart += strings.IndexByte(sql[lineStart:], '\n') + 1
	}
	// The message has "?" for a character outside the Basic Multilingual Plane.
	pattern := strings.ToValidUTF8(strings.TrimSuffix(remainder, "..."), "")
	pattern = strings.ReplaceAll(regexp.QuoteMeta(pattern), `\?`, ".")
	if match := regexp.MustCompile(pattern).FindStringIndex(sql[lineStart:]); match != nil {
		return lineStart + match[0]
	}
	return lineStart
}

// usesVariables reports whether sql may refer to a variable, which is specific to one connection and execution.
func (s *session) usesVariables(sql string) bool {
	script, err := sqlscript.Parse(sql, sqlscript.MySQL, "")
	if err != nil || !s.server.hasBackslashEscapes {
		return strings.Contains(sql, "@")
	}
	return slices.ContainsFunc(script.Query.Tokens, func(token sqlscript.Token) bool { return token.Text == "@" })
}

var getVolatileCallPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\b(rand|random_bytes|rownum|sysdate)\s*(\(|/\*)`)
})

// callsVolatileFunction reports whether sql may call a function whose result
// would change if the statement were executed once for each range.
func (s *session) callsVolatileFunction(sql string) bool {
	text := newSQLText(sql)
	// In MariaDB's sql_mode ORACLE, these two need no parentheses.
	isBareCall := s.server.isOracleMode && (text.mayReferTo("rownum") || text.mayReferTo("sysdate"))
	return isBareCall || getVolatileCallPattern().MatchString(sql)
}

// An sqlText is SQL in a form that can be searched for names.
type sqlText string

func newSQLText(sql string) sqlText { return sqlText(strings.ToLower(sql)) }

// mayReferTo reports whether name occurs as a word. It has false positives, as
// in a comment or a string, but no false negatives in any sql_mode.
func (t sqlText) mayReferTo(name string) bool {
	text, name := string(t), strings.ToLower(name)
	if strings.ContainsAny(name, "`\"") {
		return true
	}
	isLetter := func(index int) bool {
		return 0 <= index && index < len(text) && ('a' <= text[index] && text[index] <= 'z' || text[index] == '_')
	}
	for start := 0; start < len(text); start++ {
		distance := strings.Index(text[start:], name)
		if distance < 0 {
			return false
		}
		start += distance
		end := start + len(name)
		isDigitNext := end < len(text) && text[end]-'0' <= 9
		if !isLetter(start-1) && !isLetter(end) && !isDigitNext {
			return true
		}
	}
	return false
}
