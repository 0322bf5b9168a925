package parquet

import (
	"github.com/golang/snappy"
	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	codecs "github.com/parquet-go/parquet-go/compress"

	"github.com/millrace/millrace/compress"
)

// A customCodec is one of the library's codecs with another encoder. The library's
// Snappy has only a slower level, and its zstd levels differ from package compress's.
type customCodec struct {
	codecs.Codec
	encode func(dst, page []byte) []byte
}

func (c customCodec) Encode(dst, page []byte) ([]byte, error) { return c.encode(dst, page), nil }

// getCodec returns the format's codec. fastSnappy is the encoder of the default level.
func (f Format) getCodec(fastSnappy *snappyEncoder) codecs.Codec {
	switch {
	case f.Compression == Uncompressed:
		return &parquet.Uncompressed
	case f.Compression == Zstd:
		return customCodec{Codec: &parquet.Zstd, encode: func(dst, page []byte) []byte {
			return compress.Append(dst[:0], page, compress.Zstd, compress.WithLevel(f.Level))
		}}
	case f.Level == compress.Best:
		return customCodec{Codec: &parquet.Snappy, encode: s2.EncodeSnappyBest}
	case f.Level == compress.Better:
		return &parquet.Snappy
	}
	return customCodec{Codec: &parquet.Snappy, encode: fastSnappy.encodePage}
}

// A snappyEncoder selects one of two encoders for each column chunk. That of s2 is
// up to twice as fast on long text, but its output is a third larger if the text
// has many short repetitions. On other data the reference encoder is no slower.
type snappyEncoder struct {
	// needsComparison makes the next page decide usesS2.
	needsComparison, usesS2 bool
}

// beginColumn compares the encoders only if there are enough pages to repay that.
func (e *snappyEncoder) beginColumn(c *column, hasDictionary bool) {
	isLongText := c.physical == byteArrayType && !hasDictionary && len(c.values.data) >= 8*targetPageSize
	*e = snappyEncoder{needsComparison: isLongText && !c.isOversized()}
}

func (e *snappyEncoder) encodePage(dst, page []byte) []byte {
	if e.usesS2 {
		return s2.EncodeSnappy(dst, page)
	}
	if !e.needsComparison {
		return snappy.Encode(dst[:cap(dst)], page)
	}
	dst = s2.EncodeSnappy(dst, page)
	s2Size := len(dst)
	dst = snappy.Encode(dst[:cap(dst)], page)
	*e = snappyEncoder{usesS2: s2Size <= len(dst)+len(dst)/14}
	return dst
}

// isIncompressible reports whether codec shrinks a sample of c, which is oversized, by less than an eighth.
func isIncompressible(c *column, codec codecs.Codec) bool {
	const sampleSize = 1 << 20
	data := c.values.data
	if len(c.borrowedValue) > len(data) {
		data = c.borrowedValue
	}
	compressed, err := codec.Encode(nil, data[len(data)/2:][:sampleSize])
	return err == nil && len(compressed) > sampleSize-sampleSize/8
}
