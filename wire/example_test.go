package wire_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log"
	"strings"

	"github.com/millrace/millrace/wire"
)

func ExampleBuilder() {
	b := wire.NewBuilder(nil, wire.BigEndian)
	b.Uint8(1)
	b.Nested16(func() { b.Uint32(500).String8("abc") })
	msg, err := b.Finish()
	fmt.Printf("% x %v\n", msg, err)
	// Output: 01 00 08 00 00 01 f4 03 61 62 63 <nil>
}

func ExampleBuilder_Finish() {
	_, err := wire.NewBuilder(nil, wire.BigEndian).Bytes16(make([]byte, 65536)).Finish()
	fmt.Println(err)
	// Output: wire: a field is too large for its 16-bit length prefix
}

func ExampleParser() {
	p := wire.NewParser([]byte("\x01\x00\x08\x00\x00\x01\xf4\x03abc"), wire.BigEndian)
	var size uint32
	var name string
	version := p.Uint8()
	p.Nested16(func() { size, name = p.Uint32(), p.String8() })
	if err := p.Finish(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(version, size, name)
	// Output: 1 500 abc
}

func ExampleParser_Count() {
	for _, input := range []string{"\x00\x00\x00\x02\x00\x07\x00\x09", "\xff\xff\xff\xff\x00\x07"} {
		p := wire.NewParser([]byte(input), wire.BigEndian)
		ports := make([]uint16, p.Count(uint64(p.Uint32()), 2))
		for i := range ports {
			ports[i] = p.Uint16()
		}
		fmt.Println(ports, p.Finish())
	}
	// Output:
	// [7 9] <nil>
	// [] wire: at byte 4: unexpected EOF
}

func ExampleFrameReader() {
	stream := strings.NewReader("G\x00\x03abcG\x00\x04defg")
	frames := wire.NewFrameReader(stream, wire.Framing{TagSize: 1, Prefix: wire.Prefix16, Limit: 1024})
	for {
		tag, body, err := frames.Next()
		if err != nil {
			fmt.Println(err)
			break
		}
		fmt.Printf("%s %s\n", tag, body)
	}
	// Output:
	// G abc
	// G defg
	// EOF
}

type record struct {
	ID    uint16
	Size  uint32
	Valid bool
}

func ExampleAppend() {
	buf, err := wire.Append(nil, binary.BigEndian, &record{ID: 7, Size: 500, Valid: true})
	fmt.Printf("% x %v\n", buf, err)
	// Output: 00 07 00 00 01 f4 01 <nil>
}

func ExampleDecode() {
	var s record
	n, err := wire.Decode([]byte{0, 7, 0, 0, 1, 0xf4, 1}, binary.BigEndian, &s)
	fmt.Println(s, n, err)
	// Output: {7 500 true} 7 <nil>
}

func ExampleRead() {
	var file bytes.Buffer
	if err := wire.Write(&file, binary.LittleEndian, []record{{1, 500, true}, {2, 750, false}}); err != nil {
		log.Fatal(err)
	}
	records := make([]record, file.Len()/wire.Size(record{}))
	err := wire.Read(&file, binary.LittleEndian, records)
	fmt.Println(records, err)
	// Output: [{1 500 true} {2 750 false}] <nil>
}

func ExampleAppend_structTags() {
	type greeting struct {
		_     [2]byte  `wire:"const=HI"`
		Name  string   `wire:"len=8"`
		Ports []uint16 `wire:"count=8"`
	}
	buf, err := wire.Append(nil, binary.BigEndian, &greeting{Name: "db", Ports: []uint16{80, 443}})
	fmt.Printf("% x %v\n", buf, err)

	var decoded greeting
	n, err := wire.Decode(buf, binary.BigEndian, &decoded)
	fmt.Println(decoded.Name, decoded.Ports, n, err)
	// Output:
	// 48 49 02 64 62 02 00 50 01 bb <nil>
	// db [80 443] 10 <nil>
}

func ExampleEncode() {
	var buf [8]byte
	n, err := wire.Encode(buf[:], binary.BigEndian, &record{ID: 7, Size: 500, Valid: true})
	fmt.Printf("% x %v\n", buf[:n], err)
	// Output: 00 07 00 00 01 f4 01 <nil>
}

// A PostgreSQL message has a one-byte type and a length that counts itself.
func ExampleFrameWriter() {
	var stream bytes.Buffer
	frames := wire.NewFrameWriter(&stream, wire.Framing{TagSize: 1, Prefix: wire.Prefix32 | wire.Inclusive})
	err := frames.WriteFrame([]byte("Q"), []byte("SELECT 1\x00"))
	fmt.Printf("%q %v\n", stream.Bytes(), err)
	// Output: "Q\x00\x00\x00\rSELECT 1\x00" <nil>
}
