package export

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/partition"
	"github.com/millrace/millrace/export/internal/transform"
)

// tableRules are a job's options as they apply to one table, with exact column names.
type tableRules struct {
	dataset.Rules
	selection     driver.Selection
	partitionKeys []partition.Key
	cursor        string
}

func hasSensitiveColumns(r dataset.Rules) bool {
	return len(r.Masks) > 0 || len(r.ExcludedColumns) > 0
}

// getActions returns what happens to each excluded or masked column.
func (r *tableRules) getActions() map[string]transform.Action {
	if !hasSensitiveColumns(r.Rules) {
		return nil
	}
	actions := map[string]transform.Action{}
	for column, mask := range r.Masks {
		actions[column] = transform.Hash
		if Mask(mask) == MaskNull {
			actions[column] = transform.Null
		}
	}
	for _, column := range r.ExcludedColumns {
		actions[column] = transform.Drop
	}
	return actions
}

// selectTables is the request's Select. It resolves every rule, so that a mistake
// is reported before any row is read.
func (s *session) selectTables(
	tables []TableName, getColumnNames func(int) ([]string, error),
) ([]driver.Selection, error) {
	s.names, s.rules = tables, make([]tableRules, len(tables))
	if len(tables) == 0 {
		return nil, s.newNoTablesError()
	}
	if err := s.applyFilters(); err != nil {
		return nil, err
	}
	references := s.parseColumnReferences()
	checker, _ := s.Format.(driver.ColumnChecker)
	selections := make([]driver.Selection, len(tables))
	var names []string
	for i := range tables {
		rules := &s.rules[i]
		// For a single table, Bind checks the format's columns soon enough.
		needsCheck := checker != nil && len(tables) > 1
		isReferenced := slices.ContainsFunc(references, func(r *columnReference) bool { return r.appliesTo(i) })
		if needsCheck || isReferenced || len(rules.selection.Columns) > 0 {
			var err error
			if names, err = getColumnNames(i); err == nil {
				err = s.applyColumnRules(i, names, references, checker)
			}
			if err != nil {
				return nil, driver.ToError(ErrSource, err).WithTable(s.getErrorName(i))
			}
		}
		if err := s.applyCursor(i); err != nil {
			return nil, driver.ToError(ErrUsage, err).WithTable(s.getErrorName(i))
		}
		selections[i] = rules.selection
	}
	for _, reference := range references {
		if !reference.isMatched {
			return nil, reference.newUnmatchedError(len(tables), names)
		}
	}
	return selections, nil
}

// applyCursor restricts a table of a sync to the rows past its stored cursor.
func (s *session) applyCursor(index int) (err error) {
	rules := &s.rules[index]
	if rules.getActions()[rules.cursor] != 0 {
		return driver.NewUsageError("SyncOptions.Cursors", "the cursor %q cannot be masked or excluded, "+
			"because the state stores its value", rules.cursor)
	}
	if s.getCursorBound != nil {
		rules.selection.Cursor, err = s.getCursorBound(s.names[index], rules.cursor)
	}
	return err
}

// applyFilters gives each table its query, or its columns and condition.
func (s *session) applyFilters() error {
	firstQuery := len(s.names) - len(s.queries)
	for i, query := range s.queries {
		s.rules[firstQuery+i].Query, s.rules[firstQuery+i].Params = query.SQL, dataset.EncodeParams(query.Params)
		isSameName := func(name TableName) bool {
			return name.Name == query.Name && (name.Schema == "" || name.Schema == "public")
		}
		if slices.ContainsFunc(s.names[:firstQuery+i], isSameName) {
			return driver.NewUsageError(
				"Job.Queries",
				"the query %q has the name of a table or another query",
				query.Name,
			)
		}
	}
	hasFilter := make([]bool, firstQuery)
	setFilter := func(index int, filter driver.Selection) {
		hasFilter[index] = true
		s.rules[index].selection = filter
		s.rules[index].Where, s.rules[index].Params = filter.Where, dataset.EncodeParams(filter.Params)
	}
	if firstQuery == 1 && (len(s.Columns) > 0 || s.Where != "") {
		setFilter(0, s.filter)
	}
	for i, rule := range s.Rules {
		indexes, err := findRuleTables(rule.Table, s.names[:firstQuery])
		if err != nil {
			return err
		}
		for _, index := range indexes {
			if hasFilter[index] {
				return driver.NewUsageError("Job.Rules", "table %s has more than one rule for its rows or columns",
					s.names[index])
			}
			setFilter(index, s.ruleFilters[i])
		}
	}
	return nil
}

// findRuleTables returns the tables of a TableRule. A plain name must be unambiguous.
func findRuleTables(input string, tables []TableName) ([]int, error) {
	indexes, err := findTables(input, tables)
	if err != nil {
		return nil, err
	}
	if len(indexes) == 0 {
		return nil, driver.NewUsageError("Job.Rules", "the rule for %q matches none of the selected tables", input)
	}
	if pattern, _ := driver.ParseTablePattern(
		input,
		nameQuotes,
		driver.KeepCase,
	); len(indexes) > 1 &&
		!pattern.HasWildcard {
		return nil, driver.NewUsageError("Job.Rules", "the rule for %q matches both %s and %s",
			input, tables[indexes[0]], tables[indexes[1]]).WithHint("add the schema, or * for all schemas")
	}
	return indexes, nil
}

// parseColumnReferences returns the job's column references, with the effect of each.
func (s *session) parseColumnReferences() []*columnReference {
	var references []*columnReference
	add := func(option, input string, apply func(rules *tableRules, column string)) {
		references = append(references, &columnReference{option: option, input: input, apply: apply})
	}
	for _, input := range s.ExcludeColumns {
		add("Job.ExcludeColumns", input, func(r *tableRules, column string) {
			r.ExcludedColumns = append(r.ExcludedColumns, column)
		})
	}
	for _, input := range slices.Sorted(maps.Keys(s.Masks)) {
		add("Job.Masks", input, func(r *tableRules, column string) {
			if r.Masks == nil {
				r.Masks = map[string]string{}
			}
			if Mask(r.Masks[column]) != MaskNull { // of two masks, the stricter applies
				r.Masks[column] = string(s.Masks[input])
			}
		})
	}
	for _, input := range s.AsText {
		add("Job.AsText", input, func(r *tableRules, column string) { r.AsText = append(r.AsText, column) })
	}
	for _, input := range s.PartitionBy {
		input, unit := partition.CutUnit(input)
		add("Job.PartitionBy", input, func(r *tableRules, column string) {
			key := partition.Key{Column: column, Unit: unit}
			r.partitionKeys, r.PartitionBy = append(r.partitionKeys, key), append(r.PartitionBy, key.String())
		})
	}
	for _, input := range s.cursors {
		// Of several cursors that a table has, the first applies.
		add("SyncOptions.Cursors", input, func(r *tableRules, column string) { r.cursor = cmp.Or(r.cursor, column) })
	}
	if s.SplitBy != "" {
		add("Job.SplitBy", s.SplitBy, func(r *tableRules, column string) { r.selection.SplitBy = column })
	}
	for _, reference := range references {
		reference.resolveTables(s.names)
	}
	return references
}

// applyColumnRules resolves the column names of the table with the given index, whose columns are names.
func (s *session) applyColumnRules(
	index int, names []string, references []*columnReference, checker driver.ColumnChecker,
) error {
	rules := &s.rules[index]
	selected, known := names, names
	if inputs := rules.selection.Columns; len(inputs) > 0 {
		selected = nil
		for _, input := range inputs {
			column, err := resolveSelectedColumn(input, names)
			if err != nil {
				return err
			}
			selected = append(selected, column)
		}
		rules.SelectedColumns, rules.selection.Columns = selected, selected
		known = slices.Concat(selected, names)
	}
	for _, reference := range references {
		if err := reference.applyToTable(index, rules, known); err != nil {
			return err
		}
	}
	if len(rules.ExcludedColumns) > 0 {
		selected = slices.DeleteFunc(slices.Clone(selected), func(name string) bool {
			return slices.Contains(rules.ExcludedColumns, name)
		})
		if len(selected) == 0 {
			return driver.NewUsageError("Job.ExcludeColumns", "Job.ExcludeColumns leaves no column").
				WithHint("omit the table with Job.ExcludeTables")
		}
		if rules.Query == "" { // a query's columns are dropped by the transform
			rules.selection.Columns = selected
		}
	}
	rules.selection.SensitiveColumns = slices.Sorted(maps.Keys(rules.getActions()))
	rules.selection.AsText = slices.Clone(rules.AsText)
	for _, column := range slices.Sorted(maps.Keys(rules.Masks)) {
		if Mask(rules.Masks[column]) == MaskHash { // so that the hash does not depend on the type or the format
			rules.selection.AsText = append(rules.selection.AsText, column)
		}
	}
	if checker == nil {
		return nil
	}
	return driver.Classify(ErrUsage, checker.CheckColumns(selected))
}

// resolveSelectedColumn returns the column that an element of Columns names. A
// name that is not in names is left to the database, which may have hidden columns.
func resolveSelectedColumn(input string, names []string) (string, error) {
	components, err := driver.SplitName(input, nameQuotes, driver.KeepCase)
	isQuoted := strings.ContainsAny(input, nameQuotes)
	if err != nil || len(components) != 1 {
		if slices.Contains(names, input) {
			return input, nil
		}
		return "", driver.NewUsageError("Job.Columns", "invalid column name %q in Job.Columns", input).
			WithHint("write it as in SQL, without its table")
	}
	if matches := findColumns(components[0], isQuoted, names); len(matches) > 0 {
		return matches[0], nil
	}
	if isQuoted {
		return components[0], nil
	}
	return driver.FoldASCII(components[0]), nil
}
