package pgtext

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/internal/textenc"
)

// A Pattern is a compiled strftime pattern. It is safe for concurrent use.
type Pattern struct {
	segments []segment
	// isISOTimestamp is set for the ISO 8601 timestamp, which has a faster formatter for binary cells.
	isISOTimestamp bool
}

// A segment is fixed-width text, followed by an optional directive that must be computed.
type segment struct {
	// text[:length] has two placeholder bytes for each of pairs.
	text     [maxSegmentLength]byte
	length   int
	pairs    []digitPair
	computed func(dst []byte, d *DateTime) []byte
}

// maxSegmentLength is a power of two, so that masking an index removes its bounds check.
const maxSegmentLength = 32

// A digitPair is a copy of two bytes from DateTime.digits into a segment's text.
type digitPair struct{ source, target uint8 }

// ParsePattern compiles a strftime pattern or the name iso8601, which denotes the ISO 8601
// date if kind is Date, and otherwise the ISO 8601 timestamp.
func ParsePattern(text string, kind record.Kind) (*Pattern, error) {
	p := &Pattern{segments: make([]segment, 1), isISOTimestamp: IsISO8601(text) && kind != record.Date}
	if p.isISOTimestamp {
		text = "%Y-%m-%dT%H:%M:%S%.f%:z"
	} else if IsISO8601(text) {
		text = "%Y-%m-%d"
	}
	if err := p.addPattern(text); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(p.segments, func(s segment) bool { return s.pairs != nil || s.computed != nil }) {
		return nil, errors.New("it has no strftime directive, such as %Y")
	}
	if last := len(p.segments) - 1; p.segments[last].length == 0 {
		p.segments = p.segments[:last]
	}
	return p, nil
}

// IsISO8601 reports whether pattern is the name of the ISO 8601 formats.
func IsISO8601(pattern string) bool {
	return strings.EqualFold(pattern, "iso8601") || strings.EqualFold(pattern, "iso-8601")
}

func (p *Pattern) addPattern(text string) error {
	for {
		literal, rest, hasDirective := strings.Cut(text, "%")
		p.addText(literal)
		if !hasDirective {
			return nil
		}
		// A directive is any number of modifiers and one character.
		length := min(len(rest)-len(strings.TrimLeft(rest, "-:.0123456789"))+1, len(rest))
		if err := p.addDirective("%" + rest[:length]); err != nil {
			return err
		}
		text = rest[length:]
	}
}

// extendSegment adds length bytes to the last segment, or to a new one if they do not fit.
func (p *Pattern) extendSegment(length int) (s *segment, start int) {
	if p.segments[len(p.segments)-1].length+length > maxSegmentLength {
		p.segments = append(p.segments, segment{})
	}
	s = &p.segments[len(p.segments)-1]
	s.length += length
	return s, s.length - length
}

func (p *Pattern) addText(text string) {
	for i := range len(text) {
		s, start := p.extendSegment(1)
		s.text[start] = text[i]
	}
}

// addDigits adds length digits, at least 2, of DateTime.digits. The last pair may overlap.
func (p *Pattern) addDigits(offset, length int) {
	s, start := p.extendSegment(length)
	for i := 0; i < length; i += 2 {
		index := min(i, length-2)
		s.pairs = append(s.pairs, digitPair{source: uint8(offset + index), target: uint8(start + index)})
	}
}

var (
	digitDirectives = map[string]struct{ offset, length int }{
		"%Y": {yearOffset, 4}, "%y": {yearOffset + 2, 2}, "%m": {monthOffset, 2}, "%d": {dayOffset, 2},
		"%H": {hourOffset, 2}, "%M": {minuteOffset, 2}, "%S": {secondOffset, 2},
		"%f": {fractionOffset, 6}, "%6f": {fractionOffset, 6}, "%3f": {fractionOffset, 3},
	}
	compositeDirectives = map[string]string{
		"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y", "%.3f": ".%3f", "%.6f": ".%6f",
	}
)

func (p *Pattern) addDirective(directive string) error {
	if directive == "%%" {
		p.addText("%")
		return nil
	}
	if expansion, ok := compositeDirectives[directive]; ok {
		return p.addPattern(expansion)
	}
	if digits, ok := digitDirectives[directive]; ok {
		p.addDigits(digits.offset, digits.length)
		return nil
	}
	computed := getComputedDirective(directive)
	if computed == nil {
		return fmt.Errorf("unknown strftime directive %q", directive)
	}
	p.segments[len(p.segments)-1].computed = computed
	p.segments = append(p.segments, segment{})
	return nil
}

// getComputedDirective returns nil for an unknown directive.
func getComputedDirective(directive string) func(dst []byte, d *DateTime) []byte {
	formatNumber := func(width int, padding byte, getValue func(*DateTime) int) func([]byte, *DateTime) []byte {
		return func(dst []byte, d *DateTime) []byte {
			value := getValue(d)
			for limit := int(powersOfTen[width-1]); limit > 1 && value < limit; limit /= 10 {
				dst = append(dst, padding)
			}
			return textenc.AppendInt(dst, int64(value))
		}
	}
	selectField := func(offset int) func(*DateTime) int { return func(d *DateTime) int { return d.getField(offset) } }
	getHour12 := func(d *DateTime) int { return (d.getField(hourOffset)+11)%12 + 1 }
	getMonthName := func(d *DateTime) string { return time.Month(d.getField(monthOffset)).String() }
	switch directive {
	case "%-m":
		return formatNumber(1, 0, selectField(monthOffset))
	case "%-d":
		return formatNumber(1, 0, selectField(dayOffset))
	case "%e":
		return formatNumber(2, ' ', selectField(dayOffset))
	case "%-H":
		return formatNumber(1, 0, selectField(hourOffset))
	case "%I":
		return formatNumber(2, '0', getHour12)
	case "%-I":
		return formatNumber(1, 0, getHour12)
	case "%j":
		return formatNumber(3, '0', func(d *DateTime) int { return d.GetLocalTime().YearDay() })
	case "%s":
		return func(dst []byte, d *DateTime) []byte {
			return textenc.AppendInt(dst, d.GetLocalTime().Unix()-int64(d.Offset))
		}
	case "%p":
		return func(dst []byte, d *DateTime) []byte { return append(dst, "AP"[d.getField(hourOffset)/12], 'M') }
	case "%b":
		return func(dst []byte, d *DateTime) []byte { return append(dst, getMonthName(d)[:3]...) }
	case "%B":
		return func(dst []byte, d *DateTime) []byte { return append(dst, getMonthName(d)...) }
	case "%a":
		return func(dst []byte, d *DateTime) []byte { return append(dst, d.GetLocalTime().Weekday().String()[:3]...) }
	case "%A":
		return func(dst []byte, d *DateTime) []byte { return append(dst, d.GetLocalTime().Weekday().String()...) }
	case "%.f":
		return appendOptionalFraction
	case "%z":
		return func(dst []byte, d *DateTime) []byte { return appendOffset(dst, d, false) }
	case "%:z":
		return func(dst []byte, d *DateTime) []byte { return appendOffset(dst, d, true) }
	}
	return nil
}

// appendOptionalFraction omits trailing zeros, and the decimal point if no digit remains.
func appendOptionalFraction(dst []byte, d *DateTime) []byte {
	text := binary.LittleEndian.Uint64(d.digits[fractionOffset-1:])
	length := textenc.CountSignificantDigits(text & 0x000f0f0f0f0f0f00)
	return binary.LittleEndian.AppendUint64(dst, text)[:len(dst)+length]
}

// appendOffset appends hours and minutes, and seconds unless they are zero.
func appendOffset(dst []byte, d *DateTime, hasColon bool) []byte {
	if !d.HasOffset {
		return dst
	}
	seconds := uint32(max(d.Offset, -d.Offset))
	appendField := func(dst []byte, value uint32) []byte {
		if hasColon {
			dst = append(dst, ':')
		}
		return binary.LittleEndian.AppendUint16(dst, uint16(getDigitPair(value)))
	}
	dst = append(dst, "+-"[boolToInt(d.Offset < 0)])
	dst = binary.LittleEndian.AppendUint16(dst, uint16(getDigitPair(seconds/3600)))
	dst = appendField(dst, seconds/60%60)
	if seconds%60 != 0 {
		dst = appendField(dst, seconds%60)
	}
	return dst
}

// Append appends d, formatted by the pattern. It may overwrite the spare capacity of dst.
func (p *Pattern) Append(dst []byte, d *DateTime) []byte {
	for i := range p.segments {
		s := &p.segments[i]
		var output *scratch
		dst, output = reserveScratch(dst)
		*(*[maxSegmentLength]byte)(output[:]) = s.text
		for _, pair := range s.pairs {
			digits := binary.LittleEndian.Uint16(d.digits[pair.source%maxSegmentLength:])
			binary.LittleEndian.PutUint16(output[pair.target%maxSegmentLength:], digits)
		}
		dst = dst[:len(dst)+s.length]
		if s.computed != nil {
			dst = s.computed(dst, d)
		}
	}
	return dst
}

// NewFormatter returns a formatter for cells of the type t, which returns nil for those
// that DateTime.Decode rejects. It is not safe for concurrent use.
func (p *Pattern) NewFormatter(t record.Type) Formatter {
	if p.isISOTimestamp && !t.TextEncoded && (t.Kind == record.Timestamp || t.Kind == record.TimestampTZ) {
		return newISOTimestampFormatter(t.Kind)
	}
	var value DateTime
	return func(dst, cell []byte) []byte {
		if !value.Decode(&t, cell) {
			return nil
		}
		return p.Append(dst, &value)
	}
}

func newISOTimestampFormatter(kind record.Kind) Formatter {
	var zone [8]byte
	zoneLength := 0
	if kind == record.TimestampTZ {
		zoneLength = copy(zone[:], "+00:00")
	}
	return func(dst, cell []byte) []byte {
		if len(cell) != 8 {
			return nil
		}
		micros := int64(binary.BigEndian.Uint64(cell))
		if micros < firstDay*record.MicrosPerDay || micros >= (lastDay+1)*record.MicrosPerDay {
			return nil
		}
		return appendTimestamp(dst, cell, 'T', binary.LittleEndian.Uint64(zone[:]), zoneLength)
	}
}
