package cli

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/export"
)

var syncCommand = command{
	id: forSync, name: "sync", argument: "source", argumentUsage: "[SOURCE] -o DIRECTORY",
	summary: "Keep files an exact copy of tables, and rewrite only what changed",
	description: `Make the files in DIRECTORY/TABLE/ hold exactly the table's rows, from one
snapshot, and rewrite only the files whose rows changed. The default format is
parquet. After a failure, the next run reuses the finished files.

By default sync sees inserts, updates and deletes. With --cursor it only appends
the new rows, without scanning the table, and sees no deletes.

` + commitHelp + "\n\n" + sourceHelp,
	example: `  millrace sync postgres://app@db/shop --all-tables -o lake
  millrace sync --table events --partition-by created_at:day -o s3://lake/shop
  millrace sync --table events --cursor updated_at --lookback 1h -o changes
  millrace sync --config feed.yaml --dry-run`,
	run: runSync,
}

type syncReport struct {
	DryRun  bool            `json:"dry_run"`
	Kept    fileCountReport `json:"kept"`
	Written fileCountReport `json:"written"`
	Resumed fileCountReport `json:"resumed"`
	Removed fileCountReport `json:"removed"`
}

type fileCountReport struct {
	Files int   `json:"files"`
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
}

func runSync(inv *invocation) error {
	o := &inv.options
	if o.output == "" || o.output == "-" {
		return newUsageError("sync needs an output directory; specify it with -o")
	}
	if lookback, isSet := o.findSetting("lookback"); isSet && len(o.sync.Cursors) == 0 {
		return newUsageError("%s needs --cursor", lookback.getLabel())
	}
	destination, err := newDestination(o.output, "")
	if err != nil {
		return err
	}
	// The name of a directory does not imply a format.
	if err := o.completeJob(".parquet"); err != nil {
		return err
	}
	inv.console.attach(&o.job, true)

	s := supervision{timeout: o.timeout, commitOutput: o.output}
	result, err := runSupervised(s, func(ctx context.Context) (export.SyncResult, error) {
		return o.job.Sync(ctx, destination, o.sync)
	})
	if err != nil {
		return err
	}
	inv.report.setResult(result.Result)
	inv.report.Sync = &syncReport{
		DryRun: o.sync.DryRun, Kept: fileCountReport(result.Kept), Written: fileCountReport(result.Written),
		Resumed: fileCountReport(result.Resumed), Removed: fileCountReport(result.Removed),
	}
	inv.console.printSummary(formatSyncSummary(result, o, inv.console.formatElapsedTime()), result.Result)
	return nil
}

func formatSyncSummary(result export.SyncResult, o *options, elapsedTime string) string {
	formatFileCount := func(count export.FileCount) string {
		return formatCount(count.Files, "file") + " (" + formatCount(count.Rows, "row") + ")"
	}
	kept, written := formatFileCount(result.Kept), formatFileCount(result.Written)
	removed := formatFileCount(result.Removed)
	if result.Resumed.Files > 0 {
		written += ", of which a failed run had staged " + formatFileCount(result.Resumed)
	}
	if o.sync.DryRun {
		return fmt.Sprintf("dry run for %s: would keep %s, write %s, remove %s", o.output, kept, written, removed)
	}
	return fmt.Sprintf("synced %s to %s in %s: kept %s, wrote %s, removed %s",
		formatRows(result.Result), o.output, elapsedTime, kept, written, removed)
}
