package cli

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/millrace/millrace/export/postgres"
)

const (
	defaultHoldTime = time.Hour
	// maxHoldTime is the limit of postgres.HoldSelection.
	maxHoldTime = 24 * 24 * time.Hour
)

var snapshotCommand = command{
	id: forSnapshot, name: "snapshot", argument: "source", argumentUsage: "[SOURCE]",
	summary: "Hold a PostgreSQL snapshot, for shards to export",
	description: `Lock PostgreSQL tables against TRUNCATE and ALTER, hold a snapshot of them, and
print a token for 'millrace export --snapshot TOKEN --shard I/N'. The shards
together have each row exactly once. All must start while this command runs.
It exits with code 0 when --hold has elapsed, or on a signal.`,
	example: `  exec 3< <(exec millrace snapshot --table orders --hold 30m); holder=$!
  read -r token <&3
  seq 0 7 | parallel millrace export --snapshot "$token" --shard {}/8 -o orders-{}.parquet
  kill $holder`,
	run: runSnapshot,
}

func runSnapshot(inv *invocation) error {
	o := &inv.options
	db, err := o.findDatabase()
	switch {
	case err != nil:
		return err
	case db.kind != postgresKind:
		return newUsageError("snapshot works only with PostgreSQL")
	case o.holdTime > maxHoldTime:
		return newUsageError("--hold must be at most 24d")
	case len(o.job.Tables) == 0 && !o.job.AllTables:
		return newUsageError("nothing is selected; specify --table or --all-tables")
	}
	_, err = runSupervised(supervision{isStream: true}, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, holdSnapshot(ctx, db.address, o)
	})
	return err
}

func holdSnapshot(ctx context.Context, url string, o *options) error {
	snapshot, err := postgres.HoldSelection(ctx, url, postgres.Selection{
		Tables: o.job.Tables, AllTables: o.job.AllTables, Schemas: o.job.Schemas, ExcludeTables: o.job.ExcludeTables,
	})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer snapshot.Close()
	if err := writeStdout(snapshot.Token() + "\n"); err != nil {
		return err
	}
	// A process that reads the token until EOF need not wait for this one to exit.
	if err := os.Stdout.Close(); err != nil {
		return newOutputError(err)
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(o.holdTime, defaultHoldTime))
	defer cancel()
	return snapshot.Wait(ctx)
}
