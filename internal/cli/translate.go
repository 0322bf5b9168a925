package cli

import (
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/millrace/millrace/internal/stdio"
)

// A translation is the command's term for a Go name in the library's messages.
type translation struct {
	text string
	// takesColumns is set if a value after text is split at commas.
	takesColumns bool
}

// otherTranslations are for the Go names that are not fields of an option.
var otherTranslations = map[string]string{
	"Job.Source":            "the source",
	"Job.Rules":             "the tables key of --config",
	"Job.MaskKey":           maskKeyVariable,
	"VerifyOptions.MaskKey": maskKeyVariable,
	"export.Recover":        "millrace recover",
	"parquet.Format":        "--format parquet",
	"parquet.CompatSpark":   "--compat spark",
}

var getTranslations = sync.OnceValue(func() map[string]translation {
	translations := map[string]translation{}
	for name, text := range otherTranslations {
		translations[name] = translation{text: text}
	}
	for o := range listOptions() {
		for field := range strings.FieldsSeq(o.fields) {
			translations[field] = translation{text: "--" + o.name, takesColumns: o.kind == columnsValue}
		}
	}
	return translations
})

// formatMessage prepares a message of the library for the user.
func formatMessage(message string) string { return redactPasswords(translateMessage(message)) }

// translateMessage replaces each Go name, such as Job.AsText, with its flag, and a
// quoted value that follows it with a shell word. Other quoted text is the user's, and is not changed.
func translateMessage(message string) string {
	var translated strings.Builder
	for message != "" {
		var token string
		token, message = cutToken(message)
		name := strings.TrimRight(token, ".")
		t, isKnown := findTranslation(name)
		if !isKnown {
			translated.WriteString(token)
			continue
		}
		translated.WriteString(t.text + token[len(name):])
		if name != token || !strings.HasPrefix(message, ` "`) {
			continue
		}
		quoted, rest := cutToken(message[1:])
		value, err := strconv.Unquote(quoted)
		if err != nil {
			continue
		}
		if _, err := parseSingleName(value); t.takesColumns && err != nil {
			value = quoteIdentifier(value)
		}
		translated.WriteString(" " + stdio.QuoteForShell(replaceControlCharacters(value)))
		message = rest
	}
	return translated.String()
}

// findTranslation also finds a field whose type is qualified by its package, as in files.Path.Name.
func findTranslation(name string) (translation, bool) {
	packageName, field, _ := strings.Cut(name, ".")
	if strings.Contains(field, ".") && strings.Trim(packageName, lowercaseLetters+"3") == "" {
		name = field
	}
	t, isKnown := getTranslations()[name]
	return t, isKnown
}

// cutToken splits off a double-quoted string, a name or path, or else one byte.
func cutToken(text string) (token, rest string) {
	if text[0] == '"' {
		if quoted, err := strconv.QuotedPrefix(text); err == nil {
			return quoted, text[len(quoted):]
		}
	}
	length := strings.IndexFunc(text, func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("._/", c)
	})
	if length < 0 {
		return text, ""
	}
	length = max(length, 1)
	return text[:length], text[length:]
}
