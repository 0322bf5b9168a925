package parquet

import (
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// A fileSchema is the metadata that all of a table's files share.
type fileSchema struct {
	elements []format.SchemaElement
	orders   []format.ColumnOrder
	leaves   []schemaLeaf
	// maxEmptyFooterSize is an upper bound on a footer without row groups, with its length and magic.
	maxEmptyFooterSize int64
}

type schemaLeaf struct {
	physical format.Type
	path     []string
}

// Upper bounds on serialized sizes, without names, bounds and column indexes. Each
// integer is counted with the longest encoding of a value below 2^48.
const (
	maxFileMetadataSize  = 80
	maxSchemaElementSize = 40
	maxRowGroupSize      = 48
	maxColumnChunkSize   = 160
	maxPageLocationSize  = 24
)

func newFileSchema(fields []field) *fileSchema {
	schema := &fileSchema{
		elements: make([]format.SchemaElement, 1, 1+len(fields)),
		orders:   make([]format.ColumnOrder, len(fields)),
		leaves:   make([]schemaLeaf, len(fields)),
	}
	schema.elements[0] = format.SchemaElement{Name: "schema", NumChildren: thrift.New(int32(len(fields)))}
	for i := range fields {
		f := &fields[i]
		path := []string{f.name}
		if f.isList() {
			path = append(path, "list", "element")
			list := newSchemaElement(path[0], parquet.List(f.node).Type())
			list.NumChildren.Set(1)
			repeated := format.SchemaElement{
				Name: path[1], RepetitionType: thrift.New(format.Repeated), NumChildren: list.NumChildren,
			}
			schema.elements = append(schema.elements, list, repeated)
		}
		valueType := f.node.Type()
		schema.elements = append(schema.elements, newSchemaElement(path[len(path)-1], valueType))
		schema.orders[i] = *valueType.ColumnOrder()
		schema.leaves[i] = schemaLeaf{physical: *valueType.PhysicalType(), path: path}
	}
	schema.maxEmptyFooterSize = maxFileMetadataSize
	for i := range schema.elements {
		schema.maxEmptyFooterSize += maxSchemaElementSize + int64(len(schema.elements[i].Name))
	}
	return schema
}

// newSchemaElement returns an optional element of the given type.
func newSchemaElement(name string, valueType parquet.Type) format.SchemaElement {
	element := format.SchemaElement{Name: name, RepetitionType: thrift.New(format.Optional)}
	if physical := valueType.PhysicalType(); physical != nil {
		element.Type.Set(*physical)
		if *physical == format.FixedLenByteArray {
			element.TypeLength.Set(int32(valueType.Length()))
		}
	}
	if converted := valueType.ConvertedType(); converted != nil {
		element.ConvertedType.Set(*converted)
	}
	if logical := valueType.LogicalType(); logical != nil {
		element.LogicalType = *logical
		if decimal, ok := logical.Value.(*format.DecimalType); ok {
			element.Precision.Set(decimal.Precision)
			element.Scale.Set(decimal.Scale)
		}
	}
	return element
}

// getMaxMetadataSize returns an upper bound on a row group's part of the page index and the footer.
func (s *fileSchema) getMaxMetadataSize(columns []columnChunk) int64 {
	size := int64(maxRowGroupSize)
	for i := range columns {
		c := &columns[i]
		variableSize := len(s.leaves[i].path[0]) + len(c.minimum) + len(c.maximum) + len(c.columnIndex)
		size += int64(maxColumnChunkSize + variableSize + maxPageLocationSize*len(c.pages))
	}
	return size
}
