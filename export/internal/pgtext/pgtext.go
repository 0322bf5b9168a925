// Package pgtext formats cells as PostgreSQL does in its default styles, without
// quoting, and formats dates and timestamps by strftime patterns.
package pgtext

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"

	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/internal/textenc"
)

// A Formatter appends the text of a cell that is not NULL. It may overwrite the spare
// capacity of dst. One that rejects some values returns nil for them.
type Formatter func(dst, cell []byte) []byte

// GetFormatter returns the formatter for a type, which is safe for concurrent use and
// accepts every value. Bytes are written as \x and hexadecimal digits.
func GetFormatter(t record.Type) Formatter {
	if t.TextEncoded {
		return AppendVerbatim
	}
	return getKindFormatter(t.Kind)
}

// IsVerbatim reports whether a cell of the type is its own text.
func IsVerbatim(t record.Type) bool {
	return t.TextEncoded || t.Kind.GetWidth() == 0 && t.Kind != record.Bytes && t.Kind != record.Dynamic
}

// getKindFormatter returns the formatter for a binary layout. For a fixed-width kind,
// a cell of another length is text, and is copied.
func getKindFormatter(k record.Kind) Formatter {
	switch k {
	case record.Bytes:
		return appendBytea
	case record.Int16, record.Int32, record.Int64:
		return appendInteger
	case record.Uint64:
		return appendUnsigned
	case record.Float32, record.Float64:
		return appendFloat
	case record.Date:
		return appendDate
	case record.Time:
		return appendTime
	case record.Timestamp:
		return appendPlainTimestamp
	case record.TimestampTZ:
		return appendUTCTimestamp
	case record.Interval:
		return appendInterval
	case record.UUID:
		return appendUUID
	case record.Dynamic:
		return appendDynamic
	}
	return AppendVerbatim
}

var (
	appendPlainTimestamp = NewTimestampFormatter(' ', "")
	appendUTCTimestamp   = NewTimestampFormatter(' ', "+00")
)

// AppendVerbatim appends cell unchanged.
func AppendVerbatim(dst, cell []byte) []byte {
	// Most cells are short and are part of a large buffer, so a fixed-size copy,
	// which is faster than a call of memmove, stays within capacity.
	if n := len(dst); len(cell) <= 16 && cap(cell) >= 16 && cap(dst)-n >= 16 {
		*(*[16]byte)(dst[n : n+16]) = [16]byte(cell[:16])
		return dst[:n+len(cell)]
	}
	return append(dst, cell...)
}

// AppendBase64 appends Bytes in the standard encoding, padded.
func AppendBase64(dst, cell []byte) []byte { return base64.StdEncoding.AppendEncode(dst, cell) }

func appendBytea(dst, cell []byte) []byte { return AppendHex(append(dst, `\x`...), cell) }

// AppendHex appends two lower-case digits for each byte.
func AppendHex(dst, cell []byte) []byte {
	dst = slices.Grow(dst, 2*len(cell))
	for ; len(cell) >= 8; cell = cell[8:] {
		dst = binary.LittleEndian.AppendUint64(dst, encodeHexWord(cell))
		dst = binary.LittleEndian.AppendUint64(dst, encodeHexWord(cell[4:]))
	}
	return hex.AppendEncode(dst, cell)
}

// encodeHexWord returns the eight digits of four bytes, the first in the lowest byte.
func encodeHexWord(b []byte) uint64 {
	x := uint64(binary.LittleEndian.Uint32(b))
	x = (x | x<<16) & 0x0000ffff0000ffff
	x = (x | x<<8) & 0x00ff00ff00ff00ff
	x = (x>>4 | x<<8) & 0x0f0f0f0f0f0f0f0f
	letters := (x + 0x0606060606060606) >> 4 & 0x0101010101010101
	return x + textenc.ASCIIZeros + letters*('a'-'0'-10)
}

func appendUUID(dst, cell []byte) []byte {
	if len(cell) != 16 {
		return append(dst, cell...)
	}
	dst, out := reserveScratch(dst)
	order := binary.LittleEndian
	second, third := encodeHexWord(cell[4:]), encodeHexWord(cell[8:])
	order.PutUint64(out[0:], encodeHexWord(cell))
	order.PutUint32(out[9:], uint32(second))
	order.PutUint32(out[14:], uint32(second>>32))
	order.PutUint32(out[19:], uint32(third))
	order.PutUint32(out[24:], uint32(third>>32))
	order.PutUint64(out[28:], encodeHexWord(cell[12:]))
	out[8], out[13], out[18], out[23] = '-', '-', '-', '-'
	return dst[:len(dst)+36]
}

func appendInteger(dst, cell []byte) []byte {
	switch len(cell) {
	case 8:
		return textenc.AppendInt(dst, int64(binary.BigEndian.Uint64(cell)))
	case 4:
		return textenc.AppendInt(dst, int64(int32(binary.BigEndian.Uint32(cell))))
	case 2:
		return textenc.AppendInt(dst, int64(int16(binary.BigEndian.Uint16(cell))))
	}
	return append(dst, cell...)
}

func appendUnsigned(dst, cell []byte) []byte {
	if len(cell) != 8 {
		return append(dst, cell...)
	}
	return textenc.AppendUint(dst, binary.BigEndian.Uint64(cell))
}

func appendFloat(dst, cell []byte) []byte {
	switch len(cell) {
	case 8:
		return AppendFloat64(dst, math.Float64frombits(binary.BigEndian.Uint64(cell)))
	case 4:
		return AppendFloat32(dst, math.Float32frombits(binary.BigEndian.Uint32(cell)))
	}
	return append(dst, cell...)
}

// A scratch is spare capacity after the end of dst, in which a value is assembled
// with word-sized stores and no bounds checks.
type scratch = [40]byte

func reserveScratch(dst []byte) ([]byte, *scratch) {
	if cap(dst)-len(dst) < len(scratch{}) {
		dst = append(dst, make([]byte, len(scratch{}))...)[:len(dst)]
	}
	return dst, (*scratch)(dst[len(dst):cap(dst)])
}
