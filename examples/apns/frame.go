package main

import (
	"encoding/binary"

	"github.com/millrace/millrace/wire"
)

// A frame is a command byte, a 32-bit length and the items of one notification.
type frame struct {
	_            uint8        `wire:"const=2"`
	Notification notification `wire:"len=32"`
}

// Each item of a notification is an ID, a 16-bit length and a value.
type notification struct {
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

// appendFrame fails if the payload overflows its 16-bit length.
func appendFrame(dst []byte, n notification) ([]byte, error) {
	return wire.Append(dst, binary.BigEndian, &frame{Notification: n})
}

// decodeFrame requires all five items, in order. For a stream whose items are
// optional or unordered, use a wire.FrameReader and a wire.Parser.
func decodeFrame(encoded []byte) (notification, error) {
	var f frame
	_, err := wire.Decode(encoded, binary.BigEndian, &f)
	return f.Notification, err
}
