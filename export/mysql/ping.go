package mysql

import (
	"context"
	"slices"
	"strconv"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export/internal/driver"
)

// The columns of SHOW PROCESSLIST.
const (
	threadIDColumn        = 0
	threadCommandColumn   = 4
	threadStateColumn     = 6
	threadStatementColumn = 7
)

// loadSessionID sets id and isDirect.
func (c *connection) loadSessionID() error {
	row, err := c.queryRow("SELECT CONNECTION_ID(), CONCAT_WS(':', @@hostname, @@port, @@server_id) LIMIT 1")
	if err != nil {
		return err
	}
	number, err := strconv.ParseUint(row.getValue(0), 10, 64)
	c.id = driver.SessionID{Server: row.getValue(1), Number: number}
	c.activity.SetID(c.id)
	// A proxy that interprets the protocol puts its own ID in the handshake.
	c.isDirect = uint32(number) == c.handshakeID
	return err
}

// Ping implements driver.Pinger.
func (s source) Ping(ctx context.Context, sessions []driver.SessionID) (inactive []driver.SessionID) {
	config, err := loadConfig(*s.url)
	if err != nil {
		return nil
	}
	config.connectTimeout = 0 // an early return would count as an answer
	c, err := connect(ctx, config, nil)
	if err != nil {
		return nil
	}
	defer c.closeSocket()
	ctx, cancel := driver.WithPingQueryTimeout(ctx)
	defer cancel()
	defer c.interruptOnCancel(ctx)()
	if c.loadSessionID() != nil {
		return nil
	}
	threads, err := c.queryRows("SHOW PROCESSLIST")
	if err != nil {
		return nil
	}
	for _, id := range sessions {
		if id == (driver.SessionID{}) || id.Server == c.id.Server && c.isThreadInactive(id.Number, threads) {
			inactive = append(inactive, id)
		}
	}
	return inactive
}

// isThreadInactive reports whether a thread is idle, blocked on its client, or gone.
func (c *connection) isThreadInactive(number uint64, threads []textRow) bool {
	id := strconv.FormatUint(number, 10)
	for _, thread := range threads {
		if thread.getValue(threadIDColumn) == id {
			writingStates := []string{"Writing to net", "Sending to client"}
			isWriting := slices.Contains(writingStates, thread.getValue(threadStateColumn))
			return isWriting || thread.getValue(threadCommandColumn) == "Sleep"
		}
	}
	// The list also omits a thread while it runs another user's stored function.
	explain := "EXPLAIN FOR CONNECTION "
	if c.isMariaDB() {
		explain = "SHOW EXPLAIN FOR "
	}
	return hasErrorNumber(c.executeStatements(explain+id), proto.ER_NO_SUCH_THREAD)
}
