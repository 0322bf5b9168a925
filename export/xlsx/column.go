package xlsx

import (
	"bytes"
	"math"
	"strconv"
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

// The sample is the leading rows, up to either limit. It determines the width and the format
// of a column whose type does not depend on its values.
const (
	sampleRowCount = 1000
	sampleSize     = 4 << 20
)

// The type names that the analysis selects from.
const (
	textTypeName    = "text"
	numberTypeName  = "number"
	dynamicTypeName = "by value"
)

// Widths are in units of the width of a digit.
const (
	maxColumnWidth = 60
	generalWidth   = 11 // the longest number that the General format displays
	unknownWidth   = 18 // of text that was not analyzed
)

// A column is a source column with its layout.
type column struct {
	record.Column
	declaredKind record.Kind
	typeName     string
	// isText makes every value a text cell.
	isText bool
	// needsAllRows is set while a later value could still set isText.
	needsAllRows bool
	statistics

	// applyLayout sets these.
	numberStyle, headerStyle style
	width                    int

	// isInexact is set by encoders, and isReported when the notice about that is sent.
	isInexact, isReported atomic.Bool
}

// statistics describe the values that were analyzed.
type statistics struct {
	hasClass                  [classCount]bool
	hasNumericText, hasMillis bool
	textWidth, zoneWidth      int
	// numberLength is the length of the longest number's text.
	numberLength         int
	integerDigits, scale int
	// hasSmallNumber is set for a magnitude below 0.01, and hasExtremeNumber for one that needs an exponent.
	hasSmallNumber, hasExtremeNumber bool
}

func (c *column) initialize(source record.Column) {
	c.Column, c.declaredKind = source, pgtext.GetDeclaredKind(source)
	c.typeName = textTypeName
	switch c.Kind {
	case record.Bool:
		c.typeName = "boolean"
	case record.Date:
		c.typeName = "date"
	case record.Time:
		c.typeName = "time"
	case record.Timestamp, record.TimestampTZ:
		c.typeName = "date and time"
	case record.Dynamic:
		c.typeName, c.needsAllRows = dynamicTypeName, true
	case record.Int16, record.Int32, record.Float32, record.Float64:
		c.typeName = numberTypeName
	case record.Int64, record.Uint64, record.Decimal:
		c.typeName = numberTypeName
		if c.Kind != record.Decimal || c.Precision == 0 || c.Precision-c.Scale > maxDigits {
			c.typeName, c.needsAllRows = "number or text", true
		}
	}
}

// restoreType applies the result of an earlier analysis.
func (c *column) restoreType(typeName string) {
	if c.needsAllRows {
		c.typeName, c.isText, c.needsAllRows = typeName, typeName == textTypeName, false
	}
}

// NeedsAnalysis implements driver.Analyzer.
func (e *encoding) NeedsAnalysis() bool { return e.needsAnalysis }

// Analyze implements driver.Analyzer.
func (e *encoding) Analyze(batch record.Batch) (needsMore bool, err error) {
	converter := converter{useBase64: e.useBase64}
	for data := batch.Data; len(data) > 0; {
		var cells, cell []byte
		cells, data = record.CutRow(data)
		e.analyzedRowCount++
		e.exceedsSample = e.analyzedRowCount > sampleRowCount || e.analyzedSize > sampleSize
		e.analyzedSize += int64(len(cells))
		isSample := !e.exceedsSample
		needsMore = isSample
		for i := range e.columns {
			c := &e.columns[i]
			cell, cells = record.CutCell(cells)
			if cell != nil && (isSample || c.needsAllRows) {
				converter.convertCell(c, cell)
				if converter.class == textClass && isTooLong(converter.text) { // fails without a complete read
					return false, newValueError(c, e.analyzedRowCount, &converter.value)
				}
				c.addValue(&converter, e.zoneName)
			}
			needsMore = needsMore || c.needsAllRows
		}
		if !needsMore {
			break
		}
	}
	return needsMore || len(batch.Data) == 0, nil
}

// EndAnalysis implements driver.Analyzer.
func (e *encoding) EndAnalysis() error {
	for i := range e.columns {
		e.columns[i].selectTypeName()
	}
	e.notifyColumns(func(c *column) bool { return c.isText && c.hasClass[longNumberClass] },
		"written as text, because a value has more than Excel's 15 integer digits", false)
	e.notifyColumns(func(c *column) bool { return c.isText && !c.hasClass[longNumberClass] },
		"written as text, because some numbers are stored as text; CAST in a query converts them", false)
	e.needsAnalysis = false
	e.applyLayout()
	return nil
}

// addValue updates the statistics with the latest result of v.
func (c *column) addValue(v *converter, zoneName string) {
	c.hasClass[v.class] = true
	c.hasMillis = c.hasMillis || v.millis%1000 != 0
	switch v.class {
	case textClass:
		c.textWidth = max(c.textWidth, measureText(v.text))
		c.hasNumericText = c.hasNumericText || c.Kind == record.Dynamic && isNumericText(v.text)
	case longNumberClass:
		c.numberLength = max(c.numberLength, len(v.text))
	case numberClass:
		c.addNumber(v)
	case zonedClass:
		labelLength := len(formatOffset(v.offset))
		if v.isInSessionZone && zoneName != "" {
			labelLength = len(zoneName)
		}
		c.zoneWidth = max(c.zoneWidth, labelLength)
	}
	if c.hasClass[longNumberClass] || c.hasClass[numberClass] && c.hasNumericText {
		c.isText, c.needsAllRows = true, false
	}
}

func (c *column) addNumber(v *converter) {
	c.numberLength = max(c.numberLength, len(v.text))
	text := v.text
	if v.isFloat {
		number, _ := strconv.ParseFloat(string(text), 64)
		if magnitude := math.Abs(number); magnitude >= 1e15 || magnitude > 0 && magnitude < 1e-8 {
			c.hasExtremeNumber = true
			return
		}
		// Rounding removes the error of a sum such as 0.1 + 0.2.
		v.scratch = strconv.AppendFloat(v.scratch[:0], number, 'f', -1, 64)
		v.convertDecimal(v.scratch)
		text = v.text
	}
	integer, fraction, _ := bytes.Cut(bytes.TrimPrefix(text, []byte("-")), []byte("."))
	significant := bytes.TrimRight(fraction, "0")
	if v.isFloat {
		fraction = significant
	}
	c.integerDigits, c.scale = max(c.integerDigits, len(integer)), max(c.scale, len(fraction))
	c.hasSmallNumber = c.hasSmallNumber || string(integer) == "0" && bytes.HasPrefix(significant, []byte("00"))
}

func (c *column) selectTypeName() {
	switch {
	case c.isText:
		c.typeName = textTypeName
	case !c.needsAllRows:
	case c.Kind != record.Dynamic || c.hasClass[numberClass]:
		c.typeName = numberTypeName
	case c.hasClass == [classCount]bool{textClass: true} && c.declaredKind == record.Dynamic:
		c.typeName = textTypeName
	}
}

// measureText estimates the displayed width of text, up to about maxColumnWidth.
func measureText(text []byte) int {
	tenths := 0
	for len(text) > 0 && tenths < 10*maxColumnWidth {
		r, size := utf8.DecodeRune(text)
		text = text[size:]
		tenths += 10
		if 'A' <= r && r <= 'Z' || r == 'm' || r == 'w' || r == '@' {
			tenths += 4
		} else if r >= utf8.RuneSelf {
			if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
				tenths += 11
			}
		}
	}
	return (tenths + 9) / 10
}

// applyLayout selects each column's styles and width, and renders the sheet prefix.
func (e *encoding) applyLayout() {
	hasAllRows := e.analyzedRowCount > 0 && !e.exceedsSample
	for i := range e.columns {
		c := &e.columns[i]
		if !hasAllRows && (!c.needsAllRows || e.analyzedRowCount == 0) {
			c.allowUnseenValues(e.analyzedRowCount > 0, e.zoneName)
		}
		c.applyLayout(e.hasHeader)
	}
	e.sheetPrefix = e.renderSheetPrefix()
}

// allowUnseenValues extends the statistics to any value of the column's type, because
// Excel displays #### for a number or date that is wider than its column.
func (c *column) allowUnseenValues(hasSample bool, zoneName string) {
	if !hasSample {
		c.textWidth = unknownWidth
	}
	switch c.Kind {
	case record.Int16:
		c.integerDigits = len("32767")
	case record.Int32:
		c.integerDigits = len("2147483647")
	case record.Int64, record.Uint64:
		c.integerDigits = maxDigits
	case record.Decimal:
		c.integerDigits = min(max(c.Precision-c.Scale, 1), maxDigits)
		c.hasExtremeNumber = !c.hasDisplayableScale()
	case record.Float32, record.Float64, record.Dynamic:
		c.hasExtremeNumber = true
	}
	kind := c.Kind
	if kind == record.Dynamic && c.declaredKind != record.Bool {
		kind = c.declaredKind
	}
	switch {
	case kind.IsNumber() || kind == record.Dynamic:
		c.hasClass[numberClass] = true
	case kind == record.Bool:
		c.hasClass[booleanClass] = true
	case kind == record.Date:
		c.hasClass[dateClass] = true
	case kind == record.Time:
		c.hasClass[timeClass] = true
	case kind == record.Timestamp && (hasSample || c.Kind != record.Dynamic):
		c.hasClass[timestampClass] = true
	case kind == record.Timestamp || kind == record.TimestampTZ:
		c.hasClass[zonedClass] = true
		c.zoneWidth = max(c.zoneWidth, len(zoneName), len("+00:00"))
	}
}

func (c *column) hasDisplayableScale() bool {
	return c.Kind == record.Decimal && c.Precision > 0 && c.Scale <= maxDigits
}

// selectNumberStyle returns one style for all numbers of the column, so that their decimal points align.
func (c *column) selectNumberStyle() (_ style, width int) {
	const maxShortScale, quotientScale = 8, 4
	scale := c.scale
	switch {
	case c.hasDisplayableScale():
		scale = max(c.Scale, 0)
	case c.hasExtremeNumber || scale > maxShortScale && c.hasSmallNumber:
		return generalNumberStyle, generalWidth + len("-")
	case scale > maxShortScale:
		scale = quotientScale
	}
	width = len("-") + c.integerDigits
	if scale > 0 {
		width += c.integerDigits/3 + len(".") + scale // allows for a carry into another group of digits
	}
	return integerStyle + style(scale), width
}

func (c *column) applyLayout(hasHeader bool) {
	var numberWidth int
	c.numberStyle, numberWidth = c.selectNumberStyle()
	fractionWidth := 0
	if c.hasMillis {
		fractionWidth = len(".000")
	}
	widths := [classCount]int{
		booleanClass:   len("FALSE") + 1,
		numberClass:    numberWidth,
		dateClass:      len("2000-01-01"),
		timeClass:      len("00:00:00") + fractionWidth,
		timestampClass: len("2000-01-01 00:00:00") + fractionWidth,
		zonedClass:     len("2000-01-01 00:00:00 ") + fractionWidth + c.zoneWidth,
	}
	// The header has the alignment of the values.
	c.width, c.headerStyle = c.textWidth, leftHeaderStyle
	for class := booleanClass; class < classCount; class++ {
		if c.hasClass[class] && !c.isText {
			c.width, c.headerStyle = max(c.width, widths[class]), rightHeaderStyle
		}
	}
	if c.isText {
		c.width = max(c.width, min(c.numberLength, maxColumnWidth))
	} else if c.Kind == record.Bool {
		c.headerStyle = centerHeaderStyle
	}
	if hasHeader {
		c.width = max(c.width, measureText([]byte(c.Name))*11/10) // bold is wider
	}
	const padding = 3
	c.width = max(c.width, 4) + padding
}
