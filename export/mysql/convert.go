package mysql

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

func isInteger(k record.Kind) bool { return record.Int16 <= k && k <= record.Uint64 }

// isWidening reports whether from and to are signed integers, and to is wider.
func isWidening(from, to record.Kind) bool {
	return record.Int16 <= from && from < to && to <= record.Int64
}

// newConverter returns the function that converts cells to the planned type, or
// nil if they need no conversion. The types differ if text was requested, or if a
// temporary table in the query plan has changed an expression's type. The
// function returns nil for a value that it cannot convert exactly.
func (s *session) newConverter(from record.Kind, to record.Type) (_ pgtext.Formatter, ok bool) {
	text := record.Type{Kind: from}
	switch {
	case from == record.TimestampTZ && (to.TextEncoded || to.Kind == record.Text && s.writesLocalTime()):
		return s.zone.newFormatter(), true
	case from == to.Kind, pgtext.IsVerbatim(text) && (to.Kind == record.Text || to.Kind == record.Bytes):
		return nil, true
	case to.Kind == record.Text, to.Kind == record.Decimal && isInteger(from):
		return pgtext.GetFormatter(text), true
	case isInteger(to.Kind) && (isInteger(from) || from == record.Decimal):
		return newIntegerConverter(pgtext.GetFormatter(text), to.Kind), true
	case from == record.Float32 && to.Kind == record.Float64:
		return func(dst, cell []byte) []byte {
			narrow := math.Float32frombits(binary.BigEndian.Uint32(cell))
			return binary.BigEndian.AppendUint64(dst, math.Float64bits(float64(narrow)))
		}, true
	case from == record.Float64 && to.Kind == record.Float32:
		return func(dst, cell []byte) []byte {
			if f := math.Float64frombits(binary.BigEndian.Uint64(cell)); float64(float32(f)) == f {
				return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(f)))
			}
			return nil
		}, true
	}
	return nil, false
}

func newIntegerConverter(formatDigits pgtext.Formatter, to record.Kind) pgtext.Formatter {
	width := to.GetWidth()
	return func(dst, cell []byte) []byte {
		text := formatDigits(dst, cell)
		var word uint64
		var err error
		if to == record.Uint64 {
			word, err = strconv.ParseUint(string(text), 10, 64)
		} else {
			var n int64
			n, err = strconv.ParseInt(string(text), 10, 8*width)
			word = uint64(n)
		}
		if err != nil {
			return nil
		}
		return binary.BigEndian.AppendUint64(dst, word<<(64-8*width))[:len(dst)+width]
	}
}

func newTypeChangeError(planned record.Column, actualType string) error {
	return driver.NewSourceError(driver.CodeUnsupported, "the server declared column %q as %s, but sends it as %s",
		planned.Name, planned.DatabaseType, actualType).WithHint(castHint)
}
