package sqlite

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	lib "modernc.org/sqlite/lib"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/internal/stdio"
)

// findPendingJournal returns the name of a write-ahead log or rollback journal
// without which the database file at path may be incomplete, or "".
func findPendingJournal(path string) string {
	if info, err := os.Stat(path + "-wal"); err == nil && info.Size() > 0 {
		return path + "-wal"
	}
	journal, err := os.Open(path + "-journal")
	if errors.Is(err, fs.ErrPermission) {
		return path + "-journal"
	} else if err != nil {
		return ""
	}
	defer journal.Close()
	// A commit deletes or truncates the journal, or zeroes its header.
	var header [1]byte
	if n, _ := journal.Read(header[:]); n == 1 && header[0] != 0 {
		return path + "-journal"
	}
	return ""
}

// checkImmutable fails if c would ignore a journal, as SQLite does with immutable=1.
func checkImmutable(c *connection) error {
	if !c.isImmutable() {
		return nil
	}
	if journal := findPendingJournal(c.getPath()); journal != "" {
		err := driver.NewSourceError(driver.CodeUnsupported, "immutable=1 would ignore the transactions in %s", journal)
		return err.WithHint("remove immutable=1; if the directory is read-only, %s", describeCopy(journal))
	}
	return nil
}

// addOpenHint explains a failure to open or create the auxiliary files of the database at path.
func addOpenHint(err error, path string) error {
	cause, ok := errors.AsType[*libraryError](err)
	if !ok {
		return err
	}
	isReadOnly := cause.extendedCode == lib.SQLITE_READONLY_DIRECTORY ||
		cause.extendedCode == lib.SQLITE_READONLY_CANTINIT
	if !isReadOnly && cause.getPrimaryCode() != lib.SQLITE_CANTOPEN {
		return err
	}
	const reason = "a database in WAL mode needs a writable directory for its -shm file; "
	typed := driver.NewSourceError(driver.CodePermission, "%w", cause)
	if journal := findPendingJournal(path); journal != "" {
		return typed.WithHint(reason+"%s", describeCopy(journal))
	}
	uri := buildFileURL("file", path)
	uri.RawQuery = "immutable=1"
	return typed.WithHint(reason+"if no program can change the database, use the source %s",
		stdio.QuoteForShell(uri.String()))
}

// buildFileURL returns the URL of an absolute path.
func buildFileURL(scheme, path string) *url.URL {
	uri := &url.URL{Scheme: scheme, Path: filepath.ToSlash(path)}
	if filepath.VolumeName(path) != "" {
		uri.Path = "/" + uri.Path // a drive letter is not a host
	}
	return uri
}

func describeCopy(journal string) string {
	return "stop any writer, copy the database together with " + filepath.Base(journal) +
		" to a writable directory, and export the copy"
}
