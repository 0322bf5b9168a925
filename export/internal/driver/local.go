package driver

import (
	"context"
	"slices"

	"github.com/millrace/millrace/export/internal/record"
)

// ValidateLocalRequest rejects the options that need a database, for a source whose
// rows the calling program supplies. sourceName is the subject of the message.
func ValidateLocalRequest(request *Request, sourceName string) error {
	var option string
	switch {
	case len(request.Tables) > 0:
		option = "Job.Tables"
	case request.AllTables:
		option = "Job.AllTables"
	case len(request.Queries) > 0 && request.Queries[0].Name == "":
		option = "Job.Query"
	case len(request.Queries) > 0:
		option = "Job.Queries"
	case request.TimeZone != "":
		option = "Job.TimeZone"
	case request.RowSecurity:
		return ErrNoRowSecurity
	default:
		return nil
	}
	return NewUsageError(option, "%s does not apply to %s, whose rows are already selected", option, sourceName)
}

// A LocalColumn is a selected column of such a source.
type LocalColumn struct {
	// Index is the column's position among all columns of the source.
	Index  int
	AsText bool
}

// SelectLocalColumns calls request.Select for one unnamed table with the given column names.
func SelectLocalColumns(request *Request, names []string) ([]LocalColumn, error) {
	selections, err := request.Select(make([]TableName, 1), func(int) ([]string, error) { return names, nil })
	if err != nil {
		return nil, err
	}
	selection := selections[0]
	if selection.Where != "" || selection.Cursor != nil {
		return nil, NewUsageError("Job.Where", "only a database can select rows by a condition or a cursor")
	}
	var columns []LocalColumn
	addColumn := func(index int) {
		columns = append(columns, LocalColumn{Index: index, AsText: slices.Contains(selection.AsText, names[index])})
	}
	if selection.Columns == nil {
		for i := range names {
			addColumn(i)
		}
	}
	// If several columns have one name, each occurrence selects the next of them.
	nextIndex := map[string]int{}
	for _, name := range selection.Columns {
		start := nextIndex[name]
		offset := slices.Index(names[start:], name)
		if offset < 0 {
			start, offset = 0, slices.Index(names, name)
		}
		if offset < 0 {
			return nil, NewUsageError("Job.Columns", "no column %q among %s", name, SummarizeNames(names))
		}
		addColumn(start + offset)
		nextIndex[name] = start + offset + 1
	}
	return columns, nil
}

// A LocalSession is the Session of such a source, which has one unnamed table.
type LocalSession struct {
	TablePlan *Plan
	// BuildSplit adds the rows of split to builder. Several readers may call it at once.
	BuildSplit func(ctx context.Context, split Split, builder *record.Builder) error
	// OnClose may be nil.
	OnClose func()
}

// GetTables implements Session.
func (s *LocalSession) GetTables() []TableName { return make([]TableName, 1) }

// GetSchemas implements Session.
func (s *LocalSession) GetSchemas() []string { return nil }

// GetSnapshot implements Session.
func (s *LocalSession) GetSnapshot() string { return "" }

// Plan implements Session.
func (s *LocalSession) Plan(context.Context, int) ([]*Plan, error) { return []*Plan{s.TablePlan}, nil }

// PrepareRead implements Session.
func (s *LocalSession) PrepareRead(context.Context, []int, int) (ReadFunc, error) {
	return func(ctx context.Context, _ int, queue Queue) error {
		for {
			scan, ok := queue.Claim()
			if !ok {
				return nil
			}
			err := BuildRows(queue, scan, len(s.TablePlan.Columns), func(builder *record.Builder) error {
				return s.BuildSplit(ctx, scan.Split, builder)
			})
			if err != nil {
				return err
			}
		}
	}, nil
}

// Close implements Session.
func (s *LocalSession) Close() {
	if s.OnClose != nil {
		s.OnClose()
	}
}
