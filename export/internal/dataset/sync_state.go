package dataset

import (
	"crypto/sha256"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/millrace/millrace/export/internal/cursor"
	"github.com/millrace/millrace/export/internal/driver"
)

const syncVersion = 1

// SyncState is the part of a manifest that only a sync has.
type SyncState struct {
	Version int `json:"version"`
	// Database is a hash of the source's identity.
	Database string `json:"database"`
	// HasLog is set if the table directories are in a TableFormat.
	HasLog bool        `json:"log,omitzero"`
	Tables []SyncTable `json:"tables"`
	// Checksum detects a damaged or edited state.
	Checksum string `json:"checksum"`
}

// A SyncTable is the state of one table.
type SyncTable struct {
	Schema    string `json:"schema"`
	Name      string `json:"name"`
	Directory string `json:"directory"`
	// Signature is a hash of the options and columns. Files are reused only if it
	// and TypeNames, the format's types, are unchanged.
	Signature string        `json:"signature"`
	TypeNames []string      `json:"types"`
	SplitSize int64         `json:"split_size"`
	Splits    []*SyncSplit  `json:"splits"`
	Cursor    *cursor.State `json:"cursor,omitzero"`
}

// GetName returns the table's name.
func (t *SyncTable) GetName() driver.TableName {
	return driver.TableName{Schema: t.Schema, Name: t.Name}
}

// A SyncSplit is one version of a split's rows, with the files that hold them.
type SyncSplit struct {
	driver.Split
	// IsPlaceholder marks the entry that holds the file of a table without rows.
	IsPlaceholder bool   `json:"placeholder,omitzero"`
	Fingerprint   string `json:"fingerprint,omitzero"`
	// Hash is the rows' record.ContentHash. In a checkpoint it is "" if the split has no staged files to offer.
	Hash  string   `json:"hash,omitzero"`
	Paths []string `json:"files,omitempty"`
	// Files are the files that Paths names.
	Files []*File `json:"-"`
}

// linkFiles validates a stored state, and sets each split's Files. tokens has those of the staged files.
func (m *Manifest) linkFiles(s *stager, tokens map[string]string) error {
	if m.Sync == nil || m.Version != manifestVersion {
		return fmt.Errorf("it is not a sync manifest of version %d", manifestVersion)
	}
	files := make(map[string]*File, len(m.Files))
	for _, entry := range m.Files {
		files[entry.Path] = &File{Entry: entry, stager: s, token: tokens[entry.Path]}
	}
	for _, table := range m.Sync.Tables {
		if !filepath.IsLocal(table.Directory) || strings.ContainsAny(table.Directory, `/\`) || table.Directory == "." {
			return fmt.Errorf("invalid table directory %q", table.Directory)
		}
		for _, split := range table.Splits {
			if split == nil {
				return fmt.Errorf("table %s has a null split", table.GetName())
			}
			for _, path := range split.Paths {
				if files[path] == nil || !strings.HasPrefix(path, table.Directory+"/") || !isSyncFile(path) {
					return fmt.Errorf("invalid file %q", path)
				}
				split.Files = append(split.Files, files[path])
			}
		}
	}
	return nil
}

// computeChecksum covers everything that decides which files a sync keeps.
func (m *Manifest) computeChecksum() string {
	state := *m.Sync
	state.Checksum = ""
	return fmt.Sprintf("%x", sha256.Sum256(encodeJSON(&state)))
}

// A sync's data file is named part-ID-CHECK, where CHECK is derived from the rest
// of its path. So the sync recognizes its own files even without its state,
// and no other file, not even a copy of one from another directory.

const syncIDLength = 16

// GetSyncPath returns the path of the file with the given ID, of 16 hexadecimal digits.
func GetSyncPath(directory, id, extension string) string {
	check := sha256.Sum256([]byte(foldName(directory + "/" + id + extension)))
	return fmt.Sprintf("%s/part-%s-%x%s", directory, id, check[:4], extension)
}

func isSyncFile(filePath string) bool {
	directory, base := path.Split(filePath)
	name, ok := strings.CutPrefix(base, "part-")
	return ok && len(name) >= syncIDLength && filepath.IsLocal(filePath) &&
		filePath == GetSyncPath(strings.TrimSuffix(directory, "/"), name[:syncIDLength], getExtension(base))
}
