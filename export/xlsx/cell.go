package xlsx

import (
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/internal/textenc"
	"github.com/millrace/millrace/pool"
)

// Rows and cells omit their optional addresses, so that a row's XML is the same on any
// sheet of any file. A NULL therefore needs a blank cell, to keep the later cells' positions.
const (
	rowStart  = "<row>"
	rowEnd    = "</row>"
	blankCell = "<c/>"
	valueEnd  = "</v></c>"
)

const otherFormatHint = "use a format without this limit, such as CSV or Parquet"

// A chunk is the XML of some rows.
type chunk struct {
	xml *pool.Buffer
	// offsets are those whose styles the rows use.
	offsets offsetSet
}

func (c *chunk) Release() { c.xml.Release() }

type encoder struct {
	*encoding
	converter converter
	offsets   offsetSet
	// previousSize is the size of the previous chunk, which estimates that of the next.
	previousSize int
}

func (e *encoding) NewEncoder() driver.Encoder {
	return &encoder{encoding: e, converter: converter{useBase64: e.useBase64}}
}

func (e *encoder) Encode(group *record.Group) (driver.Chunk, error) {
	buffer := pool.Get(e.previousSize + e.previousSize/8)
	output, rowNumber := buffer.AvailableBuffer(), group.RowOffset
	e.offsets = offsetSet{}
	for _, batch := range group.Batches {
		for data := batch.Data; len(data) > 0; {
			var cells []byte
			var err error
			cells, data = record.CutRow(data)
			rowNumber++
			output, err = e.appendRow(output, cells, rowNumber)
			if err != nil {
				buffer.Release()
				return nil, err
			}
		}
	}
	e.previousSize, _ = buffer.Write(output)
	return &chunk{xml: buffer, offsets: e.offsets}, nil
}

func (e *encoder) appendRow(dst, cells []byte, rowNumber int64) ([]byte, error) {
	dst = append(dst, rowStart...)
	for i := range e.columns {
		var cell []byte
		cell, cells = record.CutCell(cells)
		if cell == nil {
			dst = append(dst, blankCell...)
			continue
		}
		c := &e.columns[i]
		e.converter.convertCell(c, cell)
		dst = e.appendValue(dst, c, cell)
		if dst == nil {
			return nil, newValueError(c, rowNumber, &e.converter.value)
		}
	}
	if cells == nil || len(cells) > 0 {
		return nil, record.ErrMalformedRow
	}
	return append(dst, rowEnd...), nil
}

// appendValue appends the converter's value, or returns nil if the column cannot hold it.
func (e *encoder) appendValue(dst []byte, c *column, cell []byte) []byte {
	v := &e.converter.value
	cellStyle := c.numberStyle
	switch v.class {
	case textClass:
		if c.Kind == record.Dynamic && c.typeName == numberTypeName && isNumericText(v.text) {
			return nil
		}
		return appendTextCell(dst, v.text, selectTextStyle(v.text))
	case longNumberClass:
		return nil
	case booleanClass:
		dst = booleanStyle.appendAttribute(append(dst, "<c"...))
		if string(v.text) == "t" {
			return append(dst, ` t="b"><v>1`+valueEnd...)
		}
		return append(dst, ` t="b"><v>0`+valueEnd...)
	case dateClass:
		return append(textenc.AppendInt(appendValueStart(dst, dateStyle), v.millis/millisPerDay), valueEnd...)
	case timeClass:
		cellStyle = timeStyle
	case timestampClass:
		cellStyle = timestampStyle
	case zonedClass:
		var ok bool
		cellStyle, ok = e.selectZonedStyle(v)
		if !ok {
			return appendTextCell(dst, pgtext.GetFormatter(c.Type)(nil, cell), generalStyle)
		}
	}
	if v.isInexact && !c.isInexact.Load() {
		c.isInexact.Store(true)
	}
	if v.class == numberClass {
		return append(append(appendValueStart(dst, cellStyle), v.text...), valueEnd...)
	}
	if c.hasMillis {
		cellStyle++
	}
	return append(pgtext.AppendFloat64(appendValueStart(dst, cellStyle), float64(v.millis)/millisPerDay), valueEnd...)
}

// selectZonedStyle reports false for a historical offset that has no style.
func (e *encoder) selectZonedStyle(v *value) (style, bool) {
	if v.isInSessionZone && e.zoneName != "" {
		return sessionZoneStyle, true
	}
	return e.offsets.addOffset(v.offset)
}

func appendValueStart(dst []byte, s style) []byte {
	return append(s.appendAttribute(append(dst, "<c"...)), "><v>"...)
}

// newValueError explains why appendValue returned nil. A number can be rejected only if the
// column's type came from an earlier run, or from rows that a second read did not repeat.
func newValueError(c *column, rowNumber int64, v *value) error {
	if v.class == longNumberClass {
		return driver.NewValueError(c.Name, rowNumber, v.text, "an Excel number has at most 15 integer digits")
	}
	switch reason := describeInvalidText(v.text); reason {
	case "":
		return driver.NewValueError(c.Name, rowNumber, v.text, "it is text, but the column's other values are numbers")
	case invalidUTF8Reason:
		return driver.NewEncodingError(c.Name, rowNumber, v.text)
	default:
		err := driver.NewValueError(c.Name, rowNumber, v.text, reason)
		err.Hint = otherFormatHint
		return err
	}
}

// reportInexactColumns sends a notice, once for each column, if fractional digits were dropped.
func (e *encoding) reportInexactColumns() {
	isTemporal := func(c *column) bool {
		return !c.Kind.IsNumber() && c.declaredKind != record.Dynamic && c.declaredKind != record.Bool
	}
	claimReport := func(c *column) bool { return c.isInexact.Load() && !c.isReported.Swap(true) }
	e.notifyColumns(func(c *column) bool { return !isTemporal(c) && claimReport(c) },
		"fractions were rounded to Excel's 15 significant digits", true)
	e.notifyColumns(func(c *column) bool { return isTemporal(c) && claimReport(c) },
		"times were truncated to Excel's resolution of a millisecond", true)
}
