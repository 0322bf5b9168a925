package pool

// A Pool reuses values of one type. The zero Pool is ready to use, and returns
// new(T). It is safe for concurrent use, and must not be copied. The garbage
// collector frees idle values, as it does for a [sync.Pool].
type Pool[T any] struct {
	// New creates a value when none is idle. Nil means new(T).
	New func() *T
	// Reset clears a value on Put, so that an idle value retains no references and leaks
	// no data to its next user. Nil leaves the value unchanged.
	Reset func(*T)

	idle idleSet[T]
}

// Get returns an idle value or a new one, which the caller owns until Put.
func (p *Pool[T]) Get() *T {
	if v := p.idle.remove(); v != nil {
		return v
	}
	if p.New != nil {
		return p.New()
	}
	return new(T)
}

// Put resets v and releases it: the caller must not use v, or memory that it points
// to, again. Calling Put is optional, and Put(nil) does nothing.
func (p *Pool[T]) Put(v *T) {
	if v == nil {
		return
	}
	if p.Reset != nil {
		p.Reset(v)
	}
	p.idle.add(v)
}
