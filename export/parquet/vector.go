package parquet

import (
	"encoding/binary"

	"github.com/millrace/millrace/pool"
)

// A vector is a byte slice that grows in pooled memory. Numbers are in the
// machine's byte order, as the library expects.
type vector struct {
	data []byte
	// buffer backs data. It is nil while data is a slice of the encoder's arena.
	buffer *pool.Buffer
}

// reserveCapacity guarantees capacity for n more bytes.
func (v *vector) reserveCapacity(n int) {
	if cap(v.data)-len(v.data) < n {
		v.growCapacity(n)
	}
}

func (v *vector) growCapacity(n int) {
	buffer := pool.Get(max(len(v.data)+n, 2*len(v.data)))
	v.data = append(buffer.AvailableBuffer(), v.data...)
	v.buffer.Release()
	v.buffer = buffer
}

func (v *vector) releaseMemory() {
	v.buffer.Release()
	*v = vector{}
}

// extendBy appends n uninitialized bytes and returns them.
func (v *vector) extendBy(n int) []byte {
	v.reserveCapacity(n)
	v.data = v.data[:len(v.data)+n]
	return v.data[len(v.data)-n:]
}

func (v *vector) appendByte(value byte) {
	v.reserveCapacity(1)
	v.data = append(v.data, value)
}

func (v *vector) appendUint32(value uint32) { binary.NativeEndian.PutUint32(v.extendBy(4), value) }
func (v *vector) appendUint64(value uint64) { binary.NativeEndian.PutUint64(v.extendBy(8), value) }
