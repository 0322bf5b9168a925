package stdio

import (
	"strings"
	"unicode"
)

// QuoteForShell returns text as one word of a POSIX shell, for a hint that the user will paste.
func QuoteForShell(text string) string {
	isSpecial := func(c rune) bool { return c != '_' && !unicode.IsLetter(c) && !unicode.IsDigit(c) }
	if text != "" && !strings.ContainsFunc(text, isSpecial) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
