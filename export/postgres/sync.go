package postgres

import (
	"context"
	"slices"
	"strconv"

	"github.com/millrace/millrace/export/internal/driver"
)

// GetIdentity implements driver.SyncSession. Standbys have the system identifier of their primary.
func (s *session) GetIdentity(ctx context.Context) (string, error) {
	systemID, err := s.getSystemID(ctx)
	if err != nil {
		return "", annotateError(err)
	}
	const query = "SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()"
	results, err := s.snapshot.leader.run(ctx, newStatement(query))
	if err != nil {
		return "", annotateError(err)
	}
	return "postgres:" + systemID + "/" + string(results[0].Rows[0][0]), nil
}

// getSystemID returns the cluster's system identifier, or "" if the server does not disclose it.
func (s *session) getSystemID(ctx context.Context) (string, error) {
	if s.systemID != nil {
		return *s.systemID, nil
	}
	const checkPrivilege = `SELECT pg_catalog.has_function_privilege(
		pg_catalog.to_regprocedure('pg_catalog.pg_control_system()'), 'EXECUTE')`
	results, err := s.snapshot.leader.run(ctx, newStatement(checkPrivilege))
	if err != nil {
		return "", err
	}
	systemID := ""
	if parseBool(results[0].Rows[0][0]) {
		results, err = s.snapshot.leader.run(ctx,
			newStatement("SELECT (pg_catalog.pg_control_system()).system_identifier"))
		if err != nil {
			return "", err
		}
		systemID = string(results[0].Rows[0][0])
	}
	s.systemID = &systemID
	return systemID, nil
}

// PlanStableSplits implements driver.SyncSession. A stable split is a page range of one leaf.
func (s *session) PlanStableSplits(
	_ context.Context, table int, previous []driver.Split, targetSize int64,
) (splits []driver.Split, err error) {
	plan := s.plans[table]
	if len(plan.leaves) == 0 {
		return []driver.Split{{}}, nil
	}
	previousStarts := map[string][]int64{}
	for _, split := range previous {
		previousStarts[split.Relation] = append(previousStarts[split.Relation], parsePage(split.Start, 0))
	}
	for i := range plan.leaves {
		leaf := &plan.leaves[i]
		last := driver.Split{Relation: plan.getLeafKey(leaf)}
		starts := previousStarts[last.Relation]
		slices.Sort(starts)
		for _, start := range slices.Compact(starts) {
			if start > 0 && start < plan.getPageCount(leaf) {
				bound := strconv.FormatInt(start, 10)
				splits = append(splits, driver.Split{Relation: last.Relation, Start: last.Start, End: bound})
				last.Start = bound
			}
		}
		appended := plan.divideRange(leaf, last, plan.getPagesPerRange(leaf, targetSize, 1))
		for index := range appended.Count {
			splits = append(splits, appended.Get(index))
		}
	}
	return splits, nil
}

// DivideSplit implements driver.SyncSession.
func (s *session) DivideSplit(_ context.Context, table int, split driver.Split) (driver.SplitList, error) {
	plan := s.plans[table]
	if split == (driver.Split{}) {
		return plan.splits, nil
	}
	leaf := plan.findLeaf(split)
	if leaf == nil {
		return driver.SplitList{}, driver.NewSourceError(driver.CodeUnknown,
			"the split %+v is not part of the table", split)
	}
	return plan.divideForReaders(leaf, split), nil
}
