// Package wrappers uses pools through other packages.
package wrappers

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"lib"
	"slices"

	"github.com/valyala/bytebufferpool"
)

func capacityLimit() []byte {
	buf := lib.Get()
	defer lib.Put(buf)
	return lib.Body(buf) // want `returned, but the deferred lib.Put`
}

func capacityLimitOK() []byte {
	buf := lib.Get()
	defer lib.Put(buf)
	return lib.Copy(buf)
}

func parameterIndex(a, b *bytes.Buffer) {
	lib.PutSecond(a, b)
	a.Reset()
	b.Reset() // want `used after lib.PutSecond`
}

func conditionalOK(buf *bytes.Buffer, c *lib.Counted) []byte {
	lib.PutIf(buf, false)
	buf.Reset()
	c.Unref()
	return c.Data
}

func slice(b []byte) []byte {
	lib.PutBytes(b)
	return b // want `returned after`
}

func grownOK(b []byte) []byte { return append(lib.Grow(b, 100), 1) }

func lease() []byte {
	buf, done := lib.Lease()
	defer done()
	return buf.Bytes() // want `returned, but the deferred done`
}

func leaseOK() ([]byte, func()) {
	buf, done := lib.Lease()
	return buf.Bytes(), done
}

func scoped() (out []byte) {
	lib.With(func(buf *bytes.Buffer) { out = buf.Bytes() })
	return out // want `returned outside its callback: lib.With on line \d+ releases it on return`
}

func scopedOK() (out string) {
	lib.With(func(buf *bytes.Buffer) { out = buf.String() })
	return out
}

func computed() []byte {
	return lib.Compute(func(buf *bytes.Buffer) []byte { return buf.Bytes() }) // want `outside its callback`
}

func computedOK() []byte {
	return lib.Compute(func(buf *bytes.Buffer) []byte { return lib.Copy(buf) })
}

func closed() []byte {
	e := lib.NewEncoder()
	defer e.Close()
	return e.Bytes() // want `returned, but the deferred e.Close`
}

func finished() []byte {
	e := lib.NewEncoder()
	defer e.Finish()
	return e.Bytes() // want `returned`
}

func closedTwiceOK(e, f *lib.Encoder) {
	defer e.Close()
	defer f.Finish()
	e.Close()
	f.Finish()
}

func setter(r *lib.Response) {
	buf := lib.Get()
	defer lib.Put(buf)
	r.SetBody(buf.Bytes()) // want `stored`
}

func setterOK(r *lib.Response) {
	buf := lib.Get()
	defer lib.Put(buf)
	r.CopyBody(buf.Bytes())
}

func methodValue(p *lib.Typed[*bytes.Buffer]) {
	buf, put := p.Get(), p.Put
	put(buf)
	buf.Reset() // want `used after`
}

func generic[E any](p *lib.Typed[*[]E]) []E {
	s := p.Get()
	defer p.Put(s)
	return lib.Head(*s) // want `returned`
}

func genericOK[E any](p *lib.Typed[*[]E]) ([]E, E) {
	s := p.Get()
	defer p.Put(s)
	return slices.Clone(*s), (*s)[0]
}

func genericTwice[T any](p *lib.Typed[T]) {
	v := p.Get()
	p.Put(v)
	p.Put(v) // want `released twice`
}

type bufferPool interface {
	Get() []byte
	Put([]byte)
}

type stack interface {
	Get() []byte
	Put([]byte)
}

func throughInterface(p bufferPool) []byte {
	b := p.Get()
	defer p.Put(b)
	return b // want `returned`
}

func throughInterfaceOK(s stack) []byte {
	b := s.Get()
	defer s.Put(b)
	return b
}

func byteBuffer() []byte {
	b := bytebufferpool.Get()
	defer bytebufferpool.Put(b)
	return b.B // want `returned`
}

func byteBufferMethod(p *bytebufferpool.Pool) []byte {
	b := bytebufferpool.Get()
	defer p.Put(b)
	return b.Bytes() // want `returned`
}

func byteBufferOK() string {
	b := bytebufferpool.Get()
	defer bytebufferpool.Put(b)
	return b.String()
}

func detachedOK(input, scratch []byte) ([]byte, []byte) {
	lib.Validate(input)
	p := lib.GetParser(input)
	p.SetScratch(scratch)
	p.Buffers()
	lib.PutDetached(p)
	return input, scratch
}

func detachedOwner(input []byte) {
	p := lib.GetParser(input)
	lib.PutDetached(p)
	p.Truncate() // want `used after lib.PutDetached`
}

func attached(input []byte) []byte {
	p := lib.GetParser(input)
	p.Buffers()
	lib.PutAttached(p)
	return input // want `returned after lib.PutAttached`
}

func standardJSONOK(input []byte, target *int) []byte {
	if json.Valid(input) && jsontext.Value(input).IsValid() && jsonv2.Unmarshal(input, target) == nil {
		_ = json.Unmarshal(input, target)
	}
	return input
}

func fieldThenStruct() []byte {
	m := lib.GetMessage()
	defer lib.PutMessage(m)
	return m.Body.Bytes() // want `returned, but the deferred lib.PutMessage`
}

func fieldThenStructOK() string {
	m := lib.GetMessage()
	defer lib.PutMessage(m)
	return m.Body.String()
}

func structOnlyOK() []byte {
	m := lib.GetMessage()
	defer lib.PutMessageOnly(m)
	return m.Body.Bytes()
}

func elementField(i int) []byte {
	r := lib.GetRecord()
	defer lib.PutRecord(r)
	return r.Value(i) // want `returned, but the deferred lib.PutRecord`
}

func elementFieldFromLoop() []byte {
	r := lib.GetRecord()
	defer lib.PutRecord(r)
	return r.Find("id") // want `returned`
}

func borrowedElementFieldOK(i int) []byte {
	r := lib.GetRecord()
	defer lib.PutRecord(r)
	return r.Source(i)
}

func distinctElementsOK(r *lib.Record) {
	lib.PutBytes(r.Value(0))
	lib.PutBytes(r.Value(1))
}
