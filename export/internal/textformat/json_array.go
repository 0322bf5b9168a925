package textformat

import (
	"bytes"

	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/internal/textenc"
)

// newJSONArrayFormatter returns a formatter that converts array literals, and is not safe for concurrent use.
func newJSONArrayFormatter(t record.Type, useBase64 bool) pgtext.Formatter {
	element := *t.Element
	element.ValidUTF8 = true // the whole literal is validated
	appendElement := newJSONFormat(element, useBase64).getFormatter()
	converter := &arrayConverter{delimiter: t.Delimiter, appendElement: appendElement}
	var tryAppend func(dst, elements []byte) ([]byte, bool)
	switch {
	case t.Delimiter == ',' && element.Kind.IsNumber():
		tryAppend = tryAppendNumbers
	case t.Delimiter == ',' && (element.Kind == record.Text || element.Kind == record.UUID):
		tryAppend = tryAppendStrings
	default:
		return converter.appendArray
	}
	return func(dst, text []byte) []byte {
		if last := len(text) - 1; last > 1 && text[0] == '{' && text[1] != '{' && text[last] == '}' {
			if output, ok := tryAppend(append(dst, '['), text[1:last]); ok {
				return append(output, ']')
			}
		}
		return converter.appendArray(dst, text)
	}
}

var nonNumberInitials = textenc.NewByteSet('N', 'I', 0) // of NULL, NaN and Infinity

// tryAppendNumbers appends the elements of a one-dimensional array, if they are all finite numbers.
func tryAppendNumbers(dst, elements []byte) ([]byte, bool) {
	dst, rest := nonNumberInitials.CopyUntil(dst, elements)
	return dst, len(rest) == 0
}

var (
	unquotedTerminators = textenc.NewByteSet(',', '"', ' ')
	quotedTerminators   = textenc.NewByteSet('\\', '"', ' ')
)

// tryAppendStrings appends the elements of a one-dimensional array, unless one of them needs an escape in JSON.
func tryAppendStrings(dst, elements []byte) ([]byte, bool) {
	if bytes.IndexByte(elements, '\\') >= 0 {
		return dst, false
	}
	for len(elements) > 0 && elements[0] != ',' {
		dst = append(dst, '"')
		switch {
		case elements[0] == '"':
			dst, elements = quotedTerminators.CopyUntil(dst, elements[1:])
			if len(elements) == 0 || elements[0] != '"' {
				return dst, false
			}
			dst, elements = append(dst, '"'), elements[1:]
		case bytes.HasPrefix(elements, []byte("NULL")) && (len(elements) == 4 || elements[4] == ','):
			dst, elements = append(dst[:len(dst)-1], "null"...), elements[4:]
		default:
			dst, elements = unquotedTerminators.CopyUntil(dst, elements)
			dst = append(dst, '"')
		}
		if len(elements) == 0 {
			return dst, true
		}
		if elements[0] != ',' {
			break
		}
		dst, elements = append(dst, ','), elements[1:]
	}
	return dst, false
}

// An arrayConverter converts any array literal, token by token.
type arrayConverter struct {
	scanner       record.ArrayScanner
	delimiter     byte
	appendElement pgtext.Formatter
}

func (c *arrayConverter) appendArray(dst, text []byte) []byte {
	if hasBounds := c.scanner.Reset(text, c.delimiter); hasBounds {
		return nil
	}
	for isFirst := true; dst != nil; {
		token, element := c.scanner.Next()
		if !isFirst && token != record.ArrayClose && token != record.ArrayEnd {
			dst = append(dst, ',')
		}
		isFirst = token == record.ArrayOpen
		switch token {
		case record.ArrayOpen:
			dst = append(dst, '[')
		case record.ArrayClose:
			dst = append(dst, ']')
		case record.ArrayNull:
			dst = append(dst, "null"...)
		case record.ArrayElement:
			dst = c.appendElement(dst, element)
		case record.ArrayEnd:
			return dst
		default:
			return nil
		}
	}
	return nil
}
