package postgres

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/internal/secrets"
)

var errMisplacedPassword = driver.NewUsageError("",
	"the connection string is malformed, and is not shown because it may have a password inside another setting").
	WithHint("write postgres://user@host/db?a=1&b=2, or settings separated by spaces: host=db user=app")

// hasMisplacedPasswordKey reports whether the first key such as "password=" in
// text does not start a setting, and so would become part of another one's value.
func hasMisplacedPasswordKey(text string, isURL bool) bool {
	if isURL {
		_, text, _ = strings.Cut(text, "://")
		text = cutUserInfo(text)
	}
	index := secrets.FindPasswordKey(text)
	if index < 0 {
		return false
	}
	before := strings.TrimSuffix(text[:index], "ssl")
	if isURL {
		_, query, hasQuery := strings.Cut(before, "?")
		return !hasQuery || query != "" && !strings.HasSuffix(query, "&")
	}
	previous := strings.TrimRight(before, " \t\r\n")
	// After "user= ", the key is that setting's value; after "sslmode='a ", it is inside one.
	isInQuotes := strings.Count(strings.ReplaceAll(before, `\'`, ""), "'")%2 == 1
	isInValue := isInQuotes || strings.HasSuffix(previous, "=") || strings.HasSuffix(previous, `\`)
	return before != "" && (previous == before || isInValue)
}

// exposesPassword reports whether a setting that messages show seems to contain a password.
func exposesPassword(config *pgconn.Config) bool {
	hosts := []string{config.Host}
	for _, fallback := range config.Fallbacks {
		hosts = append(hosts, fallback.Host)
	}
	shown := append([]string{config.User, config.Database}, hosts...)
	for name, value := range config.RuntimeParams {
		if strings.ContainsAny(name, ":@/;&?") { // a URL whose scheme is malformed
			return true
		}
		if name == "options" { // it may set a custom variable such as app.password
			value = regexp.MustCompile(`\.\w+=`).ReplaceAllString(value, "")
		}
		shown = append(shown, name+"="+value)
	}
	for _, host := range hosts {
		if secrets.IsHostWithPassword(host) && !isSocketDirectory(host) {
			return true
		}
	}
	return secrets.HasPasswordKey(shown...) || slices.ContainsFunc(shown, hasURLPassword)
}

// hasURLPassword reports whether value has the shape //user:password@ in it.
func hasURLPassword(value string) bool {
	_, afterSlash, _ := strings.Cut(value, "/")
	_, afterColon, _ := strings.Cut(afterSlash, ":")
	return strings.Contains(afterColon, "@")
}

func isSocketDirectory(host string) bool {
	network, _ := pgconn.NetworkAddress(host, 0)
	return network == "unix"
}

// hideParameterName replaces the server's rejection of a parameter, if text has a
// password setting: the parameter may be the part of it after a space or an &.
func hideParameterName(err error, text string) error {
	if unescaped, unescapeErr := url.PathUnescape(text); unescapeErr == nil {
		text = unescaped
	}
	serverError, ok := errors.AsType[*pgconn.PgError](err)
	if ok && strings.Contains(serverError.Message, "parameter") && secrets.HasPasswordKey(text) {
		return driver.NewUsageError("", "the server rejected a parameter of the connection string (SQLSTATE %s), "+
			"which is not shown because it may be part of the password", serverError.Code).
			WithHint("write & in a URL's password as %%26, and quote a password with spaces: password='a b'")
	}
	return err
}

// cutUserInfo returns what follows the user and password in a URL without its scheme.
func cutUserInfo(rest string) string {
	if end := strings.IndexAny(rest, "@/"); end >= 0 && rest[end] == '@' {
		return rest[end+1:]
	}
	return rest
}

// hasMisplacedAtSign reports an @ that would put part of a password in the host's or
// the database's name, where messages would show it.
func hasMisplacedAtSign(rest string) bool {
	address, query, _ := strings.Cut(cutUserInfo(rest), "?")
	for pair := range strings.SplitSeq(query, "&") {
		key, _, _ := strings.Cut(pair, "=")
		address += key
	}
	return strings.Contains(address, "@")
}

// describeParseError returns the message of err without the connection string.
func describeParseError(err error) string {
	parseError, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if !ok {
		return err.Error()
	}
	redacted := *parseError
	redacted.ConnString = ""
	reason := strings.TrimPrefix(redacted.Error(), "cannot parse ``: ")
	if strings.HasPrefix(reason, "failed to parse") {
		return "expected a URL such as postgres://user:password@host:5432/db, " +
			"or a list such as \"host=db user=app password='a b'\""
	}
	return reason
}
