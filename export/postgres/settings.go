package postgres

import (
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/export/internal/driver"
)

// settings is the state of a connection that affects an export.
type settings struct {
	user string
	// snapshotID is the snapshot in the form xmin:xmax:xip_list.
	snapshotID string
	sessionID  driver.SessionID
	values     map[string]string
}

// sharedSettingNames change the meaning of a condition or the text of a value, so workers copy the leader's.
var sharedSettingNames = []string{
	"TimeZone", "DateStyle", "IntervalStyle", "extra_float_digits", "bytea_output", "lc_monetary", "search_path",
}

const (
	settingParallelWorkers  = "max_parallel_workers_per_gather"
	settingIsolation        = "transaction_isolation"
	settingDefaultIsolation = "default_transaction_isolation"
	settingBlockSize        = "block_size"
)

var settingNames = slices.Concat(sharedSettingNames,
	[]string{settingParallelWorkers, settingIsolation, settingDefaultIsolation, settingBlockSize})

// enableDisconnectCheck makes the server end a query whose client was killed,
// which it otherwise detects only when it sends a row. Not every system supports it.
const enableDisconnectCheck = `CASE WHEN pg_catalog.current_setting('client_connection_check_interval', true) = '0'
	AND pg_catalog.strpos(pg_catalog.version(), 'linux') > 0
	THEN pg_catalog.set_config('client_connection_check_interval', '2s', true) END`

// selectSettings returns the statement whose result is the input of parseSettings.
func selectSettings() statement {
	values := "pg_catalog.current_setting('" + strings.Join(settingNames, "'), pg_catalog.current_setting('") + "')"
	return newStatement("SELECT current_user, pg_catalog.txid_current_snapshot(), " +
		sessionIDColumns + ", " + values + ", " + enableDisconnectCheck)
}

func parseSettings(result *pgconn.Result) *settings {
	row := result.Rows[0]
	s := &settings{
		user: string(row[0]), snapshotID: string(row[1]), sessionID: parseSessionID(row[2:]),
		values: map[string]string{},
	}
	for i, name := range settingNames {
		s.values[name] = string(row[4+i])
	}
	return s
}

func (s *settings) getInteger(name string) int64 {
	value, _ := strconv.ParseInt(s.values[name], 10, 64)
	return value
}

// hasStableSnapshot reports whether all statements of the transaction use one snapshot.
func (s *settings) hasStableSnapshot() bool {
	return !strings.HasPrefix(s.values[settingIsolation], "read")
}

func (s *settings) isUTC() bool {
	zone := strings.TrimPrefix(s.values["TimeZone"], "Etc/")
	return slices.Contains([]string{"UTC", "UCT", "GMT", "GMT0", "Universal", "Zulu", "Greenwich"}, zone)
}

// An override changes settings for the duration of some statements.
type override struct {
	apply, restore []statement
}

// addSetting makes the override change the setting name from previous to value.
func (o *override) addSetting(name, value, previous string) {
	o.apply = append(slices.Clip(o.apply), setLocal(name, value))
	o.restore = append([]statement{setLocal(name, previous)}, o.restore...)
}

// wrapStatements returns statements, preceded by apply and followed by restore.
func (o *override) wrapStatements(statements ...statement) []statement {
	return slices.Concat(o.apply, statements, o.restore)
}

// getDefaultStyles returns the override that selects the default output styles. It is usually empty.
func (s *settings) getDefaultStyles() (styles override) {
	for _, style := range []struct {
		name, defaultValue string
		isDefault          bool
	}{
		// "ISO" alone keeps the session's order of day and month.
		{name: "DateStyle", defaultValue: "ISO", isDefault: strings.HasPrefix(s.values["DateStyle"], "ISO")},
		{name: "IntervalStyle", defaultValue: "postgres", isDefault: s.values["IntervalStyle"] == "postgres"},
		{name: "extra_float_digits", defaultValue: "3", isDefault: s.getInteger("extra_float_digits") > 0},
		{name: "bytea_output", defaultValue: "hex", isDefault: s.values["bytea_output"] == "hex"},
	} {
		if !style.isDefault {
			styles.addSetting(style.name, style.defaultValue, s.values[style.name])
		}
	}
	return styles
}

// scanSettings make the server return a table's rows in page order, and read only the pages of a range.
var scanSettings = []statement{
	setLocal("synchronize_seqscans", "off"), setLocal("enable_tidscan", "on"), setLocal(settingParallelWorkers, "0"),
}
