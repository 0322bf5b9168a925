package jsonio

import (
	"encoding"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/millrace/millrace/internal/textenc"
	"github.com/millrace/millrace/pool"
)

// An opcode selects how a plan encodes its value.
type opcode uint8

const (
	opDelegate opcode = iota // encoding/json encodes the value
	opBool
	opInt
	opUint
	opQuotedInt // the "string" tag option
	opQuotedUint
	opFloat32
	opFloat64
	opString
	opBytes
	opTime
	opPointer
	opAny
	opSlice
	opArray
	opMap
	opStruct
)

// A plan describes how to encode one type. It is immutable once it is cached,
// except for sizeHint and sortBuffers.
type plan struct {
	op opcode
	// addressable is set if encoding/json would find the value addressable, and
	// would therefore call methods that have a pointer receiver.
	addressable bool
	element     *plan                     // of a pointer, slice, array or map
	fields      []fieldPlan               // of a struct
	sortBuffers *pool.Pool[mapSortBuffer] // of a map
	sizeHint    atomic.Int64              // the buffer capacity that recent responses of this type needed
}

// A fieldPlan describes how to encode one struct field.
type fieldPlan struct {
	plan  *plan
	index int
	// key is `,"name":`, with a capacity of at least shortKeySize.
	key       []byte
	omitEmpty bool
	omitZero  bool
	hasIsZero bool // omitZero calls the IsZero method
	embedded  bool // plan.fields are members of the enclosing object
}

// shortKeySize is the longest key that is copied by one fixed-size move.
const shortKeySize = 16

var planCache sync.Map // reflect.Type to *plan

// getPlan returns the plan for a value of type t that is stored in an interface.
func getPlan(t reflect.Type) *plan {
	if cached, ok := planCache.Load(t); ok {
		return cached.(*plan)
	}
	cached, _ := planCache.LoadOrStore(t, planCompiler{}.compile(t, false))
	return cached.(*plan)
}

// A planCompiler records the plans that it has started, so that recursive types terminate.
type planCompiler map[planKey]*plan

type planKey struct {
	valueType   reflect.Type
	addressable bool
}

func (c planCompiler) compile(t reflect.Type, addressable bool) *plan {
	key := planKey{valueType: t, addressable: addressable}
	if p, ok := c[key]; ok {
		return p
	}
	p := &plan{op: selectOpcode(t), addressable: addressable}
	c[key] = p
	switch p.op {
	case opPointer, opSlice:
		p.element = c.compile(t.Elem(), true)
	case opArray:
		p.element = c.compile(t.Elem(), addressable)
	case opMap:
		p.element = c.compile(t.Elem(), false)
		p.sortBuffers = new(pool.Pool[mapSortBuffer])
	case opStruct:
		fields, ok := c.compileFields(t, addressable, map[string]bool{}, nil)
		if !ok {
			p.op = opDelegate
		}
		p.fields = fields
	}
	return p
}

func selectOpcode(t reflect.Type) opcode {
	if t == reflect.TypeFor[time.Time]() {
		return opTime
	}
	if hasMarshalMethod(t) {
		return opDelegate
	}
	switch t.Kind() {
	case reflect.Bool:
		return opBool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return opInt
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		return opUint
	case reflect.Float32:
		return opFloat32
	case reflect.Float64:
		return opFloat64
	case reflect.String:
		return opString
	case reflect.Pointer:
		return opPointer
	case reflect.Array:
		return opArray
	case reflect.Struct:
		return opStruct
	case reflect.Interface:
		if t.NumMethod() == 0 {
			return opAny
		}
	case reflect.Map:
		if t.Key().Kind() == reflect.String && !hasMarshalMethod(t.Key()) {
			return opMap
		}
	case reflect.Slice:
		if t.Elem() == reflect.TypeFor[byte]() {
			return opBytes
		}
		if t.Elem().Kind() != reflect.Uint8 {
			return opSlice
		}
	}
	return opDelegate
}

func implements[I any](t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[I]()) || reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

// hasMarshalMethod reports whether t encodes itself. The methods of a pointer
// type are attributed to its element type.
func hasMarshalMethod(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		return false
	}
	return implements[json.Marshaler](t) || implements[jsonv2.MarshalerTo](t) ||
		implements[encoding.TextMarshaler](t) || implements[encoding.TextAppender](t)
}

type isZeroer interface{ IsZero() bool }

// compileFields returns the fields of the struct type t, or false if the enclosing
// struct must be delegated. names holds the member names of the object so far, and
// embedders holds the structs that embed t.
func (c planCompiler) compileFields(
	t reflect.Type, addressable bool, names map[string]bool, embedders []reflect.Type,
) ([]fieldPlan, bool) {
	if slices.Contains(embedders, t) {
		return nil, false
	}
	var fields []fieldPlan
	for field := range t.Fields() {
		tag := field.Tag.Get("json")
		if tag == "-" || !field.IsExported() && !field.Anonymous {
			continue
		}
		var compiled fieldPlan
		var ok bool
		if field.Anonymous && (tag == "" || tag[0] == ',') {
			compiled, ok = c.compileEmbeddedField(field, addressable, names, append(embedders, t))
		} else {
			compiled, ok = c.compileNamedField(field, addressable, names)
		}
		if !ok {
			return nil, false
		}
		fields = append(fields, compiled)
	}
	return fields, true
}

func (c planCompiler) compileEmbeddedField(
	field reflect.StructField, addressable bool, names map[string]bool, embedders []reflect.Type,
) (fieldPlan, bool) {
	t := field.Type
	if t.Kind() == reflect.Pointer {
		t, addressable = t.Elem(), true
	}
	if selectOpcode(t) != opStruct || field.Tag.Get("json") != "" {
		return fieldPlan{}, false
	}
	fields, ok := c.compileFields(t, addressable, names, embedders)
	return fieldPlan{plan: &plan{op: opStruct, fields: fields}, index: field.Index[0], embedded: true}, ok
}

func (c planCompiler) compileNamedField(
	field reflect.StructField, addressable bool, names map[string]bool,
) (fieldPlan, bool) {
	name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
	if name == "" {
		name = field.Name
	}
	// The precedence between fields of the same name is left to encoding/json.
	if names[name] || !isSimpleName(name) || !field.IsExported() {
		return fieldPlan{}, false
	}
	names[name] = true
	key := append(make([]byte, 0, shortKeySize), ',')
	compiled := fieldPlan{
		plan:  c.compile(field.Type, addressable),
		index: field.Index[0],
		key:   append(textenc.AppendHTMLSafeJSONString(key, name), ':'),
	}
	if options == "" {
		return compiled, true
	}
	for option := range strings.SplitSeq(options, ",") {
		switch {
		case option == "omitempty":
			compiled.omitEmpty = true
		case option == "omitzero" && !implements[isZeroer](field.Type):
			compiled.omitZero = true
		case option == "omitzero" && field.Type.Kind() != reflect.Interface:
			compiled.omitZero, compiled.hasIsZero = true, true
		case option == "string" && compiled.plan.op == opInt:
			compiled.plan = &plan{op: opQuotedInt}
		case option == "string" && compiled.plan.op == opUint:
			compiled.plan = &plan{op: opQuotedUint}
		default:
			return fieldPlan{}, false
		}
	}
	return compiled, true
}

// isSimpleName reports whether name has only characters with no special meaning in a tag.
func isSimpleName(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.$@:/# ", r)
	})
}
