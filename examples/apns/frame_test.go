package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"slices"
	"testing"

	"github.com/millrace/millrace/wire"
)

// encodeReference encodes the frame with encoding/binary alone.
func encodeReference(t *testing.T, n notification) []byte {
	write := func(w io.Writer, values ...any) {
		for _, v := range values {
			if err := binary.Write(w, binary.BigEndian, v); err != nil {
				t.Fatal(err)
			}
		}
	}
	var items, encoded bytes.Buffer
	for i, value := range []any{n.Token, n.Payload, n.Identifier, n.Expiry, n.Priority} {
		write(&items, uint8(i+1), uint16(binary.Size(value)), value)
	}
	write(&encoded, uint8(2), uint32(items.Len()), items.Bytes())
	return encoded.Bytes()
}

func TestFrame_RoundTrip(t *testing.T) {
	for _, size := range []int{0, 1, 256, 65535} {
		expected := notification{
			Token:      [32]byte{1, 2, 31: 3},
			Payload:    append([]byte(nil), bytes.Repeat([]byte{'x'}, size)...),
			Identifier: 0x01020304,
			Expiry:     0x05060708,
			Priority:   10,
		}
		encoded, err := appendFrame(make([]byte, 0, 1000), expected)
		if err != nil || !bytes.Equal(encoded, encodeReference(t, expected)) {
			t.Fatalf("payload of %d bytes: the encoding differs; error = %v", size, err)
		}
		if actual, err := decodeFrame(encoded); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Errorf("payload of %d bytes: the decoded frame differs; error = %v", size, err)
		}
	}
}

func TestAppendFrame_PayloadTooLarge(t *testing.T) {
	if _, err := appendFrame(nil, notification{Payload: make([]byte, 65536)}); !errors.Is(err, wire.ErrTooLarge) {
		t.Errorf("error = %v, expected ErrTooLarge", err)
	}
}

func TestDecodeFrame_InvalidInput(t *testing.T) {
	for name, c := range map[string]struct {
		offset   int
		value    byte
		expected error
	}{
		"command":      {offset: 0, value: 9, expected: wire.ErrMalformed},
		"long frame":   {offset: 4, value: 57, expected: wire.ErrTrailing},
		"short frame":  {offset: 4, value: 55, expected: io.ErrUnexpectedEOF},
		"item ID":      {offset: 5, value: 9, expected: wire.ErrMalformed},
		"token length": {offset: 7, value: 31, expected: wire.ErrMalformed},
	} {
		encoded := slices.Concat(encodeReference(t, notification{}), []byte{0})
		encoded[c.offset] = c.value
		if _, err := decodeFrame(encoded); !errors.Is(err, c.expected) {
			t.Errorf("%s: error = %v, expected %v", name, err, c.expected)
		}
	}
}
