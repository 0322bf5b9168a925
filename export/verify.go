package export

import (
	"context"
	"errors"
	"log/slog"
	"path"

	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pipeline"
	"github.com/millrace/millrace/export/internal/record"
)

// VerifyOptions are the options of [Verify].
type VerifyOptions struct {
	// Source, if set, is read again with the options in the manifest, and compared with it.
	Source Source
	// The rest are as in [Job].
	MaskKey []byte
	Jobs    int
	Notice  func(string)
	Logger  *slog.Logger
}

// VerifyResult lists the differences that [Verify] found.
type VerifyResult struct {
	// Result is what the manifest records.
	Result
	// MissingFiles and ModifiedFiles are in the manifest. ExtraFiles are not, but match the output's name.
	MissingFiles, ModifiedFiles, ExtraFiles []string
	// ChangedTables now have other rows or columns, or exist only in the source or only in the manifest.
	ChangedTables []TableName
}

// IsEqual reports whether no difference was found.
func (r VerifyResult) IsEqual() bool {
	return len(r.MissingFiles)+len(r.ModifiedFiles)+len(r.ExtraFiles)+len(r.ChangedTables) == 0
}

// Verify checks the size and checksum of every file in a manifest. location names
// the manifest, or is the destination of a sync or of a set. A difference is not an error.
func Verify(ctx context.Context, location Destination, options VerifyOptions) (result VerifyResult, err error) {
	target, err := newJob(Job{Notice: options.Notice, Logger: options.Logger}).openTarget(ctx, location, false)
	if err != nil {
		return result, err
	}
	defer target.Store.Close()
	manifest, name, err := dataset.ReadManifest(ctx, target)
	if err != nil {
		return result, classifyOrCause(ctx, ErrDestination, err)
	}
	report, err := dataset.VerifyFiles(ctx, target, manifest, name)
	if err != nil {
		return result, classifyOrCause(ctx, ErrDestination, err)
	}
	directory, _ := path.Split(name)
	result.Result = newResult(manifest, target.URLPrefix+directory)
	result.MissingFiles, result.ModifiedFiles, result.ExtraFiles = report.Missing, report.Modified, report.Extra
	if options.Source != nil {
		result.ChangedTables, err = findChangedTables(ctx, manifest, options)
	}
	return result, err
}

func findChangedTables(ctx context.Context, manifest *dataset.Manifest, options VerifyOptions) ([]TableName, error) {
	j, err := restoreJob(manifest, options)
	if err != nil {
		return nil, err
	}
	var changed []TableName
	isFound := map[TableName]bool{}
	err = j.withSession(ctx, driver.Request{}, func(ctx context.Context, s *session) error {
		s.setPreviousTables(manifest.Tables)
		recorded := s.previous
		s.previous = nil
		return s.forEachPlan(ctx, func(tables []*table) error {
			var toRead []*table
			for _, t := range tables {
				name := dataset.ToRecordedName(t.name)
				isFound[name] = true
				switch entry := recorded[name]; {
				case entry == nil || len(compareColumns(entry, t).descriptions) > 0:
					changed = append(changed, t.name)
				case entry.ContentHash == "":
					s.notify("table " + t.name.String() + " is synced by cursor, so it is not compared with the source")
				default:
					toRead = append(toRead, t)
				}
			}
			return s.hashTables(ctx, toRead, func(t *table, hash record.ContentHash) {
				if hash.String() != recorded[dataset.ToRecordedName(t.name)].ContentHash {
					changed = append(changed, t.name)
				}
			})
		})
	})
	for _, entry := range manifest.Tables {
		if !isFound[entry.GetName()] && !entry.IsRetained {
			changed = append(changed, entry.GetName())
		}
	}
	if err != nil {
		return nil, err
	}
	return changed, nil
}

func (s *session) hashTables(ctx context.Context, tables []*table, report func(*table, record.ContentHash)) error {
	for _, group := range groupTables(tables) {
		var hash record.ContentHash
		err := s.readTables(ctx, group, func(source pipeline.Source) error {
			return pipeline.Drain(source, func(item pipeline.Item) error {
				hash.AddBatch(item.Batch)
				if item.IsEnd() {
					report(group[item.Input], hash)
					hash.Reset()
				}
				return nil
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// recordSelection returns the manifest's record of the options that choose the job's rows.
func (j *job) recordSelection() *dataset.Selection {
	toFilter := func(name string, filter driver.Selection) dataset.Filter {
		params := dataset.EncodeParams(filter.Params)
		return dataset.Filter{Name: name, Columns: filter.Columns, SQL: filter.Where, Params: params}
	}
	selection := &dataset.Selection{
		Tables: j.Tables, AllTables: j.AllTables, Schemas: j.Schemas, ExcludeTables: j.ExcludeTables,
		RowSecurity: j.RowSecurity, Filter: toFilter("", j.filter),
		ExcludeColumns: j.ExcludeColumns, AsText: j.AsText, Masks: map[string]string{},
	}
	for _, query := range j.queries {
		selection.Queries = append(selection.Queries,
			toFilter(query.Name, driver.Selection{Where: query.SQL, Params: query.Params}))
	}
	for i, rule := range j.Rules {
		selection.Rules = append(selection.Rules, toFilter(rule.Table, j.ruleFilters[i]))
	}
	for column, mask := range j.Masks {
		selection.Masks[column] = string(mask)
	}
	selection.SetRequirements(j.Format.GetRequirements())
	return selection
}

// restoreJob is the inverse of recordSelection.
func restoreJob(manifest *dataset.Manifest, options VerifyOptions) (*job, error) {
	selection := manifest.Selection
	if selection == nil {
		return nil, driver.NewUsageError("VerifyOptions.Source",
			"the manifest does not record its selection, so it cannot be compared with VerifyOptions.Source").
			WithHint("export again with this version of millrace")
	}
	var decodeErr error
	toArgs := func(filter dataset.Filter) (args []any) {
		for _, param := range filter.Params {
			arg, err := param.Decode()
			args, decodeErr = append(args, arg), errors.Join(decodeErr, err)
		}
		return args
	}
	restored := Job{
		Source: options.Source, MaskKey: options.MaskKey, Jobs: options.Jobs,
		Notice: options.Notice, Logger: options.Logger,
		Tables: selection.Tables, AllTables: selection.AllTables, Schemas: selection.Schemas,
		ExcludeTables: selection.ExcludeTables, RowSecurity: selection.RowSecurity,
		Columns: selection.Filter.Columns, Where: selection.Filter.SQL, Args: toArgs(selection.Filter),
		ExcludeColumns: selection.ExcludeColumns, AsText: selection.AsText, Masks: map[string]Mask{},
		TimeZone: manifest.TimeZone, Format: recordedFormat{requirements: selection.GetRequirements()},
	}
	for _, query := range selection.Queries {
		if query.Name == "" {
			restored.Query, restored.Args = query.SQL, toArgs(query)
		} else {
			restored.Queries = append(
				restored.Queries,
				NamedQuery{Name: query.Name, SQL: query.SQL, Args: toArgs(query)},
			)
		}
	}
	for _, rule := range selection.Rules {
		restored.Rules = append(restored.Rules,
			TableRule{Table: rule.Name, Columns: rule.Columns, Where: rule.SQL, Args: toArgs(rule)})
	}
	for column, mask := range selection.Masks {
		restored.Masks[column] = Mask(mask)
	}
	if decodeErr != nil {
		return nil, driver.NewDestinationError(CodeCorrupt, "the manifest has an invalid parameter: %w", decodeErr)
	}
	return validateJob(restored)
}

// A recordedFormat makes a source deliver the cells that a manifest's hashes cover. It is never bound.
type recordedFormat struct {
	Format
	requirements driver.Requirements
}

func (recordedFormat) Validate() error                        { return nil }
func (f recordedFormat) GetRequirements() driver.Requirements { return f.requirements }
