package export

import "github.com/millrace/millrace/export/internal/dataset"

// Result describes a job's output.
type Result struct {
	Rows, Bytes int64
	// Snapshot is the database's identifier of the snapshot that was read, or "".
	Snapshot string
	Tables   []TableResult
	// Files are in the order of the manifest. Job.Write has none.
	Files []FileInfo
}

// TableResult describes the output of one table.
type TableResult struct {
	Name        TableName
	Columns     []Column
	Rows, Bytes int64
	// RowSecurity is set if row security policies filtered the rows.
	RowSecurity bool
}

// Column is one column of the output.
type Column struct {
	Name         string
	DatabaseType string
	FormatType   string
}

// FileInfo describes a committed file.
type FileInfo struct {
	// Name is the file's path or URL.
	Name string
	// Table is unset for a file that has several tables.
	Table       TableName
	Rows, Bytes int64
	// SHA256 is in hexadecimal. It is "" unless the output has a manifest.
	SHA256 string
}

// newResult converts a manifest whose paths are relative to prefix.
func newResult(manifest *dataset.Manifest, prefix string) Result {
	result := Result{Rows: manifest.Rows, Bytes: manifest.Bytes, Snapshot: manifest.Snapshot}
	for _, table := range manifest.Tables {
		result.Tables = append(result.Tables, TableResult{
			Name: table.GetName(), Columns: toColumns(table.Columns),
			Rows: table.Rows, Bytes: table.Bytes, RowSecurity: table.RowSecurity,
		})
	}
	for _, file := range manifest.Files {
		result.Files = append(result.Files, FileInfo{
			Name: prefix + file.Path, Table: file.GetTableName(),
			Rows: file.Rows, Bytes: file.Bytes, SHA256: file.SHA256,
		})
	}
	return result
}

func toColumns(recorded []dataset.Column) []Column {
	columns := make([]Column, len(recorded))
	for i, column := range recorded {
		columns[i] = Column(column)
	}
	return columns
}
