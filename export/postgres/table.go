package postgres

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/export/internal/driver"
)

// A tableReference is a table that has been selected, but not yet locked.
type tableReference struct {
	quotedName string
	// expectedOID is empty if the name has not been resolved in the catalog.
	expectedOID string
	// isOnly omits all descendants.
	isOnly bool
	// isChunk is set if the catalog shows that the table is a chunk of a TimescaleDB hypertable.
	isChunk bool
	// omitted maps the OIDs of the descendants whose rows the table omits to their names.
	omitted map[string]driver.TableName
	// hasExcludedDescendant is set if Request.ExcludeTables matches any of omitted, which is then not to be locked.
	hasExcludedDescendant bool
	// keptDescendants are the other descendants, if the name has been resolved in the catalog.
	keptDescendants []*catalogRelation
}

// A table is a locked relation or a query, with the part of it that is exported.
type table struct {
	relation
	tableReference
	// query is nil for a relation.
	query *query
	// errorName is attached to errors. It is empty if the session has only one table.
	errorName driver.TableName
	// allFields are the fields of SELECT *, and fields those of the selected columns.
	allFields, fields []pgconn.FieldDescription
	selection         driver.Selection
}

// chunkNamePattern matches the names that TimescaleDB gives to chunks, with any prefix.
var chunkNamePattern = regexp.MustCompile(`_\d+_chunk$`)

// mayBeChunk reports whether the table may be a TimescaleDB chunk. A table
// that was not resolved in the catalog can be recognized only by its name.
func (t *table) mayBeChunk() bool {
	return t.isChunk || t.kind == kindTable && chunkNamePattern.MatchString(t.name.Name)
}

// getFrom returns the table as an item of a FROM clause.
func (t *table) getFrom() string {
	if t.isTree() {
		return quoteTable(t.name)
	}
	return "ONLY " + quoteTable(t.name)
}

// hasCondition reports whether the selection has a condition on rows.
func (t *table) hasCondition() bool { return t.selection.Where != "" || t.selection.Cursor != nil }

// hasArbitraryFilter reports whether the rows depend on an expression that the user or a policy supplies.
func (t *table) hasArbitraryFilter() bool { return t.selection.Where != "" || t.hasRowSecurity }

// canAvoidExcluded reports whether the table may be readable without a statement
// on its root, which would lock its excluded descendants. For a
// chunk, only the server's plan for the root shows whether it needs decompression.
func (t *table) canAvoidExcluded() bool {
	needsRoot := func(r *catalogRelation) bool { return !r.hasSchemaUsage || r.isChunk() }
	return t.hasExcludedDescendant && !t.hasArbitraryFilter() && t.isGranted && len(t.fields) > 0 &&
		!slices.ContainsFunc(t.keptDescendants, needsRoot)
}

// getSelectList returns the selected columns, without any conversions.
func (t *table) getSelectList() string {
	if t.selection.Columns == nil {
		return "*"
	}
	quoted := make([]string, len(t.selection.Columns))
	for i, name := range t.selection.Columns {
		quoted[i] = quoteIdentifier(name)
	}
	return strings.Join(quoted, ", ")
}

// selectFields sets fields, and reports whether all selected columns are in allFields.
func (t *table) selectFields() (isComplete bool) {
	t.fields = t.allFields
	if t.selection.Columns == nil {
		return true
	}
	t.fields = nil
	for _, name := range t.selection.Columns {
		index := findField(t.allFields, name)
		if index < 0 {
			return false
		}
		t.fields = append(t.fields, t.allFields[index])
	}
	return true
}

func findField(fields []pgconn.FieldDescription, name string) int {
	return slices.IndexFunc(fields, func(field pgconn.FieldDescription) bool { return field.Name == name })
}

// buildSelect returns a SELECT on a relation, with the selection's conditions and the given ones.
func (t *table) buildSelect(selectList, from string, conditions ...string) statement {
	s := statement{params: t.selection.Params, table: t.errorName}
	if cursor := t.selection.Cursor; cursor != nil {
		var condition string
		condition, s.params = buildCursorCondition(quoteIdentifier(cursor.Column), cursor.Minimum, s.params)
		conditions = append(conditions, condition)
	}
	where := t.selection.Where
	s.sql = driver.BuildSelect(driver.Select{DefaultList: selectList, From: from, Where: where, Conditions: conditions})
	if where != "" {
		s.origin = &origin{text: where, prefix: "Job.Where, ", sqlOffset: strings.Index(s.sql, where+"\n)")}
	}
	return s
}

// buildCursorCondition returns a condition that a B-tree index on column can serve, and params with minimum appended.
func buildCursorCondition(column string, minimum driver.Param, params []driver.Param) (string, []driver.Param) {
	if value, ok := minimum.(float64); ok { // as text, so that it is rounded to the column's type
		minimum = strconv.FormatFloat(value, 'g', -1, 64)
	}
	params = append(slices.Clip(params), minimum)
	return column + " >= $" + strconv.Itoa(len(params)) + " OR " + column + " IS NULL", params
}

// buildProbe returns a statement that reads no row. It locks everything that the
// table and its condition depend on, checks the privileges, and describes the columns.
func (t *table) buildProbe() statement {
	return t.buildSelect(t.getSelectList(), t.getFrom()).wrapSQL("", " LIMIT 0")
}

// lockByParsing returns a statement that locks one relation, without its
// descendants and indexes. Unlike LOCK, it accepts any kind and needs no privilege.
func lockByParsing(name driver.TableName) statement {
	return statement{sql: "SELECT FROM ONLY " + quoteTable(name), isDescribeOnly: true}
}

func lockTables(fromItems ...string) statement {
	return newStatement("LOCK TABLE " + strings.Join(fromItems, ", ") + " IN ACCESS SHARE MODE")
}
