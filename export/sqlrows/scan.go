package sqlrows

import (
	"bytes"
	sqldriver "database/sql/driver"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"
	"uuid"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// Scan implements sql.Scanner, which receives a driver's value without a copy or a conversion.
func (c *column) Scan(value any) error {
	switch v := value.(type) {
	case nil:
		c.cell = c.cell[:0]
	case int64:
		c.setWord(record.Int64, uint64(v))
	case uint64:
		c.setWord(record.Uint64, v)
	case float32:
		c.cell = binary.BigEndian.AppendUint32(c.beginCell(record.Float32), math.Float32bits(v))
	case float64:
		c.setFloat(v)
	case bool:
		c.cell = append(c.beginCell(record.Bool), 'f')
		if v {
			c.cell[1] = 't'
		}
	case string:
		c.cell = append(c.beginCell(record.Text), v...)
		c.refineKind()
	case []byte:
		c.cell = append(c.beginCell(record.Bytes), v...)
		if c.isBytesText {
			c.cell[0] = byte(record.Text)
		}
		c.refineKind()
	case time.Time:
		c.setTime(v)
	default:
		// Some drivers have types of their own: narrower integers, pointers, and Valuers.
		standard, err := sqldriver.DefaultParameterConverter.ConvertValue(value)
		if _, isDecimal := standard.(decimalParts); err != nil || isDecimal {
			reason := fmt.Sprintf("the driver returned a %T, which database/sql does not define", value)
			valueError := driver.NewValueError(c.columnType.Name(), 0, fmt.Append(nil, value), reason)
			valueError.Hint = "cast the column to text in the query"
			return valueError
		}
		return c.Scan(standard)
	}
	return nil
}

// decimalParts is the one other type that database/sql's converter returns unchanged.
type decimalParts interface {
	Decompose(buf []byte) (form byte, negative bool, coefficient []byte, exponent int32)
}

func (c *column) beginCell(kind record.Kind) []byte { return append(c.cell[:0], byte(kind)) }

func (c *column) setWord(kind record.Kind, word uint64) {
	c.cell = binary.BigEndian.AppendUint64(c.beginCell(kind), word)
}

// setFloat undoes the widening of a four-byte float, which would print 0.1 as 0.10000000149011612.
func (c *column) setFloat(v float64) {
	if narrow := float32(v); c.declared == record.Float32 && (float64(narrow) == v || math.IsNaN(v)) {
		c.cell = binary.BigEndian.AppendUint32(c.beginCell(record.Float32), math.Float32bits(narrow))
	} else {
		c.setWord(record.Float64, math.Float64bits(v))
	}
}

// refineKind gives text or bytes the kind that their type's name suggests, if they are a value of it.
func (c *column) refineKind() {
	text := c.cell[1:]
	switch c.declared {
	case record.JSON:
		if json.Valid(text) {
			c.cell[0] = byte(record.JSON)
		}
	case record.Decimal:
		if record.IsDecimal(text) {
			c.cell[0] = byte(record.Decimal)
		}
	case record.UUID:
		if len(text) != 36 || bytes.ContainsAny(text, "ABCDEF") {
			return
		}
		var id uuid.UUID
		if id.UnmarshalText(text) == nil {
			c.cell = append(c.beginCell(record.UUID), id[:]...)
		}
	case record.Int64, record.Uint64, record.Float64:
		if record.Kind(c.cell[0]) == record.Bytes {
			c.parseNumber(text)
		}
	}
}

// parseNumber is for drivers that return the digits of MySQL's text protocol.
func (c *column) parseNumber(text []byte) {
	switch c.declared {
	case record.Int64:
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			c.setWord(c.declared, uint64(n))
		}
	case record.Uint64:
		if n, err := strconv.ParseUint(string(text), 10, 64); err == nil {
			c.setWord(c.declared, n)
		}
	default:
		if f, err := strconv.ParseFloat(string(text), 64); err == nil {
			c.setFloat(f)
		}
	}
}

// setTime relies on the convention that drivers return a time without a zone in time.UTC.
func (c *column) setTime(t time.Time) {
	kind := record.TimestampTZ
	if t.Location() == time.UTC && c.declared != record.TimestampTZ {
		kind = record.Timestamp
	}
	if c.declared == record.Date {
		if cell, isDate := record.AppendDate(c.beginCell(record.Date), t); isDate {
			c.cell = cell
			return
		}
	}
	isTimeOfDay := c.declared == record.Time && kind == record.Timestamp && t.Year() <= 1 && t.YearDay() == 1
	if isTimeOfDay {
		c.cell = t.AppendFormat(c.beginCell(record.Text), "15:04:05.999999999")
		return
	}
	c.cell = record.AppendTimestamp(c.beginCell(kind), t, kind)
}
