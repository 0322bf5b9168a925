package export

import (
	"cmp"
	"slices"
	"time"

	"github.com/millrace/millrace/export/internal/cursor"
	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// getCursorBound returns the condition that skips a table's exported rows. column is "" if it has no cursor.
func (r *syncRun) getCursorBound(name TableName, column string) (*driver.CursorBound, error) {
	previous := r.committed[dataset.ToRecordedName(name)]
	if previous == nil {
		return nil, nil
	}
	previousColumn := ""
	if previous.Cursor != nil {
		previousColumn = previous.Cursor.Column
	}
	if previousColumn != column {
		return nil, driver.NewUsageError("SyncOptions.Cursors", "SyncOptions.Cursors gives the cursor %q, "+
			"but the output was synced with %q", column, previousColumn).WithHint("use another output directory")
	}
	return previous.Cursor.GetBound(), nil
}

// planCursor keeps the table's earlier files, and adds one split for the new rows.
func (r *syncRun) planCursor(t *syncTable) (err error) {
	if entry := r.previous[t.state.GetName()]; entry != nil {
		if entry.Query != t.rules.Query || entry.Where != t.rules.Where || !slices.Equal(entry.Params, t.rules.Params) {
			return driver.NewUsageError("Job.Where", "the query or condition of a table with a cursor has changed, "+
				"so older rows that now match would be missed").WithHint("use another output directory")
		}
	}
	if err := r.checkJSONQuoting(t); err != nil {
		return err
	}
	var previous *cursor.State
	if t.committed != nil {
		previous = t.committed.Cursor
		earlier := &dataset.SyncSplit{Hash: record.ContentHash{}.String()}
		for _, split := range t.committed.Splits {
			for _, file := range split.Files {
				if _, exists := t.listing[file.Entry.Path]; exists { // a loader may delete what it has loaded
					earlier.Files = append(earlier.Files, file)
				}
			}
		}
		t.addSplit(earlier)
	}
	t.addSplit(new(dataset.SyncSplit))
	t.cursor, err = cursor.NewFilter(t.columns, previous, r.getCursorOptions(t))
	return err
}

// jsonStringTypeName is Parquet's name for a string column of JSON, in which text values are quoted.
const jsonStringTypeName = "STRING(JSON)"

// checkJSONQuoting refuses to append quoted values to unquoted ones, or the
// reverse. A table format cannot detect that, since its log has one type for both.
func (r *syncRun) checkJSONQuoting(t *syncTable) error {
	previous := r.previous[t.state.GetName()]
	if r.tableFormat == nil || previous == nil || t.committed == nil {
		return nil
	}
	// Rows excludes the files that another writer has compacted and deleted.
	if previous.Rows == 0 && t.committed.Cursor.GetBound() == nil {
		return nil
	}
	for _, column := range t.getManifestTable().Columns {
		earlier, exists := findRecordedColumn(previous, column.Name)
		if exists && (earlier.FormatType == jsonStringTypeName) != (column.FormatType == jsonStringTypeName) {
			err := driver.NewError(ErrSchema, driver.CodeSchemaChange,
				"cannot append to the table: the type of column %q changed from %s to %s",
				column.Name, earlier.FormatType, column.FormatType)
			err.Option = "SyncOptions.Cursors"
			return err.WithHint("undo the change, or use another output directory")
		}
	}
	return nil
}

// getUnchangedTypeNames returns the committed type of each file column, or "" for a new or changed column.
func (r *syncRun) getUnchangedTypeNames(t *syncTable) []string {
	previous := r.previous[t.state.GetName()]
	// Only the Parquet encodings infer the type of a single column whose entry is "".
	if _, isParquet := t.encoding.(driver.StorageTyper); previous == nil || !isParquet {
		return nil
	}
	columns := t.getFileColumns()
	typeNames := make([]string, len(columns))
	for i, column := range columns {
		earlier, exists := findRecordedColumn(previous, column.Name)
		hasSameRules := previous.Masks[column.Name] == t.rules.Masks[column.Name] &&
			slices.Contains(previous.AsText, column.Name) == slices.Contains(t.rules.AsText, column.Name)
		if exists && hasSameRules && earlier.DatabaseType == column.DatabaseType {
			typeNames[i] = earlier.FormatType
		}
	}
	return typeNames
}

func findRecordedColumn(entry *dataset.Table, name string) (column dataset.Column, exists bool) {
	index := slices.IndexFunc(entry.Columns, func(column dataset.Column) bool { return column.Name == name })
	if index < 0 {
		return column, false
	}
	return entry.Columns[index], true
}

func (r *syncRun) getCursorOptions(t *syncTable) cursor.Options {
	options := cursor.Options{
		Column:        t.rules.cursor,
		Lookback:      max(0, cmp.Or(r.options.Lookback, DefaultLookback)),
		LookbackCount: max(0, cmp.Or(r.options.LookbackCount, DefaultLookbackCount)),
		Now:           r.started,
		Notice:        r.notify,
		GetVariant: func(column record.Column) string {
			if mask := t.rules.Masks[column.Name]; mask != "" {
				return hashStrings(mask, string(r.MaskKey))
			}
			if column.Kind == record.TimestampTZ && column.TextEncoded {
				return cmp.Or(t.plan.TimeZone, r.TimeZone)
			}
			return ""
		},
	}
	if r.TimeZone != "" {
		options.Zone, _ = time.LoadLocation(r.TimeZone) // nil, for a zone that only the server knows, is safe
	}
	return options
}
