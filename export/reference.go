package export

import (
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
)

// nameQuotes are the characters that delimit an identifier in a rule, for any database.
const nameQuotes = "\"`"

// A columnReference is an option's value of the form [TABLE.]COLUMN.
type columnReference struct {
	option, input string
	apply         func(rules *tableRules, column string)

	column   string
	isQuoted bool
	// tables are the indexes that TABLE matches, or nil if there is no TABLE.
	tables    map[int]bool
	isMatched bool
}

// resolveTables parses the reference, and matches its TABLE against tables.
func (r *columnReference) resolveTables(tables []TableName) {
	tableInput, columnInput := "", r.input
	if index := findLastDot(r.input); index >= 0 {
		tableInput, columnInput = r.input[:index], r.input[index+1:]
	}
	components, err := driver.SplitName(columnInput, nameQuotes, driver.KeepCase)
	if err == nil && tableInput != "" {
		indexes, _ := findTables(tableInput, tables)
		for _, index := range indexes {
			if r.tables == nil {
				r.tables = map[int]bool{}
			}
			r.tables[index] = true
		}
	}
	if err != nil || columnInput != r.input && r.tables == nil {
		// A computed column's name, such as sum(o.total), may be written as it is.
		r.column, r.isQuoted = r.input, true
		return
	}
	r.column = components[0]
	r.isQuoted = strings.ContainsAny(strings.TrimSpace(columnInput)[:1], nameQuotes)
}

// findLastDot returns the index of the last dot outside quotes, or -1.
func findLastDot(input string) int {
	last, openQuote := -1, rune(0)
	for i, c := range input {
		switch {
		case c == openQuote:
			openQuote = 0
		case openQuote == 0 && strings.ContainsRune(nameQuotes, c):
			openQuote = c
		case openQuote == 0 && c == '.':
			last = i
		}
	}
	return last
}

func (r *columnReference) appliesTo(table int) bool { return r.tables == nil || r.tables[table] }

// applyToTable applies the reference to its column among names, if the table has it.
func (r *columnReference) applyToTable(table int, rules *tableRules, names []string) error {
	if !r.appliesTo(table) {
		return nil
	}
	matches := findColumns(r.column, r.isQuoted, names)
	if len(matches) == 0 {
		return nil
	}
	// To guess which of two columns has personal data is not safe.
	isSensitive := r.option == "Job.Masks" || r.option == "Job.ExcludeColumns"
	if isSensitive && len(matches) > 1 && matches[0] != r.column {
		return driver.NewUsageError(r.option, "%s %q matches both %q and %q",
			r.option, r.input, matches[0], matches[1]).
			WithHint("put the column's name in double quotes")
	}
	r.isMatched = true
	r.apply(rules, matches[0])
	return nil
}

// newUnmatchedError describes a reference that matched no column. names are those of the last table.
func (r *columnReference) newUnmatchedError(tableCount int, names []string) error {
	if tableCount > 1 {
		return driver.NewUsageError(
			r.option,
			"%s %q matches no column in any of the %d tables",
			r.option,
			r.input,
			tableCount,
		)
	}
	return driver.NewUsageError(r.option, "%s %q matches no column", r.option, r.input).
		WithHint("the columns are %s", strings.Join(names, ", "))
}

// findColumns returns the distinct elements of names that column can refer to,
// best first: by SQL's rule, then as written, then in any case.
func findColumns(column string, isQuoted bool, names []string) (matches []string) {
	candidates := []string{column}
	if !isQuoted {
		candidates = []string{driver.FoldASCII(column), column}
		for _, name := range names {
			if strings.EqualFold(name, column) {
				candidates = append(candidates, name)
			}
		}
	}
	for _, candidate := range candidates {
		if slices.Contains(names, candidate) && !slices.Contains(matches, candidate) {
			matches = append(matches, candidate)
		}
	}
	return matches
}

// findTables returns the indexes of the tables, in any schema, that a rule's name or pattern matches.
func findTables(input string, tables []TableName) ([]int, error) {
	indexes, err := driver.FindTables(input, nameQuotes, driver.FoldASCII, tables, nil)
	if err != nil || len(indexes) > 0 {
		return indexes, err
	}
	folded := make([]TableName, len(tables))
	for i, table := range tables {
		folded[i] = TableName{Schema: driver.FoldASCII(table.Schema), Name: driver.FoldASCII(table.Name)}
	}
	return driver.FindTables(input, nameQuotes, driver.FoldASCII, folded, nil)
}
