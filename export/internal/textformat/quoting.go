package textformat

import (
	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/internal/textenc"
	"github.com/millrace/millrace/pool"
)

// newMinimalQuoter returns a formatter that quotes text only if it has a special character,
// equals null or, as the only column, equals COPY's end-of-data marker.
func newMinimalQuoter(delimiter byte, null string, isOnlyColumn bool) pgtext.Formatter {
	q := &minimalQuoter{
		candidates: textenc.NewByteSet('"', delimiter, '\r'+1), delimiter: delimiter, null: null, endMarker: null,
	}
	if isOnlyColumn {
		q.endMarker = `\.`
	}
	return q.appendField
}

type minimalQuoter struct {
	// candidates is a superset of the special characters.
	candidates      *textenc.ByteSet
	delimiter       byte
	null, endMarker string
}

func (q *minimalQuoter) appendField(dst, text []byte) []byte {
	output, rest := q.candidates.CopyUntil(dst, text)
	for len(rest) > 0 {
		if c := rest[0]; c == '"' || c == q.delimiter || c == '\n' || c == '\r' {
			return appendQuoted(output[:len(dst)], text)
		}
		output, rest = q.candidates.CopyUntil(append(output, rest[0]), rest[1:])
	}
	if string(text) == q.null || string(text) == q.endMarker {
		return appendQuoted(output[:len(dst)], text)
	}
	return output
}

var quotes = textenc.NewByteSet('"', '"', 0)

// appendQuoted appends text between double quotes, and doubles each quote in it.
func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for {
		dst, text = quotes.CopyUntil(dst, text)
		if len(text) == 0 {
			return append(dst, '"')
		}
		dst, text = append(dst, '"', '"'), text[1:]
	}
}

// newBackslashEscaper returns the formatter for a field of COPY's text format.
func newBackslashEscaper(delimiter byte) pgtext.Formatter {
	candidates := textenc.NewByteSet('\\', delimiter, '\r'+1)
	return func(dst, text []byte) []byte {
		for {
			dst, text = candidates.CopyUntil(dst, text)
			if len(text) == 0 {
				return dst
			}
			switch c := text[0]; {
			case '\b' <= c && c <= '\r':
				dst = append(dst, '\\', "btnvfr"[c-'\b'])
			case c == '\\' || c == delimiter:
				dst = append(dst, '\\', c)
			default:
				dst = append(dst, c)
			}
			text = text[1:]
		}
	}
}

var startsFormula = [256]bool{'=': true, '+': true, '-': true, '@': true, '\t': true, '\r': true, '\n': true}

// escapeFormulas makes appendField write an apostrophe before text that a spreadsheet would
// evaluate as a formula, even between quotes. If isNumber is set, finite numbers are exempt.
func escapeFormulas(appendField pgtext.Formatter, isNumber bool) pgtext.Formatter {
	return func(dst, text []byte) []byte {
		first := 0
		for first < len(text) && text[first] == ' ' {
			first++
		}
		if isNumber && isFiniteNumber(text) || first == len(text) || !startsFormula[text[first]] {
			return appendField(dst, text)
		}
		escaped := pool.Get(1 + len(text))
		defer escaped.Release()
		return appendField(dst, append(append(escaped.AvailableBuffer(), '\''), text...))
	}
}

// appendHTML escapes the same characters as text/template's html function, without allocating.
func appendHTML(dst, text []byte) []byte {
	start := 0
	for i, c := range text {
		if c <= '>' && htmlEntities[c] != "" {
			dst = append(append(dst, text[start:i]...), htmlEntities[c]...)
			start = i + 1
		}
	}
	return append(dst, text[start:]...)
}

var htmlEntities = ['>' + 1]string{0: "\ufffd", '"': "&#34;", '&': "&amp;", '\'': "&#39;", '<': "&lt;", '>': "&gt;"}
