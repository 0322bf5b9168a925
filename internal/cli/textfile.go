package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxTextSize is far more than any query or template needs.
const maxTextSize = 64 << 20

// readText reads a file as UTF-8, without its byte order mark. Line endings are
// preserved, because one may be inside a string literal. The error's text follows an option's name.
func readText(path string) (string, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		file, err = os.Open(path)
		if err != nil {
			return "", fmt.Errorf("cannot be read: %w", err)
		}
		defer file.Close()
	}
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxTextSize+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot be read: %w", err)
	case len(text) > maxTextSize:
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxTextSize>>20)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return "", fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", path)
	case len(bytes.Trim(text, "\r\n")) == 0:
		return "", fmt.Errorf("%s is empty", path)
	}
	return string(text), nil
}

// readQuery rejects a comment that a lone CR would end, because MySQL and SQLite
// treat the following lines, such as a WHERE clause, as part of it.
func readQuery(path string) (string, error) {
	query, err := readText(path)
	if !strings.Contains(query, "\n") && regexp.MustCompile(`(--|#).*\r.`).MatchString(query) {
		return "", fmt.Errorf("%s has comments, and lines that end in CR alone; save it with LF or CRLF", path)
	}
	return query, err
}

// readTemplate removes a template's final newline, because the export adds one to
// each row. In a file with CRLF line endings the carriage return stays, or is
// added, so that rows end in the same way.
func readTemplate(path string) (string, error) {
	text, err := readText(path)
	template, hasFinalNewline := strings.CutSuffix(text, "\n")
	if !hasFinalNewline && strings.Contains(text, "\r\n") {
		template += "\r"
	}
	return template, err
}
