package cli

import (
	"strings"

	"github.com/millrace/millrace/export/postgres"
)

// completeJob sets the job's source, and its format, by default from the extensions of fileName.
func (o *options) completeJob(fileName string) error {
	db, err := o.findDatabase()
	if err != nil {
		return err
	}
	hasToken := o.snapshotToken != ""
	hasSelection := len(o.job.Tables) > 0 || o.job.AllTables || o.job.Query != "" || len(o.job.Queries) > 0
	switch {
	case hasToken != (o.shardCount > 0):
		return newUsageError("--snapshot and --shard require each other; for all rows, use --shard 0/1")
	case hasToken && db.kind != postgresKind:
		return newUsageError("--snapshot works only with PostgreSQL")
	case hasToken:
		// The shards may read the snapshot's configuration file, whose schemas the token has applied.
		if schema, _ := o.findSetting("schema"); schema.position != "" {
			o.job.Schemas = nil
		}
		o.job.Source = postgres.Shard(db.address, strings.TrimSpace(o.snapshotToken), o.shardIndex, o.shardCount)
	case !hasSelection:
		return newUsageError("nothing is selected; specify --table, --all-tables, --query or --query-file")
	default:
		o.job.Source = db.newSource()
	}
	return o.buildFormat(fileName)
}
