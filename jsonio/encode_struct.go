package jsonio

import (
	"reflect"

	"github.com/millrace/millrace/internal/textenc"
)

func (p *plan) appendStruct(dst []byte, v reflect.Value, depth int) ([]byte, error) {
	start := len(dst)
	dst, err := p.appendMembers(dst, v, depth)
	if err != nil {
		return nil, err
	}
	if len(dst) == start {
		return append(dst, "{}"...), nil
	}
	dst[start] = '{' // replaces the first member's comma
	return append(dst, '}'), nil
}

// appendMembers appends the fields of the struct v, each preceded by a comma.
func (p *plan) appendMembers(dst []byte, v reflect.Value, depth int) ([]byte, error) {
	fields := p.fields
	for i := range fields {
		field := &fields[i]
		value := v.Field(field.index)
		if field.omitEmpty && isEmpty(value) || field.omitZero && field.isZero(value) {
			continue
		}
		if n := len(dst); len(field.key) <= shortKeySize && cap(dst)-n >= shortKeySize && !field.embedded {
			*(*[shortKeySize]byte)(dst[n : n+shortKeySize]) = [shortKeySize]byte(field.key[:shortKeySize])
			dst = dst[:n+len(field.key)]
		} else {
			dst = append(dst, field.key...)
		}
		// The most common opcodes are handled here, which saves a call per field.
		var err error
		switch op := field.plan.op; {
		case op == opString:
			dst = textenc.AppendHTMLSafeJSONString(dst, value.String())
		case op == opInt:
			dst = textenc.AppendInt(dst, value.Int())
		case op == opBool:
			dst = appendBool(dst, value.Bool())
		case !field.embedded:
			dst, err = field.plan.appendValue(dst, value, depth)
		case value.Kind() == reflect.Struct || !value.IsNil():
			dst, err = field.plan.appendMembers(dst, reflect.Indirect(value), depth)
		}
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// isEmpty implements the omitempty tag option.
func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.String, reflect.Slice, reflect.Map, reflect.Array:
		return v.Len() == 0
	case reflect.Struct, reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return false
	}
	return v.IsZero()
}

// isZero implements the omitzero tag option.
func (f *fieldPlan) isZero(v reflect.Value) bool {
	if !f.hasIsZero {
		return v.IsZero()
	}
	if v.Kind() != reflect.Pointer {
		v = getPointerTo(v)
	}
	receiver, _ := reflect.TypeAssert[isZeroer](v)
	return v.IsNil() || receiver.IsZero()
}

// getPointerTo returns the address of v, or of a copy if v is not addressable.
func getPointerTo(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v.Addr()
	}
	pointer := reflect.New(v.Type())
	pointer.Elem().Set(v)
	return pointer
}
