package library

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/bytedance/sonic"
	goccy "github.com/goccy/go-json"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/jsonio"
)

const linesSize = 100_000_000

// A linesDecoder calls consume for each order in a JSON Lines stream.
type linesDecoder func(r io.Reader, consume func(order)) error

func decodeLinesWithMillrace(r io.Reader, consume func(order)) error {
	for o, err := range jsonio.ReadLines[order](r) {
		if err != nil {
			return err
		}
		consume(o)
	}
	return nil
}

// newScanningDecoder returns the tuned baseline: a bufio.Scanner and a reused destination.
func newScanningDecoder(unmarshal func([]byte, any) error) linesDecoder {
	return func(r io.Reader, consume func(order)) error {
		scanner := bufio.NewScanner(r)
		scanner.Buffer(make([]byte, 64<<10), jsonio.DefaultLineLimit)
		var o order
		for scanner.Scan() {
			o = order{}
			if err := unmarshal(scanner.Bytes(), &o); err != nil {
				return err
			}
			consume(o)
		}
		return scanner.Err()
	}
}

// updateChecksum returns a checksum that depends on the order of the records.
func updateChecksum(checksum int64, o order) int64 {
	return checksum*31 + o.ID + int64(len(o.Note)+o.Lines[0].Quantity)
}

func setUpLinesDecode(func(func())) ([]measure.Candidate, error) {
	var input []byte
	var expected int64
	for _, o := range generateOrders(linesSize) {
		input = append(append(input, mustMarshal(o)...), '\n')
		expected = updateChecksum(expected, o)
	}
	var candidates []measure.Candidate
	for _, decoder := range []struct {
		name   string
		target float64
		decode linesDecoder
	}{
		{name: "millrace", decode: decodeLinesWithMillrace},
		{name: "Scanner, encoding/json", target: 1.8, decode: newScanningDecoder(json.Unmarshal)},
		{name: "Scanner, json/v2", decode: newScanningDecoder(unmarshalV2)},
		{name: "Scanner, goccy", decode: newScanningDecoder(goccy.Unmarshal)},
		{name: "Scanner, sonic", decode: newScanningDecoder(sonic.ConfigStd.Unmarshal)},
	} {
		candidates = append(candidates, measure.NewRepeatedCandidate(decoder.name, decoder.target, func() error {
			var actual int64
			err := decoder.decode(bytes.NewReader(input), func(o order) { actual = updateChecksum(actual, o) })
			if err == nil && actual != expected {
				err = fmt.Errorf("%s decoded unexpected values", decoder.name)
			}
			return err
		}))
	}
	return candidates, nil
}

type linesEncoder func(io.Writer, []order) error

func encodeLinesWithWriteAll(w io.Writer, orders []order) error {
	writer := jsonio.NewLineWriter[order](w)
	return errors.Join(writer.WriteAll(orders), writer.Flush())
}

func encodeLinesWithWrite(w io.Writer, orders []order) error {
	writer := jsonio.NewLineWriter[order](w)
	for _, o := range orders {
		if err := writer.Write(o); err != nil {
			return err
		}
	}
	return writer.Flush()
}

// newBufferedEncoder returns the tuned baseline: one encoder on a bufio.Writer.
func newBufferedEncoder(newEncoder func(io.Writer) valueEncoder) linesEncoder {
	return func(w io.Writer, orders []order) error {
		buffered := bufio.NewWriterSize(w, 64<<10)
		encoder := newEncoder(buffered)
		for i := range orders {
			if err := encoder.Encode(&orders[i]); err != nil {
				return err
			}
		}
		return buffered.Flush()
	}
}

func setUpLinesEncode(func(func())) ([]measure.Candidate, error) {
	orders := generateOrders(linesSize)
	var expected, output bytes.Buffer
	if err := newBufferedEncoder(newStandardEncoder)(&expected, orders); err != nil {
		return nil, err
	}
	var candidates []measure.Candidate
	for _, encoder := range []struct {
		name   string
		target float64
		encode linesEncoder
	}{
		{name: "millrace", encode: encodeLinesWithWriteAll},
		{name: "bufio, encoding/json", target: 4, encode: newBufferedEncoder(newStandardEncoder)},
		{name: "millrace, Write per value", encode: encodeLinesWithWrite},
		{name: "bufio, goccy", encode: newBufferedEncoder(newGoccyEncoder)},
		{name: "bufio, sonic", encode: newBufferedEncoder(newSonicEncoder)},
	} {
		job := func() error {
			output.Reset()
			return encoder.encode(&output, orders)
		}
		if err := job(); err != nil || !bytes.Equal(output.Bytes(), expected.Bytes()) {
			return nil, errors.Join(fmt.Errorf("%s encoded unexpected bytes", encoder.name), err)
		}
		candidates = append(candidates, measure.NewRepeatedCandidate(encoder.name, encoder.target, job))
	}
	return candidates, nil
}
