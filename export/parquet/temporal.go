package parquet

import (
	"bytes"
	"math"
	"time"

	"github.com/millrace/millrace/export/internal/record"
)

// parseTemporal parses PostgreSQL's text of a Date, Time, Timestamp or
// TimestampTZ, such as 0044-03-15 12:00:00.25-00:44:30 BC.
func parseTemporal(kind record.Kind, text []byte) (value int64, ok bool) {
	text, isBC := bytes.CutSuffix(text, []byte(" BC"))
	s := timeScanner{rest: text}
	switch kind {
	case record.Date:
		value = s.scanDate(isBC)
		s.requireCondition(value == int64(int32(value)))
	case record.Time:
		value = s.scanClock()
		s.requireCondition(!isBC)
	default:
		days := s.scanDate(isBC)
		s.requireByte(' ')
		value = s.scanClock()
		if kind == record.TimestampTZ {
			value -= s.scanZoneOffset()
		}
		const maxDays = math.MaxInt64/record.MicrosPerDay - 3 // so that the time and the offset cannot overflow
		s.requireCondition(-maxDays <= days && days <= maxDays)
		value += days * record.MicrosPerDay
	}
	return value, !s.hasFailed && len(s.rest) == 0
}

// A timeScanner has a sticky error.
type timeScanner struct {
	rest      []byte
	hasFailed bool
}

func (s *timeScanner) requireCondition(isValid bool) { s.hasFailed = s.hasFailed || !isValid }
func (s *timeScanner) requireByte(c byte)            { s.requireCondition(s.skipByte(c)) }

// skipByte consumes c if it is next, and reports whether it was.
func (s *timeScanner) skipByte(c byte) bool {
	if len(s.rest) == 0 || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

// scanNumber consumes digits, and fails if their value exceeds maxValue.
func (s *timeScanner) scanNumber(maxValue int64) (value int64, digitCount int) {
	for digitCount < min(len(s.rest), 8) && s.rest[digitCount]-'0' <= 9 {
		value = value*10 + int64(s.rest[digitCount]-'0')
		digitCount++
	}
	s.rest = s.rest[digitCount:]
	s.requireCondition(digitCount > 0 && value <= maxValue)
	return value, digitCount
}

// scanDate returns the days from the epoch of record.Date.
func (s *timeScanner) scanDate(isBC bool) int64 {
	year, _ := s.scanNumber(9_999_999)
	s.requireByte('-')
	month, _ := s.scanNumber(12)
	s.requireByte('-')
	day, _ := s.scanNumber(31)
	s.requireCondition(year > 0 && month > 0)
	if isBC {
		year = 1 - year
	}
	date := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	s.requireCondition(date.Day() == int(day))
	return date.Unix()/86400 - record.EpochUnixDays
}

// scanClock returns hours, and any minutes, seconds and fraction, as microseconds.
func (s *timeScanner) scanClock() int64 {
	value, _ := s.scanNumber(24)
	for range 2 {
		value *= 60
		if s.skipByte(':') {
			component, _ := s.scanNumber(59)
			value += component
		}
	}
	value *= 1e6
	if s.skipByte('.') {
		fraction, digitCount := s.scanNumber(999_999)
		s.requireCondition(digitCount <= 6)
		for ; digitCount < 6; digitCount++ {
			fraction *= 10
		}
		value += fraction
	}
	return value
}

// scanZoneOffset returns the microseconds by which a zone is ahead of UTC.
func (s *timeScanner) scanZoneOffset() int64 {
	if s.skipByte('-') {
		return -s.scanClock()
	}
	s.requireByte('+')
	return s.scanClock()
}
