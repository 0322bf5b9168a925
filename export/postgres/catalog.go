package postgres

import (
	"context"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/export/internal/driver"
)

const fromClass = ` FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace `

// listRelations lists the relations of all user schemas and of the schemas in $1,
// and those with the OIDs in $2. None of its functions takes a lock.
const listRelations = `SELECT c.oid, n.nspname, c.relname, c.relkind, c.relispartition,
	n.nspname !~ '^pg_|^information_schema$', n.nspname = ANY (pg_catalog.current_schemas(true)) AND
	pg_catalog.pg_table_is_visible(c.oid), pg_catalog.has_schema_privilege(n.oid, 'USAGE')` + fromClass + `
	WHERE c.relkind IN ('r', 'p', 'm', 'f', 'v') AND (n.nspname !~ '^pg_|^information_schema$' OR
	n.nspname = ANY ($1::text[]) AND c.relpersistence <> 't' OR c.oid = ANY ($2::oid[]))
	ORDER BY n.nspname, c.relname`

// listChildren is followed by the result of buildChildCondition.
const listChildren = `SELECT i.inhparent, c.oid FROM pg_catalog.pg_inherits i
	JOIN pg_catalog.pg_class c ON c.oid = i.inhrelid WHERE c.relkind IN ('r', 'p', 'f') AND `

const (
	// findHypertableCatalog does not fail if TimescaleDB is missing.
	findHypertableCatalog = "SELECT" + fromClass +
		"WHERE n.nspname = '_timescaledb_catalog' AND c.relname = 'hypertable'"
	listHypertables = "SELECT c.oid" + fromClass +
		"JOIN _timescaledb_catalog.hypertable h ON h.schema_name = n.nspname AND h.table_name = c.relname"
)

// A catalogRelation is a row of listRelations, with its position in the inheritance graph.
type catalogRelation struct {
	oid          string
	name         driver.TableName
	kind         byte
	isPartition  bool
	isUserSchema bool
	// isVisible is set if the relation's unqualified name resolves to it.
	isVisible         bool
	hasSchemaUsage    bool
	isHypertable      bool
	parents, children []*catalogRelation
}

// A relationSet is a set of a catalog's relations.
type relationSet = map[*catalogRelation]bool

// A catalog is the snapshot's relations, ordered by schema and name.
type catalog struct {
	relations []*catalogRelation
	byOID     map[string]*catalogRelation
	// hasHypertables is set if TimescaleDB's catalog exists.
	hasHypertables bool
}

// loadCatalog lists the relations of all user schemas, of the given schemas, and those with the given OIDs.
func loadCatalog(ctx context.Context, leader *connection, schemas, oids []string) (*catalog, error) {
	results, err := leader.run(ctx,
		newStatement(listRelations, formatTextArray(schemas), formatArray(oids)),
		newStatement(listChildren+buildChildCondition(leader.getMajorVersion())),
		newStatement(findHypertableCatalog))
	if err != nil {
		return nil, err
	}
	c := parseCatalog(results)
	if !c.hasHypertables {
		return c, nil
	}
	if results, err = leader.run(ctx, newStatement(listHypertables)); err != nil {
		return nil, err
	}
	for _, row := range results[0].Rows {
		if r := c.byOID[string(row[0])]; r != nil {
			r.isHypertable = true
		}
	}
	return c, nil
}

func parseCatalog(results []*pgconn.Result) *catalog {
	c := &catalog{byOID: map[string]*catalogRelation{}, hasHypertables: len(results[2].Rows) > 0}
	for _, row := range results[0].Rows {
		r := &catalogRelation{
			oid:            string(row[0]),
			name:           driver.TableName{Schema: string(row[1]), Name: string(row[2])},
			kind:           row[3][0],
			isPartition:    parseBool(row[4]),
			isUserSchema:   parseBool(row[5]),
			isVisible:      parseBool(row[6]),
			hasSchemaUsage: parseBool(row[7]),
		}
		c.relations, c.byOID[r.oid] = append(c.relations, r), r
	}
	for _, row := range results[1].Rows {
		parent, child := c.byOID[string(row[0])], c.byOID[string(row[1])]
		if parent != nil && child != nil {
			parent.children, child.parents = append(parent.children, child), append(child.parents, parent)
		}
	}
	return c
}

// findRelations returns the relations that match a name or a pattern. If
// isAnySchema is false, an unqualified one matches only along the search path.
func (c *catalog) findRelations(input string, isAnySchema bool) (matches []*catalogRelation, err error) {
	names := make([]driver.TableName, len(c.relations))
	for i, r := range c.relations {
		names[i] = r.name
	}
	isVisible := func(index int) bool { return isAnySchema || c.relations[index].isVisible }
	indexes, err := driver.FindTables(input, `"`, driver.FoldASCII, names, isVisible)
	for _, index := range indexes {
		matches = append(matches, c.relations[index])
	}
	return matches, err
}

func (r *catalogRelation) isTable() bool { return r.kind == kindTable || r.kind == kindPartitioned }

// isChunk reports whether r stores rows of a TimescaleDB hypertable.
func (r *catalogRelation) isChunk() bool {
	return slices.ContainsFunc(r.parents, func(parent *catalogRelation) bool { return parent.isHypertable })
}

// isCompressedChunk reports whether r is TimescaleDB's storage for compressed
// rows, which their hypertable returns decompressed.
func (r *catalogRelation) isCompressedChunk() bool {
	return r.name.Schema == "_timescaledb_internal" &&
		regexp.MustCompile(`^(_compressed_hypertable_\d+|compress_hyper_\d+_\d+_chunk)$`).MatchString(r.name.Name)
}

func (r *catalogRelation) hasAncestorIn(set relationSet) bool {
	return slices.ContainsFunc(r.parents, func(parent *catalogRelation) bool {
		return set[parent] || parent.hasAncestorIn(set)
	})
}

// listDescendants returns each descendant once, ordered by name.
func (r *catalogRelation) listDescendants() (descendants []*catalogRelation) {
	isListed := relationSet{}
	for pending := slices.Clone(r.children); len(pending) > 0; pending = pending[1:] {
		if next := pending[0]; !isListed[next] {
			isListed[next] = true
			descendants, pending = append(descendants, next), append(pending, next.children...)
		}
	}
	slices.SortFunc(descendants, func(a, b *catalogRelation) int { return compareNames(a.name, b.name) })
	return descendants
}

func compareNames(a, b driver.TableName) int {
	return slices.Compare([]string{a.Schema, a.Name}, []string{b.Schema, b.Name})
}

// newReference returns a reference to r that omits the descendants in omitted.
// Those that are also in excluded are not to be locked.
func (r *catalogRelation) newReference(omitted, excluded relationSet) tableReference {
	reference := tableReference{quotedName: quoteTable(r.name), expectedOID: r.oid, isChunk: r.isChunk()}
	var kept []*catalogRelation
	for _, descendant := range r.listDescendants() {
		if !omitted[descendant] && !excluded[descendant] {
			kept = append(kept, descendant)
			continue
		}
		if reference.omitted == nil {
			reference.omitted = map[string]driver.TableName{}
		}
		reference.omitted[descendant.oid] = descendant.name
		reference.hasExcludedDescendant = reference.hasExcludedDescendant || excluded[descendant]
	}
	// ONLY would also turn off TimescaleDB's decompression.
	if r.kind == kindTable && len(kept) == 0 && !r.isHypertable && !reference.isChunk {
		return tableReference{quotedName: reference.quotedName, expectedOID: r.oid, isOnly: true}
	}
	reference.keptDescendants = kept
	return reference
}
