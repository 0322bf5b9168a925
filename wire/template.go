package wire

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// A template is the fast encoder for the most common schemas: fixed-size fields,
// constants, strings and byte slices, under fixed-width length prefixes. It runs
// one tight loop per kind of operation, with no dispatch per field.
//
// A variable is a string or byte slice field. Everything else has a position
// that depends only on the sizes of the variables before it.
type template struct {
	fixedSize int
	order     Order
	// The operations run in this order, because a wordOp may write past its valid
	// bytes into the output of a later operation.
	words     []wordOp
	tailBytes []wordOp // one byte each; too close to the end for a full word
	blocks    []copyOp // blockCopySize bytes each
	lengths   []lengthOp
	variables []copyOp
}

// A position is an output offset, once the size of the first variableCount
// variables is added to it.
type position struct{ offset, variableCount int }

// A wordOp computes up to eight output bytes from one eight-byte load.
type wordOp struct {
	position
	srcOffset int
	constant  uint64
	mask      uint64 // selects the output bytes that come from the load
	rotation  int
	swapBytes bool
}

type copyOp struct {
	position
	srcOffset int
}

// A lengthOp writes the length prefix of a body that ends after the first
// endVariableCount variables.
type lengthOp struct {
	position
	endVariableCount   int
	minValue, maxValue uint64
	width              Prefix
}

const (
	wordSize             = 8
	blockCopySize        = 16
	maxTemplateVariables = 7
	maxTemplateFixedSize = 1 << 10
)

func (op *wordOp) computeWord(base unsafe.Pointer) uint64 {
	word := binary.LittleEndian.Uint64((*[wordSize]byte)(unsafe.Add(base, op.srcOffset))[:])
	if op.swapBytes {
		word = bits.ReverseBytes64(word)
	}
	return bits.RotateLeft64(word, op.rotation)&op.mask | op.constant
}

// cumulativeSizes holds, at index i, the total size of the first i variables.
type cumulativeSizes [maxTemplateVariables + 1]int

func (s *cumulativeSizes) getAddress(out unsafe.Pointer, p position) unsafe.Pointer {
	return unsafe.Add(out, p.offset+s[p.variableCount&maxTemplateVariables]) // the mask elides a bounds check
}

// appendValue encodes the value at base into dst's spare capacity, and returns
// the encoded size. It returns 0 if that capacity is too small or a length
// overflows; the general encoder handles both cases.
//
// The raw accesses are safe because compileTemplate keeps every load within the
// value, and every store within fixedSize bytes plus the preceding variables.
func (t *template) appendValue(dst []byte, base unsafe.Pointer) int {
	var sizes cumulativeSizes
	variableSize := 0
	for i, op := range t.variables {
		// A string header is a prefix of a slice header.
		variableSize += len(*(*string)(unsafe.Add(base, op.srcOffset)))
		sizes[i+1] = variableSize
		if variableSize < 0 {
			return 0
		}
	}
	if variableSize > cap(dst)-len(dst)-t.fixedSize {
		return 0
	}
	out := unsafe.Add(unsafe.Pointer(unsafe.SliceData(dst)), len(dst))
	for i, ops := 0, t.words; i < len(ops); i++ {
		word := (*[wordSize]byte)(sizes.getAddress(out, ops[i].position))
		binary.LittleEndian.PutUint64(word[:], ops[i].computeWord(base))
	}
	for i, ops := 0, t.tailBytes; i < len(ops); i++ {
		*(*byte)(sizes.getAddress(out, ops[i].position)) = byte(ops[i].computeWord(base))
	}
	for _, op := range t.blocks {
		// Assigning the array would copy it twice, through the stack.
		from := (*[blockCopySize]byte)(unsafe.Add(base, op.srcOffset))
		to := (*[blockCopySize]byte)(sizes.getAddress(out, op.position))
		binary.LittleEndian.PutUint64(to[:], binary.LittleEndian.Uint64(from[:]))
		binary.LittleEndian.PutUint64(to[wordSize:], binary.LittleEndian.Uint64(from[wordSize:]))
	}
	for i, ops := 0, t.lengths; i < len(ops); i++ {
		op := &ops[i]
		value := op.minValue + uint64(sizes[op.endVariableCount]-sizes[op.variableCount])
		if value > op.maxValue {
			return 0
		}
		switch prefix := sizes.getAddress(out, op.position); op.width {
		case Prefix32:
			t.order.putUint32((*[4]byte)(prefix)[:], uint32(value))
		case Prefix16:
			t.order.putUint16((*[2]byte)(prefix)[:], uint16(value))
		case Prefix8:
			*(*byte)(prefix) = byte(value)
		default:
			t.order.putUint24((*[3]byte)(prefix)[:], uint32(value))
		}
	}
	for _, op := range t.variables {
		// An empty variable may be at the end of dst, which is not a valid address.
		if text := *(*string)(unsafe.Add(base, op.srcOffset)); text != "" {
			copy(unsafe.Slice((*byte)(sizes.getAddress(out, op.position)), len(text)), text)
		}
	}
	return t.fixedSize + variableSize
}
