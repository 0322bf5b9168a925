package sqlite

import (
	"cmp"
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/sqlscript"
)

// A tableKind is the type column of PRAGMA table_list, or kindQuery.
type tableKind string

const (
	kindTable   tableKind = "table"
	kindShadow  tableKind = "shadow"
	kindView    tableKind = "view"
	kindVirtual tableKind = "virtual"
	kindQuery   tableKind = "query"
)

// A table is a row of PRAGMA table_list, or a query.
type table struct {
	name     string
	kind     tableKind
	hasRowid bool
	// isRedundant is set for a shadow table whose values its virtual table returns.
	isRedundant bool
	// keyName, if set, names the rowid of a virtual table whose users assign it, but which SELECT * omits.
	keyName string
	// moduleError is why a virtual table cannot be read, or nil.
	moduleError error

	// script is a query as the user wrote it, and query its one statement.
	script string
	query  sqlscript.Statement
	// selection has a query's parameters too.
	selection driver.Selection
}

// isStored reports whether the table is a B-tree in the file.
func (t *table) isStored() bool { return t.kind == kindTable || t.kind == kindShadow }

// isUserTable reports whether AllTables and patterns consider the table.
func (t *table) isUserTable() bool { return !t.isRedundant && !strings.HasPrefix(t.name, "sqlite_") }

// nameQuote is a backtick, because a name in double quotes that matches no column is a string.
const nameQuote = "`"

const inputQuotes = "\"`"

func quoteName(name string) string { return driver.QuoteName(name, nameQuote) }

func isSameName(a, b string) bool { return driver.FoldASCII(a) == driver.FoldASCII(b) }

// unquoteName parses a table name as SQL would. A name that contains dots needs no quotes.
func unquoteName(input string) string {
	if inner, ok := strings.CutPrefix(input, "["); ok && strings.HasSuffix(inner, "]") {
		return strings.TrimSuffix(inner, "]")
	}
	components, err := driver.SplitName(input, inputQuotes, driver.KeepCase)
	if err == nil && (len(components) == 1 || len(components) == 2 && isSameName(components[0], "main")) {
		return components[len(components)-1]
	}
	return input
}

// selectTables sets s.tables, with their selections.
func (s *session) selectTables() error {
	if s.request.AllTables || len(s.request.Tables) > 0 {
		if err := s.resolveTables(); err != nil {
			return err
		}
	}
	firstQuery := len(s.tables)
	for _, query := range s.request.Queries {
		t := &table{name: query.Name, kind: kindQuery, script: query.SQL}
		script, err := sqlscript.Parse(query.SQL, sqlscript.SQLite, t.getQueryOption())
		if err != nil {
			return driver.ToError(driver.ErrUsage, err).WithTable(driver.TableName{Name: query.Name})
		}
		t.query = script.Query
		s.tables = append(s.tables, t)
	}
	selections, err := s.request.Select(s.GetTables(), s.getColumnNames)
	if err != nil {
		return err
	}
	for i, t := range s.tables {
		t.selection = selections[i]
		if i >= firstQuery {
			t.selection.Params = s.request.Queries[i-firstQuery].Params
		}
	}
	return nil
}

func (t *table) getQueryOption() string {
	if t.name == "" {
		return "Job.Query"
	}
	return "Job.Queries"
}

// resolveTables sets s.tables to the result of Tables, AllTables and ExcludeTables.
func (s *session) resolveTables() error {
	catalog, err := s.loadCatalog()
	if err != nil {
		return err
	}
	isSkipped := map[*table]bool{}
	for _, input := range s.request.ExcludeTables {
		matches, _, err := catalog.findTables(input, "Job.ExcludeTables")
		if err != nil {
			return err
		}
		for _, t := range matches {
			isSkipped[t] = true
		}
	}

	var candidates []*table
	if s.request.AllTables {
		candidates = slices.DeleteFunc(catalog.listUserTables(), func(t *table) bool { return t.kind == kindView })
	}
	isNamed := map[*table]bool{}
	for _, input := range s.request.Tables {
		matches, isPattern, err := catalog.findTables(input, "Job.Tables")
		switch {
		case err != nil:
			return err
		case len(matches) == 0:
			return catalog.newNotFoundError(input, isPattern)
		case !isPattern && isNamed[matches[0]]:
			return driver.NewUsageError("Job.Tables", "Job.Tables has the table %s twice", matches[0].name)
		case !isPattern:
			isNamed[matches[0]] = true
		}
		candidates = append(candidates, matches...)
	}

	var unreadable []*table
	for _, t := range candidates {
		switch {
		case t.moduleError != nil && isNamed[t] && !isSkipped[t]:
			return catalog.newModuleError(t)
		case t.moduleError != nil:
			unreadable = append(unreadable, t)
		case !isSkipped[t]:
			isSkipped[t] = true // a later pattern may match it again
			s.tables = append(s.tables, t)
		}
	}
	for _, t := range unreadable {
		s.notifyUnreadable(t, isSkipped[t])
	}
	return nil
}

// A catalog is all tables and views of the file.
type catalog struct {
	tables       []*table // sorted by name
	byFoldedName map[string]*table
}

func (s *session) loadCatalog() (*catalog, error) {
	rows, err := s.leader.queryRows("SELECT name, type, wr FROM pragma_table_list WHERE schema = 'main' ORDER BY name")
	if err != nil {
		return nil, err
	}
	c := &catalog{byFoldedName: make(map[string]*table, len(rows))}
	for _, row := range rows {
		t := &table{name: row[0], kind: tableKind(row[1]), hasRowid: row[2] == "0"}
		c.tables = append(c.tables, t)
		c.byFoldedName[driver.FoldASCII(t.name)] = t
	}
	c.byFoldedName["sqlite_master"] = c.byFoldedName["sqlite_schema"]
	for _, t := range c.tables {
		if t.kind != kindVirtual {
			continue
		}
		if err := s.inspectVirtualTable(t, c); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *catalog) listUserTables() []*table {
	return slices.DeleteFunc(slices.Clone(c.tables), func(t *table) bool { return !t.isUserTable() })
}

// findTables returns the table that input names or, if there is none, the tables that it matches as a pattern.
func (c *catalog) findTables(input, option string) (matches []*table, isPattern bool, err error) {
	name := unquoteName(input)
	if t := c.byFoldedName[driver.FoldASCII(name)]; t != nil {
		return []*table{t}, false, nil
	}
	isBracketedName := input == "["+name+"]" && !strings.ContainsAny(name, "[]")
	if isBracketedName || !strings.ContainsAny(input, "*?[|") {
		return nil, false, nil
	}
	// SQLite ignores case even between quotes.
	pattern, err := driver.ParseTablePattern(driver.FoldASCII(input), inputQuotes, driver.KeepCase)
	if err != nil {
		usageError := driver.ToError(driver.ErrUsage, err)
		usageError.Option = option
		return nil, true, usageError
	}
	for _, t := range c.listUserTables() {
		if pattern.MatchTable(driver.TableName{Schema: "main", Name: driver.FoldASCII(t.name)}) {
			matches = append(matches, t)
		}
	}
	return matches, pattern.HasWildcard, nil
}

func (c *catalog) newNotFoundError(input string, isPattern bool) error {
	err := driver.NewSourceError(driver.CodeNotFound, "no such table: %s", unquoteName(input))
	if isPattern {
		err = driver.NewSourceError(driver.CodeNotFound, "no table matches the pattern %q", input)
	}
	err.Option = "Job.Tables"
	const maxListedCount = 20
	names := getTableNames(c.listUserTables())
	if len(names) > maxListedCount {
		return err.WithHint("describe the source with Job.AllTables to list its %d tables and views", len(names))
	}
	return err.WithHint("the database has: %s", cmp.Or(strings.Join(names, ", "), "no tables"))
}

func getTableNames(tables []*table) []string {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.name
	}
	return names
}
