package postgres

import (
	"context"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/export/internal/driver"
)

// sessionIDColumns identify the server by its start time, in a form that no setting changes.
const sessionIDColumns = `pg_catalog.encode(
	pg_catalog.timestamptz_send(pg_catalog.pg_postmaster_start_time()), 'hex'), pg_catalog.pg_backend_pid()`

func parseSessionID(row [][]byte) driver.SessionID {
	pid, _ := strconv.ParseUint(string(row[1]), 10, 32)
	return driver.SessionID{Server: string(row[0]), Number: pid}
}

// listBackends returns each backend's PID, and whether it is this user's and waits for its client.
const listBackends = `SELECT pid,
	wait_event_type = 'Client' AND usename = session_user AND datname = pg_catalog.current_database()
	FROM pg_catalog.pg_stat_activity`

// Ping implements driver.Pinger.
func (s *source) Ping(ctx context.Context, sessions []driver.SessionID) (inactive []driver.SessionID) {
	parsed, err := s.getConfig()
	if err != nil {
		return nil
	}
	config := parsed.Copy()
	config.ConnectTimeout, config.AfterConnect = 0, nil
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil
	}
	defer conn.Close(ctx)
	ctx, cancel := driver.WithPingQueryTimeout(ctx)
	defer cancel()
	results, err := conn.Exec(ctx, "SELECT "+sessionIDColumns+"; "+listBackends).ReadAll()
	if err != nil {
		return nil
	}
	pingSession := parseSessionID(results[0].Rows[0])
	isWaitingForClient := map[string]bool{} // by PID
	for _, row := range results[1].Rows {
		isWaitingForClient[string(row[0])] = string(row[1]) == "t"
	}
	return slices.DeleteFunc(slices.Clone(sessions), func(id driver.SessionID) bool {
		isWaiting, exists := isWaitingForClient[strconv.FormatUint(id.Number, 10)]
		switch id.Server {
		case pingSession.Server:
			return exists && !isWaiting
		case "": // The PID is from the login, where a pooler invents one.
			hasPooler := pingSession.Number != uint64(conn.PID())
			return id.Number != 0 && (hasPooler || !isWaiting)
		}
		return true // another server behind the same address
	})
}
