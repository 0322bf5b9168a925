package mysql

import (
	"cmp"
	"fmt"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export/internal/record"
)

// binaryCollationID marks bytes that are not text.
const binaryCollationID = 63

// A wireEncoding is the representation of a value in a binary row.
type wireEncoding uint8

const (
	// These have a length prefix.
	encodingBytes wireEncoding = iota
	encodingDecimal
	encodingUUID
	encodingBits
	encodingBitsOrDigits
	encodingDate
	encodingTime
	encodingDateTime
	encodingLocalTimestamp
	// These are little-endian words.
	encodingSigned
	encodingUnsigned
	encodingUnixTimestamp
)

// A columnOrigin is what is known about a result column in addition to its field.
type columnOrigin struct {
	// declaredType is the type in the table's definition, or "".
	declaredType string
	// isStored means that the values come directly from a table, not from an expression or a view.
	isStored bool
	// isUnixTime means that a TIMESTAMP is selected as microseconds since 1970.
	isUnixTime bool
}

// A wireType is the encoding of a column's values, and the kind that they are decoded to.
type wireType struct {
	name     string
	kind     record.Kind
	encoding wireEncoding
	size     int // of a word, or 0
}

// simpleWireTypes are those that depend only on the column type.
var simpleWireTypes = map[byte]wireType{
	proto.MYSQL_TYPE_YEAR:       {name: "year", kind: record.Int16, encoding: encodingUnsigned, size: 2},
	proto.MYSQL_TYPE_FLOAT:      {name: "float", kind: record.Float32, encoding: encodingUnsigned, size: 4},
	proto.MYSQL_TYPE_DOUBLE:     {name: "double", kind: record.Float64, encoding: encodingUnsigned, size: 8},
	proto.MYSQL_TYPE_DECIMAL:    {name: "decimal", kind: record.Decimal, encoding: encodingDecimal},
	proto.MYSQL_TYPE_NEWDECIMAL: {name: "decimal", kind: record.Decimal, encoding: encodingDecimal},
	proto.MYSQL_TYPE_DATE:       {name: "date", kind: record.Date, encoding: encodingDate},
	proto.MYSQL_TYPE_NEWDATE:    {name: "date", kind: record.Date, encoding: encodingDate},
	proto.MYSQL_TYPE_TIME:       {name: "time", kind: record.Time, encoding: encodingTime},
	proto.MYSQL_TYPE_DATETIME:   {name: "datetime", kind: record.Timestamp, encoding: encodingDateTime},
	proto.MYSQL_TYPE_TIMESTAMP:  {name: "timestamp", kind: record.TimestampTZ, encoding: encodingLocalTimestamp},
	proto.MYSQL_TYPE_JSON:       {name: "json", kind: record.JSON, encoding: encodingBytes},
	proto.MYSQL_TYPE_GEOMETRY:   {name: "geometry", kind: record.Bytes, encoding: encodingBytes},
	proto.MYSQL_TYPE_NULL:       {name: "null", kind: record.Text, encoding: encodingBytes},
}

func getWireType(f field, origin columnOrigin) wireType {
	if wire, ok := simpleWireTypes[f.columnType]; ok {
		return wire
	}
	newInteger := func(name string, size int, signedKind, unsignedKind record.Kind) wireType {
		if f.flags&proto.UNSIGNED_FLAG != 0 {
			return wireType{name: name + " unsigned", kind: unsignedKind, encoding: encodingUnsigned, size: size}
		}
		return wireType{name: name, kind: signedKind, encoding: encodingSigned, size: size}
	}
	switch f.columnType {
	case proto.MYSQL_TYPE_TINY:
		return newInteger("tinyint", 1, record.Int16, record.Int16)
	case proto.MYSQL_TYPE_SHORT:
		return newInteger("smallint", 2, record.Int16, record.Int32)
	case proto.MYSQL_TYPE_INT24:
		return newInteger("mediumint", 4, record.Int32, record.Int32)
	case proto.MYSQL_TYPE_LONG:
		return newInteger("int", 4, record.Int32, record.Int64)
	case proto.MYSQL_TYPE_LONGLONG:
		if origin.isUnixTime {
			return wireType{name: "timestamp", kind: record.TimestampTZ, encoding: encodingUnixTimestamp, size: 8}
		}
		return newInteger("bigint", 8, record.Int64, record.Uint64)
	case proto.MYSQL_TYPE_BIT:
		if origin.isStored && f.flags&proto.BINARY_FLAG == 0 {
			return wireType{name: "bit", kind: record.Uint64, encoding: encodingBits}
		}
		return wireType{name: "bit", kind: record.Uint64, encoding: encodingBitsOrDigits}
	}
	switch {
	case origin.declaredType == "uuid":
		return wireType{name: "uuid", kind: record.UUID, encoding: encodingUUID}
	case f.collationID == binaryCollationID:
		return wireType{name: "binary", kind: record.Bytes, encoding: encodingBytes}
	}
	return wireType{name: "text", kind: record.Text, encoding: encodingBytes}
}

// planColumn returns the type that a column is exported as.
func (s *session) planColumn(f field, origin columnOrigin, isText bool) record.Column {
	wire := getWireType(f, origin)
	column := record.Column{Name: f.name, Type: record.Type{Kind: wire.kind}}
	switch column.Kind {
	case record.Int16, record.Int32:
		// The width of an expression is an estimate, which depends on the query plan.
		if f.originalTable == "" {
			column.Kind = record.Int64
		}
	case record.Decimal:
		// The length is in characters, including the decimal point and the sign.
		column.Scale = int(f.scale)
		column.Precision = int(f.length) - min(column.Scale, 1)
		if f.flags&proto.UNSIGNED_FLAG == 0 {
			column.Precision--
		}
		column.Precision = max(column.Precision, column.Scale, 1)
		wire.name = fmt.Sprintf("decimal(%d,%d)", column.Precision, column.Scale)
	case record.TimestampTZ:
		column.TextEncoded = s.writesLocalTime()
	case record.Text:
		if f.isJSONText && s.request.Requirements.NestsJSON {
			column.Kind = record.JSON
		}
	}
	column.DatabaseType = cmp.Or(origin.declaredType, wire.name)
	if isText {
		column.Type = record.Type{Kind: record.Text}
	}
	return column
}

// writesLocalTime reports whether a TIMESTAMP is written in the session's time zone instead of UTC.
func (s *session) writesLocalTime() bool {
	return s.request.TimeZone != "" && !s.request.Requirements.NeedsStaticTypes
}
