package jsonio

import (
	"bufio"
	"io"

	"github.com/millrace/millrace/compress"
)

// A lineSource is the raw input of ReadLines. It is read through a buffer that is
// larger than a pipe's, so that a short read is meaningful.
type lineSource struct {
	reader io.Reader
	err    error // the reader's first error, repeated because bufio.Reader.Peek discards it
	// mayBlock is set if the last read did not fill its buffer, which indicates a
	// pipe or socket with no more data available.
	mayBlock bool
}

func (s *lineSource) Read(p []byte) (int, error) {
	n := 0
	if s.err == nil {
		n, s.err = s.reader.Read(p)
		s.mayBlock = n < len(p)
	}
	return n, s.err
}

// detectCompression identifies the format from its magic number. No JSON value
// starts with the first byte of one, so plain input is recognized without waiting for more.
func detectCompression(r *bufio.Reader) compress.Format {
	continuesWith := func(rest string) bool {
		header, _ := r.Peek(1 + len(rest))
		return string(header[1:]) == rest
	}
	header, err := r.Peek(1)
	if err != nil {
		return uncompressed
	}
	switch first := header[0]; {
	case first == 0x1f && continuesWith("\x8b"):
		return compress.Gzip
	case first == 0x28 && continuesWith("\xb5\x2f\xfd"):
		return compress.Zstd
	case first&0xf0 == 0x50 && continuesWith("\x2a\x4d\x18"): // a skippable frame, as pzstd writes
		return compress.Zstd
	}
	return uncompressed
}
