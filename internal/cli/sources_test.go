//go:build unix

package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func createEmptyFile(t *testing.T, path string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestParseSource_Servers(t *testing.T) {
	for address, expected := range map[string]*databaseKind{
		"postgresql+psycopg2://db/app": postgresKind, "POSTGIS://db/app": postgresKind,
		"jdbc:postgresql://db/app?user=u": postgresKind, "host=db dbname=app": postgresKind,
		"mysql+pymysql://db/app": mysqlKind, "mysql2://db/app": mysqlKind, "jdbc:mariadb://db/app": mysqlKind,
		"u:pw@tcp(db:3306)/app?parseTime=true": mysqlKind, "mysql:pw@unix(/run/mysql.sock)/app": mysqlKind,
		"trilogy://db/app": mysqlKind, "mysqlgis://db/app": mysqlKind,
		"oracle://db/app": nil, "postgres:/u:pw@db/app": nil,
	} {
		actual, err := parseSource(address, "")
		if actual.kind != expected || err == nil && !strings.EqualFold(actual.address, address) {
			t.Errorf("%s gives %+v, %v", address, actual, err)
		}
	}
}

func TestParseSource_SQLite(t *testing.T) {
	directory := t.TempDir()
	t.Chdir(directory)
	absolutePath := filepath.Join(directory, "app.db")
	createEmptyFile(t, absolutePath)
	for address, expected := range map[string]string{
		"app.db": "app.db", "file:app.db?immutable=1": "file:app.db?immutable=1",
		"sqlite://app.db": "app.db", "sqlite:///app.db": "app.db", "sqlite+pysqlite:///./app.db": "./app.db",
		"sqlite3:app.db": "app.db", "jdbc:sqlite:app.db": "app.db",
		"sqlite:///app.db?immutable=1": "file:app.db?immutable=1",
		"sqlite://" + absolutePath:     absolutePath, "sqlite:///" + absolutePath: absolutePath,
	} {
		if actual, err := parseSource(address, ""); actual.kind != sqliteKind || actual.address != expected {
			t.Errorf("%s gives %q, %v; expected %q", address, actual.address, err, expected)
		}
	}

	createEmptyFile(t, absolutePath[1:])
	if actual, err := parseSource("sqlite://"+absolutePath, ""); !isErrorType[usageError](err) {
		t.Errorf("with both files, the source is %q, %v", actual.address, err)
	}
	if actual, err := parseSource("sqlite:///"+absolutePath, ""); actual.address != absolutePath {
		t.Errorf("with four slashes, the source is %q, %v", actual.address, err)
	}
}
