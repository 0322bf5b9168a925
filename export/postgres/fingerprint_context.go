package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/export/internal/driver"
)

// selectServerContext identifies one run of the server's software. After a restart,
// a restore or a failover, a transaction ID may be used again for other rows. Crash
// recovery keeps the start time, but resets the statistics. Two snapshots with the
// same quotient of their transaction IDs by 2^30 cannot have a wraparound between them.
const selectServerContext = `SELECT pg_catalog.timestamptz_send(pg_catalog.pg_postmaster_start_time())::text,
	pg_catalog.timestamptz_send(pg_catalog.pg_stat_get_bgwriter_stat_reset_time())::text, pg_catalog.version(),
	pg_catalog.current_database(), pg_catalog.txid_snapshot_xmax(pg_catalog.txid_current_snapshot()) >> 30,
	(SELECT pg_catalog.array_agg(extname || ' ' || extversion ORDER BY extname) FROM pg_catalog.pg_extension)`

// selectRelationContexts returns for each relation in $1 its OID, whether the text of
// its values depends only on the stored bytes and the rest of the row, and the rest.
// That is its file and its columns, and the columns and labels of the types that those
// are made of. xmin stands for a catalog row's content, including any change that was
// reverted. The text of reg* and aclitem has names of other objects; a type that
// is not built in must have an immutable output function and, if $2, no cast to json.
const selectRelationContexts = `SELECT r.oid, r.oid >= 16384 AND parts.is_stable IS NOT FALSE,
	pg_catalog.pg_relation_filenode(r.oid), parts.versions,
	(SELECT pg_catalog.array_agg((a.attnum, a.attname, a.atttypid, a.atttypmod, a.attmissingval, a.attgenerated,
		(SELECT d.xmin FROM pg_catalog.pg_attrdef d
			WHERE a.attgenerated <> '' AND d.adrelid = a.attrelid AND d.adnum = a.attnum))::text ORDER BY a.attnum)
		FROM pg_catalog.pg_attribute a WHERE a.attrelid = r.oid AND a.attnum > 0 AND NOT a.attisdropped)
	FROM pg_catalog.unnest($1::oid[]) r(oid), LATERAL (
		WITH RECURSIVE used(oid) AS (
			SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = r.oid AND attnum > 0 AND NOT attisdropped
			UNION SELECT part.oid FROM used, LATERAL (
				SELECT pg_catalog.unnest(ARRAY[typbasetype, typelem] || ARRAY(
					SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = t.typrelid AND attnum > 0) || ARRAY(
					SELECT rngsubtype FROM pg_catalog.pg_range WHERE t.typtype IN ('r', 'm') AND
						t.oid IN (rngtypid, rngmultitypid)))
				FROM pg_catalog.pg_type t WHERE t.oid = used.oid OFFSET 0) part(oid) WHERE part.oid <> 0)
		SELECT pg_catalog.bool_and(t.is_stable) AS is_stable,
			pg_catalog.array_agg(t.versions ORDER BY used.oid) AS versions
		FROM used, LATERAL (SELECT
			CASE WHEN t.oid < 16384 THEN t.typname !~ '^reg|^aclitem$' ELSE
				(t.typtype <> 'b' OR t.typcategory = 'A' OR
					(SELECT provolatile = 'i' FROM pg_catalog.pg_proc WHERE oid = t.typoutput)) AND NOT ($2::boolean AND
				EXISTS (SELECT FROM pg_catalog.pg_cast WHERE castsource = t.oid
					AND casttarget = 'pg_catalog.json'::regtype))
			END AS is_stable,
			CASE WHEN t.typtype = 'e' THEN
				ARRAY(SELECT (xmin, enumlabel)::text FROM pg_catalog.pg_enum WHERE enumtypid = t.oid ORDER BY oid)
			WHEN t.typtype = 'c' THEN ARRAY(SELECT (xmin, attname, atttypid)::text FROM pg_catalog.pg_attribute
				WHERE attrelid = t.typrelid AND attnum > 0 ORDER BY attnum)
			END::text AS versions
			FROM pg_catalog.pg_type t WHERE t.oid = used.oid OFFSET 0) t) parts`

// canFingerprint reports whether the plan's rows depend only on row versions and the context. A
// plan has leaves only if its condition and policies use nothing but the row; they also filter the hash.
func (s *session) canFingerprint(plan *scanPlan) bool {
	// A system column such as xmax can change in place.
	isSystemColumn := func(field pgconn.FieldDescription) bool { return findField(plan.allFields, field.Name) < 0 }
	// The owner of a nested transaction can create several row versions with one ID.
	return len(plan.leaves) > 0 && !s.snapshot.isNested && !slices.ContainsFunc(plan.fields, isSystemColumn)
}

// loadContexts returns fingerprintCache.contexts for the current plans, in one round trip.
func (s *session) loadContexts(ctx context.Context) (map[splitKey][sha256.Size]byte, error) {
	var oids []string
	for _, plan := range s.plans {
		for i := range plan.leaves {
			if s.canFingerprint(plan) && s.planner.supportsPageRanges(&plan.leaves[i]) {
				oids = append(oids, plan.leaves[i].oid)
			}
		}
	}
	contexts := map[splitKey][sha256.Size]byte{}
	if len(oids) == 0 {
		return contexts, nil
	}
	systemID, err := s.getSystemID(ctx)
	if err != nil {
		return nil, err
	}
	// The estimated cost of the recursive query would trigger JIT compilation, which takes far longer than the query.
	results, err := s.snapshot.leader.run(ctx, setLocal("jit", "off"), newStatement(selectServerContext),
		newStatement(selectRelationContexts, formatArray(oids), s.request.Requirements.NestsJSON),
		newStatement("SET LOCAL jit TO DEFAULT"))
	if err != nil {
		return nil, err
	}
	relationContexts := map[string][][]byte{}
	for _, row := range results[2].Rows {
		if parseBool(row[1]) {
			relationContexts[string(row[0])] = row
		}
	}
	sessionContext := fmt.Sprintf("%q %q %q %+v", systemID, results[1].Rows[0], s.snapshot.settings.user,
		s.request.Requirements)
	for _, name := range sharedSettingNames {
		sessionContext += fmt.Sprintf(" %q", s.snapshot.settings.values[name])
	}
	for index, plan := range s.plans {
		if !s.canFingerprint(plan) {
			continue
		}
		planContext := plan.formatContext()
		for i := range plan.leaves {
			leaf := &plan.leaves[i]
			if row, ok := relationContexts[leaf.oid]; ok {
				key := splitKey{table: index, split: driver.Split{Relation: plan.getLeafKey(leaf)}}
				contexts[key] = sha256.Sum256(fmt.Appendf(nil, "%s %s %q", sessionContext, planContext, row))
			}
		}
	}
	return contexts, nil
}

// formatContext describes the plan's statement. Its fields are those of the current catalog, not the snapshot's.
func (p *scanPlan) formatContext() string {
	query := p.buildSelect(p.selectList, "")
	values, typeOIDs := query.encodeParams()
	return fmt.Sprintf("%q %#v %v %v %v %q", query.sql, values, typeOIDs, p.fields, p.formats, p.selection.AsText)
}
