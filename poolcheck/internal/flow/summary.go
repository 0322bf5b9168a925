package flow

import (
	"fmt"
	"slices"
)

// A summary describes the effects of a function on pooled memory. It is exported as an analysis
// fact.
type summary struct {
	Releases    []releaseEffect
	Aliases     []aliasEffect
	Borrow      *borrowEffect
	ReleaseFunc *releaseFuncEffect
}

func (*summary) AFact() {}

func (effects *summary) String() string {
	return fmt.Sprintf("releases %v, aliases %v, borrow %v, release func %v",
		effects.Releases, effects.Aliases, effects.Borrow, effects.ReleaseFunc)
}

// An accessPath identifies memory reachable from a parameter or a result. A receiver is parameter
// 0.
type accessPath struct {
	IsResult bool
	Index    int
	Steps    []accessStep
}

// unknownIndex is the Index of a stepElement in a summary. Each call site resolves it to a
// distinct element, so the results of two calls never alias each other.
const unknownIndex = -1

type releaseEffect struct {
	Object       accessPath
	IsIdempotent bool // a repeated call has no effect, as when the field that held Object is cleared
	// Detached lists the addresses inside Object that are overwritten before the release, as in d.buf
	// = nil. Their previous contents are not released.
	Detached []accessPath
}

// An aliasEffect states that the result To aliases From or, if To has steps, that From is stored
// at the address To.
type aliasEffect struct {
	From, To    accessPath
	IsTransient bool // the reference is overwritten before the container's next use
}

// A borrowEffect states that the function passes pooled memory as the arguments Args of the
// parameter Callback, and releases it before returning.
type borrowEffect struct {
	Callback       int
	Args           []int
	ForwardsResult bool // the function returns the callback's result
}

// A releaseFuncEffect states that calling the result Func releases the result Object.
type releaseFuncEffect struct{ Func, Object int }

// mayRelease reports whether the function releases memory or returns a function that does.
func (effects *summary) mayRelease() bool {
	return effects != nil && (len(effects.Releases) > 0 || effects.Borrow != nil || effects.ReleaseFunc != nil)
}

func (effects *summary) releasesPath(object accessPath) bool {
	return slices.ContainsFunc(effects.Releases, func(rel releaseEffect) bool { return rel.Object.equal(object) })
}

// wrapsParam reports whether a result retains the given parameter, as that of io.NopCloser does.
// Such a function is assumed not to consume the parameter.
func (effects *summary) wrapsParam(index int) bool {
	return slices.ContainsFunc(effects.Aliases, func(a aliasEffect) bool {
		return a.To.IsResult && len(a.To.Steps) > 0 && a.From.equal(accessPath{Index: index})
	})
}

func (a accessPath) equal(b accessPath) bool {
	isSameRoot := a.IsResult == b.IsResult && a.Index == b.Index
	return isSameRoot && slices.EqualFunc(a.Steps, b.Steps, func(x, y accessStep) bool {
		return x.Kind == y.Kind && x.Index == y.Index
	})
}

func (a aliasEffect) equal(b aliasEffect) bool { return a.From.equal(b.From) && a.To.equal(b.To) }

// trimDeref returns the address that holds a. The last step of a must be stepDeref.
func (a accessPath) trimDeref() accessPath {
	a.Steps = a.Steps[:len(a.Steps)-1]
	return a
}

func (a accessPath) appendStep(s accessStep) accessPath {
	a.Steps = append(slices.Clip(a.Steps), s)
	return a
}

// resolvePath returns the node of a at a call site with the given arguments and results.
func (in *interpreter) resolvePath(s *state, a accessPath, args, results []*node) *node {
	if a.IsResult {
		args = results
	}
	n := args[a.Index]
	for _, next := range a.Steps {
		switch {
		case n.isConstant():
			return in.newNode()
		case next.Kind == stepDeref:
			n.ownsContent = n.ownsContent || next.Owned
			if c, ok := s.heap[n]; ok {
				c.isLoaded = true
				s.heap[n] = c
			}
			n = in.getContent(s, n)
		case next.Kind == stepElement && next.Index == unknownIndex:
			n = in.getChild(n, accessStep{Kind: stepElement, Index: in.newNode().id})
		default:
			n = in.getChild(n, next)
		}
	}
	return n
}
