package wire

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"unsafe"
)

// A taggedCodec converts the elements of an argument whose type has struct tags.
type taggedCodec struct {
	schema      *schema
	order       Order
	template    *template // nil if the schema is not eligible
	elementSize int
	encodeErr   error // why the argument type cannot be encoded
	decodeErr   error // why the argument type cannot be decoded
}

var errNilPointer = errors.New("wire: data is a nil pointer")

// newTaggedCodec compiles element, the element type of an argument of type t.
func newTaggedCodec(t, element reflect.Type, order Order, isStandardOrder bool) *taggedCodec {
	s, err := compileSchema(element, order)
	isList := t != element && t != reflect.PointerTo(element)
	switch {
	case err != nil:
	case !isStandardOrder:
		err = fmt.Errorf("wire: type %v has struct tags, which do not support a custom ByteOrder", t)
	case isList && s.isUnbounded:
		err = fmt.Errorf("wire: invalid type %v: its elements end in a field with the option rest", t)
	}
	c := &taggedCodec{schema: s, order: order, elementSize: int(element.Size()), encodeErr: err, decodeErr: err}
	if err != nil {
		return c
	}
	c.template = compileTemplate(s, order, c.elementSize)
	if t.Kind() != reflect.Pointer && t.Kind() != reflect.Slice {
		c.decodeErr = fmt.Errorf("wire: cannot decode into type %v: pass a pointer or a slice", t)
	}
	return c
}

func (c *taggedCodec) measureElements(first unsafe.Pointer, count int) (int, error) {
	switch {
	case c.encodeErr != nil:
		return 0, c.encodeErr
	case count == nilCount:
		return 0, errNilPointer
	}
	size, err := c.schema.measureElements(first, count, c.elementSize)
	if err != nil {
		return 0, fmt.Errorf("wire: %w", err)
	}
	return size, nil
}

func (c *taggedCodec) appendElements(dst []byte, first unsafe.Pointer, count int) ([]byte, error) {
	size, err := c.measureElements(first, count)
	if err != nil {
		return nil, err
	}
	start := len(dst)
	dst = slices.Grow(dst, size)[:start+size]
	c.schema.encodeElements(dst, start, first, count, c.elementSize)
	return dst, nil
}

func (c *taggedCodec) encodeElements(buf []byte, first unsafe.Pointer, count int) (int, error) {
	size, err := c.measureElements(first, count)
	if err != nil {
		return 0, err
	}
	if size > len(buf) {
		return 0, fmt.Errorf("wire: %w: buf has %d bytes, and data needs %d", io.ErrShortBuffer, len(buf), size)
	}
	return c.schema.encodeElements(buf[:size], 0, first, count, c.elementSize), nil
}

func (c *taggedCodec) checkDecodable(count int) error {
	if c.decodeErr == nil && count == nilCount {
		return errNilPointer
	}
	return c.decodeErr
}

func (c *taggedCodec) decodeElements(src []byte, first unsafe.Pointer, count int) (int, error) {
	if err := c.checkDecodable(count); err != nil {
		return 0, err
	}
	p := Parser{data: src, order: c.order}
	c.schema.decodeElements(&p, first, count, c.elementSize)
	if p.err != nil {
		return 0, p.Finish()
	}
	return p.offset, nil
}

var errVariableSize = errors.New("wire: Read requires a fixed encoded size; use a FrameReader and Decode")

func (c *taggedCodec) checkReadable(count int) error {
	err := c.checkDecodable(count)
	if err == nil && c.schema.isVariable {
		return errVariableSize
	}
	return err
}
