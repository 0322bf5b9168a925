// Package postgres is the export source for PostgreSQL.
//
// Several connections read from one consistent snapshot: a large table in page
// ranges, and small tables concurrently. A query, a view, or a table that cannot
// be split safely is read on one connection. Everything runs in a read-only
// transaction, and no setting outlives it.
package postgres

import (
	"context"
	"net"
	"net/url"
	"strconv"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/driver"
)

// URL returns the database at a postgres:// URL or a libpq keyword string.
// Missing settings come from the PG* variables, the service file and .pgpass, as
// they do for psql. The URLs of JDBC, SQLAlchemy, Django and Prisma work too.
func URL(url string) export.Source { return newURLSource(url) }

func newURLSource(text string) *source {
	getConfig := sync.OnceValues(func() (*config, error) { return parseConfig(text) })
	acquire := func(ctx context.Context) (*connection, error) {
		parsed, err := getConfig()
		if err != nil {
			return nil, err
		}
		conn, err := pgconn.ConnectConfig(ctx, parsed.Config)
		if err != nil {
			return nil, hideParameterName(err, text)
		}
		return &connection{conn: conn, searchPath: parsed.searchPath}, nil
	}
	return &source{getConfig: getConfig, acquire: acquire, isDialer: true}
}

// Conn returns a source that reads on conn alone, and leaves it open and
// unchanged. If conn is in a transaction, the export runs inside it.
func Conn(conn *pgx.Conn) export.Source {
	return &source{
		isSingleConnection: true,
		getConfig:          func() (*config, error) { return &config{Config: &conn.Config().Config}, nil },
		acquire: func(context.Context) (*connection, error) {
			return &connection{conn: conn.PgConn(), release: func() {}}, nil
		},
	}
}

// Pool returns a source that reads on connections from pool. It waits for the
// first connection, and continues without any others that are unavailable.
func Pool(pool *pgxpool.Pool) export.Source {
	return &source{
		getConfig: func() (*config, error) { return &config{Config: &pool.Config().ConnConfig.Config}, nil },
		acquire: func(ctx context.Context) (*connection, error) {
			conn, err := pool.Acquire(ctx)
			if err != nil {
				return nil, err
			}
			return &connection{conn: conn.Conn().PgConn(), release: conn.Release}, nil
		},
	}
}

type source struct {
	getConfig func() (*config, error)
	acquire   func(context.Context) (*connection, error)
	// isSingleConnection is set if a session may call acquire only once.
	isSingleConnection bool
	// isDialer is set if acquire waits only for the server, and not for a pool.
	isDialer bool
}

// openConnection acquires a connection, and registers it with the watchdog.
func (s *source) openConnection(ctx context.Context, registry *driver.ConnectionRegistry) (*connection, error) {
	activity := registry.Register()
	if s.isDialer {
		activity.BeginWait()
		defer activity.EndWait()
	}
	c, err := s.acquire(ctx)
	if err != nil {
		return nil, err
	}
	c.activity = activity
	activity.SetID(driver.SessionID{Number: uint64(c.conn.PID())})
	return c, nil
}

// Open implements driver.Source.
func (s *source) Open(ctx context.Context, request *driver.Request) (driver.Session, error) {
	if request.IsEmpty() {
		return nil, driver.ErrNothingSelected
	}
	opened, err := openSession(ctx, s, request, nil)
	if err != nil {
		return nil, err
	}
	return opened, nil
}

// GetLocation implements driver.Locator.
func (s *source) GetLocation() string {
	parsed, err := s.getConfig()
	if err != nil {
		return ""
	}
	host := parsed.Host
	if isSocketDirectory(host) {
		host = url.PathEscape(host)
	}
	address := net.JoinHostPort(host, strconv.Itoa(int(parsed.Port)))
	return "postgres://" + url.User(parsed.User).String() + "@" + address + "/" + url.PathEscape(parsed.Database)
}
