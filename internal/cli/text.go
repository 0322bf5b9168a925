package cli

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// formatCount returns text such as "1 row" or "1,000 rows".
func formatCount[N int | int64](count N, noun string) string {
	if count != 1 {
		noun += "s"
	}
	digits := strconv.FormatInt(int64(count), 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits + " " + noun
}

func formatSize(byteCount int64) string {
	if byteCount < 1000 {
		return fmt.Sprintf("%d B", byteCount)
	}
	size, prefixes := float64(byteCount)/1000, "kMGTPE"
	for size >= 999.95 {
		size, prefixes = size/1000, prefixes[1:]
	}
	return fmt.Sprintf("%.1f %cB", size, prefixes[0])
}

// joinWords returns text such as "a, b or c".
func joinWords(words []string, conjunction string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}

// replaceControlCharacters keeps a name from the database from sending escape sequences to the terminal.
func replaceControlCharacters(name string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) {
			return '?'
		}
		return c
	}, name)
}
