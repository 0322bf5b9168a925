package wire

import (
	"encoding/binary"
	"io"
	"unsafe"

	"github.com/millrace/millrace/pool"
)

// Every case that a plan does not cover is delegated to encoding/binary: invalid
// types, short buffers and custom byte orders. The errors are therefore the same.
//
// For a single struct, each function call adds a tenth to the time, so Append and
// Decode handle that case inline and leave the rest to appendAny and decodeAny.

// Append appends the encoding of data to dst, as [binary.Append] does. Given a
// pointer or a slice, and enough capacity in dst, it allocates nothing.
func Append(dst []byte, order binary.ByteOrder, data any) ([]byte, error) {
	key, value := newPlanKey(order, data), getDataPointer(data)
	p := key.getSlot(0).Load()
	if p == nil || p.fastPathKey != key || value == nil {
		return appendAny(dst, order, data)
	}
	if p.tagged != nil {
		if size := p.tagged.template.appendValue(dst, value); size > 0 {
			return dst[:len(dst)+size], nil
		}
		return appendAny(dst, order, data)
	}
	if cap(dst)-len(dst) < p.wireSize || p.floats.hasSignallingField(value) {
		return appendAny(dst, order, data)
	}
	end := unsafe.Add(unsafe.Pointer(unsafe.SliceData(dst)), len(dst))
	if p.encoder.groupSize == 1 {
		p.encoder.shuffleGroup(end, value)
	} else {
		p.encoder.runMoves(end, value, 1)
	}
	return dst[:len(dst)+p.wireSize], nil
}

func appendAny(dst []byte, order binary.ByteOrder, data any) ([]byte, error) {
	if raw, ok := data.([]byte); ok {
		return append(dst, raw...), nil
	}
	p, first, count := inspectArgument(order, data)
	if p.tagged != nil {
		return p.tagged.appendElements(dst, first, count)
	}
	if count <= 0 || p.floats.hasSignallingNaN(first, count) {
		return binary.Append(dst, order, data)
	}
	return p.appendElements(dst, first, count), nil
}

// Encode encodes data into the start of buf and returns the number of bytes
// written, as [binary.Encode] does. If buf is too short, it is left unchanged;
// for a type with struct tags, that error is [io.ErrShortBuffer].
func Encode(buf []byte, order binary.ByteOrder, data any) (int, error) {
	p, first, count := inspectArgument(order, data)
	if p.tagged != nil {
		return p.tagged.encodeElements(buf, first, count)
	}
	if count <= 0 || count*p.wireSize > len(buf) {
		return binary.Encode(buf, order, data)
	}
	encoded, err := Append(buf[:0], order, data)
	return len(encoded), err
}

// Decode decodes the start of buf into data, a pointer or a slice, and returns
// the number of bytes consumed, as [binary.Decode] does. It allocates only for
// the strings and slices of a type with struct tags. After an error, such a value
// may be partly overwritten.
func Decode(buf []byte, order binary.ByteOrder, data any) (int, error) {
	key, value := newPlanKey(order, data), getDataPointer(data)
	p := key.getSlot(0).Load()
	if p == nil || p.fastPathKey != key || value == nil {
		return decodeAny(buf, order, data)
	}
	if p.tagged != nil || !p.isSettable || len(buf) < p.wireSize {
		return decodeAny(buf, order, data)
	}
	src := unsafe.Pointer(unsafe.SliceData(buf))
	if p.decoder.groupSize == 1 {
		p.decoder.shuffleGroup(value, src)
	} else {
		p.decoder.runMoves(value, src, 1)
	}
	if p.floats.hasSignallingField(value) {
		return binary.Decode(buf, order, data)
	}
	return p.wireSize, nil
}

func decodeAny(buf []byte, order binary.ByteOrder, data any) (int, error) {
	if raw, ok := data.([]byte); ok && len(raw) <= len(buf) {
		return copy(raw, buf), nil
	}
	p, first, count := inspectArgument(order, data)
	if p.tagged != nil {
		return p.tagged.decodeElements(buf, first, count)
	}
	if size := count * p.wireSize; p.isSettable && 0 < size && size <= len(buf) {
		p.decoder.convertElements(first, unsafe.Pointer(&buf[0]), count)
		if !p.floats.hasSignallingNaN(first, count) {
			return size, nil
		}
	}
	return binary.Decode(buf, order, data)
}

// Write writes the encoding of data to w in one call, as [binary.Write] does.
func Write(w io.Writer, order binary.ByteOrder, data any) error {
	p, first, count := inspectArgument(order, data)
	size := count * p.wireSize
	if p.tagged != nil {
		size, _ = p.tagged.measureElements(first, count) // Append reports the error
	} else if _, isRaw := data.([]byte); isRaw || count <= 0 {
		return binary.Write(w, order, data)
	}
	buffer := pool.Get(size)
	defer buffer.Release()
	encoded, err := Append(buffer.AvailableBuffer(), order, data)
	if err == nil {
		_, err = w.Write(encoded)
	}
	return err
}

// Read reads exactly the encoded size of data from r and decodes it, as
// [binary.Read] does. The error is [io.EOF] only if no bytes were read. A type
// whose struct tags make its size variable is an error: use [Decode].
func Read(r io.Reader, order binary.ByteOrder, data any) error {
	p, _, count := inspectArgument(order, data)
	size := count * p.wireSize
	if p.tagged != nil {
		if err := p.tagged.checkReadable(count); err != nil {
			return err
		}
		size = count * p.tagged.schema.minSize
	} else if count <= 0 || !p.isSettable {
		return binary.Read(r, order, data)
	}
	buffer := pool.Get(size)
	defer buffer.Release()
	encoded := buffer.AvailableBuffer()[:size]
	_, err := io.ReadFull(r, encoded)
	if err == nil {
		_, err = Decode(encoded, order, data)
	}
	return err
}

// Size returns how many bytes [Append] would add for data, or -1 if Append would
// fail.
func Size(data any) int {
	p, first, count := inspectArgument(binary.NativeEndian, data)
	switch {
	case p.tagged != nil:
		size, err := p.tagged.measureElements(first, count)
		if err != nil {
			return -1
		}
		return size
	case count > 0:
		return count * p.wireSize
	}
	return binary.Size(data)
}
