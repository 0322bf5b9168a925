package parquet

import (
	"bytes"
	"io"

	"github.com/millrace/millrace/pool"
)

// A chunkOutput receives a single-column file, and appends its pages to a chunk.
//
// The library writes data pages to a page buffer, and later copies them to the file
// after the dictionary. If there is no dictionary, the chunk itself is the page
// buffer, and the copy is discarded.
type chunkOutput struct {
	chunk *pool.Buffer
	// indexPages has the data pages of a column with a dictionary.
	indexPages    *pool.Buffer
	pages         pageBuffer
	hasDictionary bool
	// remainingMagic is the number of leading bytes that have yet to be discarded.
	remainingMagic int
	// tail receives the page index and the footer, once isAfterPages is set.
	tail         []byte
	isAfterPages bool
}

func (o *chunkOutput) beginFile(hasDictionary bool) {
	o.hasDictionary, o.remainingMagic, o.tail, o.isAfterPages = hasDictionary, len(magic), o.tail[:0], false
	o.pages = pageBuffer{buffer: o.chunk, start: o.chunk.Len()}
	if hasDictionary {
		o.indexPages.Reset()
		o.pages = pageBuffer{buffer: o.indexPages}
	}
}

func (o *chunkOutput) Write(p []byte) (int, error) {
	if o.isAfterPages {
		o.tail = append(o.tail, p...)
	} else if o.hasDictionary {
		magicSize := min(len(p), o.remainingMagic)
		o.remainingMagic -= magicSize
		_, _ = o.chunk.Write(p[magicSize:])
	}
	return len(p), nil
}

// A pageBuffer is the end of a buffer, from start. It is its own parquet.BufferPool.
type pageBuffer struct {
	bytes.Reader
	buffer *pool.Buffer
	start  int
}

func (b *pageBuffer) GetBuffer() io.ReadWriteSeeker { return b }
func (b *pageBuffer) PutBuffer(io.ReadWriteSeeker)  {}

func (b *pageBuffer) Write(p []byte) (int, error) {
	if len(p) > 2*maxGroupSize {
		// With capacity for the remaining columns too, an oversized page is not copied again.
		b.buffer.Grow(len(p) + maxGroupSize)
	}
	return b.buffer.Write(p)
}

func (b *pageBuffer) Seek(offset int64, whence int) (int64, error) {
	b.Reset(b.buffer.Bytes()[b.start:])
	return b.Reader.Seek(offset, whence)
}
