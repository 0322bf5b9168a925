package xlsx

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

// A valueClass is the type of cell that can represent a value.
type valueClass uint8

const (
	textClass valueClass = iota
	booleanClass
	numberClass
	longNumberClass // has more than maxDigits integer digits, so only text can represent it
	dateClass
	timeClass
	timestampClass
	zonedClass // a timestamp with an offset
	classCount
)

// A value is a cell converted to Excel's types.
type value struct {
	class valueClass
	// text is set for text, booleans and numbers, and is borrowed until the next conversion.
	text []byte
	// isFloat is set for a binary floating-point number, whose text may have an exponent.
	isFloat bool
	// millis is the time since Excel's epoch or, for timeClass, since midnight.
	millis int64
	// offset is the number of seconds east of UTC, for zonedClass.
	offset int
	// isInSessionZone is set if offset is that of the session's time zone.
	isInSessionZone bool
	// isInexact is set if fractional digits were dropped.
	isInexact bool
}

// Excel numbers days serially, and treats 1900 as a leap year. All programs agree
// on the numbers from March 1900 on.
const (
	epochSerial     = 36526 // 2000-01-01
	firstSerial     = 61    // 1900-03-01
	millisPerDay    = record.MicrosPerDay / 1000
	unixEpochMicros = record.EpochUnixDays * record.MicrosPerDay
)

// A converter converts cells on one goroutine.
type converter struct {
	useBase64 bool
	// value is the result of the latest conversion.
	value
	dateTime pgtext.DateTime
	scratch  []byte
}

// convertCell sets c.value from a cell of source that is not NULL.
func (c *converter) convertCell(source *column, cell []byte) {
	t := record.Type{Kind: source.Kind, TextEncoded: source.TextEncoded}
	if t.Kind == record.Dynamic {
		t.Kind, cell = pgtext.SplitDynamic(cell)
	}
	c.value = value{}
	if !source.isText && c.convertTyped(&t, source.declaredKind, cell) {
		return
	}
	c.value = value{class: textClass, text: c.formatText(&t, cell)}
}

// formatText returns the cell's text, or a prefix of it that is too long for a cell.
func (c *converter) formatText(t *record.Type, cell []byte) []byte {
	switch {
	case pgtext.IsVerbatim(*t):
		return cell
	case t.Kind == record.Bytes && c.useBase64:
		c.scratch = pgtext.AppendBase64(c.scratch[:0], cell[:min(len(cell), maxTextLength)])
	default:
		c.scratch = pgtext.GetFormatter(*t)(c.scratch[:0], cell[:min(len(cell), maxTextLength)])
	}
	return c.scratch
}

// convertTyped reports false if the value must be a text cell.
func (c *converter) convertTyped(t *record.Type, declaredKind record.Kind, cell []byte) bool {
	isBinary := !t.TextEncoded && len(cell) == t.Kind.GetWidth()
	switch t.Kind {
	case record.Bool:
		c.class, c.text = booleanClass, cell
		return true
	case record.Int16, record.Int32, record.Int64, record.Uint64, record.Decimal:
		return c.convertDecimal(c.formatText(t, cell))
	case record.Float32, record.Float64:
		return isBinary && c.convertFloat(t, cell)
	case record.Time:
		return isBinary && c.convertTime(int64(binary.BigEndian.Uint64(cell)))
	case record.Date, record.Timestamp, record.TimestampTZ:
		c.isInSessionZone = t.TextEncoded
		return c.convertDateTime(t, t.Kind, cell)
	case record.Text:
		isDeclared := declaredKind == record.Date || declaredKind == record.Timestamp
		return isDeclared && c.convertDateTime(t, declaredKind, cell)
	}
	return false
}

var zeroText = []byte("0")

// convertFloat rejects NaN and the infinities. Excel has neither -0 nor subnormal numbers.
func (c *converter) convertFloat(t *record.Type, cell []byte) bool {
	c.class, c.isFloat, c.text = numberClass, true, c.formatText(t, cell)
	if len(cell) == 8 {
		magnitude := math.Abs(math.Float64frombits(binary.BigEndian.Uint64(cell)))
		c.isInexact = magnitude > 0 && magnitude < 0x1p-1022
	}
	if c.isInexact || string(c.text) == "-0" {
		c.text = zeroText
	}
	return isDigit(c.text[len(c.text)-1])
}

func isDigit(c byte) bool { return c-'0' < 10 }

// convertDecimal rejects any text but -?digits[.digits], and rounds the fraction to maxDigits
// significant digits. text may be c.scratch.
func (c *converter) convertDecimal(text []byte) bool {
	digits := bytes.TrimPrefix(text, []byte("-"))
	// first and last are the indexes of the outermost digits that are not zero.
	point, first, last := len(digits), -1, -1
	for i, char := range digits {
		switch {
		case '1' <= char && char <= '9':
			last = i
			if first < 0 {
				first = i
			}
		case char == '.' && point == len(digits) && 0 < i && i < len(digits)-1:
			point = i
		case char != '0':
			return false
		}
	}
	c.class, c.text = numberClass, text
	end := first + maxDigits // the index after the last digit that Excel keeps
	if first < point && point < end {
		end++
	}
	const maxLeadingZeros = 307 // of the smallest normal float64
	switch signLength := len(text) - len(digits); {
	case first < 0:
		c.text = text[:min(len(text), signLength+point+1+maxDigits)]
	case point-first > maxDigits:
		c.class = longNumberClass
	case first-point > maxLeadingZeros:
		c.text, c.isInexact = zeroText, true
	case last >= end:
		next := end
		if next == point {
			next++
		}
		roundsUp := digits[next] >= '5'
		c.scratch = append(c.scratch[:0], text[:signLength+end]...)
		if roundsUp {
			c.scratch = incrementLastDigit(c.scratch, signLength)
		}
		c.text, c.isInexact = c.scratch, true
	case len(digits) > end+maxDigits: // only the trailing zeros are too long
		c.text = text[:signLength+end]
	}
	return len(digits) > 0
}

// incrementLastDigit adds one unit in the last position to the decimal number in text[start:].
func incrementLastDigit(text []byte, start int) []byte {
	for i := len(text) - 1; i >= start; i-- {
		switch text[i] {
		case '.':
		case '9':
			text[i] = '0'
		default:
			text[i]++
			return text
		}
	}
	return slices.Insert(text, start, '1')
}

// setMicros truncates to milliseconds. Rounding could change the date.
func (c *converter) setMicros(class valueClass, micros int64) {
	c.class, c.millis, c.isInexact = class, micros/1000, micros%1000 != 0
}

func (c *converter) convertTime(micros int64) bool {
	c.setMicros(timeClass, micros)
	return 0 <= micros && micros < record.MicrosPerDay
}

// convertDateTime converts a cell of the type t in a column of dates or timestamps, as kind says.
func (c *converter) convertDateTime(t *record.Type, kind record.Kind, cell []byte) bool {
	if !c.dateTime.Decode(t, cell) {
		return false
	}
	class := timestampClass
	if c.dateTime.HasOffset {
		class, c.offset = zonedClass, c.dateTime.Offset
	} else if kind == record.Date && c.dateTime.IsMidnight() {
		class = dateClass
	}
	c.setMicros(class, c.dateTime.GetLocalTime().UnixMicro()-unixEpochMicros+epochSerial*record.MicrosPerDay)
	return c.millis >= firstSerial*millisPerDay
}

// isNumericText reports whether a spreadsheet would flag text as a number stored as text.
func isNumericText(text []byte) bool {
	mantissa := bytes.TrimLeft(bytes.TrimSpace(text), "+-")
	if len(mantissa) == 0 || !isDigit(mantissa[0]) && mantissa[0] != '.' {
		return false
	}
	const digits = "0123456789"
	rest := bytes.TrimLeft(bytes.TrimPrefix(bytes.TrimLeft(mantissa, digits), []byte(".")), digits)
	if len(rest) > 1 && rest[0]|0x20 == 'e' {
		rest = bytes.TrimLeft(bytes.TrimLeft(rest[1:], "+-"), digits)
	}
	return len(rest) == 0 && string(mantissa) != "."
}
