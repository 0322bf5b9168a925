package jsonio

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"
)

// Types with every kind of marshal method, on both kinds of receiver.
type (
	valueMarshaler   struct{ A int }
	pointerMarshaler struct{ A int }
	pointerText      string
	textAppender     uint8
	streamMarshaler  struct{ A int }
	valueZeroer      struct{ A int }
	pointerZeroer    int
)

func (m valueMarshaler) MarshalJSON() ([]byte, error) {
	if m.A == -1 {
		return nil, errors.New("A is -1")
	}
	return fmt.Appendf(nil, "[ \"<\",\n%d ]", m.A), nil
}
func (m *pointerMarshaler) MarshalJSON() ([]byte, error)     { return []byte(`"pointer"`), nil }
func (t *pointerText) MarshalText() ([]byte, error)          { return []byte("<" + *t), nil }
func (t textAppender) AppendText(dst []byte) ([]byte, error) { return append(dst, byte(t)), nil }
func (m *streamMarshaler) MarshalJSONTo(e *jsontext.Encoder) error {
	return e.WriteToken(jsontext.True)
}
func (m *pointerMarshaler) IsZero() bool { return m == nil }
func (z valueZeroer) IsZero() bool       { return z.A%2 != 0 }
func (z *pointerZeroer) IsZero() bool    { return *z%2 != 0 }

type (
	namedString  string
	namedByte    byte
	namedBytes   []byte
	namedPointer *pointerMarshaler
	namedTime    time.Time

	Exported   struct{ A, B int }
	unexported struct {
		C any
		D pointerMarshaler `json:"a"`
	}
	embedding struct {
		First string
		*Exported
		unexported
		Last bool `json:",omitempty"`
	}
	conflicting struct {
		Exported
		A string
	}
	SelfEmbedding struct {
		*SelfEmbedding
		A int
	}
	recursive struct {
		A       *recursive
		B       []recursive
		C       map[string]*recursive
		Ignored int `json:"-"`
		private int
		Long    float32 `json:"a name that is longer than sixteen bytes é"`
	}
)

var plannedTypes = []reflect.Type{
	reflect.TypeFor[any](), reflect.TypeFor[bool](), reflect.TypeFor[string](), reflect.TypeFor[namedString](),
	reflect.TypeFor[int8](), reflect.TypeFor[int64](), reflect.TypeFor[uint8](), reflect.TypeFor[uint64](),
	reflect.TypeFor[uintptr](), reflect.TypeFor[float32](), reflect.TypeFor[float64](), reflect.TypeFor[namedByte](),
	reflect.TypeFor[[]byte](), reflect.TypeFor[namedBytes](), reflect.TypeFor[[2]byte](), reflect.TypeFor[[0]int](),
	reflect.TypeFor[time.Time](), reflect.TypeFor[time.Duration](), reflect.TypeFor[namedTime](),
	reflect.TypeFor[namedPointer](), reflect.TypeFor[valueZeroer](), reflect.TypeFor[pointerZeroer](),
	reflect.TypeFor[embedding](), reflect.TypeFor[recursive](), reflect.TypeFor[struct{}](),
	reflect.TypeFor[struct{ *unexported }](), reflect.TypeFor[map[string]any](), reflect.TypeFor[[]any](),
}

var delegatedTypes = []reflect.Type{
	reflect.TypeFor[valueMarshaler](), reflect.TypeFor[pointerMarshaler](), reflect.TypeFor[pointerText](),
	reflect.TypeFor[textAppender](), reflect.TypeFor[streamMarshaler](), reflect.TypeFor[json.Number](),
	reflect.TypeFor[json.RawMessage](), reflect.TypeFor[netip.Addr](), reflect.TypeFor[big.Int](),
	reflect.TypeFor[json.Marshaler](), reflect.TypeFor[isZeroer](), reflect.TypeFor[complex64](),
	reflect.TypeFor[func()](), reflect.TypeFor[[]namedByte](), reflect.TypeFor[map[int]int](),
	reflect.TypeFor[map[pointerText]int](), reflect.TypeFor[conflicting](), reflect.TypeFor[SelfEmbedding](),
	reflect.TypeFor[struct{ time.Time }](), reflect.TypeFor[struct{ namedString }](),
	reflect.TypeFor[struct {
		unexported `json:"named"`
	}](),
}

var leafTypes = slices.Concat(plannedTypes, delegatedTypes)

func TestPlan_DelegatesOnlyUnsupportedTypes(t *testing.T) {
	for i, leaf := range leafTypes {
		if actual, expected := getPlan(leaf).op == opDelegate, i >= len(plannedTypes); actual != expected {
			t.Errorf("%v: delegated = %v, expected %v", leaf, actual, expected)
		}
	}
}

var (
	sampleTags = []string{
		"", "", "", "", "a", "B", "-", "-,", ",omitempty", ",omitempty", ",omitzero", ",omitzero", ",string",
		"c,omitempty,omitzero", ",omitempty,string", "é 1", "<", "'a'", "a,", ",embed", ",unknown", ",string,string",
	}
	sampleStrings = []string{
		"", "a", "b", "1", "1e2", "{ }", "null", "<b>&", "\"\\\n\x00\x7f", "é\u2028😀", "\xff", "\xfe", "\ufffd",
		"\uffff", "a string that is longer than two words",
	}
	sampleFloats = []float64{
		0, math.Copysign(0, -1), 1, -0.1, 1e-6, 1e-7, 999999999.999999, 1e9, 1e20, 1e21, 1e23, 5e-324, math.MaxFloat32,
	}
)

// A generator produces random types and values.
type generator struct{ *rand.Rand }

func pick[T any](g generator, choices []T) T { return choices[g.IntN(len(choices))] }

func (g generator) generateType(depth int) reflect.Type {
	if depth == 0 {
		return pick(g, pick(g, [][]reflect.Type{plannedTypes, plannedTypes, leafTypes}))
	}
	element := g.generateType(g.IntN(depth))
	switch g.IntN(7) {
	case 0:
		return reflect.PointerTo(element)
	case 1:
		return reflect.SliceOf(element)
	case 2:
		return reflect.ArrayOf(g.IntN(3), element)
	case 3:
		return reflect.MapOf(reflect.TypeFor[namedString](), element)
	}
	fields := make([]reflect.StructField, 1+g.IntN(3))
	for i := range fields {
		tag := reflect.StructTag(fmt.Sprintf("json:%q", pick(g, sampleTags)))
		fields[i] = reflect.StructField{Name: "ABC"[i : i+1], Type: g.generateType(g.IntN(depth)), Tag: tag}
	}
	return reflect.StructOf(fields)
}

func (g generator) generateValue(t reflect.Type, depth int) reflect.Value {
	v := reflect.New(t).Elem()
	g.fillValue(v, depth)
	return v
}

func (g generator) fillValue(v reflect.Value, depth int) {
	if depth == 0 || g.IntN(6) == 0 {
		return
	}
	if v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]() {
		for _, field := range v.Fields() {
			g.fillValue(field, depth-1)
		}
		return
	}
	if v.CanSet() {
		g.fillSettableValue(v, depth)
	}
}

func (g generator) fillSettableValue(v reflect.Value, depth int) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(g.Uint64()) >> g.IntN(64))
	case v.CanUint():
		v.SetUint(g.Uint64() >> g.IntN(64))
	case v.CanFloat():
		decimal := float64(g.Int64()>>g.IntN(64)) / math.Pow10(g.IntN(9))
		floats := []float64{pick(g, sampleFloats), math.Float64frombits(g.Uint64()), decimal, -decimal}
		v.SetFloat(pick(g, floats))
	case kind == reflect.String:
		v.SetString(pick(g, sampleStrings))
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(pick(g, sampleStrings)))
	case kind == reflect.Struct:
		zone := time.FixedZone("", pick(g, []int{0, 0, 3600, -19801, 24 * 3600}))
		v.Set(reflect.ValueOf(time.Unix(g.Int64N(3e11)-4e10, g.Int64N(2)*g.Int64N(1e9)).In(zone)))
	case kind == reflect.Pointer:
		v.Set(g.generateValue(v.Type().Elem(), depth-1).Addr())
	case kind == reflect.Interface && v.NumMethod() == 0:
		v.Set(g.generateValue(g.generateType(g.IntN(2)), depth-1))
	case kind == reflect.Interface:
		candidate := pick(g, []any{time.Unix(1, 0), (*pointerMarshaler)(nil), new(time.Time)})
		v.Set(reflect.ValueOf(candidate))
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range g.IntN(4) {
			key := g.generateValue(v.Type().Key(), 1)
			// Keys that encode identically have no defined order.
			if key.String() != "\xfe" && key.String() != "\ufffd" {
				v.SetMapIndex(key, g.generateValue(v.Type().Elem(), depth-1))
			}
		}
	case kind == reflect.Slice || kind == reflect.Array:
		if kind == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), g.IntN(4), 4))
		}
		for i := range v.Len() {
			g.fillValue(v.Index(i), depth-1)
		}
	}
}

func checkMatchesMarshal(t *testing.T, v any) {
	t.Helper()
	expected, expectedErr := json.Marshal(v)
	for _, capacity := range []int{0, 5, 1000} {
		actual, err := Append(append(make([]byte, 0, capacity), "kept"...), v)
		if !bytes.Equal(actual, append([]byte("kept"), expected...)) {
			t.Fatalf("%T:\n  actual %.2000s (%v)\nexpected kept%.2000s (%v)", v, actual, err, expected, expectedErr)
		}
		if reflect.TypeOf(err) != reflect.TypeOf(expectedErr) || fmt.Sprint(err) != fmt.Sprint(expectedErr) {
			t.Fatalf("%T: error is %#v (%[2]v), expected %#v (%[3]v)", v, err, expectedErr)
		}
	}
}

// checkType encodes random values of a type, both addressable and not.
func checkType(t *testing.T, g generator, valueType reflect.Type) {
	t.Helper()
	for range 6 {
		v := g.generateValue(valueType, 6)
		checkMatchesMarshal(t, v.Interface())
		checkMatchesMarshal(t, v.Addr().Interface())
	}
}

func TestAppend_MatchesMarshalForEveryTag(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 2))}
	for _, leaf := range leafTypes {
		checkType(t, g, leaf)
		for _, tag := range slices.Compact(slices.Clone(sampleTags)) {
			field := reflect.StructField{Name: "A", Type: leaf, Tag: reflect.StructTag(fmt.Sprintf("json:%q", tag))}
			checkType(t, g, reflect.StructOf([]reflect.StructField{field}))
		}
	}
}

func TestAppend_MatchesMarshalForRandomTypes(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(3, 4))}
	for range 2000 {
		checkType(t, g, g.generateType(3))
	}
}

func TestAppend_MatchesMarshalForSpecialValues(t *testing.T) {
	cyclicPointer := &recursive{private: 1}
	cyclicPointer.A = cyclicPointer
	cyclicMap := map[string]any{}
	cyclicMap["a"] = cyclicMap
	cyclicSlice := []any{nil}
	cyclicSlice[0] = cyclicSlice
	values := []any{nil, cyclicPointer, cyclicMap, cyclicSlice, []float64{math.NaN()}, float32(math.Inf(-1))}
	for _, f := range sampleFloats {
		values = append(values, struct {
			Empty float64 `json:",omitempty"`
			Zero  float32 `json:",omitzero"`
		}{Empty: f, Zero: float32(f)})
	}
	for _, depth := range []int{400, 10_000, 10_001} {
		var nested any
		for range depth {
			nested = []any{nested}
		}
		values = append(values, nested)
	}
	for _, v := range values {
		checkMatchesMarshal(t, v)
	}
}

func FuzzAppend_MatchesMarshal(f *testing.F) {
	f.Add(uint64(1), `{"a":[1.5,"<é",null],"B":{"c":1e21}}`, 0.1)
	f.Fuzz(func(t *testing.T, seed uint64, text string, number float64) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		checkType(t, g, g.generateType(3))
		var decoded any
		_ = json.Unmarshal([]byte(text), &decoded) // invalid text leaves it nil
		checkMatchesMarshal(t, map[string]any{text: text, "decoded": decoded})
		checkMatchesMarshal(t, []any{number, float32(number)})
	})
}
