//go:build !race && !poolcheck

package pool

import (
	"bufio"
	"sync"
)

const checksEnabled = false

// The checks of checked.go compile to nothing here.
type lifetime struct{}

func (*lifetime) markAcquired()       {}
func (*lifetime) checkAlive(string)   {}
func (*lifetime) markReleased([]byte) {}
func (*lifetime) verifyPoison([]byte) {}

func retireWriter(w *bufio.Writer) *bufio.Writer { return w }
func retireReader(r *bufio.Reader) *bufio.Reader { return r }

func trackLeaks() (stop func() []string) { return func() []string { return nil } }

type idleSet[T any] struct{ values sync.Pool }

func (s *idleSet[T]) add(v *T) { s.values.Put(v) }

func (s *idleSet[T]) remove() *T {
	v, _ := s.values.Get().(*T)
	return v
}
