package wire

import (
	"encoding/binary"
	"unsafe"
)

// Encoding takes two passes. The first computes the exact size and finds every
// error, so the second writes into reserved memory and cannot fail.

// measureValue validates the value at base and returns its encoded size.
func (s *schema) measureValue(base unsafe.Pointer) (int, error) {
	size := s.minSize
	for _, st := range s.measuredSteps {
		bodySize, length, err := st.measureField(base)
		if err == nil && uint64(length) > st.maxLength {
			err = prefixOverflowError(st.prefix)
		}
		if err != nil {
			return 0, annotateField(err, st.name)
		}
		if st.prefix.getWidth() == PrefixUvarint {
			value, _ := st.prefix.encodeLength(length)
			size += int(getUvarintSize(value)) - 1
		}
		size += bodySize - st.minBodySize
	}
	return size, nil
}

// measureField returns the size of a field without its prefix, and the length or
// count for that prefix.
func (st *step) measureField(base unsafe.Pointer) (bodySize, length int, err error) {
	switch field := unsafe.Add(base, st.offset); st.kind {
	case stepUint24:
		return 3, 0, checkUint24(*(*uint32)(field))
	case stepInt24:
		return 3, 0, checkInt24(*(*int32)(field))
	case stepUvarint, stepVarint:
		bodySize = int(getUvarintSize(st.loadVarint(field)))
	case stepBytes, stepString:
		bodySize = len(*(*string)(field)) // a string header is a prefix of a slice header
	case stepNested:
		bodySize, err = st.element.measureValue(base)
	case stepArray:
		bodySize, err = st.element.measureElements(field, st.count, st.size)
	case stepSlice:
		slice := (*sliceHeader)(field)
		bodySize, err = st.element.measureElements(slice.data, slice.len, st.size)
		if st.delimiter == byCount {
			return bodySize, slice.len, err
		}
	}
	return bodySize, bodySize, err
}

func (s *schema) measureElements(first unsafe.Pointer, count, stride int) (int, error) {
	if len(s.measuredSteps) == 0 {
		return count * s.minSize, nil
	}
	total := 0
	for i := range count {
		size, err := s.measureValue(unsafe.Add(first, i*stride))
		if err != nil {
			return 0, err
		}
		total += size
	}
	return total, nil
}

func (st *step) loadVarint(field unsafe.Pointer) uint64 {
	if st.kind == stepVarint {
		return encodeZigzag(loadSigned(field, st.size))
	}
	return loadUnsigned(field, st.size)
}

// encodeValue writes the value at base to dst[offset:], and returns the offset of
// its end.
func (s *schema) encodeValue(dst []byte, offset int, base unsafe.Pointer) int {
	for i := range s.steps {
		st := &s.steps[i]
		offset += copy(dst[offset:], st.literal)
		field := unsafe.Add(base, st.offset)
		switch st.kind {
		case stepUint8:
			dst[offset] = *(*uint8)(field)
			offset++
		case stepUint16:
			st.order.putUint16(dst[offset:offset+2], *(*uint16)(field))
			offset += 2
		case stepUint32:
			st.order.putUint32(dst[offset:offset+4], *(*uint32)(field))
			offset += 4
		case stepUint64:
			st.order.putUint64(dst[offset:offset+8], *(*uint64)(field))
			offset += 8
		case stepByteArray:
			offset += copy(dst[offset:], unsafe.Slice((*byte)(field), st.size))
		case stepBytes, stepString:
			text := *(*string)(field)
			offset += st.putLength(dst[offset:], len(text))
			offset += copy(dst[offset:], text)
		case stepNested:
			_, length, _ := st.measureField(base)
			offset += st.putLength(dst[offset:], length)
			offset = st.element.encodeValue(dst, offset, base)
		case stepUint24, stepInt24:
			st.order.putUint24(dst[offset:], *(*uint32)(field))
			offset += 3
		case stepUvarint, stepVarint:
			offset += binary.PutUvarint(dst[offset:], st.loadVarint(field))
		case stepFixed:
			offset = len(st.fixed.appendElements(dst[:offset], field, 1))
		case stepArray:
			offset = st.element.encodeElements(dst, offset, field, st.count, st.size)
		case stepSlice:
			offset = st.encodeSlice(dst, offset, base)
		case stepPadding:
			clear(dst[offset : offset+st.size])
			offset += st.size
		}
	}
	return offset
}

func (st *step) encodeSlice(dst []byte, offset int, base unsafe.Pointer) int {
	slice := (*sliceHeader)(unsafe.Add(base, st.offset))
	length := slice.len
	if st.delimiter == byLength {
		_, length, _ = st.measureField(base)
	}
	offset += st.putLength(dst[offset:], length)
	if st.fixed != nil {
		return len(st.fixed.appendElements(dst[:offset], slice.data, slice.len))
	}
	return st.element.encodeElements(dst, offset, slice.data, slice.len, st.size)
}

func (s *schema) encodeElements(dst []byte, offset int, first unsafe.Pointer, count, stride int) int {
	for i := range count {
		offset = s.encodeValue(dst, offset, unsafe.Add(first, i*stride))
	}
	return offset
}

// putLength writes the step's prefix, if it has one, and returns its size.
func (st *step) putLength(dst []byte, length int) int {
	if st.delimiter == byEndOfInput {
		return 0
	}
	value, _ := st.prefix.encodeLength(length)
	return st.prefix.putValue(dst, st.order, value)
}
