// Package lib has wrappers whose summaries the analyzer must infer.
package lib

import (
	"bytes"
	"sync"
	"sync/atomic"
)

var pool sync.Pool

func Get() *bytes.Buffer { return pool.Get().(*bytes.Buffer) }

func Put(buf *bytes.Buffer) {
	if buf == nil || buf.Cap() > 1<<16 {
		return
	}
	buf.Reset()
	pool.Put(buf)
}

func PutSecond(_, buf *bytes.Buffer) { Put(buf) }

func PutIf(buf *bytes.Buffer, shouldRelease bool) {
	if shouldRelease {
		Put(buf)
	}
}

func PutBytes(b []byte) {
	b = b[:0]
	pool.Put(&b)
}

func Grow(b []byte, n int) []byte {
	if cap(b) >= n {
		return b
	}
	bigger := append(make([]byte, 0, n), b...)
	PutBytes(b)
	return bigger
}

func Body(buf *bytes.Buffer) []byte { return buf.Bytes()[4:] }

func Copy(buf *bytes.Buffer) []byte { return bytes.Clone(buf.Bytes()) }

func Lease() (*bytes.Buffer, func()) {
	buf := Get()
	return buf, func() { Put(buf) }
}

func With(use func(*bytes.Buffer)) {
	buf := Get()
	defer Put(buf)
	use(buf)
}

func Compute[T any](use func(*bytes.Buffer) T) T {
	buf := Get()
	defer Put(buf)
	return use(buf)
}

type Encoder struct {
	buf    *bytes.Buffer
	closed bool
}

func NewEncoder() *Encoder { return &Encoder{buf: Get()} }

func (e *Encoder) Bytes() []byte { return e.buf.Bytes() }

func (e *Encoder) Close() {
	if e.buf != nil {
		Put(e.buf)
		e.buf = nil
	}
}

func (e *Encoder) Finish() {
	if e.closed {
		return
	}
	e.closed = true
	Put(e.buf)
}

type Counted struct {
	refs atomic.Int32
	Data []byte
}

func (c *Counted) Unref() {
	if c.refs.Add(-1) == 0 {
		pool.Put(c)
	}
}

type Response struct{ body []byte }

func (r *Response) SetBody(b []byte) { r.body = b }

func (r *Response) CopyBody(b []byte) { r.body = append(r.body[:0], b...) }

type Typed[T any] struct{ pool sync.Pool }

func (p *Typed[T]) Get() T  { return p.pool.Get().(T) }
func (p *Typed[T]) Put(v T) { p.pool.Put(v) }

func Head[S ~[]E, E any](s S) S { return s[:1] }

// A Parser reads either its own buffer or a caller's slice, as a jsontext.Decoder does.
type Parser struct {
	state  struct{ buf []byte }
	nested *nestedState
}

type nestedState struct{ scratch []byte }

func NewParser() *Parser { return &Parser{nested: new(nestedState)} }

func GetParser(input []byte) *Parser {
	p := pool.Get().(*Parser)
	p.state.buf = input
	return p
}

func (p *Parser) SetScratch(b []byte) { p.nested.scratch = b }

func (p *Parser) Buffers() ([]byte, []byte) { return p.state.buf, p.nested.scratch }

func (p *Parser) Truncate() { p.state.buf, p.nested.scratch = p.state.buf[:0], p.nested.scratch[:0] }

func putDetached(p *Parser) {
	p.state.buf = nil
	p.nested.scratch = nil
	pool.Put(p)
}

func PutDetached(p *Parser) { putDetached(p) }

func PutAttached(p *Parser) {
	if cap(p.state.buf) > 1<<16 {
		p.state.buf = nil
	}
	pool.Put(p)
}

func Validate(input []byte) {
	p := GetParser(input)
	defer PutDetached(p)
	p.Buffers()
}

// A Message is pooled, and takes its body from another pool.
type Message struct{ Body *bytes.Buffer }

func GetMessage() *Message {
	m := pool.Get().(*Message)
	m.Body = Get()
	return m
}

func PutMessage(m *Message) {
	Put(m.Body)
	m.Body = nil
	pool.Put(m)
}

func PutMessageOnly(m *Message) {
	m.Body = nil
	pool.Put(m)
}

// A Record reuses the storage of its fields, and only borrows their sources.
type Record struct{ fields []field }

type field struct {
	name   string
	value  []byte
	source []byte
}

func GetRecord() *Record { return pool.Get().(*Record) }

func PutRecord(r *Record) {
	r.fields = r.fields[:0]
	pool.Put(r)
}

func (r *Record) Set(i int, value []byte) {
	r.fields[i].value = append(r.fields[i].value[:0], value...)
	r.fields[i].source = value
}

func (r *Record) Value(i int) []byte { return r.fields[i].value }

func (r *Record) Source(i int) []byte { return r.fields[i].source }

func (r *Record) Find(name string) []byte {
	for _, f := range r.fields {
		if f.name == name {
			return f.value
		}
	}
	return nil
}
