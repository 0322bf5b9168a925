package wire

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
)

// A schema is the compiled form of a type with struct tags: a flat list of
// steps, with a child schema for each nested field and slice.
type schema struct {
	steps         []step
	measuredSteps []*step // those with a variable size or a range check
	minSize       int     // minimum encoded size in bytes
	isVariable    bool    // the encoded size can exceed minSize
	isUnbounded   bool    // the last step consumes all remaining input
}

// A step encodes or decodes a literal and then one value.
type step struct {
	kind        stepKind
	delimiter   delimiter // for strings and slices
	prefix      Prefix
	order       Order
	literal     []byte // the constants and static lengths before the value
	offset      uintptr
	size        int    // of an integer, byte array or element in memory
	count       int    // elements in an array
	minBodySize int    // minimum encoded size of the value, without its prefix
	maxLength   uint64 // the largest length or count that prefix can hold

	element     *schema      // for stepNested, and tagged elements of arrays and slices
	fixed       *fixedCodec  // for stepFixed, and untagged elements of slices
	sliceType   reflect.Type // for stepSlice
	name        string       // the field's path, for error messages
	literalName string       // the path of the field where literal starts
}

type stepKind uint8

const (
	stepLiteralOnly stepKind = iota
	stepUint8
	stepUint16
	stepUint32
	stepUint64
	stepUint24
	stepInt24
	stepUvarint
	stepVarint
	stepByteArray
	stepBytes
	stepString
	stepNested
	stepFixed // any other untagged fixed-size type
	stepArray
	stepSlice
	stepPadding // a blank field: encoded as zeros, and skipped when decoding
)

// A schemaCompiler builds one schema.
type schemaCompiler struct {
	schema
	order       Order
	ancestors   []reflect.Type // enclosing slice types, to detect recursion
	literal     []byte         // not yet attached to a step
	literalName string
}

// A fieldSpec is a value to compile: a struct field, an element or the root.
type fieldSpec struct {
	tagOptions
	typ     reflect.Type
	offset  uintptr
	name    string
	isBlank bool
}

func (f fieldSpec) newError(format string, args ...any) error {
	return fmt.Errorf("field %s: %w", f.name, fmt.Errorf(format, args...))
}

func compileSchema(t reflect.Type, order Order) (*schema, error) {
	root := schemaCompiler{order: order}
	s, err := root.compileChild(fieldSpec{typ: t, name: t.Name()})
	if err != nil {
		return nil, fmt.Errorf("wire: invalid type %v: %w", t, err)
	}
	return s, nil
}

// compileChild returns a separate schema for f.
func (c *schemaCompiler) compileChild(f fieldSpec) (*schema, error) {
	child := schemaCompiler{order: c.order, ancestors: c.ancestors}
	if err := child.addField(f); err != nil {
		return nil, err
	}
	if len(child.literal) > 0 {
		child.addStep(fieldSpec{}, step{kind: stepLiteralOnly}, 0)
	}
	for i := range child.steps {
		if child.steps[i].needsMeasuring() {
			child.measuredSteps = append(child.measuredSteps, &child.steps[i])
		}
	}
	return &child.schema, nil
}

func (st *step) needsMeasuring() bool {
	switch st.kind {
	case stepUint24, stepInt24, stepUvarint, stepVarint, stepBytes, stepString, stepNested, stepArray, stepSlice:
		return true
	}
	return false
}

// addStep completes s with the options of f and the pending literal.
func (c *schemaCompiler) addStep(f fieldSpec, s step, minBodySize int) {
	s.offset, s.name, s.order = f.offset, f.name, c.order
	s.delimiter, s.prefix = f.delimiter, f.prefix
	s.minBodySize, s.maxLength = minBodySize, math.MaxUint64
	if f.delimiter == byLength || f.delimiter == byCount {
		s.maxLength = f.prefix.getMaxLength()
		c.minSize += f.prefix.getMinSize()
	}
	s.literal, s.literalName = c.literal, c.literalName
	c.literal = nil
	c.steps = append(c.steps, s)
	c.minSize += minBodySize
}

func (c *schemaCompiler) addLiteral(f fieldSpec, literal []byte) {
	if len(c.literal) == 0 {
		c.literalName = f.name
	}
	c.literal = append(c.literal, literal...)
	c.minSize += len(literal)
}

func (c *schemaCompiler) addField(f fieldSpec) error {
	kind := f.typ.Kind()
	switch {
	case c.isUnbounded:
		return f.newError("it follows a field with the option rest")
	case f.hasConstant && !f.isBlank:
		return f.newError("option const requires a blank (_) field")
	case kind == reflect.String, kind == reflect.Slice:
		return c.addSequence(f)
	case f.delimiter == byLength:
		return c.addNested(f)
	case f.delimiter != byType:
		return f.newError("options count and rest require a string or slice, not %v", f.typ)
	case f.hasConstant:
		return c.addConstant(f)
	case f.isBlank:
		return c.addPadding(f)
	case kind == reflect.Array && (f.is24Bit || f.isVarint):
		return c.addArray(f)
	case f.is24Bit, f.isVarint:
		return c.addPackedInteger(f)
	case !hasTags(f.typ, map[reflect.Type]bool{}):
		return c.addFixed(f)
	case kind == reflect.Array:
		return c.addArray(f)
	}
	return c.addStruct(f)
}

func (c *schemaCompiler) addStruct(parent fieldSpec) error {
	for field := range parent.typ.Fields() {
		f := fieldSpec{
			typ:     field.Type,
			offset:  parent.offset + field.Offset,
			name:    field.Name,
			isBlank: field.Name == "_",
		}
		if parent.name != "" {
			f.name = parent.name + "." + f.name
		}
		if !f.isBlank && !isSettable(field) {
			return f.newError("it is not exported")
		}
		var err error
		f.tagOptions, err = parseTag(field.Tag.Get(tagKey))
		if err != nil {
			return f.newError("%w", err)
		}
		if err := c.addField(f); err != nil {
			return err
		}
	}
	return nil
}

// addNested adds a field with a length prefix, other than a string or slice.
func (c *schemaCompiler) addNested(f fieldSpec) error {
	body := f
	body.delimiter, body.prefix = byType, 0
	child, err := c.compileChild(body)
	if err != nil {
		return err
	}
	length, err := NewBuilder(nil, c.order).appendLength(f.prefix, child.minSize).Finish()
	if err != nil {
		return f.newError("%w", errors.Unwrap(err))
	}
	if !child.isVariable && f.prefix.getWidth() != PrefixUvarint {
		// The length is a constant, so the body needs no schema of its own. A
		// uvarint is excluded because a value has several valid encodings.
		c.addLiteral(f, length)
		return c.addField(body)
	}
	c.isVariable = true
	c.addStep(f, step{kind: stepNested, element: child}, child.minSize)
	return nil
}

// addSequence adds a string or a slice.
func (c *schemaCompiler) addSequence(f fieldSpec) error {
	switch {
	case f.isBlank:
		return f.newError("a blank field cannot have the type %v", f.typ)
	case f.delimiter == byType:
		return f.newError("type %v requires one of the options len, count and rest", f.typ)
	case slices.Contains(c.ancestors, f.typ):
		return f.newError("recursive type %v is not supported; use a Builder and a Parser", f.typ)
	}
	isPacked := f.is24Bit || f.isVarint
	var s step
	switch {
	case f.typ.Kind() == reflect.String && isPacked:
		return f.newError("options bits=24 and varint require an integer, not %v", f.typ)
	case f.typ.Kind() == reflect.String:
		s = step{kind: stepString}
	case f.typ.Elem().Kind() == reflect.Uint8 && !isPacked:
		s = step{kind: stepBytes}
	default:
		c.ancestors = append(c.ancestors, f.typ)
		element, err := c.compileElement(f)
		c.ancestors = c.ancestors[:len(c.ancestors)-1]
		if err != nil {
			return err
		}
		s = step{kind: stepSlice, element: element, size: int(f.typ.Elem().Size()), sliceType: f.typ}
		if !isPacked && !hasTags(f.typ, map[reflect.Type]bool{}) {
			s.fixed = newFixedCodec(f.typ.Elem(), c.order)
		}
	}
	c.isVariable = true
	c.isUnbounded = f.delimiter == byEndOfInput
	c.addStep(f, s, 0)
	return nil
}

// compileElement returns the schema of an element of the array or slice f.
func (c *schemaCompiler) compileElement(f fieldSpec) (*schema, error) {
	element, err := c.compileChild(fieldSpec{
		tagOptions: tagOptions{is24Bit: f.is24Bit, isVarint: f.isVarint},
		typ:        f.typ.Elem(),
		name:       f.name + "[]",
	})
	switch {
	case err != nil:
		return nil, err
	case element.isUnbounded:
		return nil, f.newError("its elements end in a field with the option rest")
	case element.minSize == 0:
		return nil, f.newError("its elements have an encoded size of 0")
	}
	return element, nil
}

func (c *schemaCompiler) addArray(f fieldSpec) error {
	element, err := c.compileElement(f)
	if err != nil {
		return err
	}
	c.isVariable = c.isVariable || element.isVariable
	s := step{kind: stepArray, element: element, size: int(f.typ.Elem().Size()), count: f.typ.Len()}
	c.addStep(f, s, s.count*element.minSize)
	return nil
}

func isSigned(t reflect.Type) bool   { return reflect.Int <= t.Kind() && t.Kind() <= reflect.Int64 }
func isUnsigned(t reflect.Type) bool { return reflect.Uint <= t.Kind() && t.Kind() <= reflect.Uint64 }

func isByteArray(t reflect.Type) bool {
	return t.Kind() == reflect.Array && t.Elem().Kind() == reflect.Uint8
}

// addPackedInteger adds a field with the option bits=24 or varint.
func (c *schemaCompiler) addPackedInteger(f fieldSpec) error {
	size := int(f.typ.Size())
	switch {
	case f.is24Bit && f.typ.Kind() == reflect.Uint32:
		c.addStep(f, step{kind: stepUint24}, 3)
	case f.is24Bit && f.typ.Kind() == reflect.Int32:
		c.addStep(f, step{kind: stepInt24}, 3)
	case f.is24Bit:
		return f.newError("option bits=24 requires an int32 or uint32, not %v", f.typ)
	case isUnsigned(f.typ):
		c.addStep(f, step{kind: stepUvarint, size: size}, 1)
	case isSigned(f.typ):
		c.addStep(f, step{kind: stepVarint, size: size}, 1)
	default:
		return f.newError("option varint requires an integer, not %v", f.typ)
	}
	c.isVariable = c.isVariable || f.isVarint
	return nil
}

// addFixed adds a field whose type contains no tags.
func (c *schemaCompiler) addFixed(f fieldSpec) error {
	l, ok := newLayout(f.typ)
	switch {
	case !ok && f.typ.Kind() == reflect.Struct:
		return c.addStruct(f) // reports the invalid field by name
	case !ok:
		return f.newError("type %v has no fixed size", f.typ)
	case l.hasUnexported:
		return f.newError("type %v has an unexported field", f.typ)
	case l.wireSize == 0:
	case isSigned(f.typ), isUnsigned(f.typ), f.typ.Kind() == reflect.Float32, f.typ.Kind() == reflect.Float64:
		kinds := [...]stepKind{1: stepUint8, 2: stepUint16, 4: stepUint32, 8: stepUint64}
		c.addStep(f, step{kind: kinds[l.wireSize]}, l.wireSize)
	case isByteArray(f.typ):
		c.addStep(f, step{kind: stepByteArray, size: l.wireSize}, l.wireSize)
	default:
		c.addStep(f, step{kind: stepFixed, fixed: newFixedCodec(f.typ, c.order)}, l.wireSize)
	}
	return nil
}

func (c *schemaCompiler) addPadding(f fieldSpec) error {
	l, ok := newLayout(f.typ)
	if !ok || f.is24Bit || f.isVarint || hasTags(f.typ, map[reflect.Type]bool{}) {
		return f.newError("a blank field requires the option const, or a fixed-size type without tags")
	}
	c.addStep(f, step{kind: stepPadding, size: l.wireSize}, l.wireSize)
	return nil
}

// addConstant encodes the constant once, with the schema of a regular field.
func (c *schemaCompiler) addConstant(f fieldSpec) error {
	value := reflect.New(f.typ)
	if err := parseConstant(value.Elem(), f.constant); err != nil {
		return f.newError("option const=%s: %w", f.constant, err)
	}
	s, err := c.compileChild(fieldSpec{
		tagOptions: tagOptions{is24Bit: f.is24Bit, isVarint: f.isVarint},
		typ:        f.typ,
		name:       f.name,
	})
	if err != nil {
		return err
	}
	size, err := s.measureValue(value.UnsafePointer())
	if err != nil {
		return err
	}
	literal := make([]byte, size)
	s.encodeValue(literal, 0, value.UnsafePointer())
	c.addLiteral(f, literal)
	return nil
}

func parseConstant(dst reflect.Value, text string) error {
	t := dst.Type()
	switch {
	case isSigned(t):
		n, err := strconv.ParseInt(text, 0, t.Bits())
		dst.SetInt(n)
		return err
	case isUnsigned(t):
		n, err := strconv.ParseUint(text, 0, t.Bits())
		dst.SetUint(n)
		return err
	case !isByteArray(t):
		return fmt.Errorf("it requires an integer or a byte array, not %v", t)
	case len(text) != t.Len():
		return fmt.Errorf("the value has %d bytes, but the type is %v", len(text), t)
	}
	copy(dst.Bytes(), text)
	return nil
}
