package compress

import "slices"

// Append compresses src, appends the result to dst and returns the extended slice,
// which belongs to the caller. src must not overlap dst's spare capacity. Given
// enough capacity in dst, an input of up to 250 KiB needs no allocation.
func Append(dst, src []byte, f Format, opts ...WriteOption) []byte {
	f.validate()
	level := getLevel(opts)
	if len(src) <= getChunkSize(f, level) {
		return appendChunk(dst, src, f, level)
	}
	out := &sliceWriter{dst}
	w := NewWriter(out, f, opts...)
	w.startStream(int64(len(src)))
	// Only the destination can make a Writer fail, and this one cannot.
	_, _ = w.Write(src)
	_ = w.Close()
	return out.bytes
}

// getChunkSize returns the number of input bytes that one goroutine compresses.
func getChunkSize(f Format, level Level) int {
	if f == Zstd {
		return getZstdChunkSize(level)
	}
	return deflateChunkSize
}

// appendChunk compresses at most one chunk into a complete stream, on the calling
// goroutine.
func appendChunk(dst, src []byte, f Format, level Level) []byte {
	switch f {
	case Zstd:
		return appendZstd(dst, src, level)
	case Gzip:
		return appendGzip(dst, src, level)
	}
	return appendDeflate(dst, src, level)
}

type sliceWriter struct{ bytes []byte }

func (w *sliceWriter) Write(p []byte) (int, error) {
	if len(p) > cap(w.bytes)-len(w.bytes) {
		// Doubling copies a large result less often than append's 25% growth.
		w.bytes = slices.Grow(w.bytes, max(len(p), len(w.bytes)))
	}
	w.bytes = append(w.bytes, p...)
	return len(p), nil
}
