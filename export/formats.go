package export

import (
	"cmp"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/export/internal/textformat"
)

var (
	textRequirements = driver.Requirements{AcceptsTextEncoding: true, NeedsSessionZone: true}
	jsonRequirements = driver.Requirements{AcceptsTextEncoding: true, NeedsSessionZone: true, NestsJSON: true}
)

// Binary selects the text representation of binary values.
type Binary uint8

const (
	// Hex is \x and two digits for each byte, as PostgreSQL writes bytea.
	Hex Binary = iota
	// Base64 is the standard encoding, with padding.
	Base64
)

func (b Binary) validateOption(option string) error {
	if b > Base64 {
		return driver.NewUsageError(option, "%s is %d, but must be Hex or Base64", option, b)
	}
	return nil
}

// CSV is comma-separated values. Its zero value writes the same bytes as PostgreSQL's
// COPY with FORMAT csv and HEADER, from any source: NULL is an empty field, and the
// empty string is "".
type CSV struct {
	NoHeader bool
	// Delimiter is one ASCII character. It is a comma by default, or a semicolon if
	// Excel is set and DecimalSeparator is a comma.
	Delimiter byte
	// Null is the text for NULL. A value with the same text is quoted.
	Null   string
	Binary Binary
	// Excel adds a byte order mark if Encoding has one, and an apostrophe before any
	// text that a spreadsheet would evaluate as a formula.
	Excel bool
	// Quote selects the fields that are quoted. NULL never is.
	Quote Quoting
	// CRLF ends each line with a carriage return and a line feed.
	CRLF bool
	// True and False are the texts of boolean values, t and f by default. If either is
	// set, they also replace 1 and 0 in a MySQL or SQLite column declared as BOOLEAN.
	True, False string
	// DecimalSeparator is '.', the default, or ','.
	DecimalSeparator byte
	// DateFormat and TimestampFormat are "iso8601" or strftime patterns, such as
	// "%d/%m/%Y %H:%M". A value outside the years 1 to 9999 is then a [ValueError].
	DateFormat, TimestampFormat string
	// BOM starts each file with a byte order mark.
	BOM bool
	// Encoding is the IANA name of a character encoding, such as "windows-1252". It is
	// UTF-8 by default. A character that the encoding lacks is a [ValueError].
	Encoding string
	// Footer is a template that ends each file, as [Template.Footer] does.
	Footer string
}

// Quoting selects the fields that [CSV] quotes.
type Quoting uint8

const (
	// QuoteMinimal quotes a field only where a reader would otherwise misread it.
	QuoteMinimal Quoting = iota
	// QuoteAll quotes every field but NULL.
	QuoteAll
	// QuoteNonNumeric quotes every field but NULL and numbers.
	QuoteNonNumeric
)

func (f CSV) getOptions() textformat.Delimited {
	defaultDelimiter := byte(',')
	if f.Excel && f.DecimalSeparator == ',' {
		defaultDelimiter = ';' // the list separator of the locales that have a decimal comma
	}
	return textformat.Delimited{
		IsCSV: true, HasHeader: !f.NoHeader, Delimiter: cmp.Or(f.Delimiter, defaultDelimiter),
		Null: f.Null, UseBase64: f.Binary == Base64, Excel: f.Excel,
		QuoteNumbers: f.Quote == QuoteAll, QuoteOthers: f.Quote != QuoteMinimal,
		CRLF: f.CRLF, True: f.True, False: f.False, DecimalSeparator: f.DecimalSeparator,
		DateFormat: f.DateFormat, TimestampFormat: f.TimestampFormat,
		BOM: f.BOM, Encoding: f.Encoding, Footer: f.Footer,
	}
}

// Validate implements [Format].
func (f CSV) Validate() error {
	if f.Quote > QuoteNonNumeric {
		return driver.NewUsageError("CSV.Quote", "CSV.Quote is %d, which is not a Quoting constant", f.Quote)
	}
	return cmp.Or(f.Binary.validateOption("CSV.Binary"), f.getOptions().Validate())
}

// GetRequirements implements [Format].
func (CSV) GetRequirements() driver.Requirements { return textRequirements }

// GetExtension implements [Format].
func (CSV) GetExtension() string { return ".csv" }

// Bind implements [Format].
func (f CSV) Bind(table driver.Binding) (driver.Encoding, error) {
	return f.getOptions().Bind(table.Columns)
}

// TSV writes the same bytes as PostgreSQL's COPY with FORMAT text and
// HEADER: nothing is quoted, and tabs, line breaks and backslashes are escaped.
type TSV struct {
	NoHeader bool
	// Delimiter is one ASCII character, a tab by default.
	Delimiter byte
	// Null is the text for NULL, \N if nil.
	Null   *string
	Binary Binary
}

func (f TSV) getOptions() textformat.Delimited {
	return textformat.Delimited{
		HasHeader: !f.NoHeader, Delimiter: cmp.Or(f.Delimiter, '\t'),
		Null: *cmp.Or(f.Null, new(`\N`)), UseBase64: f.Binary == Base64,
	}
}

// Validate implements [Format].
func (f TSV) Validate() error {
	return cmp.Or(f.Binary.validateOption("TSV.Binary"), f.getOptions().Validate())
}

// GetRequirements implements [Format].
func (TSV) GetRequirements() driver.Requirements { return textRequirements }

// GetExtension implements [Format].
func (TSV) GetExtension() string { return ".tsv" }

// Bind implements [Format].
func (f TSV) Bind(table driver.Binding) (driver.Encoding, error) {
	return f.getOptions().Bind(table.Columns)
}

// JSONLines writes each row as an object on a line of its own. Scalars, arrays
// and JSON columns have the values that PostgreSQL's row_to_json gives, with
// every digit. Any other type is its text, as a string. An array whose lower
// bound is not 1 is a [ValueError].
type JSONLines struct {
	Binary Binary
}

// Validate implements [Format].
func (f JSONLines) Validate() error { return f.Binary.validateOption("JSONLines.Binary") }

// GetRequirements implements [Format].
func (JSONLines) GetRequirements() driver.Requirements { return jsonRequirements }

// GetExtension implements [Format].
func (JSONLines) GetExtension() string { return ".jsonl" }

// Bind implements [Format].
func (f JSONLines) Bind(table driver.Binding) (driver.Encoding, error) {
	return textformat.JSON{UseBase64: f.Binary == Base64}.Bind(table.Columns, table.Notice)
}

// JSON writes one array of the objects of [JSONLines].
type JSON struct {
	Binary Binary
}

// Validate implements [Format].
func (f JSON) Validate() error { return f.Binary.validateOption("JSON.Binary") }

// GetRequirements implements [Format].
func (JSON) GetRequirements() driver.Requirements { return jsonRequirements }

// GetExtension implements [Format].
func (JSON) GetExtension() string { return ".json" }

// Bind implements [Format].
func (f JSON) Bind(table driver.Binding) (driver.Encoding, error) {
	return textformat.JSON{UseBase64: f.Binary == Base64, IsArray: true}.Bind(table.Columns, table.Notice)
}

// Template writes each row through a [text/template], with a newline after it.
// A template that ends in a carriage return gets CRLF line endings.
//
// A column is {{.name}}, or {{index . "any name"}}. It prints as its unquoted CSV
// text. The functions json, csv, quote and html quote it, and {{date "%d/%m/%Y" .name}}
// formats it by a strftime pattern. In conditions and comparisons it has its
// database type, and NULL is false. A template that has only columns, those
// functions and {{if .name}} is compiled, and allocates nothing per row.
type Template struct {
	Row string
	// Header and Footer, if set, begin and end each file, with a newline after each.
	// They can use .Columns, the column names, and .Rows, the number of preceding rows.
	Header, Footer string
	// Null is the text for NULL.
	Null   string
	Binary Binary
}

func (f Template) parseTemplates() (*textformat.Template, error) {
	return textformat.ParseTemplate(textformat.TemplateOptions{
		Row: f.Row, Header: f.Header, Footer: f.Footer, Null: f.Null, UseBase64: f.Binary == Base64,
	})
}

// Validate implements [Format].
func (f Template) Validate() error {
	_, err := f.parseTemplates()
	return cmp.Or(err, f.Binary.validateOption("Template.Binary"))
}

// GetRequirements implements [Format].
func (Template) GetRequirements() driver.Requirements { return textRequirements }

// GetExtension implements [Format].
func (Template) GetExtension() string { return ".txt" }

// CheckColumns fails if the template refers to a column that is not in names.
func (f Template) CheckColumns(names []string) error {
	columns := make([]record.Column, len(names))
	for i, name := range names {
		columns[i].Name = name
	}
	_, err := f.Bind(driver.Binding{Columns: columns, Notice: func(string) {}})
	return err
}

// Bind implements [Format].
func (f Template) Bind(table driver.Binding) (driver.Encoding, error) {
	t, err := f.parseTemplates()
	if err != nil {
		return nil, err
	}
	return t.Bind(table.Columns, table.Notice)
}
