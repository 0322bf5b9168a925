package wire

import (
	"encoding/binary"
	"reflect"
	"slices"
	"unsafe"
)

// A plan holds what Append and Decode need for one argument type in one byte
// order. They treat the argument as a sequence of elements.
type plan struct {
	key planKey
	// fastPathKey equals key if the argument is one valid element with no
	// arrays of float32. Otherwise it is zero.
	fastPathKey planKey
	isSettable  bool // encoding/binary can decode into the argument
	isSlice     bool
	// elementCount is per value, or per slice item. It is 0 for an argument type
	// that is delegated to encoding/binary.
	elementCount int

	fixedCodec                // for a type without struct tags
	floats     float32Offsets // to check for signalling NaNs
	tagged     *taggedCodec   // for a type with struct tags

	types [2]reflect.Type // keeps the addresses in key from being reused
}

func newPlan(key planKey, order binary.ByteOrder, t reflect.Type) *plan {
	delegated := &plan{key: key, types: [2]reflect.Type{t, reflect.TypeOf(order)}}
	if t == nil {
		return delegated
	}
	p := &plan{key: key, types: delegated.types, elementCount: 1}
	element := t
	if element.Kind() == reflect.Pointer {
		element, p.isSettable = element.Elem(), true
	}
	if element.Kind() == reflect.Slice {
		element, p.isSettable, p.isSlice = element.Elem(), true, true
	}
	for element.Kind() == reflect.Array {
		element, p.elementCount = element.Elem(), p.elementCount*element.Len()
	}
	isSingle := !p.isSlice && p.elementCount == 1
	wireOrder, isStandardOrder := convertOrder(order)
	if hasTags(element, map[reflect.Type]bool{}) {
		p.tagged = newTaggedCodec(t, element, wireOrder, isStandardOrder)
		if isSingle && p.tagged.template != nil {
			p.fastPathKey = key
		}
		return p
	}
	l, ok := newLayout(element)
	if !isStandardOrder || !ok || l.wireSize == 0 {
		return delegated
	}
	p.fixedCodec = *newFixedCodec(element, wireOrder)
	p.isSettable = p.isSettable && !l.hasUnexported
	switch t {
	case reflect.TypeFor[float32](), reflect.TypeFor[*float32](), reflect.TypeFor[[]float32]():
		// encoding/binary's fast path preserves the bits of these.
	default:
		p.floats = findFloat32s(l)
	}
	if isSingle && p.floats.arrays == nil {
		p.fastPathKey = key
	}
	return p
}

var nativeOrder = Order(binary.NativeEndian.Uint16([]byte{1, 0}) == 1)

// convertOrder reports false for a custom byte order.
func convertOrder(order binary.ByteOrder) (Order, bool) {
	switch order {
	case binary.BigEndian:
		return BigEndian, true
	case binary.LittleEndian:
		return LittleEndian, true
	}
	return nativeOrder, order == binary.NativeEndian
}

// A fixedCodec converts elements of a fixed-size type without struct tags.
type fixedCodec struct {
	wireSize         int // of one element; never 0
	encoder, decoder program
}

// newFixedCodec requires a type that newLayout accepts.
func newFixedCodec(t reflect.Type, order Order) *fixedCodec {
	l, _ := newLayout(t)
	swapBytes := order != nativeOrder
	return &fixedCodec{
		wireSize: l.wireSize,
		encoder:  compileProgram(l, encoding, swapBytes),
		decoder:  compileProgram(l, decoding, swapBytes),
	}
}

func (c *fixedCodec) appendElements(dst []byte, first unsafe.Pointer, count int) []byte {
	if count == 0 {
		return dst
	}
	start, size := len(dst), count*c.wireSize
	dst = slices.Grow(dst, size)[:start+size]
	c.encoder.convertElements(unsafe.Pointer(&dst[start]), first, count)
	return dst
}

// decodeElements decodes all of src, whose length is a multiple of wireSize.
func (c *fixedCodec) decodeElements(first unsafe.Pointer, src []byte) {
	if len(src) > 0 {
		c.decoder.convertElements(first, unsafe.Pointer(&src[0]), len(src)/c.wireSize)
	}
}
