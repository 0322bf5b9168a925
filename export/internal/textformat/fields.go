package textformat

import (
	"cmp"
	"strings"

	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

// A fieldWriter creates the formatters of a dialect's fields. It is safe for concurrent
// use, but the formatters that it creates are not.
type fieldWriter struct {
	*dialect
	// appendText and appendNumber quote or escape the plain text of a value as needed.
	appendText, appendNumber pgtext.Formatter
	// hasSafeDefaults is set if only text, JSON and arrays can contain the delimiter or equal Null.
	hasSafeDefaults bool
}

func newFieldWriter(d *dialect, isOnlyColumn bool) *fieldWriter {
	w := &fieldWriter{dialect: d}
	switch d.Null {
	case "", "NULL", "null", "NA", `\N`:
		w.hasSafeDefaults = d.hasCommonDelimiter()
	}
	if !d.IsCSV {
		w.appendText = newBackslashEscaper(d.Delimiter)
		w.appendNumber = w.appendText
		return w
	}
	w.appendText = newMinimalQuoter(d.Delimiter, d.Null, isOnlyColumn)
	w.appendNumber = w.appendText
	if d.QuoteOthers {
		w.appendText = appendQuoted
	}
	if d.QuoteNumbers {
		w.appendNumber = appendQuoted
	}
	if d.Excel {
		w.appendText, w.appendNumber = escapeFormulas(w.appendText, false), escapeFormulas(w.appendNumber, true)
	}
	return w
}

func (w *fieldWriter) newColumnFormat(column record.Column) cellFormat {
	declared := pgtext.GetDeclaredKind(column)
	if column.Kind != record.Dynamic {
		return w.newCellFormat(column.Type, declared)
	}
	return cellFormat{format: pgtext.NewDynamicFormatter(func(t record.Type) pgtext.Formatter {
		return w.newCellFormat(t, declared).getFormatter()
	})}
}

// newCellFormat returns the format for cells of the type t, which is not Dynamic, in a
// column that pgtext.GetDeclaredKind maps to declared.
func (w *fieldWriter) newCellFormat(t record.Type, declared record.Kind) cellFormat {
	hasBooleanTexts := w.True != "" || w.False != ""
	switch {
	case t.Kind == record.Bool && hasBooleanTexts:
		return cellFormat{format: w.newBooleanFormatter()}
	case declared == record.Bool && t.Kind.IsNumber() && hasBooleanTexts:
		return cellFormat{format: w.newIntegerBooleanFormatter(t)}
	case isTemporal(t.Kind) && w.getPattern(t.Kind) != nil:
		return w.newPatternFormat(t, t.Kind)
	case isTemporal(t.Kind):
	case declared == record.Date && t.Kind == record.Text && w.datePattern != nil:
		return cellFormat{format: w.newDateTextFormatter(t)}
	case isTemporal(declared) && w.getPattern(declared) != nil:
		return w.newPatternFormat(t, declared)
	}

	plain, isSafe := newPlainFormat(t, w.UseBase64), w.isAlwaysSafe(t.Kind)
	isFractional := t.Kind == record.Float32 || t.Kind == record.Float64 || t.Kind == record.Decimal
	if isFractional && w.DecimalSeparator == ',' {
		plain.format = replaceDecimalPoint(plain.getFormatter())
		isSafe = isSafe && w.Delimiter != ','
	}
	return w.protectText(plain.format, t.Kind.IsNumber(), isSafe)
}

// protectText adds quotes or escapes to the output of format, which may be nil. isSafe
// means that no output contains a special character or equals Null.
func (w *fieldWriter) protectText(format pgtext.Formatter, isNumber, isSafe bool) cellFormat {
	appendField, isQuoted := w.appendText, w.QuoteOthers
	if isNumber {
		appendField, isQuoted = w.appendNumber, w.QuoteNumbers
	}
	if isSafe && !w.Excel {
		return cellFormat{format: format, isQuoted: isQuoted}
	}
	appendProtected := chainFormatters(format, appendField)
	if !isSafe || isQuoted {
		return cellFormat{format: appendProtected}
	}
	// Only a value such as -infinity needs the formula escape.
	appendPlain := cellFormat{format: format}.getFormatter()
	return cellFormat{format: func(dst, cell []byte) []byte {
		output := appendPlain(dst, cell)
		if len(output) <= len(dst) || isNumber && isFiniteNumber(output) || isAlphanumeric(output[len(dst)]) {
			return output
		}
		return appendProtected(output[:len(dst)], cell)
	}}
}

func isAlphanumeric(c byte) bool { return c-'0' < 10 || (c|0x20)-'a' < 26 }

// isAlwaysSafe reports whether no default text of the kind needs quotes or escapes.
func (w *fieldWriter) isAlwaysSafe(kind record.Kind) bool {
	switch kind {
	case record.Text, record.JSON, record.Array:
		return false
	case record.Bytes:
		return w.hasSafeDefaults && w.IsCSV && !w.UseBase64 && !w.Excel
	}
	return w.hasSafeDefaults
}

func isTemporal(kind record.Kind) bool {
	return kind == record.Date || kind == record.Timestamp || kind == record.TimestampTZ
}

func (w *fieldWriter) getPattern(kind record.Kind) *pgtext.Pattern {
	if kind == record.Date {
		return w.datePattern
	}
	return w.timestampPattern
}

// newPatternFormat formats cells of the type t by the pattern for kind.
func (w *fieldWriter) newPatternFormat(t record.Type, kind record.Kind) cellFormat {
	text := w.TimestampFormat
	if kind == record.Date {
		text = w.DateFormat
	}
	// A pattern with %Y is never empty, so it cannot equal Null.
	isNeverEmpty := pgtext.IsISO8601(text) || strings.Contains(text, "%Y") || strings.Contains(text, "%F")
	hasSpecial := strings.ContainsAny(text, "\"\r\n"+string(rune(w.Delimiter)))
	isSafe := w.hasSafeDefaults && isNeverEmpty && !hasSpecial
	return w.protectText(w.getPattern(kind).NewFormatter(t), false, isSafe)
}

// newDateTextFormatter formats the text cells of a column that is declared as a date.
// One that has a time of day is a timestamp, so that the time is not dropped.
func (w *fieldWriter) newDateTextFormatter(t record.Type) pgtext.Formatter {
	appendDate := w.newPatternFormat(t, record.Date).getFormatter()
	appendTimestamp := w.newCellFormat(t, record.Timestamp).getFormatter()
	var value pgtext.DateTime
	return func(dst, cell []byte) []byte {
		if len(cell) > len("0000-00-00") && value.Parse(cell) && !value.IsMidnight() {
			return appendTimestamp(dst, cell)
		}
		return appendDate(dst, cell)
	}
}

func (w *fieldWriter) newBooleanFormatter() pgtext.Formatter {
	renderField := func(text string) string { return string(w.appendText(nil, []byte(text))) }
	return newBooleanFormatter(renderField(cmp.Or(w.False, "f")), renderField(cmp.Or(w.True, "t")))
}

func newBooleanFormatter(falseText, trueText string) pgtext.Formatter {
	texts := [2]literal{newLiteral(falseText), newLiteral(trueText)}
	return func(dst, cell []byte) []byte { return appendBoolean(dst, cell, &texts) }
}

// appendBoolean selects the text without a branch, which random data would mispredict.
func appendBoolean(dst, cell []byte, texts *[2]literal) []byte {
	index := 0
	if string(cell) == "t" {
		index = 1
	}
	return pgtext.AppendVerbatim(dst, texts[index])
}

// newIntegerBooleanFormatter formats 0 and 1 as booleans, and any other value as a number.
func (w *fieldWriter) newIntegerBooleanFormatter(t record.Type) pgtext.Formatter {
	appendBoolean, appendNumber := w.newBooleanFormatter(), w.newCellFormat(t, t.Kind).getFormatter()
	appendPlain, booleans := pgtext.GetFormatter(t), []byte("ft")
	return func(dst, cell []byte) []byte {
		output := appendPlain(dst, cell)
		if text := output[len(dst):]; len(text) == 1 && text[0]-'0' < 2 {
			return appendBoolean(output[:len(dst)], booleans[text[0]-'0':][:1])
		}
		return appendNumber(output[:len(dst)], cell)
	}
}

// replaceDecimalPoint makes format write a decimal comma.
func replaceDecimalPoint(format pgtext.Formatter) pgtext.Formatter {
	return func(dst, cell []byte) []byte {
		output := format(dst, cell)
		for i := len(dst); i < len(output); i++ {
			if output[i] == '.' {
				output[i] = ','
				break
			}
		}
		return output
	}
}
