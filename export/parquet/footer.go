package parquet

import (
	"encoding/binary"
	"reflect"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/millrace/millrace/pool"
)

const createdBy = "millrace"

// fileMetadata is format.FileMetaData with row groups that are generated one at a
// time. All at once, those of a wide table would take more memory than its rows.
type fileMetadata struct {
	Version      int32                              `thrift:"1,required"`
	Schema       thrift.Slice[format.SchemaElement] `thrift:"2,required"`
	RowCount     int64                              `thrift:"3,required"`
	RowGroups    rowGroupList                       `thrift:"4,required"`
	CreatedBy    string                             `thrift:"6,optional"`
	ColumnOrders thrift.Slice[format.ColumnOrder]   `thrift:"7,optional"`
}

// writeFooter writes the column indexes, the offset indexes, the metadata, its length and magic.
func (f *file) writeFooter() error {
	tail := pool.Get(0)
	defer tail.Release()
	encoder := thrift.NewEncoder(new(thrift.CompactProtocol).NewWriter(tail))
	schema := f.encoding.getSchema()
	builder := &metadataBuilder{
		file: f, schema: schema, isUnbounded: f.findUnboundedColumns(), columnIndexOffset: f.size,
	}
	metadata := fileMetadata{
		Version:      2,
		Schema:       schema.elements,
		RowGroups:    rowGroupList{builder: builder},
		CreatedBy:    createdBy,
		ColumnOrders: schema.orders,
	}
	for _, group := range f.rowGroups {
		metadata.RowCount += group.rowCount
		for i := range group.columns {
			_, _ = tail.Write(group.columns[i].columnIndex)
		}
	}

	builder.offsetIndexOffset = f.size + int64(tail.Len())
	builder.offsetIndexSizes = make([]int32, 0, len(f.rowGroups)*len(schema.leaves))
	var index format.OffsetIndex
	for _, group := range f.rowGroups {
		for i := range group.columns {
			index.PageLocations = append(index.PageLocations[:0], group.columns[i].pages...)
			for j := range index.PageLocations {
				index.PageLocations[j].Offset += group.offset + group.columns[i].offset
			}
			start := tail.Len()
			if err := encoder.Encode(&index); err != nil {
				return err
			}
			builder.offsetIndexSizes = append(builder.offsetIndexSizes, int32(tail.Len()-start))
		}
	}

	start := tail.Len()
	if err := encoder.Encode(&metadata); err != nil {
		return err
	}
	_, _ = tail.Write(binary.LittleEndian.AppendUint32(tail.AvailableBuffer(), uint32(tail.Len()-start)))
	_, _ = tail.WriteString(magic)
	return f.writeBytes(tail.Bytes())
}

// findUnboundedColumns returns, for each column, whether the footer omits its minimum and maximum.
//
// Bounds exclude NaN, so a reader that sorts NaN above all numbers would skip
// matching rows. Long bounds would inflate the footer. A column has bounds in every
// row group or in none, because DataFusion uses those present as the whole file's.
func (f *file) findUnboundedColumns() []bool {
	isUnbounded := make([]bool, len(f.encoding.fields))
	for _, group := range f.rowGroups {
		for i := range group.columns {
			isUnbounded[i] = isUnbounded[i] || group.columns[i].isUnbounded
		}
	}
	return isUnbounded
}

// A metadataBuilder generates the metadata of a file's row groups, in order.
type metadataBuilder struct {
	file        *file
	schema      *fileSchema
	isUnbounded []bool
	// These locate the indexes of the next column chunk.
	columnIndexOffset, offsetIndexOffset int64
	offsetIndexSizes                     []int32
}

var (
	plainEncodings      = []format.Encoding{format.Plain, format.RLE}
	dictionaryEncodings = []format.Encoding{format.Plain, format.RLE, format.RLEDictionary}
)

// fillRowGroup overwrites result, which has an element for each column.
func (b *metadataBuilder) fillRowGroup(result *format.RowGroup, index int) {
	group := &b.file.rowGroups[index]
	*result = format.RowGroup{
		Columns: result.Columns, NumRows: group.rowCount, FileOffset: group.offset, Ordinal: int16(index),
	}
	for i := range group.columns {
		b.fillColumnChunk(&result.Columns[i], group, i)
		result.TotalByteSize += group.columns[i].uncompressedSize
		result.TotalCompressedSize += group.columns[i].compressedSize
	}
}

func (b *metadataBuilder) fillColumnChunk(result *format.ColumnChunk, group *rowGroup, index int) {
	c, metadata := &group.columns[index], &result.MetaData
	offset := group.offset + c.offset
	*metadata = format.ColumnMetaData{
		Type:                  b.schema.leaves[index].physical,
		Encoding:              plainEncodings,
		PathInSchema:          b.schema.leaves[index].path,
		Codec:                 c.codec,
		NumValues:             c.levelCount,
		TotalUncompressedSize: c.uncompressedSize,
		TotalCompressedSize:   c.compressedSize,
		DataPageOffset:        offset + c.pages[0].Offset,
		Statistics:            format.Statistics{NullCount: c.nullLevelCount},
		EncodingStats:         metadata.EncodingStats[:0],
	}
	dataPages := format.PageEncodingStats{PageType: format.DataPage, Encoding: format.Plain, Count: int32(len(c.pages))}
	if c.hasDictionary {
		metadata.Encoding, metadata.DictionaryPageOffset = dictionaryEncodings, offset
		dictionaryPage := format.PageEncodingStats{PageType: format.DictionaryPage, Encoding: format.Plain, Count: 1}
		metadata.EncodingStats = append(metadata.EncodingStats, dictionaryPage)
		dataPages.Encoding = format.RLEDictionary
	}
	// With EncodingStats, a reader knows whether it can filter by the dictionary alone.
	metadata.EncodingStats = append(metadata.EncodingStats, dataPages)
	if statistics := &metadata.Statistics; c.minimum != nil && !b.isUnbounded[index] {
		statistics.MinValue, statistics.MaxValue = c.minimum, c.maximum
		statistics.IsMinValueExact, statistics.IsMaxValueExact = thrift.New(true), thrift.New(true)
	}

	result.ColumnIndexOffset, result.ColumnIndexLength = 0, int32(len(c.columnIndex))
	if c.columnIndex != nil {
		result.ColumnIndexOffset = b.columnIndexOffset
		b.columnIndexOffset += int64(len(c.columnIndex))
	}
	result.OffsetIndexOffset, result.OffsetIndexLength = b.offsetIndexOffset, b.offsetIndexSizes[0]
	b.offsetIndexOffset += int64(b.offsetIndexSizes[0])
	b.offsetIndexSizes = b.offsetIndexSizes[1:]
}

// A rowGroupList is a thrift.Value that is only encoded.
type rowGroupList struct{ builder *metadataBuilder }

func (rowGroupList) Type() thrift.Type         { return thrift.LIST }
func (rowGroupList) NullFunc() thrift.NullFunc { return func(reflect.Value) bool { return false } }

func (rowGroupList) DecodeFunc(thrift.DecodeFuncCache) thrift.DecodeFunc { return nil }

func (rowGroupList) EncodeFunc(cache thrift.EncodeFuncCache) thrift.EncodeFunc {
	encodeRowGroup := thrift.EncodeFuncFor[format.RowGroup](cache)
	return func(w thrift.Writer, value reflect.Value, flags thrift.Flags) error {
		list, _ := reflect.TypeAssert[rowGroupList](value)
		groupCount := len(list.builder.file.rowGroups)
		err := w.WriteList(thrift.List{Size: int32(groupCount), Type: thrift.STRUCT})
		group := &format.RowGroup{Columns: make([]format.ColumnChunk, len(list.builder.schema.leaves))}
		for i := 0; i < groupCount && err == nil; i++ {
			list.builder.fillRowGroup(group, i)
			err = encodeRowGroup(w, reflect.ValueOf(group).Elem(), flags)
		}
		return err
	}
}
