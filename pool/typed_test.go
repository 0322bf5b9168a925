package pool_test

import (
	"testing"

	"github.com/millrace/millrace/pool"
)

func TestPool_NewAndReset(t *testing.T) {
	p := pool.Pool[[]int]{
		New:   func() *[]int { return new(make([]int, 0, 7)) },
		Reset: func(v *[]int) { *v = (*v)[:0] },
	}
	p.Put(nil)
	for range 3 {
		v := p.Get()
		if len(*v) != 0 || cap(*v) != 7 {
			t.Fatalf("actual %v with capacity %d", *v, cap(*v))
		}
		*v = append(*v, 1)
		p.Put(v)
	}
}

func TestPool_ZeroValue(t *testing.T) {
	var p pool.Pool[struct{}]
	a, b := p.Get(), p.Get()
	if a == nil || b == nil {
		t.Fatal("actual nil")
	}
	p.Put(a)
	p.Put(b)
}
