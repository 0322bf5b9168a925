package mysql

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// maxTimeoutSeconds is the longest timeout that servers on every system accept.
const maxTimeoutSeconds = 2147483

// A config has the parameters of a connection.
type config struct {
	network, address         string
	user, password, database string
	tlsPolicy                tlsPolicy
	connectTimeout           time.Duration // 0 for none
	lockWaitSeconds          int
	// sessionVariables are assignments for a SET statement.
	sessionVariables []string
}

// options are settings, keyed by the option names of the mysql client.
type options map[string]string

// loadConfig merges the URL with the option file and the environment. No error
// quotes the URL, since any part of a malformed one may belong to the password.
func loadConfig(address string) (*config, error) {
	fromURL, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	merged := options{"password": os.Getenv("MYSQL_PWD")}
	if home, err := os.UserHomeDir(); err == nil {
		err := merged.readFile(filepath.Join(home, ".my.cnf"), 0)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
	}
	maps.Copy(merged, fromURL)

	c := &config{user: merged["user"], password: merged["password"], database: merged["database"]}
	if c.user == "" {
		current, err := user.Current()
		if err != nil {
			return nil, newURLError("the URL has no user name").WithHint("write mysql://user@host/database")
		}
		c.user = current.Username
	}
	if strings.Contains(c.user+c.database, "\x00") {
		return nil, newURLError("the user name or the database name contains a NUL byte")
	}
	host := cmp.Or(merged["host"], "localhost")
	port, err := merged.getInteger("port", 3306, 1, 65535)
	if err != nil {
		return nil, err
	}
	c.network, c.address = "tcp", net.JoinHostPort(host, strconv.Itoa(port))
	usesFileSocket := merged["socket"] != "" && host == "localhost" && fromURL["port"] == ""
	if fromURL["socket"] != "" || usesFileSocket {
		c.network, c.address = "unix", merged["socket"]
	}
	connectSeconds, err := merged.getInteger("connect-timeout", 0, 0, maxTimeoutSeconds)
	if err != nil {
		return nil, err
	}
	c.connectTimeout = time.Duration(connectSeconds) * time.Second
	c.lockWaitSeconds, err = merged.getInteger("lock-wait-timeout", 60, 1, maxTimeoutSeconds)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"sql_mode", "time_zone"} {
		if value, ok := fromURL[name]; ok {
			c.sessionVariables = append(c.sessionVariables, name+" = "+formatText(strings.Trim(value, `'"`)))
		}
	}
	c.tlsPolicy, err = newTLSPolicy(merged, fromURL, host, c.network == "unix")
	return c, err
}

// getLocation returns the URL without the password and the parameters.
func (c *config) getLocation() string {
	location := url.URL{Scheme: "mysql", User: url.User(c.user), Host: c.address, Path: "/" + c.database}
	if c.network == "unix" {
		location.Host = "localhost"
	}
	return location.String()
}

func normalizeOptionName(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
}

func (o options) getInteger(name string, defaultValue, minimum, maximum int) (int, error) {
	if o[name] == "" {
		return defaultValue, nil
	}
	value, err := strconv.Atoi(o[name])
	if err != nil || value < minimum || value > maximum {
		return 0, fmt.Errorf("%s must be an integer from %d to %d", name, minimum, maximum)
	}
	return value, nil
}
