package sqlite

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	lib "modernc.org/sqlite/lib"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/sqlscript"
)

// A condition is an SQL expression with one value for each of its ? placeholders.
type condition struct {
	sql    string
	params []driver.Param
}

// buildRangeCondition selects start <= key < end. A nil bound is unbounded, but one must be set.
func buildRangeCondition(key string, start, end driver.Param) condition {
	switch {
	case start == nil:
		return condition{sql: key + " < ?", params: []driver.Param{end}}
	case end == nil:
		return condition{sql: key + " >= ?", params: []driver.Param{start}}
	}
	return condition{sql: key + " >= ? AND " + key + " < ?", params: []driver.Param{start, end}}
}

// newSelect returns the SELECT of the table's selected columns and rows.
func (t *table) newSelect() driver.Select {
	if t.kind == kindQuery {
		return driver.Select{Quote: nameQuote, From: "(" + t.query.SQL + "\n)"}
	}
	result := driver.Select{
		Columns: t.selection.Columns, Quote: nameQuote, From: quoteName(t.name), Where: t.selection.Where,
	}
	if t.keyName != "" {
		result.DefaultList = t.keyName + " AS " + t.keyName + ", *"
	}
	return result
}

// buildBaseSQL returns the statement that has only the user's SQL and placeholders.
func (t *table) buildBaseSQL() string {
	if t.kind == kindQuery {
		return t.query.SQL
	}
	return driver.BuildSelect(t.newSelect())
}

// buildSQL completes base, which derives from newSelect, with conditions.
func (t *table) buildSQL(base driver.Select, conditions ...condition) (string, []driver.Param) {
	params := t.selection.Params
	for _, c := range conditions {
		base.Conditions = append(base.Conditions, c.sql)
		params = slices.Concat(params, c.params)
	}
	return driver.BuildSelect(base), params
}

// buildCursorConditions returns disjoint conditions for the rows of cursor. Joined
// by OR, they would make SQLite scan the table if the column is NOT NULL.
func buildCursorConditions(cursor *driver.CursorBound) []condition {
	column := quoteName(cursor.Column)
	// Without statistics, the likelihood makes the planner prefer this column's index to any other plan.
	return []condition{
		{sql: "likelihood(" + column + " IS NULL, 0.001)"},
		{sql: "likelihood(" + column + " >= ?, 0.001)", params: []driver.Param{cursor.Minimum}},
	}
}

// annotateCompileError adds the position in a query, or the generated columns that cannot be computed.
func (s *session) annotateCompileError(t *table, err error) error {
	cause, ok := errors.AsType[*libraryError](err)
	if !ok || cause.getPrimaryCode() != lib.SQLITE_ERROR {
		return err
	}
	if t.kind == kindQuery {
		offset := cause.offset
		if cause.message == "incomplete input" {
			offset = len(t.query.SQL)
		}
		if offset < 0 {
			return err
		}
		return fmt.Errorf("%s: %w", sqlscript.GetPosition(t.script, t.query.Offset+offset), err)
	}
	if !t.isStored() {
		return err
	}
	names, columnError := s.findUncomputableColumns(t)
	if len(names) == 0 {
		return err
	}
	var quoted, options []string
	for _, name := range names {
		quoted = append(quoted, fmt.Sprintf("%q", name))
		options = append(options, fmt.Sprintf("Job.ExcludeColumns %q", formatName(t.name)+"."+formatName(name)))
	}
	return driver.NewSourceError(driver.CodeUnsupported, "cannot compute the generated column %s: %w",
		strings.Join(quoted, ", "), columnError).
		WithHint("only the database's application defines the function; add %s", strings.Join(options, " and "))
}

// findUncomputableColumns returns the selected generated columns that do not compile, and the error of the first.
func (s *session) findUncomputableColumns(t *table) (names []string, firstError error) {
	definitions, _ := s.listColumnDefinitions(t) // the caller has another error to report
	for _, definition := range definitions {
		isSelected := t.selection.Columns == nil || slices.Contains(t.selection.Columns, definition.name)
		if !definition.isComputed || !isSelected {
			continue
		}
		probe := driver.Select{Columns: []string{definition.name}, Quote: nameQuote, From: quoteName(t.name)}
		compiled, err := s.leader.compileStatement(driver.BuildSelect(probe))
		if err == nil {
			compiled.close()
			continue
		}
		if len(names) == 0 {
			firstError = err
		}
		names = append(names, definition.name)
	}
	return names, firstError
}

// formatName returns name as a component of a column reference, in quotes if it needs them.
func formatName(name string) string {
	if strings.ContainsAny(name, inputQuotes+".,*?[| ") {
		return driver.QuoteName(name, `"`)
	}
	return name
}
