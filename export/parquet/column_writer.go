package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	codecs "github.com/parquet-go/parquet-go/compress"
	encodings "github.com/parquet-go/parquet-go/encoding"
)

// targetPageSize is the approximate size of a page's values and levels before they are encoded.
const targetPageSize = 128 << 10

// A columnWriter writes column chunks of one physical type and encoding, each as
// a file with a single column.
type columnWriter struct {
	// file is given pages, never rows of a Go type.
	file        *parquet.GenericWriter[any]
	input       pageInput
	libraryType parquet.Type

	// These are used only with a dictionary.
	boxedValues       []parquet.Value
	indexes, distinct []int32
	isSeen            []bool
}

func newColumnWriter(
	physical physicalType, hasDictionary bool, codec codecs.Codec, output *chunkOutput,
) (*columnWriter, error) {
	w := &columnWriter{libraryType: physical.getLibraryType()}
	var encoding encodings.Encoding = &parquet.Plain
	if hasDictionary {
		encoding, w.boxedValues = &parquet.RLEDictionary, make([]parquet.Value, 512)
	}
	leaf := parquet.Encoded(parquet.Leaf(inputType{Type: w.libraryType, input: &w.input}), encoding)
	w.file = parquet.NewGenericWriter[any](output,
		parquet.NewSchema("", parquet.Group{"c": leaf}),
		parquet.Compression(codec),
		parquet.DataPageVersion(1),        // which every reader supports
		parquet.DataPageStatistics(false), // readers use the page index
		parquet.ColumnPageBuffers(&output.pages),
		parquet.WriteBufferSize(0),
		&parquet.WriterConfig{CreatedBy: createdBy},
	)
	_, err := w.file.ColumnWriters()[0].WriteRowValues(nil)
	return w, err
}

var errDictionaryTooLarge = errors.New("the dictionary is larger than its plan allows")

// writePages passes all of c to the library, in pages of equal level counts that
// end with a row. It stops with errDictionaryTooLarge if the values refute plan.
func (w *columnWriter) writePages(c *column, plan dictionaryPlan) error {
	levels := c.definitionLevels.data
	if c.borrowedValue != nil {
		levels = levels[:len(levels)-1]
	}
	pageCount := 1 + (len(levels)+len(c.values.data)+len(c.offsets.data))/targetPageSize
	levelsPerPage := (len(levels) + pageCount - 1) / pageCount
	for start, firstValue := 0, 0; start < len(levels); {
		end := min(start+levelsPerPage, len(levels))
		p := page{rowCount: end - start}
		if c.isList() {
			repetitionLevels := c.repetitionLevels.data
			if distance := bytes.IndexByte(repetitionLevels[end:], 0); distance >= 0 {
				end += distance
			} else {
				end = len(levels)
			}
			p.repetitionLevels = repetitionLevels[start:end]
			p.rowCount = bytes.Count(p.repetitionLevels, []byte{0})
		}
		p.definitionLevels = levels[start:end]
		valueCount := bytes.Count(p.definitionLevels, []byte{c.getMaxDefinitionLevel()})
		values := c.sliceValues(w.libraryType, firstValue, firstValue+valueCount)
		if err := w.writePage(p, c.physical, values, valueCount); err != nil {
			return err
		}
		start, firstValue = end, firstValue+valueCount
		if dictionary := w.input.dictionary; dictionary != nil && plan.isRefuted(dictionary.Len(), firstValue) {
			return errDictionaryTooLarge
		}
	}
	if c.borrowedValue == nil {
		return nil
	}
	values := encodings.ByteArrayValues(c.borrowedValue, []uint32{0, uint32(len(c.borrowedValue))})
	return w.writePage(page{rowCount: 1, definitionLevels: []byte{valueLevel}}, c.physical, values, 1)
}

// writePage completes p, which has only its levels and row count, and writes it.
func (w *columnWriter) writePage(p page, physical physicalType, values encodings.Values, valueCount int) error {
	plain := w.libraryType.NewPage(0, valueCount, values)
	p.Page = plain
	dictionary := w.input.dictionary
	if dictionary != nil {
		w.indexes = slices.Grow(w.indexes[:0], valueCount)[:valueCount]
		if physical == byteArrayType {
			w.insertByteArrays(values.ByteArray())
		} else if err := w.insertValues(plain); err != nil {
			return err
		}
		p.Page = dictionary.Type().NewPage(0, valueCount, encodings.Int32Values(w.indexes))
	}
	switch {
	case valueCount == 0:
	case physical.getWidth() == 16:
		data, _ := values.Data()
		p.minimum, p.maximum = findInt128Bounds(data, physical == int128Type)
	case physical == byteArrayType && dictionary != nil:
		p.minimum, p.maximum = dictionary.Bounds(w.getDistinctIndexes())
	default:
		p.minimum, p.maximum, _ = plain.Bounds()
	}
	p.minimum, p.maximum = truncateBound(p.minimum), truncateBound(p.maximum)
	w.input.page = p
	return w.file.ColumnWriters()[0].Flush()
}

// insertValues adds the values of a plain page to the dictionary, and sets w.indexes.
func (w *columnWriter) insertValues(plain parquet.Page) error {
	defer clear(w.boxedValues[:min(len(w.indexes), len(w.boxedValues))]) // they point into the column
	reader := plain.Values()
	for indexes := w.indexes; len(indexes) > 0; {
		n, err := reader.ReadValues(w.boxedValues)
		if err != nil && (n == 0 || !errors.Is(err, io.EOF)) {
			return err
		}
		w.input.dictionary.Insert(indexes[:n], w.boxedValues[:n])
		indexes = indexes[n:]
	}
	return nil
}

// insertByteArrays is insertValues with a cache of the page's recent values, which
// is several times as fast as the dictionary's own hash table.
func (w *columnWriter) insertByteArrays(data []byte, offsets []uint32) {
	const hashBits = 10
	var cache [1 << hashBits]int32 // 1 plus the index, within the page, of a value with each hash
	for i := range w.indexes {
		value := data[offsets[i]:offsets[i+1]]
		entry := &cache[hashBytes(value)>>(64-hashBits)]
		if cached := *entry - 1; cached >= 0 && string(data[offsets[cached]:offsets[cached+1]]) == string(value) {
			w.indexes[i] = w.indexes[cached]
			continue
		}
		*entry, w.boxedValues[0] = int32(i+1), parquet.ByteArrayValue(value)
		w.input.dictionary.Insert(w.indexes[i:i+1], w.boxedValues[:1])
	}
	w.boxedValues[0] = parquet.Value{}
}

// hashBytes mixes the length and a few bytes of value into the high bits of the result.
func hashBytes(value []byte) uint64 {
	const multiplier = 0x9e3779b97f4a7c15
	hash, length := uint64(len(value)), len(value)
	if length >= 8 {
		hash = (hash+binary.LittleEndian.Uint64(value))*multiplier + binary.LittleEndian.Uint64(value[length-8:])
		hash = (hash^hash>>32)*multiplier + binary.LittleEndian.Uint64(value[length/2-4:])
		hash ^= hash >> 32
	} else if length > 0 {
		hash |= uint64(value[0])<<8 | uint64(value[length/2])<<16 | uint64(value[length-1])<<24
	}
	return hash * multiplier
}

// getDistinctIndexes returns w.indexes without duplicates, borrowed until the next call.
func (w *columnWriter) getDistinctIndexes() []int32 {
	w.isSeen = append(w.isSeen[:0], make([]bool, w.input.dictionary.Len())...)
	distinct, isSeen := w.distinct[:0], w.isSeen
	for _, index := range w.indexes {
		if !isSeen[index] {
			isSeen[index] = true
			distinct = append(distinct, index)
		}
	}
	w.distinct = distinct
	return distinct
}
