package postgres

import (
	"context"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// The number of ranges depends on the planner's estimates, and never on the number of readers.
const (
	minValueRangeCount, maxValueRangeCount = 4, 4096
	// maxCostFactor limits the total cost of all ranges, relative to one scan of everything.
	maxCostFactor = 8
)

// nullRange is the Split.Relation of the rows in which the column is NULL.
const nullRange = "null"

// valueRanges divides a view or query by the values of one column. The Start and
// End of a split are indexes into boundaries.
type valueRanges struct {
	// column is the column as an SQL expression.
	column string
	// boundaries are ascending values in text format.
	boundaries []string
}

// listSplits returns the ranges in ascending order, followed by nullRange.
func (r *valueRanges) listSplits() driver.SplitList {
	return driver.SplitList{Count: len(r.boundaries) + 2, Get: func(index int) (split driver.Split) {
		if index > len(r.boundaries) {
			return driver.Split{Relation: nullRange}
		}
		if index > 0 {
			split.Start = strconv.Itoa(index - 1)
		}
		if index < len(r.boundaries) {
			split.End = strconv.Itoa(index)
		}
		return split
	}}
}

// buildUnsplitSelect returns a SELECT from the whole view or query.
func (p *scanPlan) buildUnsplitSelect(selectList string, conditions ...string) statement {
	if p.query != nil {
		return p.buildOuterSelect(selectList, conditions...)
	}
	return p.buildSelect(selectList, p.getFrom(), conditions...)
}

func (p *scanPlan) buildValueRangeSelect(selectList string, split driver.Split) statement {
	ranges := p.valueRanges
	if split.Relation == nullRange {
		return p.buildUnsplitSelect(selectList, ranges.column+" IS NULL")
	}
	params := slices.Clip(p.buildUnsplitSelect(selectList).params)
	conditions := []string{ranges.column + " IS NOT NULL"}
	addBound := func(operator, bound string) {
		if index, err := strconv.Atoi(bound); err == nil {
			params = append(params, ranges.boundaries[index])
			conditions = append(conditions, fmt.Sprintf("%s %s $%d", ranges.column, operator, len(params)))
		}
	}
	addBound(">=", split.Start)
	addBound("<", split.End)
	result := p.buildUnsplitSelect(selectList, conditions...)
	result.params = params
	return result
}

// planValueRanges sets plan.valueRanges if Selection.SplitBy is applicable and safe, and otherwise reports why not.
func (p *planner) planValueRanges(ctx context.Context, plan *scanPlan) error {
	if plan.query == nil && plan.kind != kindView {
		p.request.Logger.Info("ignoring Job.SplitBy for a relation that is no view", "table", plan.name.String())
		return nil
	}
	kind, err := p.getSplitColumnKind(ctx, plan)
	if err != nil {
		return err
	}
	root, reason, err := p.explainUnsplit(ctx, plan)
	if err != nil {
		return err
	}
	if reason != "" {
		plan.serialReason = reason
		p.request.Notice("Job.SplitBy has no effect, because " + reason)
		return nil
	}
	plan.valueRanges = &valueRanges{column: plan.referToColumn(plan.selection.SplitBy)}
	rangeCount := int(min(max(root.Rows*root.RowWidth/splitSize, minValueRangeCount), maxValueRangeCount))
	if p.request.PlanOnly {
		plan.valueRanges.boundaries = make([]string, rangeCount-1)
		return nil
	}
	if err := p.loadBoundaries(ctx, plan, kind, rangeCount); err != nil {
		return err
	}
	return p.limitRangeCost(ctx, plan, root.Cost)
}

func (p *planner) getSplitColumnKind(ctx context.Context, plan *scanPlan) (record.Kind, error) {
	name := plan.selection.SplitBy
	index := findField(plan.allFields, name)
	if index < 0 {
		return 0, driver.NewUsageError("Job.SplitBy", "Job.SplitBy %q matches no column", name)
	}
	oid := plan.allFields[index].DataTypeOID
	if err := p.types.loadTypes(ctx, p.snapshot.leader, []uint32{oid}); err != nil {
		return 0, err
	}
	base := p.types[p.types.getBaseOID(oid)]
	isString := slices.Contains([]string{"text", "varchar", "char", "name"}, base.name)
	// An interval's text is parsed differently in each IntervalStyle.
	if isString || base.kind.IsNumber() || base.kind.GetWidth() > 0 && base.kind != record.Interval {
		return base.kind, nil
	}
	return 0, driver.NewUsageError("Job.SplitBy", "Job.SplitBy %q has the unsupported type %s", name, base.name).
		WithHint("choose a number, date, time, timestamp, uuid or text column")
}

// runForPlan runs a statement with the settings of the plan's query, if it has one.
func (p *planner) runForPlan(ctx context.Context, plan *scanPlan, s statement) (*pgconn.Result, error) {
	var settings override
	if plan.query != nil {
		settings = plan.query.scriptSettings
	}
	results, err := p.snapshot.leader.run(ctx, p.snapshot.withScanLocks(settings.wrapStatements(s)...)...)
	if err != nil {
		return nil, err
	}
	return results[len(settings.apply)], nil
}

func (p *planner) explainForPlan(ctx context.Context, plan *scanPlan, s statement) (planNode, error) {
	result, err := p.runForPlan(ctx, plan, buildExplain(s))
	if err != nil {
		return planNode{}, err
	}
	return parsePlan(result)
}

// explainUnsplit returns the server's plan, or the reason why ranges might not add up to the same rows.
func (p *planner) explainUnsplit(ctx context.Context, plan *scanPlan) (root planNode, reason string, err error) {
	switch {
	case plan.query != nil && !plan.query.isSelect:
		return root, "the statement is no SELECT", nil
	case plan.query != nil && plan.query.isOrdered:
		return root, "the query has ORDER BY", nil
	case p.shard != nil:
		return root, "a shard's splits are fixed by its token", nil
	case !plan.settings.hasStableSnapshot():
		return root, "the transaction is READ COMMITTED", nil
	}
	unsplit := plan.buildUnsplitSelect(plan.selectList)
	if root, err = p.explainForPlan(ctx, plan, unsplit); err != nil {
		return root, "", err
	}
	const clockFunctions = `\bnow\(|_timestamp\(|CURRENT_(DATE|TIME)|LOCALTIME|\bage\(`
	switch {
	case root.hasNode("Foreign Scan"):
		return root, "a foreign table is not part of the snapshot", nil
	case root.hasNode("Sample Scan"):
		return root, "each range would have its own TABLESAMPLE", nil
	case regexp.MustCompile(clockFunctions).MatchString(root.text) || hasClockLiteral(unsplit.sql, unsplit.params):
		return root, "the rows may depend on the clock", nil
	}
	var functionNames []string
	for _, match := range regexp.MustCompile(`([\w$\x{80}-\x{10ffff}]+)(\\")?\(`).FindAllStringSubmatch(root.text, -1) {
		functionNames = append(functionNames, match[1])
	}
	const findVolatile = `SELECT proname FROM pg_catalog.pg_proc WHERE proname = ANY ($1::name[]) AND provolatile = 'v'
		ORDER BY 1`
	result, err := p.runForPlan(ctx, plan, newStatement(findVolatile, formatTextArray(functionNames)))
	if err == nil && len(result.Rows) > 0 {
		reason = fmt.Sprintf("the function %s is volatile", result.Rows[0][0])
	}
	return root, reason, err
}

// loadBoundaries divides integers evenly between their extremes, which an index
// finds at once. For any other kind it computes quantiles, which takes a sort.
func (p *planner) loadBoundaries(ctx context.Context, plan *scanPlan, kind record.Kind, rangeCount int) error {
	ranges := plan.valueRanges
	isInteger := kind == record.Int16 || kind == record.Int32 || kind == record.Int64
	selectList := fmt.Sprintf("pg_catalog.min(%s), pg_catalog.max(%[1]s)", ranges.column)
	if !isInteger {
		fractions := make([]string, rangeCount-1)
		for i := range fractions {
			fractions[i] = strconv.FormatFloat(float64(i+1)/float64(rangeCount), 'f', -1, 64)
		}
		// The JSON text of a date or timestamp is ISO 8601, whatever DateStyle is.
		selectList = fmt.Sprintf("pg_catalog.to_json(pg_catalog.unnest(pg_catalog.percentile_disc('%s'::float8[]) "+
			"WITHIN GROUP (ORDER BY %s))) #>> '{}'", formatArray(fractions), ranges.column)
	}
	result, err := p.runForPlan(ctx, plan, plan.buildUnsplitSelect(selectList))
	if err != nil {
		return err
	}
	for _, row := range result.Rows {
		if row[0] != nil && isInteger {
			ranges.boundaries = interpolateIntegers(string(row[0]), string(row[1]), rangeCount)
		} else if row[0] != nil {
			ranges.boundaries = append(ranges.boundaries, string(row[0]))
		}
	}
	ranges.boundaries = slices.Compact(ranges.boundaries)
	return nil
}

// interpolateIntegers returns the boundaries of rangeCount equal ranges from minimum to maximum.
func interpolateIntegers(minimum, maximum string, rangeCount int) (boundaries []string) {
	var low, width big.Int
	low.SetString(minimum, 10)
	width.SetString(maximum, 10)
	width.Sub(&width, &low)
	for i := 1; i < rangeCount; i++ {
		boundary := big.NewInt(int64(i))
		boundary.Mul(boundary, &width).Div(boundary, big.NewInt(int64(rangeCount))).Add(boundary, &low)
		boundaries = append(boundaries, boundary.String())
	}
	return boundaries
}

// limitRangeCost keeps only minValueRangeCount ranges if each would scan most of the rows.
func (p *planner) limitRangeCost(ctx context.Context, plan *scanPlan, unsplitCost float64) error {
	boundaries := plan.valueRanges.boundaries
	if len(boundaries) < minValueRangeCount {
		return nil
	}
	middle := plan.valueRanges.listSplits().Get(len(boundaries) / 2)
	root, err := p.explainForPlan(ctx, plan, plan.buildValueRangeSelect(plan.selectList, middle))
	if err != nil || root.Cost*float64(len(boundaries)+1) <= maxCostFactor*unsplitCost {
		return err
	}
	p.request.Notice(fmt.Sprintf("no index serves Job.SplitBy %q, so each of %d ranges scans all rows",
		plan.selection.SplitBy, minValueRangeCount+1))
	plan.valueRanges.boundaries = nil
	for i := 1; i < minValueRangeCount; i++ {
		boundary := boundaries[i*len(boundaries)/minValueRangeCount]
		plan.valueRanges.boundaries = append(plan.valueRanges.boundaries, boundary)
	}
	return nil
}
