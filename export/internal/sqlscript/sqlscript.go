// Package sqlscript splits a saved SQL script into its leading session settings
// and its one query. It only tokenizes; the database checks the syntax.
package sqlscript

import (
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
)

// A Script is a query with the statements that prepare its session.
type Script struct {
	// Settings are SET statements and, in MySQL, USE statements. SQLite has none.
	Settings []Statement
	Query    Statement
}

// A Statement extends from its first token to its last, without a semicolon.
type Statement struct {
	// SQL has spaces in place of any skipped meta-command, so the byte at index i
	// has the offset Offset+i in the script.
	SQL    string
	Offset int
	// Tokens is never empty.
	Tokens []Token
}

// Parse splits text. It skips psql's \set ON_ERROR_STOP and \timing. It returns a
// usage error, with the line, for any other meta-command, for a statement after
// the query, and for a setting that changes the transaction or the whole server.
// option is the error's Option, such as "Job.Query".
func Parse(text string, dialect Dialect, option string) (Script, error) {
	p := parser{lexer: lexer{text: text, dialect: dialect}, option: option, blanked: []byte(text)}
	statements, err := p.splitStatements()
	if err != nil {
		return Script{}, err
	}
	var script Script
	for i, statement := range statements {
		if !p.isSetting(statement) {
			if i+1 < len(statements) {
				return Script{}, p.newExtraStatementError(statement, statements[i+1])
			}
			script.Query = statement
			return script, nil
		}
		if err := p.checkSetting(statement); err != nil {
			return Script{}, err
		}
		script.Settings = append(script.Settings, statement)
	}
	return Script{}, driver.NewUsageError(option, "the SQL has no query").
		WithHint("an export needs a statement that returns rows, such as a SELECT")
}

type parser struct {
	lexer
	option string
	// blanked is the text with spaces in place of the skipped meta-commands.
	blanked []byte
}

func (p *parser) newError(offset int, format string, args ...any) *driver.Error {
	args = append([]any{GetPosition(p.text, offset).Line}, args...)
	return driver.NewUsageError(p.option, "line %d: "+format, args...)
}

func (p *parser) newExtraStatementError(query, extra Statement) error {
	err := p.newError(extra.Offset, "a second statement follows the one on line %d",
		GetPosition(p.text, query.Offset).Line)
	if p.dialect == SQLite {
		return err.WithHint("keep one query; for several, use Job.Queries")
	}
	return err.WithHint("keep one query, after any SET statements; for several, use Job.Queries")
}

// splitStatements returns the statements that are not empty.
func (p *parser) splitStatements() (statements []Statement, err error) {
	var tokens []Token
	for {
		token, ok := p.nextToken()
		switch {
		case !ok || token.Text == ";":
			if len(tokens) > 0 {
				statements = append(statements, p.newStatement(tokens))
			}
			if !ok {
				return statements, nil
			}
			tokens = nil
		case p.isMetaCommand(token, len(tokens) == 0):
			if err := p.skipMetaCommand(token.Offset); err != nil {
				return nil, err
			}
		default:
			tokens = append(tokens, token)
		}
	}
}

func (p *parser) newStatement(tokens []Token) Statement {
	start, last := tokens[0].Offset, tokens[len(tokens)-1]
	return Statement{SQL: string(p.blanked[start : last.Offset+len(last.Text)]), Offset: start, Tokens: tokens}
}

// isMetaCommand reports whether token starts a command of the database's client.
func (p *parser) isMetaCommand(token Token, isFirst bool) bool {
	switch p.dialect {
	case MySQL:
		isNull := strings.HasPrefix(p.text[token.Offset:], `\N`)
		isNamedCommand := isFirst && (token.IsKeyword("delimiter") || token.IsKeyword("source"))
		return token.Text == `\` && !isNull || isNamedCommand
	case SQLite:
		return token.Text == "." && isFirst
	}
	return token.Text == `\`
}

// skipMetaCommand skips the line at offset if it has no effect on an export, and otherwise fails.
func (p *parser) skipMetaCommand(offset int) error {
	line := p.text[offset : offset+p.measureLine(p.text[offset:])]
	words := strings.Fields(strings.TrimRight(line, "; \t\r"))
	isTiming := words[0] == `\timing` && len(words) <= 2
	isErrorStop := words[0] == `\set` && len(words) > 1 && words[1] == "ON_ERROR_STOP" && len(words) <= 3
	// psql starts another command at a second backslash.
	if p.dialect != PostgreSQL || !isTiming && !isErrorStop || strings.Count(line, `\`) > 1 {
		// The arguments are not shown, because those of \connect may have a password.
		return p.newError(offset, "the client meta-command %.40s is not supported", words[0]).
			WithHint("remove it; the SQL is sent to the database without a command-line client")
	}
	copy(p.blanked[offset:], strings.Repeat(" ", len(line)))
	p.offset = offset + len(line)
	return nil
}

func (p *parser) isSetting(statement Statement) bool {
	tokens := statement.Tokens
	if p.dialect != MySQL {
		return p.dialect == PostgreSQL && tokens[0].IsKeyword("set")
	}
	if len(tokens) > 1 && strings.HasPrefix(tokens[0].Text, "/*") {
		tokens = tokens[1:]
	}
	// MariaDB's SET STATEMENT ... FOR SELECT is a query.
	isQuery := len(tokens) > 1 && tokens[1].IsKeyword("statement")
	return tokens[0].IsKeyword("use") || tokens[0].IsKeyword("set") && !isQuery
}

// The words that make a SET statement change the transaction or outlive the session.
var (
	transactionNames = []string{
		"transaction", "characteristics", "autocommit", "tx_read_only", "tx_isolation",
		"transaction_read_only", "transaction_isolation", "transaction_deferrable",
	}
	serverNames = []string{"global", "persist", "persist_only", "password", "default", "resource"}
)

// checkSetting inspects the target of each assignment in a SET statement.
func (p *parser) checkSetting(statement Statement) error {
	if p.dialect == MySQL && hasPartialExecutableComment(statement) {
		return p.newError(statement.Offset, "an executable comment must enclose the entire SET or USE statement").
			WithHint("remove the comment's delimiters")
	}
	isTarget, depth := false, 0
	for i, token := range statement.Tokens {
		switch name := token.GetName(); {
		case i <= 1 && token.IsKeyword("set"):
			isTarget = true
		case token.Text == "(":
			depth++
		case token.Text == ")":
			depth--
		case token.Text == "," && depth == 0 && p.dialect == MySQL:
			isTarget = true
		case token.Text == "=" || token.IsKeyword("to"):
			isTarget = false
		case !isTarget || p.isUserVariable(statement.Tokens, i):
		case slices.Contains(transactionNames, name):
			return p.newError(token.Offset, "SET %s would change the export's read-only transaction", token.Text).
				WithHint("remove the statement")
		case p.dialect == MySQL && slices.Contains(serverNames, name):
			return p.newError(token.Offset, "SET %s would change more than the export's session", token.Text).
				WithHint("remove the statement")
		}
	}
	return nil
}

// hasPartialExecutableComment reports whether the server may skip only a part of
// statement, depending on its version. The remainder could be any other statement.
func hasPartialExecutableComment(statement Statement) bool {
	isCommentStart := func(token Token) bool { return strings.HasPrefix(token.Text, "/*") }
	if slices.ContainsFunc(statement.Tokens[1:], isCommentStart) {
		return true
	}
	// A skipped comment ends at the first terminator, even inside quotes.
	_, remainder, isClosed := strings.Cut(statement.SQL, "*/")
	return isCommentStart(statement.Tokens[0]) && (!isClosed || remainder != "")
}

// isUserVariable reports whether tokens[index] is part of a name such as MySQL's @n or PostgreSQL's app.tenant.
func (p *parser) isUserVariable(tokens []Token, index int) bool {
	if p.dialect == PostgreSQL {
		return tokens[index-1].Text == "." || index+1 < len(tokens) && tokens[index+1].Text == "."
	}
	return index >= 2 && tokens[index-1].Text == "@" && tokens[index-2].Text != "@"
}
