package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// A generatedField is a random struct field and its reference encoder.
type generatedField struct {
	typ     reflect.Type
	options []string
	isBlank bool
	// fill sets dst, unless it is blank, to a random value, and returns the
	// expected encoding.
	fill func(dst reflect.Value, rng *rand.Rand) []byte
}

type typeGenerator struct {
	rng   *rand.Rand
	order Order
	// isSimple restricts the generator to the fields that a template supports.
	isSimple bool
}

func generateBytes(rng *rand.Rand, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(rng.Uint32())
	}
	return data
}

func (g typeGenerator) generateFixed() generatedField {
	type mixed struct {
		A bool
		_ uint16
		B [3]int32
	}
	values := []any{
		false, uint8(0), int16(0), uint32(0), int64(0), [1]byte{}, [5]byte{}, [16]byte{}, [37]byte{}, mixed{},
	}
	typ := reflect.TypeOf(values[g.rng.IntN(len(values))])
	return generatedField{typ: typ, fill: func(dst reflect.Value, rng *rand.Rand) []byte {
		_, _ = binary.Decode(generateBytes(rng, 64), binary.BigEndian, dst.Addr().Interface())
		return encodeStandard(g.order, dst.Interface())
	}}
}

func (g typeGenerator) generateBlank() generatedField {
	value := g.rng.Uint32()
	field := generatedField{typ: reflect.TypeFor[uint32](), isBlank: true}
	expected := make([]byte, 4)
	switch g.rng.IntN(4) {
	case 0:
		field.options, expected = []string{fmt.Sprintf("const=%#x", value)}, encodeStandard(g.order, value)
	case 1:
		field.options = []string{fmt.Sprint("const=", value), "varint"}
		expected = binary.AppendUvarint(nil, uint64(value))
	case 2:
		field.typ, field.options, expected = reflect.TypeFor[[3]byte](), []string{"const=abc"}, []byte("abc")
	}
	field.fill = func(reflect.Value, *rand.Rand) []byte { return expected }
	return field
}

func (g typeGenerator) generatePacked() generatedField {
	switch g.rng.IntN(3) {
	case 0:
		fill := func(dst reflect.Value, rng *rand.Rand) []byte {
			dst.SetInt(int64(rng.Int32N(1<<24) - 1<<23))
			return encode24(g.order, uint32(dst.Int()))
		}
		return generatedField{typ: reflect.TypeFor[int32](), options: []string{"bits=24"}, fill: fill}
	case 1:
		fill := func(dst reflect.Value, rng *rand.Rand) []byte {
			dst.SetInt(int64(int16(rng.Uint32()) >> rng.IntN(16)))
			return binary.AppendVarint(nil, dst.Int())
		}
		return generatedField{typ: reflect.TypeFor[int16](), options: []string{"varint"}, fill: fill}
	}
	fill := func(dst reflect.Value, rng *rand.Rand) []byte {
		dst.SetUint(rng.Uint64() >> rng.IntN(64))
		return binary.AppendUvarint(nil, dst.Uint())
	}
	return generatedField{typ: reflect.TypeFor[uint64](), options: []string{"varint"}, fill: fill}
}

func (g typeGenerator) generateText() generatedField {
	typ := []reflect.Type{reflect.TypeFor[string](), reflect.TypeFor[[]byte]()}[g.rng.IntN(2)]
	return generatedField{typ: typ, fill: func(dst reflect.Value, rng *rand.Rand) []byte {
		text := generateBytes(rng, rng.IntN(1<<rng.IntN(8)))
		if len(text) > 0 {
			dst.Set(reflect.ValueOf(text).Convert(typ))
		}
		return text
	}}
}

// generateList returns an array of two elements, or a slice without a delimiter.
func (g typeGenerator) generateList(depth int, isArray bool) generatedField {
	element := []generatedField{g.generateFixed(), g.generatePacked(), g.generateStruct(depth, false)}[g.rng.IntN(3)]
	typ := reflect.SliceOf(element.typ)
	if isArray {
		typ = reflect.ArrayOf(2, element.typ)
	}
	fill := func(dst reflect.Value, rng *rand.Rand) (expected []byte) {
		if count := rng.IntN(6); !isArray && count > 0 {
			dst.Set(reflect.MakeSlice(typ, count, count))
		}
		for i := range dst.Len() {
			expected = append(expected, element.fill(dst.Index(i), rng)...)
		}
		return expected
	}
	return generatedField{typ: typ, options: element.options, fill: fill}
}

// addPrefix wraps field in a len or count option, at least minWidth bits wide.
func (g typeGenerator) addPrefix(field generatedField, option string, minWidth int) generatedField {
	widths := []string{"8", "16", "24", "32", "uvarint"}[minWidth/8-1:]
	if g.isSimple {
		widths = widths[:len(widths)-1]
	}
	width := widths[g.rng.IntN(len(widths))]
	prefix := prefixByName[width]
	wrapped := field
	wrapped.options = append(slices.Clone(field.options), option+"="+width)
	if option == "len" && g.rng.IntN(3) == 0 {
		wrapped.options, prefix = append(wrapped.options, "inclusive"), prefix|Inclusive
	}
	wrapped.fill = func(dst reflect.Value, rng *rand.Rand) []byte {
		body := field.fill(dst, rng)
		if option == "count" {
			return append(encodePrefix(g.order, prefix, dst.Len()), body...)
		}
		return addLengthPrefix(g.order, prefix, body)
	}
	return wrapped
}

func (g typeGenerator) generateField(depth int) generatedField {
	kindCount := 11
	if g.isSimple {
		kindCount = 6
	}
	switch kind := g.rng.IntN(kindCount); {
	case kind == 0:
		return g.addPrefix(g.generateFixed(), "len", 8)
	case kind == 1:
		return g.generateBlank()
	case kind == 2:
		return g.addPrefix(g.generateText(), "len", 8)
	case kind == 6:
		return g.generatePacked()
	case kind == 3 || depth == 0:
		return g.generateFixed()
	case kind == 4:
		return g.generateStruct(depth-1, false)
	case kind == 5:
		return g.addPrefix(g.generateStruct(depth-1, true), "len", 24)
	case kind == 7:
		return g.generateList(depth-1, true)
	case kind == 8:
		return g.addPrefix(g.generateList(depth-1, false), "len", 24)
	case kind == 9:
		return g.addPrefix(g.generatePacked(), "len", 8)
	}
	return g.addPrefix(g.generateList(depth-1, false), "count", 8)
}

func (g typeGenerator) generateStruct(depth int, allowRest bool) generatedField {
	fields := []generatedField{g.addPrefix(g.generateBlank(), "len", 8)} // guarantees a tag
	for range g.rng.IntN(5) {
		fields = slices.Insert(fields, g.rng.IntN(len(fields)+1), g.generateField(depth))
	}
	if allowRest && g.rng.IntN(2) == 0 {
		last := g.generateText()
		if !g.isSimple && g.rng.IntN(2) == 0 {
			last = g.generateList(0, false)
		}
		last.options = append(last.options, "rest")
		fields = append(fields, last)
	}
	declarations := make([]reflect.StructField, len(fields))
	for i, field := range fields {
		tag := reflect.StructTag(fmt.Sprintf("wire:%q", strings.Join(field.options, ",")))
		declarations[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: field.typ, Tag: tag}
		if field.isBlank {
			declarations[i].Name, declarations[i].PkgPath = "_", "wire"
		}
	}
	fill := func(dst reflect.Value, rng *rand.Rand) (expected []byte) {
		for i, field := range fields {
			expected = append(expected, field.fill(dst.Field(i), rng)...)
		}
		return expected
	}
	return generatedField{typ: reflect.StructOf(declarations), fill: fill}
}

func assertEncodes(t *testing.T, order binary.ByteOrder, data any, expected []byte) {
	t.Helper()
	guard := bytes.Repeat([]byte{0xee}, 20)
	// The first call uses the general encoder, and the others may use a template.
	for _, spare := range []int{0, len(expected), len(expected) + len(guard)} {
		memory := slices.Concat([]byte("pre"), bytes.Repeat([]byte{0xee}, len(expected)), guard)
		actual, err := Append(memory[:3:3+spare], order, data)
		if err != nil || string(actual) != "pre"+string(expected) || !bytes.HasSuffix(memory, guard) {
			t.Fatalf("Append(%T) with %d spare bytes = %x, %v; expected %x", data, spare, memory, err, expected)
		}
	}
	buf := make([]byte, len(expected))
	if n, err := Encode(buf, order, data); n != len(buf) || err != nil || !bytes.Equal(buf, expected) {
		t.Errorf("Encode(%T) = %d, %v", data, n, err)
	}
	if _, err := Encode(buf[1:], order, data); !errors.Is(err, io.ErrShortBuffer) || !bytes.Equal(buf, expected) {
		t.Errorf("Encode(%T) into a short buffer returned %v", data, err)
	}
	var written bytes.Buffer
	if err := Write(&written, order, data); err != nil || !bytes.Equal(written.Bytes(), expected) {
		t.Errorf("Write(%T) returned %v", data, err)
	}
	if actual := Size(data); actual != len(expected) {
		t.Errorf("Size(%T) = %d, expected %d", data, actual, len(expected))
	}
}

// FuzzTagged compares a random tagged type with its reference encoder, and decodes
// the complete, truncated and corrupted encoding.
func FuzzTagged(f *testing.F) {
	for seed := range uint64(600) {
		f.Add(seed, []byte{byte(seed), 0xff})
	}
	f.Fuzz(func(t *testing.T, seed uint64, corruption []byte) {
		typeSeed := seed % 20000 // types created by reflection are never freed
		g := typeGenerator{rng: rand.New(rand.NewPCG(typeSeed, 0)), order: typeSeed&1 == 0, isSimple: typeSeed&2 == 0}
		root, order := g.generateStruct(2, false), getStandardOrder(g.order)
		rng := rand.New(rand.NewPCG(seed, 1))
		value := reflect.New(root.typ)
		expected := root.fill(value.Elem(), rng)
		assertEncodes(t, order, value.Interface(), expected)
		assertEncodes(t, order, value.Elem().Interface(), expected)

		decoded := reflect.New(root.typ)
		root.fill(decoded.Elem(), rng) // Decode must replace all previous contents
		input := append(slices.Clone(expected), 0xff)
		n, err := Decode(input, order, decoded.Interface())
		clear(input)
		if n != len(expected) || err != nil || !reflect.DeepEqual(decoded.Interface(), value.Interface()) {
			t.Fatalf("Decode = %d, %v and %+v; expected %+v", n, err, decoded, value)
		}
		truncated := expected[:rng.IntN(len(expected))]
		if _, err := Decode(truncated, order, decoded.Interface()); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("Decode of %d of %d bytes returned %v", len(truncated), len(expected), err)
		}
		copy(expected[len(truncated):], corruption)
		if n, err := Decode(expected, order, decoded.Interface()); err == nil && Size(decoded.Interface()) > n {
			t.Errorf("%d corrupted bytes decoded to a larger value, %+v", n, decoded)
		}
	})
}

type taggedRecord struct {
	_    uint8  `wire:"const=7"`
	Name string `wire:"len=8"`
	Body struct {
		Level uint32   `wire:"bits=24"`
		Ports []uint16 `wire:"count=8"`
		Data  []byte   `wire:"rest"`
	} `wire:"len=8,inclusive"`
	ID uint8 `wire:"varint"`
}

func TestTagged_ValueOutOfRange(t *testing.T) {
	for name, c := range map[string]struct {
		modify   func(*taggedRecord)
		expected error
	}{
		"Name":       {modify: func(r *taggedRecord) { r.Name = strings.Repeat("x", 256) }, expected: ErrTooLarge},
		"Body.Level": {modify: func(r *taggedRecord) { r.Body.Level = 1 << 24 }, expected: ErrOverflow},
		"Body.Ports": {modify: func(r *taggedRecord) { r.Body.Ports = make([]uint16, 256) }, expected: ErrTooLarge},
		"Body":       {modify: func(r *taggedRecord) { r.Body.Data = make([]byte, 251) }, expected: ErrTooLarge},
	} {
		var record taggedRecord
		c.modify(&record)
		_, err := Append(nil, binary.BigEndian, &record)
		if !errors.Is(err, c.expected) || !strings.Contains(err.Error(), "taggedRecord."+name+":") {
			t.Errorf("%s: error = %v, expected %v", name, err, c.expected)
		}
		if actual := Size(&record); actual != -1 {
			t.Errorf("%s: Size = %d, expected -1", name, actual)
		}
	}
}

func TestTemplate_LengthBoundary(t *testing.T) {
	var message struct {
		Data []byte `wire:"len=8,inclusive"`
	}
	if getPlan(binary.BigEndian, &message).tagged.template == nil {
		t.Fatal("the type has no template")
	}
	for size, expected := range map[int]error{math.MaxUint8 - 1: nil, math.MaxUint8: ErrTooLarge} {
		message.Data = make([]byte, size)
		if _, err := Append(make([]byte, 0, 1000), binary.BigEndian, &message); !errors.Is(err, expected) {
			t.Errorf("%d bytes: error = %v, expected %v", size, err, expected)
		}
	}
}

func TestTagged_InvalidInput(t *testing.T) {
	for input, c := range map[string]struct {
		expected error
		message  string
	}{
		"\x08":                                 {ErrMalformed, "at byte 0: field taggedRecord._: malformed input"},
		"\x07\x05abc":                          {io.ErrUnexpectedEOF, "at byte 2: field taggedRecord.Name"},
		"\x07\x00\x00":                         {ErrMalformed, "inclusive length 0"},
		"\x07\x00\x05\x00\x00\x00\xff":         {io.ErrUnexpectedEOF, "field taggedRecord.Body.Ports"},
		"\x07\x00\x05\x00\x00\x00\x00\x80\x02": {ErrOverflow, "varint 256 exceeds the limit 255"},
	} {
		_, err := Decode([]byte(input), binary.BigEndian, new(taggedRecord))
		if !errors.Is(err, c.expected) || !strings.Contains(err.Error(), c.message) {
			t.Errorf("%q: error = %v, expected %q", input, err, c.message)
		}
	}
}

func TestTagged_SliceReuse(t *testing.T) {
	var message struct {
		Data  []byte   `wire:"len=8"`
		Ports []uint16 `wire:"len=8"`
	}
	decode := func(input string) {
		if _, err := Decode([]byte(input), binary.BigEndian, &message); err != nil {
			t.Fatal(err)
		}
	}
	decode("\x01a\x02\x00\x01")
	first := message
	decode("\x01b\x02\x00\x02")
	if first.Data[0] != 'a' || first.Ports[0] != 1 {
		t.Errorf("the second Decode overwrote the first result: %v", first)
	}
	message.Data, message.Ports = first.Data[:0], first.Ports[:0]
	decode("\x01c\x02\x00\x03")
	if first.Data[0] != 'c' || first.Ports[0] != 3 {
		t.Errorf("Decode did not reuse the empty slices: %v", first)
	}
}

func TestTagged_ReadSlice(t *testing.T) {
	type sample struct {
		_     uint8 `wire:"const=1"`
		Value int32 `wire:"bits=24"`
	}
	const encoded = "\x01\xff\xff\xfe\x01\x00\x00\x05"
	expected, actual := []sample{{Value: -2}, {Value: 5}}, make([]sample, 2)
	assertEncodes(t, binary.BigEndian, expected, []byte(encoded))
	src := strings.NewReader(encoded + "next")
	if err := Read(src, binary.BigEndian, actual); err != nil || !slices.Equal(actual, expected) || src.Len() != 4 {
		t.Errorf("Read = %v, %v, with %d bytes remaining", actual, err, src.Len())
	}
}

func TestTagged_InvalidArgument(t *testing.T) {
	order := binary.BigEndian
	for expected, call := range map[string]func() error{
		"nil pointer":      func() error { return Write(io.Discard, order, (*taggedRecord)(nil)) },
		"custom ByteOrder": func() error { return Write(io.Discard, customOrder{order}, new(taggedRecord)) },
		"pass a pointer":   func() error { _, err := Decode(nil, order, taggedRecord{}); return err },
		"is a nil pointer": func() error { _, err := Decode(nil, order, (*taggedRecord)(nil)); return err },
		"FrameReader":      func() error { return Read(strings.NewReader(""), order, new(taggedRecord)) },
	} {
		if err := call(); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("error = %v, expected %q", err, expected)
		}
	}
}

type treeNode struct {
	Children []treeNode `wire:"count=8"`
}

func TestTagged_InvalidType(t *testing.T) {
	type unbounded struct {
		A string `wire:"rest"`
	}
	type unexported struct {
		a uint8 `wire:"varint"`
	}
	for _, c := range []struct {
		value         any
		tag, expected string
	}{
		{"", "len=12", "the width must be"},
		{"", "size=8", `unknown or repeated option "size=8"`},
		{"", "len=8,rest", "only one of"},
		{"", "count=8,inclusive", "inclusive requires len"},
		{"", "len=8,varint", "require an integer"},
		{"", "", "requires one of the options"},
		{[]string{}, "count=8", "field Field[]: type string requires"},
		{int32(0), "bits=24,varint", "mutually exclusive"},
		{int16(0), "bits=24", "requires an int32 or uint32"},
		{1.5, "varint", "requires an integer"},
		{int8(0), "count=8", "require a string or slice"},
		{int8(0), "const=1", "requires a blank"},
		{0, "len=8", "has no fixed size"},
		{new(int8), "len=8", "has no fixed size"},
		{[256]byte{}, "len=8", "too large for its 8-bit length prefix"},
		{[]struct{}{}, "count=8", "encoded size of 0"},
		{unbounded{}, "", "follows a field with the option rest"},
		{[]unbounded{}, "count=8", "end in a field with the option rest"},
		{unexported{a: 1}, "", "not exported"},
		{treeNode{}, "", "recursive type"},
	} {
		typ := reflect.StructOf([]reflect.StructField{
			{Name: "Field", Type: reflect.TypeOf(c.value), Tag: reflect.StructTag(fmt.Sprintf("wire:%q", c.tag))},
			{Name: "Last", Type: reflect.TypeFor[uint8](), Tag: `wire:"varint"`},
		})
		_, err := Append(nil, binary.BigEndian, reflect.New(typ).Interface())
		if err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("%T with tag %q: error = %v, expected %q", c.value, c.tag, err, c.expected)
		}
	}
}

func TestTagged_InvalidConstant(t *testing.T) {
	for expected, data := range map[string]any{
		"out of range": new(struct {
			_ uint8 `wire:"const=256"`
		}),
		"does not fit in 24 bits": new(struct {
			_ uint32 `wire:"const=0x1000000,bits=24"`
		}),
		"the value has 3 bytes": new(struct {
			_ [4]byte `wire:"const=GIF"`
		}),
	} {
		if _, err := Append(nil, binary.BigEndian, data); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("error = %v, expected %q", err, expected)
		}
	}
}
