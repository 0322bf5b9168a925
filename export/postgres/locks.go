package postgres

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/sqlscript"
)

// errStaleSnapshot means that a relation changed between the snapshot and its lock.
var errStaleSnapshot = errors.New("the snapshot is stale")

const maxSnapshotAttempts = 5

// takeSnapshot begins the transaction, and finds and locks the request's tables and queries.
//
// A table that is truncated or rewritten between the snapshot and its lock would
// appear empty. LOCK can precede the snapshot, but not every relation or role allows
// it. So the tables are locked by parsing a SELECT on each, and only if one turns
// out to have changed does another attempt begin with LOCK.
func (s *session) takeSnapshot(ctx context.Context) error {
	var locks []statement
	for attempt := 1; ; attempt++ {
		err := s.attemptSnapshot(ctx, locks)
		if !errors.Is(err, errStaleSnapshot) {
			return err
		}
		if attempt == maxSnapshotAttempts || s.snapshot.isNested {
			return newCheckError(messageRewritten)
		}
		s.request.Logger.Info("taking a new snapshot, because a table changed before it was locked")
		if err := s.snapshot.rollback(ctx); err != nil {
			return err
		}
		locks = nil
		for _, t := range s.tables {
			if t.isLockable() && t.hasExcludedDescendant {
				locks = append(locks, lockTables("ONLY "+quoteTable(t.name)))
			} else if t.isLockable() {
				locks = append(locks, lockTables(t.getFrom()))
			}
		}
	}
}

func (s *session) attemptSnapshot(ctx context.Context, locks []statement) error {
	s.tables = nil
	s.resolution = resolveWithoutServer(s.request)
	var lookup []statement
	if s.resolution != nil {
		lookup = buildLookup(s.resolution.references)
	}
	results, err := s.snapshot.begin(ctx, locks, lookup)
	if len(locks) > 0 && isUndefinedName(err) {
		return errStaleSnapshot
	}
	if err != nil {
		return err
	}
	if s.needsSerializable() {
		s.snapshot.isSerializable = true
		if err := s.snapshot.rollback(ctx); err != nil {
			return err
		}
		return s.attemptSnapshot(ctx, nil)
	}
	if s.resolution != nil {
		err = s.addTables(results)
	} else if s.resolution, err = resolveTables(ctx, s.snapshot.leader, s.request); err == nil {
		err = s.lockResolvedTables(ctx)
	}
	if err != nil {
		return err
	}
	return s.completeSnapshot(ctx)
}

// needsSerializable reports whether a request for queries alone must restart in the session's default isolation level.
func (s *session) needsSerializable() bool {
	hasOnlyQueries := len(s.request.Tables) == 0 && !s.request.AllTables
	return hasOnlyQueries && !s.snapshot.isNested && !s.snapshot.isSerializable &&
		s.snapshot.settings.values[settingDefaultIsolation] == "serializable"
}

// buildLookup returns the statements that lock and describe each table, followed by one for their rows of pg_class.
func buildLookup(references []tableReference) (statements []statement) {
	if len(references) == 0 {
		return nil
	}
	names := make([]string, len(references))
	for i, reference := range references {
		names[i] = reference.quotedName
		statements = append(statements, statement{sql: "TABLE " + reference.quotedName, isDescribeOnly: true})
	}
	const query = "SELECT " + relationColumns + ` FROM pg_catalog.unnest($1::regclass[]) WITH ORDINALITY AS named(id, n)
		JOIN pg_catalog.pg_class c ON c.oid = named.id::oid ORDER BY named.n`
	return append(statements, newStatement(query, formatTextArray(names)))
}

// lockResolvedTables locks tables that were found in the snapshot's catalog, and may have been dropped since.
func (s *session) lockResolvedTables(ctx context.Context) error {
	results, err := s.snapshot.leader.run(ctx, buildLookup(s.resolution.references)...)
	if isUndefinedName(err) {
		return errStaleSnapshot
	}
	if err != nil {
		return err
	}
	return s.addTables(results)
}

// addTables parses the results of buildLookup.
func (s *session) addTables(results []*pgconn.Result) error {
	references := s.resolution.references
	if len(references) == 0 {
		return nil
	}
	rows := results[len(references)].Rows
	if len(rows) != len(references) {
		return errStaleSnapshot
	}
	isAdded, isStale := map[string]bool{}, false
	for i, reference := range references {
		t := &table{relation: parseRelation(rows[i]), tableReference: reference}
		t.allFields = results[i].FieldDescriptions
		// A chunk counts as a tree, because ONLY would omit its compressed rows.
		t.hasChildren = (t.hasChildren || t.mayBeChunk()) && !t.isOnly
		isReplaced := hasOtherRelation(t.allFields, t.oid) || t.expectedOID != "" && t.oid != t.expectedOID
		isStale = isStale || isReplaced || !t.isFileCurrent
		if isAdded[t.oid] && !isStale {
			return newDuplicateTableError(t.name)
		}
		s.tables, isAdded[t.oid] = append(s.tables, t), true
	}
	if isStale {
		return errStaleSnapshot
	}
	return nil
}

// completeSnapshot follows addTables. It adds the queries, applies the selections, and locks what they depend on.
func (s *session) completeSnapshot(ctx context.Context) error {
	if len(s.tables)+len(s.queries) > 1 && !s.snapshot.settings.hasStableSnapshot() {
		return driver.NewUsageError("Job.Source",
			"several tables need one snapshot, but the connection is in a READ COMMITTED transaction").
			WithHint("end the transaction, or begin it as REPEATABLE READ")
	}
	for _, q := range s.queries {
		s.tables = append(s.tables, &table{relation: relation{name: driver.TableName{Name: q.name}}, query: q})
	}
	for _, t := range s.tables {
		if len(s.tables) > 1 {
			t.errorName = t.name
		}
		if t.query == nil {
			continue
		}
		if err := lockQuery(ctx, s.snapshot, t); err != nil {
			return driver.ToError(driver.ErrSource, annotateError(err)).WithTable(t.errorName)
		}
	}
	if err := s.applySelections(); err != nil {
		return err
	}
	return s.lockDependencies(ctx)
}

func (s *session) applySelections() error {
	selections, err := s.request.Select(s.GetTables(), func(index int) ([]string, error) {
		names := make([]string, len(s.tables[index].allFields))
		for i, field := range s.tables[index].allFields {
			names[i] = field.Name
		}
		return names, nil
	})
	for i, selection := range selections {
		s.tables[i].selection = selection
		tokens := sqlscript.Tokenize(selection.Where, sqlscript.PostgreSQL)
		if err := checkParamCount(tokens, selection.Params); err != nil {
			return driver.ToError(driver.ErrUsage, err).WithTable(s.tables[i].errorName)
		}
	}
	return err
}

// lockDependencies locks the relations that the tables read, checks the
// privileges, and verifies that no locked relation has changed since the snapshot.
func (s *session) lockDependencies(ctx context.Context) error {
	var locks, privilegeChecks []statement
	var undescribed []*table
	for _, t := range s.tables {
		isDescribed := t.selectFields()
		if t.query != nil {
			continue
		}
		if !isDescribed {
			undescribed = append(undescribed, t)
		}
		tableLocks := s.buildDependencyLocks(t)
		locks = append(locks, tableLocks...)
		// For a single table of another kind, the scan itself reports a problem soon enough.
		mayBeUnreadable := !t.isGranted || t.hasCondition() || len(s.tables) > 1 && t.kind != kindTable
		if mayBeUnreadable && len(tableLocks) == 0 {
			privilegeChecks = append(privilegeChecks, t.buildProbe())
		}
	}

	var statements []statement
	for _, t := range undescribed {
		describe := t.buildSelect(t.getSelectList(), t.getFrom())
		describe.isDescribeOnly = true
		statements = append(statements, describe)
	}
	statements = append(statements, locks...)
	// In a nested transaction, the owner's own changes would appear stale.
	needsCheck := len(locks) > 0 || !s.snapshot.isNested && (len(s.tables) > 1 || len(s.queries) > 0)
	checkIndex := len(statements)
	if needsCheck {
		statements = append(statements, s.buildStaleCheck())
	}
	if len(s.tables) > 1 {
		statements = append(statements, beginBatchSavepoint, beginScanSavepoint)
		s.snapshot.hasSavepoints = true
	}
	for _, probe := range privilegeChecks {
		statements = append(statements, s.snapshot.withScanLocks(probe)...)
	}

	results, err := s.snapshot.leader.run(ctx, statements...)
	if err != nil {
		return err
	}
	for i, t := range undescribed {
		t.fields = results[i].FieldDescriptions
	}
	if needsCheck && len(results[checkIndex].Rows) > 0 {
		return errStaleSnapshot
	}
	return nil
}

// buildDependencyLocks returns the statements that lock the relations that a scan of t reads, other than t itself.
func (s *session) buildDependencyLocks(t *table) (locks []statement) {
	switch {
	case t.canAvoidExcluded():
		for _, descendant := range t.keptDescendants {
			locks = append(locks, lockByParsing(descendant.name))
		}
		return append(locks, lockByParsing(t.name))
	case t.isTree() && t.isLockable():
		locks = append(locks, lockTables(t.getFrom()))
	case t.isTree(): // without the condition, which would prune partitions
		sql := "SELECT " + t.getSelectList() + " FROM " + t.getFrom() + " LIMIT 0"
		locks = append(locks, statement{sql: sql, table: t.errorName})
	}
	if s.snapshot.readsOtherRelations(t) {
		locks = append(locks, t.buildProbe())
	}
	return locks
}

// readsOtherRelations reports whether a scan of t may read relations outside its
// tree. In a nested transaction, a condition sees whatever that transaction sees.
func (s *snapshot) readsOtherRelations(t *table) bool {
	return t.kind == kindView || !s.isNested && t.hasArbitraryFilter()
}

// buildStaleCheck returns a statement that has a row for each relation that changed before it was locked.
func (s *session) buildStaleCheck() statement {
	var treeOIDs, unlockedOIDs []string
	for _, t := range s.tables {
		if t.query == nil && t.isTree() {
			treeOIDs = append(treeOIDs, t.oid)
			unlockedOIDs = slices.AppendSeq(unlockedOIDs, maps.Keys(t.omitted))
		}
	}
	if len(treeOIDs) == 0 {
		return newStatement(selectStale)
	}
	sql := buildTreeQuery(s.snapshot.leader.getMajorVersion()) + selectStaleOrDetached
	return newStatement(sql, formatArray(treeOIDs), formatArray(unlockedOIDs))
}
