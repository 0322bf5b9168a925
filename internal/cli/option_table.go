package cli

import (
	"strconv"
	"time"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/parquet"
)

var optionGroups = []optionGroup{
	{title: "Selection", options: selectionOptions},
	{title: "Output", options: outputOptions},
	{title: "Sync", options: syncOptions},
	{title: "Format", options: generalFormatOptions},
	{title: "CSV", options: csvOptions},
	{title: "Templates", options: templateOptions},
	{title: "Execution", options: executionOptions},
}

var selectionOptions = []*option{{
	name: "source", valueName: "SOURCE", commands: forVerify, kind: sourceValue, allowsEmpty: true,
	usage:  "also read this database again, and list the tables that differ",
	fields: "VerifyOptions.Source",
	set:    storeValue(parseOptionalString, func(o *options) **string { return &o.source }),
}, {
	name: "table", shorthand: "t", valueName: "NAME", commands: forJobs | forSnapshot, isRepeatable: true,
	usage:  "a table or view, named as in SQL, or a pattern such as 'log_*'; repeatable",
	fields: "Job.Tables", exclusiveGroup: "tables",
	set: appendString(func(o *options) *[]string { return &o.job.Tables }),
}, {
	name: "all-tables", commands: forJobs | forSnapshot,
	usage:  "every user table, from one snapshot",
	fields: "Job.AllTables", exclusiveGroup: "tables",
	set: storeBool(func(o *options) *bool { return &o.job.AllTables }),
}, {
	name: "schema", valueName: "NAME", commands: forJobs | forSnapshot, isRepeatable: true,
	usage:  "restrict --all-tables to a schema; repeatable",
	fields: "Job.Schemas",
	set:    appendString(func(o *options) *[]string { return &o.job.Schemas }),
}, {
	name: "exclude-table", valueName: "PATTERN", commands: forJobs | forSnapshot, isRepeatable: true,
	usage:  "omit the tables that match; repeatable",
	fields: "Job.ExcludeTables", isCumulative: true,
	set: appendString(func(o *options) *[]string { return &o.job.ExcludeTables }),
}, {
	name: "row-security", commands: forJobs,
	usage:  "accept tables in which PostgreSQL's row security hides rows",
	fields: "Job.RowSecurity",
	set:    storeBool(func(o *options) *bool { return &o.job.RowSecurity }),
}, {
	name: "columns", valueName: "A,B", commands: forJobs, isRepeatable: true,
	usage:  "only these columns of the table",
	fields: "Job.Columns",
	set:    appendNames(func(o *options) *[]string { return &o.job.Columns }),
}, {
	name: "exclude-column", valueName: "COLUMNS", commands: forJobs, kind: columnsValue, isRepeatable: true,
	usage:  "omit columns, each [TABLE.]COLUMN",
	fields: "Job.ExcludeColumns", isCumulative: true,
	set: appendNames(func(o *options) *[]string { return &o.job.ExcludeColumns }),
}, {
	name: "mask", valueName: "COLUMNS=MASK", commands: forJobs, kind: columnsValue, isRepeatable: true,
	usage:  "replace values with null, or with a hash whose key is " + maskKeyVariable,
	fields: "Job.Masks", isCumulative: true,
	set: addMasks,
}, {
	name: "where", valueName: "SQL", commands: forJobs, kind: sqlValue,
	usage:  "only the table's rows that satisfy a condition",
	fields: "Job.Where",
	set:    storeString(func(o *options) *string { return &o.job.Where }),
}, {
	name: "query", valueName: "SQL", commands: forJobs, kind: sqlValue,
	usage:  "a statement that returns rows; it runs read-only",
	fields: "Job.Query", exclusiveGroup: "tables",
	set: storeString(func(o *options) *string { return &o.job.Query }),
}, {
	name: "query-file", valueName: "FILE", commands: forJobs, kind: pathValue,
	usage: "read --query from a file, or - for standard input", exclusiveGroup: "tables",
	set: storeValue(readQuery, func(o *options) *string { return &o.job.Query }),
}, {
	name: "named-query", valueName: "NAME=SQL", commands: forJobs, kind: sqlValue, isRepeatable: true,
	usage:  "a query to export like a table of that name; repeatable",
	fields: "Job.Queries",
	set:    addNamedQuery,
}, {
	name: "param", valueName: "VALUE", commands: forJobs, kind: literalValue, isRepeatable: true, allowsEmpty: true,
	usage:  "bind the next placeholder, $1 or ?; repeatable",
	fields: "Job.Params Job.Args",
	set:    appendString(func(o *options) *[]string { return &o.job.Params }),
}, {
	name: "timezone", valueName: "ZONE", commands: forJobs,
	usage:  "the session's time zone (default: unchanged)",
	fields: "Job.TimeZone",
	set:    storeString(func(o *options) *string { return &o.job.TimeZone }),
}, {
	name: "snapshot", valueName: "TOKEN", commands: forExport | forDescribe,
	usage: "read the snapshot that 'millrace snapshot' holds",
	set:   storeString(func(o *options) *string { return &o.snapshotToken }),
}, {
	name: "shard", valueName: "I/N", commands: forExport | forDescribe,
	usage: "shard I of N of the snapshot, counted from 0",
	set:   setShard,
}}

var outputOptions = []*option{{
	name: "output", shorthand: "o", valueName: "PATH", commands: forJobs, kind: pathValue,
	usage:  "a path, or a URL that starts with " + joinWords(listStorePrefixes(), "or"),
	fields: "Path.Name Object.URL Blob.URL",
	set:    storeString(func(o *options) *string { return &o.output }),
}, {
	name: "partition-by", valueName: "COLUMNS", commands: forJobs, kind: columnsValue, isRepeatable: true,
	usage:  "write Hive partition directories; a date or timestamp may have :year, :month or :day",
	fields: "Job.PartitionBy",
	set:    appendNames(func(o *options) *[]string { return &o.job.PartitionBy }),
}, {
	name: "max-rows", valueName: "N", commands: forWriters,
	usage:  "split into numbered files of at most N rows",
	fields: "Job.MaxRows",
	set:    storeValue(parseRowCount, func(o *options) *int64 { return &o.job.MaxRows }),
}, {
	name: "max-file-size", valueName: "SIZE", commands: forWriters,
	usage:  "split into numbered files of at most this size, such as 500MB",
	fields: "Job.MaxFileSize",
	set:    storeValue(parseSize, func(o *options) *int64 { return &o.job.MaxFileSize }),
}, {
	name: "manifest", valueName: "FILE", commands: forExport, kind: pathValue,
	usage:  "also write a JSON list of the files, with checksums",
	fields: "Path.Manifest Object.Manifest Blob.Manifest",
	set:    storeString(func(o *options) *string { return &o.manifest }),
}, {
	name: "prune", commands: forWriters,
	usage:  "with --all-tables, delete the files of tables that no longer exist",
	fields: "Job.Prune",
	set:    storeBool(func(o *options) *bool { return &o.job.Prune }),
}, {
	name: "on-schema-change", valueName: "POLICY", commands: forWriters, choices: []string{"report", "fail"},
	usage:  "report or fail if columns changed (default: fail only if a masked table gains a column)",
	fields: "Job.OnSchemaChange",
	set:    storeString(func(o *options) *string { return (*string)(&o.job.OnSchemaChange) }),
}, {
	name: "fail-on-empty", commands: forWriters,
	usage:  "fail, and keep the previous output, if there are no rows",
	fields: "Job.FailOnEmpty",
	set:    storeBool(func(o *options) *bool { return &o.job.FailOnEmpty }),
}, {
	name: "json", commands: forDescribe,
	usage: "print the description as JSON",
	set:   storeBool(func(o *options) *bool { return &o.isJSON }),
}}

var syncOptions = []*option{{
	name: "split-size", valueName: "SIZE", commands: forSync,
	usage: "how much of a table's storage one file covers (default: " +
		strconv.Itoa(export.DefaultSplitSize>>20) + "MiB)",
	fields: "SyncOptions.SplitSize",
	set:    storeValue(parseSize, func(o *options) *int64 { return &o.sync.SplitSize }),
}, {
	name: "dry-run", commands: forSync,
	usage:  "report what would be kept, written and removed, and change nothing",
	fields: "SyncOptions.DryRun",
	set:    storeBool(func(o *options) *bool { return &o.sync.DryRun }),
}, {
	name: "cursor", valueName: "COLUMNS", commands: forSync, kind: columnsValue, isRepeatable: true,
	usage:  "append only the rows that are new by this indexed column; sees no deletes",
	fields: "SyncOptions.Cursors",
	set:    appendNames(func(o *options) *[]string { return &o.sync.Cursors }),
}, {
	name: "lookback", valueName: "TIME|N", commands: forSync, isRepeatable: true,
	usage:  "how far below the highest cursor to find late commits (default: 10m, or 10000 for a number)",
	fields: "SyncOptions.Lookback SyncOptions.LookbackCount",
	set:    setLookback,
}, {
	name: "retain", valueName: "TIME", commands: forSync,
	usage:  "with --format delta, how long unreferenced files are kept (default: 7d)",
	fields: "Format.Retain",
	set:    storeValue(parseRetention, func(o *options) *time.Duration { return &o.format.retention }),
}}

var generalFormatOptions = []*option{{
	name: "format", shorthand: "f", valueName: "NAME", commands: forJobs, choices: listFormatNames(),
	usage:  joinWords(listFormatNames(), "or"),
	fields: "Job.Format Compressed.Format",
	set:    storeString(func(o *options) *string { return &o.format.name }),
}, {
	name: "as-text", valueName: "COLUMNS", commands: forJobs, kind: columnsValue, isRepeatable: true,
	usage:  "export columns as text, each [TABLE.]COLUMN",
	fields: "Job.AsText",
	set:    appendNames(func(o *options) *[]string { return &o.job.AsText }),
}, {
	name: "no-header", commands: forJobs,
	usage:  "omit the row of column names",
	fields: "CSV.NoHeader TSV.NoHeader",
	set:    storeBool(func(o *options) *bool { return &o.format.csv.NoHeader }),
}, {
	name: "delimiter", valueName: "CHAR", commands: forJobs,
	usage:  `the field delimiter; \t is a tab`,
	fields: "CSV.Delimiter TSV.Delimiter",
	set:    storeValue(parseCharacter, func(o *options) *byte { return &o.format.csv.Delimiter }),
}, {
	name: "null", valueName: "TEXT", commands: forJobs, allowsEmpty: true,
	usage:  `the text for NULL (default: empty; \N in tsv)`,
	fields: "CSV.Null TSV.Null Template.Null",
	set:    storeValue(parseOptionalString, func(o *options) **string { return &o.format.null }),
}, {
	name: "binary", valueName: "NAME", commands: forJobs, choices: []string{"hex", "base64"},
	usage:  "write binary values as hex or base64 (default: hex)",
	fields: "CSV.Binary TSV.Binary Template.Binary JSON.Binary JSONLines.Binary Format.Binary",
	set: storeChoice(map[string]export.Binary{"hex": export.Hex, "base64": export.Base64},
		func(o *options) *export.Binary { return &o.format.binary }),
}, {
	name: "compress", valueName: "NAME", commands: forJobs, choices: []string{"gzip", "zstd", "snappy", "none"},
	usage:  "gzip, zstd, snappy or none (default: by the extension; snappy in parquet)",
	fields: "Compressed.Codec Format.Compression",
	set:    storeString(func(o *options) *string { return &o.format.codec }),
}, {
	name: "compress-level", valueName: "NAME", commands: forJobs,
	choices: []string{"fastest", "balanced", "better", "best"},
	usage:   "fastest, balanced, better or best (default: fastest; balanced in parquet)",
	fields:  "Compressed.Level Format.Level",
	set: storeChoice(map[string]compress.Level{
		"fastest": compress.Fastest, "balanced": compress.Balanced, "better": compress.Better, "best": compress.Best,
	}, func(o *options) *compress.Level { return &o.format.level }),
}, {
	name: "compat", valueName: "NAME", commands: forJobs, choices: []string{"spark", "none"},
	usage:  "spark: use only Parquet types that Spark, pandas and Polars all read",
	fields: "Format.Compat",
	set: storeChoice(map[string]parquet.Compat{"spark": parquet.CompatSpark, "none": parquet.CompatNone},
		func(o *options) *parquet.Compat { return &o.format.compat }),
}}

var csvOptions = []*option{{
	name: "excel", commands: forJobs,
	usage:  "for a spreadsheet: write a byte order mark, and escape formulas",
	fields: "CSV.Excel",
	set:    storeBool(func(o *options) *bool { return &o.format.csv.Excel }),
}, {
	name: "quote", valueName: "NAME", commands: forJobs, choices: []string{"minimal", "all", "non-numeric"},
	usage:  "the fields to quote: minimal, all or non-numeric (default: minimal)",
	fields: "CSV.Quote",
	set: storeChoice(map[string]export.Quoting{
		"minimal": export.QuoteMinimal, "all": export.QuoteAll, "non-numeric": export.QuoteNonNumeric,
	}, func(o *options) *export.Quoting { return &o.format.csv.Quote }),
}, {
	name: "line-ending", valueName: "NAME", commands: forJobs, choices: []string{"lf", "crlf"},
	usage:  "lf or crlf (default: lf)",
	fields: "CSV.CRLF",
	set:    storeChoice(map[string]bool{"crlf": true}, func(o *options) *bool { return &o.format.csv.CRLF }),
}, {
	name: "boolean", valueName: "TRUE,FALSE", commands: forJobs,
	usage:  "the texts of boolean values (default: t,f)",
	fields: "CSV.True CSV.False",
	set:    setBooleanTexts,
}, {
	name: "decimal-separator", valueName: "CHAR", commands: forJobs,
	usage:  "the decimal separator of numbers (default: .)",
	fields: "CSV.DecimalSeparator",
	set:    storeValue(parseCharacter, func(o *options) *byte { return &o.format.csv.DecimalSeparator }),
}, {
	name: "date-format", valueName: "PATTERN", commands: forJobs,
	usage:  "a strftime pattern for dates, such as %d.%m.%Y, or iso8601",
	fields: "CSV.DateFormat",
	set:    storeString(func(o *options) *string { return &o.format.csv.DateFormat }),
}, {
	name: "timestamp-format", valueName: "PATTERN", commands: forJobs,
	usage:  "a strftime pattern for timestamps, or iso8601",
	fields: "CSV.TimestampFormat",
	set:    storeString(func(o *options) *string { return &o.format.csv.TimestampFormat }),
}, {
	name: "bom", commands: forJobs,
	usage:  "start each file with a byte order mark",
	fields: "CSV.BOM",
	set:    storeBool(func(o *options) *bool { return &o.format.csv.BOM }),
}, {
	name: "encoding", valueName: "NAME", commands: forJobs,
	usage:  "the character encoding, such as windows-1252 (default: utf-8)",
	fields: "CSV.Encoding",
	set:    storeString(func(o *options) *string { return &o.format.csv.Encoding }),
}}

var templateOptions = []*option{{
	name: "template", valueName: "TEXT", commands: forJobs, kind: templateValue,
	usage:  "a Go template for each row, such as '{{.id}}: {{.title}}'",
	fields: "Template.Row",
	set:    storeString(func(o *options) *string { return &o.format.template.Row }),
}, {
	name: "template-file", valueName: "FILE", commands: forJobs, kind: pathValue,
	usage: "read --template from a file, or - for standard input",
	set:   storeValue(readTemplate, func(o *options) *string { return &o.format.template.Row }),
}, {
	name: "template-header", valueName: "TEXT", commands: forJobs, kind: templateValue,
	usage:  "a template that starts each file",
	fields: "Template.Header",
	set:    storeString(func(o *options) *string { return &o.format.template.Header }),
}, {
	name: "template-header-file", valueName: "FILE", commands: forJobs, kind: pathValue,
	usage: "read --template-header from a file",
	set:   storeValue(readTemplate, func(o *options) *string { return &o.format.template.Header }),
}, {
	name: "template-footer", valueName: "TEXT", commands: forJobs, kind: templateValue,
	usage:  "a template that ends each file, also in csv",
	fields: "Template.Footer CSV.Footer",
	set:    storeString(func(o *options) *string { return &o.format.template.Footer }),
}, {
	name: "template-footer-file", valueName: "FILE", commands: forJobs, kind: pathValue,
	usage: "read --template-footer from a file",
	set:   storeValue(readTemplate, func(o *options) *string { return &o.format.template.Footer }),
}}

var executionOptions = []*option{{
	name: "config", valueName: "FILE", commands: forJobs | forSnapshot, kind: pathValue,
	usage: "a YAML file whose keys are the long flag names; flags override it",
	set:   func(*options, string) error { return nil }, // options.load has read it
}, {
	name: "jobs", shorthand: "j", valueName: "N", commands: forJobs | forVerify,
	usage:  "the maximum number of concurrent connections (default: the cores, at most 4)",
	fields: "Job.Jobs VerifyOptions.Jobs",
	set:    storeValue(newRangeParser(1, export.MaxJobs), func(o *options) *int { return &o.job.Jobs }),
}, {
	name: "split-by", valueName: "COLUMN", commands: forJobs, kind: columnsValue,
	usage:  "read a view or query in parallel, by ranges of this column",
	fields: "Job.SplitBy",
	set:    storeValue(parseSingleName, func(o *options) *string { return &o.job.SplitBy }),
}, {
	name: "no-read-lock", commands: forJobs,
	usage:  "never take the brief lock that lets MySQL connections share a snapshot",
	fields: "Job.NoReadLock",
	set:    storeBool(func(o *options) *bool { return &o.job.NoReadLock }),
}, {
	name: "retries", valueName: "N", commands: forWriters,
	usage:  "retry a transient failure up to N times, with backoff (default: 0)",
	fields: "Job.Retries",
	set:    storeValue(newRangeParser(0, 1000), func(o *options) *int { return &o.job.Retries }),
}, {
	name: "max-rate", valueName: "SIZE", commands: forWriters,
	usage:  "the maximum bytes per second to read from the database, such as 50MB",
	fields: "Job.MaxRate",
	set:    storeValue(parseRate, func(o *options) *int64 { return &o.job.MaxRate }),
}, {
	name: "timeout", valueName: "TIME", commands: forJobs | forVerify | forRecover,
	usage: "cancel the command after this duration, such as 90s or 2h",
	set:   storeValue(parsePositiveDuration, func(o *options) *time.Duration { return &o.timeout }),
}, {
	name: "hold", valueName: "TIME", commands: forSnapshot,
	usage: "release the snapshot after this duration (default: 1h)",
	set:   storeValue(parsePositiveDuration, func(o *options) *time.Duration { return &o.holdTime }),
}, {
	name: "report", valueName: "FILE", commands: forWriters | forVerify | forRecover, kind: pathValue,
	usage: "write the outcome as JSON, also after a failure",
	set:   storeString(func(o *options) *string { return &o.report }),
}, {
	name: "quiet", shorthand: "q", commands: forWriters | forVerify | forRecover,
	usage: "log only errors", exclusiveGroup: "verbosity",
	set: storeBool(func(o *options) *bool { return &o.isQuiet }),
}, {
	name: "verbose", commands: forJobs | forVerify,
	usage:  "log scan plans, retries, published files and progress",
	fields: "Job.Logger", exclusiveGroup: "verbosity",
	set: storeBool(func(o *options) *bool { return &o.isVerbose }),
}, {
	name: "log-format", valueName: "NAME", commands: forJobs | forVerify | forRecover,
	choices: []string{"text", "json"},
	usage:   "the format of standard error: text or json (default: text)",
	set:     storeString(func(o *options) *string { return &o.logFormat }),
}}
