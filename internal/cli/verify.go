package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/millrace/millrace/export"
)

var verifyCommand = command{
	id: forVerify, name: "verify", argument: "output", argumentUsage: "MANIFEST",
	summary: "Check files against their manifest, and optionally against the database",
	description: `Check the size and checksum of every file in a manifest, and find missing and
extra files. MANIFEST is a manifest file, or the -o of a sync or of a set. Each
difference is printed on a line, and the exit code is then 9.`,
	example: `  millrace verify lake
  millrace verify 'out/{table}.parquet'
  millrace verify s3://lake/shop --source postgres://app@db/shop`,
	run: runVerify,
}

type differencesReport struct {
	MissingFiles  []string `json:"missing_files"`
	ModifiedFiles []string `json:"modified_files"`
	ExtraFiles    []string `json:"extra_files"`
	ChangedTables []string `json:"changed_tables"`
}

func runVerify(inv *invocation) error {
	o := &inv.options
	if o.output == "" || o.output == "-" {
		return newUsageError("specify the manifest, or the output of a sync or of a set")
	}
	location, err := newDestination(o.output, "")
	if err != nil {
		return err
	}
	inv.console.attach(&o.job, false)
	verifyOptions := export.VerifyOptions{
		MaskKey: o.job.MaskKey, Jobs: o.job.Jobs, Notice: o.job.Notice, Logger: o.job.Logger,
	}
	if o.source != nil {
		db, err := o.findDatabase()
		if err != nil {
			return err
		}
		verifyOptions.Source = db.newSource()
	}

	s := supervision{timeout: o.timeout}
	result, err := runSupervised(s, func(ctx context.Context) (export.VerifyResult, error) {
		return export.Verify(ctx, location, verifyOptions)
	})
	if err != nil {
		return err
	}
	differences := &differencesReport{
		MissingFiles: result.MissingFiles, ModifiedFiles: result.ModifiedFiles, ExtraFiles: result.ExtraFiles,
	}
	for _, table := range result.ChangedTables {
		differences.ChangedTables = append(differences.ChangedTables, cmp.Or(table.String(), "query"))
	}
	inv.report.setResult(result.Result)
	inv.report.Differences = differences
	if !result.IsEqual() {
		return differences.printLines(resolveStdout(o.report) == resolveStdout("-"))
	}
	reference := "the manifest"
	if o.source != nil {
		reference += " and the source"
	}
	inv.console.printSummary(fmt.Sprintf("verified %s in %s against %s",
		formatRows(result.Result), formatCount(len(result.Files), "file"), reference), result.Result)
	return nil
}

// printLines lists the differences, unless the report takes standard output, and returns errDifferent.
func (d *differencesReport) printLines(isStdoutTaken bool) error {
	var lines []string
	addLines := func(label string, names []string) {
		for _, name := range names {
			lines = append(lines, label+": "+replaceControlCharacters(name)+"\n")
		}
	}
	addLines("missing file", d.MissingFiles)
	addLines("modified file", d.ModifiedFiles)
	addLines("extra file", d.ExtraFiles)
	addLines("changed table", d.ChangedTables)
	if !isStdoutTaken {
		if err := writeStdout(strings.Join(lines, "")); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: %s", errDifferent, formatCount(len(lines), "difference"))
}
