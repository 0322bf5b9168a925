package postgres

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/export/internal/driver"
)

// cleanupTimeout is how long a server has to process a cancel request or a rollback before its connection is dropped.
const cleanupTimeout = 2 * time.Second

// A connection is one connection of a session.
type connection struct {
	conn     *pgconn.PgConn
	activity *driver.ConnectionActivity
	// searchPath is the search_path that the connection string asks for, or "".
	searchPath string
	// release returns a borrowed connection to its owner. It is nil if the session opened the connection.
	release func()
	// rollbackSQL ends the session's transaction or savepoint. It is empty until that has begun.
	rollbackSQL string
	// minRoundTrip is the shortest round trip so far, an upper bound of the network's latency.
	minRoundTrip time.Duration
}

// run executes statements in one round trip, and returns a result for each.
// If ctx ends, it cancels the server's work.
func (c *connection) run(ctx context.Context, statements ...statement) (results []*pgconn.Result, err error) {
	if len(statements) == 0 {
		return nil, nil
	}
	err = c.withCancelRequest(ctx, func() error {
		results, err = c.runPipeline(context.Background(), statements)
		return err
	})
	return results, err
}

// runPipeline is like run, but drops the connection as soon as ctx ends.
func (c *connection) runPipeline(ctx context.Context, statements []statement) ([]*pgconn.Result, error) {
	c.activity.BeginWait()
	defer c.activity.EndWait()
	pipeline := c.conn.StartPipeline(ctx)
	for _, s := range statements {
		values, typeOIDs := s.encodeParams()
		if s.isDescribeOnly {
			pipeline.SendPrepare("", s.sql, typeOIDs)
		} else {
			pipeline.SendQueryParams(s.sql, values, typeOIDs, nil, nil)
		}
	}
	startTime := time.Now()
	if err := pipeline.Sync(); err != nil {
		return nil, err
	}
	results := make([]*pgconn.Result, len(statements))
	for i, s := range statements {
		results[i] = readResult(pipeline)
		if err := results[i].Err; err != nil {
			_ = pipeline.Close()
			return nil, &statementError{statement: s, err: err}
		}
		c.activity.BeginWait()
	}
	elapsed := time.Since(startTime)
	c.minRoundTrip = min(elapsed, cmp.Or(c.minRoundTrip, elapsed))
	return results, pipeline.Close()
}

func readResult(pipeline *pgconn.Pipeline) *pgconn.Result {
	response, err := pipeline.GetResults()
	switch response := response.(type) {
	case *pgconn.StatementDescription:
		return &pgconn.Result{FieldDescriptions: response.Fields}
	case *pgconn.ResultReader:
		// Read keeps the fields only of a result that has rows.
		fields := slices.Clone(response.FieldDescriptions())
		result := response.Read()
		result.FieldDescriptions = fields
		return result
	}
	return &pgconn.Result{Err: cmp.Or(err, errUnexpectedResponse)}
}

// withCancelRequest calls exchange, and cancels the server's work if ctx ends
// meanwhile. The connection remains usable unless the server ignores that.
func (c *connection) withCancelRequest(ctx context.Context, exchange func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	exchangeDone, cancelDone := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(cancelDone)
		c.cancelUntil(exchangeDone)
	})
	defer func() {
		close(exchangeDone)
		if !stop() {
			<-cancelDone
		}
	}()
	return exchange()
}

// cancelUntil repeats a cancel request until done is closed, because one that arrives between two statements is lost.
func (c *connection) cancelUntil(done <-chan struct{}) {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	_ = c.conn.Conn().SetDeadline(time.Now().Add(cleanupTimeout))
	for ctx.Err() == nil {
		_ = c.conn.CancelRequest(ctx)
		select {
		case <-done:
			_ = c.conn.Conn().SetDeadline(time.Time{})
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
	_ = c.conn.Conn().Close()
}

// drop closes a connection whose protocol state is unknown.
func (c *connection) drop() {
	_ = c.conn.Conn().Close()
	_ = c.conn.Close(context.Background())
}

// close ends the transaction, and closes or releases the connection.
func (c *connection) close() {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	// A pooler discards a server connection that is left in a transaction, and a
	// server logs it, so roll back even before closing.
	if c.rollbackSQL != "" && !c.conn.IsClosed() {
		if err := c.conn.Exec(ctx, c.rollbackSQL).Close(); err != nil {
			c.drop()
		}
	}
	if c.release == nil {
		_ = c.conn.Close(ctx)
	}
	if c.conn.IsClosed() {
		_ = c.conn.Conn().Close()
		select {
		case <-c.conn.CleanupDone():
		case <-ctx.Done():
		}
	}
	if c.release != nil {
		c.release()
	}
}

// getMajorVersion returns 18 for PostgreSQL 18.6.
func (c *connection) getMajorVersion() (version int) {
	for _, digit := range c.conn.ParameterStatus("server_version") {
		if digit < '0' || digit > '9' {
			break
		}
		version = version*10 + int(digit-'0')
	}
	return version
}

// isUTF8Valid is false for a SQL_ASCII database, which does not validate the text that it stores.
func (c *connection) isUTF8Valid() bool {
	return c.conn.ParameterStatus("server_encoding") != "SQL_ASCII"
}

// setClientEncoding returns the statements that select UTF-8. A SQL_ASCII database
// would then fail on invalid bytes, so it sends them unchanged for the format to check.
func (c *connection) setClientEncoding() []statement {
	encoding := "UTF8"
	if !c.isUTF8Valid() {
		encoding = "SQL_ASCII"
	}
	if c.conn.ParameterStatus("client_encoding") == encoding {
		return nil
	}
	return []statement{setLocal("client_encoding", encoding)}
}
