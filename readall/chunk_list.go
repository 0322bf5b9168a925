package readall

import "github.com/millrace/millrace/pool"

// chunkSize leaves space for a chunk's header within 64 KiB.
const chunkSize = 64<<10 - 16

// Chunks have a fixed size, so that no read leaves a large block in the pool, and
// are linked intrusively, so that a list needs no allocation.
type chunk struct {
	next *chunk
	len  int
	data [chunkSize]byte
}

var chunkPool = pool.Pool[chunk]{Reset: func(c *chunk) { c.next, c.len = nil, 0 }}

// A chunkList is a byte sequence that grows without copying.
type chunkList struct {
	first, last *chunk
	len         int
}

// getSpace returns the buffer for the next read. Call commit with the byte count.
func (l *chunkList) getSpace() []byte {
	if l.last == nil || chunkSize-l.last.len < minReadSize {
		c := chunkPool.Get()
		if l.last == nil {
			l.first = c
		} else {
			l.last.next = c
		}
		l.last = c
	}
	return l.last.data[l.last.len:]
}

func (l *chunkList) commit(n int) {
	l.last.len += n
	l.len += n
}

func (l *chunkList) appendTo(dst []byte) []byte {
	for c := l.first; c != nil; c = c.next {
		dst = append(dst, c.data[:c.len]...)
	}
	return dst
}

func (l *chunkList) release() {
	for c := l.first; c != nil; {
		next := c.next
		chunkPool.Put(c)
		c = next
	}
	*l = chunkList{}
}
