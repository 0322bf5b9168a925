package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// An unreliableReader returns short reads, some of them with a timeout.
type unreliableReader struct {
	r   io.Reader
	rng *rand.Rand
}

func (f unreliableReader) Read(p []byte) (int, error) {
	n, err := f.r.Read(p[:min(len(p), 1+f.rng.IntN(1<<f.rng.IntN(18)))])
	if err == nil && f.rng.IntN(4) == 0 {
		err = iotest.ErrTimeout
	}
	return n, err
}

func readFrameRetrying(f *FrameReader) (tag, body []byte, err error) {
	for {
		if tag, body, err = f.Next(); !errors.Is(err, iotest.ErrTimeout) {
			return tag, body, err
		}
	}
}

func TestFrame_ShortReadsAndTimeouts(t *testing.T) {
	for seed := range 40 {
		rng := rand.New(rand.NewPCG(uint64(seed), 0))
		framing := Framing{Order: seed&4 == 0, Prefix: Prefix(seed % 5), TagSize: uint8(seed % 3)}
		maxBodySize := prefixMethods[framing.Prefix].maxLength - 4
		framing.Prefix |= Inclusive * Prefix(seed/20)
		var written bytes.Buffer
		w := NewFrameWriter(&written, framing)
		var stream []byte
		var frames [][]byte
		for range 50 {
			frame := make([]byte, int(framing.TagSize)+min(rng.IntN(1<<rng.IntN(18)), maxBodySize))
			_, _ = rand.NewChaCha8([32]byte{byte(len(frames))}).Read(frame)
			frames = append(frames, frame)
			tag, body := frame[:framing.TagSize], frame[framing.TagSize:]
			stream = append(append(stream, tag...), addLengthPrefix(framing.Order, framing.Prefix, body)...)
			if err := w.WriteFrame(tag, body); err != nil {
				t.Fatal(err)
			}
		}
		if !bytes.Equal(written.Bytes(), stream) {
			t.Fatalf("%+v: the FrameWriter's output differs from the reference", framing)
		}
		r := NewFrameReader(unreliableReader{iotest.DataErrReader(bytes.NewReader(stream)), rng}, framing)
		for i, expected := range frames {
			tag, body, err := readFrameRetrying(r)
			if err != nil || len(tag) != int(framing.TagSize) || !bytes.Equal(slices.Concat(tag, body), expected) {
				t.Fatalf("%+v, frame %d: actual %d bytes and %v", framing, i, len(body), err)
			}
		}
		if _, _, err := readFrameRetrying(r); !errors.Is(err, io.EOF) {
			t.Errorf("%+v: at the end, actual %v", framing, err)
		}
	}
}

func TestFrameReader_FalseLengthAllocatesNothing(t *testing.T) {
	stream := "\x70\x00\x00\x00" + strings.Repeat("x", 100_000)
	r := NewFrameReader(strings.NewReader(stream), Framing{Limit: math.MaxInt})
	if _, _, err := r.Next(); !errors.Is(err, io.ErrUnexpectedEOF) || cap(r.buf) > 200_000 {
		t.Errorf("actual %v with a buffer of %d", err, cap(r.buf))
	}
}

func TestFrameReader_DefaultLimit(t *testing.T) {
	for header, expected := range map[string]error{
		"\x01\x00\x00\x00": io.ErrUnexpectedEOF,
		"\x01\x00\x00\x01": ErrTooLarge,
	} {
		if _, _, err := NewFrameReader(strings.NewReader(header), Framing{}).Next(); !errors.Is(err, expected) {
			t.Errorf("%q: actual %v, expected %v", header, err, expected)
		}
	}
}

// FuzzFrameReader compares with a plain loop over the whole stream.
func FuzzFrameReader(f *testing.F) {
	for _, seed := range []string{
		"", "\x00", "\x02ab\x01", "\x80", "\x65", strings.Repeat("\xff", 11), "\x64" + strings.Repeat("x", 100),
	} {
		f.Add([]byte(seed))
	}
	const limit = 100
	f.Fuzz(func(t *testing.T, stream []byte) {
		framing := Framing{Prefix: PrefixUvarint, Limit: limit}
		r := NewFrameReader(iotest.OneByteReader(bytes.NewReader(stream)), framing)
		for expectedErr := error(nil); expectedErr == nil; {
			var expected []byte
			switch length, n := binary.Uvarint(stream); {
			case len(stream) == 0:
				expectedErr = io.EOF
			case n < 0:
				expectedErr = ErrOverflow
			case length > limit:
				expectedErr = ErrTooLarge
			case n == 0 || int(length) > len(stream)-n:
				expectedErr = io.ErrUnexpectedEOF
			default:
				expected, stream = stream[n:][:length], stream[n:][length:]
			}
			if _, actual, err := r.Next(); !errors.Is(err, expectedErr) || !bytes.Equal(actual, expected) {
				t.Fatalf("actual %q and %v, expected %q and %v", actual, err, expected, expectedErr)
			}
		}
	})
}

// failingWriter accepts one byte of its first Write, and counts the calls.
type failingWriter struct{ writeCount int }

func (w *failingWriter) Write([]byte) (int, error) {
	w.writeCount++
	return 1, nil
}

func TestFrameWriter_Errors(t *testing.T) {
	var dst failingWriter
	w := NewFrameWriter(&dst, Framing{Prefix: Prefix8, TagSize: 1, Limit: 300})
	if err := w.WriteFrame(nil, nil); err == nil || !strings.Contains(err.Error(), "TagSize is 1") {
		t.Errorf("missing tag: error = %v", err)
	}
	for _, size := range []int{256, 301} {
		if err := w.WriteFrame([]byte("T"), make([]byte, size)); !errors.Is(err, ErrTooLarge) {
			t.Errorf("body of %d bytes: error = %v", size, err)
		}
	}
	for range 2 {
		if err := w.WriteFrame([]byte("T"), nil); !errors.Is(err, io.ErrShortWrite) || dst.writeCount != 1 {
			t.Errorf("short write: error = %v after %d writes", err, dst.writeCount)
		}
	}
}
