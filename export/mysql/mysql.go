// Package mysql is the MySQL and MariaDB source for the package export.
//
// It streams binary rows from one read-only consistent snapshot, and needs only
// the SELECT privilege. Large tables are read in parallel, by primary key ranges,
// if several connections can provably share that snapshot.
package mysql

import (
	"context"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/driver"
)

// URL returns the database at an address of the form
//
//	mysql://user:password@host:port/database?name=value&...
//
// Every part after the scheme is optional. The parameters are user, password,
// socket, ssl-mode, ssl-ca, ssl-cert, ssl-key, tls-version, connect-timeout and
// lock-wait-timeout. Missing settings come from the client groups of ~/.my.cnf,
// and a password finally from MYSQL_PWD.
//
// The connection strings of common clients are accepted too: the schemes mariadb,
// jdbc:mysql, mysql+pymysql and mysql2, their parameters, and Go DSNs such as
// user:password@tcp(host:3306)/database.
//
// A job's placeholders are question marks. A server's error is a *MyError of
// github.com/go-mysql-org/go-mysql/mysql, in the chain of the job's error.
func URL(url string) export.Source { return source{url: &url} }

// source holds a pointer so that printing a job does not print the password.
type source struct{ url *string }

// Open implements driver.Source.
func (s source) Open(ctx context.Context, request *driver.Request) (driver.Session, error) {
	if request.IsEmpty() {
		return nil, driver.ErrNothingSelected
	}
	if request.RowSecurity {
		return nil, driver.ErrNoRowSecurity
	}
	config, err := loadConfig(*s.url)
	if err != nil {
		return nil, driver.Classify(driver.ErrUsage, err)
	}
	primary, err := connect(ctx, config, request.Connections)
	if err != nil {
		return nil, err
	}
	opened := &session{request: request, config: config, primary: primary}
	if err := opened.begin(ctx); err != nil {
		opened.Close()
		return nil, err
	}
	return opened, nil
}

// GetLocation implements driver.Locator.
func (s source) GetLocation() string {
	config, err := loadConfig(*s.url)
	if err != nil {
		return ""
	}
	return config.getLocation()
}
