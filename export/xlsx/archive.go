package xlsx

import (
	"archive/zip"
	"io"

	"github.com/millrace/millrace/compress"
)

// An archive is a ZIP stream whose entries are compressed on all cores.
type archive struct {
	writer *zip.Writer

	// These describe the open entry, whose checksum and sizes follow its data.
	header     *zip.FileHeader
	compressed countingWriter
	compressor *compress.Writer
	entrySize  int64
}

type countingWriter struct {
	w         io.Writer
	byteCount uint64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.byteCount += uint64(n)
	return n, err
}

// startEntry opens an entry. Its compressed data goes to output, which must forward it to a.compressed.
func (a *archive) startEntry(name string, output io.Writer) error {
	const (
		hasDataDescriptor = 0x8
		version           = 20
		dosDate           = 1<<5 | 1 // 1980-01-01, for reproducible output
	)
	a.header = &zip.FileHeader{
		Name: name, Method: zip.Deflate, Flags: hasDataDescriptor, CreatorVersion: version, ReaderVersion: version,
		ModifiedDate: dosDate, //nolint:staticcheck // CreateRaw ignores Modified
	}
	w, err := a.writer.CreateRaw(a.header)
	if err != nil {
		return err
	}
	a.compressed, a.entrySize = countingWriter{w: w}, 0
	a.compressor = compress.NewWriter(output, compress.Deflate, compress.WithLevel(compress.Fastest))
	return nil
}

func (a *archive) writeData(data []byte) error {
	a.entrySize += int64(len(data))
	_, err := a.compressor.Write(data)
	return err
}

func (a *archive) endEntry() error {
	err := a.compressor.Close()
	h := a.header
	h.CRC32 = a.compressor.CRC32()
	h.CompressedSize64, h.UncompressedSize64 = a.compressed.byteCount, uint64(a.entrySize)
	//nolint:staticcheck // CreateRaw set these before the sizes were known
	h.CompressedSize, h.UncompressedSize = uint32(a.compressed.byteCount), uint32(a.entrySize)
	return err
}

func (a *archive) writeParts(parts []part) error {
	for _, p := range parts {
		if err := a.startEntry(p.name, &a.compressed); err != nil {
			return err
		}
		_ = a.writeData([]byte(p.xml)) // endEntry returns the same error
		if err := a.endEntry(); err != nil {
			return err
		}
	}
	return nil
}

// Abort frees the compressor and writes nothing more.
func (a *archive) Abort() {
	if a.compressor != nil {
		a.compressor.Abort()
	}
}
