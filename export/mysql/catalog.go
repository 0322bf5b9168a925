package mysql

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
)

// batchTableCount is the maximum number of tables whose commands are pipelined together.
const batchTableCount = 128

// openCatalogConnection moves the catalog queries of a job with many tables to a
// second connection. On MariaDB, opening any table takes time proportional to the
// metadata locks that the connection holds. These queries do not wait for a queued ALTER.
func (s *session) openCatalogConnection(ctx context.Context, tableCount int) {
	if tableCount <= 2*batchTableCount || !s.primary.isMariaDB() {
		return
	}
	var err error
	s.catalog, err = s.openConnection(ctx, s.configureSession)
	if err != nil {
		s.request.Logger.Info("querying the catalog on the first connection", "reason", err)
	}
}

func (s *session) getCatalogConnection() *connection { return cmp.Or(s.catalog, s.primary) }

// A relation is the catalog's entry for a table or view.
type relation struct {
	// isTable and isView are both false if the catalog has no entry.
	isTable, isView, isSequence, isVersioned bool
	engine                                   string
	// rowCount and size, in bytes, are estimates. rowCount is -1 if there is none.
	rowCount, size int64
}

// listRelations returns the tables and views in schema, or in all schemas if it
// is "". The server opens none of them, since only names are selected.
func (s *session) listRelations(schema string) (names []driver.TableName, err error) {
	sql := "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES"
	if schema != "" {
		sql += " WHERE TABLE_SCHEMA = " + formatText(schema)
	}
	rows, err := s.getCatalogConnection().queryRows(sql)
	if err == nil && len(rows) == 0 && schema != "" {
		// This fails if there is no such database.
		err = s.getCatalogConnection().executeStatements("SHOW TABLES FROM " + quoteName(schema))
	}
	for _, row := range rows {
		names = append(names, driver.TableName{Schema: row.getValue(0), Name: row.getValue(1)})
	}
	return names, err
}

// loadRelations sets the relation of each table.
func (s *session) loadRelations(tables []*table, needsStatistics bool) (err error) {
	namesBySchema := map[string][]string{}
	for _, t := range tables {
		name := s.qualifyName(t.name)
		namesBySchema[name.Schema] = append(namesBySchema[name.Schema], formatText(name.Name))
	}
	columns := "TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE, ENGINE"
	if needsStatistics {
		columns += ", TABLE_ROWS, DATA_LENGTH"
	}
	// MariaDB turns a list of 1,000 values into a join, and then opens every table in the schema.
	const maxListLength = 999
	queryCount := 0
	for _, schema := range slices.Sorted(maps.Keys(namesBySchema)) {
		for names := range slices.Chunk(namesBySchema[schema], maxListLength) {
			condition := "IN (" + strings.Join(names, ", ") + ")"
			if len(names) == 1 {
				condition = "= " + names[0] // this avoids a directory scan
			}
			s.getCatalogConnection().queueQuery("SELECT " + columns + " FROM information_schema.TABLES " +
				"WHERE TABLE_SCHEMA = " + formatText(schema) + " AND TABLE_NAME " + condition)
			queryCount++
		}
	}
	rowsByName := make(map[driver.TableName]textRow, len(tables))
	for range queryCount {
		rows, queryErr := s.getCatalogConnection().readTextRows()
		err = cmp.Or(err, queryErr)
		for _, row := range rows {
			rowsByName[s.normalizeName(driver.TableName{Schema: row.getValue(0), Name: row.getValue(1)})] = row
		}
	}
	for _, t := range tables {
		t.relation = parseRelation(rowsByName[s.normalizeName(t.name)])
	}
	return err
}

func parseRelation(row textRow) relation {
	tableType := row.getValue(2)
	r := relation{
		isTable:     tableType != "" && !strings.HasSuffix(tableType, "VIEW"),
		isView:      strings.HasSuffix(tableType, "VIEW"),
		isSequence:  tableType == "SEQUENCE",
		isVersioned: tableType == "SYSTEM VERSIONED",
		engine:      row.getValue(3),
		rowCount:    -1,
	}
	if rowCount, err := strconv.ParseInt(row.getValue(4), 10, 64); err == nil && r.isTable {
		// InnoDB updates the size only seconds after a bulk load, but the row count at once.
		const minRowSize = 32
		size, _ := strconv.ParseInt(row.getValue(5), 10, 64)
		r.rowCount, r.size = rowCount, max(size, rowCount*minRowSize)
	}
	return r
}

// A tableDefinition has the columns on which the user has a privilege, and the primary key.
type tableDefinition struct {
	columns []columnDefinition
	// primaryKey is the longest prefix of the key by which the rows can be ordered without a sort.
	primaryKey []keyPart
}

type columnDefinition struct {
	name, declaredType, collation string
	isInvisible, isReadable       bool
	// isIndexed is set for the first column of any index, and for all columns of the primary key.
	isIndexed bool
}

type keyPart struct {
	columnDefinition
	isDescending bool
}

// findColumn returns the column with a name, which is case-insensitive.
func (d *tableDefinition) findColumn(name string) (columnDefinition, bool) {
	index := slices.IndexFunc(d.columns, func(column columnDefinition) bool { return column.name == name })
	if index < 0 {
		index = slices.IndexFunc(d.columns, func(c columnDefinition) bool { return strings.EqualFold(c.name, name) })
	}
	if index < 0 {
		return columnDefinition{}, false
	}
	return d.columns[index], true
}

// loadDefinitions sets the definition of each table or view that has none.
func (s *session) loadDefinitions(tables []*table) (firstErr error) {
	tables = slices.DeleteFunc(slices.Clone(tables), func(t *table) bool {
		return t.query != nil || t.definition != nil
	})
	for _, t := range tables {
		name := quoteTable(s.qualifyName(t.name))
		s.getCatalogConnection().queueQuery("SHOW FULL COLUMNS FROM " + name)
		if t.isInnoDB() {
			s.getCatalogConnection().queueQuery("SHOW INDEX FROM " + name)
		}
	}
	for _, t := range tables {
		columns, err := s.getCatalogConnection().readTextRows()
		firstErr = cmp.Or(firstErr, s.annotateError(t, err))
		var indexes []textRow
		if t.isInnoDB() {
			indexes, err = s.getCatalogConnection().readTextRows()
			if !isSelectDenied(err) { // with only column privileges, the table is read without its key
				firstErr = cmp.Or(firstErr, s.annotateError(t, err))
			}
		}
		t.definition = parseDefinition(columns, indexes)
	}
	return firstErr
}

// parseDefinition parses the results of SHOW FULL COLUMNS and SHOW INDEX.
func parseDefinition(columns, indexes []textRow) *tableDefinition {
	const name, declaredType, collation, key, extra, privileges = 0, 1, 2, 4, 6, 7
	definition := new(tableDefinition)
	for _, row := range columns {
		definition.columns = append(definition.columns, columnDefinition{
			name:         row.getValue(name),
			declaredType: row.getValue(declaredType),
			collation:    row.getValue(collation),
			isInvisible:  strings.Contains(row.getValue(extra), "INVISIBLE"),
			isReadable:   strings.Contains(row.getValue(privileges), "select"),
			isIndexed:    row.getValue(key) != "",
		})
	}
	const indexName, position, columnName, direction, prefixLength = 2, 3, 4, 5, 7
	for _, row := range indexes {
		if row.getValue(indexName) != "PRIMARY" {
			continue
		}
		column, _ := definition.findColumn(row.getValue(columnName))
		isNext := row.getValue(position) == strconv.Itoa(len(definition.primaryKey)+1)
		if !isNext || !column.isReadable || row.getValue(prefixLength) != "" {
			break
		}
		part := keyPart{columnDefinition: column, isDescending: row.getValue(direction) == "D"}
		definition.primaryKey = append(definition.primaryKey, part)
	}
	return definition
}

// getColumnNames is the argument of Request.Select.
func (s *session) getColumnNames(index int) (names []string, err error) {
	t := s.tables[index]
	if t.query != nil {
		prepared, err := s.prepareQuery(t)
		if err != nil {
			return nil, err
		}
		for _, f := range prepared.fields {
			names = append(names, f.name)
		}
		return names, nil
	}
	if t.definition == nil {
		for _, previous := range s.tables[min(index, batchTableCount):index] { // Plan starts with the first batch
			previous.definition = nil
		}
		if err := s.loadDefinitions(s.tables[index:min(index+batchTableCount, len(s.tables))]); err != nil {
			return nil, err
		}
	}
	for _, column := range t.definition.columns {
		names = append(names, column.name)
	}
	return names, nil
}
