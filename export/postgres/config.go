package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/socket"
)

// A config is a parsed connection string.
type config struct {
	*pgconn.Config
	// searchPath is set inside the transaction, because a pooler rejects it as a startup parameter.
	searchPath string
}

// parseConfig parses a connection string as psql would. Its errors never quote
// the string, because the position of the password in a malformed one is unknown.
func parseConfig(original string) (*config, error) {
	text, err := translateURL(original)
	if err != nil {
		return nil, err
	}
	rest, isURL := strings.CutPrefix(text, "postgres://")
	if isURL && hasMisplacedAtSign(rest) {
		return nil, driver.NewUsageError("",
			"the URL has an @ or a / in its user name or password, or an @ in its database").
			WithHint("write them as %%40 and %%2F")
	}
	parsed, err := pgconn.ParseConfig(text)
	if err != nil && hasMisplacedPasswordKey(text, isURL) {
		return nil, errMisplacedPassword
	}
	if err != nil {
		return nil, driver.NewUsageError("", "invalid connection settings: %s", describeParseError(err))
	}
	if parsed.Database == "" && parsed.Password == "" {
		// The database defaults to the user's name, under which .pgpass lists it.
		if named, err := pgconn.ParseConfig(appendDatabase(text, isURL, parsed.User)); err == nil {
			parsed = named
		}
	}
	if exposesPassword(parsed) {
		return nil, errMisplacedPassword
	}
	result := &config{Config: parsed, searchPath: parsed.RuntimeParams[schemaParameter]}
	delete(parsed.RuntimeParams, schemaParameter)
	return result, applyLibpqSettings(parsed)
}

func appendDatabase(text string, isURL bool, database string) string {
	switch {
	case !isURL:
		return text + " dbname='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(database) + "'"
	case strings.HasSuffix(text, "?"):
		return text + "dbname=" + url.PathEscape(database)
	case strings.Contains(text, "?"):
		return text + "&dbname=" + url.PathEscape(database)
	}
	return text + "?dbname=" + url.PathEscape(database)
}

// applyLibpqSettings handles the settings that libpq knows and pgconn would send to the server.
func applyLibpqSettings(config *pgconn.Config) error {
	params := config.RuntimeParams
	takeSetting := func(key, variable string) string {
		defer delete(params, key)
		return cmp.Or(params[key], os.Getenv(variable))
	}
	if takeSetting("gssencmode", "PGGSSENCMODE") == "require" {
		return driver.NewUsageError("", "gssencmode=require is not supported").
			WithHint("use TLS, with sslmode=verify-full")
	}
	// Ignoring these would skip a check that the user asked for.
	for _, key := range []string{"sslcrl", "sslcrldir", "requirepeer"} {
		if takeSetting(key, "") != "" {
			return driver.NewUsageError("", "the connection setting %s is not supported", key).
				WithHint("remove it to connect without its check")
		}
	}
	if takeSetting("sslidentity", "") != "" {
		return driver.NewUsageError("", "the connection setting sslidentity is not supported").
			WithHint("convert the PKCS #12 file to PEM, and set sslcert and sslkey")
	}
	minVersion := takeSetting("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION")
	maxVersion := takeSetting("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION")
	if err := setTLSVersions(config, minVersion, maxVersion); err != nil {
		return err
	}
	if address := takeSetting("hostaddr", "PGHOSTADDR"); address != "" {
		if net.ParseIP(address) == nil || strings.HasPrefix(config.Host, "/") {
			return driver.NewUsageError("", "hostaddr must be one IP address, and needs a host name").
				WithHint("give the address as the host instead")
		}
		config.LookupFunc = func(context.Context, string) ([]string, error) { return []string{address}, nil }
	}
	if style := takeSetting("datestyle", "PGDATESTYLE"); style != "" {
		params["datestyle"] = style
	}
	fallbackName := takeSetting("fallback_application_name", "")
	params["application_name"] = cmp.Or(params["application_name"], fallbackName, "millrace")
	params["client_encoding"] = "UTF8"
	// These only tune a connection, and Go enables its own keep-alives.
	for _, key := range []string{
		"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout",
		"sslcompression", "sslkeylogfile", "load_balance_hosts", "gsslib", "gssdelegation",
	} {
		delete(params, key)
	}
	return nil
}

// setTLSVersions applies ssl_min_protocol_version and ssl_max_protocol_version, either of which may be empty.
func setTLSVersions(config *pgconn.Config, minName, maxName string) error {
	minVersion, isMinValid := socket.ParseTLSVersion(minName)
	maxVersion, isMaxValid := socket.ParseTLSVersion(maxName)
	if !isMinValid || !isMaxValid {
		return driver.NewUsageError("",
			"ssl_min_protocol_version and ssl_max_protocol_version must be TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3")
	}
	if maxVersion != 0 && cmp.Or(minVersion, tls.VersionTLS12) > maxVersion {
		return driver.NewUsageError("",
			"ssl_min_protocol_version, which is TLSv1.2 by default, is above ssl_max_protocol_version")
	}
	tlsConfigs := []*tls.Config{config.TLSConfig}
	for _, fallback := range config.Fallbacks {
		tlsConfigs = append(tlsConfigs, fallback.TLSConfig)
	}
	for _, c := range tlsConfigs {
		if c != nil {
			c.MinVersion, c.MaxVersion = minVersion, maxVersion
		}
	}
	return nil
}
