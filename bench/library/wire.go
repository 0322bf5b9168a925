package library

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lunixbochs/struc"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/wire"
)

func listWireBenchmarks() []measure.Benchmark {
	return []measure.Benchmark{
		{Name: "wire/apns/tags", Setup: setUpAPNsTags},
		{Name: "wire/apns/builder", Setup: setUpAPNsBuilder},
		{Name: "wire/apns/decode", Setup: setUpAPNsDecode},
		{Name: "wire/encode/struct", Setup: newTickEncodeSetup(1, 8)},
		{Name: "wire/encode/1000-structs", Setup: newTickEncodeSetup(1000, 14)},
		{Name: "wire/decode/struct", Setup: newTickDecodeSetup(1, 8)},
		{Name: "wire/decode/1000-structs", Setup: newTickDecodeSetup(1000, 14)},
	}
}

// A tick is a market data record: ten fields of mixed widths, with padding.
type tick struct {
	Kind     uint8
	Buy      bool
	Venue    uint16
	Symbol   uint32
	Time     int64
	Price    float64
	Quantity uint32
	Spread   float32
	Flags    uint16
	Order    uint64
}

const tickSize = 42

func generateTicks(n int) []tick {
	rng := rand.New(rand.NewPCG(1, 2))
	ticks := make([]tick, n)
	for i := range ticks {
		ticks[i] = tick{
			Kind:     uint8(rng.IntN(5)),
			Buy:      rng.IntN(2) == 0,
			Venue:    uint16(rng.IntN(300)),
			Symbol:   rng.Uint32(),
			Time:     rng.Int64(),
			Price:    100 * rng.Float64(),
			Quantity: rng.Uint32N(1e5),
			Spread:   rng.Float32(),
			Flags:    uint16(rng.Uint32()),
			Order:    rng.Uint64(),
		}
	}
	return ticks
}

// getTickArgument returns a pointer for a single tick, and otherwise the slice.
func getTickArgument(ticks []tick) any {
	if len(ticks) == 1 {
		return &ticks[0]
	}
	return ticks
}

func appendTicksManually(dst []byte, ticks []tick) []byte {
	be, start := binary.BigEndian, len(dst)
	dst = slices.Grow(dst, len(ticks)*tickSize)[:start+len(ticks)*tickSize]
	for i := range ticks {
		t, b := &ticks[i], (*[tickSize]byte)(dst[start+i*tickSize:])
		var buy byte
		if t.Buy {
			buy = 1
		}
		b[0], b[1] = t.Kind, buy
		be.PutUint16(b[2:], t.Venue)
		be.PutUint32(b[4:], t.Symbol)
		be.PutUint64(b[8:], uint64(t.Time))
		be.PutUint64(b[16:], math.Float64bits(t.Price))
		be.PutUint32(b[24:], t.Quantity)
		be.PutUint32(b[28:], math.Float32bits(t.Spread))
		be.PutUint16(b[32:], t.Flags)
		be.PutUint64(b[34:], t.Order)
	}
	return dst
}

func decodeTicksManually(src []byte, ticks []tick) error {
	if len(src) < len(ticks)*tickSize {
		return errors.New("buffer too small")
	}
	be := binary.BigEndian
	for i := range ticks {
		t, b := &ticks[i], (*[tickSize]byte)(src[i*tickSize:])
		t.Kind, t.Buy, t.Venue, t.Symbol = b[0], b[1] != 0, be.Uint16(b[2:]), be.Uint32(b[4:])
		t.Time, t.Price = int64(be.Uint64(b[8:])), math.Float64frombits(be.Uint64(b[16:]))
		t.Quantity, t.Spread = be.Uint32(b[24:]), math.Float32frombits(be.Uint32(b[28:]))
		t.Flags, t.Order = be.Uint16(b[32:]), be.Uint64(b[34:])
	}
	return nil
}

// An encoderVariant's encode appends a benchmark's bytes to dst.
type encoderVariant struct {
	name   string
	target float64
	encode func(dst []byte) ([]byte, error)
}

// newEncoderCandidates verifies that the variants produce the same bytes, and times
// each with a reused destination.
func newEncoderCandidates(variants []encoderVariant) ([]measure.Candidate, error) {
	expected, err := variants[0].encode(nil)
	if err != nil {
		return nil, err
	}
	buf := make([]byte, 0, 2*len(expected))
	var candidates []measure.Candidate
	for _, variant := range variants {
		if actual, err := variant.encode(buf); err != nil || !bytes.Equal(actual, expected) {
			return nil, newMismatchError(variant.name, err)
		}
		run := measure.NewTimedLoop(func(n int) {
			for range n {
				_, _ = variant.encode(buf)
			}
		})
		candidates = append(candidates, measure.Candidate{Name: variant.name, Target: variant.target, Run: run})
	}
	return candidates, nil
}

func newTickEncodeSetup(count int, target float64) setupFunc {
	return func(func(func())) ([]measure.Candidate, error) {
		ticks := generateTicks(count)
		data := getTickArgument(ticks)
		var strucOutput bytes.Buffer
		return newEncoderCandidates([]encoderVariant{
			{name: "millrace", encode: func(dst []byte) ([]byte, error) {
				return wire.Append(dst, binary.BigEndian, data)
			}},
			{name: "binary.Append", target: target, encode: func(dst []byte) ([]byte, error) {
				return binary.Append(dst, binary.BigEndian, data)
			}},
			{name: "hand-written", encode: func(dst []byte) ([]byte, error) {
				return appendTicksManually(dst, ticks), nil
			}},
			{name: "struc", encode: func([]byte) ([]byte, error) {
				strucOutput.Reset()
				for i := range ticks {
					if err := struc.Pack(&strucOutput, &ticks[i]); err != nil {
						return nil, err
					}
				}
				return strucOutput.Bytes(), nil
			}},
		})
	}
}

func newTickDecodeSetup(count int, target float64) setupFunc {
	return func(func(func())) ([]measure.Candidate, error) {
		expected, ticks := generateTicks(count), make([]tick, count)
		src, data := appendTicksManually(nil, expected), getTickArgument(ticks)
		var candidates []measure.Candidate
		for _, variant := range []struct {
			name   string
			target float64
			decode func() error
		}{
			{name: "millrace", decode: func() error {
				_, err := wire.Decode(src, binary.BigEndian, data)
				return err
			}},
			{name: "binary.Decode", target: target, decode: func() error {
				_, err := binary.Decode(src, binary.BigEndian, data)
				return err
			}},
			{name: "hand-written", decode: func() error { return decodeTicksManually(src, ticks) }},
		} {
			clear(ticks)
			if err := variant.decode(); err != nil || !slices.Equal(ticks, expected) {
				return nil, newMismatchError(variant.name, err)
			}
			run := measure.NewTimedLoop(func(n int) {
				for range n {
					_ = variant.decode()
				}
			})
			candidates = append(candidates, measure.Candidate{Name: variant.name, Target: variant.target, Run: run})
		}
		return candidates, nil
	}
}
