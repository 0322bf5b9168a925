package flow

import (
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// A call is a call instruction with evaluated operands. A deferred call executes later.
type call struct {
	*ssa.CallCommon
	caller    *ssa.Function
	pos       token.Pos
	iteration int     // set for a call in a loop condition, whose result may differ per iteration
	callee    *node   // nil for a builtin, a declared function or a method
	args      []*node // the receiver, if any, is args[0]
}

// An outcome is the state and the result of one path through a call.
type outcome struct {
	*state
	result *node
}

func (c call) equal(other call) bool {
	return c.CallCommon == other.CallCommon && slices.Equal(c.args, other.args)
}

func (in *interpreter) evaluateCallOperands(s *state, instr ssa.CallInstruction) call {
	c := call{CallCommon: instr.Common(), caller: instr.Parent(), pos: in.pos}
	if isLoopHeader(instr.Block()) {
		c.iteration = in.iteration
	}
	if c.IsInvoke() {
		c.args = []*node{in.getNode(s, c.Value)}
	} else if _, builtin := c.Value.(*ssa.Builtin); !builtin && c.getCallee() == nil {
		c.callee = in.getNode(s, c.Value)
	}
	c.args = append(c.args, in.getNodes(s, c.Args)...)
	return c
}

// getCallee returns the declared function or method that c calls, or nil.
func (c call) getCallee() *types.Func {
	if c.IsInvoke() {
		return c.Method.Origin()
	}
	if fn, ok := c.Value.(*ssa.Function); ok && fn.Parent() == nil {
		if object, ok := fn.Object().(*types.Func); ok {
			return object.Origin()
		}
	}
	return nil
}

func (c call) getArgType(i int) types.Type {
	if c.IsInvoke() {
		if i == 0 {
			return c.Value.Type()
		}
		i--
	}
	return c.Args[i].Type()
}

// runDefers executes the deferred calls of fn in LIFO order.
func (in *interpreter) runDefers(s *state, fn *ssa.Function, site *node) []outcome {
	last := len(s.defers) - 1
	if last < 0 || s.defers[last].caller != fn || in.budget < 0 {
		return []outcome{{s, site}}
	}
	c := s.defers[last]
	s.defers = s.defers[:last]
	outer := in.isInDeferredCall
	in.pos, in.isInDeferredCall = c.pos, true
	var states []*state
	for _, o := range in.executeCall(s, c, in.getComponent(site, last)) {
		states = in.joinState(states, o.state, false)
	}
	in.isInDeferredCall = outer
	var outcomes []outcome
	for _, s := range states {
		if len(outcomes) < maxStates {
			outcomes = append(outcomes, in.runDefers(s, fn, site)...)
		}
	}
	return outcomes
}

func (in *interpreter) executeCall(s *state, c call, site *node) []outcome {
	if b, ok := c.Value.(*ssa.Builtin); ok {
		return []outcome{{s, in.executeBuiltin(s, b.Name(), c, site)}}
	}
	if c.callee != nil {
		if outcomes, ok := in.callValue(s, c.callee, c.args, site); ok {
			return outcomes
		}
	}
	if len(c.args) == 1 && isYieldFunction(c.args[0].fn) {
		return in.executeRangeFunc(s, c.callee, c.args[0], site)
	}

	fn := c.getCallee()
	if isGoroutineLauncher(fn) && len(c.args) == 2 {
		in.executeGo(s, call{callee: c.args[1]}, site)
		return []outcome{{s, site}}
	}
	effects := new(summary)
	if fn != nil {
		if known := in.getSummary(fn); known != nil {
			effects = known
		}
	}
	in.checkArguments(s, c, fn, effects)
	objects := make([]*node, len(effects.Releases))
	for i, rel := range effects.Releases {
		objects[i] = in.resolvePath(s, rel.Object, c.args, nil)
	}
	in.havocArguments(s, c, fn, effects, site)
	for i, rel := range effects.Releases {
		for _, path := range rel.Detached {
			address := in.resolvePath(s, path, c.args, nil)
			address.ownsContent = true // propagates the effect to the caller's summary
			in.havoc(s, address, site)
		}
		if rel.IsIdempotent {
			in.havoc(s, in.resolvePath(s, rel.Object.trimDeref(), c.args, nil), site)
		}
		in.releaseObject(s, objects[i], in.getCurrentSite(), false)
	}
	result := in.computeResults(s, c, fn, effects, site)
	if effects.Borrow != nil {
		return in.executeScopedCall(s, c, effects.Borrow, site, result)
	}
	return []outcome{{s, result}}
}

// executeRangeFunc executes the body of a range-over-func loop zero times and once. If iterator
// retains a slice or string, as the result of bytes.Lines does, the loop variable aliases it.
func (in *interpreter) executeRangeFunc(s *state, iterator, body, site *node) []outcome {
	in.pos = body.fn.Pos() // the call of the iterator is synthetic and has no position
	var loopVariables []*node
	if iterator != nil {
		if backing := in.findCommonBacking(s, iterator); backing != nil {
			in.checkAccess(s, backing)
			loopVariables = []*node{backing}
		}
	}
	skipped := outcome{state: in.cloneState(s), result: site}
	once, _ := in.callValue(s, body, loopVariables, site)
	return append(once, skipped)
}

// callValue executes a call of a function value. It returns false if the callee is unknown.
func (in *interpreter) callValue(s *state, callee *node, args []*node, site *node) ([]outcome, bool) {
	if callee.releaseTarget != nil {
		in.releaseObject(s, callee.releaseTarget, in.getCurrentSite(), false)
		return []outcome{{s, site}}, true
	}
	if callee.origin == originParameter {
		s.callbackCalls = append(s.callbackCalls, callbackCall{paramIndex: callee.paramIndex, args: args, result: site})
	}
	exits, ok := in.inlineClosure(s, callee, args)
	if !ok {
		return nil, false
	}
	in.inlined[callee.fn] = true
	outcomes := make([]outcome, len(exits))
	for i, e := range exits {
		outcomes[i] = outcome{e.state, in.newTuple(e.results...)}
	}
	return outcomes, true
}

// executeScopedCall executes the callback of a borrowEffect, then releases its borrowed arguments.
func (in *interpreter) executeScopedCall(s *state, c call, borrow *borrowEffect, site, result *node) []outcome {
	args := make([]*node, slices.Max(borrow.Args)+1)
	for i := range args {
		args[i] = in.intern(derivation{op: opResult, x: site, index: i})
	}
	callbackResult := in.intern(derivation{op: opResult, x: site, index: -1})
	outcomes, ok := in.callValue(s, c.args[borrow.Callback], args, callbackResult)
	if !ok {
		outcomes = []outcome{{s, callbackResult}}
	}
	for i, o := range outcomes {
		for _, arg := range borrow.Args {
			in.releaseObject(o.state, args[arg], in.getCurrentSite(), true)
		}
		if !borrow.ForwardsResult {
			outcomes[i].result = result
		}
	}
	return outcomes
}

func (in *interpreter) checkArguments(s *state, c call, fn *types.Func, effects *summary) {
	if len(s.released) == 0 {
		return
	}
	use := Finding{Misuse: Used, Use: in.getCurrentSite()}
	for i, arg := range c.args {
		t := c.getArgType(i)
		switch {
		case effects.releasesPath(accessPath{Index: i}): // reported as a double release, which is more specific
		case i == 0 && fn != nil && fn.Signature().Recv() != nil && !accessesWrappedMemory(fn, t):
			in.checkAccess(s, arg)
		default:
			accessesReceiver := i == 0 && fn != nil && accessesWrappedMemory(fn, t)
			in.checkEscape(s, arg, getPointee(t) == nil || isStream(t) || accessesReceiver, use)
		}
	}
}

// havocArguments invalidates the heap cells that the callee may modify.
func (in *interpreter) havocArguments(s *state, c call, fn *types.Func, effects *summary, site *node) {
	if !effects.mayRelease() && !isNonSynchronizing(fn) {
		s.transfers = nil
	}
	replaced := in.index.getReassignedFields(fn)
	isGetter := fn != nil && len(c.args) == 1 && (len(effects.Aliases) > 0 || in.getPureCallResult(c, fn) != nil)
	for i, arg := range c.args {
		if arg.isScalar {
			continue
		}
		if effects.Borrow == nil || effects.Borrow.Callback != i {
			in.havocCaptured(s, arg, site)
		}
		isCloseOrReset := i == 0 && fn != nil && (fn.Name() == "Close" || strings.EqualFold(fn.Name(), "Reset"))
		in.visitReachable(s, arg, func(address, value *node) {
			entry, isStored := s.heap[address]
			isReleased := s.findRelease(value) != nil
			mayChange := address.step.Kind == stepField && replaced[address.step.Name]
			if effects.mayRelease() {
				mayChange = mayChange && !isReleased // keep the reference, to detect a double release
			} else {
				mayBeReassigned := isReleased && (!isStored || s.isReleasedHandle(entry))
				isDetached := isCloseOrReset && isStored && !address.ownsContent
				// A callee may modify slice elements and the links of a container from another package.
				isForeignLink := address.step.Kind == stepField && !address.isPackageField && !isGetter
				isMovable := isForeignLink || address.step.Kind == stepElement
				mayMove := isMovable && !entry.pos.IsValid() && !address.ownsContent
				mayChange = mayChange || address == arg || mayBeReassigned || isDetached || mayMove
			}
			if mayChange {
				in.havoc(s, address, site)
			} else if isStored && !effects.wrapsParam(i) {
				entry.isExposed = true
				s.heap[address] = entry
			}
		})
	}
}

// havocCaptured invalidates the captured variables that n may assign, if n is a closure.
func (in *interpreter) havocCaptured(s *state, n, site *node) {
	for i, variable := range n.bindings {
		if slices.ContainsFunc(*n.fn.FreeVars[i].Referrers(), func(instr ssa.Instruction) bool {
			_, isLoad := instr.(*ssa.UnOp)
			return !isLoad
		}) {
			in.havocAll(s, variable, site)
		}
	}
}

// computeResults applies the alias effects of a summary and returns the value of the call.
func (in *interpreter) computeResults(s *state, c call, fn *types.Func, effects *summary, site *node) *node {
	if fn == nil {
		return site
	}
	if result := in.getPureCallResult(c, fn); result != nil {
		return result
	}
	site.isNonNil = site.isNonNil || isErrorConstructor(fn)
	if len(effects.Aliases) == 0 && effects.ReleaseFunc == nil {
		return site
	}
	results := make([]*node, c.Signature().Results().Len())
	for i := range results {
		results[i] = in.getComponent(site, i)
	}
	for _, a := range effects.Aliases {
		source := in.resolvePath(s, a.From, c.args, nil)
		switch {
		case source.isConstant():
		case len(a.To.Steps) == 0:
			results[a.To.Index] = source
		default:
			target := in.resolvePath(s, a.To, c.args, results)
			s.heap[target] = cell{value: source, pos: in.pos, isExposed: a.IsTransient}
		}
	}
	if effects.ReleaseFunc != nil {
		results[effects.ReleaseFunc.Func].releaseTarget = results[effects.ReleaseFunc.Object]
	}
	return in.newTuple(results...)
}

// executeGo executes a go statement.
func (in *interpreter) executeGo(s *state, c call, site *node) {
	for _, arg := range c.args {
		in.recordTransfer(s, arg, PassedToGoroutine)
	}
	if c.callee == nil || c.callee.fn == nil {
		return
	}
	in.checkEscape(s, c.callee, true, Finding{})
	in.havocCaptured(s, c.callee, site)
	for _, variable := range c.callee.bindings {
		if value := in.findContent(s, variable); value != nil && !value.isScalar && s.findRelease(value) == nil {
			s.transfers = append(s.transfers, transfer{value: value, pos: in.pos, misuse: PassedToGoroutine})
		}
	}
}
