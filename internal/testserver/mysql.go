package testserver

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

// MySQL is a MariaDB or Oracle MySQL server. The root user has no password. It
// supports TLS, and its system time zone is UTC unless a setting is TZ=zone.
type MySQL struct {
	*Process
	// CertFile is the path of the server's self-signed certificate.
	CertFile string
	// Socket is the path of the server's Unix socket.
	Socket string

	clientPath    string
	databaseCount atomic.Int32
}

// StartMariaDB starts a new server, with settings such as "innodb_buffer_pool_size=1G".
func StartMariaDB(settings ...string) (*MySQL, error) {
	return startMySQL("mariadb", "mariadbd", "mariadb-install-db",
		[]string{"--auth-root-authentication-method=normal", "--skip-test-db"},
		slices.Concat([]string{"innodb_log_file_size=32M"}, settings))
}

// StartMySQL starts a new Oracle MySQL server, which takes several seconds.
func StartMySQL(settings ...string) (*MySQL, error) {
	return startMySQL("mysql", "mysqld", "mysqld",
		[]string{"--initialize-insecure", "--auto-generate-certs=OFF"},
		slices.Concat([]string{"mysqlx=OFF", "skip_log_bin", "innodb_redo_log_capacity=32M"}, settings))
}

// startMySQL starts a server from the given programs. name is both the conda environment and the client program.
func startMySQL(name, server, installer string, installArgs, settings []string) (_ *MySQL, err error) {
	m := new(MySQL)
	for path, program := range map[*string]string{&server: server, &installer: installer, &m.clientPath: name} {
		*path, err = FindProgram(name, program)
		if err != nil {
			return nil, err
		}
	}
	m.Process, err = NewProcess(name)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			m.Stop()
		}
	}()
	m.Socket = filepath.Join(m.Directory, "socket")
	// A server clears its temporary directory at startup, so each has its own.
	commonArgs := []string{
		"--no-defaults",
		"--datadir=" + filepath.Join(m.Directory, "data"),
		"--tmpdir=" + m.Directory,
		"--innodb_flush_log_at_trx_commit=0",
		"--innodb_doublewrite=0",
		"--innodb_flush_method=nosync",
	}
	if _, err = RunCommand(m.NewCommand(installer, slices.Concat(commonArgs, installArgs)...)); err != nil {
		return nil, err
	}
	var keyFile string
	m.CertFile, keyFile, err = m.WriteCertificate()
	if err != nil {
		return nil, err
	}
	args := append(commonArgs, "--bind_address=127.0.0.1", "--port="+strconv.Itoa(m.Port), "--socket="+m.Socket,
		"--ssl_cert="+m.CertFile, "--ssl_key="+keyFile, "--character_set_server=utf8mb4", "--max_allowed_packet=256M")
	timeZone := "TZ=UTC"
	for _, setting := range settings {
		if strings.HasPrefix(setting, "TZ=") {
			timeZone = setting
		} else {
			args = append(args, "--"+setting)
		}
	}
	cmd := m.NewCommand(server, args...)
	cmd.Env = append(cmd.Env, timeZone)
	return m, m.Start(cmd, syscall.SIGKILL, m.checkReady)
}

func (m *MySQL) checkReady(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", m.Socket)
	if err != nil {
		return err
	}
	_ = conn.Close()
	_, err = m.RunScript("mysql", "DO 1")
	return err
}

// URL returns the connection URL of database for root, without TLS. Parameters
// can be appended, as in URL(name) + "&user=reader".
func (m *MySQL) URL(database string) string {
	return fmt.Sprintf("mysql://root:@127.0.0.1:%d/%s?ssl-mode=disabled", m.Port, database)
}

// NewDatabase creates a database, runs a script in it, and returns its name.
func (m *MySQL) NewDatabase(script string) (string, error) {
	name := "db" + strconv.Itoa(int(m.databaseCount.Add(1)))
	_, err := m.RunScript("mysql", "CREATE DATABASE "+name+";\nUSE "+name+";\n"+script)
	return name, err
}

// NewClientCommand returns a command that runs the server's CLI client as root over TCP.
func (m *MySQL) NewClientCommand(database string, args ...string) *exec.Cmd {
	disableTLSFlag := "--skip-ssl"
	if filepath.Base(m.clientPath) == "mysql" {
		disableTLSFlag = "--ssl-mode=DISABLED"
	}
	connectionArgs := []string{
		"--no-defaults", "--protocol=tcp", "--host=127.0.0.1", "--port=" + strconv.Itoa(m.Port), "--user=root",
		disableTLSFlag, "--default-character-set=utf8mb4", "--database=" + database,
	}
	return m.NewCommand(m.clientPath, append(connectionArgs, args...)...)
}

// RunScript runs a script, stops at its first error, and returns its output,
// with tabs between the values and without headers or escapes.
func (m *MySQL) RunScript(database, script string) (string, error) {
	cmd := m.NewClientCommand(database, "--batch", "--raw", "--skip-column-names", "--max-allowed-packet=256M")
	cmd.Stdin = strings.NewReader(script)
	out, err := RunCommand(cmd)
	return string(out), err
}
