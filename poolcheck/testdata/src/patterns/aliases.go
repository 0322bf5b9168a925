// Package patterns has positive cases, and similar negative cases whose names end in OK.
package patterns

import (
	"bytes"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"
)

var pool sync.Pool

func get() *bytes.Buffer { return pool.Get().(*bytes.Buffer) }

func returned() []byte {
	buf := get()
	defer pool.Put(buf)
	return buf.Bytes() // want `pooled memory is returned, but the deferred pool.Put on line 20 releases it`
}

func copiesOK() (string, string, []byte, []byte, []byte, []byte, []byte) {
	buf := get()
	defer pool.Put(buf)
	b := buf.Bytes()
	return buf.String(), string(b), bytes.Clone(b), slices.Clone(b), append([]byte(nil), b...),
		append(b[:0:0], b...), append(b[:len(b):len(b)], 0)
}

func neverPutOK() []byte { return get().Bytes() }

func used(w io.Writer) {
	buf := get()
	b := buf.Bytes()
	pool.Put(buf)
	w.Write(b) // want `pooled memory is used after pool.Put on line \d+ has released it`
}

func lengthOK() (int, bool) {
	buf := get()
	b := buf.Bytes()
	pool.Put(buf)
	return len(b) + cap(b[1:]), buf == nil
}

func bufferLength() int {
	buf := get()
	pool.Put(buf)
	return buf.Len() // want `used after`
}

func copiedAfterRelease() string {
	buf := get()
	b := buf.Bytes()
	pool.Put(buf)
	return string(b) // want `used after`
}

func resliced() []byte {
	buf := get()
	defer pool.Put(buf)
	b := buf.Bytes()
	return b[1 : len(b)-1] // want `returned`
}

func trimmed() []byte {
	buf := get()
	defer pool.Put(buf)
	return bytes.TrimSpace(bytes.TrimSuffix(buf.Bytes(), []byte("\n"))) // want `returned`
}

func cut() []byte {
	buf := get()
	defer pool.Put(buf)
	line, _, _ := bytes.Cut(buf.Bytes(), []byte("\n"))
	return line // want `returned`
}

func upperOK() []byte {
	buf := get()
	defer pool.Put(buf)
	return bytes.ToUpper(buf.Bytes())
}

func appended(n int64) []byte {
	p := pool.Get().(*[]byte)
	defer pool.Put(p)
	return strconv.AppendInt(append((*p)[:0], '#'), n, 10) // want `returned`
}

func appendedToOtherOK(dst []byte) []byte {
	p := pool.Get().(*[]byte)
	defer pool.Put(p)
	return append(dst, *p...)
}

func dereferenced() byte {
	p := pool.Get().(*[]byte)
	b := *p
	pool.Put(p)
	return b[0] // want `used after`
}

func detachedOK() []byte {
	p := pool.Get().(*[]byte)
	b := *p
	*p = nil
	pool.Put(p)
	return b
}

func byAddress(b []byte) {
	pool.Put(&b)
	b[0] = 1 // want `used after`
}

func byAddressOK(b []byte) int {
	pool.Put(&b)
	return len(b)
}

func array() []byte {
	a := pool.Get().(*[64]byte)
	defer pool.Put(a)
	return a[:8] // want `returned`
}

func arrayOK() [64]byte {
	a := pool.Get().(*[64]byte)
	defer pool.Put(a)
	return *a
}

func reader() io.Reader {
	buf := get()
	defer pool.Put(buf)
	return bytes.NewReader(buf.Bytes()) // want `returned`
}

func wrappedReader() io.ReadCloser {
	buf := get()
	defer pool.Put(buf)
	return io.NopCloser(bytes.NewReader(buf.Bytes())) // want `returned`
}

func readAfterRelease(w io.Writer) {
	buf := get()
	r := bytes.NewReader(buf.Bytes())
	pool.Put(buf)
	io.Copy(w, r) // want `used after`
}

func readerResetOK(w io.Writer, other []byte) {
	buf := get()
	r := bytes.NewReader(buf.Bytes())
	pool.Put(buf)
	r.Reset(other)
	io.Copy(w, r)
}

func unsafeString() string {
	buf := get()
	defer pool.Put(buf)
	b := buf.Bytes()
	return unsafe.String(unsafe.SliceData(b), len(b)) // want `returned`
}

func castString() string {
	buf := get()
	defer pool.Put(buf)
	b := buf.Bytes()
	return *(*string)(unsafe.Pointer(&b)) // want `returned`
}

func unsafeStringOK() string {
	buf := get()
	defer pool.Put(buf)
	b := buf.Bytes()
	return strings.Clone(unsafe.String(&b[0], len(b)))
}

func builderOK() string {
	sb := pool.Get().(*strings.Builder)
	defer pool.Put(sb)
	sb.Reset()
	sb.WriteString("x")
	return sb.String()
}

type message struct {
	id   int
	body []byte
}

func inStruct() *message {
	buf := get()
	defer pool.Put(buf)
	return &message{body: buf.Bytes()} // want `returned`
}

func inStructValue() message {
	buf := get()
	defer pool.Put(buf)
	return message{body: buf.Bytes()} // want `returned`
}

func inStructOK() message {
	buf := get()
	defer pool.Put(buf)
	m := message{body: buf.Bytes()}
	m.body = bytes.Clone(m.body)
	return m
}

func inList(n int) (list [][]byte) {
	for range n {
		buf := get()
		list = append(list, buf.Bytes())
		pool.Put(buf)
	}
	return list // want `returned after`
}

func inListOK(n int) (list []string) {
	for range n {
		buf := get()
		list = append(list, buf.String())
		pool.Put(buf)
	}
	return list
}

// A job owns scratch and out, and only borrows payload and conn.
type job struct {
	scratch []byte
	out     *bytes.Buffer
	payload []byte
	conn    io.Closer
}

func newJob() *job { return &job{out: new(bytes.Buffer)} }

func (j *job) start(payload []byte) { j.scratch, j.payload = j.scratch[:0], payload }

func scratchField() []byte {
	j := pool.Get().(*job)
	defer pool.Put(j)
	j.scratch = append(j.scratch, 1)
	return j.scratch // want `returned`
}

func bufferField() []byte {
	j := pool.Get().(*job)
	defer pool.Put(j)
	return j.out.Bytes() // want `returned`
}

func borrowedFieldsOK() ([]byte, error) {
	j := pool.Get().(*job)
	payload, conn := j.payload, j.conn
	pool.Put(j)
	return payload, conn.Close()
}

func (j *job) dropScratch() { j.scratch = nil }

func detachedFieldOK() []byte {
	j := pool.Get().(*job)
	b := j.scratch
	j.dropScratch()
	pool.Put(j)
	return b
}

func ignored() ([]byte, []byte) {
	buf := get()
	defer pool.Put(buf)
	if buf.Len() == 0 {
		return buf.Bytes(), nil //poolcheck:ignore the pool has one user
	}
	if buf.Len() == 1 {
		//poolcheck:ignore the pool has one user
		return buf.Bytes(), nil
	}
	b := buf.Bytes() //poolcheck:ignore applies to this line only
	return nil, b    // want `returned`
}

func split() []byte {
	buf := get()
	defer pool.Put(buf)
	return bytes.Fields(buf.Bytes())[1] // want `returned`
}

func splitOK() string {
	buf := get()
	defer pool.Put(buf)
	return strings.Fields(buf.String())[1]
}

func clipped() []byte {
	buf := get()
	defer pool.Put(buf)
	return slices.Clip(buf.Bytes()) // want `returned`
}

func clippedOK() []byte {
	buf := get()
	defer pool.Put(buf)
	return append(slices.Clip(buf.Bytes()), 0)
}

// An arena never overwrites memory that it has returned.
type arena struct{ buf []byte }

func (a *arena) grow(n int) {
	if cap(a.buf)-len(a.buf) >= n {
		return
	}
	a.buf = make([]byte, 0, 2*(cap(a.buf)+n))
}

func arenaOK(s string) []byte {
	a := pool.Get().(*arena)
	defer pool.Put(a)
	a.grow(len(s))
	a.buf = append(a.buf, s...)
	return a.buf[len(a.buf)-len(s):]
}
