package parquet

import (
	"fmt"
	"math"
	"sync"

	"github.com/parquet-go/parquet-go"

	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

// A physicalType is a Parquet physical type together with its sort order.
type physicalType uint8

const (
	byteArrayType physicalType = iota
	booleanType
	int32Type
	int64Type
	uint64Type
	floatType
	doubleType
	uint128Type
	int128Type
	physicalTypeCount
)

// getWidth returns the size of a value in a column's vector, or 0 if it varies.
func (t physicalType) getWidth() int {
	return [physicalTypeCount]int{
		booleanType: 1, int32Type: 4, floatType: 4, int64Type: 8, uint64Type: 8, doubleType: 8,
		uint128Type: 16, int128Type: 16,
	}[t]
}

// getLibraryType returns a type that encodes and orders values as t does.
func (t physicalType) getLibraryType() parquet.Type {
	switch t {
	case booleanType:
		return parquet.BooleanType
	case int32Type:
		return parquet.Int32Type
	case int64Type:
		return parquet.Int64Type
	case uint64Type:
		return parquet.Uint(64).Type()
	case floatType:
		return parquet.FloatType
	case doubleType:
		return parquet.DoubleType
	case uint128Type:
		return parquet.UUID().Type()
	case int128Type:
		return parquet.Decimal(0, maxPrecision, parquet.FixedLenByteArrayType(16)).Type()
	}
	return parquet.ByteArrayType
}

// A leafType is a Parquet type with the conversion of cells to it.
type leafType struct {
	typeName string
	storage  record.Type
	physical physicalType
	node     parquet.Node
	convert  converter
	// loop is the specialized loop that is equivalent to convert, if there is one.
	loop       gatherLoop
	validRange integerRange // for int32Loop and int64Loop
}

// These names tell a later run what a STRING of Dynamic cells contains.
const (
	// jsonStringTypeName is for a JSON document for each cell.
	jsonStringTypeName = "STRING(JSON)"
	// mixedStringTypeName is for the text of cells of other kinds than Text. parseTypeName
	// rejects it, because only an analysis can show that their texts are still distinct.
	mixedStringTypeName = "STRING(MIXED)"
)

// getLeafType returns the type that stores values of valueType, which is STRING
// if there is no other. The converter of a STRING or JSON is not set.
func getLeafType(valueType record.Type, compat Compat) leafType {
	kind := valueType.Kind
	if kind == record.Decimal {
		if decimal, ok := newDecimalType(valueType.Precision, valueType.Scale); ok {
			return decimal.getLeafType()
		}
	}
	isExcluded := compat == CompatSpark && (kind == record.UUID || kind == record.Time || kind == record.JSON)
	leaf, ok := getLeafTypes()[kind]
	if !ok || isExcluded {
		return getLeafTypes()[record.Text]
	}
	return leaf
}

// parseTypeName returns the value type of the leaf with the given name.
func parseTypeName(name string) (valueType record.Type, ok bool) {
	if name == jsonStringTypeName {
		return record.Type{Kind: record.JSON}, true
	}
	for kind, leaf := range getLeafTypes() {
		if leaf.typeName == name {
			return record.Type{Kind: kind}, true
		}
	}
	valueType.Kind = record.Decimal
	_, err := fmt.Sscanf(name, "DECIMAL(%d,%d)", &valueType.Precision, &valueType.Scale)
	return valueType, err == nil && isSupportedDecimal(valueType)
}

// getLeafTypes returns the types that have no parameters.
var getLeafTypes = sync.OnceValue(func() map[record.Kind]leafType {
	const epochMicros = record.EpochUnixDays * record.MicrosPerDay
	// Readers interpret the largest date or timestamp as infinity, so it is excluded too.
	dates := integerRange{
		minimum: record.DateMinusInfinity + 1,
		maximum: math.MaxInt32 - 1 - record.EpochUnixDays,
		offset:  record.EpochUnixDays,
		reason:  "Parquet's DATE supports only valid, finite dates",
	}
	timestamps := integerRange{
		minimum: record.TimeMinusInfinity + 1,
		maximum: math.MaxInt64 - 1 - epochMicros,
		offset:  epochMicros,
		reason:  "Parquet's TIMESTAMP supports only valid, finite dates up to the year 294247",
	}
	times := integerRange{
		maximum: record.MicrosPerDay - 1,
		reason:  "Parquet's TIME is from 00:00:00 to 23:59:59.999999",
	}
	anyBits := integerRange{minimum: math.MinInt64, maximum: math.MaxInt64, reason: "it is not a number of this type"}
	micros := parquet.Microsecond

	types := map[record.Kind]leafType{
		record.Text: {typeName: "STRING", node: parquet.String()},
		record.JSON: {typeName: "JSON", node: parquet.JSON()},
		record.Bytes: {
			typeName: "BINARY", node: parquet.Leaf(parquet.ByteArrayType), convert: convertBytes, loop: bytesLoop,
		},
		record.Bool: {
			typeName: "BOOLEAN", physical: booleanType, node: parquet.Leaf(parquet.BooleanType),
			convert: convertBool, loop: boolLoop,
		},
		record.Int16: {typeName: "INT16", physical: int32Type, node: parquet.Int(16), convert: convertInt16},
		record.UUID: {
			typeName: "UUID", physical: uint128Type, node: parquet.UUID(), convert: convertUUID, loop: uuidLoop,
		},

		record.Int32:   anyBits.newLeafType("INT32", int32Type, parquet.Int(32)),
		record.Int64:   anyBits.newLeafType("INT64", int64Type, parquet.Int(64)),
		record.Uint64:  anyBits.newLeafType("UINT64", uint64Type, parquet.Uint(64)),
		record.Float32: anyBits.newLeafType("FLOAT", floatType, parquet.Leaf(parquet.FloatType)),
		record.Float64: anyBits.newLeafType("DOUBLE", doubleType, parquet.Leaf(parquet.DoubleType)),
		record.Date:    dates.newLeafType("DATE", int32Type, parquet.Date()),
		record.Time:    times.newLeafType("TIME(MICROS)", int64Type, parquet.TimeAdjusted(micros, false)),
		record.Timestamp: timestamps.newLeafType("TIMESTAMP(MICROS)", int64Type,
			parquet.TimestampAdjusted(micros, false)),
		record.TimestampTZ: timestamps.newLeafType("TIMESTAMP(MICROS, UTC)", int64Type,
			parquet.TimestampAdjusted(micros, true)),
	}
	for kind, leaf := range types {
		leaf.storage = record.Type{Kind: kind, ValidUTF8: kind == record.Text || kind == record.JSON}
		types[kind] = leaf
	}
	return types
})

// setTextConverter makes t, a STRING or JSON, store the text of cells of cellType.
func (t *leafType) setTextConverter(cellType record.Type) {
	kind := cellType.Kind
	isText := kind == record.Text || kind == record.JSON || kind == record.Dynamic
	switch {
	case isText && !cellType.ValidUTF8:
		t.convert, t.loop = convertText, textLoop
	case isText || kind == record.Decimal || cellType.TextEncoded:
		t.convert, t.loop = convertBytes, bytesLoop
	default:
		t.convert = newFormattingConverter(pgtext.GetFormatter(cellType))
	}
}
