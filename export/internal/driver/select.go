package driver

import (
	"cmp"
	"strings"
)

// A Select is the input of BuildSelect. Except for Columns, its fields are SQL text.
type Select struct {
	// Columns are exact names, which are delimited with Quote.
	Columns []string
	Quote   string
	// DefaultList is the select list if Columns is empty. It defaults to "*".
	DefaultList string
	// From is the quoted relation, with any keywords such as ONLY or an index hint.
	From string
	// Where is the user's condition, or "".
	Where string
	// Conditions are the source's own. They follow Where, so their positional
	// placeholders follow the user's. Empty strings are skipped.
	Conditions []string
	// OrderBy is the text after ORDER BY, or "".
	OrderBy string
}

// BuildSelect returns the statement that selects the rows matching all of s's conditions.
//
// Where is followed by a newline, because it may end in a comment. It is enclosed
// in one pair of brackets if it is the only condition, and otherwise in two. So
// if the database accepts the statement without Conditions, Where cannot escape
// from its brackets, as "a) OR (b" would, in the statement with them.
func BuildSelect(s Select) string {
	list := cmp.Or(s.DefaultList, "*")
	if len(s.Columns) > 0 {
		quoted := make([]string, len(s.Columns))
		for i, name := range s.Columns {
			quoted[i] = QuoteName(name, s.Quote)
		}
		list = strings.Join(quoted, ", ")
	}

	var conditions []string
	for _, condition := range s.Conditions {
		if condition != "" {
			conditions = append(conditions, "("+condition+")")
		}
	}
	if s.Where != "" {
		where := "(" + s.Where + "\n)"
		if len(conditions) > 0 {
			where = "(" + where + ")"
		}
		conditions = append([]string{where}, conditions...)
	}

	statement := "SELECT " + list + " FROM " + s.From
	if len(conditions) > 0 {
		statement += " WHERE " + strings.Join(conditions, " AND ")
	}
	if s.OrderBy != "" {
		statement += " ORDER BY " + s.OrderBy
	}
	return statement
}
