package driver

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// TableName is a table's name as the database stores it, without quotes.
type TableName struct {
	Schema string // empty if the database has no schemas, or one is implied
	Name   string // empty for Job.Query
}

// String joins the schema and the name with a dot, without quoting.
func (n TableName) String() string {
	if n.Schema == "" {
		return n.Name
	}
	return n.Schema + "." + n.Name
}

// QuoteName returns name as an SQL identifier delimited by quote.
func QuoteName(name, quote string) string {
	return quote + strings.ReplaceAll(name, quote, quote+quote) + quote
}

// SplitName splits a qualified name at its dots, and removes any of the quote
// characters in quotes. It applies fold to the unquoted components.
func SplitName(input, quotes string, fold func(string) string) ([]string, error) {
	var components []string
	rest := strings.TrimSpace(input)
	for {
		var component string
		if rest != "" && strings.Contains(quotes, rest[:1]) {
			var isClosed bool
			component, rest, isClosed = cutQuoted(rest)
			if !isClosed {
				return nil, NewUsageError("", "unterminated quote in the name %s", input)
			}
			rest = strings.TrimSpace(rest)
		} else {
			unquoted, _, _ := strings.Cut(rest, ".")
			component, rest = fold(strings.TrimSpace(unquoted)), rest[len(unquoted):]
		}
		if component == "" || strings.Contains(component, "\x00") || rest != "" && rest[0] != '.' {
			return nil, NewUsageError("", "invalid name %q", input).
				WithHint("write it as in SQL, such as orders, shop.orders or %[1]cMy Orders%[1]c", quotes[0])
		}
		components = append(components, component)
		if rest == "" {
			return components, nil
		}
		rest = strings.TrimSpace(rest[1:])
	}
}

// cutQuoted removes the quoted identifier at the start of text, and returns it unescaped.
func cutQuoted(text string) (identifier, rest string, isClosed bool) {
	quote := text[:1]
	var unescaped strings.Builder
	for rest = text; strings.HasPrefix(rest, quote); {
		var content string
		content, rest, isClosed = strings.Cut(rest[1:], quote)
		if !isClosed {
			return "", "", false
		}
		unescaped.WriteString(quote + content)
	}
	return unescaped.String()[1:], rest, true
}

// FoldASCII converts only the letters A to Z to lower case, as SQL does to an unquoted identifier.
func FoldASCII(name string) string {
	folded := []byte(name)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] = c + 'a' - 'A'
		}
	}
	return string(folded)
}

// KeepCase returns name unchanged. It is the fold function of a case-sensitive database.
func KeepCase(name string) string { return name }

// SummarizeNames joins names for a message, or the first two if there are more than three.
func SummarizeNames(names []string) string {
	if len(names) > 3 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:2], ", "), len(names)-2)
	}
	return strings.Join(names, ", ")
}

// A TablePattern is a table name that may have the wildcards of pg_dump's
// --table: * and ?, character classes and alternatives, all outside quotes.
type TablePattern struct {
	// HasWildcard is false for a plain name, which the database resolves by its own rules.
	HasWildcard bool
	// HasSchema is false if the pattern has no dot. A source then matches it only
	// against the tables that an unqualified name can refer to.
	HasSchema bool

	schema, name *regexp.Regexp
}

// ParseTablePattern parses input, in which any of the characters in quotes
// delimit literal text. It applies fold to the unquoted text.
func ParseTablePattern(input, quotes string, fold func(string) string) (*TablePattern, error) {
	pattern := new(TablePattern)
	// Brackets, + and ( are operators only beside a wildcard, so that a name such as a+b needs no quotes.
	var asPattern, asLiteral []string
	var expression, literal strings.Builder
	endComponent := func() {
		asPattern, asLiteral = append(asPattern, expression.String()), append(asLiteral, literal.String())
		expression.Reset()
		literal.Reset()
	}
	wildcards := strings.NewReplacer("*", ".*", "?", ".", "$", `\$`)
	for rest := strings.TrimSpace(input); rest != ""; {
		switch end := strings.IndexAny(rest, quotes+"."); {
		case rest[0] == '.':
			endComponent()
			rest = rest[1:]
		case end == 0:
			quoted, after, isClosed := cutQuoted(rest)
			if !isClosed {
				return nil, NewUsageError("", "unterminated quote in the name %s", input)
			}
			expression.WriteString(regexp.QuoteMeta(quoted))
			literal.WriteString(regexp.QuoteMeta(quoted))
			rest = after
		default:
			if end < 0 {
				end = len(rest)
			}
			unquoted := fold(strings.TrimSpace(rest[:end]))
			pattern.HasWildcard = pattern.HasWildcard || strings.ContainsAny(unquoted, "*?[|")
			expression.WriteString(wildcards.Replace(unquoted))
			literal.WriteString(regexp.QuoteMeta(unquoted))
			rest = rest[end:]
		}
	}
	endComponent()
	components := asLiteral
	if pattern.HasWildcard {
		components = asPattern
	}
	// A third component names the database, which only the database can verify.
	if slices.Contains(components, "") || len(components) > 3 || len(components) == 3 && pattern.HasWildcard {
		return nil, NewUsageError("", "invalid table name or pattern %q", input).
			WithHint("write it as in SQL, such as orders, shop.orders or audit_*")
	}
	pattern.HasSchema = len(components) > 1
	for _, component := range components {
		compiled, err := regexp.Compile("^(?s:" + strings.ToValidUTF8(component, "\ufffd") + ")$")
		if err != nil {
			return nil, NewUsageError("", "invalid table pattern %q: %w", input, err).
				WithHint("to match these characters literally, put the name between %c quotes", quotes[0])
		}
		pattern.schema, pattern.name = pattern.name, compiled
	}
	return pattern, nil
}

// MatchTable reports whether table matches. A pattern without a schema matches in any schema.
func (p *TablePattern) MatchTable(table TableName) bool {
	return p.name.MatchString(table.Name) && (!p.HasSchema || p.schema.MatchString(table.Schema))
}

// FindTables returns the indexes of the tables that match input, a name or a
// pattern. It tries the database's rule, given by fold, and if nothing matches,
// the case in which input was typed. isVisible, which may be nil, reports
// whether an unqualified name can refer to a table.
func FindTables(
	input, quotes string, fold func(string) string, tables []TableName, isVisible func(index int) bool,
) (indexes []int, err error) {
	for _, fold := range []func(string) string{fold, KeepCase} {
		pattern, err := ParseTablePattern(input, quotes, fold)
		if err != nil {
			return nil, err
		}
		for i, table := range tables {
			if pattern.MatchTable(table) && (pattern.HasSchema || isVisible == nil || isVisible(i)) {
				indexes = append(indexes, i)
			}
		}
		if len(indexes) > 0 {
			break
		}
	}
	return indexes, nil
}
