package mysql

import (
	"encoding/binary"

	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

const (
	microsPerSecond = 1_000_000
	// unixEpochMicros is 1970 as a record.Timestamp.
	unixEpochMicros = -record.EpochUnixDays * record.MicrosPerDay
)

// decodeDateTime decodes a date and a time of day, whose trailing zero fields the server omits.
func (d *decoder) decodeDateTime(c *columnDecoder, data []byte) (value, error) {
	var year, month, day uint32
	if len(data) >= 4 {
		year, month, day = uint32(binary.LittleEndian.Uint16(data)), uint32(data[2]), uint32(data[3])
		data = data[4:]
	}
	timeOfDay, ok := decodeTimeOfDay(data)
	if !ok || year > 9999 || month > 12 || day > 31 {
		return value{}, record.ErrMalformedRow
	}
	days, ok := countDaysSince2000(year, month, day)
	micros := days*record.MicrosPerDay + timeOfDay
	switch {
	case !ok:
		return d.formatRawDate(c.encoding, year, month, day, timeOfDay), nil
	case c.encoding == encodingDate:
		return value{word: uint64(days)}, nil
	case c.encoding == encodingLocalTimestamp:
		utc, ok := d.zone.convertToUTC(micros)
		if !ok {
			return value{}, d.newValueError(c, d.formatRawDate(c.encoding, year, month, day, timeOfDay).text,
				"the server sent only this local time, which is ambiguous in the session's time zone",
				"select UNIX_TIMESTAMP of the column, "+
					"or set Job.TimeZone \"UTC\" if the SQL does not depend on the zone")
		}
		micros = utc
	}
	return value{word: uint64(micros)}, nil
}

// decodeTimeOfDay decodes 0, 3 or 7 bytes: hours, minutes and seconds, and then microseconds.
func decodeTimeOfDay(data []byte) (micros int64, ok bool) {
	if len(data) == 7 {
		micros = int64(binary.LittleEndian.Uint32(data[3:]))
	} else if len(data) != 3 {
		return 0, len(data) == 0
	}
	return micros + (int64(data[0])*3600+int64(data[1])*60+int64(data[2]))*microsPerSecond, true
}

// countDaysSince2000 fails for the dates that only MySQL has: those with a zero
// field, and those that ALLOW_INVALID_DATES permits.
func countDaysSince2000(year, month, day uint32) (days int64, ok bool) {
	if year == 0 || month == 0 || day == 0 || day > 28 && day > countDaysInMonth(year, month) {
		return 0, false
	}
	// Years start in March here, which puts the leap day last.
	if month <= 2 {
		year, month = year-1, month+12
	}
	const daysBefore2000 = 730_426
	return int64(365*year+year/4-year/100+year/400+(153*month-457)/5+day) - daysBefore2000, true
}

func countDaysInMonth(year, month uint32) uint32 {
	switch {
	case month != 2:
		return 30 + (month+month/8)%2
	case year%4 == 0 && (year%100 != 0 || year%400 == 0):
		return 29
	}
	return 28
}

// formatRawDate returns the text of a date that may be invalid.
func (d *decoder) formatRawDate(encoding wireEncoding, year, month, day uint32, timeOfDay int64) value {
	getLastDigit := func(n uint32) byte { return byte('0' + n%10) }
	d.scratch = append(d.scratch[:0],
		getLastDigit(year/1000), getLastDigit(year/100), getLastDigit(year/10), getLastDigit(year),
		'-', getLastDigit(month/10), getLastDigit(month), '-', getLastDigit(day/10), getLastDigit(day))
	if encoding != encodingDate {
		binary.BigEndian.PutUint64(d.word[:], uint64(timeOfDay))
		d.scratch = pgtext.GetFormatter(record.Type{Kind: record.Time})(append(d.scratch, ' '), d.word[:])
	}
	return value{text: d.scratch}
}

// decodeUnixTimestamp decodes microseconds since 1970, where 0 is the zero TIMESTAMP.
func (d *decoder) decodeUnixTimestamp(micros int64) value {
	if micros == 0 {
		return d.formatRawDate(encodingUnixTimestamp, 0, 0, 0, 0)
	}
	return value{word: uint64(micros + unixEpochMicros)}
}

// decodeTime decodes a TIME, which is empty or has a sign, a day count and a time of day.
func decodeTime(data []byte) (value, error) {
	if len(data) == 0 {
		return value{}, nil
	}
	micros, ok := decodeTimeOfDay(data[min(5, len(data)):])
	if !ok || len(data) < 8 {
		return value{}, record.ErrMalformedRow
	}
	micros += int64(binary.LittleEndian.Uint32(data[1:])) * record.MicrosPerDay
	if data[0] != 0 {
		micros = -micros
	}
	return value{word: uint64(micros)}, nil
}
