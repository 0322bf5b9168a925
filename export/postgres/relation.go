package postgres

import (
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/export/internal/driver"
)

// The values of pg_class.relkind.
const (
	kindTable            = 'r'
	kindPartitioned      = 'p'
	kindView             = 'v'
	kindMaterializedView = 'm'
	kindForeign          = 'f'
)

// A relation is a row of pg_class, as the snapshot sees it.
type relation struct {
	oid string
	// name is the current one, not the snapshot's, because statements resolve names in the current catalog.
	name        driver.TableName
	kind        byte
	hasChildren bool
	// isGranted means SELECT on the whole relation, which system columns and LOCK need, and USAGE on its schema.
	isGranted      bool
	hasRowSecurity bool
	// isFileCurrent is false if the relation's file is newer than the snapshot.
	isFileCurrent bool
	// hasCustomStorage is set for an access method other than heap.
	hasCustomStorage    bool
	heapSize, toastSize int64
	// estimatedRows is -1 if there is no estimate.
	estimatedRows int64
	// partitionConstraint is set for a partition that was loaded as a member of a tree.
	partitionConstraint string
}

// relationColumns are selected from pg_class c. The size functions take locks. A
// join for the schema's name would take longer to plan than a small table takes to read.
const relationColumns = `c.oid, (pg_catalog.pg_identify_object(c.tableoid, c.oid, 0)).identity,
	c.relkind, c.relhassubclass,
	pg_catalog.has_table_privilege(c.oid, 'SELECT') AND pg_catalog.has_schema_privilege(c.relnamespace, 'USAGE'),
	pg_catalog.row_security_active(c.oid),
	c.relfilenode = 0::oid OR c.relfilenode = pg_catalog.pg_relation_filenode(c.oid),
	c.relam > ` + heapAccessMethod + `,
	pg_catalog.pg_relation_size(c.oid), pg_catalog.pg_relation_size(c.reltoastrelid), c.reltuples`

// heapAccessMethod is the OID of heap, the lowest of any access method. A relation without storage has 0.
const heapAccessMethod = "2::oid"

// parseRelation parses relationColumns, optionally followed by the partition constraint.
func parseRelation(row [][]byte) relation {
	r := relation{
		oid:              string(row[0]),
		name:             parseIdentity(string(row[1])),
		kind:             row[2][0],
		hasChildren:      parseBool(row[3]),
		isGranted:        parseBool(row[4]),
		hasRowSecurity:   parseBool(row[5]),
		isFileCurrent:    parseBool(row[6]),
		hasCustomStorage: parseBool(row[7]),
		heapSize:         parseInteger(row[8]),
		toastSize:        parseInteger(row[9]),
		estimatedRows:    parseInteger(row[10]),
	}
	if len(row) > 11 {
		r.partitionConstraint = string(row[11])
	}
	return r
}

// parseIdentity parses a name that the server has qualified and quoted. It is empty if the relation was dropped.
func parseIdentity(identity string) (name driver.TableName) {
	if components, _ := driver.SplitName(identity, `"`, driver.KeepCase); len(components) == 2 {
		name.Schema, name.Name = components[0], components[1]
	}
	return name
}

// hasPages reports whether the relation stores its rows itself.
func (r *relation) hasPages() bool { return r.kind == kindTable || r.kind == kindMaterializedView }

// isTree reports whether the relation's rows are also, or only, in other relations.
func (r *relation) isTree() bool { return r.kind == kindPartitioned || r.hasChildren }

// isLockable reports whether LOCK TABLE accepts the relation.
func (r *relation) isLockable() bool {
	return r.isGranted && (r.kind == kindTable || r.kind == kindPartitioned || r.kind == kindView)
}

func (r *relation) getSize() int64 { return r.heapSize + r.toastSize }

// hasOtherRelation reports whether a field comes from a relation other than the one
// with the given OID. A computed field, or one from a custom scan, comes from none.
func hasOtherRelation(fields []pgconn.FieldDescription, oid string) bool {
	for _, field := range fields {
		if field.TableOID != 0 {
			return isOtherRelation(field.TableOID, oid)
		}
	}
	return false
}

func isOtherRelation(fieldTableOID uint32, oid string) bool { return formatOID(fieldTableOID) != oid }

func formatOID(oid uint32) string { return strconv.FormatUint(uint64(oid), 10) }

func parseOID(oid string) uint32 { return uint32(parseInteger([]byte(oid))) }

// buildTreeQuery returns a WITH clause that defines tree(oid): the relations in $1
// and the descendants that a SELECT reads with them, except those in $2.
func buildTreeQuery(majorVersion int) string {
	return `WITH RECURSIVE tree(oid) AS (SELECT pg_catalog.unnest($1::oid[]) UNION
		SELECT c.oid FROM tree JOIN pg_catalog.pg_inherits i ON i.inhparent = tree.oid
		JOIN pg_catalog.pg_class c ON c.oid = i.inhrelid
		WHERE c.oid <> ALL ($2::oid[]) AND ` + buildChildCondition(majorVersion) + `) `
}

// buildChildCondition returns the condition on pg_inherits i and the child's
// pg_class c under which a SELECT on the parent reads the child.
func buildChildCondition(majorVersion int) string {
	condition := "NOT pg_catalog.pg_is_other_temp_schema(c.relnamespace)"
	if majorVersion >= 14 {
		condition += " AND NOT i.inhdetachpending"
	}
	return condition
}
