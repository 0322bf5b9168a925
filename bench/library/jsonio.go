package library

import (
	"bytes"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"sync"

	"github.com/bytedance/sonic"
	sonicencoder "github.com/bytedance/sonic/encoder"
	goccy "github.com/goccy/go-json"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/jsonio"
)

func listJSONBenchmarks() []measure.Benchmark {
	return []measure.Benchmark{
		{Name: "jsonio/decode/small", Setup: newJSONDecodeSetup(generateCustomers, 0)},
		{Name: "jsonio/decode/10KiB", Setup: newJSONDecodeSetup(newBatchGenerator(10<<10), 0)},
		{Name: "jsonio/encode/small", Setup: newJSONEncodeSetup(generateCustomers, 2.5)},
		{Name: "jsonio/encode/10KiB", Setup: newJSONEncodeSetup(newBatchGenerator(10<<10), 2.5)},
		{Name: "jsonio/lines/decode/100MB", Setup: setUpLinesDecode},
		{Name: "jsonio/lines/encode/100MB", Setup: setUpLinesEncode},
		{Name: "jsonio/handler/10KiB-gzip", Setup: setUpJSONHandler},
	}
}

// generateCustomers returns distinct small values. Candidates cycle through them,
// because one repeated input would always hit string caches and branch predictors.
func generateCustomers() (customers []customer) {
	for _, o := range generateOrders(256 << 10) {
		customers = append(customers, o.Customer)
	}
	return customers
}

// newBatchGenerator returns a generator of slices whose JSON is about size bytes long.
func newBatchGenerator(size int) func() [][]order {
	return func() [][]order {
		length, orders := len(generateOrders(size)), generateOrders(max(1<<20, size))
		return slices.Collect(slices.Chunk(orders[:len(orders)/length*length], length))
	}
}

// cycleItems returns a function that cycles through items indefinitely.
func cycleItems[T any](items []T) func() T {
	index := -1
	return func() T {
		index++
		if index == len(items) {
			index = 0
		}
		return items[index]
	}
}

func unmarshalV2(data []byte, v any) error { return jsonv2.Unmarshal(data, v) }

// newPooledDecoder returns the tuned baseline: read into a pooled buffer, then unmarshal.
func newPooledDecoder(unmarshal func([]byte, any) error) func(io.Reader, any) error {
	buffers := sync.Pool{New: func() any { return new(bytes.Buffer) }}
	return func(r io.Reader, v any) error {
		buffer := buffers.Get().(*bytes.Buffer)
		defer buffers.Put(buffer)
		buffer.Reset()
		if _, err := buffer.ReadFrom(r); err != nil {
			return err
		}
		return unmarshal(buffer.Bytes(), v)
	}
}

func newJSONDecodeSetup[T any](generate func() []T, target float64) setupFunc {
	return func(func(func())) ([]measure.Candidate, error) {
		values := generate()
		var inputs [][]byte
		for _, value := range values {
			inputs = append(inputs, mustMarshal(value))
		}
		var candidates []measure.Candidate
		for _, decoder := range []struct {
			name   string
			target float64
			decode func(io.Reader, any) error
		}{
			{name: "millrace", decode: func(r io.Reader, v any) error { return jsonio.Decode(r, v) }},
			{name: "pooled encoding/json", target: target, decode: newPooledDecoder(json.Unmarshal)},
			{name: "json.NewDecoder", decode: func(r io.Reader, v any) error { return json.NewDecoder(r).Decode(v) }},
			{name: "pooled json/v2", decode: newPooledDecoder(unmarshalV2)},
			{name: "pooled goccy", decode: newPooledDecoder(goccy.Unmarshal)},
			{name: "pooled sonic", decode: newPooledDecoder(sonic.ConfigStd.Unmarshal)},
		} {
			var reader bytes.Reader
			var actual, zero T
			getNextInput := cycleItems(inputs)
			job := func() error {
				reader.Reset(getNextInput())
				actual = zero
				return decoder.decode(&reader, &actual)
			}
			if err := job(); err != nil || !reflect.DeepEqual(actual, values[0]) {
				return nil, errors.Join(fmt.Errorf("%s decoded an unexpected value", decoder.name), err)
			}
			candidates = append(candidates, measure.NewRepeatedCandidate(decoder.name, decoder.target, job))
		}
		return candidates, nil
	}
}

type valueEncoder interface{ Encode(any) error }

// newPooledEncoder returns the tuned baseline: one encoder and buffer, reused for
// every value. The result aliases the buffer, so the baseline pays for no copy.
func newPooledEncoder(newEncoder func(io.Writer) valueEncoder) func([]byte, any) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := newEncoder(&buffer)
	return func(_ []byte, v any) ([]byte, error) {
		buffer.Reset()
		err := encoder.Encode(v)
		return bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), err
	}
}

func newStandardEncoder(w io.Writer) valueEncoder { return json.NewEncoder(w) }
func newGoccyEncoder(w io.Writer) valueEncoder    { return goccy.NewEncoder(w) }
func newSonicEncoder(w io.Writer) valueEncoder    { return sonic.ConfigStd.NewEncoder(w) }

// newSonicAppender returns an encoder that reuses one buffer.
func newSonicAppender(options sonicencoder.Options) func([]byte, any) ([]byte, error) {
	var buffer []byte
	return func(_ []byte, v any) ([]byte, error) {
		buffer = buffer[:0]
		err := sonicencoder.EncodeInto(&buffer, v, options)
		return buffer, err
	}
}

// sonicCompatibleOptions makes sonic's output match encoding/json's for any string.
const sonicCompatibleOptions = sonicencoder.CompatibleWithStd | sonicencoder.ValidateString

func newJSONEncodeSetup[T any](generate func() []T, target float64) setupFunc {
	return func(func(func())) ([]measure.Candidate, error) {
		values := generate()
		pointers := make([]*T, len(values))
		for i := range values {
			pointers[i] = &values[i]
		}
		var candidates []measure.Candidate
		for _, encoder := range []struct {
			name   string
			target float64
			encode func([]byte, any) ([]byte, error)
		}{
			{name: "millrace", encode: jsonio.Append},
			{name: "pooled encoding/json", target: target, encode: newPooledEncoder(newStandardEncoder)},
			{name: "json.Marshal", encode: func(_ []byte, v any) ([]byte, error) { return json.Marshal(v) }},
			{name: "pooled goccy", encode: newPooledEncoder(newGoccyEncoder)},
			{name: "pooled sonic", encode: newSonicAppender(sonicCompatibleOptions)},
			{name: "sonic, no HTML escaping", encode: newSonicAppender(0)},
		} {
			var output []byte
			getNextValue := cycleItems(pointers)
			job := func() (err error) {
				output, err = encoder.encode(output[:0], getNextValue())
				return err
			}
			if err := job(); err != nil || !bytes.Equal(output, mustMarshal(values[0])) {
				return nil, errors.Join(fmt.Errorf("%s encoded unexpected bytes", encoder.name), err)
			}
			candidates = append(candidates, measure.NewRepeatedCandidate(encoder.name, encoder.target, job))
		}
		return candidates, nil
	}
}
