package flow

import (
	"go/token"
	"maps"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A state is the abstract state at one program point on one path.
type state struct {
	values        map[ssa.Value]*node
	heap          map[*node]cell  // by address; has only the addresses that were written
	constraints   map[*node]*node // the path condition: the value that each node is known to equal
	released      map[*node]*release
	releases      []*release
	reported      []*release // each release is reported at most once per path
	defers        []call
	transfers     []transfer
	callbackCalls []callbackCall
}

type cell struct {
	value     *node
	pos       token.Pos // the position of the store
	isLoaded  bool      // loaded since the store
	isExposed bool      // passed to a callee since the store, which may have consumed or cleared it
}

// A release is one call, on one path, that returned memory to a pool.
type release struct {
	site       Site
	object     *node
	isScoped   bool
	isByServer bool
}

// A transfer is a value passed to another goroutine, with no synchronization since.
type transfer struct {
	value  *node
	pos    token.Pos
	misuse Misuse
}

// A callbackCall is a call of a function-typed parameter.
type callbackCall struct {
	paramIndex int
	args       []*node
	result     *node
}

func newState() *state {
	return &state{
		values:      map[ssa.Value]*node{},
		heap:        map[*node]cell{},
		constraints: map[*node]*node{},
		released:    map[*node]*release{},
	}
}

func (s *state) countEntries() int {
	return 1 + len(s.values) + len(s.heap) + len(s.constraints) + len(s.released)
}

func (in *interpreter) cloneState(s *state) *state {
	in.budget -= s.countEntries()
	return &state{
		values:        maps.Clone(s.values),
		heap:          maps.Clone(s.heap),
		constraints:   maps.Clone(s.constraints),
		released:      maps.Clone(s.released),
		releases:      slices.Clip(s.releases),
		reported:      slices.Clip(s.reported),
		defers:        slices.Clone(s.defers),
		transfers:     slices.Clip(s.transfers),
		callbackCalls: slices.Clip(s.callbackCalls),
	}
}

// Limits on the number of states at the entry of a basic block.
const (
	maxStates              = 24
	maxStatesPerReleaseSet = 8 // states with the same release sites
	maxAliasVariants       = 4 // states that differ only in their points-to information
)

// joinState adds s to the pending states of a basic block. States with different releases are
// never merged, so each keeps the path condition of its releases.
func (in *interpreter) joinState(pending []*state, s *state, canMerge bool) []*state {
	var variants []*state
	sameReleaseCount := 0
	for _, other := range pending {
		if slices.EqualFunc(s.releases, other.releases, func(a, b *release) bool { return a.site == b.site }) {
			sameReleaseCount++
		}
		if !slices.Equal(s.releases, other.releases) || !slices.EqualFunc(s.defers, other.defers, call.equal) {
			continue
		}
		in.budget -= s.countEntries()
		if canMerge && in.hasSameAliases(s, other) && in.hasSameAliases(other, s) {
			in.mergeStates(other, s)
			return pending
		}
		variants = append(variants, other)
	}
	isFull := len(pending) >= maxStates || sameReleaseCount >= maxStatesPerReleaseSet && len(s.releases) > 0
	if canMerge && (len(variants) >= maxAliasVariants || isFull && len(variants) > 0) {
		in.mergeStates(variants[len(variants)-1], s)
		return pending
	}
	if isFull {
		return pending
	}
	return append(pending, s)
}

func (in *interpreter) hasSameAliases(a, b *state) bool {
	for v, x := range a.values {
		if y := b.values[v]; x != y && canAlias(v.Type()) {
			return false
		}
	}
	for address, c := range a.heap {
		if (address.ownsContent || !c.value.isScalar) && c.value != in.getContent(b, address) {
			return false
		}
	}
	return slices.Equal(a.transfers, b.transfers) && len(a.callbackCalls) == len(b.callbackCalls)
}

// mergeStates sets s to the join of s and other: values that differ become unknown.
func (in *interpreter) mergeStates(s, other *state) {
	joinNodes := func(x, y *node) *node {
		if x == y {
			return x
		}
		n := in.newNode()
		n.isScalar = x.isScalar && y.isScalar
		n.isNonNil = in.isNonNil(s, x) && in.isNonNil(other, y)
		return n
	}
	for v, x := range s.values {
		if y := other.values[v]; y != nil {
			s.values[v] = joinNodes(x, y)
		}
	}
	for address := range other.heap {
		if _, ok := s.heap[address]; !ok {
			s.heap[address] = cell{value: in.getContent(s, address)}
		}
	}
	for address, c := range s.heap {
		o := other.heap[address]
		s.heap[address] = cell{
			value:     joinNodes(c.value, in.getContent(other, address)),
			pos:       c.pos,
			isLoaded:  c.isLoaded || o.isLoaded,
			isExposed: c.isExposed || o.isExposed,
		}
	}
	maps.DeleteFunc(s.constraints, func(n, value *node) bool { return other.constraints[n] != value })
	for _, rel := range other.reported {
		if !slices.Contains(s.reported, rel) {
			s.reported = append(s.reported, rel)
		}
	}
	if !slices.Equal(s.transfers, other.transfers) {
		s.transfers = nil
	}
}
