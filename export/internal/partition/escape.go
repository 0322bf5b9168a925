package partition

import (
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"
)

// nullDirectory is Hive's value for NULL.
const nullDirectory = "__HIVE_DEFAULT_PARTITION__"

// escapeText percent-encodes all ASCII except letters, digits, _, - and interior
// dots. Other characters stay, because Spark decodes each %XX as one character.
func escapeText(text string) string {
	var escaped strings.Builder
	for i := range len(text) {
		c := text[i]
		isAlphanumeric := 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9'
		isInteriorDot := c == '.' && 0 < i && i < len(text)-1
		if isAlphanumeric || isInteriorDot || c == '_' || c == '-' || c >= utf8.RuneSelf {
			escaped.WriteByte(c)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", c)
		}
	}
	return escaped.String()
}

// escapeName encodes only what a file system, a glob or Hive's syntax needs,
// because DuckDB and Polars do not decode a column's name.
func escapeName(name string) string {
	var escaped strings.Builder
	for i, c := range []byte(name) {
		if c < ' ' || strings.IndexByte("\"#%'*/:<=>?[\\]^{|}\x7f", c) >= 0 || c == '.' && i == 0 {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}

// escapeValue also distinguishes text that a reader would take for NULL.
func escapeValue(text string) string {
	if text == nullDirectory || strings.EqualFold(text, "null") {
		return fmt.Sprintf("%%%02X%s", text[0], text[1:])
	}
	return escapeText(text)
}

// ParseDirectory returns the text of each value in a directory of a Scheme, or nil for NULL.
func ParseDirectory(directory string) ([]*string, error) {
	var values []*string
	for component := range strings.SplitSeq(directory, "/") {
		_, escaped, _ := strings.Cut(component, "=")
		if escaped == nullDirectory {
			values = append(values, nil)
			continue
		}
		value, err := url.PathUnescape(escaped)
		if err != nil {
			return nil, err
		}
		values = append(values, &value)
	}
	return values, nil
}
