package library

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"reflect"

	"golang.org/x/crypto/cryptobyte"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/wire"
)

// apnsFrame is the frame of examples/apns.
type apnsFrame struct {
	_     uint8     `wire:"const=2"`
	Items apnsItems `wire:"len=32"`
}

type apnsItems struct {
	_          uint8    `wire:"const=1"`
	Token      [32]byte `wire:"len=16"`
	_          uint8    `wire:"const=2"`
	Payload    []byte   `wire:"len=16"`
	_          uint8    `wire:"const=3"`
	Identifier uint32   `wire:"len=16"`
	_          uint8    `wire:"const=4"`
	Expiry     uint32   `wire:"len=16"`
	_          uint8    `wire:"const=5"`
	Priority   uint8    `wire:"len=16"`
}

// apnsItemsOverhead is the encoded size of the items, excluding the payload.
const apnsItemsOverhead = 56

var errPayloadTooLarge = errors.New("the payload exceeds 65,535 bytes")

func newAPNsFrame() *apnsFrame {
	return &apnsFrame{Items: apnsItems{
		Token:      [32]byte([]byte("7c1e9b04d2a85f36e0b7194ac8d3562f")),
		Payload:    []byte(`{"aps":{"alert":{"title":"Order 4812","body":"Your order is on its way"},"badge":3}}`),
		Identifier: 4812,
		Expiry:     1_900_000_000,
		Priority:   10,
	}}
}

func setUpAPNsTags(func(func())) ([]measure.Candidate, error) {
	frame := newAPNsFrame()
	return newEncoderCandidates([]encoderVariant{
		{name: "millrace", encode: frame.encodeWithTags},
		{name: "binary.Write", target: 15, encode: frame.Items.encodeWithBinaryWrite},
		{name: "hand-written", encode: frame.Items.encodeManually},
	})
}

func setUpAPNsBuilder(func(func())) ([]measure.Candidate, error) {
	items := &newAPNsFrame().Items
	return newEncoderCandidates([]encoderVariant{
		{name: "millrace", encode: items.encodeWithBuilder},
		{name: "hand-written", target: 0.8, encode: items.encodeManually},
		{name: "cryptobyte", encode: items.encodeWithCryptobyte},
		{name: "binary.Write", encode: items.encodeWithBinaryWrite},
	})
}

func setUpAPNsDecode(func(func())) ([]measure.Candidate, error) {
	expected := newAPNsFrame()
	encoded, err := expected.Items.encodeManually(nil)
	if err != nil {
		return nil, err
	}
	var actual apnsFrame
	var candidates []measure.Candidate
	for _, variant := range []struct {
		name   string
		decode func([]byte) error
	}{
		{name: "millrace", decode: actual.decodeWithTags},
		{name: "binary.Read", decode: actual.Items.decodeWithBinaryRead},
	} {
		actual = apnsFrame{}
		if err := variant.decode(encoded); err != nil || !reflect.DeepEqual(&actual, expected) {
			return nil, newMismatchError(variant.name, err)
		}
		decode := func() error { return variant.decode(encoded) }
		candidates = append(candidates, measure.NewRepeatedCandidate(variant.name, 0, decode))
	}
	return candidates, nil
}

func (f *apnsFrame) encodeWithTags(dst []byte) ([]byte, error) {
	return wire.Append(dst, binary.BigEndian, f)
}

func (f *apnsFrame) decodeWithTags(encoded []byte) error {
	f.Items.Payload = f.Items.Payload[:0]
	_, err := wire.Decode(encoded, binary.BigEndian, f)
	return err
}

func (n *apnsItems) encodeWithBuilder(dst []byte) ([]byte, error) {
	b := wire.NewBuilder(dst, wire.BigEndian)
	return b.Uint8(2).Nested32(func() {
		b.Uint8(1).Bytes16(n.Token[:])
		b.Uint8(2).Bytes16(n.Payload)
		b.Uint8(3).Uint16(4).Uint32(n.Identifier)
		b.Uint8(4).Uint16(4).Uint32(n.Expiry)
		b.Uint8(5).Uint16(1).Uint8(n.Priority)
	}).Finish()
}

func (n *apnsItems) encodeManually(dst []byte) ([]byte, error) {
	if len(n.Payload) > math.MaxUint16 {
		return nil, errPayloadTooLarge
	}
	be := binary.BigEndian
	dst = be.AppendUint32(append(dst, 2), uint32(apnsItemsOverhead+len(n.Payload)))
	dst = append(be.AppendUint16(append(dst, 1), 32), n.Token[:]...)
	dst = append(be.AppendUint16(append(dst, 2), uint16(len(n.Payload))), n.Payload...)
	dst = be.AppendUint32(be.AppendUint16(append(dst, 3), 4), n.Identifier)
	dst = be.AppendUint32(be.AppendUint16(append(dst, 4), 4), n.Expiry)
	return append(be.AppendUint16(append(dst, 5), 1), n.Priority), nil
}

func (n *apnsItems) encodeWithCryptobyte(dst []byte) ([]byte, error) {
	b := cryptobyte.NewBuilder(dst)
	b.AddUint8(2)
	b.AddUint32LengthPrefixed(func(b *cryptobyte.Builder) {
		b.AddUint8(1)
		b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(n.Token[:]) })
		b.AddUint8(2)
		b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(n.Payload) })
		b.AddUint8(3)
		b.AddUint16(4)
		b.AddUint32(n.Identifier)
		b.AddUint8(4)
		b.AddUint16(4)
		b.AddUint32(n.Expiry)
		b.AddUint8(5)
		b.AddUint16(1)
		b.AddUint8(n.Priority)
	})
	return b.Bytes()
}

func (n *apnsItems) encodeWithBinaryWrite(dst []byte) ([]byte, error) {
	if len(n.Payload) > math.MaxUint16 {
		return nil, errPayloadTooLarge
	}
	buf := bytes.NewBuffer(dst)
	for _, v := range []any{
		uint8(2), uint32(apnsItemsOverhead + len(n.Payload)),
		uint8(1), uint16(32), n.Token[:],
		uint8(2), uint16(len(n.Payload)), n.Payload,
		uint8(3), uint16(4), n.Identifier,
		uint8(4), uint16(4), n.Expiry,
		uint8(5), uint16(1), n.Priority,
	} {
		if err := binary.Write(buf, binary.BigEndian, v); err != nil {
			return nil, err
		}
	}
	return buf.Bytes(), nil
}

// decodeWithBinaryRead does not validate the item IDs or the fixed lengths.
func (n *apnsItems) decodeWithBinaryRead(encoded []byte) (err error) {
	r := bytes.NewReader(encoded)
	readValues := func(values ...any) {
		for _, v := range values {
			if err == nil {
				err = binary.Read(r, binary.BigEndian, v)
			}
		}
	}
	var id uint8
	var itemLength uint16
	var frameLength uint32
	readValues(&id, &frameLength, &id, &itemLength, n.Token[:], &id, &itemLength)
	n.Payload = append(n.Payload[:0], make([]byte, itemLength)...)
	readValues(n.Payload, &id, &itemLength, &n.Identifier, &id, &itemLength, &n.Expiry, &id, &itemLength, &n.Priority)
	return err
}
