package flow

import (
	"go/types"
	"maps"
	"slices"
)

const (
	maxPathLength = 6 // steps per accessPath
	maxAliases    = 8 // per summary
)

// summarize returns the effects that hold on all exits of a function. An exit is exempt only under
// a condition that callers cannot rely on, such as a pool's capacity limit.
func (in *interpreter) summarize(sig *types.Signature, exits []exit) *summary {
	effects := &summary{
		Releases:    in.inferReleases(sig, exits),
		Aliases:     in.inferAliases(sig, exits),
		Borrow:      inferBorrow(exits),
		ReleaseFunc: in.inferReleaseFunc(exits),
	}
	if !effects.mayRelease() && len(effects.Aliases) == 0 {
		return nil
	}
	return effects
}

func compareByID(a, b *node) int { return a.id - b.id }

// getEntryPath returns the access path of n at function entry. It fails if the path has an
// element whose index is unknown to the caller.
func getEntryPath(n *node) (accessPath, bool) {
	path, ok := getApproximateEntryPath(n)
	isUnknownElement := func(step accessStep) bool { return step.Kind == stepElement && step.Index == unknownIndex }
	return path, ok && !slices.ContainsFunc(path.Steps, isUnknownElement)
}

// getApproximateEntryPath is like getEntryPath, but abstracts element indexes to unknownIndex.
func getApproximateEntryPath(n *node) (accessPath, bool) {
	if n.parent == nil {
		return accessPath{Index: n.paramIndex}, n.origin == originParameter
	}
	path, ok := getApproximateEntryPath(n.parent)
	next := n.step
	if next.Kind == stepReslice {
		return path, ok
	}
	if next.Kind == stepElement && next.Index != 0 {
		next.Index = unknownIndex
	}
	next.Owned = next.Kind == stepDeref && n.parent.ownsContent
	return path.appendStep(next), ok && len(path.Steps) < maxPathLength
}

// isPathOverwritten reports whether a pointer on the access path of n has been overwritten.
func (in *interpreter) isPathOverwritten(s *state, n *node) bool {
	for ; n.parent != nil; n = n.parent {
		if n.step.Kind == stepDeref && in.getContent(s, n.parent).stripReslices() != n {
			return true
		}
	}
	return false
}

// getExitPath returns an access path by which the caller can reach n after the return.
func (in *interpreter) getExitPath(s *state, n *node) (accessPath, bool) {
	n = n.stripReslices()
	if n.isScalar {
		return accessPath{}, false
	}
	if a, ok := getApproximateEntryPath(n); ok && !in.isPathOverwritten(s, n) {
		return a, true
	}
	for _, address := range slices.SortedFunc(maps.Keys(s.heap), compareByID) {
		if s.heap[address].value.stripReslices() == n && address.ownsContent {
			if a, ok := getEntryPath(address); ok && !in.isPathOverwritten(s, address) {
				return a.appendStep(accessStep{Kind: stepDeref, Owned: true}), true
			}
		}
	}
	return accessPath{}, false
}

func (in *interpreter) inferReleases(sig *types.Signature, exits []exit) (releases []releaseEffect) {
	candidates := map[*node]*state{}
	for _, e := range exits {
		for n := range e.released {
			// Memory that is released only as part of its owner needs no effect of its own.
			if e.released[n].object == n || !e.hasReleasedAncestor(n.parent) {
				candidates[n] = e.state
			}
		}
	}
	// A child has a higher ID than its parent, so a field is released before its struct.
	for _, n := range slices.Backward(slices.SortedFunc(maps.Keys(candidates), compareByID)) {
		object, ok := getEntryPath(n)
		if !ok {
			continue
		}
		released := candidates[n]
		isIdempotent := n.step.Kind == stepDeref && in.isPathOverwritten(released, n)
		// A result other than an error may indicate whether the function released.
		hasNoStatusResult := returnsAtMostError(sig)
		holdsOnAllPaths := true
		for _, e := range exits {
			switch {
			case e.released[n] != nil || isNilOnPath(e.state, n):
			case hasNoStatusResult && !isIdempotent && isSkippedForSize(e, exits, n):
			case n.step.Kind == stepDeref && in.differInFlag(e.state, released):
				isIdempotent = true
			default:
				holdsOnAllPaths = false
			}
		}
		if holdsOnAllPaths {
			releases = append(releases, releaseEffect{
				Object:       object,
				IsIdempotent: isIdempotent,
				Detached:     in.inferDetached(n, exits),
			})
		}
	}
	return releases
}

// inferDetached returns the owning addresses inside object that every releasing path overwrites
// first. If only some paths do, as under a capacity limit, the content is assumed to be released
// with object.
func (in *interpreter) inferDetached(object *node, exits []exit) (detached []accessPath) {
	in.visitAddresses(object, func(address *node) {
		path, ok := getEntryPath(address)
		if !ok || !address.ownsContent {
			return
		}
		entryContent := in.findChild(address, stepDeref, 0)
		staysAttached := func(e exit) bool {
			_, overwritten := e.heap[address]
			return e.released[object] != nil && (!overwritten || e.released[entryContent] != nil)
		}
		if !slices.ContainsFunc(exits, staysAttached) {
			detached = append(detached, path)
		} else if entryContent != nil {
			detached = append(detached, in.inferDetached(entryContent, exits)...)
		}
	})
	return detached
}

// isNilOnPath reports whether n or a pointer on its access path is nil.
func isNilOnPath(s *state, n *node) bool {
	for n != nil && !s.substitute(n).isNil {
		n = n.parent
	}
	return n != nil
}

// isSkippedForSize reports whether e differs in the size of n from an exit that releases n.
func isSkippedForSize(e exit, exits []exit, n *node) bool {
	return slices.ContainsFunc(exits, func(other exit) bool {
		return other.released[n] != nil && differInSize(e.state, other.state, n)
	})
}

// differInSize reports whether the path conditions of a and b disagree on the size of n.
func differInSize(a, b *state, n *node) bool {
	for condition, value := range a.constraints {
		if other := b.constraints[condition]; other != nil && other != value && condition.sizeOf.isDerivedFrom(n) {
			return true
		}
	}
	return false
}

// differInFlag reports whether a path skipped a release because of a flag that the releasing path
// sets, as in an idempotent Close.
func (in *interpreter) differInFlag(skipped, released *state) bool {
	for flag, value := range skipped.constraints {
		isFlag := flag.step.Kind == stepDeref && value.value != nil
		if isFlag && released.constraints[flag] != value && in.getContent(released, flag.parent) == value {
			return true
		}
	}
	return false
}

func (in *interpreter) inferAliases(sig *types.Signature, exits []exit) (aliases []aliasEffect) {
	found := make([][]aliasEffect, len(exits))
	sources := make([][]*node, len(exits))
	for i, e := range exits {
		in.visitExitAliases(sig, e, func(a aliasEffect, source *node) {
			found[i], sources[i] = append(found[i], a), append(sources[i], source)
		})
	}
	var checked []aliasEffect
	for i, e := range exits {
		for j, a := range found[i] {
			if slices.ContainsFunc(checked, a.equal) || len(aliases) == maxAliases {
				continue
			}
			checked = append(checked, a)
			holdsOnAllPaths := true
			for k, other := range exits {
				isConstant := a.To.IsResult && other.substitute(other.results[a.To.Index]).isConstant()
				isReferenceResult := len(a.To.Steps) == 0 && isReference(sig.Results().At(a.To.Index).Type())
				isReallocated := isReferenceResult && len(other.released) == 0 &&
					differInSize(e.state, other.state, sources[i][j])
				isExempt := isConstant || isReallocated || isNilOnPath(other.state, sources[i][j])
				holdsOnAllPaths = holdsOnAllPaths && (isExempt || slices.ContainsFunc(found[k], a.equal))
			}
			if holdsOnAllPaths {
				aliases = append(aliases, a)
			}
		}
	}
	return aliases
}

// visitExitAliases yields the caller's memory that the exit e returns or retains.
func (in *interpreter) visitExitAliases(sig *types.Signature, e exit, yield func(a aliasEffect, source *node)) {
	var visitContents func(n *node, path accessPath)
	visitContents = func(n *node, path accessPath) {
		if len(path.Steps) > maxPathLength || n.isConstant() || in.budget < 0 {
			return
		}
		in.budget--
		if c, ok := e.heap[n]; ok && len(path.Steps) > 0 && e.findRelease(c.value) == nil {
			if from, ok := in.getExitPath(e.state, c.value); ok {
				yield(aliasEffect{From: from, To: path}, c.value)
			} else if c.value.origin == originLocal {
				visitContents(c.value, path.appendStep(accessStep{Kind: stepDeref, Owned: n.ownsContent}))
			}
		}
		for _, child := range n.children {
			if child.step.Kind == stepField {
				visitContents(child, path.appendStep(child.step))
			}
		}
	}
	for i, n := range e.results {
		if !canAlias(sig.Results().At(i).Type()) || e.findRelease(n) != nil {
			continue
		}
		if from, ok := in.getExitPath(e.state, n); ok {
			yield(aliasEffect{From: from, To: accessPath{IsResult: true, Index: i}}, n)
		} else if !n.isNonLocal() {
			visitContents(n, accessPath{IsResult: true, Index: i})
		}
	}
	for _, address := range slices.SortedFunc(maps.Keys(e.heap), compareByID) {
		c := e.heap[address]
		if c.value.origin == originParameter && !c.value.isScalar && !c.isExposed && e.findRelease(c.value) == nil {
			if to, ok := getEntryPath(address); ok && len(to.Steps) > 0 {
				yield(aliasEffect{From: accessPath{Index: c.value.paramIndex}, To: to}, c.value)
			}
		}
	}
}

// inferBorrow infers a borrowEffect. One releasing path suffices, because a callback cannot
// determine which path its caller takes afterwards.
func inferBorrow(exits []exit) (borrow *borrowEffect) {
	for _, e := range exits {
		for _, invocation := range e.callbackCalls {
			candidate := borrowEffect{
				Callback:       invocation.paramIndex,
				ForwardsResult: len(e.results) == 1 && e.results[0] == invocation.result,
			}
			for i, arg := range invocation.args {
				if e.findRelease(arg) != nil && !arg.isNonLocal() {
					candidate.Args = append(candidate.Args, i)
				}
			}
			switch {
			case len(candidate.Args) == 0:
			case borrow == nil:
				borrow = &candidate
			case borrow.Callback == candidate.Callback:
				borrow.ForwardsResult = borrow.ForwardsResult && candidate.ForwardsResult
			}
		}
	}
	return borrow
}

// inferReleaseFunc detects a function that returns a value and a closure that releases the value.
func (in *interpreter) inferReleaseFunc(exits []exit) *releaseFuncEffect {
	var effect *releaseFuncEffect
	for _, e := range exits {
		i := slices.IndexFunc(e.results, func(n *node) bool { return n.fn != nil })
		if i < 0 || len(e.results) < 2 {
			continue
		}
		closureExits, _ := in.inlineClosure(in.cloneState(e.state), e.results[i], nil)
		object := slices.IndexFunc(e.results, func(n *node) bool {
			skipsRelease := func(closureExit exit) bool { return closureExit.findRelease(n) == nil }
			return len(closureExits) > 0 && !slices.ContainsFunc(closureExits, skipsRelease)
		})
		if object < 0 || effect != nil && *effect != (releaseFuncEffect{Func: i, Object: object}) {
			return nil
		}
		effect = &releaseFuncEffect{Func: i, Object: object}
	}
	return effect
}
