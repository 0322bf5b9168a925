package parquet

import (
	"encoding/binary"

	"github.com/parquet-go/parquet-go"
	encodings "github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/rle"
)

// The library's column writers accept a nullable column only as parquet.Values,
// which costs more than all the rest of an export. The types in this file implement
// the library's interfaces Type, Dictionary, ColumnBuffer and Page to pass it
// whole pages instead. The writer's column is declared as required, and the page
// supplies its own levels.

// A page is a range of a column's rows.
type page struct {
	// Page has the values that are not NULL, or their dictionary indexes.
	parquet.Page
	valueType                          levelsType
	repetitionLevels, definitionLevels []byte
	rowCount                           int
	minimum, maximum                   parquet.Value
}

func (p *page) NumRows() int64   { return int64(p.rowCount) }
func (p *page) NumValues() int64 { return int64(len(p.definitionLevels)) }
func (p *page) NumNulls() int64  { return p.NumValues() - p.Page.NumValues() }

func (p *page) Bounds() (minimum, maximum parquet.Value, ok bool) {
	return p.minimum, p.maximum, p.Page.NumValues() > 0
}

func (p *page) Type() parquet.Type {
	p.valueType = levelsType{Type: p.Page.Type(), page: p}
	return &p.valueType
}

// A levelsType encodes the body of a version 1 data page: the levels, then the values.
type levelsType struct {
	parquet.Type
	page *page
}

// levelEncodings is indexed by bit width.
var levelEncodings = [...]rle.Encoding{1: {BitWidth: 1}, 2: {BitWidth: 2}}

func (t *levelsType) Encode(dst []byte, values encodings.Values, encoding encodings.Encoding) ([]byte, error) {
	p := t.page
	dst = dst[:0]
	// With enough capacity the library encodes in place. Unlike slices.Grow, make does
	// not touch a large allocation, so the unused capacity takes no physical memory.
	if size := 64 + len(p.repetitionLevels) + len(p.definitionLevels) + getPlainSize(&values); cap(dst) < size {
		dst = make([]byte, 0, size+size/8)
	}
	var err error
	definitionWidth := 1
	if p.repetitionLevels != nil {
		definitionWidth = 2
		dst, err = appendLevels(dst, p.repetitionLevels, 1)
	}
	if err == nil {
		dst, err = appendLevels(dst, p.definitionLevels, definitionWidth)
	}
	if err != nil {
		return dst, err
	}
	encoded, err := t.Type.Encode(dst[len(dst):], values, encoding)
	return appendEncoded(dst, encoded), err
}

func getPlainSize(values *encodings.Values) int {
	data, offsets := values.Data()
	if len(offsets) == 0 {
		return len(data)
	}
	return int(offsets[len(offsets)-1]-offsets[0]) + 4*len(offsets)
}

// appendLevels appends the length of the encoded levels, and those.
func appendLevels(dst, levels []byte, bitWidth int) ([]byte, error) {
	lengthIndex := len(dst)
	dst = append(dst, 0, 0, 0, 0)
	encoded, err := levelEncodings[bitWidth].EncodeLevels(dst[len(dst):], levels)
	binary.LittleEndian.PutUint32(dst[lengthIndex:], uint32(len(encoded)))
	return appendEncoded(dst, encoded), err
}

// appendEncoded appends encoded, which may already be in the spare capacity of dst.
func appendEncoded(dst, encoded []byte) []byte {
	if len(encoded) > 0 && cap(dst) > len(dst) && &dst[:len(dst)+1][len(dst)] == &encoded[0] {
		return dst[:len(dst)+len(encoded)]
	}
	return append(dst, encoded...)
}

// A pageInput connects a library writer to the pages that it is given.
type pageInput struct {
	// page has no rows unless it is waiting to be flushed.
	page page
	// dictionary is the writer's, or nil.
	dictionary parquet.Dictionary
}

// An inputType is the type of the writer's column.
type inputType struct {
	parquet.Type
	input *pageInput
}

func (t inputType) NewColumnBuffer(columnIndex, _ int) parquet.ColumnBuffer {
	return inputBuffer{ColumnBuffer: t.Type.NewColumnBuffer(columnIndex, 0), input: t.input}
}

func (t inputType) NewDictionary(columnIndex, valueCount int, data encodings.Values) parquet.Dictionary {
	t.input.dictionary = t.Type.NewDictionary(columnIndex, valueCount, data)
	return inputDictionary{Dictionary: t.input.dictionary, input: t.input}
}

type inputDictionary struct {
	parquet.Dictionary
	input *pageInput
}

func (d inputDictionary) Type() parquet.Type {
	return inputType{Type: d.Dictionary.Type(), input: d.input}
}

// An inputBuffer is a column buffer whose content is the waiting page.
type inputBuffer struct {
	parquet.ColumnBuffer
	input *pageInput
}

func (b inputBuffer) Len() int           { return b.input.page.rowCount }
func (b inputBuffer) Page() parquet.Page { return &b.input.page }
func (b inputBuffer) Reset()             { b.input.page = page{} }

// WriteValues is called once, with no values, to make the writer create its buffer.
func (inputBuffer) WriteValues([]parquet.Value) (int, error) { return 0, nil }
