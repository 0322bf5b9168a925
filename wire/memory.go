package wire

import "unsafe"

// A schema accesses struct fields through raw pointers. That is safe because
// every offset and size comes from reflection on the value's own type, and every
// pointer is stored through a typed string or slice header, with write barriers.

// A sliceHeader is the memory layout of a slice of any element type.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

func loadUnsigned(field unsafe.Pointer, size int) uint64 {
	switch size {
	case 1:
		return uint64(*(*uint8)(field))
	case 2:
		return uint64(*(*uint16)(field))
	case 4:
		return uint64(*(*uint32)(field))
	}
	return *(*uint64)(field)
}

func storeUnsigned(field unsafe.Pointer, size int, value uint64) {
	switch size {
	case 1:
		*(*uint8)(field) = uint8(value)
	case 2:
		*(*uint16)(field) = uint16(value)
	case 4:
		*(*uint32)(field) = uint32(value)
	default:
		*(*uint64)(field) = value
	}
}

func loadSigned(field unsafe.Pointer, size int) int64 {
	unusedBits := 64 - 8*size
	return int64(loadUnsigned(field, size)) << unusedBits >> unusedBits
}
