package mysql

import (
	"encoding/json/v2"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/internal/secrets"
)

const escapeHint = "in a user name or password, write @ as %40, / as %2F, ? as %3F, # as %23, & as %26 and % as %25"

// minimumSSLMode is the option that holds the strictest mode that a URL's switches, such as ssl=true, request.
const minimumSSLMode = "minimum ssl-mode"

// verifyIfRequired is the option that trustServerCertificate=false sets. It does not turn TLS on.
const verifyIfRequired = "verify if required"

// parameterOptions maps URL parameters, in lower case and without separators, to options.
var parameterOptions = map[string]string{
	"user": "user", "username": "user", "password": "password", "passwd": "password",
	"socket": "socket", "unixsocket": "socket", "socketpath": "socket", "localsocket": "socket",
	"sslmode": "ssl-mode", "sslca": "ssl-ca", "serversslcert": "ssl-ca", "sslcapath": "ssl-capath",
	"sslcert": "ssl-cert", "sslkey": "ssl-key",
	"tlsversion": "tls-version", "tlsversions": "tls-version", "enabledtlsprotocols": "tls-version",
	"connecttimeout": "connect-timeout", "lockwaittimeout": "lock-wait-timeout",
	"sqlmode": "sql_mode",
}

// tlsSwitches maps boolean URL parameters to the ssl-mode that true requests.
var tlsSwitches = map[string]string{
	"ssl": modeRequired, "usessl": modeRequired, "requiressl": modeRequired, "tls": modeVerifyIdentity,
	"verifyservercertificate": modeVerifyCA, "sslverifycert": modeVerifyCA,
	"sslverifyidentity": modeVerifyIdentity, "sslcheckhostname": modeVerifyIdentity,
	"sslverifyservercert": modeVerifyIdentity,
}

// ignoredParameters configure only a client's pool, caches or value conversions.
// That includes the character set, since the output is always UTF-8.
var ignoredParameters = []string{
	"charset", "characterencoding", "charactersetresults", "encoding", "useunicode", "collation", "connectioncollation",
	"parsetime", "loc", "timezone", "servertimezone", "connectiontimezone", "uselegacydatetimecode",
	"usejdbccomplianttimezoneshift", "zerodatetimebehavior", "tinyint1isbit", "datestrings", "decimalnumbers",
	"supportbignumbers", "bignumberstrings", "binaryprefix", "columnswithalias", "clientfoundrows",
	"pool", "poolsize", "pooltimeout", "poolrecycle", "poolpreping", "maxoverflow", "connectionlimit", "queuelimit",
	"waitforconnections", "maxpoolsize", "minpoolsize", "maxidle", "maxidletime", "idletimeout", "checkouttimeout",
	"reapingfrequency", "maxconnectionlifetime", "maxidleconnectionlifetime", "connmaxage", "checkconnliveness",
	"reconnect", "autoreconnect", "maxreconnects", "tcpkeepalive", "enablekeepalive",
	"sockettimeout", "readtimeout", "writetimeout", "maxallowedpacket", "compress", "usecompression",
	"interpolateparams", "multistatements", "multiplestatements", "allowmultiqueries", "autocommit",
	"rewritebatchedstatements", "useserverprepstmts", "cacheprepstmts", "prepstmtcachesize", "prepstmtcachesqllimit",
	"statementcachesize", "usecursorfetch", "defaultfetchsize", "createdatabaseifnotexist",
	"allownativepasswords", "allowpublickeyretrieval",
}

var (
	getSchemePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?i)(jdbc:)?(mysql|mariadb|mysql2|mysqlgis|trilogy)(\+\w+)?://`)
	})
	// A DSN is [user[:password]@][network(address)]/database[?parameters]. Its password is not escaped.
	getDSNPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?s)(?:(.*)@)?(?:(tcp[46]?|unix)\(([^()]*)\))?(/[^/?]*(?:\?[^@]*)?)$`)
	})
	getParameterNamePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z][\w.-]*$`) })
)

func newURLError(format string, args ...any) *driver.Error {
	return driver.NewUsageError("", format, args...)
}

func newMalformedURLError() error {
	return newURLError("invalid URL: expected mysql://user:password@host:port/database").WithHint("%s", escapeHint)
}

// parseURL returns the options that a connection string sets.
func parseURL(address string) (options, error) {
	canonical, socketPath, ok := canonicalizeURL(address)
	if !ok {
		return nil, newMalformedURLError()
	}
	parsed, err := url.Parse(canonical)
	if err != nil || strings.Contains(canonical, "#") || strings.Contains(parsed.EscapedPath(), "@") {
		return nil, newMalformedURLError()
	}
	o := options{
		"user": parsed.User.Username(), "host": parsed.Hostname(), "port": parsed.Port(),
		"database": strings.TrimPrefix(parsed.Path, "/"), "socket": socketPath,
	}
	maps.DeleteFunc(o, func(_, value string) bool { return value == "" })
	if password, isSet := parsed.User.Password(); isSet {
		o["password"] = password
	}
	if err := o.addParameters(parsed.RawQuery); err != nil {
		return nil, err
	}
	for name, value := range o {
		if name != "password" && secrets.HasPasswordKey(value) {
			return nil, newURLError("invalid URL, which is not shown because another part of it contains a password").
				WithHint("write mysql://user@host/database?a=1&b=2")
		}
	}
	if secrets.IsHostWithPassword(o["host"]) {
		return nil, newMalformedURLError()
	}
	return o, nil
}

// canonicalizeURL converts any accepted scheme, and a Go DSN, to a mysql:// URL.
func canonicalizeURL(address string) (canonical, socketPath string, ok bool) {
	scheme := getSchemePattern().FindString(address)
	rest := address[len(scheme):]
	match := getDSNPattern().FindStringSubmatch(rest)
	hasNetwork := match != nil && match[2] != ""
	if scheme != "" && !hasNetwork {
		return "mysql://" + rest, "", true
	}
	if match == nil || !hasNetwork && (match[1] == "" || strings.Contains(match[1], "://")) {
		return "", "", false
	}
	credentials, network, host, path := match[1], match[2], match[3], match[4]
	if network == "unix" {
		socketPath, host = host, ""
	}
	if scheme == "" { // with a scheme, the credentials are already escaped
		user, password, hasPassword := strings.Cut(credentials, ":")
		credentials = url.User(user).String()
		if hasPassword {
			credentials = url.UserPassword(user, password).String()
		}
	}
	return "mysql://" + credentials + "@" + host + path, socketPath, true
}

// addParameters applies a URL's query string.
func (o options) addParameters(query string) error {
	// An unescaped character in a password turns the remainder of it into parameters.
	mayBePassword := strings.Contains(query, "@")
	isPrismaCertificate := false
	for parameter := range strings.SplitSeq(query, "&") {
		escapedName, escapedValue, hasValue := strings.Cut(parameter, "=")
		// A plus sign is far more often part of a password or a path than an escaped space.
		name, nameErr := url.PathUnescape(escapedName)
		value, valueErr := url.PathUnescape(escapedValue)
		if nameErr != nil || valueErr != nil || strings.Contains(parameter, ";") {
			return newURLError("the URL's parameters are malformed").WithHint("%s", escapeHint)
		}
		mayBePassword = mayBePassword || secrets.HasPasswordKey(parameter)
		isKnown, err := o.addParameter(name, value)
		switch {
		case err != nil:
			return err
		case isKnown || parameter == "":
		case mayBePassword || !hasValue || !getParameterNamePattern().MatchString(name):
			return newURLError("the URL has an unknown parameter").WithHint("%s", escapeHint)
		default:
			return newURLError("the URL parameter %q is not supported", name).WithHint("remove it from the URL")
		}
		isPrismaCertificate = isPrismaCertificate || name == "sslcert"
	}
	// Prisma's sslcert is the authority. Other clients use that name together with a key.
	if isPrismaCertificate && o["ssl-key"] == "" && o["ssl-ca"] == "" {
		o["ssl-ca"] = o["ssl-cert"]
		delete(o, "ssl-cert")
	}
	return nil
}

// addParameter translates one parameter of any common client.
func (o options) addParameter(name, value string) (isKnown bool, err error) {
	key := strings.ReplaceAll(normalizeOptionName(name), "-", "")
	switch {
	case name == "connectTimeout" || key == "timeout":
		return true, o.setConnectTimeout(name, value)
	case name == "time_zone": // a session variable, unlike timezone
		o[name] = value
	case parameterOptions[key] != "":
		o[parameterOptions[key]] = value
	case tlsSwitches[key] != "" || key == "sslaccept" || key == "ssldisabled" || key == "trustservercertificate":
		return true, o.setTLSSwitch(key, value)
	default:
		return slices.Contains(ignoredParameters, key), nil
	}
	return true, nil
}

// setConnectTimeout accepts milliseconds or a Go duration, and rounds up to seconds.
func (o options) setConnectTimeout(name, value string) error {
	if _, err := strconv.Atoi(value); err == nil {
		value += "ms"
	}
	timeout, err := time.ParseDuration(value)
	if err != nil || timeout < 0 {
		return newURLError("the URL parameter %s must be milliseconds or a duration such as 5s", name)
	}
	o["connect-timeout"] = strconv.Itoa(int((timeout + time.Second - 1) / time.Second))
	return nil
}

func (o options) setTLSSwitch(key, value string) error {
	isOn, err := strconv.ParseBool(value)
	isBoolean := err == nil
	mode := ""
	switch {
	case isBoolean && key == "trustservercertificate":
		if !isOn {
			o[verifyIfRequired] = switchOn
		}
	case isBoolean && key == "ssldisabled":
		if isOn {
			mode = modeDisabled
		}
	case isBoolean && isOn && key != "sslaccept":
		mode = tlsSwitches[key]
	case isBoolean && !isOn:
		if key == "ssl" || key == "usessl" || key == "tls" {
			mode = modeDisabled
		}
	case key == "tls" && value == modePreferred:
		mode = modePreferred
	case key == "tls" && value == "skip-verify", key == "sslaccept" && value == "accept_invalid_certs":
		mode = modeRequired
	case key == "sslaccept" && value == "strict":
		mode = modeVerifyIdentity
	default:
		// Node.js clients take an object.
		var object struct {
			RejectUnauthorized *bool `json:"rejectUnauthorized"`
		}
		if key != "ssl" || json.Unmarshal([]byte(value), &object, json.RejectUnknownMembers(true)) != nil {
			return newURLError("the URL parameter %s has an unsupported value", key).
				WithHint("replace it with ssl-mode and, if needed, ssl-ca")
		}
		mode = modeVerifyIdentity
		if object.RejectUnauthorized != nil && !*object.RejectUnauthorized {
			mode = modeRequired
		}
	}
	o[minimumSSLMode] = getStricterMode(o[minimumSSLMode], mode)
	return nil
}
