package postgres

import "github.com/millrace/millrace/export/internal/driver"

// A filter that restricts a statement to the snapshot's relations silently drops
// rows if its assumption is wrong. So these checks are separate statements, which
// return no row or fail with one of these messages.
const (
	messageRenamed   = "the table or its schema was renamed after the snapshot was taken"
	messageAttached  = "a partition was attached after the snapshot was taken"
	messageRewritten = "a table was truncated, rewritten or replaced after the snapshot was taken"
)

var checkMessages = []string{messageRenamed, messageAttached, messageRewritten}

func newCheckError(message string) *driver.Error {
	return driver.NewSourceError(driver.CodeConcurrentChange, "%s", message).WithHint("run the export again")
}

// failIfAny returns a statement that fails with message if query has a row.
func failIfAny(message, query string, params ...driver.Param) statement {
	sql := "SELECT WHERE CASE WHEN EXISTS (" + query + ") THEN '" + message + "' ELSE 'f' END::boolean"
	return newStatement(sql, params...)
}

// checkName fails if the relation's name now resolves to another relation. No lock
// on a table prevents a rename of its schema. The receiver checks the OID in each
// result's fields, so this is for a result in which no field has one.
func checkName(r *relation) statement {
	return failIfAny(messageRenamed, "SELECT WHERE $1::regclass::oid <> $2::oid", quoteTable(r.name), r.oid)
}

// checkPartitions fails if t has a partition that is not among memberOIDs. A
// partition that is newer than the snapshot has no row that the snapshot sees.
func checkPartitions(t *table, memberOIDs []string) statement {
	const query = `SELECT FROM pg_catalog.pg_partition_tree($1::oid) p
		JOIN pg_catalog.pg_class c ON c.oid = p.relid WHERE c.oid <> ALL ($2::oid[])`
	return failIfAny(messageAttached, query, t.oid, formatArray(memberOIDs))
}

const selectLocked = `SELECT relation AS oid FROM pg_catalog.pg_locks
	WHERE pid = pg_catalog.pg_backend_pid() AND locktype = 'relation'`

// selectRewritten finds the locked relations whose file is newer than the
// snapshot, which would see no rows in it.
const selectRewritten = `SELECT oid FROM (` + selectLocked + `) locked LEFT JOIN pg_catalog.pg_class c USING (oid)
	WHERE c.relkind IN ('r', 'm') AND c.relfilenode NOT IN (0, pg_catalog.pg_relation_filenode(c.oid))`

// selectStale also finds the locked relations, other than indexes, that are newer than the snapshot.
const selectStale = selectRewritten + `
	OR c.oid IS NULL
	AND (pg_catalog.pg_identify_object('pg_catalog.pg_class'::regclass, locked.oid, 0)).type <> 'index'`

// selectStaleOrDetached follows buildTreeQuery. It also finds the relations that have left a tree since the snapshot.
const selectStaleOrDetached = selectStale + ` UNION ALL (SELECT oid FROM tree EXCEPT ` + selectLocked + `)`
