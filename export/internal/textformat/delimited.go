package textformat

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

// Delimited has the options of CSV or TSV, which export.CSV documents. By default they
// follow the rules of PostgreSQL's COPY.
type Delimited struct {
	// IsCSV selects quoting. Otherwise backslashes escape special characters.
	IsCSV     bool
	HasHeader bool
	Delimiter byte
	Null      string
	UseBase64 bool

	// The remaining options apply only to CSV.
	Excel                       bool
	QuoteNumbers, QuoteOthers   bool
	CRLF                        bool
	True, False                 string
	DecimalSeparator            byte
	DateFormat, TimestampFormat string
	BOM                         bool
	Encoding                    string
	Footer                      string
}

// A dialect is a Delimited that has been validated and parsed.
type dialect struct {
	Delimited
	lineEnding string
	// These are nil for options that are not set.
	datePattern, timestampPattern *pgtext.Pattern
	charset                       *charset
	footer                        *lineTemplate
}

// Validate returns a usage error for options that are invalid or would make a file ambiguous.
func (d Delimited) Validate() error {
	_, err := d.parseOptions()
	return err
}

func (d Delimited) parseOptions() (*dialect, error) {
	if err := d.validateCharacters(); err != nil {
		return nil, err
	}
	parsed := &dialect{Delimited: d, lineEnding: "\n"}
	var err error
	parsed.datePattern, err = parsePatternOption("CSV.DateFormat", d.DateFormat, record.Date)
	if err != nil {
		return nil, err
	}
	parsed.timestampPattern, err = parsePatternOption("CSV.TimestampFormat", d.TimestampFormat, record.Timestamp)
	if err != nil {
		return nil, err
	}
	if err := parsed.parseCharset(); err != nil {
		return nil, err
	}
	footer := strings.TrimSuffix(strings.ReplaceAll(d.Footer, "\r\n", "\n"), "\r")
	parsed.footer, err = parseLineTemplate("CSV.Footer", footer)
	if d.CRLF {
		parsed.lineEnding = "\r\n"
	}
	return parsed, err
}

func (d Delimited) validateCharacters() error {
	typeName, reserved := "TSV", "\r\n\\.abcdefghijklmnopqrstuvwxyz0123456789"
	reservedInNull := "\r\n" + string(rune(d.Delimiter))
	if d.IsCSV {
		typeName, reserved = "CSV", "\r\n\""
		reservedInNull += `"`
	}
	newError := func(field, format string, args ...any) error {
		option := typeName + "." + field
		return driver.NewUsageError(option, "%s %s", option, fmt.Sprintf(format, args...))
	}
	switch {
	case d.Delimiter > 127:
		return newError("Delimiter", "must be one ASCII character")
	case strings.IndexByte(reserved, d.Delimiter) >= 0:
		return newError("Delimiter", "cannot be %q, which %s reserves", d.Delimiter, typeName)
	case strings.ContainsAny(d.Null, reservedInNull):
		return newError("Null", "%q cannot contain any of %q", d.Null, reservedInNull)
	case d.DecimalSeparator != 0 && d.DecimalSeparator != '.' && d.DecimalSeparator != ',':
		return newError("DecimalSeparator", "must be a point or a comma, not %q", d.DecimalSeparator)
	case cmp.Or(d.True, "t") == cmp.Or(d.False, "f"):
		return newError("True", "cannot equal the text for false, %q", cmp.Or(d.False, "f"))
	}
	return nil
}

func parsePatternOption(option, text string, kind record.Kind) (*pgtext.Pattern, error) {
	if text == "" {
		return nil, nil
	}
	return parsePattern(option, text, kind)
}

func parsePattern(option, text string, kind record.Kind) (*pgtext.Pattern, error) {
	pattern, err := pgtext.ParsePattern(text, kind)
	if err != nil {
		return nil, driver.NewUsageError(option, "invalid date format %q in %s: %w", text, option, err).
			WithHint("use iso8601 or a strftime pattern, such as %q", "%d/%m/%Y %H:%M:%S")
	}
	return pattern, nil
}

func (d *dialect) parseCharset() (err error) {
	d.charset, err = findCharset(d.Encoding)
	if d.charset == nil {
		return err
	}
	if d.BOM && !d.charset.hasBOM() {
		return driver.NewUsageError("CSV.BOM", "CSV.BOM needs a Unicode encoding, not %s", d.charset.name)
	}
	for _, field := range []struct{ option, text string }{
		{"CSV.Null", d.Null}, {"CSV.True", d.True}, {"CSV.False", d.False}, {"CSV.Footer", d.Footer},
		{"CSV.DateFormat", d.DateFormat}, {"CSV.TimestampFormat", d.TimestampFormat},
	} {
		if _, err := d.charset.encodeText([]byte(field.text), field.option, field.option); err != nil {
			return err
		}
	}
	return nil
}

// Bind returns the encoding of the format for columns.
func (d Delimited) Bind(columns []record.Column) (driver.Encoding, error) {
	parsed, err := d.parseOptions()
	if err != nil {
		return nil, err
	}
	e := &Encoding{
		columns: columns, charset: parsed.charset, useBase64: d.UseBase64,
		canDeferBinary: parsed.charset == nil && d.hasCommonDelimiter(),
	}
	fields := newFieldWriter(parsed, len(columns) == 1)
	e.header, err = fields.renderHeader(columns)
	if err != nil {
		return nil, err
	}
	if parsed.footer != nil {
		names := record.GetNames(columns)
		e.renderFooter = func(rowCount int64) ([]byte, error) { return parsed.renderFooter(names, rowCount) }
		if _, err := e.renderFooter(0); err != nil {
			return nil, err
		}
	}
	e.newRowFormatter = func(decorate decorator) rowFormatter {
		steps, prefix, delimiter := make([]step, len(columns)), "", string(rune(d.Delimiter))
		for i, column := range columns {
			steps[i] = newStep(prefix, d.Null, fields.newColumnFormat(column))
			prefix = delimiter
		}
		return newSequentialFormatter(columns, steps, parsed.lineEnding, decorate)
	}
	return e, nil
}

// hasCommonDelimiter reports whether the delimiter is one that occurs only in text, JSON and arrays.
func (d Delimited) hasCommonDelimiter() bool { return strings.IndexByte(",\t;|", d.Delimiter) >= 0 }

// renderHeader returns the byte order mark and the line of column names, if they are enabled.
func (w *fieldWriter) renderHeader(columns []record.Column) ([]byte, error) {
	header := make([]byte, 0, 16*len(columns))
	needsBOM := w.charset != nil && w.charset.needsBOM
	if w.BOM || needsBOM || w.Excel && w.charset.hasBOM() {
		header = append(header, byteOrderMark...)
	}
	if w.HasHeader {
		for i, column := range columns {
			if i > 0 {
				header = append(header, w.Delimiter)
			}
			header = w.appendText(header, []byte(column.Name))
		}
		header = append(header, w.lineEnding...)
	}
	return w.charset.encodeText(header, "CSV.Encoding", "the column names")
}

func (d *dialect) renderFooter(names []string, rowCount int64) ([]byte, error) {
	text, err := d.footer.renderFrame(names, rowCount)
	if err != nil {
		return nil, err
	}
	footer := strings.ReplaceAll(string(text), "\n", d.lineEnding)
	return d.charset.encodeText([]byte(footer), "CSV.Footer", "CSV.Footer")
}
