//go:build race || poolcheck

package pool

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
)

func assertPanics(t *testing.T, f func(), parts ...string) {
	t.Helper()
	defer func() {
		t.Helper()
		actual := fmt.Sprint(recover())
		for _, part := range parts {
			if !strings.Contains(actual, part) {
				t.Errorf("the panic lacks %q:\n%s", part, actual)
			}
		}
	}()
	f()
}

func newReleasedBuffer() *Buffer {
	b := Get(0)
	b.Release()
	return b
}

func TestChecked_UseAfterRelease(t *testing.T) {
	b := newReleasedBuffer()
	other := Get(0) // must not reuse b
	defer other.Release()
	for _, use := range []func(){
		b.Release, b.Reset,
		func() { b.Bytes() }, func() { b.AvailableBuffer() }, func() { _ = b.String() },
		func() { b.Len() }, func() { b.Cap() }, func() { b.Available() },
		func() { b.Truncate(0) }, func() { b.Grow(0) },
		func() { _, _ = b.Write(nil) }, func() { _, _ = b.WriteString("") },
		func() { _ = b.WriteByte(0) }, func() { _, _ = b.WriteRune(0) },
		func() { _, _ = b.ReadFrom(nil) }, func() { _, _ = b.WriteTo(nil) },
	} {
		assertPanics(t, use, "after release", "assertPanics", "newReleasedBuffer")
	}
}

func TestChecked_PoisonsReleasedBytes(t *testing.T) {
	for _, size := range []int{10, 10_000} {
		b := Get(0)
		_, _ = b.Write(make([]byte, size))
		stale := b.Bytes()
		b.Release()
		if !bytes.Equal(stale, bytes.Repeat([]byte{poison}, size)) {
			t.Errorf("%d released bytes start with %x", size, stale[:10])
		}
	}
}

func TestChecked_WriteAfterRelease(t *testing.T) {
	k := block{bytes: make([]byte, 100)}
	k.state.markReleased(k.bytes)
	k.bytes[99] = 1
	assertPanics(t, func() { k.state.verifyPoison(k.bytes) }, "written to after it expired", t.Name())
}

func TestChecked_BufioAfterScope(t *testing.T) {
	var w *bufio.Writer
	_ = WithWriter(io.Discard, func(bw *bufio.Writer) error { w = bw; return nil })
	assertPanics(t, func() { _, _ = w.WriteString("late") }, "Write after release", "WithWriter")

	var r *bufio.Reader
	var peeked []byte
	_ = WithReader(strings.NewReader("abc"), func(br *bufio.Reader) (err error) {
		r = br
		peeked, err = br.Peek(1)
		return err
	})
	assertPanics(t, func() { _, _ = r.ReadByte() }, "Read after release", "WithReader")
	if peeked[0] != poison {
		t.Errorf("a peeked byte survived as %q", peeked)
	}
}

func TestChecked_DoublePut(t *testing.T) {
	var p Pool[int]
	v := p.Get()
	p.Put(v)
	assertPanics(t, func() { p.Put(v) }, "Put after release", "released at")
}

type recordingTB struct {
	cleanup func()
	errors  []string
}

func (r *recordingTB) Cleanup(f func()) { r.cleanup = f }

func (r *recordingTB) Errorf(format string, args ...any) {
	r.errors = append(r.errors, fmt.Sprintf(format, args...))
}

func leakBuffer() *Buffer { return Get(0) }

func TestCheckLeaks_ReportsNewBuffers(t *testing.T) {
	earlier := Get(0)
	defer earlier.Release()
	var r recordingTB
	CheckLeaks(&r)
	newReleasedBuffer()
	leaked := leakBuffer()
	defer leaked.Release()
	r.cleanup()
	if len(r.errors) != 1 || !strings.Contains(r.errors[0], "leakBuffer") {
		t.Errorf("reported %q", r.errors)
	}
}
