package sqlite

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	lib "modernc.org/sqlite/lib"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/sqlscript"
)

var (
	getRowidModulePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?is)\busing\b.*\b(fts[345]|geopoly)\b`)
	})
	// A contentless full-text table returns NULL for every value, so its index is all that it stores.
	getContentlessPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\bcontent\s*=\s*(''|"")\s*[,)]`)
	})
)

// inspectVirtualTable sets t's moduleError and keyName, and isRedundant in its shadow tables.
func (s *session) inspectVirtualTable(t *table, c *catalog) error {
	columns, err := s.listColumnDefinitions(t)
	if hasPrimaryCode(err, lib.SQLITE_ERROR) {
		t.moduleError = err
		return nil
	}
	if err != nil {
		return nil //nolint:nilerr // reading t reports it; a job that does not read t must not fail
	}
	rows, err := s.leader.queryRows("SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ?", t.name)
	if err != nil || len(rows) == 0 {
		return err
	}
	definition := rows[0][0]
	if getRowidModulePattern().MatchString(definition) {
		t.keyName = findRowidName(columns)
	}
	if getContentlessPattern().MatchString(definition) {
		return nil
	}
	for _, name := range listShadowTables(definition) {
		if shadow := c.byFoldedName[driver.FoldASCII(name)]; shadow != nil {
			shadow.isRedundant = shadow.kind == kindShadow
		}
	}
	return nil
}

// listShadowTables returns the tables that a CREATE VIRTUAL TABLE statement
// creates, by running it in an empty database in memory. SQLite's own list uses
// only names, so it includes a user's table docs_content beside a virtual table docs.
// If the statement fails, the result is empty and no table is omitted.
func listShadowTables(definition string) (names []string) {
	scratch, err := openConnection(":memory:", lib.SQLITE_OPEN_READWRITE)
	if err != nil {
		return nil
	}
	defer scratch.close()
	if _, err := scratch.queryRows(replaceTokenizer(definition)); err != nil {
		return nil
	}
	rows, _ := scratch.queryRows("SELECT name FROM pragma_table_list WHERE type = 'shadow'")
	for _, row := range rows {
		names = append(names, row[0])
	}
	return names
}

// replaceTokenizer gives an FTS5 definition a built-in tokenizer, since an
// application's is not available. The tokenizer does not affect the shadow tables.
func replaceTokenizer(definition string) string {
	script, _ := sqlscript.Parse(definition, sqlscript.SQLite, "")
	tokens := script.Query.Tokens
	for i := 1; i < len(tokens); i++ {
		if tokens[i-1].IsKeyword("tokenize") && tokens[i].Text == "=" {
			if end := findArgumentEnd(tokens[i+1:]); end.Text != "" {
				return definition[:tokens[i].Offset] + "=ascii" + definition[end.Offset:]
			}
		}
	}
	return definition
}

// listBackingTables returns the names among tables that follow the convention for virtual's shadow tables.
func listBackingTables(virtual *table, tables []*table) (names []string) {
	prefix := driver.FoldASCII(virtual.name) + "_"
	for _, t := range tables {
		if t.isStored() && strings.HasPrefix(driver.FoldASCII(t.name), prefix) {
			names = append(names, t.name)
		}
	}
	return names
}

// newModuleError returns the error for an unreadable virtual table that the job names.
func (c *catalog) newModuleError(t *table) error {
	err := driver.NewSourceError(driver.CodeUnsupported, "cannot read the virtual table %s: %w", t.name, t.moduleError)
	if names := listBackingTables(t, c.tables); len(names) > 0 {
		return err.WithHint("export its backing tables: %s", strings.Join(names, ", "))
	}
	return err
}

// notifyUnreadable reports a virtual table that is omitted because of its moduleError.
// If the job excludes it, the user is still told that its data is exported in other tables.
func (s *session) notifyUnreadable(t *table, isExcluded bool) {
	message := fmt.Sprintf("the virtual table %s is omitted (%v)", t.name, t.moduleError)
	if names := listBackingTables(t, s.tables); len(names) > 0 {
		s.request.Notice(message + "; its backing tables are exported: " + strings.Join(names, ", "))
	} else if !isExcluded {
		s.request.Notice(message)
	}
}
