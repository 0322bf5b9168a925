package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/millrace/millrace/export"
)

var describeCommand = command{
	id: forDescribe, name: "describe", argument: "source", argumentUsage: "[SOURCE]",
	summary: "Show the columns, types and size of an export, without running it",
	description: `Show an export's columns, their types in the format, the estimated row count and
the scan method. Nothing is written: -o only selects the format.

` + sourceHelp,
	example: `  millrace describe postgres://app@db/shop --table orders --format parquet
  millrace describe app.db --all-tables --json`,
	run: runDescribe,
}

// A descriptionReport is the output of --json.
type descriptionReport struct {
	Format string             `json:"format"`
	Tables []tableDescription `json:"tables"`
}

type tableDescription struct {
	Schema        string         `json:"schema,omitempty"`
	Name          string         `json:"name"`
	EstimatedRows *int64         `json:"estimated_rows"`
	Method        string         `json:"method"`
	Columns       []columnReport `json:"columns"`
}

func runDescribe(inv *invocation) error {
	o := &inv.options
	if err := o.completeJob(o.output); err != nil {
		return err
	}
	inv.console.attach(&o.job, false)
	s := supervision{timeout: o.timeout, isStream: true}
	_, err := runSupervised(s, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, printDescriptions(ctx, o)
	})
	return err
}

func printDescriptions(ctx context.Context, o *options) error {
	tables, err := o.job.Describe(ctx)
	if err != nil {
		return err
	}
	if !o.isJSON {
		return writeStdout(formatDescriptions(tables, o.format.name))
	}
	report := descriptionReport{Format: o.format.name}
	for _, t := range tables {
		table := tableDescription{
			Schema: t.Name.Schema, Name: t.Name.Name,
			Method: formatMessage(t.Method), Columns: toColumnReports(t.Columns),
		}
		if t.EstimatedRows >= 0 {
			table.EstimatedRows = &t.EstimatedRows
		}
		report.Tables = append(report.Tables, table)
	}
	data, err := encodeJSON(report)
	if err != nil {
		return err
	}
	return writeStdout(string(data))
}

func formatDescriptions(tables []export.Description, formatName string) string {
	var text strings.Builder
	for i, t := range tables {
		if i > 0 {
			text.WriteString("\n")
		}
		rowCount := "row count unknown"
		if t.EstimatedRows >= 0 {
			rowCount = "about " + formatCount(t.EstimatedRows, "row")
		}
		name := replaceControlCharacters(cmp.Or(t.Name.String(), "query"))
		fmt.Fprintf(&text, "%s: %s\nread: %s\n\n", name, rowCount, formatMessage(t.Method))

		w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		fmt.Fprintf(w, "  COLUMN\tDATABASE\t%s\n", strings.ToUpper(formatName))
		for _, column := range t.Columns {
			databaseType := replaceControlCharacters(cmp.Or(column.DatabaseType, "-"))
			fmt.Fprintf(w, "  %s\t%s\t%s\n", replaceControlCharacters(column.Name), databaseType, column.FormatType)
		}
		_ = w.Flush() // a strings.Builder does not fail
	}
	return text.String()
}
