package cli

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/export"
)

var recoverCommand = command{
	id: forRecover, name: "recover", argument: "output", argumentUsage: "OUTPUT",
	summary: "Complete an interrupted commit, without the database",
	description: `Complete the commit of an export or a sync that was killed, or lost its store,
while it published its files. OUTPUT is the value of that command's -o. If no
commit is pending, nothing changes and the exit code is 0.`,
	example: `  millrace recover 'out/{table}.parquet'
  millrace recover s3://lake/shop`,
	run: runRecover,
}

func runRecover(inv *invocation) error {
	o := &inv.options
	if o.output == "" || o.output == "-" {
		return newUsageError("specify the output to recover, as it was specified with -o")
	}
	destination, err := newDestination(o.output, "")
	if err != nil {
		return err
	}
	s := supervision{timeout: o.timeout, commitOutput: o.output}
	result, err := runSupervised(s, func(ctx context.Context) (*export.Result, error) {
		return export.Recover(ctx, destination)
	})
	if err != nil {
		return err
	}
	if result == nil {
		inv.console.printSummary("no commit to "+o.output+" is pending", export.Result{})
		return nil
	}
	inv.report.setResult(*result)
	summary := fmt.Sprintf("committed %s to %s (%s)", formatRows(*result), o.output, formatFiles(*result))
	inv.console.printSummary(summary, *result)
	return nil
}
