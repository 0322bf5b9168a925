package wire

import "reflect"

// A layout lists the offsets of a type's scalars, in memory and on the wire.
type layout struct {
	memSize, wireSize int
	fields            []field
	hasUnexported     bool // reflection cannot set some field
}

type field struct {
	kind                  fieldKind
	memOffset, wireOffset int
	size                  int     // on the wire
	element               *layout // of an array
	count                 int     // of an array
}

type fieldKind uint8

const (
	kindNumber fieldKind = iota
	kindFloat32
	kindBool
	kindBlank
	kindArray
)

// maxUnrolledSize is the size of the largest array that is listed element by
// element, so that a plan's size depends on a type's declaration and not on its
// array lengths.
const maxUnrolledSize = 64

// newLayout reports false for a type that encoding/binary rejects.
func newLayout(t reflect.Type) (*layout, bool) {
	l := &layout{memSize: int(t.Size())}
	return l, l.addType(t, 0)
}

func (l *layout) addType(t reflect.Type, memOffset int) bool {
	size := int(t.Size())
	switch t.Kind() {
	case reflect.Bool:
		l.addField(field{kind: kindBool, memOffset: memOffset, size: 1})
	case reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64,
		reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Float64:
		l.addField(field{kind: kindNumber, memOffset: memOffset, size: size})
	case reflect.Float32:
		l.addField(field{kind: kindFloat32, memOffset: memOffset, size: size})
	case reflect.Complex64:
		return l.addType(reflect.TypeFor[[2]float32](), memOffset)
	case reflect.Complex128:
		return l.addType(reflect.TypeFor[[2]float64](), memOffset)
	case reflect.Array:
		return l.addArray(t, memOffset)
	case reflect.Struct:
		for f := range t.Fields() {
			if !l.addStructField(f, memOffset+int(f.Offset)) {
				return false
			}
		}
	default:
		return false
	}
	return true
}

func (l *layout) addStructField(f reflect.StructField, memOffset int) bool {
	if f.Name == "_" {
		inner, ok := newLayout(f.Type)
		l.addField(field{kind: kindBlank, memOffset: memOffset, size: inner.wireSize})
		return ok
	}
	if !isSettable(f) {
		l.hasUnexported = true
	}
	return l.addType(f.Type, memOffset)
}

func (l *layout) addArray(t reflect.Type, memOffset int) bool {
	element, ok := newLayout(t.Elem())
	l.hasUnexported = l.hasUnexported || element.hasUnexported
	if t.Size() > maxUnrolledSize {
		size := t.Len() * element.wireSize
		l.addField(field{kind: kindArray, memOffset: memOffset, size: size, element: element, count: t.Len()})
	} else if element.wireSize > 0 {
		l.addElements(element, t.Len(), memOffset)
	}
	return ok
}

// addElements adds the fields of count elements, starting at memOffset.
func (l *layout) addElements(element *layout, count, memOffset int) {
	for i := range count {
		for _, f := range element.fields {
			f.memOffset += memOffset + i*element.memSize
			l.addField(f)
		}
	}
}

func (l *layout) addField(f field) {
	if f.size > 0 {
		f.wireOffset = l.wireSize
		l.wireSize += f.size
		l.fields = append(l.fields, f)
	}
}

// isSettable reports whether reflection can set f. The exported fields of an
// embedded struct are settable even if its type is unexported.
func isSettable(f reflect.StructField) bool {
	return f.IsExported() || f.Anonymous && f.Type.Kind() == reflect.Struct
}
