package mysql

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export/internal/driver"
)

const nameQuotes = "`\""

// startTransaction omits WITH CONSISTENT SNAPSHOT, so the snapshot begins with
// the first row that is read, when every table is already locked. If it preceded
// a lock, a TRUNCATE or RENAME could commit between the two.
const startTransaction = "START TRANSACTION READ ONLY"

// systemSchemas are compared by the client, since the server's comparison ignores
// case and would also omit a user's database named SYS.
var systemSchemas = []string{
	"mysql", "sys", "information_schema", "performance_schema", "mysql_innodb_cluster_metadata",
}

func (s *session) parseExclusions() error {
	for _, input := range s.request.ExcludeTables {
		pattern, err := s.parsePattern("Job.ExcludeTables", input)
		if err != nil {
			return err
		}
		s.exclusions = append(s.exclusions, pattern)
	}
	return nil
}

// lockSelectedTables starts the transaction and sets s.tables. It repeats until
// the request selects the same tables after locking as before.
func (s *session) lockSelectedTables(tables, queries []*table) (err error) {
	const maxAttempts = 5
	for attempt := 0; err == nil && attempt < maxAttempts; attempt++ {
		s.tables = append(tables, queries...)
		lockErr := s.primary.executeStatements(startTransaction)
		if lockErr == nil {
			lockErr = s.lockAllTables(s.primary)
		}
		if lockErr != nil && !hasErrorNumber(lockErr, proto.ER_NO_SUCH_TABLE, proto.ER_BAD_DB_ERROR) {
			if len(s.tables) == 1 {
				return s.annotateError(s.tables[0], lockErr)
			}
			return lockErr
		}
		locked := tables
		tables, err = s.resolveTables(true)
		if err == nil && slices.EqualFunc(tables, locked, func(a, b *table) bool { return a.name == b.name }) {
			s.tables = append(tables, queries...)
			return lockErr
		}
	}
	return cmp.Or(err, error(driver.NewSourceError(driver.CodeConcurrentChange,
		"tables were created or dropped during each of %d attempts to lock them", maxAttempts).
		WithHint("run the export again, or name the tables in Job.Tables")))
}

// lockAllTables locks the tables, and those that the queries may read.
func (s *session) lockAllTables(c *connection) error {
	var names, references []driver.TableName
	for _, t := range s.tables {
		if t.query == nil {
			names = append(names, s.qualifyName(t.name))
		} else if len(s.tables) > 1 { // a single statement locks its tables before it reads
			found, err := s.findReferences(newSQLText(t.query.SQL))
			if err != nil {
				return err
			}
			references = append(references, slices.DeleteFunc(found, s.isExcluded)...)
		}
	}
	if err := c.lockMetadata(names); err != nil {
		return err
	}
	return c.lockReferences(references)
}

// lockMetadata takes the metadata locks that block ALTER, TRUNCATE, RENAME and
// DROP, but no writer. It requests many in one statement, in which the server
// resolves a deadlock by retrying instead of failing.
func (c *connection) lockMetadata(names []driver.TableName) error {
	// This saves MariaDB three more lock requests for each table. Other servers ignore it.
	const skipStatistics = "/*M!100102 SET STATEMENT use_stat_tables = NEVER FOR */ "
	for chunk := range slices.Chunk(names, 100) {
		selects := make([]string, len(chunk))
		for i, name := range chunk {
			selects[i] = "SELECT 1 FROM " + quoteTable(name) + " WHERE 0"
		}
		// The statements are not pipelined, so that only one can wait for lock_wait_timeout.
		if err := c.executeStatements(skipStatistics + strings.Join(selects, " UNION ALL ")); err != nil {
			return err
		}
	}
	return nil
}

// lockReferences is lockMetadata for the result of findReferences, whose false positives may be unreadable.
func (c *connection) lockReferences(names []driver.TableName) error {
	for name := range slices.Chunk(names, 1) {
		if err := c.lockMetadata(name); driver.IsRetryable(err) {
			return err
		}
	}
	return c.err
}

// findReferences returns a superset of the tables and views that sql names.
func (s *session) findReferences(sql sqlText) (references []driver.TableName, err error) {
	if s.visibleRelations == nil {
		s.visibleRelations, err = s.listRelations("")
	}
	for _, name := range s.visibleRelations {
		isDefaultSchema := s.foldName(name.Schema) == s.foldName(s.config.database)
		if sql.mayReferTo(name.Name) && (isDefaultSchema || sql.mayReferTo(name.Schema)) {
			references = append(references, name)
		}
	}
	return references, err
}

func (s *session) parsePattern(option, input string) (*driver.TablePattern, error) {
	pattern, err := driver.ParseTablePattern(s.foldName(input), nameQuotes, driver.KeepCase)
	return pattern, setOption(err, option)
}

// setOption names the option that caused err, which may be nil.
func setOption(err error, option string) error {
	if err == nil {
		return nil
	}
	typed := *driver.ToError(driver.ErrUsage, err)
	typed.Option = option
	return &typed
}

// parseName leaves the case of a name unchanged, for the server to interpret.
func parseName(option, input string, maxComponents int) ([]string, error) {
	components, err := driver.SplitName(input, nameQuotes, driver.KeepCase)
	if len(components) > maxComponents {
		return nil, driver.NewUsageError(option, "the name %s has too many components", input).
			WithHint("put a name that contains a dot between backticks")
	}
	return components, setOption(err, option)
}

func parseTableName(input string) (driver.TableName, error) {
	components, err := parseName("Job.Tables", input, 2)
	switch {
	case err != nil:
		return driver.TableName{}, err
	case len(components) == 1:
		return driver.TableName{Name: components[0]}, nil
	}
	return driver.TableName{Schema: components[0], Name: components[1]}, nil
}

func (s *session) isExcluded(name driver.TableName) bool {
	name = s.normalizeName(name)
	return slices.ContainsFunc(s.exclusions, func(p *driver.TablePattern) bool { return p.MatchTable(name) })
}

// resolveTables returns the selected tables and views. Only with isLocked are their relations complete.
func (s *session) resolveTables(isLocked bool) ([]*table, error) {
	if s.request.AllTables {
		return s.resolveAllTables(isLocked)
	}
	var tables []*table
	isListed, isNamed := map[driver.TableName]bool{}, map[driver.TableName]bool{}
	for _, input := range s.request.Tables {
		names, isPattern, err := s.expandInput(input)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			key := s.normalizeName(name)
			if isNamed[key] && !isPattern {
				return nil, driver.NewUsageError("Job.Tables", "the table %s is named twice", name)
			}
			if !isListed[key] && !s.isExcluded(name) {
				tables = append(tables, &table{name: name})
			}
			isListed[key], isNamed[key] = true, isNamed[key] || !isPattern
		}
	}
	if !isLocked {
		return tables, nil
	}
	return tables, s.loadRelations(tables, true)
}

// expandInput returns the table that an element of Request.Tables names, or the tables that it matches.
func (s *session) expandInput(input string) (names []driver.TableName, isPattern bool, err error) {
	pattern, err := s.parsePattern("Job.Tables", input)
	if err != nil {
		return nil, false, err
	}
	if !pattern.HasSchema && s.config.database == "" {
		return nil, false, driver.NewUsageError("Job.Tables", "no database is selected for the table %s", input).
			WithHint(noDatabaseHint)
	}
	if !pattern.HasWildcard {
		name, err := parseTableName(input)
		return []driver.TableName{name}, false, err
	}
	schema := s.config.database
	if pattern.HasSchema {
		schema = ""
	}
	listed, err := s.listRelations(schema)
	if err != nil {
		return nil, true, err
	}
	var matches []*table
	hasExcludedMatch := false
	for _, name := range listed {
		isHidden := pattern.HasSchema && slices.Contains(systemSchemas, name.Schema) &&
			!strings.HasPrefix(strings.TrimLeft(input, nameQuotes), name.Schema)
		switch {
		case isHidden || !pattern.MatchTable(s.normalizeName(name)):
		case s.isExcluded(name):
			hasExcludedMatch = true
		case pattern.HasSchema:
			matches = append(matches, &table{name: name})
		default:
			matches = append(matches, &table{name: driver.TableName{Name: name.Name}})
		}
	}
	matches, err = s.keepBaseTables(matches, false)
	if err == nil && len(matches) == 0 && !hasExcludedMatch {
		err = setOption(driver.NewSourceError(driver.CodeNotFound, "no table matches %s", input), "Job.Tables")
	}
	for _, t := range matches {
		names = append(names, t.name)
	}
	return names, true, err
}

// keepBaseTables removes views and sequences, and sorts the remainder.
func (s *session) keepBaseTables(tables []*table, needsStatistics bool) ([]*table, error) {
	if err := s.loadRelations(tables, needsStatistics); err != nil {
		return nil, err
	}
	tables = slices.DeleteFunc(tables, func(t *table) bool { return t.relation.isView || t.relation.isSequence })
	slices.SortFunc(tables, func(a, b *table) int {
		return cmp.Or(strings.Compare(a.name.Schema, b.name.Schema), strings.Compare(a.name.Name, b.name.Name))
	})
	return slices.CompactFunc(tables, func(a, b *table) bool { return a.name == b.name }), nil
}

// resolveAllTables returns the user's tables, and sets s.schemas.
func (s *session) resolveAllTables(needsStatistics bool) ([]*table, error) {
	s.schemas = nil
	for _, input := range s.request.Schemas {
		components, err := parseName("Job.Schemas", input, 1)
		if err != nil {
			return nil, err
		}
		s.schemas = append(s.schemas, components[0])
	}
	searched := s.schemas
	if len(searched) == 0 {
		searched = []string{s.config.database}
	}
	isSchemaImplied := len(s.schemas) == 0 && s.config.database != ""
	if isSchemaImplied {
		s.schemas = []string{""}
	}
	var tables []*table
	for _, schema := range searched {
		names, err := s.listRelations(schema)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if schema == "" && slices.Contains(systemSchemas, name.Schema) || s.isExcluded(name) {
				continue
			}
			if isSchemaImplied {
				name.Schema = ""
			}
			tables = append(tables, &table{name: name})
		}
	}
	tables, err := s.keepBaseTables(tables, needsStatistics)
	isListed := make(map[driver.TableName]bool, len(tables))
	for _, t := range tables {
		isListed[s.normalizeName(t.name)] = true
	}
	return slices.DeleteFunc(tables, func(t *table) bool { return s.isRedundantMerge(t, isListed) }), err
}

// isRedundantMerge reports whether t is a MERGE table whose members are all listed
// or excluded. If its members cannot be determined, it is exported.
func (s *session) isRedundantMerge(t *table, isListed map[driver.TableName]bool) bool {
	if !strings.EqualFold(t.relation.engine, "MRG_MyISAM") {
		return false
	}
	mergeName := s.qualifyName(t.name)
	row, _ := s.primary.queryRow("SHOW CREATE TABLE " + quoteTable(mergeName))
	_, members, ok := strings.CutLast(row.getValue(1), " UNION=(")
	if !ok {
		return false
	}
	const namePattern = "(?:`[^`]*`|\"[^\"]*\"|[^`\",])+"
	for _, input := range regexp.MustCompile(namePattern).FindAllString(strings.TrimSuffix(members, ")"), -1) {
		member, err := parseTableName(input)
		member.Schema = cmp.Or(member.Schema, mergeName.Schema)
		if err != nil || !isListed[s.normalizeName(member)] && !s.isExcluded(member) {
			return false
		}
	}
	return true
}
