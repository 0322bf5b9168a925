package delta

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

const maxPrecision = 38

// convertPartitionValues returns the type of a partition column, and replaces the
// text from its directory names with the protocol's serialization. If Delta lacks
// the column's type, or that cannot represent a value, the type is Text.
func convertPartitionValues(columnType record.Type, values []*string) record.Type {
	if columnType.Kind == record.Dynamic {
		columnType.Kind = columnType.Declared
	}
	isValidDecimal := 0 < columnType.Precision && columnType.Precision <= maxPrecision &&
		0 <= columnType.Scale && columnType.Scale <= columnType.Precision
	switch kind := columnType.Kind; {
	case kind == record.Uint64:
		columnType = unsignedType
	case kind == record.Decimal && !isValidDecimal:
		return record.Type{Kind: record.Text}
	case kind != record.Bool && !kind.IsNumber() && !kind.IsTemporal():
		return record.Type{Kind: record.Text}
	}
	serialized := make([]*string, len(values))
	for i, text := range values {
		if text == nil {
			continue
		}
		value, ok := serializePartitionValue(columnType, *text)
		if !ok {
			return record.Type{Kind: record.Text}
		}
		serialized[i] = &value
	}
	copy(values, serialized)
	return columnType
}

// serializePartitionValue fails unless valueType represents the value of text exactly.
func serializePartitionValue(valueType record.Type, text string) (serialized string, ok bool) {
	const localLayout = "2006-01-02 15:04:05.000000"
	switch kind := valueType.Kind; kind {
	case record.Bool:
		isTrue := text == "true" || text == "1"
		return strconv.FormatBool(isTrue), isTrue || text == "false" || text == "0"
	case record.Int16, record.Int32, record.Int64:
		value, err := strconv.ParseInt(text, 10, 8*kind.GetWidth())
		return text, err == nil && strconv.FormatInt(value, 10) == text
	case record.Float32, record.Float64:
		return serializeFloat(text, 8*kind.GetWidth())
	case record.Decimal:
		return serializeDecimal(valueType, text)
	case record.Date:
		value, err := time.Parse(time.DateOnly, text)
		return text, err == nil && value.Year() > 0
	case record.Timestamp:
		value, err := time.Parse(time.DateTime, strings.Replace(text, "T", " ", 1))
		return value.Format(localLayout), err == nil && value.Year() > 0 && value.Nanosecond()%1000 == 0
	}
	micros, ok := record.GetUnixMicros(record.Type{Kind: record.Text}, []byte(text))
	return time.UnixMicro(micros).UTC().Format("2006-01-02T15:04:05.000000Z"), ok
}

// serializeFloat accepts only the text of a finite float, so that no digit of a Dynamic cell is lost.
func serializeFloat(text string, bitSize int) (serialized string, ok bool) {
	value, err := strconv.ParseFloat(text, bitSize)
	if err != nil || math.IsInf(value, 0) || math.IsNaN(value) {
		return "", false
	}
	formatted := pgtext.AppendFloat64(nil, value)
	if bitSize == 32 {
		formatted = pgtext.AppendFloat32(nil, float32(value))
	}
	return text, text == string(formatted)
}

// serializeDecimal pads the fraction, because some readers require exactly the type's scale.
func serializeDecimal(valueType record.Type, text string) (serialized string, ok bool) {
	if strings.TrimLeft(text, "-.0123456789") != "" {
		return "", false
	}
	value, ok := new(big.Rat).SetString(text)
	if !ok {
		return "", false
	}
	scale, _ := value.FloatPrec()
	serialized = value.FloatString(valueType.Scale)
	integer, _, _ := strings.Cut(strings.TrimLeft(serialized, "-0"), ".")
	return serialized, scale <= valueType.Scale && len(integer) <= valueType.Precision-valueType.Scale
}
