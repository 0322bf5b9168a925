package compress

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/klauspost/compress/flate"

	"github.com/millrace/millrace/pool"
)

// A chunk is a multiple of the encoder's 65,535-byte block. Each starts with an
// empty dictionary: a chunk is so much longer than deflate's 32 KiB window that
// priming the encoder with the previous one costs more time than the saved bytes
// justify.
const deflateChunkSize = 4 * 65535

// gzipHeader has no file name, timestamp or OS, so that output is reproducible.
const gzipHeader = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"

func appendGzipTrailer(dst []byte, crc, size uint32) []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, crc), size)
}

func appendGzip(dst, src []byte, level Level) []byte {
	dst = appendDeflate(append(dst, gzipHeader...), src, level)
	return appendGzipTrailer(dst, crc32.ChecksumIEEE(src), uint32(len(src)))
}

func appendDeflate(dst, src []byte, level Level) []byte {
	d := acquireDeflater(level)
	if len(src) > 20 && len(src) < 128 {
		// The library searches an input this short for matches only on a flush.
		dst, src = d.append(dst, src, false), nil
	}
	dst = d.append(dst, src, true)
	d.release()
	return dst
}

// The library's level 1 is no faster than its level 2, only larger.
var flateLevels = [levelCount]int{2, 5, 7, 9}

var deflaters [levelCount]pool.Pool[deflater]

type deflater struct {
	level   Level
	encoder *flate.Writer
	out     sliceWriter
}

func acquireDeflater(level Level) *deflater {
	d := deflaters[level-Fastest].Get()
	if d.encoder == nil {
		d.level = level
		d.encoder = mustSucceed(flate.NewWriter(nil, flateLevels[level-Fastest]))
	}
	d.encoder.Reset(&d.out)
	return d
}

func (d *deflater) release() { deflaters[d.level-Fastest].Put(d) }

// append compresses src and appends it to dst. Unless last is set, it ends on a byte
// boundary, so that the output of any other deflater may follow.
func (d *deflater) append(dst, src []byte, last bool) []byte {
	d.out.bytes = dst
	// The encoder fails only if its destination does.
	_, _ = d.encoder.Write(src)
	if last {
		_ = d.encoder.Close()
	} else {
		_ = d.encoder.Flush()
	}
	dst, d.out.bytes = d.out.bytes, nil
	return dst
}

// mustSucceed unwraps a constructor that fails only on invalid options, which are
// constants here.
func mustSucceed[T any](v T, err error) T {
	if err != nil {
		panic("compress: " + err.Error())
	}
	return v
}
