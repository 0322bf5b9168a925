package patterns

import (
	"bytes"
	"io"
	"sync"
)

func sentAfterRelease(ch chan []byte) {
	buf := get()
	b := buf.Bytes()
	pool.Put(buf)
	ch <- b // want `sent after`
}

func sentBeforeRelease(ch chan message) {
	buf := get()
	defer pool.Put(buf)
	ch <- message{body: buf.Bytes()} // want `sent, but the deferred`
}

func sentAndAwaitedOK(ch chan []byte, done chan bool) {
	buf := get()
	defer pool.Put(buf)
	ch <- buf.Bytes()
	<-done
}

func selected(ch chan []byte) {
	buf := get()
	select {
	case ch <- buf.Bytes(): // want `sent`
	default:
	}
	pool.Put(buf)
}

func selectedOK(ch chan *bytes.Buffer) {
	buf := get()
	select {
	case ch <- buf:
	default:
		pool.Put(buf)
	}
}

func goroutine(w io.Writer) {
	buf := get()
	defer pool.Put(buf)
	go func() { w.Write(buf.Bytes()) }() // want `passed to a goroutine`
}

func goroutineOK(w io.Writer) {
	buf := get()
	defer pool.Put(buf)
	var wg sync.WaitGroup
	wg.Add(1)
	go func() {
		defer wg.Done()
		w.Write(buf.Bytes())
	}()
	wg.Wait()
}

func goroutineOwnsOK(w io.Writer) {
	buf := get()
	go func() {
		defer pool.Put(buf)
		w.Write(buf.Bytes())
	}()
}

var (
	cache  map[string][]byte
	shared sync.Map
)

func storedAfterRelease(m *message) {
	buf := get()
	b := buf.Bytes()
	pool.Put(buf)
	m.body = b // want `stored after`
}

func storedBeforeRelease(m *message) {
	buf := get()
	defer pool.Put(buf)
	m.body = buf.Bytes() // want `stored, but the deferred`
}

func storedInMap(key string) {
	buf := get()
	cache[key] = buf.Bytes() // want `stored, but pool.Put`
	pool.Put(buf)
}

func storedInSyncMap(key string) {
	buf := get()
	defer pool.Put(buf)
	shared.Store(key, buf.Bytes()) // want `stored`
}

func storedAndClearedOK(m *message) {
	buf := get()
	defer pool.Put(buf)
	m.body = buf.Bytes()
	m.id = len(m.body)
	m.body = nil
}

func storedForACallOK(m *message, send func(*message)) {
	buf := get()
	defer pool.Put(buf)
	m.body = buf.Bytes()
	send(m)
}

type holder struct{ buf *bytes.Buffer }

func (h *holder) reacquire() { h.buf = get() }

func (h *holder) fieldAfterPut() {
	pool.Put(h.buf)
	h.buf.Reset() // want `used after`
}

func (h *holder) unusedDanglingFieldOK() {
	h.buf = get()
	pool.Put(h.buf)
}

func (h *holder) reacquiredOK() {
	pool.Put(h.buf)
	h.reacquire()
	h.buf.Reset()
}

func (h *holder) swappedOK() {
	old := h.buf
	h.reacquire()
	pool.Put(old)
	h.buf.Reset()
}

func pooledChannel() error {
	ch := pool.Get().(chan error)
	pool.Put(ch)
	return <-ch // want `used after`
}

func pooledChannelOK() error {
	ch := pool.Get().(chan error)
	defer pool.Put(ch)
	return <-ch
}

type batch struct{ rows [][]byte }

func (b *batch) add() {
	buf := get()
	defer pool.Put(buf)
	b.rows = append(b.rows, buf.Bytes()) // want `stored`
}

func (b *batch) addOK() {
	buf := get()
	defer pool.Put(buf)
	b.rows = append(b.rows, bytes.Clone(buf.Bytes()))
}

func waitGroupGo(wg *sync.WaitGroup, w io.Writer) {
	buf := get()
	defer pool.Put(buf)
	wg.Go(func() { w.Write(buf.Bytes()) }) // want `passed to a goroutine, but the deferred pool.Put`
}

func waitGroupWaitAfterRelease(w io.Writer) {
	var wg sync.WaitGroup
	buf := get()
	wg.Go(func() { w.Write(buf.Bytes()) }) // want `passed to a goroutine`
	wg.Go(func() {})
	pool.Put(buf)
	wg.Wait()
}

func waitGroupGoOK(w io.Writer) {
	var wg sync.WaitGroup
	buf := get()
	defer pool.Put(buf)
	defer wg.Wait()
	wg.Go(func() { w.Write(buf.Bytes()) })
}

func waitGroupGoOwnsOK(wg *sync.WaitGroup, w io.Writer) {
	buf := get()
	wg.Go(func() {
		defer pool.Put(buf)
		w.Write(buf.Bytes())
	})
}
