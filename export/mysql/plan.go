package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// A scanPlan has what is needed to read the splits of one table.
type scanPlan struct {
	// selectAll selects the rows of all splits, with params.
	selectAll driver.Select
	params    []driver.Param
	columns   []record.Column
	origins   []columnOrigin
	// validationSQL, if set, must be accepted by the server as well.
	validationSQL string
	// running is the statement of session.started.
	running *statement

	// key is nil if the table cannot be divided, and keyReason then says why.
	key       *splitKey
	keyReason string
	splits    driver.SplitList
	// dividers has an entry for each range that is read in several parts.
	dividers map[driver.Split]*rangeDivider
	// stableRowCount is the target row count of a stable split, or 0.
	stableRowCount int64
}

// Plan implements driver.Session. A query is a batch of its own.
func (s *session) Plan(ctx context.Context, firstTable int) ([]*driver.Plan, error) {
	defer interruptAllOnCancel(ctx, s.listConnections())()
	if err := s.releaseBatch(); err != nil {
		return nil, err
	}
	s.planned = s.tables[firstTable:min(firstTable+batchTableCount, len(s.tables))]
	var err error
	switch queryIndex := slices.IndexFunc(s.planned, func(t *table) bool { return t.query != nil }); {
	case queryIndex == 0:
		s.planned = s.planned[:1]
		err = s.annotateError(s.planned[0], s.planQuery(s.planned[0]))
	case queryIndex > 0:
		s.planned = s.planned[:queryIndex]
		fallthrough
	default:
		err = s.planTables(s.planned)
	}
	if err != nil {
		return nil, err
	}
	plans := make([]*driver.Plan, len(s.planned))
	for i, t := range s.planned {
		plans[i] = s.newDriverPlan(t)
	}
	return plans, nil
}

// releaseBatch frees the previous batch, and skips a result of it that was not read.
func (s *session) releaseBatch() error {
	for _, t := range s.planned {
		t.definition, t.scan = nil, nil
	}
	if s.started == nil {
		return nil
	}
	s.started = nil
	return s.primary.discardRows()
}

func (s *session) newDriverPlan(t *table) *driver.Plan {
	scan := t.scan
	plan := &driver.Plan{Columns: scan.columns, Splits: scan.splits, MaxReaders: 1, EstimatedRows: -1}
	if t.selection.Where == "" && t.selection.Cursor == nil {
		plan.EstimatedRows = t.relation.rowCount
	}
	if t.isShared && (scan.key != nil || t.isInnoDB()) {
		plan.MaxReaders = 1 + len(s.secondaries)
	}
	if t.isShared && scan.key != nil {
		plan.Method = fmt.Sprintf("parallel scan by ranges of %s, on a snapshot shared %s", scan.key, s.sharingMethod)
	} else {
		plan.Method = "serial scan: " + cmp.Or(scan.keyReason, t.serialReason)
	}
	return plan
}

// planTables sets the scan of tables and views, in a constant number of round trips.
func (s *session) planTables(tables []*table) (firstErr error) {
	if err := s.applySettings(s.primary, tables[0]); err != nil {
		return err
	}
	if err := s.loadDefinitions(tables); err != nil {
		return err
	}
	for _, t := range tables {
		if err := s.buildTableScan(t); err != nil {
			return s.annotateError(t, err)
		}
	}
	for _, t := range tables {
		if t.scan.validationSQL != "" {
			s.primary.queuePrepare(t.scan.validationSQL)
		}
		s.primary.queuePrepare(driver.BuildSelect(t.scan.selectAll))
	}
	statements := make([]*statement, len(tables))
	for i, t := range tables {
		var validationErr, err error
		if t.scan.validationSQL != "" {
			_, validationErr = s.readDescription(t)
		}
		statements[i], err = s.readDescription(t)
		firstErr = cmp.Or(firstErr, s.annotateError(t, cmp.Or(validationErr, err)))
	}
	if firstErr != nil {
		return firstErr
	}
	for i, t := range tables {
		if err := s.completeTableScan(t, statements[i]); err != nil {
			return s.annotateError(t, err)
		}
	}
	return nil
}

// readDescription reads the reply to queuePrepare, checks that it can be exported, and closes the statement.
func (s *session) readDescription(t *table) (*statement, error) {
	prepared, err := s.primary.readPrepared()
	if err != nil {
		return nil, err
	}
	s.primary.queueClose(prepared)
	option, params := "Job.Where", t.selection.Params
	if t.query != nil {
		option, params = t.query.getOption(), t.query.Params
	}
	// This also rejects INTO OUTFILE, SET GLOBAL, KILL and CALL, which a read-only transaction permits.
	if len(prepared.fields) == 0 {
		return nil, driver.NewUsageError(option, "the statement does not return rows, so it was not executed").
			WithHint("write a SELECT without INTO")
	}
	if prepared.paramCount != len(params) {
		return nil, driver.NewParamCountError(prepared.paramCount, len(params))
	}
	return prepared, nil
}

// buildTableScan sets t.scan, except for what depends on the server's description of the statement.
func (s *session) buildTableScan(t *table) (err error) {
	scan := &scanPlan{selectAll: driver.Select{From: quoteTable(s.qualifyName(t.name)), Where: t.selection.Where}}
	t.scan = scan
	scan.params, err = s.convertParams(t.selection.Params)
	if err != nil {
		return err
	}
	isRewritten, err := s.buildSelectList(t)
	if err != nil {
		return err
	}
	// The definition omits columns that are not granted, for which * fails. And Where
	// must be valid without further conditions; see driver.BuildSelect.
	if isRewritten && t.selection.Columns == nil {
		scan.validationSQL = driver.BuildSelect(driver.Select{From: scan.selectAll.From, Where: t.selection.Where})
	} else if t.selection.Cursor != nil {
		scan.validationSQL = driver.BuildSelect(scan.selectAll)
	}
	if cursor := t.selection.Cursor; cursor != nil {
		column, _ := t.definition.findColumn(cursor.Column)
		condition, err := s.buildCursorCondition(cursor, getCursorKind(column.declaredType))
		if err != nil {
			return err
		}
		scan.selectAll.Conditions = []string{condition}
	}
	scan.key, scan.keyReason = s.choosePrimaryKey(t)
	if s.isOrderedByKey(t) {
		scan.selectAll.OrderBy = buildKeyOrder(t)
		if !t.filtersByIndex() {
			scan.selectAll.From += forcePrimaryKey
		}
	}
	return nil
}

// buildSelectList selects the requested columns, or else all, including the invisible ones.
func (s *session) buildSelectList(t *table) (isRewritten bool, err error) {
	names := t.selection.Columns
	if names == nil {
		for _, column := range t.definition.columns {
			names = append(names, column.name)
			isRewritten = isRewritten || column.isInvisible
		}
	}
	items := make([]string, len(names))
	for i, name := range names {
		column, isDefined := t.definition.findColumn(name)
		if !isDefined && t.relation.isVersioned && strings.HasPrefix(strings.ToLower(name), "row_") {
			column.declaredType = "timestamp(6)" // row_start or row_end
		}
		origin := columnOrigin{declaredType: column.declaredType, isStored: t.relation.isTable}
		items[i] = quoteName(name)
		if t.relation.isTable && strings.HasPrefix(column.declaredType, "timestamp") {
			if err := s.loadZone(s.writesLocalTime()); err != nil {
				return false, err
			}
			// A local time is ambiguous when the offset decreases, and changing the
			// session's time zone would change the meaning of expressions.
			origin.isUnixTime = !s.zone.isFixed
		}
		if origin.isUnixTime {
			items[i] = fmt.Sprintf("CAST(UNIX_TIMESTAMP(%s) * 1000000 AS SIGNED) AS %[1]s", items[i])
			isRewritten = true
		}
		t.scan.origins = append(t.scan.origins, origin)
	}
	if isRewritten || t.selection.Columns != nil {
		t.scan.selectAll.DefaultList = strings.Join(items, ", ")
	}
	return isRewritten, nil
}

func (s *session) completeTableScan(t *table, prepared *statement) error {
	if len(prepared.fields) != len(t.scan.origins) {
		return errColumnsChanged
	}
	if t.relation.isTable && !t.isInnoDB() {
		s.request.Notice(fmt.Sprintf("table %s uses the engine %s, which has no snapshot: "+
			"it is read in its current state, and its writers may be blocked meanwhile", t.name, t.relation.engine))
	}
	if err := s.loadConversions(prepared); err != nil {
		return err
	}
	s.planColumns(t, prepared.fields)
	return s.planSplits(t, prepared.fields)
}

// loadConversions loads the character sets and the time zone that a statement's values need.
func (s *session) loadConversions(prepared *statement) error {
	if slices.ContainsFunc(prepared.fields, isTimestampField) {
		if err := s.loadZone(true); err != nil {
			return err
		}
	}
	return s.loadCharsets(prepared)
}

func isTimestampField(f field) bool { return f.columnType == proto.MYSQL_TYPE_TIMESTAMP }

func findField(fields []field, name string) (field, bool) {
	index := slices.IndexFunc(fields, func(f field) bool { return f.name == name })
	if index < 0 {
		return field{}, false
	}
	return fields[index], true
}

func (s *session) planColumns(t *table, fields []field) {
	t.scan.columns = make([]record.Column, len(fields))
	for i, f := range fields {
		t.scan.columns[i] = s.planColumn(f, t.scan.origins[i], slices.Contains(t.selection.AsText, f.name))
	}
}
