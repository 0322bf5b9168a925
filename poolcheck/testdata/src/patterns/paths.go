package patterns

import (
	"bytes"
	"container/list"
	"errors"
	"iter"
	"log"
	"slices"
)

func onePath(failed bool) {
	buf := get()
	if failed {
		pool.Put(buf)
	}
	buf.Reset() // want `used after`
}

func onePathOK(failed, fatal bool) {
	buf := get()
	if failed {
		pool.Put(buf)
		return
	}
	if fatal {
		pool.Put(buf)
		log.Fatal("stop")
	}
	buf.Reset()
}

func sameConditionOK(err error, n int) {
	buf := get()
	if err != nil || n == 0 {
		pool.Put(buf)
	}
	if n > 5 {
		log.Print(n)
	}
	if err == nil && n != 0 {
		buf.Reset()
	}
}

func aliasOnOnePath(small bool) []byte {
	buf := get()
	out := buf.Bytes()
	if small {
		out = bytes.Clone(out)
	}
	pool.Put(buf)
	return out // want `returned after`
}

func aliasOnOnePathOK(small bool) []byte {
	buf := get()
	out := buf.Bytes()
	if small {
		out = bytes.Clone(out)
	}
	if small {
		pool.Put(buf)
	}
	return out
}

func nextIteration(lines []string) {
	buf := get()
	for _, line := range lines {
		buf.WriteString(line) // want `used after`
		pool.Put(buf)
	}
}

func nextIterationOK(lines []string) {
	buf := get()
	for _, line := range lines {
		buf.WriteString(line)
		pool.Put(buf)
		buf = get()
	}
	pool.Put(buf)
}

func doubleRelease(failed bool) {
	buf := get()
	if failed {
		pool.Put(buf)
	}
	pool.Put(buf) // want `pooled memory is released twice: pool.Put on line \d+ has released it already`
}

func doubleReleaseOK(failed bool) {
	buf := get()
	if failed {
		pool.Put(buf)
		buf = nil
	}
	if buf != nil {
		pool.Put(buf)
	}
}

func eachElementOK(all []*bytes.Buffer) []*bytes.Buffer {
	for _, buf := range all {
		pool.Put(buf)
	}
	return all[:0]
}

func queueOK(queue []*bytes.Buffer) {
	for len(queue) > 0 {
		pool.Put(queue[0])
		queue = queue[1:]
	}
}

func inIterator(numbers iter.Seq[int]) []byte {
	buf := get()
	for range numbers {
		pool.Put(buf)
		break
	}
	return buf.Bytes() // want `used after`
}

func inIteratorOK(numbers iter.Seq[int]) ([]byte, error) {
	buf := get()
	for range numbers {
		pool.Put(buf)
		return nil, errors.New("not empty")
	}
	return buf.Bytes(), nil
}

var inInitializer = func() []byte {
	buf := get()
	defer pool.Put(buf)
	return buf.Bytes() // want `returned`
}

var staticBuffers [2]bytes.Buffer

func staticBufferOK(isPooled func(*bytes.Buffer) bool) {
	buf := &staticBuffers[0]
	if isPooled(buf) {
		pool.Put(buf)
	}
	buf.Reset()
}

type source struct{ parallel bool }

func (s *source) isParallel() bool { return s.parallel }
func (s *source) hasNext() bool    { return true }

func loopInvariantConditionOK(s *source) {
	var last *bytes.Buffer
	ownedBuffer := get()
	for s.hasNext() {
		if s.isParallel() {
			pool.Put(last)
			last = get()
		} else {
			last = ownedBuffer
			ownedBuffer.Reset()
		}
	}
}

func afterLoop(s *source) {
	buf := get()
	for s.hasNext() {
		buf = get()
		pool.Put(buf)
	}
	buf.Reset() // want `used after`
}

func countedOK(failed bool) {
	buf, released := get(), 0
	if failed {
		pool.Put(buf)
		released++
	}
	if released < 1 {
		buf.Reset()
	}
}

func firstIterationOK(n int) {
	buf := get()
	for i := 0; i < n; i++ {
		if i == 0 {
			pool.Put(buf)
		}
	}
}

type listNode struct{ next *listNode }

type queues struct {
	slice  []*bytes.Buffer
	linked list.List
	head   *listNode
}

func (q *queues) advance() { q.head = q.head.next }

func (q *queues) notDequeued() {
	for len(q.slice) > 0 {
		pool.Put(q.slice[0]) // want `released twice`
	}
}

func (q *queues) dequeuedOK() {
	for len(q.slice) > 0 {
		buf := q.slice[0]
		q.slice = slices.Delete(q.slice, 0, 1)
		pool.Put(buf)
	}
}

func (q *queues) unlinkedOK() {
	for q.linked.Len() > 0 {
		front := q.linked.Front()
		q.linked.Remove(front)
		pool.Put(front.Value)
	}
}

func (q *queues) advancedOK() {
	for q.head != nil {
		first := q.head
		q.advance()
		pool.Put(first)
	}
}
