// Package sqlite is the export source for SQLite files, in pure Go.
//
// The file is opened read-only. Several connections read tables, and rowid ranges
// of large tables, from one consistent snapshot.
//
// SQLite's locks are POSIX locks, which belong to the process. A program that
// has the same file open through another copy of SQLite, such as a cgo driver,
// must not export it with this package: use the package sqlrows on that driver.
// Connections of modernc.org/sqlite are safe.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/internal/secrets"
	"github.com/millrace/millrace/internal/stdio"
)

// File returns the database at a path, or at a file: URI with SQLite's own
// parameters. It must exist.
func File(path string) export.Source { return fileSource(path) }

// A fileSource is a path or a file: URI.
type fileSource string

// resolvePath returns the path that SQLite opens for the source, or "".
func (f fileSource) resolvePath() string {
	c, err := openReadOnly(string(f), 0)
	if err != nil {
		return ""
	}
	defer c.close()
	return c.getPath()
}

// ListFiles implements driver.FileSource.
func (f fileSource) ListFiles() []string {
	path := f.resolvePath()
	if path == "" {
		return nil
	}
	return []string{path, path + "-wal", path + "-shm", path + "-journal"}
}

// GetLocation implements driver.Locator.
func (f fileSource) GetLocation() string { return buildFileURL("sqlite", f.resolvePath()).String() }

// Open implements driver.Source.
func (f fileSource) Open(ctx context.Context, request *driver.Request) (driver.Session, error) {
	if err := validateRequest(request); err != nil {
		return nil, err
	}
	if err := f.checkRegularFile(); err != nil {
		return nil, err
	}
	s := &session{request: request}
	if err := s.beginSnapshot(ctx, string(f)); err != nil {
		s.Close()
		return nil, fmt.Errorf("%s: %w", f.getDisplayName(), err)
	}
	if err := s.leader.runInterruptibly(ctx, s.selectTables); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func validateRequest(request *driver.Request) error {
	switch {
	case request.IsEmpty():
		return driver.ErrNothingSelected
	case request.TimeZone != "":
		return driver.NewUsageError("Job.TimeZone", "Job.TimeZone does not apply to SQLite").
			WithHint("remove it; SQLite has no session time zone, and dates are exported as they are stored")
	case request.RowSecurity:
		return driver.ErrNoRowSecurity
	case len(request.Schemas) > 0:
		return driver.NewUsageError("Job.Schemas", "Job.Schemas does not apply to SQLite, which has no schemas")
	}
	return nil
}

// getDisplayName returns the source without a URI's parameters, in which other drivers accept a key or a password.
func (f fileSource) getDisplayName() string {
	name := string(f)
	if strings.HasPrefix(name, "file:") {
		name, _, _ = strings.Cut(name, "?")
	}
	if secrets.HasPasswordKey(name) {
		return "the SQLite file"
	}
	return name
}

func (f fileSource) checkRegularFile() error {
	if strings.HasPrefix(string(f), "file:") {
		return nil
	}
	info, err := os.Stat(string(f))
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		name := " " + pathError.Path
		if strings.ContainsAny(name, "@=") || secrets.HasPasswordKey(name) {
			name = "" // a mistyped address, which may have a password
		}
		return driver.NewSourceError(classifyFileError(err), "cannot open the SQLite file%s: %w", name, pathError.Err).
			WithHint("check the path; a server's URL starts with postgres://, mysql:// or mariadb://")
	}
	if err == nil && (info.IsDir() || stdio.IsStream(info.Mode())) {
		return driver.NewSourceError(driver.CodeUnsupported, "%s is not an SQLite file: it is not a regular file", f)
	}
	return err
}
