package delta

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/partition"
	"github.com/millrace/millrace/export/internal/record"
)

// A target is a sync's table in the terms of the log.
type target struct {
	fields           []field
	partitionColumns []string
	files            map[string]*addAction // by decoded path
}

func newTarget(table *dataset.LoggedTable, now time.Time) (*target, error) {
	e := table.Encoding.(*encoding)
	partitionNames := record.GetNames(table.PartitionColumns)
	// The files' columns come first, so that only a partition column can be renamed.
	names := makeUniqueNames(slices.Concat(e.names, partitionNames), e.notice)
	t := &target{partitionColumns: names[len(e.names):], files: map[string]*addAction{}}

	values, err := parsePartitionValues(table)
	if err != nil {
		return nil, err
	}
	types := e.GetStorageTypes()
	for i, column := range table.PartitionColumns {
		types = append(types, convertPartitionValues(column.Type, values[i]))
	}
	fileColumnCount := 0
	for _, name := range table.ColumnNames {
		index := fileColumnCount
		if level := slices.Index(partitionNames, name); level >= 0 {
			index = len(e.names) + level
		} else {
			fileColumnCount++
		}
		f := field{Name: names[index], Type: encodeType(types[index]), IsNullable: true}
		if f.Type == nil {
			err := driver.NewDestinationError(driver.CodeUnsupported, "Delta Lake has no type for column %q", name)
			return nil, err.WithHint("write it as text with Job.AsText %q", name)
		}
		t.fields = append(t.fields, f)
	}

	for i, file := range table.Files {
		add := &addAction{
			Path: encodePath(file.Path), PartitionValues: partitionValues{}, Size: file.Bytes,
			ModificationTime: now.UnixMilli(), IsDataChange: true, Statistics: file.Metadata,
		}
		if info, exists := table.Existing[file.Path]; exists {
			add.ModificationTime = info.ModTime.UnixMilli()
		}
		for level, name := range t.partitionColumns {
			add.PartitionValues[name] = values[level][i]
		}
		t.files[file.Path] = add
	}
	return t, nil
}

// parsePartitionValues returns, for each partition column, its text in the directory of each file.
func parsePartitionValues(table *dataset.LoggedTable) ([][]*string, error) {
	columns := make([][]*string, len(table.PartitionColumns))
	for _, file := range table.Files {
		var values []*string
		if directory := path.Dir(file.Path); directory != "." {
			var err error
			if values, err = partition.ParseDirectory(directory); err != nil {
				return nil, err
			}
		}
		if len(values) != len(columns) {
			return nil, newAppendError("the partition columns changed")
		}
		for level, value := range values {
			columns[level] = append(columns[level], value)
		}
	}
	return columns, nil
}

// appendTo changes t into the result of adding its new files to s. That keeps the
// files that other writers have added or rewritten, and the columns that the source has dropped.
func (t *target) appendTo(s *snapshot, table *dataset.LoggedTable) error {
	if s.version == noVersion {
		if filePath := findForeignDataFile(table); filePath != "" {
			return newAppendError(fmt.Sprintf("its log is missing, and another writer's file %q may have rows "+
				"that the sync's files lack", filePath))
		}
		return nil
	}
	if filePath := t.findCompactedOrphan(s, table); filePath != "" {
		return newAppendError(fmt.Sprintf("another writer compacted %q, a file of a failed sync, "+
			"so its rows would be duplicated", filePath))
	}
	earlier := map[string]*addAction{}
	for filePath, add := range s.files {
		// A sync's file that is not in t was deleted, or belongs to a commit that failed for another table.
		if t.files[filePath] != nil || !table.IsSyncFile(filePath) {
			earlier[filePath] = add
		}
	}
	for filePath := range table.Existing {
		delete(t.files, filePath)
	}
	if len(earlier) == 0 {
		return nil
	}
	maps.Copy(t.files, earlier)
	if !slices.Equal(t.partitionColumns, s.metadata.PartitionColumns) {
		return newAppendError("the partition columns changed")
	}
	fields := slices.Clone(s.fields)
	for _, f := range t.fields {
		index := slices.IndexFunc(fields, func(other field) bool { return strings.EqualFold(f.Name, other.Name) })
		switch {
		case index < 0:
			fields = append(fields, f)
		case f.Name != fields[index].Name:
			return newAppendError(fmt.Sprintf("column %q was renamed to %q", fields[index].Name, f.Name))
		case !bytes.Equal(f.Type, fields[index].Type):
			return newAppendError(fmt.Sprintf("the type of column %q changed from %s to %s",
				f.Name, fields[index].Type, f.Type))
		}
	}
	for i := range fields {
		fields[i].IsNullable = true
	}
	t.fields = fields
	return nil
}

// findForeignDataFile returns the path of a Parquet file of rows that no sync wrote, or "".
func findForeignDataFile(table *dataset.LoggedTable) string {
	for _, filePath := range slices.Sorted(maps.Keys(table.Existing)) {
		isMetadata := strings.HasPrefix(filePath, logDirectory) || strings.HasPrefix(filePath, "_change_data/")
		if path.Ext(filePath) == ".parquet" && !isMetadata && !table.IsSyncFile(filePath) {
			return filePath
		}
	}
	return ""
}

// findCompactedOrphan returns the path of a file that a sync added to the log but not to
// its state, and whose rows another writer has since moved to another file, or "".
// A deleted file is not detected, because the state omits those that it once had.
func (t *target) findCompactedOrphan(s *snapshot, table *dataset.LoggedTable) string {
	isForeign := func(filePath string) bool { return !table.IsSyncFile(filePath) }
	if !slices.ContainsFunc(slices.Collect(maps.Keys(s.files)), isForeign) {
		return ""
	}
	// A file that is older than the state's is from before the state was rebuilt, which replaced all rows.
	newestTime := ""
	for filePath := range t.files {
		if _, exists := table.Existing[filePath]; exists {
			newestTime = max(newestTime, getSyncTime(filePath))
		}
	}
	for _, filePath := range slices.Sorted(maps.Keys(s.tombstones)) {
		_, exists := table.Existing[filePath]
		isOrphan := exists && t.files[filePath] == nil && table.IsSyncFile(filePath)
		if isOrphan && !s.tombstones[filePath].IsDataChange && getSyncTime(filePath) >= newestTime {
			return filePath
		}
	}
	return ""
}

// getSyncTime returns the 8 hexadecimal digits in a sync file's name that are its run's start time in seconds.
func getSyncTime(filePath string) string {
	return strings.TrimPrefix(path.Base(filePath), "part-")[:8]
}

func newAppendError(reason string) error {
	err := driver.NewError(driver.ErrSchema, driver.CodeSchemaChange, "cannot append to the Delta table: %s", reason)
	err.Option = "SyncOptions.Cursors"
	return err.WithHint("undo the change, or use another output directory")
}
