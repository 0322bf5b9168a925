package sqlite

import (
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
)

const (
	// minColumnRanges is the number of ranges if no index serves them, and each scans the entire relation.
	minColumnRanges = 8
	// maxColumnRangeRows is the number of rows in a range that an index serves.
	maxColumnRangeRows = 1 << 14
)

// planColumnRanges divides a relation into its NULLs and ranges of the column
// Selection.SplitBy, or returns why one statement reads it. The boundaries are
// quantiles in SQLite's own order, so the column may have any storage classes.
func (s *session) planColumnRanges(plan *scanPlan) (serialReason string, err error) {
	t := plan.table
	key := quoteName(t.selection.SplitBy)
	if isVolatile, err := s.isVolatile(t); isVolatile || err != nil {
		return "the result depends on the clock or on random numbers", err
	}
	serialSteps, err := s.explainQuery(t.buildSQL(t.newSelect()))
	if err != nil {
		return "", err
	}
	rangeSteps, err := s.explainQuery(t.buildSQL(t.newSelect(), buildRangeCondition(key, int64(0), int64(1))))
	if err != nil {
		return "", err
	}
	usesIndex := slices.ContainsFunc(rangeSteps, func(step string) bool {
		return strings.HasPrefix(step, "SEARCH ") && strings.Contains(step, ">?") && !slices.Contains(serialSteps, step)
	})
	plan.EstimatedRows, err = s.countRows(t)
	if err != nil {
		return "", err
	}
	rangeRows := plan.EstimatedRows/minColumnRanges + 1
	if usesIndex {
		rangeRows = min(rangeRows, maxColumnRangeRows)
	}
	boundaries, err := s.findQuantiles(t, key, rangeRows)
	if err != nil || len(boundaries) == 0 {
		return "the split column has too few values", err
	}

	conditions := []condition{{sql: key + " IS NULL"}}
	var start driver.Param
	for _, end := range append(boundaries, nil) {
		conditions = append(conditions, buildRangeCondition(key, start, end))
		start = end
	}
	if slices.ContainsFunc(serialSteps, isCompoundStep) {
		if isDisjoint, err := s.areRangesDisjoint(t, conditions, plan.EstimatedRows); !isDisjoint {
			return "the split column has different types or collations in a compound query", err
		}
	}
	s.request.Logger.Info("divided by a column", "table", t.name,
		"column", t.selection.SplitBy, "uses_index", usesIndex)
	plan.setSplitConditions(conditions)
	return "", nil
}

func (s *session) countRows(t *table, conditions ...condition) (int64, error) {
	count := t.newSelect()
	count.Columns, count.DefaultList = nil, "count(*)"
	sql, params := t.buildSQL(count, conditions...)
	rowCount, _, err := s.leader.queryInteger(sql, params...)
	return rowCount, err
}

// findQuantiles returns the value of key after every rangeRows rows, in ascending order and without NULLs.
func (s *session) findQuantiles(t *table, key string, rangeRows int64) (quantiles []driver.Param, err error) {
	keys := t.newSelect()
	keys.Columns, keys.DefaultList, keys.OrderBy = nil, key, key
	sql, params := t.buildSQL(keys, condition{sql: key + " IS NOT NULL"})
	var rowIndex int64
	err = s.leader.forEachRow(sql, params, func(row statement) {
		if rowIndex > 0 && rowIndex%rangeRows == 0 {
			quantiles = append(quantiles, row.getValue(0))
		}
		rowIndex++
	})
	return quantiles, err
}

func isCompoundStep(step string) bool {
	return step == "COMPOUND QUERY" || step == "RECURSIVE STEP" || strings.HasPrefix(step, "MERGE ")
}

// areRangesDisjoint reports whether the conditions together select exactly rowCount
// rows. Each SELECT of a compound query may compare with its own affinity, in which
// the boundaries are not ascending. A row is then in several ranges, but never in none.
func (s *session) areRangesDisjoint(t *table, conditions []condition, rowCount int64) (bool, error) {
	for _, c := range conditions {
		count, err := s.countRows(t, c)
		if err != nil {
			return false, err
		}
		rowCount -= count
	}
	return rowCount == 0, nil
}
