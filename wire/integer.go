package wire

import (
	"encoding/binary"
	"fmt"
	"math/bits"
)

// An Order is the byte order of a [Builder], [Parser] or [Framing]. Unlike an
// [encoding/binary.ByteOrder], it needs no dynamic dispatch.
type Order bool

// The two byte orders.
const (
	BigEndian    Order = false
	LittleEndian Order = true
)

func (o Order) putUint16(dst []byte, v uint16) {
	if o == BigEndian {
		v = bits.ReverseBytes16(v)
	}
	binary.LittleEndian.PutUint16(dst, v)
}

func (o Order) putUint24(dst []byte, v uint32) {
	if o == BigEndian {
		v = bits.ReverseBytes32(v) >> 8
	}
	dst[2], dst[1], dst[0] = byte(v>>16), byte(v>>8), byte(v)
}

func (o Order) putUint32(dst []byte, v uint32) {
	if o == BigEndian {
		v = bits.ReverseBytes32(v)
	}
	binary.LittleEndian.PutUint32(dst, v)
}

func (o Order) putUint64(dst []byte, v uint64) {
	if o == BigEndian {
		v = bits.ReverseBytes64(v)
	}
	binary.LittleEndian.PutUint64(dst, v)
}

const (
	maxUint24 = 1<<24 - 1
	maxInt24  = 1<<23 - 1
	minInt24  = -1 << 23
)

func checkUint24(v uint32) error {
	if v > maxUint24 {
		return fmt.Errorf("%w: %d does not fit in 24 bits", ErrOverflow, v)
	}
	return nil
}

func checkInt24(v int32) error {
	if v < minInt24 || v > maxInt24 {
		return fmt.Errorf("%w: %d does not fit in 24 bits", ErrOverflow, v)
	}
	return nil
}

func checkUvarintRange(v, limit uint64) error {
	if v > limit {
		return fmt.Errorf("%w: varint %d exceeds the limit %d", ErrOverflow, v, limit)
	}
	return nil
}

func checkVarintRange(v, limit int64) error {
	if v < -limit-1 || v > limit {
		return fmt.Errorf("%w: varint %d is outside the range %d to %d", ErrOverflow, v, -limit-1, limit)
	}
	return nil
}

func getUvarintSize(v uint64) uint64 { return uint64(bits.Len64(v|1)+6) / 7 }

func encodeZigzag(v int64) uint64 { return uint64(v<<1) ^ uint64(v>>63) }
func decodeZigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }
