// Package xlsx is the Excel workbook format for package export.
//
// Each table is a sheet with the table's name, and rows that exceed a sheet's
// limits continue on another. Numbers, dates and times are typed cells, and text
// is never a formula. Excel keeps 15 significant digits and milliseconds: further
// fractional digits are dropped with a notice, and a column with a longer integer is text.
package xlsx

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/driver"
)

// Excel's limits.
const (
	maxRows       = 1 << 20
	maxColumns    = 1 << 14
	maxTextLength = 1<<15 - 1 // in UTF-16 code units
	maxDigits     = 15        // significant decimal digits
)

// maxSheetSize keeps each sheet's XML below the ZIP64 threshold. Excel reads a ZIP64 entry
// only if its local header says so, and that header is written before the size is known.
const maxSheetSize = 4_000_000_000

// Format is an Excel workbook. With the zero value, each sheet starts with a frozen
// row of column names that has filter buttons. A job with several tables writes one
// workbook, unless its output name contains {table}.
type Format struct {
	NoHeader bool
	// Binary selects the text of binary values.
	Binary export.Binary
}

// Validate implements [export.Format].
func (f Format) Validate() error {
	if f.Binary > export.Base64 {
		return driver.NewUsageError("Format.Binary", "the binary encoding is %d, but must be Hex or Base64", f.Binary)
	}
	return nil
}

// GetRequirements implements [export.Format].
func (Format) GetRequirements() driver.Requirements {
	return driver.Requirements{NeedsSessionZone: true}
}

// GetExtension implements [export.Format].
func (Format) GetExtension() string { return ".xlsx" }

// Bind implements [export.Format].
func (f Format) Bind(table driver.Binding) (driver.Encoding, error) {
	if len(table.Columns) > maxColumns {
		err := driver.NewError(driver.ErrUsage, driver.CodeLimit,
			"%d columns exceed the limit of %d in an Excel sheet", len(table.Columns), maxColumns)
		return nil, err.WithHint(otherFormatHint)
	}
	e := &encoding{
		tableName: table.Name, notice: table.Notice, columns: make([]column, len(table.Columns)),
		hasHeader: !f.NoHeader && len(table.Columns) > 0, useBase64: f.Binary == export.Base64,
		zoneName: getDisplayableZone(table.TimeZone), maxSheetRows: maxRows, maxSheetSize: maxSheetSize,
		needsAnalysis: len(table.PreviousTypeNames) != len(table.Columns),
	}
	if e.hasHeader {
		e.maxSheetRows--
	}
	for i, source := range table.Columns {
		if name := []byte(source.Name); e.hasHeader && appendTextCell(nil, name, generalStyle) == nil {
			err := driver.NewUsageError("", "cannot write the name of column %d: %s", i+1, describeInvalidText(name))
			return nil, err.WithHint("rename the column with AS in a query")
		}
		e.columns[i].initialize(source)
		if !e.needsAnalysis {
			e.columns[i].restoreType(table.PreviousTypeNames[i])
		}
	}
	if !e.needsAnalysis {
		e.applyLayout()
	}
	return e, nil
}

// An encoding is the format bound to a table.
type encoding struct {
	tableName driver.TableName
	notice    func(string)
	columns   []column
	hasHeader bool
	useBase64 bool
	// zoneName is the session's time zone, or "" if cells show their offsets instead.
	zoneName string
	// maxSheetRows and maxSheetSize limit the rows that follow sheetPrefix.
	maxSheetRows int
	maxSheetSize int64

	needsAnalysis                  bool
	analyzedRowCount, analyzedSize int64
	// exceedsSample is set if the analysis saw a row after the sample.
	exceedsSample bool
	// sheetPrefix is the XML before the first data row. applyLayout sets it.
	sheetPrefix []byte
}

// getDisplayableZone returns name if it identifies a zone to a reader, and otherwise "".
// That excludes names with digits: databases disagree on the sign in one such as UTC+3.
func getDisplayableZone(name string) string {
	isInvalid := func(r rune) bool { return (r|0x20 < 'a' || r|0x20 > 'z') && !strings.ContainsRune("/_-", r) }
	switch strings.ToLower(name) {
	case "system", "local", "localtime", "default":
		return ""
	}
	if len(name) > 40 || strings.ContainsFunc(name, isInvalid) {
		return ""
	}
	return name
}

func (e *encoding) GetTypeNames() []string {
	names := make([]string, len(e.columns))
	for i := range e.columns {
		names[i] = e.columns[i].typeName
	}
	return names
}

// GetGroupSize is constant, so that the file boundaries of a split export depend only on the rows.
func (e *encoding) GetGroupSize() int { return 512 << 10 }

// notifyColumns sends one notice about the columns that match, if there are any.
// message is followed by a recommendation of Job.AsText if suggestText is set.
func (e *encoding) notifyColumns(match func(*column) bool, message string, suggestText bool) {
	var names []string
	for i := range e.columns {
		if match(&e.columns[i]) {
			names = append(names, strconv.Quote(e.columns[i].Name))
		}
	}
	if names == nil || e.notice == nil {
		return
	}
	subject := "column "
	if len(names) > 1 {
		subject = "columns "
	}
	if e.tableName.Name != "" {
		subject = fmt.Sprintf("table %s, %s", e.tableName, subject)
	}
	if suggestText {
		message += "; Job.AsText " + names[0] + " keeps every digit"
	}
	e.notice(subject + driver.SummarizeNames(names) + ": " + message)
}
