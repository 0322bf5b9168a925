package export

import (
	"fmt"
	"strings"

	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/internal/driver"
)

// setPreviousTables sets the entries that checkSchema compares with.
func (s *session) setPreviousTables(tables []dataset.Table) {
	s.previous = make(map[TableName]*dataset.Table, len(tables))
	for i := range tables {
		s.previous[tables[i].GetName()] = &tables[i]
	}
}

// checkSchema compares t's columns with those in the previous manifest, and applies OnSchemaChange.
func (s *session) checkSchema(t *table) error {
	previous := s.previous[dataset.ToRecordedName(t.name)]
	if previous == nil {
		return nil
	}
	changes := compareColumns(previous, t)
	if len(changes.descriptions) == 0 {
		return nil
	}

	message := "columns changed since the previous run: " + strings.Join(changes.descriptions, ", ")
	err := driver.NewError(ErrSchema, CodeSchemaChange, "%s", message)
	// A renamed column no longer matches its rule, so the previous rules count too.
	isSensitive := hasSensitiveColumns(t.rules.Rules) || hasSensitiveColumns(previous.Rules)
	switch {
	case s.OnSchemaChange == SchemaFail:
		return err.WithHint(`to accept the change, run once with Job.OnSchemaChange "report"`)
	case s.OnSchemaChange == "" && changes.hasNewUnmaskedColumn && isSensitive:
		return err.WithHint("the table has masked or excluded columns, so a new one may have personal data too; " +
			`mask or exclude it, or accept it by running once with Job.OnSchemaChange "report"`)
	}
	if t.name != (TableName{}) {
		message = "table " + t.name.String() + ": " + message
	}
	s.notify(message)
	return nil
}

type columnChanges struct {
	descriptions         []string
	hasNewUnmaskedColumn bool
}

func compareColumns(previous *dataset.Table, t *table) (changes columnChanges) {
	previousTypes := make(map[string][]string, len(previous.Columns)) // a query may repeat a name
	for _, column := range previous.Columns {
		previousTypes[column.Name] = append(previousTypes[column.Name], column.DatabaseType)
	}
	for _, column := range t.columns {
		name := string([]rune(column.Name))
		types := previousTypes[name]
		if len(types) == 0 {
			changes.descriptions = append(changes.descriptions, fmt.Sprintf("added %q (%s)", name, column.DatabaseType))
			changes.hasNewUnmaskedColumn = changes.hasNewUnmaskedColumn || t.rules.Masks[column.Name] == ""
			continue
		}
		if types[0] != string([]rune(column.DatabaseType)) {
			description := fmt.Sprintf("retyped %q from %s to %s", name, types[0], column.DatabaseType)
			changes.descriptions = append(changes.descriptions, description)
		}
		previousTypes[name] = types[1:]
	}
	for _, column := range previous.Columns {
		if types := previousTypes[column.Name]; len(types) > 0 {
			changes.descriptions = append(changes.descriptions, fmt.Sprintf("dropped %q", column.Name))
			previousTypes[column.Name] = types[1:]
		}
	}
	return changes
}
