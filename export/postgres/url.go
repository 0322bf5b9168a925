package postgres

import (
	"cmp"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
)

// schemePattern matches the schemes of libpq, JDBC, SQLAlchemy and Django, with any driver suffix.
const schemePattern = `(?i)^(jdbc:)?(postgres|postgresql|postgis|pgsql|psql)(\+\w+)?://`

// schemaParameter carries the search path through pgconn.ParseConfig.
const schemaParameter = "millrace_search_path"

// renamedParameters maps the parameters of other clients, in lower case, to libpq's.
var renamedParameters = map[string]string{
	"applicationname": "application_name", "connecttimeout": "connect_timeout", "logintimeout": "connect_timeout",
	"channelbinding": "channel_binding", "gssencmode": "gssencmode", "sslnegotiation": "sslnegotiation",
	"currentschema": schemaParameter, "schema_search_path": schemaParameter,
}

// ignoredParameters, in lower case, configure only a client's own pool, cache or type mapping.
var ignoredParameters = strings.Fields(`
	pgbouncer connection_limit pool_timeout socket_timeout statement_cache_size max_connection_lifetime
	max_idle_connection_lifetime supa pool pool_size pool_recycle pool_pre_ping max_overflow reaping_frequency
	checkout_timeout prepared_statements prepared_statement_cache_size conn_max_age conn_health_checks encoding
	pool_max_conns pool_min_conns pool_min_idle_conns pool_max_conn_lifetime pool_max_conn_lifetime_jitter
	pool_max_conn_idle_time pool_health_check_period default_query_exec_mode statement_cache_capacity
	description_cache_capacity binary_parameters uselibpqcompat
	preparethreshold preparedstatementcachequeries preparedstatementcachesizemib preferquerymode defaultrowfetchsize
	rewritebatchedinserts sockettimeout tcpkeepalive stringtype binarytransfer autosave loggerlevel loggerfile
	assumeminserverversion loadbalancehosts hostrecheckseconds readonly characterencoding useunicode charset`)

// targetServerTypes maps JDBC's targetServerType, in lower case, to target_session_attrs.
var targetServerTypes = map[string]string{
	"any": "any", "primary": "primary", "master": "primary", "secondary": "standby", "slave": "standby",
	"prefersecondary": "prefer-standby", "preferslave": "prefer-standby", "preferprimary": "any",
}

// sslModes are ordered by strictness.
var sslModes = []string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"}

// translateURL converts the URL of another client to libpq's form. It returns any
// other text unchanged. Parameters that it does not know are left for the server to check.
func translateURL(text string) (string, error) {
	if !strings.Contains(text, "://") {
		return text, nil
	}
	scheme := regexp.MustCompile(schemePattern).FindStringSubmatch(text)
	if scheme == nil {
		return text, nil
	}
	rest := text[len(scheme[0]):]
	// A password may have a question mark.
	_, query, hasQuery := strings.Cut(cutUserInfo(rest), "?")
	if !hasQuery {
		return "postgres://" + rest, nil
	}
	t := urlTranslator{isJDBC: scheme[1] != ""}
	for pair := range strings.SplitSeq(query, "&") {
		t.addParameter(pair)
	}
	if err := t.addTLSParameters(); err != nil {
		return "", err
	}
	return "postgres://" + strings.TrimSuffix(rest, query) + strings.Join(t.pairs, "&"), nil
}

// A urlTranslator builds the query of a URL. All values are percent-encoded.
type urlTranslator struct {
	isJDBC, isPrisma bool
	pairs            []string
	// These are the values of the parameters that select TLS, which depend on each other.
	ssl, sslMode, sslAccept, sslFactory string
}

func (t *urlTranslator) addParameter(pair string) {
	key, value, hasValue := strings.Cut(pair, "=")
	if t.isJDBC {
		value = strings.ReplaceAll(value, "+", "%20")
	}
	name := strings.ToLower(key)
	t.isPrisma = t.isPrisma || slices.Contains([]string{"schema", "sslaccept", "pgbouncer", "connection_limit"}, name)
	switch {
	case name == "ssl":
		t.ssl = cmp.Or(strings.ToLower(value), "true")
	case !hasValue:
		t.pairs = append(t.pairs, pair)
	case name == "sslmode":
		t.sslMode = value
	case name == "sslaccept":
		t.sslAccept = value
	case name == "sslfactory" && strings.HasPrefix(value, "org.postgresql.ssl."):
		t.sslFactory = strings.TrimPrefix(value, "org.postgresql.ssl.")
	case name == "schema": // one exact name, where currentSchema is a list as in SQL
		t.addPair(schemaParameter, "%22"+strings.NewReplacer(`"`, "%22%22", "%22", "%22%22").Replace(value)+"%22")
	case name == "targetservertype":
		t.addPair("target_session_attrs", cmp.Or(targetServerTypes[strings.ToLower(value)], value))
	case !slices.Contains(ignoredParameters, name):
		t.addPair(cmp.Or(renamedParameters[name], key), value)
	}
}

func (t *urlTranslator) addPair(key, value string) { t.pairs = append(t.pairs, key+"="+value) }

func (t *urlTranslator) findPair(key string) int {
	return slices.IndexFunc(t.pairs, func(pair string) bool { return strings.HasPrefix(pair, key+"=") })
}

// addTLSParameters adds an sslmode that is at least as strict as each parameter asks.
func (t *urlTranslator) addTLSParameters() error {
	mode, minimum := t.sslMode, ""
	if mode == "no-verify" { // node-postgres
		mode = "require"
	}
	switch {
	case t.ssl == "" || t.ssl == "false" || t.ssl == "0":
	case slices.Contains(sslModes, t.ssl): // asyncpg
		minimum = t.ssl
	case t.ssl != "true" && t.ssl != "1":
		return driver.NewUsageError("", "the connection parameter ssl must be true, false or a value of sslmode")
	case t.isJDBC && mode == "" && t.sslFactory != "NonValidatingFactory":
		minimum = "verify-full"
	default:
		minimum = "require"
	}
	switch t.sslAccept {
	case "", "accept_invalid_certs":
	case "strict":
		minimum = "verify-full"
	default:
		return driver.NewUsageError("", "the connection parameter sslaccept must be strict or accept_invalid_certs")
	}
	if mode == "disable" && minimum != "" && minimum != mode {
		return driver.NewUsageError("", "the connection string has sslmode=disable, but ssl or sslaccept asks for TLS")
	}
	if unescaped, _ := url.PathUnescape(mode); mode == "" || slices.Contains(sslModes, unescaped) {
		if slices.Index(sslModes, minimum) > slices.Index(sslModes, unescaped) {
			mode = minimum
		}
	}
	if mode != "" {
		t.addPair("sslmode", mode)
	}
	// In Prisma, sslcert is the server's root certificate. In libpq it needs a key.
	index := t.findPair("sslcert")
	if t.isPrisma && index >= 0 && t.findPair("sslkey") < 0 && os.Getenv("PGSSLKEY") == "" {
		t.pairs[index] = "sslrootcert" + strings.TrimPrefix(t.pairs[index], "sslcert")
	}
	return nil
}
