package delta

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"

	"github.com/millrace/millrace/export/internal/record"
)

// A schema is the JSON in a metadata action.
type schema struct {
	Type   string  `json:"type"`
	Fields []field `json:"fields"`
}

type field struct {
	Name string `json:"name"`
	// Type is canonical JSON, so equal types have equal bytes.
	Type       jsontext.Value            `json:"type"`
	IsNullable bool                      `json:"nullable"`
	Metadata   map[string]jsontext.Value `json:"metadata"`
}

// arrayType has its fields in canonical order.
type arrayType struct {
	ContainsNull bool           `json:"containsNull"`
	ElementType  jsontext.Value `json:"elementType"`
	Type         string         `json:"type"`
}

const localTimestampName = "timestamp_ntz"

var primitiveTypeNames = map[record.Kind]string{
	record.Text: "string", record.Bytes: "binary", record.Bool: "boolean",
	record.Int16: "short", record.Int32: "integer", record.Int64: "long",
	record.Float32: "float", record.Float64: "double",
	record.Date: "date", record.Timestamp: localTimestampName, record.TimestampTZ: "timestamp",
}

// encodeType returns the Delta type of a storage type, or nil if there is none.
func encodeType(storageType record.Type) jsontext.Value {
	switch storageType.Kind {
	case record.Decimal:
		return encodeJSON(fmt.Sprintf("decimal(%d,%d)", storageType.Precision, storageType.Scale))
	case record.Array:
		if element := encodeType(*storageType.Element); element != nil {
			return encodeJSON(arrayType{ContainsNull: true, ElementType: element, Type: "array"})
		}
	}
	if name, ok := primitiveTypeNames[storageType.Kind]; ok {
		return encodeJSON(name)
	}
	return nil
}

func encodeSchema(fields []field) string {
	return string(encodeJSON(schema{Type: "struct", Fields: fields}))
}

func parseSchema(text string) ([]field, error) {
	var parsed schema
	if err := json.Unmarshal([]byte(text), &parsed); err != nil {
		return nil, fmt.Errorf("invalid schema: %w", err)
	}
	for i := range parsed.Fields {
		if err := parsed.Fields[i].Type.Canonicalize(); err != nil {
			return nil, fmt.Errorf("invalid type of column %q: %w", parsed.Fields[i].Name, err)
		}
	}
	return parsed.Fields, nil
}

// isEqual ignores the fields' metadata.
func (f field) isEqual(other field) bool {
	return f.Name == other.Name && bytes.Equal(f.Type, other.Type) && f.IsNullable == other.IsNullable
}

func hasLocalTimestamp(fields []field) bool {
	return slices.ContainsFunc(fields, func(f field) bool { return bytes.Contains(f.Type, []byte(localTimestampName)) })
}
