package dataset

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"path"
	"slices"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/storage"
)

// manifestVersion changes only if a field is removed or changes its meaning.
const manifestVersion = 1

// A Manifest describes a committed set of files. docs/output.md defines its fields.
type Manifest struct {
	Version         int     `json:"version"`
	MillraceVersion string  `json:"millrace_version,omitzero"`
	Source          string  `json:"source,omitzero"`
	Started         string  `json:"started,omitzero"`
	Finished        string  `json:"finished"`
	Snapshot        string  `json:"snapshot"`
	TimeZone        string  `json:"timezone,omitzero"`
	Rows            int64   `json:"rows"`
	Bytes           int64   `json:"bytes"`
	Tables          []Table `json:"tables"`
	Ledger
	Selection *Selection `json:"selection,omitzero"`
	// Sync is set in the manifest of a sync.
	Sync *SyncState `json:"sync,omitzero"`
}

// A Ledger lists files that exports to one pattern wrote.
type Ledger struct {
	Pattern string      `json:"pattern"`
	Files   []FileEntry `json:"files"`
}

// A ledgerFile has the files of the tables that were not in the last export, and
// those tables' entries, with which a later export compares their columns.
type ledgerFile struct {
	Ledger
	Tables []Table `json:"tables,omitempty"`
}

// A Table is one table or query of a Manifest.
type Table struct {
	Schema      string   `json:"schema"`
	Name        string   `json:"name"`
	Rows        int64    `json:"rows"`
	Bytes       int64    `json:"bytes"`
	Columns     []Column `json:"columns"`
	RowSecurity bool     `json:"row_security,omitzero"`
	// ContentHash is the record.ContentHash of the rows.
	ContentHash string `json:"content_hash,omitzero"`
	// IsRetained marks a table of a sync that the latest run did not select.
	IsRetained bool `json:"retained,omitzero"`
	Rules
}

// Rules are the query, filter and column rules with which a table was exported.
type Rules struct {
	Query           string            `json:"query,omitzero"`
	Where           string            `json:"where,omitzero"`
	Params          []Param           `json:"params,omitempty"`
	SelectedColumns []string          `json:"selected_columns,omitempty"`
	ExcludedColumns []string          `json:"excluded_columns,omitempty"`
	AsText          []string          `json:"as_text,omitempty"`
	Masks           map[string]string `json:"masks,omitempty"`
	PartitionBy     []string          `json:"partition_by,omitempty"`
}

// A Column is one column of a Table.
type Column struct {
	Name         string `json:"name"`
	DatabaseType string `json:"database_type"`
	FormatType   string `json:"format_type"`
}

// A FileEntry is one data file. Its Path is relative to the manifest's directory.
type FileEntry struct {
	Path   string `json:"path"`
	Schema string `json:"schema"`
	Table  string `json:"table"`
	Rows   int64  `json:"rows"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
	ETag   string `json:"etag,omitzero"`
	// Modified is recorded by a sync, in a store without ETags.
	Modified time.Time `json:"modified,omitzero"`
	// Metadata is what a TableFormat's log needs to know about the file.
	Metadata string `json:"metadata,omitzero"`
}

// AddTable appends table, and adds its counts to the totals.
func (m *Manifest) AddTable(table Table) {
	m.Tables = append(m.Tables, table)
	m.Rows += table.Rows
	m.Bytes += table.Bytes
}

// GetName returns the table's name.
func (t *Table) GetName() driver.TableName { return driver.TableName{Schema: t.Schema, Name: t.Name} }

// GetTableName returns the name of the file's table.
func (e FileEntry) GetTableName() driver.TableName {
	return driver.TableName{Schema: e.Schema, Name: e.Table}
}

// MatchesMetadata reports whether info proves that the file is as it was recorded.
func (e FileEntry) MatchesMetadata(info storage.FileInfo) bool {
	if e.ETag != "" {
		return info.Size == e.Bytes && info.ETag == e.ETag
	}
	return info.Size == e.Bytes && !e.Modified.IsZero() && info.ModTime.Equal(e.Modified)
}

// ToRecordedName returns name as it is read back from JSON, in which each byte
// that is not UTF-8 has become U+FFFD.
func ToRecordedName(name driver.TableName) driver.TableName {
	return driver.TableName{Schema: string([]rune(name.Schema)), Name: string([]rune(name.Name))}
}

// FormatTime returns a time in the form of Manifest.Started and Finished.
func FormatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// addPathPrefix returns a copy of m for a directory from which prefix leads to m's own.
func (m *Manifest) addPathPrefix(prefix string) *Manifest {
	clone := *m
	clone.Pattern = path.Join(prefix, m.Pattern)
	clone.Files = slices.Clone(m.Files)
	for i := range clone.Files {
		clone.Files[i].Path = path.Join(prefix, clone.Files[i].Path)
	}
	return &clone
}

func encodeJSON[T Manifest | ledgerFile | SyncState | journal](document *T) []byte {
	// A SQL_ASCII or SQLite database may have names that are not UTF-8. Nothing else can fail.
	data, _ := json.Marshal(document,
		jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	return append(data, '\n')
}
