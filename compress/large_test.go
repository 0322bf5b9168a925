//go:build !race

// These tests move too many bytes to be quick under the race detector, and start
// nothing that the others do not.

package compress_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/millrace/millrace/compress"
)

func TestLimit_DefaultStopsDecompressionBomb(t *testing.T) {
	// A frame with a 128 KiB window, then blocks that each repeat one byte 128 Ki times.
	bomb := slices.Concat([]byte("\x28\xb5\x2f\xfd\x00\x38"),
		bytes.Repeat([]byte("\x02\x00\x10x"), compress.DefaultLimit>>17), []byte("\x0b\x00\x00x"))
	r := compress.NewReader(bytes.NewReader(bomb), compress.Zstd)
	defer r.Close()
	if n, err := io.Copy(io.Discard, r); n != compress.DefaultLimit || !errors.Is(err, compress.ErrTooLarge) {
		t.Errorf("read %d bytes: %v", n, err)
	}
}

func TestAppend_ManyChunksAtHigherLevels(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f compress.Format) {
		assertRoundTrip(t, slices.Repeat(getTestData(), 3), f, compress.Default)
		assertRoundTrip(t, slices.Repeat(getTestData(), 2), f, compress.Better)
	})
}

func TestLimit_ExactAboveStandardWindow(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f compress.Format) { assertExactLimit(t, f, 9<<20) })
}
