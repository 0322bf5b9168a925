package dataset

import (
	"context"
	"path"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/export/storage"
)

// A TableFormat is a format whose table directories have a log of their files.
// Only a sync writes one. Its files get new names instead of being replaced.
type TableFormat interface {
	driver.Format
	// GetFileMetadata returns what the log needs to know about a closed file of the format.
	GetFileMetadata(file driver.File) string
	// IsLogFile reports whether a path in a table's directory is part of its log.
	IsLogFile(filePath string) bool
	// PrepareCommit reads the table's log, and returns the changes that make it
	// list exactly table.Files. It writes nothing itself.
	PrepareCommit(ctx context.Context, table LoggedTable) (LogCommit, error)
}

// A LoggedTable is the new state of a table in a TableFormat.
type LoggedTable struct {
	Store storage.Store
	// Directory is the table's directory in Store, with a trailing slash.
	Directory string
	// Existing are the files now in Directory, the log's included, by relative path.
	Existing map[string]storage.FileInfo
	Encoding driver.Encoding
	// ColumnNames has the names of the files' and the partition columns, in the table's order.
	ColumnNames      []string
	PartitionColumns []record.Column
	// Files have paths relative to Directory, whose directories partition.ParseDirectory parses.
	Files []FileEntry
	// IsAppend is set if the run has only added files to those of an earlier run,
	// which may have other columns. It cannot write the earlier rows again, so the
	// log keeps whatever another writer has replaced their files with.
	IsAppend bool
}

// IsSyncFile reports whether a sync chose filePath, which is relative to Directory.
func (t *LoggedTable) IsSyncFile(filePath string) bool {
	return isSyncFile(path.Base(t.Directory) + "/" + filePath)
}

// A LogCommit is a change to a table's log. Its paths are relative to the table's directory.
type LogCommit struct {
	// Documents are written in order, after the data files have been published.
	Documents []Document
	// Retained are data files that only earlier versions refer to, and that must
	// not be deleted yet. The sync deletes its other unreferenced files.
	Retained []string
	// Expired are files of the log to delete.
	Expired []string
}
