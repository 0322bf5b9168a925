// Package files is the export destination for the local file system.
//
// A file is staged under a hidden name, synced, and renamed over the old one, so
// each is replaced atomically. What a killed process leaves behind is committed
// or removed by the next export to the same directory.
package files

import (
	"context"
	"path/filepath"

	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/storage"
)

// Stdout is the Name of the process's standard output, on every system.
const Stdout = "/dev/stdout"

// Path is an export.Destination in the file system.
//
// A replaced file keeps its permissions. A new one gets those of its set's earlier
// files, or follows the umask if there are none. A symbolic link stays, and its
// target is replaced. A pipe, a device or an inherited descriptor is written directly.
type Path struct {
	// Name is the output's file name, or for a sync its directory. In a file name,
	// {table} is replaced by the table's name, and {part} by the number of a split
	// file, which otherwise goes before the extension.
	//
	// With {table}, split files or partitions the export is a set. Its directories
	// are created as needed, and its files are committed together with a manifest.
	Name string
	// Manifest, if set, names a JSON file that lists what was written, with
	// checksums. For a set it is a copy of the set's own manifest.
	Manifest string
}

// Open implements export.Destination.
func (p Path) Open(_ context.Context, options storage.Options) (storage.Location, error) {
	name := filepath.ToSlash(p.Name)
	s := &store{
		root:               dataset.GetRoot(name),
		createsDirectories: options.CreateDirectories || dataset.HasTablePlaceholder(name),
		isSwept:            map[string]bool{},
		isDirty:            map[string]bool{},
		stagedNames:        map[string]string{},
	}
	for _, protected := range options.ProtectedFiles {
		if t, err := s.resolveTarget(protected); err == nil {
			s.protected = append(s.protected, t)
		}
	}
	return storage.Location{Store: s, Name: name, Manifest: filepath.ToSlash(p.Manifest)}, nil
}
