package sqlite

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// A columnDefinition is a row of PRAGMA table_xinfo.
type columnDefinition struct {
	name string
	// isIntegerKey is set for an INTEGER column of the primary key, which may be an alias of the rowid.
	isIntegerKey bool
	// isComputed is set for a generated column that is not stored.
	isComputed bool
}

func (s *session) listColumnDefinitions(t *table) ([]columnDefinition, error) {
	rows, err := s.leader.queryRows("PRAGMA main.table_xinfo(" + quoteName(t.name) + ")")
	definitions := make([]columnDefinition, len(rows))
	keyColumnCount := 0
	for i, row := range rows {
		name, declaredType, keyPosition, hidden := row[1], row[2], row[5], row[6]
		definitions[i] = columnDefinition{name: name, isComputed: hidden == "2"}
		if keyPosition != "0" {
			keyColumnCount++
			definitions[i].isIntegerKey = isSameName(declaredType, "integer")
		}
	}
	if keyColumnCount > 1 {
		for i := range definitions {
			definitions[i].isIntegerKey = false
		}
	}
	return definitions, err
}

var rowidNames = []string{"rowid", "_rowid_", "oid"}

// findRowidName returns a name for the rowid that no column shadows, or "".
func findRowidName(definitions []columnDefinition) string {
	for _, name := range rowidNames {
		hasName := func(d columnDefinition) bool { return isSameName(d.name, name) }
		if !slices.ContainsFunc(definitions, hasName) {
			return name
		}
	}
	return ""
}

// getColumnNames returns the names of all columns of the table with the given index.
func (s *session) getColumnNames(index int) (names []string, err error) {
	t := s.tables[index]
	if t.isStored() {
		// SELECT * would fail for a generated column that the job may be about to exclude.
		definitions, err := s.listColumnDefinitions(t)
		for _, definition := range definitions {
			names = append(names, definition.name)
		}
		return names, err
	}
	compiled, err := s.leader.compileStatement(t.buildBaseSQL())
	if err != nil {
		return nil, s.annotateCompileError(t, err)
	}
	defer compiled.close()
	for i := range compiled.getColumnCount() {
		names = append(names, compiled.getColumnName(i))
	}
	return names, nil
}

// describeColumns validates the table's statement, and returns its result columns.
func (s *session) describeColumns(t *table) ([]record.Column, error) {
	prepared, err := s.leader.prepareStatement(t.buildBaseSQL(), t.selection.Params)
	if err != nil {
		return nil, s.annotateCompileError(t, err)
	}
	defer prepared.close()
	if !prepared.isReadOnly() || prepared.getColumnCount() == 0 {
		return nil, driver.NewUsageError(t.getQueryOption(), "the statement would write, or returns no columns").
			WithHint("an export needs a query, such as a SELECT")
	}
	columns := make([]record.Column, prepared.getColumnCount())
	for i := range columns {
		name, declaredType := prepared.getColumnName(i), prepared.getDeclaredType(i)
		columns[i] = record.Column{Name: name, DatabaseType: cmp.Or(declaredType, "untyped")}
		// SQLite names the result of SELECT rowid after the rowid's alias column.
		selectedName := name
		if len(t.selection.Columns) > 0 {
			selectedName = t.selection.Columns[i]
		}
		if slices.Contains(t.selection.SensitiveColumns, selectedName) {
			columns[i].Name = selectedName // the engine finds a masked column by its name
		}
		if slices.Contains(t.selection.AsText, name) || slices.Contains(t.selection.AsText, selectedName) {
			columns[i].Kind = record.Text
		} else {
			columns[i].Type = parseDeclaredType(declaredType)
		}
	}
	return columns, nil
}

var getDecimalPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)`)
})

// parseDeclaredType returns the Dynamic type of a column. It extends SQLite's
// affinity rules, under which DATETIME is a number and GeoPackage's POINT an integer.
func parseDeclaredType(declaredType string) record.Type {
	upper := strings.ToUpper(declaredType)
	containsAny := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(upper, word) })
	}
	result := record.Type{Kind: record.Dynamic, Declared: record.Dynamic}
	switch {
	case containsAny("POINT", "INTERVAL"):
	case containsAny("CHAR", "CLOB", "TEXT"):
		result.Declared = record.Text
	case containsAny("INT", "BOOL"):
		result.Declared = record.Int64
	case containsAny("BLOB", "BINARY", "BYTEA"):
		result.Declared = record.Bytes
	case containsAny("REAL", "FLOAT", "DOUBLE"):
		result.Declared = record.Float64
	case containsAny("DATETIME", "TIMESTAMP"):
		result.Declared = record.Timestamp
	case containsAny("DATE"):
		result.Declared = record.Date
	case containsAny("DECIMAL", "NUMERIC", "MONEY"):
		result.Declared = record.Decimal
		result.Precision, result.Scale = parseDecimalSize(upper)
	}
	return result
}

// parseDecimalSize returns the numbers of a type such as NUMERIC(10,2), or zeros if they are missing or unusable.
func parseDecimalSize(declaredType string) (precision, scale int) {
	match := getDecimalPattern().FindStringSubmatch(declaredType)
	if match == nil {
		return 0, 0
	}
	// Atoi returns 0 for an omitted scale, and the maximum after an overflow.
	precision, _ = strconv.Atoi(match[1])
	scale, _ = strconv.Atoi(match[2])
	if precision > record.MaxInferredPrecision || scale > precision {
		return 0, 0
	}
	return precision, scale
}
