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
	"sync"
	"testing"
	"unsafe"
)

// customOrder is a byte order that the package has no plan for.
type customOrder struct{ binary.ByteOrder }

func (o customOrder) PutUint16(b []byte, v uint16) { o.ByteOrder.PutUint16(b, ^v) }
func (o customOrder) Uint16(b []byte) uint16       { return ^o.ByteOrder.Uint16(b) }

var orders = []binary.ByteOrder{
	binary.BigEndian, binary.LittleEndian, binary.NativeEndian, customOrder{binary.BigEndian},
}

type namedFloat float32

var scalars = []any{false, int8(0), uint8(0), int16(0), uint16(0), int32(0), uint32(0), int64(0), uint64(0),
	float32(0), float64(0), complex64(0), complex128(0), namedFloat(0)}

// generateType returns a type that encoding/binary accepts, or occasionally one that
// it rejects.
func generateType(rng *rand.Rand, depth int) reflect.Type {
	switch n := rng.IntN(4 + 8/(depth*depth+1)); {
	case rng.IntN(300) == 0:
		return reflect.TypeOf([]any{0, "", []byte{}, new(int8), uintptr(0)}[rng.IntN(5)])
	case depth == 0 || n > 3:
		return reflect.TypeOf(scalars[rng.IntN(len(scalars))])
	case n == 0:
		elem := generateType(rng, depth-1)
		return reflect.ArrayOf(min([]int{0, 1, 2, 3, 16, 17, 70, 600}[rng.IntN(8)], 1500/int(elem.Size()+1)), elem)
	}
	fields := make([]reflect.StructField, rng.IntN(12))
	for i := range fields {
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: generateType(rng, rng.IntN(depth))}
		if rng.IntN(25) == 0 {
			fields[i].Name, fields[i].PkgPath = "_", "wire"
		}
	}
	return reflect.StructOf(fields)
}

// formatOutcome formats a call's results, or its panic, for comparison.
func formatOutcome(call func() (any, error)) (text string) {
	defer func() {
		if r := recover(); r != nil {
			text = fmt.Sprint("panic: ", r)
		}
	}()
	result, err := call()
	if b, ok := result.([]byte); ok {
		result = string(b)
	}
	return fmt.Sprint(result, err)
}

type codecFuncs struct {
	size   func(any) int
	append func([]byte, binary.ByteOrder, any) ([]byte, error)
	encode func([]byte, binary.ByteOrder, any) (int, error)
	write  func(io.Writer, binary.ByteOrder, any) error
	decode func([]byte, binary.ByteOrder, any) (int, error)
	read   func(io.Reader, binary.ByteOrder, any) error
}

var (
	wireFuncs     = codecFuncs{size: Size, append: Append, encode: Encode, write: Write, decode: Decode, read: Read}
	standardFuncs = codecFuncs{
		size: binary.Size, append: binary.Append, encode: binary.Encode,
		write: binary.Write, decode: binary.Decode, read: binary.Read,
	}
)

// recordOutcomes decodes input into a new value and encodes it again, with every
// function, and returns all observable results.
func (c codecFuncs) recordOutcomes(order binary.ByteOrder, newValue func() any, input []byte) []string {
	var outcomes []string
	record := func(call func() (any, error)) { outcomes = append(outcomes, formatOutcome(call)) }
	encode := func(v any) {
		record(func() (any, error) { return c.size(v), nil })
		record(func() (any, error) {
			dirty := bytes.Repeat([]byte{0xee}, len(input)+40)
			out, err := c.append(dirty[:3], order, v)
			return string(out) + string(dirty), err
		})
		for _, size := range []int{len(input) / 2, len(input), len(input) + 40} {
			record(func() (any, error) {
				dirty := bytes.Repeat([]byte{0xee}, size)
				n, err := c.encode(dirty, order, v)
				return fmt.Sprint(n, string(dirty)), err
			})
		}
		record(func() (any, error) {
			var w bytes.Buffer
			err := c.write(&w, order, v)
			return w.Bytes(), err
		})
	}
	for _, in := range [][]byte{input, input[:len(input)/2], nil} {
		decoded, read := newValue(), newValue()
		record(func() (any, error) { return c.decode(in, order, decoded) })
		record(func() (any, error) { return binary.Append(nil, binary.BigEndian, decoded) })
		record(func() (any, error) {
			r := bytes.NewReader(append(in[:len(in):len(in)], in[:len(in)/3]...))
			err := c.read(r, order, read)
			return r.Len(), err
		})
		if len(in) == len(input) {
			encode(read)
			if v := reflect.Indirect(reflect.ValueOf(decoded)); v.IsValid() {
				encode(v.Interface())
			}
		}
	}
	return outcomes
}

func assertMatchesStandard(t *testing.T, newValue func() any, fill func([]byte)) {
	t.Helper()
	input := make([]byte, max(binary.Size(newValue()), 0))
	fill(input)
	for _, order := range orders {
		actual := wireFuncs.recordOutcomes(order, newValue, input)
		expected := standardFuncs.recordOutcomes(order, newValue, input)
		for i := range expected {
			if actual[i] != expected[i] {
				t.Fatalf("%T in %v, step %d:\n  actual %.300q\nexpected %.300q",
					newValue(), order, i, actual[i], expected[i])
			}
		}
	}
}

func FuzzCodec(f *testing.F) {
	for seed := range uint64(200) {
		f.Add(seed, []byte(nil))
	}
	f.Add(uint64(1), []byte{0x7f, 0x80, 0x80, 0x7f})
	f.Fuzz(func(t *testing.T, seed uint64, start []byte) {
		// Types made by reflection are never freed, so their number is bounded.
		typ := generateType(rand.New(rand.NewPCG(seed%20000, 0)), 3)
		rng := rand.New(rand.NewPCG(seed, 1))
		length := min([]int{0, 1, 1, 2, 2, 3, 15, 16, 17, 1100}[rng.IntN(10)], (blockSize+2000)/int(typ.Size()+1))
		// One signalling NaN sends a whole value to encoding/binary, so most
		// inputs avoid the two bytes that any NaN starts with.
		avoidNaN := rng.IntN(4) > 0
		fill := func(p []byte) {
			for i := range p {
				p[i] = byte(rng.IntN(256) * min(rng.IntN(8), 1))
				if avoidNaN && p[i]&0x7f == 0x7f {
					p[i]--
				}
			}
			copy(p, start)
		}
		assertMatchesStandard(t, func() any { return reflect.New(typ).Interface() }, fill)
		newSlice := func() any { return reflect.MakeSlice(reflect.SliceOf(typ), length, length).Interface() }
		assertMatchesStandard(t, newSlice, fill)
	})
}

type inner struct{ A, B uint16 }

type embedding struct {
	inner
	C uint8
}

type partlyExported struct {
	A uint32
	b uint16
}

func TestCodec_UnusualArguments(t *testing.T) {
	for _, newValue := range []func() any{
		func() any { return nil },
		func() any { return (*inner)(nil) },
		func() any { return (*uint32)(nil) },
		func() any { return []inner(nil) },
		func() any { return uint32(7) },
		func() any { return inner{1, 2} },
		func() any { return new(*inner) },
		func() any { return &[]inner{{1, 2}, {3, 4}} },
		func() any { return [][3]uint16{{1, 2, 3}, {4, 5, 6}} },
		func() any { return [][]byte{{1}} },
		func() any { return map[int8]int8{} },
		func() any { return new(embedding) },
		func() any { return &partlyExported{1, 2} },
		func() any { return new(struct{ A [100]partlyExported }) },
		func() any { return new([1 << 10]struct{}) },
		func() any { return new(struct{ A [0]string }) },
		func() any { return new(struct{ A, B [2500]uint32 }) },
	} {
		assertMatchesStandard(t, newValue, func(p []byte) { _, _ = rand.NewChaCha8([32]byte{}).Read(p) })
	}
}

func TestCodec_SignallingNaN(t *testing.T) {
	type deep struct{ A [30]struct{ B, C float32 } }
	for _, bits := range []uint32{0x7f800000, 0x7f800001, 0xffbfffff, 0x7fc00000} {
		nan := math.Float32frombits(bits)
		for _, newValue := range []func() any{
			func() any { return []float32{1, nan} },
			func() any { return &[2]float32{1, nan} },
			func() any { return []namedFloat{1, namedFloat(nan)} },
			func() any { v := new(deep); v.A[29].C = nan; return v },
		} {
			assertMatchesStandard(t, newValue, func(p []byte) { binary.BigEndian.PutUint32(p[len(p)-4:], bits) })
			actual, _ := Append(nil, binary.BigEndian, newValue())
			if expected, _ := binary.Append(nil, binary.BigEndian, newValue()); !bytes.Equal(actual, expected) {
				t.Errorf("%#x in %T: actual %x, expected %x", bits, newValue(), actual, expected)
			}
		}
	}
}

func TestDecode_WritesOnlyItsFields(t *testing.T) {
	type reserved struct {
		A, B uint64
		_    [8]byte
	}
	type flags struct {
		A, B uint64
		C    [8]bool
	}
	input := bytes.Repeat([]byte{0xaa}, 100*24)
	for _, count := range []int{1, 40} {
		blanks, bools := make([]reserved, count+2), make([]flags, count+2)
		memory := [][]byte{
			sliceBytes(unsafe.Pointer(&blanks[0]), 0, len(blanks)*24),
			sliceBytes(unsafe.Pointer(&bools[0]), 0, len(bools)*24),
		}
		for i, v := range []any{blanks[1 : 1+count], bools[1 : 1+count]} {
			untouched := bytes.Repeat([]byte{0x55}, 24)
			copy(memory[i], bytes.Repeat(untouched, count+2))
			if _, err := Decode(input, binary.BigEndian, v); err != nil {
				t.Fatal(err)
			}
			element := append(input[:16:16], bytes.Repeat([]byte{0x55, 1}[i:i+1], 8)...)
			expected := bytes.Join([][]byte{untouched, bytes.Repeat(element, count), untouched}, nil)
			if !bytes.Equal(memory[i], expected) {
				t.Errorf("%T: memory is %x", v, memory[i])
			}
		}
	}
}

func TestShuffle_StaysInBounds(t *testing.T) {
	for seed := range uint64(500) {
		data := reflect.New(generateType(rand.New(rand.NewPCG(seed, 0)), 3)).Interface()
		big, little := getPlan(binary.BigEndian, data), getPlan(binary.LittleEndian, data)
		for _, prog := range []program{big.encoder, big.decoder, little.encoder, little.decoder} {
			for _, s := range prog.shuffles {
				dstEnd, srcEnd := int(s.dst)+vectorSize, int(max(s.src[0], s.src[1]))+vectorSize
				if dstEnd > prog.groupSize*prog.dstSize || srcEnd > prog.groupSize*prog.srcSize {
					t.Fatalf("seed %d: %+v overruns", seed, s)
				}
			}
		}
	}
}

func TestPlanCache_ConcurrentFirstUse(t *testing.T) {
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for n := range len(planSlots) + 100 { // more types than slots
				actual := Size(reflect.New(reflect.ArrayOf(n, reflect.TypeFor[inner]())).Interface())
				if actual != 4*n {
					t.Errorf("%d elements have size %d", n, actual)
				}
			}
		})
	}
	wg.Wait()
}

func TestWrite_WriterError(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	if err := Write(w, binary.BigEndian, &inner{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("actual %v", err)
	}
}
