package mysql

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

// A timeZone is the session's time zone, in which the server sends a TIMESTAMP.
// Its rules come from the server, whose zone data may differ from Go's.
type timeZone struct {
	// isFixed means that the zone has always had the same offset.
	isFixed bool
	// periods are in ascending order, and the first is unbounded. Unless the zone
	// is fixed, they are complete only if hasTransitions is set.
	periods        []zonePeriod
	hasTransitions bool
}

// A zonePeriod has a constant offset from UTC. Both fields are in microseconds.
type zonePeriod struct{ start, offset int64 }

// buildOffsetSQL returns the expression for the zone's offset in seconds at a Unix time.
func buildOffsetSQL(unixTime string) string {
	return fmt.Sprintf("(TIMESTAMPDIFF(SECOND, '1970-01-01', FROM_UNIXTIME(%s)) - (%[1]s))", unixTime)
}

// loadZone sets s.zone. needsTransitions requests the rules for conversions between local time and UTC.
func (s *session) loadZone(needsTransitions bool) error {
	if s.zone == nil {
		row, err := s.primary.queryRow(
			"SELECT IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone), @@time_zone, " + buildOffsetSQL("1"))
		if err != nil {
			return err
		}
		name, setting := row.getValue(0), row.getValue(1)
		offset, err := strconv.ParseInt(row.getValue(2), 10, 32)
		if err != nil {
			return driver.NewSourceError(driver.CodeUnsupported, "the server has no offset for its time zone %s", name)
		}
		// A system time zone whose current abbreviation is +03 may have had other offsets.
		isOffset := strings.HasPrefix(setting, "+") || strings.HasPrefix(setting, "-")
		s.zone = &timeZone{
			isFixed: isOffset || name == "UTC" && offset == 0,
			periods: []zonePeriod{{start: math.MinInt64 / 2, offset: offset * microsPerSecond}},
		}
	}
	if s.zone.isFixed || s.zone.hasTransitions || !needsTransitions {
		return nil
	}
	return s.zone.loadTransitions(s.primary)
}

// loadTransitions finds each change of offset in the 2^32 seconds that a TIMESTAMP
// can span. It compares offsets three days apart, since no zone has reverted a
// change that soon. It then divides each interval that has a change into 64,
// until the intervals are single seconds.
func (z *timeZone) loadTransitions(c *connection) error {
	const fanOut = 64
	subintervals := buildValueTable(fanOut, strconv.Itoa)
	intervals := buildValueTable(256, func(i int) string { return strconv.FormatInt(int64(i)<<24+1, 10) })
	var changes []textRow
	for step := 1 << 18; step > 0; step /= fanOut {
		start := fmt.Sprintf("s.n + p.n * %d", step)
		offsetBefore, offsetAfter := buildOffsetSQL(start), buildOffsetSQL(fmt.Sprintf("%s + %d", start, step))
		var err error
		changes, err = c.queryRows(fmt.Sprintf("SELECT %s, %s FROM %s s, %s p WHERE %s <> %[2]s",
			start, offsetAfter, intervals, subintervals, offsetBefore))
		if err != nil {
			return err
		}
		if len(changes) == 0 {
			break
		}
		intervals = buildValueTable(len(changes), func(i int) string { return changes[i].getValue(0) })
	}
	for _, change := range changes {
		var lastSecond, offset int64
		if _, err := fmt.Sscan(strings.Join(change, " "), &lastSecond, &offset); err != nil {
			return fmt.Errorf("reading the rules of the server's time zone: %w", err)
		}
		start := (lastSecond+1)*microsPerSecond + unixEpochMicros
		z.periods = append(z.periods, zonePeriod{start: start, offset: offset * microsPerSecond})
	}
	slices.SortFunc(z.periods, func(a, b zonePeriod) int { return cmp.Compare(a.start, b.start) })
	z.hasTransitions = true
	return nil
}

// convertToUTC converts a local time, and reports whether that time occurred exactly once.
func (z *timeZone) convertToUTC(local int64) (utc int64, ok bool) {
	p := z.periods
	i := sort.Search(len(p)-1, func(i int) bool { return p[i+1].start+p[i+1].offset > local })
	isRepeated := i > 0 && local < p[i].start+p[i-1].offset
	isSkipped := i+1 < len(p) && local >= p[i+1].start+p[i].offset
	return local - p[i].offset, !isRepeated && !isSkipped
}

func (z *timeZone) getOffset(utc int64) int64 {
	return z.periods[sort.Search(len(z.periods)-1, func(i int) bool { return z.periods[i+1].start > utc })].offset
}

// newFormatter returns a function that formats a TimestampTZ as the zone's local time and offset.
func (z *timeZone) newFormatter() pgtext.Formatter {
	formatTimestamp, local := pgtext.GetFormatter(record.Type{Kind: record.Timestamp}), make([]byte, 8)
	return func(dst, cell []byte) []byte {
		if len(cell) != 8 {
			return append(dst, cell...)
		}
		utc := int64(binary.BigEndian.Uint64(cell))
		offset := z.getOffset(utc)
		binary.BigEndian.PutUint64(local, uint64(utc+offset))
		dst = formatTimestamp(dst, local)
		separator, seconds := byte('+'), offset/microsPerSecond
		if seconds < 0 {
			separator, seconds = '-', -seconds
		}
		for unit := int64(3600); unit == 3600 || seconds > 0; unit /= 60 {
			dst = append(dst, separator, byte('0'+seconds/unit/10), byte('0'+seconds/unit%10))
			separator, seconds = ':', seconds%unit
		}
		return dst
	}
}

// convertParams replaces each time.Time with its local time in the session's zone.
func (s *session) convertParams(params []driver.Param) ([]driver.Param, error) {
	converted := slices.Clone(params)
	for i, param := range params {
		instant, ok := param.(time.Time)
		if !ok {
			continue
		}
		if err := s.loadZone(true); err != nil {
			return nil, err
		}
		offset := s.zone.getOffset(instant.UnixMicro() + unixEpochMicros)
		local := instant.UTC().Add(time.Duration(offset) * time.Microsecond)
		if local.Year() < 0 || local.Year() > 9999 {
			return nil, driver.NewUsageError("Job.Args", "the time %v is outside the range of DATETIME", instant)
		}
		encoded := binary.LittleEndian.AppendUint16(nil, uint16(local.Year()))
		encoded = append(encoded, byte(local.Month()), byte(local.Day()))
		encoded = append(encoded, byte(local.Hour()), byte(local.Minute()), byte(local.Second()))
		converted[i] = dateTimeParam(binary.LittleEndian.AppendUint32(encoded, uint32(local.Nanosecond()/1000)))
	}
	return converted, nil
}
