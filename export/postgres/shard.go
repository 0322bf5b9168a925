package postgres

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/driver"
)

const maxShardCount = 1 << 20

const hintNewSnapshot = "take a new snapshot, and run all shards again"

// Shard returns shard index of count, counted from 0, of the tables in a token. For
// each table, the shards in order are its rows in the snapshot, whenever each starts.
// A table that cannot be split is entirely in one shard, and empty in the others.
//
// The job needs no Tables. If it has Tables or ExcludeTables, they select among the token's.
func Shard(url, token string, index, count int) export.Source {
	s := &shardSource{source: newURLSource(url), index: index, count: count}
	s.token, s.err = parseToken(token)
	return s
}

type shardSource struct {
	*source
	token *token
	// err is set if the token is invalid.
	err          error
	index, count int
}

// IsMultiTable implements driver.TableSource.
func (s *shardSource) IsMultiTable() bool { return s.err == nil && s.token.IsMultiTable }

// Open implements driver.Source.
func (s *shardSource) Open(ctx context.Context, request *driver.Request) (driver.Session, error) {
	switch {
	case s.err != nil:
		return nil, s.err
	case s.index < 0 || s.index >= s.count || s.count > maxShardCount:
		return nil, driver.NewUsageError("", "invalid shard %d/%d: shards count from 0, and there are at most %d",
			s.index, s.count, maxShardCount)
	case len(request.Queries) > 0 || len(request.Schemas) > 0:
		return nil, driver.NewUsageError("", "a shard exports the tables in its token, without a query or Job.Schemas")
	case request.IsSync:
		return nil, driver.NewUsageError("", "a sync cannot read a shard")
	}
	opened, err := openSession(ctx, s.source, request, &shard{token: s.token, index: s.index, count: s.count})
	if err != nil {
		return nil, err
	}
	return opened, nil
}

// A shard is one session's part of a held snapshot.
type shard struct {
	*token
	index, count int
	// positions maps the OID of each table to its index in Tables.
	positions map[string]int
}

// importShardSnapshot is takeSnapshot for a shard.
func (s *session) importShardSnapshot(ctx context.Context, shard *shard) error {
	s.snapshot.exportedName = shard.Snapshot
	_, err := s.snapshot.begin(ctx, importSnapshot(shard.Snapshot), nil)
	if serverError, ok := errors.AsType[*pgconn.PgError](err); ok && strings.Contains(serverError.Message, "snapshot") {
		return driver.NewSourceError(driver.CodeNotFound, "%w", err).
			WithHint("the snapshot is no longer held, or is on another server; " + hintNewSnapshot)
	}
	if err == nil {
		s.resolution, err = shard.resolveTables(ctx, s.snapshot.leader, s.request)
	}
	if err == nil {
		err = s.lockResolvedTables(ctx)
	}
	if err == nil {
		err = s.completeSnapshot(ctx)
	}
	if errors.Is(err, errStaleSnapshot) {
		// A retry with the same token would fail again.
		stale := driver.NewSourceError(driver.CodeConcurrentChange,
			"a table was rewritten, or its schema renamed, after the snapshot was taken")
		stale.Retryable = false
		return stale.WithHint(hintNewSnapshot)
	}
	return err
}

// resolveTables returns those of the token's tables that request selects.
func (s *shard) resolveTables(ctx context.Context, leader *connection, request *driver.Request) (*resolution, error) {
	oids := make([]string, len(s.Tables))
	s.positions = make(map[string]int, len(s.Tables))
	for i, entry := range s.Tables {
		oids[i] = formatOID(entry.OID)
		s.positions[oids[i]] = i
	}
	loaded, err := loadCatalog(ctx, leader, nil, oids)
	if err != nil {
		return nil, err
	}
	held := new(catalog)
	for _, oid := range oids {
		if loaded.byOID[oid] == nil {
			return nil, newForeignTokenError()
		}
		held.relations = append(held.relations, loaded.byOID[oid])
	}
	selected, err := selectHeldTables(held, request)
	if err != nil {
		return nil, err
	}
	resolved := &resolver{request: request, catalog: loaded, excluded: relationSet{}}
	resolved.schemas = s.Schemas
	if err := resolved.findExcluded(); err != nil {
		return nil, err
	}
	for _, r := range selected {
		if resolved.excluded[r] {
			continue
		}
		entry := s.Tables[s.positions[r.oid]]
		omitted, excluded := relationSet{}, relationSet{}
		for _, descendant := range r.listDescendants() {
			omitted[descendant] = entry.IsOnly || slices.Contains(entry.Omitted, parseOID(descendant.oid))
		}
		if entry.HasExcluded {
			excluded = omitted
		}
		reference := r.newReference(omitted, excluded)
		for _, descendant := range reference.keptDescendants {
			if resolved.excluded[descendant] {
				return nil, driver.NewUsageError("Job.ExcludeTables",
					"Job.ExcludeTables matches %s, which is part of %s in the snapshot token", descendant.name, r.name).
					WithHint("exclude partitions and children when the snapshot is taken")
			}
		}
		resolved.references = append(resolved.references, reference)
	}
	resolved.reportIneffectiveExclusions()
	return &resolved.resolution, nil
}

func newForeignTokenError() error {
	return driver.NewUsageError("", "the snapshot token has a table or partition that the database does not have")
}

// selectHeldTables returns the relations of held that request.Tables matches, or all if that is empty.
func selectHeldTables(held *catalog, request *driver.Request) ([]*catalogRelation, error) {
	isSelected := relationSet{}
	for _, input := range request.Tables {
		matches, err := held.findRelations(input, true)
		if err == nil && len(matches) == 0 {
			err = driver.NewUsageError("Job.Tables", "Job.Tables %q matches no table in the snapshot token", input)
		}
		if err != nil {
			return nil, err
		}
		for _, match := range matches {
			isSelected[match] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(held.relations), func(r *catalogRelation) bool {
		return len(request.Tables) > 0 && !isSelected[r]
	}), nil
}

// applyLeaves replaces the plan's leaves and their sizes with the token's, so that all shards compute the same ranges.
func (s *shard) applyLeaves(plan *scanPlan) error {
	entry := s.Tables[s.positions[plan.oid]]
	plan.leaves, plan.serialReason = nil, ""
	if !entry.HasRanges {
		plan.serialReason = reasonSmall
		if !plan.hasPages() || plan.getTotalSize() > maxSmallTableSize {
			plan.serialReason = "the table was not split when the snapshot was taken"
		}
		return nil
	}
	members := make(map[string]relation, len(plan.members))
	for _, member := range plan.members {
		members[member.oid] = member
	}
	for _, fixed := range entry.Leaves {
		leaf, ok := members[strconv.FormatInt(fixed[0], 10)]
		if !ok {
			return newForeignTokenError()
		}
		leaf.heapSize, leaf.toastSize = fixed[1], fixed[2]
		plan.leaves = append(plan.leaves, leaf)
	}
	return nil
}

// selectSplits returns this shard's part of the plan's splits. Tables with one
// split are assigned to the shards in turn, the first to shard 0.
func (s *shard) selectSplits(plan *scanPlan) driver.SplitList {
	all := plan.splits
	if all.Count == 1 {
		if s.positions[plan.oid]%s.count != s.index {
			all.Count = 0
		}
		return all
	}
	getStart := func(index int) int {
		return int((int64(all.Count)*int64(index) + int64(s.count) - 1) / int64(s.count))
	}
	start := getStart(s.index)
	return driver.SplitList{
		Count: getStart(s.index+1) - start,
		Get:   func(index int) driver.Split { return all.Get(start + index) },
	}
}
