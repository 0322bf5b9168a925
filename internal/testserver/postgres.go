package testserver

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
)

// Postgres is a PostgreSQL server, or a PgBouncer in front of one. Every role has trust
// authentication except "guarded", which uses SCRAM. The server supports TLS.
type Postgres struct {
	*Process
	// CertFile is the path of the server's self-signed certificate.
	CertFile string

	databaseCount atomic.Int32
}

// StartPostgres starts a new server, with settings such as "shared_buffers=1GB".
func StartPostgres(settings ...string) (*Postgres, error) {
	return startPostgres(settings, "initdb",
		"-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
}

// StartStandby starts a streaming standby of the server.
func (p *Postgres) StartStandby(settings ...string) (*Postgres, error) {
	return startPostgres(settings, "pg_basebackup", "-d", p.URL("postgres"), "-R", "--checkpoint=fast", "--no-sync")
}

// startPostgres runs initProgram with args to create the data directory, then starts the server.
func startPostgres(settings []string, initProgram string, args ...string) (*Postgres, error) {
	return launchPostgres("postgres", func(p *Postgres) error {
		initPath, err := FindProgram("postgresql", initProgram)
		if err != nil {
			return err
		}
		if _, err := RunCommand(p.NewCommand(initPath, append(args, "-D", "data")...)); err != nil {
			return err
		}
		hbaFile, err := p.WriteFile("hba", []byte("host all guarded 127.0.0.1/32 scram-sha-256\n"+
			"local all all trust\nhost all all 127.0.0.1/32 trust\nhost replication all 127.0.0.1/32 trust\n"))
		if err != nil {
			return err
		}
		var keyFile string
		p.CertFile, keyFile, err = p.WriteCertificate()
		if err != nil {
			return err
		}
		args := []string{"-D", "data", "-p", strconv.Itoa(p.Port), "-k", p.Directory}
		for _, setting := range append([]string{
			"listen_addresses=127.0.0.1", "fsync=off", "timezone=UTC", "hba_file=" + hbaFile,
			"ssl=on", "ssl_cert_file=" + p.CertFile, "ssl_key_file=" + keyFile,
		}, settings...) {
			args = append(args, "-c", setting)
		}
		cmd := p.NewCommand(filepath.Join(filepath.Dir(initPath), "postgres"), args...)
		return p.Start(cmd, syscall.SIGQUIT, p.checkReady)
	})
}

// StartPgBouncer starts a PgBouncer in transaction mode, with a pool of the given size.
func (p *Postgres) StartPgBouncer(poolSize int) (*Postgres, error) {
	return launchPostgres("pgbouncer", func(b *Postgres) error {
		program, err := FindProgram("pgbouncer", "pgbouncer")
		if err != nil {
			return err
		}
		config, err := b.WriteFile("pgbouncer.ini", fmt.Appendf(nil,
			"[databases]\n* = host=127.0.0.1 port=%d user=postgres\n"+
				"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\nauth_type = any\n"+
				"pool_mode = transaction\ndefault_pool_size = %d\n", p.Port, b.Port, poolSize))
		if err != nil {
			return err
		}
		return b.Start(b.NewCommand(program, config), syscall.SIGKILL, b.checkReady)
	})
}

// launchPostgres allocates a directory and a port, calls start, and cleans up if start fails.
func launchPostgres(name string, start func(*Postgres) error) (*Postgres, error) {
	process, err := NewProcess(name)
	if err != nil {
		return nil, err
	}
	p := &Postgres{Process: process}
	if err := start(p); err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

func (p *Postgres) checkReady(ctx context.Context) error {
	conn, err := pgconn.Connect(ctx, p.URL("postgres"))
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

// URL returns the connection URL of database for the superuser, without TLS.
// Parameters can be appended, as in URL(name) + "&user=reader".
func (p *Postgres) URL(database string) string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/%s?sslmode=disable", p.Port, database)
}

// NewDatabase creates a database, runs a psql script in it, and returns its name.
func (p *Postgres) NewDatabase(script string) (string, error) {
	name := "db" + strconv.Itoa(int(p.databaseCount.Add(1)))
	_, err := RunPsql(p.URL("postgres"), "CREATE DATABASE "+name+";\n\\c "+name+"\n"+script)
	return name, err
}

// RunPsql runs a script, stops at its first error, and returns its output,
// unaligned and without headers.
func RunPsql(url, script string) (string, error) {
	psql, err := FindProgram("postgresql", "psql")
	if err != nil {
		return "", err
	}
	cmd := exec.Command(psql, "-XqAt", "-v", "ON_ERROR_STOP=1", url)
	cmd.Stdin = strings.NewReader(script)
	out, err := RunCommand(cmd)
	return string(out), err
}
