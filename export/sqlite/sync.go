package sqlite

import (
	"context"
	"slices"

	"github.com/millrace/millrace/export/internal/driver"
)

var _ driver.SyncSession = (*session)(nil)

// GetIdentity implements driver.SyncSession. A file has no identifier but its path.
func (s *session) GetIdentity(context.Context) (string, error) {
	return "sqlite:" + s.leader.getPath(), nil
}

// PlanStableSplits implements driver.SyncSession.
func (s *session) PlanStableSplits(
	ctx context.Context, table int, previous []driver.Split, targetSize int64,
) (splits []driver.Split, err error) {
	plan := s.plans[table]
	if plan.rowids == nil {
		return []driver.Split{{}}, nil
	}
	if plan.isRowidSensitive() {
		s.request.Logger.Info("one stable split, because boundaries would disclose values of the rowid",
			"table", plan.table.name)
		return []driver.Split{{}}, nil
	}
	ranges, isValid := parseStableRanges(previous)
	if !isValid {
		ranges = []rowidRange{{}}
	}
	err = s.leader.runInterruptibly(ctx, func() error {
		for _, bounds := range ranges {
			boundaries, err := plan.rowids.findStableBoundaries(bounds, targetSize)
			if err != nil {
				return err
			}
			list := bounds.cutAtBoundaries(boundaries)
			for i := range list.Count {
				splits = append(splits, list.Get(i))
			}
		}
		return nil
	})
	return splits, err
}

// isRowidSensitive reports whether the rowid may be the value of an excluded or
// masked column. Boundaries are stored in the manifest, where no such value may appear.
func (p *scanPlan) isRowidSensitive() bool {
	selection := p.table.selection
	names := slices.Clone(rowidNames)
	for _, definition := range p.rowids.definitions {
		if !definition.isIntegerKey {
			continue
		}
		if selection.Columns != nil && !slices.Contains(selection.Columns, definition.name) {
			return true
		}
		names = append(names, driver.FoldASCII(definition.name))
	}
	isRowid := func(column string) bool { return slices.Contains(names, driver.FoldASCII(column)) }
	return slices.ContainsFunc(slices.Concat(selection.AsText, selection.SensitiveColumns), isRowid)
}

// parseStableRanges returns the ranges of splits, if they are ascending and cover every rowid exactly once.
func parseStableRanges(splits []driver.Split) (ranges []rowidRange, isValid bool) {
	var previousEnd driver.Param
	for i, split := range splits {
		bounds, err := parseRowidRange(split)
		if err != nil || split.Relation != "" || bounds.start != previousEnd {
			return nil, false
		}
		start, hasStart := bounds.start.(int64)
		end, hasEnd := bounds.end.(int64)
		isLast := i == len(splits)-1
		if hasEnd == isLast || hasStart && hasEnd && start >= end {
			return nil, false
		}
		ranges, previousEnd = append(ranges, bounds), bounds.end
	}
	return ranges, len(ranges) > 0
}

// findStableBoundaries returns the new boundaries within a previous split. The last
// split is cut once it exceeds targetSize. Any other is cut only after it has
// doubled, so that a change of a few rows does not move a boundary.
func (r *rowidScanner) findStableBoundaries(bounds rowidRange, targetSize int64) ([]int64, error) {
	const sampleCount = 16
	e := r.getExtent(bounds)
	if e.isEmpty() {
		return nil, nil
	}
	if bounds.end == nil {
		return r.findBoundaries(e, targetSize, sampleCount)
	}
	denseSize, err := r.estimateDenseSize(e)
	if err != nil || denseSize <= 2*float64(targetSize) {
		return nil, err
	}
	boundaries, err := r.findBoundaries(e, targetSize, sampleCount)
	if len(boundaries) < 2 {
		return nil, err
	}
	return boundaries, err
}

// DivideSplit implements driver.SyncSession.
func (s *session) DivideSplit(ctx context.Context, table int, split driver.Split) (list driver.SplitList, err error) {
	plan := s.plans[table]
	if split == (driver.Split{}) {
		return plan.Splits, nil
	}
	bounds, err := parseRowidRange(split)
	if err != nil {
		return list, err
	}
	err = s.leader.runInterruptibly(ctx, func() (err error) {
		list, err = plan.rowids.divideRange(bounds)
		return err
	})
	return list, err
}
