package pgtext

import (
	"encoding/binary"
	"time"

	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/internal/textenc"
)

// getDigitPair returns the two ASCII digits of v < 100, with the first in the low byte.
func getDigitPair(v uint32) uint64 { return uint64(digitPairs[v&127]) }

var digitPairs = func() (table [128]uint16) {
	for v := range uint16(100) {
		table[v] = ('0' + v/10) | ('0'+v%10)<<8
	}
	return table
}()

// The Gregorian calendar repeats every 400 years, and every 4 within a century.
const daysIn400Years, daysIn4Years = 146097, 1461

// monthDays has an entry for each day of four years that start on 1 March: the bytes
// -MM-DD, then the number of year boundaries since the start. The leap day is
// therefore the last entry, which a century year omits.
var monthDays = func() (table [daysIn4Years]uint64) {
	for i := range table {
		year, month, day := time.Date(2000, time.March, 1+i, 0, 0, 0, 0, time.UTC).Date()
		text := '-' | getDigitPair(uint32(month))<<8 | '-'<<24 | getDigitPair(uint32(day))<<32
		table[i] = text | uint64(year-2000)<<48
	}
	return table
}()

// splitDays returns the year (0 is 1 BC) and the monthDays entry of a day, counted from 2000-01-01.
func splitDays(days int64) (year int64, monthDay uint64) {
	const cycles = 15000 // enough that no day is negative
	n := 4*uint64(days-60+cycles*daysIn400Years) + 3
	century, dayOfCentury := n/daysIn400Years, uint32(n%daysIn400Years)/4
	monthDay = monthDays[dayOfCentury%daysIn4Years]
	return int64(100*century+uint64(dayOfCentury/daysIn4Years*4)+monthDay>>48) - 400*cycles + 2000, monthDay
}

// putDate writes the ten bytes of a date whose year has at most four digits.
func putDate(out *scratch, year uint32, monthDay uint64) {
	binary.LittleEndian.PutUint32(out[:], uint32(getDigitPair(year/100)|getDigitPair(year%100)<<16))
	binary.LittleEndian.PutUint64(out[4:], monthDay)
}

// appendYearPrefix appends all but the last four digits of year, and returns those four.
func appendYearPrefix(dst []byte, year int64) ([]byte, int64) {
	if year < 1 {
		year = 1 - year
	}
	if year > 9999 {
		dst = textenc.AppendInt(dst, year/10000)
	}
	return dst, year % 10000
}

// putTimeOfDay writes a time below 100 hours with six fractional digits, and returns
// its length without the trailing zeros of the fraction.
func putTimeOfDay(out *[16]byte, micros uint64) int {
	seconds := uint32(micros / 1e6)
	minutes, hours, fraction := seconds/60, seconds/3600, uint32(micros)-seconds*1e6
	clock := getDigitPair(hours) | getDigitPair(minutes-hours*60)<<24 | getDigitPair(seconds-minutes*60)<<48
	binary.LittleEndian.PutUint64(out[:], clock|':'<<16|':'<<40)
	a, b := fraction/10000, fraction/100
	digits := getDigitPair(a)<<8 | getDigitPair(b-a*100)<<24 | getDigitPair(fraction-b*100)<<40
	binary.LittleEndian.PutUint64(out[8:], digits|'.')
	return 8 + textenc.CountSignificantDigits(digits&^textenc.ASCIIZeros)
}

func appendDuration(dst []byte, micros uint64) []byte {
	const hundredHours = 100 * 3600e6
	if micros >= hundredHours {
		dst, micros = textenc.AppendUint(dst, micros/hundredHours), micros%hundredHours
	}
	dst, out := reserveScratch(dst)
	return dst[:len(dst)+putTimeOfDay((*[16]byte)(out[:]), micros)]
}

func appendDate(dst, cell []byte) []byte {
	if len(cell) != 4 {
		return append(dst, cell...)
	}
	days := int32(binary.BigEndian.Uint32(cell))
	if days == record.DateInfinity || days == record.DateMinusInfinity {
		return appendInfinity(dst, days < 0)
	}
	year, monthDay := splitDays(int64(days))
	isBC := year < 1
	if isBC || year > 9999 {
		dst, year = appendYearPrefix(dst, year)
	}
	dst, out := reserveScratch(dst)
	putDate(out, uint32(year), monthDay)
	return appendEra(dst[:len(dst)+10], isBC)
}

func appendTime(dst, cell []byte) []byte {
	if len(cell) != 8 {
		return append(dst, cell...)
	}
	return appendSignedDuration(dst, int64(binary.BigEndian.Uint64(cell)))
}

func appendSignedDuration(dst []byte, micros int64) []byte {
	if micros < 0 {
		return appendDuration(append(dst, '-'), -uint64(micros))
	}
	return appendDuration(dst, uint64(micros))
}

// NewTimestampFormatter returns a formatter for binary Timestamp or TimestampTZ cells.
// It writes separator after the date, and zone, of at most 8 bytes, after the time.
func NewTimestampFormatter(separator byte, zone string) Formatter {
	var padded [8]byte
	copy(padded[:], zone)
	word, length := binary.LittleEndian.Uint64(padded[:]), len(zone)
	return func(dst, cell []byte) []byte { return appendTimestamp(dst, cell, separator, word, length) }
}

func appendTimestamp(dst, cell []byte, separator byte, zone uint64, zoneLength int) []byte {
	if len(cell) != 8 {
		return append(dst, cell...)
	}
	micros := int64(binary.BigEndian.Uint64(cell))
	if micros == record.TimeInfinity || micros == record.TimeMinusInfinity {
		return appendInfinity(dst, micros < 0)
	}
	days, timeOfDay := splitMicros(micros)
	year, monthDay := splitDays(days)
	isBC := year < 1
	if isBC || year > 9999 {
		dst, year = appendYearPrefix(dst, year)
	}
	dst, out := reserveScratch(dst)
	putDate(out, uint32(year), monthDay)
	out[10] = separator
	n := 11 + putTimeOfDay((*[16]byte)(out[11:]), uint64(timeOfDay))
	binary.LittleEndian.PutUint64(out[n&31:], zone)
	return appendEra(dst[:len(dst)+n+zoneLength], isBC)
}

// splitMicros divides a Timestamp into its day and a non-negative time of day.
func splitMicros(micros int64) (days, timeOfDay int64) {
	days, timeOfDay = micros/record.MicrosPerDay, micros%record.MicrosPerDay
	if timeOfDay < 0 {
		return days - 1, timeOfDay + record.MicrosPerDay
	}
	return days, timeOfDay
}

func appendEra(dst []byte, isBC bool) []byte {
	if isBC {
		return append(dst, " BC"...)
	}
	return dst
}

func appendInfinity(dst []byte, negative bool) []byte {
	if negative {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

func appendInterval(dst, cell []byte) []byte {
	if len(cell) != 16 {
		return append(dst, cell...)
	}
	micros := int64(binary.BigEndian.Uint64(cell))
	days, months := int32(binary.BigEndian.Uint32(cell[8:])), int32(binary.BigEndian.Uint32(cell[12:]))
	isMaximum := micros == record.TimeInfinity && days == record.DateInfinity
	isMinimum := micros == record.TimeMinusInfinity && days == record.DateMinusInfinity
	if days == months && (isMaximum || isMinimum) {
		return appendInfinity(dst, micros < 0)
	}
	// A positive field gets its sign only after a negative one.
	start, followsNegative := len(dst), false
	for i, n := range [...]int32{months / 12, months % 12, days} {
		if n == 0 {
			continue
		}
		if followsNegative && n > 0 {
			dst = append(dst, '+')
		}
		dst = append(textenc.AppendInt(dst, int64(n)), [...]string{" year", " mon", " day"}[i]...)
		if n != 1 {
			dst = append(dst, 's')
		}
		dst, followsNegative = append(dst, ' '), n < 0
	}
	if micros == 0 && len(dst) > start {
		return dst[:len(dst)-1]
	}
	if followsNegative && micros > 0 {
		dst = append(dst, '+')
	}
	return appendSignedDuration(dst, micros)
}
