package cli

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/mysql"
	"github.com/millrace/millrace/export/postgres"
	"github.com/millrace/millrace/export/sqlite"
)

const sourceHelp = `SOURCE is a postgres://, mysql:// or mariadb:// URL, a libpq keyword string, or
an SQLite file. Without it, DATABASE_URL is used, or else the PG* variables.`

// A databaseKind is a package that implements export.Source.
type databaseKind struct {
	// schemes are URL schemes, without a jdbc: prefix or a +driver suffix.
	schemes   []string
	newSource func(address string) export.Source
}

var (
	postgresKind = &databaseKind{schemes: []string{"postgres", "postgresql", "postgis"}, newSource: postgres.URL}
	mysqlKind    = &databaseKind{
		schemes: []string{"mysql", "mariadb", "mysql2", "mysqlgis", "trilogy"}, newSource: mysql.URL,
	}
	sqliteKind = &databaseKind{schemes: []string{"sqlite", "sqlite3"}, newSource: sqlite.File}

	databaseKinds = []*databaseKind{postgresKind, mysqlKind, sqliteKind}
)

// A database is the user's source. Its kind's package parses the address.
type database struct {
	kind    *databaseKind
	address string
}

func (d database) newSource() export.Source { return d.kind.newSource(d.address) }

// findDatabase returns the source that the options or the environment specify.
func (o *options) findDatabase() (database, error) {
	address := *cmp.Or(o.source, new(os.Getenv("DATABASE_URL")))
	if address != "" {
		return parseSource(address, o.sourceDirectory)
	}
	libpqVariables := []string{"PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGUSER", "PGSERVICE"}
	isSet := func(name string) bool { return os.Getenv(name) != "" }
	if o.source == nil && slices.ContainsFunc(libpqVariables, isSet) {
		return database{kind: postgresKind}, nil
	}
	return database{}, newUsageError("no source: specify a database URL or an SQLite file, or set DATABASE_URL")
}

// parseSource determines the kind of address. A relative SQLite path is relative to directory.
func parseSource(address, directory string) (database, error) {
	path := resolvePath(directory, address)
	if !isURL(address) && fileExists(path) {
		return database{kind: sqliteKind, address: path}, nil
	}
	if uri, ok := strings.CutPrefix(address, "file:"); ok {
		return database{kind: sqliteKind, address: "file:" + resolvePath(escapeURIPath(directory), uri)}, nil
	}

	unprefixed := address
	if prefix, rest, _ := strings.Cut(address, ":"); strings.EqualFold(prefix, "jdbc") {
		unprefixed = rest
	}
	scheme, rest, hasScheme := strings.Cut(unprefixed, ":")
	scheme, _, _ = strings.Cut(strings.ToLower(scheme), "+")
	index := slices.IndexFunc(databaseKinds, func(k *databaseKind) bool { return slices.Contains(k.schemes, scheme) })
	switch {
	case hasScheme && index >= 0 && databaseKinds[index] == sqliteKind:
		return parseSQLiteURL(rest, directory)
	case isURL(address) && index >= 0:
		fullScheme, rest := cutScheme(address)
		return database{kind: databaseKinds[index], address: fullScheme + "://" + rest}, nil
	case isURL(address):
		return database{}, newUsageError(
			"unsupported source scheme %s://; use postgres://, mysql://, mariadb:// or an SQLite file", scheme)
	case isKeywordString(address):
		return database{kind: postgresKind, address: address}, nil
	case isMySQLDSN(address):
		return database{kind: mysqlKind, address: address}, nil
	case mayContainPassword(address):
		return database{}, newUsageError("the source is not a file, a libpq keyword string, " +
			"or a URL such as postgres://user@host/database or mysql://user@host/database")
	}
	return database{kind: sqliteKind, address: path}, nil
}

// parseSQLiteURL parses what follows "sqlite:". In sqlite:///app.db the path is
// relative for SQLAlchemy and Django and absolute in a URL, so it is the one that exists.
func parseSQLiteURL(rest, directory string) (database, error) {
	path, hasSlashes := strings.CutPrefix(rest, "//")
	query := ""
	if !fileExists(resolvePath(directory, path)) {
		path, query, _ = strings.Cut(path, "?")
	}
	relativePath, isAmbiguous := strings.CutPrefix(path, "/")
	path, relativePath = resolvePath(directory, path), resolvePath(directory, relativePath)
	if hasSlashes && isAmbiguous {
		absoluteInfo, absoluteErr := os.Stat(path)
		relativeInfo, relativeErr := os.Stat(relativePath)
		switch {
		case absoluteErr != nil && relativeErr == nil:
			path = relativePath
		case absoluteErr == nil && relativeErr == nil && !os.SameFile(absoluteInfo, relativeInfo):
			return database{}, newUsageError("the source is ambiguous, because both %s and %s exist; "+
				"specify the path without sqlite://", path, relativePath)
		}
	}
	if strings.HasPrefix(path, "//") {
		path = path[1:] // sqlite:////var/app.db
	}
	if query != "" {
		path = "file:" + escapeURIPath(path) + "?" + query
	}
	return database{kind: sqliteKind, address: path}, nil
}

func escapeURIPath(path string) string {
	return strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23").Replace(path)
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// cutScheme returns a URL's scheme in lower case, or "" if text is not a URL.
func cutScheme(text string) (scheme, rest string) {
	scheme, rest, found := strings.Cut(text, "://")
	scheme = strings.ToLower(scheme)
	if !found || strings.Trim(strings.TrimPrefix(scheme, "jdbc:"), lowercaseLetters+"0123456789+-_") != "" {
		return "", text
	}
	return scheme, rest
}

func isURL(text string) bool {
	scheme, _ := cutScheme(text)
	return scheme != ""
}

// isMySQLDSN reports whether text has the syntax of go-sql-driver/mysql, such as user:password@tcp(db)/app.
func isMySQLDSN(text string) bool {
	return strings.Contains("@"+text, "@tcp(") || strings.Contains("@"+text, "@unix(")
}

func isKeywordString(text string) bool {
	key, _, found := strings.Cut(text, "=")
	key = strings.TrimSpace(key)
	return found && (strings.HasPrefix(key, "ssl") || slices.Contains([]string{
		"host", "hostaddr", "port", "dbname", "user", "password", "passfile", "service", "options", "application_name",
		"connect_timeout", "client_encoding", "target_session_attrs", "channel_binding", "require_auth",
	}, key))
}
