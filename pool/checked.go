//go:build race || poolcheck

package pool

import (
	"bufio"
	"bytes"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
)

const (
	checksEnabled = true
	poison        = 0xDB
)

type stack []uintptr

// captureStack returns the stack, starting at its caller's caller.
func captureStack() stack {
	var pcs [32]uintptr
	return slices.Clone(pcs[:runtime.Callers(3, pcs[:])])
}

func (s stack) String() string {
	var text strings.Builder
	frames := runtime.CallersFrames(s)
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		fmt.Fprintf(&text, "  %s\n      %s:%d\n", f.Function, f.File, f.Line)
	}
	return text.String()
}

// A lifetime records where a value was released.
type lifetime struct {
	released stack
}

func (l *lifetime) markAcquired() {
	leakTrackers.Lock()
	defer leakTrackers.Unlock()
	for _, w := range leakTrackers.active {
		w.unreleased[l] = captureStack()
	}
}

func (l *lifetime) checkAlive(call string) {
	if l.released != nil {
		panic(fmt.Sprintf("pool: %s after release, at:\n%sreleased at:\n%s", call, captureStack(), l.released))
	}
}

func (l *lifetime) markReleased(memory []byte) {
	l.released = captureStack()
	fillWithPoison(memory)
	leakTrackers.Lock()
	defer leakTrackers.Unlock()
	for _, w := range leakTrackers.active {
		delete(w.unreleased, l)
	}
}

// verifyPoison panics if a pooled block was written to since its release, and
// otherwise marks it as in use.
func (l *lifetime) verifyPoison(memory []byte) {
	if bytes.Count(memory, []byte{poison}) != len(memory) {
		panic(fmt.Sprintf("pool: a borrowed slice was written to after it expired at:\n%s", l.released))
	}
	l.released = nil
}

func fillWithPoison(memory []byte) {
	for n := copy(memory, []byte{poison}); n < len(memory); {
		n += copy(memory[n:], memory[:n])
	}
}

// A useAfterReleaseGuard is the underlying reader or writer of a released bufio
// value.
type useAfterReleaseGuard struct{ lifetime }

func (t *useAfterReleaseGuard) Write([]byte) (int, error) {
	t.checkAlive("Write")
	return 0, nil
}

func (t *useAfterReleaseGuard) Read([]byte) (int, error) {
	t.checkAlive("Read")
	return 0, nil
}

// retireWriter moves w's buffer to a new Writer, and makes w panic as soon as it
// receives more than one byte or flushes one.
func retireWriter(w *bufio.Writer) *bufio.Writer {
	fillWithPoison(w.AvailableBuffer()[:w.Size()])
	next := *w
	*w = *bufio.NewWriterSize(&useAfterReleaseGuard{lifetime{released: captureStack()}}, 1)
	return &next
}

// retireReader moves r's buffer to a new Reader, and makes r panic when read.
func retireReader(r *bufio.Reader) *bufio.Reader {
	memory, _ := r.Peek(0)
	fillWithPoison(memory[:cap(memory)])
	next := *r
	*r = *bufio.NewReaderSize(&useAfterReleaseGuard{lifetime{released: captureStack()}}, 0)
	return &next
}

// A leakTracker records the buffers acquired since it started and not yet released.
type leakTracker struct{ unreleased map[*lifetime]stack }

var leakTrackers struct {
	sync.Mutex
	active []*leakTracker
}

func trackLeaks() (stop func() []string) {
	w := &leakTracker{unreleased: map[*lifetime]stack{}}
	leakTrackers.Lock()
	defer leakTrackers.Unlock()
	leakTrackers.active = append(leakTrackers.active, w)
	return func() (leaks []string) {
		leakTrackers.Lock()
		defer leakTrackers.Unlock()
		index := slices.Index(leakTrackers.active, w)
		leakTrackers.active = slices.Delete(leakTrackers.active, index, index+1)
		for _, acquiredAt := range w.unreleased {
			leaks = append(leaks, acquiredAt.String())
		}
		slices.Sort(leaks)
		return slices.Compact(leaks)
	}
}

// An idleSet is a list here, because a sync.Pool's contents cannot be inspected. The
// garbage collector cannot empty a list, so its length is bounded.
type idleSet[T any] struct {
	mu     sync.Mutex
	values []idleValue[T]
}

const maxIdle = 64

type idleValue[T any] struct {
	lifetime
	value *T
}

func (s *idleSet[T]) add(v *T) {
	if reflect.TypeFor[T]().Size() == 0 {
		return // such values may all share one address
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, idle := range s.values {
		if idle.value == v {
			idle.checkAlive("Put")
		}
	}
	if len(s.values) == maxIdle {
		s.values = slices.Delete(s.values, 0, 1)
	}
	s.values = append(s.values, idleValue[T]{lifetime: lifetime{released: captureStack()}, value: v})
}

func (s *idleSet[T]) remove() *T {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.values) - 1
	if last < 0 {
		return nil
	}
	v := s.values[last].value
	s.values = slices.Delete(s.values, last, last+1)
	return v
}
