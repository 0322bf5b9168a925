package wire

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"unsafe"
)

// decode reads from p into the value at base. It stops at the first error.
func (s *schema) decode(p *Parser, base unsafe.Pointer) {
	for i := range s.steps {
		st := &s.steps[i]
		if !bytes.HasPrefix(p.data[p.offset:], st.literal) {
			st.failLiteral(p)
			return
		}
		p.offset += len(st.literal)
		field := unsafe.Add(base, st.offset)
		switch st.kind {
		case stepUint8:
			*(*uint8)(field) = p.Uint8()
		case stepUint16:
			*(*uint16)(field) = p.Uint16()
		case stepUint32:
			*(*uint32)(field) = p.Uint32()
		case stepUint64:
			*(*uint64)(field) = p.Uint64()
		case stepUint24:
			*(*uint32)(field) = p.Uint24()
		case stepInt24:
			*(*int32)(field) = p.Int24()
		case stepUvarint:
			storeUnsigned(field, st.size, p.BoundedUvarint(math.MaxUint64>>(64-8*st.size)))
		case stepVarint:
			storeUnsigned(field, st.size, uint64(p.BoundedVarint(math.MaxInt64>>(64-8*st.size))))
		case stepByteArray:
			copy(unsafe.Slice((*byte)(field), st.size), p.Bytes(st.size))
		case stepBytes:
			slice := (*[]byte)(field)
			if len(*slice) > 0 {
				*slice = nil // the caller may still refer to the previous contents
			}
			*slice = append(*slice, st.readDelimited(p)...)
		case stepString:
			*(*string)(field) = string(st.readDelimited(p))
		case stepNested:
			outerEnd := p.beginNested(st.prefix)
			if p.err == nil {
				st.element.decode(p, base)
			}
			p.endNested(outerEnd)
		case stepFixed:
			st.fixed.decodeElements(field, p.Bytes(st.fixed.wireSize))
		case stepArray:
			st.element.decodeElements(p, field, st.count, st.size)
		case stepSlice:
			st.decodeSlice(p, (*sliceHeader)(field))
		case stepPadding:
			p.Bytes(st.size)
		}
		if p.err != nil {
			p.err = annotateField(p.err, st.name)
			return
		}
	}
}

func (s *schema) decodeElements(p *Parser, first unsafe.Pointer, count, stride int) {
	for i := 0; i < count && p.err == nil; i++ {
		s.decode(p, unsafe.Add(first, i*stride))
	}
}

// failLiteral reports that the input is truncated or differs from st.literal.
func (st *step) failLiteral(p *Parser) {
	rest := p.data[p.offset:]
	actual := rest[:min(len(rest), len(st.literal))]
	if bytes.HasPrefix(st.literal, actual) {
		p.Bytes(len(st.literal))
	} else {
		p.Fail(fmt.Errorf("%w: expected bytes % x, found % x", ErrMalformed, st.literal, bytes.Clone(actual)))
	}
	p.err = annotateField(p.err, st.literalName)
}

func (st *step) readDelimited(p *Parser) []byte {
	if st.delimiter == byEndOfInput {
		return p.Rest()
	}
	return p.readBytes(p.readLength(st.prefix))
}

func (st *step) decodeSlice(p *Parser, slice *sliceHeader) {
	if slice.len > 0 {
		*slice = sliceHeader{} // the caller may still refer to the previous contents
	}
	switch st.delimiter {
	case byCount:
		st.appendDecoded(p, slice, p.Count(p.readLength(st.prefix), st.element.minSize))
	case byLength:
		outerEnd := p.beginNested(st.prefix)
		st.decodeRemaining(p, slice)
		p.endNested(outerEnd)
	default:
		st.decodeRemaining(p, slice)
	}
}

// decodeRemaining appends elements to slice until the input ends.
func (st *step) decodeRemaining(p *Parser, slice *sliceHeader) {
	if !st.element.isVariable {
		st.appendDecoded(p, slice, (len(p.data)-p.offset)/st.element.minSize)
	}
	for p.More() {
		st.appendDecoded(p, slice, 1)
	}
}

// appendDecoded decodes count elements and appends them to slice.
func (st *step) appendDecoded(p *Parser, slice *sliceHeader, count int) {
	if count == 0 {
		return
	}
	if slice.cap-slice.len < count {
		capacity := max(slice.len+count, 2*slice.cap)
		grown := reflect.MakeSlice(st.sliceType, capacity, capacity)
		reflect.Copy(grown, reflect.SliceAt(st.sliceType.Elem(), slice.data, slice.len))
		slice.data, slice.cap = grown.UnsafePointer(), capacity
	}
	first := unsafe.Add(slice.data, slice.len*st.size)
	slice.len += count
	if st.fixed != nil {
		st.fixed.decodeElements(first, p.Bytes(count*st.fixed.wireSize))
	} else {
		st.element.decodeElements(p, first, count, st.size)
	}
}
