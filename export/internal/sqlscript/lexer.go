package sqlscript

import "strings"

// A Dialect selects the lexical rules of a database and of its command-line client.
type Dialect uint8

// The dialects. MySQL includes MariaDB, in the default sql_mode.
const (
	PostgreSQL Dialect = iota
	MySQL
	SQLite
)

// A Token is a word, a quoted string or identifier, or a single other character.
type Token struct {
	Text string
	// Offset is the index of the token's first byte in the script.
	Offset int
}

// IsKeyword reports whether the token is unquoted and equal to keyword in any case.
func (t Token) IsKeyword(keyword string) bool { return strings.EqualFold(t.Text, keyword) }

// GetName returns the token in lower case, without identifier quotes.
func (t Token) GetName() string { return strings.ToLower(strings.Trim(t.Text, "\"`")) }

// A lexer splits text into tokens. An unterminated quote or comment is one token
// that extends to the end of the text, so that the database reports it.
type lexer struct {
	text    string
	dialect Dialect
	offset  int
}

// nextToken skips white space and comments. At the end of the text, ok is false.
func (l *lexer) nextToken() (token Token, ok bool) {
	for l.offset < len(l.text) {
		start := l.offset
		length, isIgnored := l.measureElement(l.text[start:])
		l.offset += length
		if !isIgnored {
			return Token{Text: l.text[start:l.offset], Offset: start}, true
		}
	}
	return Token{}, false
}

// measureElement returns the length, at least 1, of the token, comment or space that starts rest.
func (l *lexer) measureElement(rest string) (length int, isIgnored bool) {
	switch c := rest[0]; {
	case isSpace(c):
		return 1, true
	case l.isLineComment(rest):
		return l.measureLine(rest), true
	case l.dialect == MySQL && (strings.HasPrefix(rest, "/*!") || strings.HasPrefix(rest, "/*M!")):
		// The server executes the content of such a comment, which follows an optional version.
		_, content, _ := strings.Cut(rest, "!")
		return len(rest) - len(strings.TrimLeft(content, "0123456789")), false
	case strings.HasPrefix(rest, "/*"):
		return l.measureBlockComment(rest)
	case c == '\'' || c == '"':
		return measureQuoted(rest, l.dialect == MySQL), false
	case c == '`' && l.dialect != PostgreSQL:
		return measureQuoted(rest, false), false
	case c == '[' && l.dialect == SQLite:
		return measureThrough(rest, 1, "]"), false
	case c == '$' && l.dialect == PostgreSQL:
		return measureDollarQuoted(rest), false
	case l.dialect == PostgreSQL && (strings.HasPrefix(rest, "E'") || strings.HasPrefix(rest, "e'")):
		return 1 + measureQuoted(rest[1:], true), false
	}
	for length < len(rest) && isWordByte(rest[length]) {
		length++
	}
	return max(length, 1), false
}

func (l *lexer) isLineComment(rest string) bool {
	if l.dialect != MySQL {
		return strings.HasPrefix(rest, "--")
	}
	// In MySQL, 1--1 is a subtraction.
	return rest[0] == '#' || strings.HasPrefix(rest, "--") && (len(rest) == 2 || rest[2] <= ' ')
}

// measureLine returns the length of the first line of rest, without its terminator.
func (l *lexer) measureLine(rest string) int {
	terminators := "\n"
	if l.dialect == PostgreSQL {
		terminators = "\r\n"
	}
	if length := strings.IndexAny(rest, terminators); length >= 0 {
		return length
	}
	return len(rest)
}

func (l *lexer) measureBlockComment(rest string) (length int, isIgnored bool) {
	depth := 1
	for i := 2; i+1 < len(rest); i++ {
		switch pair := rest[i : i+2]; {
		case pair == "*/" && depth == 1:
			return i + 2, true
		case pair == "*/":
			depth--
			i++
		case pair == "/*" && l.dialect == PostgreSQL:
			depth++
			i++
		}
	}
	return len(rest), l.dialect == SQLite // only SQLite accepts an unterminated comment
}

// measureQuoted returns the length of the text that is delimited by the first byte of rest.
func measureQuoted(rest string, hasBackslashEscapes bool) int {
	quote := rest[0]
	for i := 1; i < len(rest); i++ {
		isDoubledQuote := rest[i] == quote && i+1 < len(rest) && rest[i+1] == quote
		switch {
		case isDoubledQuote, rest[i] == '\\' && hasBackslashEscapes:
			i++
		case rest[i] == quote:
			return i + 1
		}
	}
	return len(rest)
}

// measureDollarQuoted returns the length of $tag$...$tag$, or 1 for any other $.
func measureDollarQuoted(rest string) int {
	end := 1
	for end < len(rest) && rest[end] != '$' && isWordByte(rest[end]) {
		end++
	}
	if end == len(rest) || rest[end] != '$' || isDigit(rest[1]) {
		return 1
	}
	return measureThrough(rest, end+1, rest[:end+1])
}

// measureThrough returns the length of rest through the first terminator at or after start.
func measureThrough(rest string, start int, terminator string) int {
	if index := strings.Index(rest[start:], terminator); index >= 0 {
		return start + index + len(terminator)
	}
	return len(rest)
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	isLetter := 'a' <= c|0x20 && c|0x20 <= 'z' || c >= 0x80
	return isLetter || isDigit(c) || c == '_' || c == '$'
}

// Tokenize returns the tokens of text, without white space and comments.
func Tokenize(text string, dialect Dialect) (tokens []Token) {
	l := lexer{text: text, dialect: dialect}
	for token, ok := l.nextToken(); ok; token, ok = l.nextToken() {
		tokens = append(tokens, token)
	}
	return tokens
}
