package record

import (
	"bytes"
	"encoding/binary"
	"time"
)

// EpochUnixMicros is the epoch of Timestamp, in microseconds since 1970.
const EpochUnixMicros = EpochUnixDays * MicrosPerDay

// UnwrapDynamic returns the type and layout of the value in a cell that is not NULL.
func UnwrapDynamic(t Type, cell []byte) (Type, []byte) {
	if t.Kind == Dynamic && len(cell) > 0 {
		return Type{Kind: Kind(cell[0])}, cell[1:]
	}
	return t, cell
}

// IsTemporal reports whether the kind is a date or a timestamp.
func (k Kind) IsTemporal() bool { return k == Date || k == Timestamp || k == TimestampTZ }

// GetUnixMicros returns the instant in a date, a timestamp or ISO 8601 text, in
// microseconds since 1970. A value without a zone is taken as UTC. ok is false
// for any other value, and outside the years 1 to 9999.
func GetUnixMicros(t Type, cell []byte) (micros int64, ok bool) {
	const minMicros, maxMicros = -62135596800e6, 253402300800e6
	t, cell = UnwrapDynamic(t, cell)
	switch {
	case t.Kind != Text && !t.Kind.IsTemporal():
		return 0, false
	case t.Kind == Text || t.TextEncoded || len(cell) != t.Kind.GetWidth():
		micros, ok = parseISO8601(cell)
	case t.Kind == Date:
		days := int64(int32(binary.BigEndian.Uint32(cell))) + EpochUnixDays
		micros, ok = days*MicrosPerDay, minMicros/MicrosPerDay <= days && days < maxMicros/MicrosPerDay
	default:
		micros = int64(binary.BigEndian.Uint64(cell))
		ok = micros < maxMicros // so that the sum cannot overflow
		micros += EpochUnixMicros
	}
	return micros, ok && minMicros <= micros && micros < maxMicros
}

// parseISO8601 parses YYYY-MM-DD[( |T)HH:MM[:SS[.F]][ ][Z|±HH[[:]MM[:SS]]]]. Unlike
// time.Parse it takes all these forms in one pass, and allocates nothing.
func parseISO8601(text []byte) (micros int64, ok bool) {
	s := isoScanner{rest: text, isValid: true}
	year := s.scanField("", 4, 9999)
	month, day := s.scanField("-", 2, 12), s.scanField("-", 2, 31)
	date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if month == 0 || date.Day() != day {
		return 0, false
	}
	micros = date.UnixMicro()
	if len(s.rest) > 0 {
		micros += s.scanClock()
		micros -= s.scanOffset()
	}
	return micros, s.isValid && len(s.rest) == 0
}

type isoScanner struct {
	rest    []byte
	isValid bool
}

// skipByte consumes the next byte if it is one of choices.
func (s *isoScanner) skipByte(choices string) bool {
	if len(s.rest) == 0 || !bytes.ContainsAny(s.rest[:1], choices) {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *isoScanner) hasDigit() bool { return len(s.rest) > 0 && '0' <= s.rest[0] && s.rest[0] <= '9' }

// scanField consumes one of separators, unless there are none, and a number of digitCount digits.
func (s *isoScanner) scanField(separators string, digitCount, maximum int) (value int) {
	if separators != "" && !s.skipByte(separators) {
		s.isValid = false
	}
	for range digitCount {
		if !s.hasDigit() {
			s.isValid = false
			return 0
		}
		value, s.rest = value*10+int(s.rest[0]-'0'), s.rest[1:]
	}
	s.isValid = s.isValid && value <= maximum
	return value
}

func (s *isoScanner) scanClock() (micros int64) {
	seconds := s.scanField(" T", 2, 23)*3600 + s.scanField(":", 2, 59)*60
	if s.skipByte(":") {
		seconds += s.scanField("", 2, 59)
	}
	micros = int64(seconds) * 1e6
	if s.skipByte(".") {
		for weight := int64(1e5); s.hasDigit(); weight /= 10 {
			micros += weight * int64(s.scanField("", 1, 9))
		}
	}
	return micros
}

func (s *isoScanner) scanOffset() (micros int64) {
	s.skipByte(" ")
	sign := int64(1)
	if s.skipByte("-") {
		sign = -1
	} else if !s.skipByte("+") {
		s.skipByte("Z")
		return 0
	}
	seconds := s.scanField("", 2, 23) * 3600
	if s.skipByte(":") || s.hasDigit() {
		seconds += s.scanField("", 2, 59) * 60
	}
	if s.skipByte(":") {
		seconds += s.scanField("", 2, 59)
	}
	return sign * int64(seconds) * 1e6
}

// GetCell returns the cell with the given index of a row's cells. ok is false if the row is malformed.
func GetCell(cells []byte, index int) (cell []byte, ok bool) {
	for range index + 1 {
		cell, cells = CutCell(cells)
	}
	return cell, cells != nil
}
