package record

import (
	"encoding/binary"
	"math"
	"time"
)

const secondsPerDay = 86_400

// AppendTimestamp appends t, in UTC, as a cell of the kind Timestamp or TimestampTZ.
// A time that is finer than a microsecond, or out of range, is appended as text.
func AppendTimestamp(dst []byte, t time.Time, kind Kind) []byte {
	const maxSeconds = math.MaxInt64/1_000_000 - 1
	seconds, nanos := t.Unix()-EpochUnixDays*secondsPerDay, t.Nanosecond()
	if nanos%1000 == 0 && max(seconds, -seconds) <= maxSeconds {
		return binary.BigEndian.AppendUint64(dst, uint64(seconds*1_000_000+int64(nanos/1000)))
	}
	dst = t.UTC().AppendFormat(dst, "2006-01-02 15:04:05.999999999")
	if kind == TimestampTZ {
		dst = append(dst, "+00"...)
	}
	return dst
}

// AppendDate appends t as a cell of the kind Date. It returns dst and false
// unless t is midnight in its own location.
func AppendDate(dst []byte, t time.Time) ([]byte, bool) {
	_, offset := t.Zone()
	seconds := t.Unix() - EpochUnixDays*secondsPerDay + int64(offset)
	days := seconds / secondsPerDay
	if t.Nanosecond() != 0 || seconds%secondsPerDay != 0 || max(days, -days) >= math.MaxInt32 {
		return dst, false
	}
	return binary.BigEndian.AppendUint32(dst, uint32(days)), true
}
