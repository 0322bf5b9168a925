package sqlite

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"sync"

	"github.com/millrace/millrace/export/internal/driver"
)

// maxPlanBatch is the number of tables that are planned, and then read, together.
const maxPlanBatch = 256

// A scanPlan is how one table is read.
type scanPlan struct {
	driver.Plan
	table *table
	// rowids is set if the table may be read by rowid ranges.
	rowids *rowidScanner
	// splitConditions is set for Selection.SplitBy and Selection.Cursor. Split.Start is then an index in it.
	splitConditions []condition
}

func (p *scanPlan) setSplitConditions(conditions []condition) {
	p.splitConditions = conditions
	p.Splits = driver.SplitList{Count: len(conditions), Get: func(index int) driver.Split {
		return driver.Split{Start: strconv.Itoa(index)}
	}}
}

// Plan implements driver.Session.
func (s *session) Plan(ctx context.Context, firstTable int) (plans []*driver.Plan, err error) {
	s.plans = map[int]*scanPlan{}
	err = s.leader.runInterruptibly(ctx, func() error {
		for i := firstTable; i < min(firstTable+maxPlanBatch, len(s.tables)); i++ {
			plan, err := s.planTable(s.tables[i])
			if err != nil && i > firstTable {
				return driver.ToError(driver.ErrSource, err).WithTable(driver.TableName{Name: s.tables[i].name})
			}
			if err != nil {
				return err
			}
			s.plans[i] = plan
			plans = append(plans, &plan.Plan)
		}
		return nil
	})
	return plans, err
}

func (s *session) planTable(t *table) (*scanPlan, error) {
	columns, err := s.describeColumns(t)
	if err != nil {
		return nil, err
	}
	plan := &scanPlan{table: t}
	plan.Columns, plan.Splits = columns, driver.ListSplits(driver.Split{})
	plan.MaxReaders, plan.EstimatedRows = len(s.connections), -1

	var serialReason string
	switch {
	case t.selection.Cursor != nil:
		plan.setSplitConditions(buildCursorConditions(t.selection.Cursor))
		plan.Method = "cursor scan: rows are selected by " + strconv.Quote(t.selection.Cursor.Column)
		return plan, nil
	case t.isStored() && t.hasRowid:
		serialReason, err = s.planRowidRanges(plan)
	case t.selection.SplitBy != "":
		serialReason, err = s.planColumnRanges(plan)
	case t.kind == kindQuery:
		serialReason = "relation is a query"
	case t.kind == kindView:
		serialReason = "relation is a view"
	case t.kind == kindVirtual:
		serialReason = "relation is a virtual table"
	default:
		serialReason = "table has no rowid"
	}

	key := "rowid"
	if plan.splitConditions != nil {
		key = strconv.Quote(t.selection.SplitBy)
	}
	plan.Method = fmt.Sprintf("parallel scan: %d ranges of %s on up to %d connections",
		plan.Splits.Count, key, plan.MaxReaders)
	if serialReason != "" {
		plan.Method = "serial scan: " + serialReason
	}
	return plan, err
}

// planRowidRanges divides a rowid table, or returns why one statement reads it.
func (s *session) planRowidRanges(plan *scanPlan) (serialReason string, err error) {
	t := plan.table
	rowids, err := s.newRowidScanner(t)
	if err != nil || rowids == nil {
		return "columns shadow every name of the rowid", err
	}
	var usesIndex bool
	if t.selection.Where == "" {
		plan.EstimatedRows = rowids.estimateRowCount()
	} else {
		steps, err := s.explainQuery(t.buildBaseSQL(), t.selection.Params)
		if err != nil || len(steps) != 1 || mayVaryBetweenStatements(t.selection.Where) {
			return "the condition uses a function, a subquery or several indexes", err
		}
		usesIndex = steps[0] != "SCAN "+t.name
	}
	plan.rowids = rowids
	if usesIndex {
		return "the condition uses an index", nil
	}
	plan.Splits, err = rowids.divideRange(rowidRange{})
	if plan.Splits.Count == 1 {
		return "table is small", err
	}
	return "", err
}

// explainQuery returns the steps of EXPLAIN QUERY PLAN.
func (s *session) explainQuery(sql string, params []driver.Param) ([]string, error) {
	const detailColumn = 3
	rows, err := s.leader.queryRows("EXPLAIN QUERY PLAN "+sql, params...)
	steps := make([]string, len(rows))
	for i, row := range rows {
		steps[i] = row[detailColumn]
	}
	return steps, err
}

var (
	getOperatorPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\b(and|or|not|in)\s*\(`)
	})
	getCallPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("(?i)[\\w\"`\\]/]\\s*\\(|current_|--")
	})
)

// mayVaryBetweenStatements reports whether a condition may call a function or
// read the clock, and so have a different result in each statement.
func mayVaryBetweenStatements(where string) bool {
	return getCallPattern().MatchString(getOperatorPattern().ReplaceAllString(where, "+("))
}

// buildSplitSQL returns the statement that reads one of the plan's splits.
func (p *scanPlan) buildSplitSQL(split driver.Split) (sql string, params []driver.Param, err error) {
	t := p.table
	switch {
	case split == driver.Split{}:
		sql, params = t.buildBaseSQL(), t.selection.Params
	case p.splitConditions != nil:
		index, err := strconv.Atoi(split.Start)
		if err != nil {
			return "", nil, err
		}
		sql, params = t.buildSQL(t.newSelect(), p.splitConditions[index])
	default:
		bounds, err := parseRowidRange(split)
		if err != nil {
			return "", nil, err
		}
		base := t.newSelect()
		base.From += " NOT INDEXED" // so that rows are in rowid order
		sql, params = t.buildSQL(base, buildRangeCondition(p.rowids.name, bounds.start, bounds.end))
	}
	return sql, params, nil
}
