package mysql

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
)

// A cursorKind selects the literal for a CursorBound.Minimum that is a string.
type cursorKind uint8

const (
	cursorOther cursorKind = iota
	cursorNumber
	cursorTimestamp
)

// getCursorKind takes a declared type, or a wireType's name.
func getCursorKind(typeName string) cursorKind {
	switch baseType := getBaseType(typeName); {
	case baseType == "timestamp":
		return cursorTimestamp
	case keyKinds[baseType] == keyInteger, keyKinds[baseType] == keyDecimal:
		return cursorNumber
	}
	return cursorOther
}

// buildCursorCondition returns a condition that an index on the cursor's column can evaluate.
func (s *session) buildCursorCondition(cursor *driver.CursorBound, kind cursorKind) (string, error) {
	column := quoteName(cursor.Column)
	var comparison string
	switch minimum := cursor.Minimum.(type) {
	case int64:
		comparison = column + " >= " + strconv.FormatInt(minimum, 10)
	case float64:
		comparison = column + " >= " + strconv.FormatFloat(minimum, 'e', -1, 64)
	case string:
		instant, err := time.Parse(time.DateTime+"-07", minimum)
		switch {
		case kind == cursorTimestamp && err == nil:
			if err := s.loadZone(false); err != nil {
				return "", err
			}
			comparison = s.zone.buildTimestampComparison(column, instant)
		case kind == cursorNumber && (keyColumn{kind: keyDecimal}).isValidValue(minimum):
			comparison = column + " >= " + minimum // a string would be compared as a float
		default:
			comparison = column + " >= " + formatText(minimum)
		}
	default:
		return "", driver.NewUsageError("", "invalid cursor value of type %T for the column %q", minimum, cursor.Column)
	}
	return buildNullTest(column) + " OR " + comparison, nil
}

// buildNullTest avoids IS NULL, which also matches 0000-00-00 in a NOT NULL column.
func buildNullTest(column string) string { return column + " <=> NULL" }

// buildTimestampComparison returns the condition that a TIMESTAMP column is not before minimum.
func (z *timeZone) buildTimestampComparison(column string, minimum time.Time) string {
	if minimum.Unix() <= 0 {
		return "TRUE"
	}
	seconds := fmt.Sprintf("%d.%06d", minimum.Unix(), minimum.Nanosecond()/1000)
	if z.isFixed {
		local := minimum.UTC().Add(time.Duration(z.periods[0].offset) * time.Microsecond)
		return column + " >= '" + local.Format(time.DateTime+".000000") + "'"
	}
	// The index is searched by local time, which is ambiguous when the offset
	// decreases. So that bound is widened by more than any such change.
	const margin = 8 * 3600
	conditions := []string{fmt.Sprintf("UNIX_TIMESTAMP(%s) >= %s", column, seconds)}
	if minimum.Unix() > margin {
		conditions = append(conditions, fmt.Sprintf("%s >= FROM_UNIXTIME(%d)", column, minimum.Unix()-margin))
	}
	return strings.Join(conditions, " AND ")
}
