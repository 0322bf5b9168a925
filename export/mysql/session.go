package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export/internal/driver"
)

// A session is one read-only consistent snapshot.
type session struct {
	request *driver.Request
	config  *config
	// primary holds the metadata locks, and is reader 0.
	primary *connection
	// catalog, if not nil, runs the catalog queries instead of primary.
	catalog *connection
	// secondaries are the other readers, which share its snapshot for the tables that have isShared set.
	secondaries []*connection
	// sharingMethod says how they share it.
	sharingMethod string
	server        serverInfo
	// timestamp is the value that NOW() is fixed to on all connections, or "".
	timestamp string

	tables []*table
	// schemas are those that AllTables searched, in the form of TableName.Schema, or nil for all.
	schemas    []string
	exclusions []*driver.TablePattern
	// visibleRelations caches the names of all tables and views on the server.
	visibleRelations []driver.TableName
	// planned is the latest batch of Plan.
	planned []*table
	// started is the query whose result is waiting on primary, if any.
	started *table

	// zone is nil until a TIMESTAMP requires it.
	zone             *timeZone
	charsets         charsetCache
	reportedWarnings sync.Map
}

// serverInfo has the variables of the server and of the configured session.
type serverInfo struct {
	// ignoresNameCase is set if the names of databases and tables are case-insensitive.
	ignoresNameCase     bool
	hasBackslashEscapes bool
	isOracleMode        bool
	timeZone            string
	dataDirectory       string
}

// A table is a table, a view or a query of the request.
type table struct {
	name driver.TableName
	// query is nil for a table or a view.
	query     *query
	relation  relation
	selection driver.Selection
	// definition is loaded and released in batches.
	definition *tableDefinition
	// isShared is set if all readers have the same snapshot of the table. Otherwise serialReason says why not.
	isShared     bool
	serialReason string
	// scan is set while the table is in the latest batch of Plan.
	scan *scanPlan
}

func (t *table) isInnoDB() bool { return t.relation.isTable && t.relation.engine == "InnoDB" }

// GetTables implements driver.Session.
func (s *session) GetTables() []driver.TableName {
	names := make([]driver.TableName, len(s.tables))
	for i, t := range s.tables {
		names[i] = t.name
	}
	return names
}

// GetSchemas implements driver.Session.
func (s *session) GetSchemas() []string { return s.schemas }

// GetSnapshot implements driver.Session. InnoDB has no identifier for a read view.
func (s *session) GetSnapshot() string { return "" }

// Close implements driver.Session.
func (s *session) Close() { closeConnections(s.listConnections()) }

func (s *session) listConnections() []*connection {
	connections := append([]*connection{s.primary}, s.secondaries...)
	if s.catalog != nil {
		connections = append(connections, s.catalog)
	}
	return connections
}

// closeConnections closes concurrently, since each connection may have a statement to kill.
func closeConnections(connections []*connection) {
	var group sync.WaitGroup
	for _, c := range connections {
		group.Go(c.close)
	}
	group.Wait()
}

func (s *session) begin(ctx context.Context) error {
	defer s.primary.interruptOnCancel(ctx)()
	if err := s.primary.loadSessionID(); err != nil {
		return err
	}
	if err := s.configureSession(s.primary); err != nil {
		return err
	}
	if err := s.loadServerInfo(); err != nil {
		return err
	}
	queries, err := s.loadQueries()
	if err != nil {
		return err
	}
	if err := s.parseExclusions(); err != nil {
		return err
	}
	tables, err := s.resolveTables(false)
	if err != nil {
		return err
	}
	s.openCatalogConnection(ctx, len(tables))
	defer interruptAllOnCancel(ctx, s.listConnections())()
	if err := s.lockSelectedTables(tables, queries); err != nil {
		return err
	}
	selections, err := s.request.Select(s.GetTables(), s.getColumnNames)
	if err != nil {
		return err
	}
	for i, selection := range selections {
		s.tables[i].selection = selection
	}
	if err := s.fixTimestamp(); err != nil {
		return err
	}
	return s.shareSnapshot(ctx)
}

// configureSession prepares a connection for reading.
func (s *session) configureSession(c *connection) error {
	// The session is read-only as well as the transaction, for statements that commit implicitly.
	statements := []string{"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"}
	if len(s.config.sessionVariables) > 0 {
		statements = append(statements, "SET "+strings.Join(s.config.sessionVariables, ", "))
	}
	if err := c.executeStatements(append(statements, s.buildRequiredSettings())...); err != nil {
		return err
	}
	err := c.executeStatements("SET max_error_count = " + strconv.Itoa(maxListedWarnings))
	if hasErrorNumber(err, proto.ER_SPECIFIC_ACCESS_DENIED_ERROR) { // from MySQL 8, it requires a privilege
		return nil
	}
	return err
}

// buildRequiredSettings returns the statement that sets the variables on which an export depends.
func (s *session) buildRequiredSettings() string {
	// A server-wide sql_select_limit would truncate results silently, and the two
	// timeouts would disconnect a slow consumer. Notes would fill the list of warnings.
	settings := fmt.Sprintf("SET NAMES utf8mb4, character_set_results = NULL, "+
		"sql_select_limit = 18446744073709551615, net_write_timeout = %d, wait_timeout = %[1]d, "+
		"lock_wait_timeout = %d, sql_notes = 0 /*!80003 , information_schema_stats_expiry = 0 */",
		maxTimeoutSeconds, s.config.lockWaitSeconds)
	if zone := s.request.TimeZone; strings.EqualFold(zone, "UTC") {
		settings += ", time_zone = '+00:00'" // the name requires tables that many servers lack
	} else if zone != "" {
		settings += ", time_zone = " + formatText(zone)
	}
	if s.timestamp != "" {
		settings += ", timestamp = " + s.timestamp
	}
	return settings
}

func (s *session) loadServerInfo() error {
	row, err := s.primary.queryRow("SELECT @@lower_case_table_names, @@sql_mode, @@time_zone, @@datadir")
	s.server = serverInfo{
		ignoresNameCase:     row.getValue(0) != "0",
		hasBackslashEscapes: !strings.Contains(row.getValue(1), "NO_BACKSLASH_ESCAPES"),
		isOracleMode:        strings.Contains(row.getValue(1), "ORACLE"),
		timeZone:            row.getValue(2),
		dataDirectory:       row.getValue(3),
	}
	return err
}

// fixTimestamp gives NOW() one value, if the user's SQL may run once for each of several splits.
func (s *session) fixTimestamp() error {
	isNeeded := slices.ContainsFunc(s.tables, func(t *table) bool {
		return t.selection.Where != "" || t.selection.SplitBy != ""
	})
	if !isNeeded {
		return nil
	}
	row, err := s.primary.queryRow("SELECT CAST(@@timestamp AS DECIMAL(16, 6))")
	if err != nil {
		return err
	}
	err = s.primary.executeStatements("SET timestamp = " + row.getValue(0))
	if err == nil {
		s.timestamp = row.getValue(0)
	} else if s.primary.err == nil { // MariaDB's secure_timestamp forbids it
		s.request.Logger.Info("NOW() may differ between splits", "error", err)
	}
	return s.primary.err
}

// qualifyName adds the default database to a name without a schema.
func (s *session) qualifyName(name driver.TableName) driver.TableName {
	return driver.TableName{Schema: cmp.Or(name.Schema, s.config.database), Name: name.Name}
}

// foldName applies the server's case rule to the name of a database or a table.
func (s *session) foldName(name string) string {
	if s.server.ignoresNameCase {
		return strings.ToLower(name)
	}
	return name
}

// normalizeName returns a name that is equal for all references to the same table.
func (s *session) normalizeName(name driver.TableName) driver.TableName {
	name = s.qualifyName(name)
	return driver.TableName{Schema: s.foldName(name.Schema), Name: s.foldName(name.Name)}
}
