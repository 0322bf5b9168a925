package cli

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/millrace/millrace/internal/secrets"
)

// No message includes an argument that may contain a password, because in a
// malformed one the end of the password cannot be determined.

// mayContainPassword prefers false positives to false negatives.
func mayContainPassword(text string) bool {
	_, afterColon, _ := strings.Cut(text, ":")
	return strings.Contains(afterColon, "@") || hasPasswordKey(text)
}

// hasPasswordKey is stricter than secrets.HasPasswordKey: it also matches any word that ends in "pass=".
func hasPasswordKey(text string) bool {
	if !strings.ContainsAny(text, "=:%") {
		return false
	}
	compact := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	return strings.Contains(compact, "pass=") || strings.Contains(compact, "password=") ||
		strings.Contains(compact, "pwd=") || secrets.HasPasswordKey(text)
}

// hasPasswordSetting is for paths, where a key counts only at the start of a
// setting: out/first_pass=true.csv has none.
func hasPasswordSetting(path string) bool {
	const pattern = `(?i)(^|[\s;&?,])(ssl|_auth_|pg|mysql_)?(pass(word|wd)?|pwd)\s*=`
	return strings.Contains(path, "=") && regexp.MustCompile(pattern).MatchString(path)
}

// isMisplacedSource detects a connection string that became an option's value,
// as after a flag whose own value was an unset variable.
func isMisplacedSource(kind valueKind, value string) bool {
	scheme, rest := cutScheme(value)
	if _, isStore := findStore(scheme); isStore && kind == pathValue {
		return false // the store rejects credentials in its URL
	}
	isURLWithPassword := scheme != "" && mayContainPassword(rest)
	switch kind {
	case literalValue, templateValue, sourceValue:
		return false
	case sqlValue: // SQL may compare a column named password
		isConnectionString := isKeywordString(value) && strings.Contains(value, "dbname=")
		return isURLWithPassword || isConnectionString && hasPasswordKey(value)
	case pathValue:
		return isURLWithPassword || isMySQLDSN(value) || hasPasswordSetting(value)
	case columnsValue: // password=hash is a mask
		value = strings.NewReplacer("=hash", "", "=null", "").Replace(strings.ToLower(value))
	}
	return isURLWithPassword || isMySQLDSN(value) || hasPasswordKey(value)
}

var getURLPasswordPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(://[^\s:/@]*:)\S*@`) })

// redactPasswords is a final safeguard, for a URL that a library has included in a message.
func redactPasswords(message string) string {
	if !strings.Contains(message, "://") {
		return message
	}
	return getURLPasswordPattern().ReplaceAllString(message, "${1}xxxxx@")
}

// redactFlagError replaces an error of the flag parser, which would include the argument.
func redactFlagError(err error) error {
	if notExist, ok := errors.AsType[*pflag.NotExistError](err); ok {
		name := "--" + notExist.GetSpecifiedName()
		if notExist.GetSpecifiedShortnames() != "" {
			name = "-" + notExist.GetSpecifiedName()
		}
		switch {
		case name == "-p" || name == "-W" || name == "--password":
			return newUsageError("unknown flag %s; put a password in the source's URL, "+
				"PGPASSWORD, ~/.pgpass or ~/.my.cnf", name)
		case strings.Trim(name, "-_"+lowercaseLetters) == "" || len(name) == 2:
			return newUsageError("unknown flag %s", name)
		}
	}
	if valueRequired, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return newUsageError("--%s needs a value", valueRequired.GetFlag().Name)
	}
	if invalidValue, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return newUsageError("--%s has an invalid value", invalidValue.GetFlag().Name)
	}
	return newUsageError("an argument starts with a dash, but is not a flag")
}
