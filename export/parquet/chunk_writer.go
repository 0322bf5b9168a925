package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go"
	codecs "github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/format"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/pool"
)

// A columnChunk is what the footer needs of the library's metadata. A file keeps
// one for each column of each row group, in a quarter of that metadata's memory.
type columnChunk struct {
	// offset is that of the first page, within the row group. Those in pages are relative to it.
	offset                           int64
	compressedSize, uncompressedSize int64
	// levelCount and nullLevelCount count the elements of lists too.
	levelCount, nullLevelCount, nullRowCount int64
	codec                                    format.CompressionCodec
	hasDictionary                            bool
	// isUnbounded is set for a NaN, or a bound that is longer than maxBoundSize.
	isUnbounded bool
	// minimum and maximum are in the plain encoding. They are nil if there are no values.
	minimum, maximum []byte
	// columnIndex is serialized. It is nil if there is a NaN, or if hasMaximalPrefix is true.
	columnIndex []byte
	pages       []format.PageLocation
}

// A chunkWriter has the library's writers for one codec. They depend on no
// table, so reusing them makes a small table or file cheap.
type chunkWriter struct {
	writers [columnEncodingCount][physicalTypeCount]*columnWriter
	codec   codecs.Codec
	snappy  snappyEncoder
	output  chunkOutput
	sampler valueSampler
}

type columnEncoding uint8

const (
	plainEncoding columnEncoding = iota
	dictionaryEncoding
	// uncompressedEncoding is the plain one without the codec, which saves a copy of an oversized row.
	uncompressedEncoding
	columnEncodingCount
)

// chunkWriterPools is indexed by Format.Compression and Format.Level.
var chunkWriterPools [Uncompressed + 1][compress.Best + 1]sync.Pool

// writeColumns appends the columns' pages to encoded, and sets their metadata.
func writeColumns(encoded *chunk, columns []column, options Format) error {
	writerPool := &chunkWriterPools[options.Compression][options.Level]
	w, ok := writerPool.Get().(*chunkWriter)
	if !ok {
		w = new(chunkWriter)
		w.codec = options.getCodec(&w.snappy)
	}
	w.output.chunk, w.output.indexPages = encoded.Buffer, pool.Get(0)
	var err error
	for i := 0; i < len(columns) && err == nil; i++ {
		encoded.columns[i], err = w.writeColumn(&columns[i])
	}
	w.output.indexPages.Release()
	w.output = chunkOutput{tail: w.output.tail}
	if err == nil {
		writerPool.Put(w)
	}
	return err
}

func (w *chunkWriter) getColumnWriter(physical physicalType, encoding columnEncoding) (*columnWriter, error) {
	writers, codec := &w.writers[encoding], w.codec
	if encoding == uncompressedEncoding {
		codec = &parquet.Uncompressed
	}
	var err error
	if writers[physical] == nil {
		writers[physical], err = newColumnWriter(physical, encoding == dictionaryEncoding, codec, &w.output)
	}
	return writers[physical], err
}

// writeFile writes c as a single-column file, and returns the writer that has its metadata.
func (w *chunkWriter) writeFile(c *column, plan dictionaryPlan) (*columnWriter, error) {
	hasDictionary := plan != dictionaryPlan{}
	w.snappy.beginColumn(c, hasDictionary)
	encoding := plainEncoding
	if hasDictionary {
		encoding = dictionaryEncoding
	} else if c.isOversized() && isIncompressible(c, w.codec) {
		encoding = uncompressedEncoding
	}
	writer, err := w.getColumnWriter(c.physical, encoding)
	if err != nil {
		return nil, err
	}
	w.output.beginFile(hasDictionary)
	writer.file.Reset(&w.output)
	err = writer.writePages(c, plan)
	if errors.Is(err, errDictionaryTooLarge) {
		return w.writeFile(c, dictionaryPlan{})
	}
	if err == nil {
		err = writer.file.Flush()
	}
	if err != nil {
		return nil, err
	}
	w.output.isAfterPages = true
	return writer, writer.file.Close()
}

func (w *chunkWriter) writeColumn(c *column) (columnChunk, error) {
	result := columnChunk{offset: int64(w.output.chunk.Len())}
	hasNaN := c.hasNaN()
	var plan dictionaryPlan
	if !hasNaN {
		plan = w.sampler.planDictionary(c)
	}
	writer, err := w.writeFile(c, plan)
	if err != nil {
		return result, err
	}

	view := writer.file.File()
	source := &view.Metadata().RowGroups[0].Columns[0]
	metadata, statistics := &source.MetaData, &source.MetaData.Statistics
	if size := int64(w.output.chunk.Len()) - result.offset; size != metadata.TotalCompressedSize {
		return result, fmt.Errorf("parquet-go wrote %d bytes of pages, expected %d", size, metadata.TotalCompressedSize)
	}
	result.compressedSize, result.uncompressedSize = metadata.TotalCompressedSize, metadata.TotalUncompressedSize
	result.levelCount, result.nullLevelCount = metadata.NumValues, statistics.NullCount
	result.nullRowCount = int64(bytes.Count(c.definitionLevels.data, []byte{nullLevel}))
	result.codec, result.hasDictionary = metadata.Codec, w.output.hasDictionary
	result.isUnbounded = hasNaN || max(len(statistics.MinValue), len(statistics.MaxValue)) > maxBoundSize
	if !result.isUnbounded {
		result.minimum, result.maximum = slices.Clone(statistics.MinValue), slices.Clone(statistics.MaxValue)
	}
	// The page bounds exclude NaN too, and cannot describe a page of only NaNs.
	if !hasNaN && !hasMaximalPrefix(statistics.MaxValue) && source.ColumnIndexLength > 0 {
		start := source.ColumnIndexOffset - int64(len(magic)) - result.compressedSize
		result.columnIndex = slices.Clone(w.output.tail[start:][:source.ColumnIndexLength])
	}
	result.pages = slices.Clone(view.OffsetIndexes()[0].PageLocations)
	for i := range result.pages {
		result.pages[i].Offset -= int64(len(magic))
	}
	return result, nil
}
