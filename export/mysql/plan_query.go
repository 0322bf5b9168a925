package mysql

import (
	"slices"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export/internal/driver"
)

// prepareQuery returns the server's description of a query.
func (s *session) prepareQuery(t *table) (*statement, error) {
	if err := s.applySettings(s.primary, t); err != nil {
		return nil, err
	}
	if err := s.checkTimeZone(t); err != nil {
		return nil, err
	}
	s.primary.queuePrepare(t.query.script.Query.SQL)
	prepared, err := s.readDescription(t)
	return prepared, t.query.addPosition(err, t.query.script.Query, false)
}

// planQuery sets the scan of a query.
func (s *session) planQuery(t *table) error {
	prepared, err := s.prepareQuery(t)
	if err != nil {
		return err
	}
	scan := &scanPlan{keyReason: "a query needs Job.SplitBy"}
	scan.selectAll.From = "(" + t.query.script.Query.SQL + "\n) AS millrace_query"
	t.scan = scan
	scan.params, err = s.convertParams(t.query.Params)
	if err != nil {
		return err
	}
	if err := s.loadConversions(prepared); err != nil {
		return err
	}
	if cursor := t.selection.Cursor; cursor != nil {
		f, _ := findField(prepared.fields, cursor.Column)
		condition, err := s.buildCursorCondition(cursor, getCursorKind(getWireType(f, columnOrigin{}).name))
		if err != nil {
			return err
		}
		scan.selectAll.Conditions = []string{condition}
	}
	scan.origins, err = s.findOrigins(prepared.fields)
	if err != nil {
		return err
	}
	if err := s.planSplits(t, prepared.fields); err != nil {
		return err
	}
	fields := prepared.fields
	// The type of an expression with a placeholder is known only once it runs.
	if len(scan.params) > 0 && !s.request.PlanOnly {
		fields, err = s.startQuery(t)
		if err != nil {
			return err
		}
	}
	if len(fields) != len(scan.origins) {
		return errColumnsChanged
	}
	s.planColumns(t, fields)
	return nil
}

// findOrigins determines which BIT columns of a query come directly from a table.
func (s *session) findOrigins(fields []field) ([]columnOrigin, error) {
	origins := make([]columnOrigin, len(fields))
	for i, f := range fields {
		if f.columnType == proto.MYSQL_TYPE_BIT && f.originalTable != "" {
			source := &table{name: driver.TableName{Schema: f.schema, Name: f.originalTable}}
			if err := s.loadRelations([]*table{source}, false); err != nil {
				return nil, err
			}
			origins[i].isStored = source.relation.isTable
		}
	}
	return origins, nil
}

// startQuery executes a query for its actual fields. Unless the query has several
// splits, its rows are left on the connection for the first read.
func (s *session) startQuery(t *table) ([]field, error) {
	var conditions []string
	if t.scan.key != nil {
		conditions = []string{"FALSE"}
	}
	s.primary.queuePrepare(t.buildSQL(conditions))
	prepared, err := s.primary.readPrepared()
	if err != nil {
		return nil, err
	}
	s.primary.queueExecute(prepared, t.scan.params)
	if err := s.primary.readResultFields(prepared); err != nil {
		return nil, err
	}
	if t.scan.key != nil {
		return prepared.fields, s.primary.discardRows()
	}
	s.started, t.scan.running = t, prepared
	return prepared.fields, nil
}

// buildSQL returns the statement that selects the rows of t that meet conditions.
func (t *table) buildSQL(conditions []string) string {
	statement := t.scan.selectAll
	statement.Conditions = slices.Concat(statement.Conditions, conditions)
	if t.query != nil && len(statement.Conditions) == 0 {
		return t.query.script.Query.SQL
	}
	return driver.BuildSelect(statement)
}
