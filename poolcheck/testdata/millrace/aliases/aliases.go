// Package aliases passes pooled memory to millrace's other packages.
package aliases

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/jsonio"
	"github.com/millrace/millrace/pool"
	"github.com/millrace/millrace/readall"
	"github.com/millrace/millrace/wire"
)

func appended(job int, src []byte) ([]byte, error) {
	b := pool.Get(0)
	defer b.Release()
	dst := b.AvailableBuffer()
	switch job {
	case 0:
		return compress.Append(dst, src, compress.Gzip), nil // want `returned`
	case 1:
		return compress.Decompress(dst, src, compress.Gzip) // want `returned`
	case 2:
		return jsonio.Append(dst, job) // want `returned`
	case 3:
		return wire.Append(dst, binary.BigEndian, src) // want `returned`
	case 4:
		return readall.AppendFile(dst, "name") // want `returned`
	}
	frame := wire.NewBuilder(dst, wire.BigEndian).Uint16(1).Bytes8(src).Uvarint(2).Float64(3)
	frame = frame.Nested16(func() { frame.Int8(4) })
	return frame.Finish() // want `returned`
}

func appendedOK(job int) ([]byte, error) {
	b := pool.Get(0)
	defer b.Release()
	switch job {
	case 0:
		return compress.Append(nil, b.Bytes(), compress.Gzip), nil
	case 1:
		return compress.Decompress(nil, b.Bytes(), compress.Gzip)
	case 2:
		return jsonio.Append(nil, b.Bytes())
	case 3:
		return readall.Reader(bytes.NewReader(b.Bytes()))
	}
	return wire.NewBuilder(nil, wire.BigEndian).Bytes(b.Bytes()).Bytes8(b.Bytes()).Finish()
}

func decodedOK() (v struct{ Data []byte }, err error) {
	b := pool.Get(0)
	defer b.Release()
	return v, jsonio.Unmarshal(b.Bytes(), &v)
}

func parsed() []byte {
	b := pool.Get(0)
	defer b.Release()
	p := wire.NewParser(b.Bytes(), wire.BigEndian)
	p.Uint32()
	return p.Bytes16() // want `returned`
}

func parsedLate() uint32 {
	b := pool.Get(0)
	p := wire.NewParser(b.Bytes(), wire.BigEndian)
	b.Release()
	return p.Uint32() // want `used after`
}

func parsedOK() (string, error) {
	b := pool.Get(0)
	p := wire.NewParser(b.Bytes(), wire.BigEndian)
	name := string(p.Bytes16())
	b.Release()
	return name, p.Finish()
}

func decompressing() io.Reader {
	b := pool.Get(0)
	defer b.Release()
	return compress.NewReader(bytes.NewReader(b.Bytes()), compress.Zstd) // want `returned`
}

func closedLate() {
	b := pool.Get(0)
	w := compress.NewWriter(b, compress.Gzip)
	defer w.Close() // want `used by a deferred call`
	b.Release()
}

func closedTwiceOK(dst io.Writer, src io.Reader) (uint32, error) {
	r := compress.NewReader(src, compress.Gzip)
	defer r.Close()
	w := compress.NewWriter(dst, compress.Gzip)
	defer w.Abort()
	io.Copy(w, r)
	r.Close()
	w.Close()
	err := w.Close()
	return w.CRC32(), err
}
