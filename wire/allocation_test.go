//go:build !race && !poolcheck

package wire

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"testing"
)

func TestAllocations_None(t *testing.T) {
	type record struct {
		A    uint64
		B    [3]float32
		C, D bool
	}
	buf, records, text := make([]byte, 1<<10), make([]record, 20), strings.Repeat("text", 50)
	out, src := make([]byte, 0, 512), new(bytes.Reader)
	frames, frameWriter := NewFrameReader(src, Framing{}), NewFrameWriter(io.Discard, Framing{})
	var tagged taggedRecord
	for name, run := range map[string]func() error{
		"Builder": func() error {
			b := NewBuilder(out, LittleEndian)
			_, err := b.Varint(-1).NestedUvarint(func() {
				b.Nested16(func() { b.String8(text).Uint24(1) })
			}).Finish()
			return err
		},
		"Parser": func() error {
			p := NewParser(buf[:7], BigEndian)
			p.Nested16(func() { p.Rest() })
			p.Bytes32()
			p.Uvarint()
			return p.Finish()
		},
		"FrameReader":  func() error { src.Reset(buf[:4]); _, _, err := frames.Next(); return err },
		"Append":       func() error { var r record; _, err := Append(buf[:0], binary.BigEndian, &r); return err },
		"Append slice": func() error { _, err := Append(buf[:0], binary.LittleEndian, records); return err },
		"Decode":       func() error { var r record; _, err := Decode(buf, binary.BigEndian, &r); return err },
		"Decode slice": func() error { _, err := Decode(buf, binary.BigEndian, records); return err },
		"FrameWriter":  func() error { return frameWriter.WriteFrame(nil, buf) },
		"Encode":       func() error { var r record; _, err := Encode(buf, binary.BigEndian, &r); return err },
		"tagged": func() error {
			tagged.Body.Ports, tagged.Body.Data = append(tagged.Body.Ports[:0], 1), append(tagged.Body.Data[:0], 2)
			encoded, _ := Append(out, binary.BigEndian, &tagged)
			tagged.Body.Ports, tagged.Body.Data = tagged.Body.Ports[:0], tagged.Body.Data[:0]
			_, err := Decode(encoded, binary.BigEndian, &tagged)
			return err
		},
		"template": func() error {
			message := struct {
				Text string `wire:"len=16"`
			}{Text: text}
			_, err := Append(out, binary.BigEndian, &message)
			return err
		},
		"Write": func() error { return Write(io.Discard, binary.BigEndian, &records[0]) },
		"Read":  func() error { var r record; src.Reset(buf); return Read(src, binary.BigEndian, &r) },
	} {
		var err error
		if n := testing.AllocsPerRun(50, func() { err = run() }); n != 0 || err != nil {
			t.Errorf("%s: %v allocations, error %v", name, n, err)
		}
	}
}
