package patterns

import (
	"bytes"
	"sync"
	"sync/atomic"
)

type retainingCloser struct{ buf *bytes.Buffer }

func (c *retainingCloser) Close() error {
	pool.Put(c.buf)
	return nil // want `field buf is still set after pool.Put on line 12 has released it, so a second Close`
}

type nilCheckingCloser struct{ buf *bytes.Buffer }

func (c *nilCheckingCloser) Close() error {
	if c.buf != nil {
		pool.Put(c.buf)
	}
	return nil // want `field buf is still set`
}

type clearingCloserOK struct{ buf *bytes.Buffer }

func (c *clearingCloserOK) Close() error {
	if c.buf != nil {
		pool.Put(c.buf)
		c.buf = nil
	}
	return nil
}

type zeroingCloserOK struct{ buf *bytes.Buffer }

func (c *zeroingCloserOK) reset() { *c = zeroingCloserOK{} }

func (c *zeroingCloserOK) Close() {
	pool.Put(c.buf)
	c.reset()
}

type flagCloserOK struct {
	buf      *bytes.Buffer
	isClosed bool
}

func (c *flagCloserOK) Close() {
	if !c.isClosed {
		c.isClosed = true
		pool.Put(c.buf)
	}
}

type atomicCloserOK struct {
	buf      *bytes.Buffer
	isClosed atomic.Bool
}

func (c *atomicCloserOK) Close() {
	if c.isClosed.CompareAndSwap(false, true) {
		pool.Put(c.buf)
	}
}

type onceCloserOK struct {
	buf  *bytes.Buffer
	once sync.Once
}

func (c *onceCloserOK) Close() { c.once.Do(func() { pool.Put(c.buf) }) }

type pooledCloserOK struct{ buf *bytes.Buffer }

func (c *pooledCloserOK) Close() {
	pool.Put(c.buf)
	pool.Put(c)
}
