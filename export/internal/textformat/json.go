package textformat

import (
	"bytes"
	"encoding/hex"
	"unicode/utf8"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/internal/textenc"
)

// JSON is the format with one object per row, whose values match PostgreSQL's row_to_json.
type JSON struct {
	// IsArray selects one array instead of JSON Lines.
	IsArray   bool
	UseBase64 bool
}

// Bind returns the encoding of the format for columns.
func (j JSON) Bind(columns []record.Column, notice func(string)) (driver.Encoding, error) {
	e := &Encoding{
		columns: columns, typeNames: make([]string, len(columns)), useBase64: j.UseBase64, canDeferBinary: true,
	}
	separator, suffix := "{", "}\n"
	if j.IsArray {
		separator, suffix = ",\n{", "}"
		e.header, e.separatorLength = []byte("["), len(",")
		e.renderFooter = func(int64) ([]byte, error) { return []byte("\n]\n"), nil }
	}
	if len(columns) == 0 {
		suffix = separator + suffix
	}
	prefixes, scratch := make([]string, len(columns)), make([]byte, 0, 64)
	for i, name := range record.MakeUniqueNames(columns, notice) {
		if !utf8.ValidString(name) {
			return nil, driver.NewUsageError("", "the column name %q is not valid UTF-8, which JSON requires", name).
				WithHint("rename the column with AS in a query")
		}
		scratch = append(textenc.AppendJSONString(append(scratch[:0], separator...), []byte(name)), ':')
		prefixes[i], e.typeNames[i] = string(scratch), describeJSONType(columns[i].Type)
		separator = ","
	}
	e.newRowFormatter = func(decorate decorator) rowFormatter {
		steps := make([]step, len(columns))
		for i, column := range columns {
			steps[i] = newStep(prefixes[i], "null", newJSONFormat(column.Type, j.UseBase64))
		}
		return newSequentialFormatter(columns, steps, suffix, decorate)
	}
	return e, nil
}

func describeJSONType(t record.Type) string {
	switch {
	case t.Kind.IsNumber():
		return "number"
	case t.Kind == record.Bool:
		return "boolean"
	case t.Kind == record.Array:
		return "array of " + describeJSONType(*t.Element)
	case t.Kind == record.JSON:
		return "any JSON value"
	case t.Kind == record.Dynamic:
		return "number or string, by value"
	}
	return "string"
}

// newJSONFormat returns a format that is not safe for concurrent use.
func newJSONFormat(t record.Type, useBase64 bool) cellFormat {
	var format pgtext.Formatter
	switch t.Kind {
	case record.Dynamic:
		return cellFormat{format: pgtext.NewDynamicFormatter(func(t record.Type) pgtext.Formatter {
			return newJSONFormat(t, useBase64).getFormatter()
		})}
	case record.Bool:
		return cellFormat{format: appendJSONBoolean}
	case record.Int16, record.Int32, record.Int64, record.Uint64:
		return newPlainFormat(t, false)
	case record.Float32, record.Float64, record.Decimal:
		return cellFormat{format: newJSONNumberFormatter(t)}
	case record.Bytes:
		return newJSONBytesFormat(t.TextEncoded, useBase64)
	case record.Timestamp, record.TimestampTZ:
		return cellFormat{format: newJSONTimestampFormatter(t), isQuoted: true}
	case record.Date, record.Time, record.Interval, record.UUID:
		return cellFormat{format: newPlainFormat(t, false).format, isQuoted: true}
	case record.JSON:
		format = appendSingleLine
	case record.Array:
		format = newJSONArrayFormatter(t, useBase64)
	default:
		format = textenc.AppendJSONString
	}
	if t.ValidUTF8 {
		return cellFormat{format: format}
	}
	return cellFormat{format: requireValidUTF8(format)}
}

// requireValidUTF8 makes f return nil for text that is not valid UTF-8.
func requireValidUTF8(f pgtext.Formatter) pgtext.Formatter {
	return func(dst, text []byte) []byte {
		if !utf8.Valid(text) {
			return nil
		}
		return f(dst, text)
	}
}

var appendJSONBoolean = newBooleanFormatter("false", "true")

// newJSONNumberFormatter formats NaN and the infinities, which JSON cannot represent, as strings.
func newJSONNumberFormatter(t record.Type) pgtext.Formatter {
	if pgtext.IsVerbatim(t) {
		return appendJSONNumberText
	}
	appendPlain := pgtext.GetFormatter(t)
	return func(dst, cell []byte) []byte {
		output := appendPlain(dst, cell)
		if isFiniteNumber(output) {
			return output
		}
		return append(appendPlain(append(output[:len(dst)], '"'), cell), '"')
	}
}

func appendJSONNumberText(dst, text []byte) []byte {
	if isFiniteNumber(text) {
		return pgtext.AppendVerbatim(dst, text)
	}
	return textenc.AppendJSONString(dst, text)
}

func newJSONBytesFormat(isTextEncoded, useBase64 bool) cellFormat {
	format := func(dst, cell []byte) []byte { return pgtext.AppendHex(append(dst, `\\x`...), cell) }
	switch {
	case isTextEncoded && useBase64:
		var decoded []byte
		format = func(dst, text []byte) []byte {
			decoded, _ = hex.AppendDecode(decoded[:0], bytes.TrimPrefix(text, []byte(`\x`))) // valid, from the server
			return pgtext.AppendBase64(dst, decoded)
		}
	case isTextEncoded:
		return cellFormat{format: textenc.AppendJSONString}
	case useBase64:
		format = pgtext.AppendBase64
	}
	return cellFormat{format: format, isQuoted: true}
}

// newJSONTimestampFormatter writes a timestamp with a T before its time, and minutes in its offset.
func newJSONTimestampFormatter(t record.Type) pgtext.Formatter {
	hasTimeZone := t.Kind == record.TimestampTZ
	appendBinary := pgtext.NewTimestampFormatter('T', "")
	if hasTimeZone {
		appendBinary = pgtext.NewTimestampFormatter('T', "+00:00")
	}
	return func(dst, text []byte) []byte {
		if len(text) == 8 && !t.TextEncoded {
			return appendBinary(dst, text)
		}
		spaceIndex := bytes.IndexByte(text, ' ')
		if spaceIndex < 0 { // an infinity
			return append(dst, text...)
		}
		timestamp := bytes.TrimSuffix(text, []byte(" BC"))
		out := append(dst, timestamp...)
		if spaceIndex < len(timestamp) {
			out[len(dst)+spaceIndex] = 'T'
		}
		if hasTimeZone && len(timestamp) > 3 && timestamp[len(timestamp)-3] != ':' {
			out = append(out, ":00"...)
		}
		return append(out, text[len(timestamp):]...)
	}
}

var lineBreaks = textenc.NewByteSet('\n', '\r', 0)

// appendSingleLine copies a JSON document, in which a line break can only be whitespace.
func appendSingleLine(dst, text []byte) []byte {
	for {
		dst, text = lineBreaks.CopyUntil(dst, text)
		if len(text) == 0 {
			return dst
		}
		dst, text = append(dst, ' '), text[1:]
	}
}
