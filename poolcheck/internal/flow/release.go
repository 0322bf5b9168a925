package flow

import (
	"go/token"
	"slices"
)

// findRelease returns the release that invalidated the memory at n, or nil.
func (s *state) findRelease(n *node) *release {
	for ; n != nil && len(s.released) > 0; n = n.parent {
		if rel := s.released[n]; rel != nil {
			return rel
		}
		if n.step.Kind == stepDeref {
			break // markReleased has already propagated the release to owned contents
		}
	}
	return nil
}

// releaseObject records that object returns to its pool at site.
func (in *interpreter) releaseObject(s *state, object *node, site Site, isScoped bool) {
	object = object.stripReslices()
	if s.substitute(object).isConstant() || object.isGlobalAddress() {
		return
	}
	if first := s.findRelease(object); first != nil {
		in.reportMisuse(s, first, Finding{Misuse: ReleasedTwice, Use: site})
		return
	}
	rel := &release{site: site, object: object, isScoped: isScoped}
	s.releases = append(s.releases, rel)
	in.markReleased(s, object, rel)
	in.checkTransfers(s, rel)
}

// checkTransfers reports the memory of rel that another goroutine may still access.
func (in *interpreter) checkTransfers(s *state, rel *release) {
	for _, h := range s.transfers {
		if in.findDangling(s, h.value, true) == rel {
			in.reportMisuse(s, rel, Finding{Misuse: h.misuse, Use: Site{Pos: h.pos}, EscapesBeforeRelease: true})
		}
	}
}

func (in *interpreter) markReleased(s *state, n *node, rel *release) {
	n = n.stripReslices()
	if s.substitute(n).isConstant() || s.released[n] != nil {
		return
	}
	s.released[n] = rel
	in.visitAddresses(n, func(address *node) {
		if address.ownsContent {
			in.markReleased(s, in.getContent(s, address), rel)
		}
	})
}

// findDangling returns the release of n or of a value that this function stored in n. It skips
// cells that were exposed to a callee unless includeExposed is set.
func (in *interpreter) findDangling(s *state, n *node, includeExposed bool) *release {
	return in.findDanglingToDepth(s, n, includeExposed, maxPointerDepth)
}

func (in *interpreter) findDanglingToDepth(s *state, n *node, includeExposed bool, depth int) *release {
	rel := s.findRelease(n)
	isAtLimit := depth == 0 || in.budget < 0
	isCallerOwned := n.isNonLocal() && n.step.Kind != stepReslice
	if rel != nil || len(s.released) == 0 || isAtLimit || isCallerOwned {
		return rel
	}
	in.visitAddresses(n, func(address *node) {
		if c, ok := s.heap[address]; ok && rel == nil && (includeExposed || !c.isExposed) && !s.isReleasedHandle(c) {
			rel = in.findDanglingToDepth(s, c.value, includeExposed, depth-1)
		}
	})
	return rel
}

// isReleasedHandle reports whether c is the cell that a released object was loaded from, such as
// x.buf after Put(x.buf). The dangling reference is valid until it is used.
func (s *state) isReleasedHandle(c cell) bool {
	rel := s.released[c.value]
	return rel != nil && c.isLoaded && rel.object == c.value
}

func (in *interpreter) getCurrentSite() Site { return Site{Pos: in.pos, Deferred: in.isInDeferredCall} }

// checkAccess reports a use after release if the memory at n is released.
func (in *interpreter) checkAccess(s *state, n *node) {
	in.reportMisuse(s, s.findRelease(n), Finding{Misuse: Used, Use: in.getCurrentSite()})
}

// checkEscape reports f if n escapes while it references released memory.
func (in *interpreter) checkEscape(s *state, n *node, includeExposed bool, f Finding) {
	if len(s.released) == 0 {
		return
	}
	in.reportMisuse(s, in.findDangling(s, n, includeExposed), f)
	if n.fn != nil {
		in.inlineClosure(in.cloneState(s), n, nil) // the recipient may call the closure
	}
}

// checkExit checks the results and the non-local stores of a path that returns.
func (in *interpreter) checkExit(e exit) {
	if len(e.released) == 0 {
		return
	}
	for i, n := range e.results {
		rel := in.findDangling(e.state, n, true)
		in.checkEscape(e.state, n, true, Finding{
			Misuse:               Returned,
			Use:                  Site{Pos: e.pos},
			ResultIndex:          i,
			EscapesBeforeRelease: rel != nil && rel.site.Deferred,
		})
	}
	in.checkStores(e.state, (*node).isNonLocal)
}

// checkStores reports released memory that is still stored at an address for which isLongLived is true.
func (in *interpreter) checkStores(s *state, isLongLived func(address *node) bool) {
	var escaped []cell
	for address, c := range s.heap {
		isEscapingStore := c.pos != token.NoPos && !c.isExposed && isLongLived(address)
		if isEscapingStore && !s.isReleasedHandle(c) && !s.hasReleasedAncestor(address) {
			escaped = append(escaped, c)
		}
	}
	slices.SortFunc(escaped, func(a, b cell) int { return int(a.pos - b.pos) })
	for _, c := range escaped {
		finding := Finding{Misuse: Stored, Use: Site{Pos: c.pos}, EscapesBeforeRelease: true}
		in.reportMisuse(s, in.findDangling(s, c.value, false), finding)
	}
}

// checkClose reports a field that a Close method releases but neither clears nor guards with a
// flag. Callers commonly call Close twice, once deferred, which would then be a double release.
func (in *interpreter) checkClose(receiver *node, effects *summary, exits []exit) {
	if effects == nil || effects.releasesPath(accessPath{}) {
		return // the receiver itself is released, so a second Close is the caller's error
	}
	for _, effect := range effects.Releases {
		steps := effect.Object.Steps
		isDirectField := len(steps) == 2 && steps[0].Kind == stepField && steps[1].Kind == stepDeref
		if !isDirectField || effect.IsIdempotent {
			continue
		}
		object := in.findChild(in.findChild(receiver, stepField, steps[0].Index), stepDeref, 0)
		for _, e := range slices.Backward(exits) {
			if rel := e.released[object]; rel != nil {
				finding := Finding{Misuse: RetainedByClose, Use: Site{Pos: e.pos}, FieldName: steps[0].Name}
				in.reportMisuse(e.state, rel, finding)
				break
			}
		}
	}
}

func (s *state) hasReleasedAncestor(n *node) bool {
	for n != nil && s.released[n] == nil {
		n = n.parent
	}
	return n != nil
}

// reportMisuse records f as a misuse of rel. It does nothing if rel is nil or already reported.
func (in *interpreter) reportMisuse(s *state, rel *release, f Finding) {
	if rel == nil || slices.Contains(s.reported, rel) {
		return
	}
	s.reported = append(s.reported, rel)
	f.Release, f.Scoped, f.ByServer = rel.site, rel.isScoped, rel.isByServer
	if !slices.Contains(in.findings, f) {
		in.findings = append(in.findings, f)
	}
}
