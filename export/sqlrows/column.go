package sqlrows

import (
	"database/sql"
	"reflect"
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

// A column is the sql.Scanner of one column. Its cells are Dynamic, because in
// SQLite a type's name does not constrain the values, and sql.Rows does not
// identify the database.
type column struct {
	columnType *sql.ColumnType
	// declared is the kind that the type's name suggests, or Dynamic. A value is
	// converted to that kind only if the conversion is exact.
	declared record.Kind
	// isBytesText is set if the driver returns this column's text as []byte.
	isBytesText bool
	// cell is the current row's value, and empty for NULL.
	cell []byte
	// sampledKinds has one bit for each kind in the sample.
	sampledKinds uint32
	// formatText is set if the column is selected as text. It appends to text.
	formatText pgtext.Formatter
	text       []byte
}

func newColumn(columnType *sql.ColumnType, asText bool) *column {
	c := &column{columnType: columnType, declared: parseTypeName(columnType.DatabaseTypeName())}
	switch c.declared {
	case record.Text, record.UUID, record.Date, record.Time, record.Timestamp, record.TimestampTZ:
		c.isBytesText = true
	case record.Dynamic:
		// If the driver reports no type, text is the interpretation that changes no byte.
		c.isBytesText = columnType.ScanType() == reflect.TypeFor[any]()
	}
	if asText {
		c.formatText = pgtext.GetFormatter(record.Type{Kind: record.Dynamic})
	}
	return c
}

// parseTypeName returns the kind that a database type suggests, or Dynamic.
func parseTypeName(typeName string) record.Kind {
	name, _, _ := strings.Cut(strings.ToUpper(typeName), "(")
	name = strings.TrimSpace(name)
	if name == "UNSIGNED BIGINT" {
		return record.Uint64
	}
	switch strings.TrimPrefix(name, "UNSIGNED ") {
	case "BOOL", "BOOLEAN":
		return record.Bool
	case "INT2", "INT4", "INT8", "TINYINT", "SMALLINT", "MEDIUMINT", "INT", "INTEGER", "BIGINT", "YEAR":
		return record.Int64
	case "FLOAT4":
		return record.Float32
	case "FLOAT8", "FLOAT", "DOUBLE", "REAL":
		return record.Float64
	case "DECIMAL", "NUMERIC", "MONEY":
		return record.Decimal
	case "JSON", "JSONB":
		return record.JSON
	case "UUID":
		return record.UUID
	case "DATE":
		return record.Date
	case "TIME":
		return record.Time
	case "TIMESTAMP", "DATETIME", "DATETIME2":
		return record.Timestamp
	case "TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE", "DATETIMEOFFSET":
		return record.TimestampTZ
	case "ENUM", "SET", "XML":
		return record.Text
	}
	containsAny := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
	}
	switch {
	case containsAny("CHAR", "TEXT", "CLOB"):
		return record.Text
	case containsAny("BLOB", "BINARY", "BYTEA"):
		return record.Bytes
	}
	return record.Dynamic
}

func (c *column) describeColumn() record.Column {
	result := record.Column{Name: c.columnType.Name(), DatabaseType: strings.ToLower(c.columnType.DatabaseTypeName())}
	if c.formatText != nil {
		result.Kind = record.Text
		return result
	}
	const maxPrecision = 1000 // drivers report an unconstrained decimal with a larger number
	precision, scale, hasSize := c.columnType.DecimalSize()
	isConstrained := hasSize && 0 <= scale && scale <= precision && precision <= maxPrecision
	if c.declared == record.Decimal && isConstrained {
		result.Precision, result.Scale = int(precision), int(scale)
	}
	result.Kind = record.Dynamic
	result.Declared, result.IsDeclaredFinal = c.verifyDeclaredKind(result.Precision > 0)
	return result
}

// addCell adds one of the column's cells to the current row.
func (c *column) addCell(builder *record.Builder, cell []byte) error {
	if len(cell) == 0 {
		builder.AddNull()
		return nil
	}
	if c.formatText != nil {
		c.text = c.formatText(c.text[:0], cell)
		cell = c.text
	}
	if err := builder.CheckCellSize(len(cell)); err != nil {
		return err
	}
	copy(builder.AddCell(len(cell)), cell)
	return nil
}
