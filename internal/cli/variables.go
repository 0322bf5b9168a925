package cli

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"unicode"
)

// expandVariables replaces each ${NAME} in a value of o with the environment
// variable, and each $${NAME} with ${NAME}. The YAML has already been parsed, so
// a variable cannot change its structure. The error's text follows o's name.
func expandVariables(o *option, text string) (string, error) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	var expanded strings.Builder
	end := 0
	for _, match := range regexp.MustCompile(`\$?\$\{([A-Za-z_]\w*)(\}?)`).FindAllStringSubmatchIndex(text, -1) {
		expanded.WriteString(text[end:match[0]])
		end = match[1]
		reference, name := text[match[0]:end], text[match[2]:match[3]]
		if strings.HasPrefix(reference, "$$") {
			expanded.WriteString(reference[1:])
			continue
		}
		value, isSet := os.LookupEnv(name)
		switch {
		case !strings.HasSuffix(reference, "}"):
			return "", fmt.Errorf("has an invalid reference to %s; the syntax is ${%[1]s}", name)
		case !isSet:
			return "", fmt.Errorf("uses the environment variable %s, which is not set", name)
		case value == "" && !o.allowsEmpty:
			return "", fmt.Errorf("uses the environment variable %s, which is empty", name)
		case reference == strings.TrimSpace(text):
			// The variable is the whole value, so it has no syntax around it to escape from.
		case o.kind == sourceValue:
			value = escapeSourceComponent(text[:match[0]], value, text[end:])
		case o.kind == sqlValue && !isSingleSQLToken(value):
			return "", fmt.Errorf("uses the environment variable %s, whose value could change the SQL; "+
				"write a placeholder, and bind it with param: \"${%[1]s}\"", name)
		case o.kind == templateValue && strings.ContainsAny(value, "{}"):
			return "", fmt.Errorf("uses the environment variable %s, whose braces could change the template", name)
		}
		expanded.WriteString(value)
	}
	return expanded.String() + text[end:], nil
}

// isSingleSQLToken reports whether value, such as a name, a number or a date, cannot end
// a string, start a comment or add a keyword.
func isSingleSQLToken(value string) bool {
	isUnsafe := func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("_.:+-", c)
	}
	return !strings.ContainsFunc(value, isUnsafe) && !strings.Contains(value, "--")
}

// escapeSourceComponent escapes value for its position, between before and after, in a connection string.
func escapeSourceComponent(before, value, after string) string {
	if _, rest := cutScheme(before); isURL(before) {
		isUserInfo := !strings.ContainsAny(rest, "@/") && strings.Contains(after, "@")
		isParameter := strings.Contains(rest, "?") && strings.HasSuffix(rest, "=")
		if isUserInfo || isParameter {
			return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
		}
	} else if isKeywordString(before) {
		value = strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value)
		if strings.HasSuffix(before, "=") && (after == "" || after[0] == ' ') {
			return "'" + value + "'"
		}
	}
	return value
}
