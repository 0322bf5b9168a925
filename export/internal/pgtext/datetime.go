package pgtext

import (
	"encoding/binary"
	"time"

	"github.com/millrace/millrace/export/internal/record"
)

// A DateTime is a local date and time in the years 1 to 9999.
type DateTime struct {
	// digits starts with text in the layout of midnightText.
	digits scratch
	// Offset is the number of seconds east of UTC, if HasOffset is set.
	Offset    int
	HasOffset bool
}

// The range of a DateTime, 0001-01-01 to 9999-12-31, in days from 2000-01-01.
const firstDay, lastDay = -730119, 2921939

const midnightText = "0000-00-00 00:00:00.000000"

// The offsets of the fields in DateTime.digits.
const (
	yearOffset     = 0
	monthOffset    = 5
	dayOffset      = 8
	hourOffset     = 11
	minuteOffset   = 14
	secondOffset   = 17
	fractionOffset = 20
)

// Decode sets d from a cell of the type t: a date or timestamp in either encoding, or
// text that Parse accepts. It reports false for any other value, such as infinity.
func (d *DateTime) Decode(t *record.Type, cell []byte) bool {
	var days, timeOfDay int64
	switch isBinary := !t.TextEncoded && len(cell) == t.Kind.GetWidth(); {
	case t.Kind == record.Date && isBinary:
		days = int64(int32(binary.BigEndian.Uint32(cell)))
	case (t.Kind == record.Timestamp || t.Kind == record.TimestampTZ) && isBinary:
		days, timeOfDay = splitMicros(int64(binary.BigEndian.Uint64(cell)))
	default:
		return !t.Kind.IsNumber() && d.Parse(cell)
	}
	if days < firstDay || days > lastDay {
		return false
	}
	year, monthDay := splitDays(days)
	putDate(&d.digits, uint32(year), monthDay)
	putTimeOfDay((*[16]byte)(d.digits[hourOffset:]), uint64(timeOfDay))
	d.Offset, d.HasOffset = 0, t.Kind == record.TimestampTZ
	return true
}

// Parse sets d from ISO 8601 text, YYYY-MM-DD[(T| )hh:mm[:ss[.ffffff]][Z|±hh[:mm[:ss]]]],
// and reports whether the text is valid. Fractional digits after the sixth must be zeros.
func (d *DateTime) Parse(text []byte) bool {
	if len(text) < len("0000-00-00") || !matchDigits(text, "0000-00-") || !isDigitPair(text[dayOffset:]) {
		return false
	}
	copy(d.digits[:], midnightText)
	copy(d.digits[:hourOffset-1], text)
	d.Offset, d.HasOffset = 0, false
	if len(text) == len("0000-00-00") {
		return d.isValid()
	}
	if text[hourOffset-1] != ' ' && text[hourOffset-1] != 'T' {
		return false
	}
	rest, ok := d.parseTime(text[hourOffset:])
	return ok && d.parseOffset(rest) && d.isValid()
}

func (d *DateTime) parseTime(text []byte) (rest []byte, ok bool) {
	if len(text) < len("00:00:00") || !matchDigits(text, "00:00:00") {
		if len(text) < len("00:00") || !isDigitPair(text) || text[2] != ':' || !isDigitPair(text[3:]) {
			return nil, false
		}
		return text[copy(d.digits[hourOffset:secondOffset-1], text):], true
	}
	text = text[copy(d.digits[hourOffset:fractionOffset-1], text):]
	if len(text) < 2 || text[0] != '.' {
		return text, true
	}
	length := 1
	for ; length < len(text) && text[length]-'0' < 10; length++ {
		if length <= 6 {
			d.digits[fractionOffset-1+length] = text[length]
		} else if text[length] != '0' {
			return nil, false
		}
	}
	return text[length:], length > 1
}

func (d *DateTime) parseOffset(text []byte) bool {
	d.HasOffset = len(text) > 0
	if len(text) == 0 || string(text) == "Z" {
		return true
	}
	sign := text[0]
	text = text[1:]
	for unit := 3600; unit > 0 && len(text) >= 2 && isDigitPair(text) && text[0] < '6'; unit /= 60 {
		d.Offset += unit * decodeDigitPair(text)
		text = text[2:]
		if len(text) == 0 {
			if sign == '-' {
				d.Offset = -d.Offset
			}
			return sign == '+' || sign == '-'
		}
		if text[0] == ':' {
			text = text[1:]
		}
	}
	return false
}

// matchDigits reports whether the first 8 bytes of text have a digit wherever the
// 8 bytes of layout have a 0, and are otherwise equal to them.
func matchDigits(text []byte, layout string) bool {
	const lowBits = 0x0101010101010101
	expected := binary.LittleEndian.Uint64([]byte(layout))
	difference := binary.LittleEndian.Uint64(text) ^ expected
	// The separators, unlike '0', have bit 3 set. Adding to each byte sets its high bit
	// if the difference is at least 10 for a digit, or at least 1 for a separator.
	addend := (0x80-10)*lowBits + (expected>>3&lowBits)*9
	return (difference|(difference+addend))&(0x80*lowBits) == 0
}

func isDigitPair(text []byte) bool { return text[0]-'0' < 10 && text[1]-'0' < 10 }

func decodeDigitPair(text []byte) int { return int(text[0]&15)*10 + int(text[1]&15) }

func (d *DateTime) getField(offset int) int { return decodeDigitPair(d.digits[offset:]) }

func (d *DateTime) getYear() int { return d.getField(yearOffset)*100 + d.getField(yearOffset+2) }

func (d *DateTime) isValid() bool {
	if d.getField(hourOffset) > 23 || d.digits[minuteOffset] > '5' || d.digits[secondOffset] > '5' {
		return false
	}
	month, day := d.getField(monthOffset), d.getField(dayOffset)
	if d.getYear() == 0 || month < 1 || month > 12 || day < 1 {
		return false
	}
	return day <= 28 || day <= 30 && month != 2 || d.GetLocalTime().Day() == day
}

// GetLocalTime returns the date and time without the offset, as if they were in UTC.
func (d *DateTime) GetLocalTime() time.Time {
	micros := d.getField(fractionOffset)*1e4 + d.getField(fractionOffset+2)*100 + d.getField(fractionOffset+4)
	return time.Date(d.getYear(), time.Month(d.getField(monthOffset)), d.getField(dayOffset),
		d.getField(hourOffset), d.getField(minuteOffset), d.getField(secondOffset), micros*1000, time.UTC)
}

// IsMidnight reports whether the time of day is zero.
func (d *DateTime) IsMidnight() bool {
	return string(d.digits[hourOffset:len(midnightText)]) == midnightText[hourOffset:]
}
