package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/files"
	"github.com/millrace/millrace/internal/stdio"
)

const commitHelp = `Files are staged, and then committed through a journal. A failure before the
journal is written leaves the previous files untouched. After that, the commit is
completed by this run, by 'millrace recover OUTPUT' or by the next run.`

var exportCommand = command{
	id: forExport, name: "export", argument: "source", argumentUsage: "[SOURCE]",
	summary: "Export tables or queries",
	description: `Export tables or queries from one snapshot. Exit code 0 means that the output is
complete. The default output is standard output; in a file name, {table} is the
table's name. The format is that of the output's extension, or else csv.

` + commitHelp + "\n\n" + sourceHelp,
	example: `  millrace export postgres://app@db/shop --table public.orders -o orders.csv
  millrace export app.db --query 'select * from todos where not done' --format jsonl | jq .
  millrace export app.db --table todos --template '{{.id}}: {{.title}}' -o todos.txt
  millrace export --table orders --where 'created_at >= $1' --param 2025-01-01 -o recent.xlsx
  millrace export mysql://app@db/shop --all-tables -o 'out/{table}.parquet'
  millrace export --table events --max-file-size 1GB -o s3://backups/events.jsonl.zst`,
	run: runExport,
}

func runExport(inv *invocation) error {
	o := &inv.options
	output := resolveStdout(cmp.Or(o.output, "-"))
	destination, err := newDestination(output, o.manifest)
	if err != nil {
		return err
	}
	if err := o.completeJob(output); err != nil {
		return err
	}
	isStream, isTerminal := inspectOutput(output)
	if isTerminal && o.isBinary {
		return newUsageError("binary output cannot be written to a terminal; specify a file with -o, or redirect it")
	}
	inv.console.attach(&o.job, !isTerminal)

	s := supervision{timeout: o.timeout, isStream: isStream, commitOutput: output}
	result, err := runSupervised(s, func(ctx context.Context) (export.Result, error) {
		return o.job.Run(ctx, destination)
	})
	if err != nil {
		return err
	}
	inv.report.setResult(result)
	if output == files.Stdout {
		output = "standard output"
	}
	inv.console.printSummary(fmt.Sprintf("exported %s to %s (%s, %s)",
		formatRows(result), output, formatFiles(result), inv.console.formatElapsedTime()), result)
	return nil
}

// formatRows returns text such as "9 rows of 2 tables".
func formatRows(result export.Result) string {
	if len(result.Tables) == 1 {
		return formatCount(result.Rows, "row")
	}
	return formatCount(result.Rows, "row") + " of " + formatCount(len(result.Tables), "table")
}

// formatFiles returns text such as "1.5 kB in 2 files".
func formatFiles(result export.Result) string {
	if len(result.Files) == 1 {
		return formatSize(result.Bytes)
	}
	return formatSize(result.Bytes) + " in " + formatCount(len(result.Files), "file")
}

// inspectOutput reports whether output is a pipe, socket or device, and whether it is a terminal.
func inspectOutput(output string) (isStream, isTerminal bool) {
	file := os.Stdout
	info, err := file.Stat()
	if output != files.Stdout {
		info, err = os.Stat(output)
	}
	if err != nil || !stdio.IsStream(info.Mode()) {
		return false, false
	}
	if info.Mode()&os.ModeCharDevice == 0 {
		return true, false
	}
	if output != files.Stdout {
		file, err = os.OpenFile(output, os.O_WRONLY, 0)
		if err != nil {
			return true, false
		}
		defer file.Close()
	}
	return true, term.IsTerminal(int(file.Fd()))
}
