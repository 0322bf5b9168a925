package textformat

import (
	"io"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/pool"
)

type file struct {
	*Encoding
	estimator  driver.SizeEstimator
	compressor *compress.Writer
	rowCount   int64
}

// NewFile implements driver.Encoding.
func (e *Encoding) NewFile(w io.Writer) (driver.File, error) {
	f := &file{Encoding: e}
	f.estimator.W = w
	if e.NewCompressor != nil {
		f.compressor = e.NewCompressor(&f.estimator)
		f.estimator.Flush = f.compressor.Flush
	}
	if err := f.writeText(e.header); err != nil {
		f.Abort()
		return nil, err
	}
	return f, nil
}

func (f *file) writeText(text []byte) (err error) {
	if f.compressor != nil {
		f.estimator.Add(len(text))
		_, err = f.compressor.Write(text)
	} else if len(text) > 0 {
		_, err = f.estimator.Write(text)
	}
	return err
}

// unpackChunk returns the parts of chunk, of whose text the file receives text[start:].
func (f *file) unpackChunk(chunk driver.Chunk) (text []byte, start int, payloads []payload) {
	if f.rowCount == 0 {
		start = f.separatorLength
	}
	if large, ok := chunk.(*largeChunk); ok {
		return large.text.Bytes(), start, large.payloads
	}
	return chunk.(*pool.Buffer).Bytes(), start, nil
}

func (f *file) getFooter(rowCount int64) ([]byte, error) {
	if f.renderFooter == nil {
		return nil, nil
	}
	return f.renderFooter(rowCount)
}

func (f *file) CanFit(chunk driver.Chunk, rowCount int, limit int64) (bool, error) {
	footer, err := f.getFooter(f.rowCount + int64(rowCount))
	if err != nil {
		return false, err
	}
	text, start, payloads := f.unpackChunk(chunk)
	size := len(text) - start + len(footer)
	for _, p := range payloads {
		size += f.getPayloadSize(p)
	}
	return f.estimator.CanFit(size, limit)
}

func (f *file) Write(chunk driver.Chunk, rowCount int) error {
	text, start, payloads := f.unpackChunk(chunk)
	f.rowCount += int64(rowCount)
	for _, p := range payloads {
		if err := f.writeText(text[start:p.offset]); err != nil {
			return err
		}
		if err := f.writePayload(p); err != nil {
			return err
		}
		start = p.offset
	}
	return f.writeText(text[start:])
}

func (f *file) Close() error {
	footer, err := f.getFooter(f.rowCount)
	if err == nil {
		err = f.writeText(footer)
	}
	if err == nil && f.compressor != nil {
		return f.compressor.Close()
	}
	f.Abort()
	return err
}

func (f *file) Abort() {
	if f.compressor != nil {
		f.compressor.Abort()
	}
}
