package sqlscript

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// A Position is a location in a script. Both fields count from 1, and Column counts characters.
type Position struct {
	Line, Column int
}

func (p Position) String() string { return fmt.Sprintf("line %d, column %d", p.Line, p.Column) }

// GetPosition returns the position of the byte with the given offset, which is
// clamped to text. A line ends with LF, CRLF or CR.
func GetPosition(text string, offset int) Position {
	before := text[:max(0, min(offset, len(text)))]
	lineBreakCount := strings.Count(before, "\n") + strings.Count(before, "\r") - strings.Count(before, "\r\n")
	lastLine := before[strings.LastIndexAny(before, "\r\n")+1:]
	return Position{Line: 1 + lineBreakCount, Column: 1 + utf8.RuneCountInString(lastLine)}
}

// GetByteOffset returns the offset of the character with the given index in text, or len(text).
func GetByteOffset(text string, characterIndex int) int {
	for offset := range text {
		if characterIndex <= 0 {
			return offset
		}
		characterIndex--
	}
	return len(text)
}
