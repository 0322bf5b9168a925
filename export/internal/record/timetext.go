package record

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// A timeLayout is the notation of an ISO 8601 date or timestamp, apart from its fraction.
type timeLayout struct {
	separator  byte // 'T' or ' ', or 0 for a date
	hasSeconds bool
	zone       [len(" +00:00:00")]byte // zero if there is none
}

// A parsedTime is an ISO 8601 date or timestamp.
type parsedTime struct {
	// micros counts from the epoch of Timestamp, in UTC if there is a zone.
	micros   int64
	layout   timeLayout
	fraction []byte // the digits, borrowed from the text
}

// parseTime returns the time and the notation of an ISO 8601 text. It fails for
// a fraction that is finer than a microsecond.
func parseTime(text []byte) (parsed parsedTime, ok bool) {
	const dateLength = len("2006-01-02")
	const minuteLength, secondLength = dateLength + len(" 15:04"), dateLength + len(" 15:04:05")
	const microDigits, maxDigits = 6, 9
	unixMicros, ok := GetUnixMicros(Type{Kind: Text}, text)
	parsed.micros = unixMicros - EpochUnixMicros
	if !ok || len(text) == dateLength {
		return parsed, ok
	}
	parsed.layout.separator = text[dateLength]
	rest := text[minuteLength:]
	if bytes.HasPrefix(rest, []byte(":")) {
		parsed.layout.hasSeconds, rest = true, text[secondLength:]
	}
	if digits, hasPoint := bytes.CutPrefix(rest, []byte(".")); hasPoint {
		rest = bytes.TrimLeft(digits, "0123456789")
		parsed.fraction = digits[:len(digits)-len(rest)]
		ok = parsed.layout.hasSeconds && len(parsed.fraction) > 0 && len(parsed.fraction) <= maxDigits
	}
	copy(parsed.layout.zone[:], rest)
	isExact := len(bytes.TrimRight(parsed.fraction, "0")) <= microDigits
	return parsed, ok && isExact && string(rest) != " "
}

// appendTime appends an ISO 8601 text as a Date, Timestamp or TimestampTZ.
func appendTime(dst, text []byte, to Kind) ([]byte, bool) {
	parsed, ok := parseTime(text)
	hasZone := parsed.layout.zone[0] != 0
	if to == Date {
		days := int32(parsed.micros / MicrosPerDay)
		return binary.BigEndian.AppendUint32(dst, uint32(days)), ok && parsed.layout.separator == 0
	}
	return binary.BigEndian.AppendUint64(dst, uint64(parsed.micros)), ok && hasZone == (to == TimestampTZ)
}

// A timeLayoutSet finds whether texts are times in a notation that has one text for each time.
type timeLayoutSet struct {
	layout     timeLayout
	hasLayout  bool
	isRejected bool
	// zeroLengths and nonzeroLengths have one bit for each length of a fraction with such a value.
	zeroLengths, nonzeroLengths uint16
	hasTrailingZero             bool // in a nonzero fraction
}

func (s *timeLayoutSet) addText(text []byte) {
	if s.isRejected {
		return
	}
	parsed, ok := parseTime(text)
	if !ok || s.hasLayout && parsed.layout != s.layout {
		s.isRejected = true
		return
	}
	s.layout, s.hasLayout = parsed.layout, true
	length := len(parsed.fraction)
	if len(bytes.TrimLeft(parsed.fraction, "0")) == 0 {
		s.zeroLengths |= 1 << length
		return
	}
	s.nonzeroLengths |= 1 << length
	s.hasTrailingZero = s.hasTrailingZero || parsed.fraction[length-1] == '0'
}

// getKind returns the temporal kind of the texts, or Text if they have none.
func (s *timeLayoutSet) getKind(declared Kind) Kind {
	hasEqualFractions := bits.OnesCount16(s.zeroLengths) > 1 ||
		s.hasTrailingZero && bits.OnesCount16(s.nonzeroLengths) > 1
	switch {
	case s.isRejected || hasEqualFractions:
		return Text
	case s.layout.zone[0] != 0:
		return TimestampTZ
	case s.layout.separator == 0 && declared == Date:
		return Date
	}
	return Timestamp
}
