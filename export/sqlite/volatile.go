package sqlite

import (
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/sqlscript"
)

var (
	// clockValues are the time values that read the clock.
	clockValues = []string{"now", "subsec", "subsecond"}
	// timeFunctions read the clock if they are called without arguments.
	timeFunctions = []string{"date", "time", "datetime", "julianday", "unixepoch"}
)

// isVolatile reports whether two runs of the table's statement may differ within
// one snapshot. It inspects the bytecode, which includes the definitions of views.
func (s *session) isVolatile(t *table) (bool, error) {
	const (
		argumentColumn = 3 // P2, the register of a function's first argument, or 0 if it has none
		operandColumn  = 5 // P4, a function's name or a string constant
	)
	for _, param := range t.selection.Params {
		if text, ok := param.(string); ok && slices.Contains(clockValues, driver.FoldASCII(text)) {
			return true, nil
		}
	}
	instructions, err := s.leader.queryRows("EXPLAIN "+t.buildBaseSQL(), t.selection.Params...)
	callsStrftime := false
	for _, instruction := range instructions {
		name, _, isCall := strings.Cut(driver.FoldASCII(instruction[operandColumn]), "(")
		switch {
		case slices.Contains(clockValues, name):
			return true, err
		case !isCall:
		case strings.HasPrefix(name, "random"), strings.HasPrefix(name, "current_"):
			return true, err
		case slices.Contains(timeFunctions, name) && instruction[argumentColumn] == "0":
			return true, err
		case name == "strftime":
			callsStrftime = true
		}
	}
	if err != nil || !callsStrftime {
		return false, err
	}
	// The bytecode has no argument count, so the text of the statement and of all views decides.
	views, err := s.leader.queryRows("SELECT sql FROM sqlite_schema WHERE type = 'view'")
	return slices.ContainsFunc(append(slices.Concat(views...), t.buildBaseSQL()), hasUnaryStrftime), err
}

// hasUnaryStrftime reports whether sql may call strftime with only a format, which reads the clock.
func hasUnaryStrftime(sql string) bool {
	script, err := sqlscript.Parse(sql, sqlscript.SQLite, "")
	tokens := script.Query.Tokens
	for i := 1; i < len(tokens); i++ {
		isCall := tokens[i].Text == "(" && strings.Trim(tokens[i-1].GetName(), "[]") == "strftime"
		if isCall && findArgumentEnd(tokens[i+1:]).Text != "," {
			return true
		}
	}
	return err != nil
}

// findArgumentEnd returns the comma or parenthesis after the argument at the start of tokens, or a zero Token.
func findArgumentEnd(tokens []sqlscript.Token) sqlscript.Token {
	depth := 0
	for _, token := range tokens {
		switch {
		case depth == 0 && (token.Text == "," || token.Text == ")"):
			return token
		case token.Text == "(":
			depth++
		case token.Text == ")":
			depth--
		}
	}
	return sqlscript.Token{}
}
