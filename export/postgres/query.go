package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/sqlscript"
)

// A query is the user's SQL, divided into SET statements and one statement that returns rows.
type query struct {
	name, option string
	statement    statement
	// isSelect is set if the statement can be explained and used as a subquery, unlike SHOW or FETCH.
	isSelect bool
	// isOrdered is set if the statement ends with an ORDER BY clause of its own.
	isOrdered bool
	// settingNames are the settings that scriptSettings changes.
	settingNames []string
	// scriptSettings is in effect only for this query. lockQuery completes it, and sets the other fields.
	scriptSettings override
	settings       *settings
	plan           planNode
}

func parseQueries(request *driver.Request) (queries []*query, err error) {
	for _, input := range request.Queries {
		q, err := parseQuery(input)
		if err != nil {
			return nil, driver.ToError(driver.ErrUsage, err).WithTable(driver.TableName{Name: input.Name})
		}
		if request.TimeZone != "" && slices.Contains(q.settingNames, "timezone") {
			q.scriptSettings.apply = append(q.scriptSettings.apply, setConfig("TimeZone", request.TimeZone))
		}
		queries = append(queries, q)
	}
	return queries, nil
}

func parseQuery(input driver.Query) (*query, error) {
	q := &query{name: input.Name, option: "Job.Query"}
	if input.Name != "" {
		q.option = "Job.Queries"
	}
	script, err := sqlscript.Parse(input.SQL, sqlscript.PostgreSQL, q.option)
	if err != nil {
		return nil, err
	}
	tokens := script.Query.Tokens
	if err := checkParamCount(tokens, input.Params); err != nil {
		return nil, err
	}
	q.statement = newStatement(script.Query.SQL, input.Params...)
	q.statement.origin = &origin{text: input.SQL, textOffset: script.Query.Offset}
	q.isSelect = slices.ContainsFunc([]string{"select", "with", "table", "values", "("}, tokens[0].IsKeyword)
	q.isOrdered = hasOrderBy(tokens)
	for _, setting := range script.Settings {
		q.addSetting(input.SQL, setting)
	}
	return q, nil
}

func hasOrderBy(tokens []sqlscript.Token) bool {
	depth := 0
	for i, token := range tokens {
		switch {
		case token.Text == "(":
			depth++
		case token.Text == ")":
			depth--
		case depth == 0 && i > 0 && tokens[i-1].IsKeyword("order") && token.IsKeyword("by"):
			return true
		}
	}
	return false
}

// settingKeywords maps the first keyword of each special form of SET to the setting that it changes.
var settingKeywords = map[string]string{
	"time": "timezone", "schema": "search_path", "names": "client_encoding",
	"session": "session_authorization", "xml": "xmloption",
}

// addSetting adds a SET statement of script as SET LOCAL, so that it cannot outlive the transaction.
func (q *query) addSetting(script string, setting sqlscript.Statement) {
	tokens := setting.Tokens[1:]
	hasScope := len(tokens) > 1 && (tokens[0].IsKeyword("local") || tokens[0].IsKeyword("session"))
	if hasScope && !tokens[1].IsKeyword("authorization") {
		tokens = tokens[1:]
	}
	if len(tokens) == 0 { // the server reports the syntax error
		tokens = setting.Tokens
	}
	name := tokens[0].GetName()
	for rest := tokens[1:]; len(rest) > 1 && rest[0].Text == "."; rest = rest[2:] {
		name += "." + rest[1].GetName()
	}
	if special, ok := settingKeywords[name]; ok {
		name = special
	}
	// The output is always UTF-8, and a read-only transaction has no constraints to check.
	if name == "client_encoding" || name == "constraints" {
		return
	}
	local := newStatement(setting.SQL[tokens[0].Offset-setting.Offset:])
	local.origin = &origin{text: script, textOffset: tokens[0].Offset}
	q.scriptSettings.apply = append(q.scriptSettings.apply, local.wrapSQL("SET LOCAL ", ""))
	if name != "seed" { // which has no value to restore
		q.settingNames = append(q.settingNames, name)
	}
}

// lockQuery describes the query of t, and locks the relations that it reads.
func lockQuery(ctx context.Context, snapshot *snapshot, t *table) error {
	q := t.query
	if err := q.prepareRestore(ctx, snapshot.leader); err != nil {
		return err
	}
	describe := q.statement
	describe.isDescribeOnly = true
	statements := []statement{selectSettings(), describe}
	if q.isSelect { // only planning locks partitions
		statements = append(statements, buildExplain(q.statement))
	}
	results, err := snapshot.leader.run(ctx, q.scriptSettings.wrapStatements(statements...)...)
	if err != nil {
		return err
	}
	results = results[len(q.scriptSettings.apply):]
	q.settings, t.allFields, t.estimatedRows = parseSettings(results[0]), results[1].FieldDescriptions, -1
	if len(t.allFields) == 0 {
		return driver.NewUsageError(q.option, "the statement returns no columns").
			WithHint("an export needs a statement that returns rows, such as a SELECT")
	}
	if q.isSelect {
		q.plan, err = parsePlan(results[2])
		t.estimatedRows = int64(q.plan.Rows)
	}
	return err
}

// prepareRestore sets scriptSettings.restore to the current values of settingNames.
func (q *query) prepareRestore(ctx context.Context, leader *connection) error {
	var statements []statement
	for _, name := range q.settingNames {
		statements = append(statements, newStatement("SELECT pg_catalog.current_setting($1, true)", name))
	}
	results, err := leader.run(ctx, statements...)
	q.scriptSettings.restore = nil
	for i, result := range slices.Backward(results) {
		var value driver.Param // NULL resets a custom setting that was undefined
		if cell := result.Rows[0][0]; cell != nil {
			value = string(cell)
		}
		q.scriptSettings.restore = append(q.scriptSettings.restore, setConfig(q.settingNames[i], value))
	}
	return err
}

// getSubqueryColumn returns the name of a query's column in buildOuterSelect. Its own names may be ambiguous.
func getSubqueryColumn(index int) string { return "c" + formatOID(uint32(index)) }

// buildOuterSelect returns a SELECT from the query of t, with the given conditions and the selection's cursor.
func (t *table) buildOuterSelect(selectList string, conditions ...string) statement {
	names := make([]string, len(t.allFields))
	for i := range names {
		names[i] = getSubqueryColumn(i)
	}
	s := t.query.statement
	if cursor := t.selection.Cursor; cursor != nil {
		var condition string
		condition, s.params = buildCursorCondition(t.referToColumn(cursor.Column), cursor.Minimum, s.params)
		conditions = append(conditions, condition)
	}
	from := "(" + s.sql + "\n) AS query(" + strings.Join(names, ", ") + ")"
	sql := driver.BuildSelect(driver.Select{DefaultList: selectList, From: from, Conditions: conditions})
	return statement{sql: sql, params: s.params, table: t.errorName}
}

// referToColumn returns the expression for a column in buildSelect or buildOuterSelect.
func (t *table) referToColumn(name string) string {
	if index := findField(t.allFields, name); t.query != nil && index >= 0 {
		return getSubqueryColumn(index)
	}
	return quoteIdentifier(name)
}
