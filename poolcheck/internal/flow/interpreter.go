package flow

import (
	"go/token"
	"go/types"
	"maps"
	"slices"

	"golang.org/x/tools/go/ssa"
)

const (
	// maxIterations is the loop unrolling bound. Three iterations connect a release in an inner loop
	// to a use in the next iteration of an outer loop.
	maxIterations = 3

	// budgetPerInstruction limits the map operations per SSA instruction of a function, which keeps
	// the analysis linear in program size.
	budgetPerInstruction = 2000

	maxInlineDepth = 5
)

// An interpreter symbolically executes one function and the closures that it calls.
type interpreter struct {
	*checker
	*graph
	budget           int
	staticNodes      map[ssa.Value]*node
	callStack        []*ssa.Function
	iteration        int
	pos              token.Pos // the last valid position, for instructions that have none
	isInDeferredCall bool
}

// An exit is the state of a path at a return instruction.
type exit struct {
	*state
	results []*node
	pos     token.Pos
}

// analyzeFunction records the findings in fn and returns its summary, or nil.
func (c *checker) analyzeFunction(fn *ssa.Function) *summary {
	in := &interpreter{checker: c, graph: newGraph(), staticNodes: map[ssa.Value]*node{}}
	in.budget = budgetPerInstruction * c.countInstructions(fn)
	s := newState()
	for i, p := range fn.Params {
		n := in.newNode()
		n.origin, n.paramIndex, n.isScalar = originParameter, i, !canAlias(p.Type())
		s.values[p] = n
	}
	for _, v := range fn.FreeVars {
		s.values[v] = in.newNode()
		s.values[v].origin = originCaptured
	}
	params := make([]*node, len(fn.Params))
	for i, p := range fn.Params {
		params[i] = s.values[p]
	}
	exits := in.executeBody(fn, s)
	for _, e := range exits {
		in.checkExit(e)
		if isHandler(fn.Signature) {
			last := len(params) - 1
			in.checkHandlerExit(e, fn.Params[last], params[last])
		}
	}
	if in.budget < 0 || fn.Parent() != nil {
		return nil
	}
	effects := in.summarize(fn.Signature, exits)
	if isCloseMethod(fn) {
		in.checkClose(params[0], effects, exits)
	}
	return effects
}

// isCloseMethod reports whether fn is a method Close without parameters on a pointer receiver.
func isCloseMethod(fn *ssa.Function) bool {
	receiver := fn.Signature.Recv()
	return fn.Name() == "Close" && receiver != nil && getPointee(receiver.Type()) != nil && len(fn.Params) == 1
}

func (c *checker) countInstructions(fn *ssa.Function) int {
	size := c.getControlFlow(fn).instructionCount
	for _, literal := range fn.AnonFuncs {
		size += c.countInstructions(literal)
	}
	return size
}

// executeBody explores the paths through fn. Each iteration visits the blocks in reverse postorder
// with all their pending states. A state that takes a back edge stays pending until the next
// iteration.
func (in *interpreter) executeBody(fn *ssa.Function, entry *state) (exits []exit) {
	in.callStack = append(in.callStack, fn)
	callerIteration := in.iteration
	defer func() {
		in.callStack = in.callStack[:len(in.callStack)-1]
		in.iteration = callerIteration
	}()
	cfg := in.getControlFlow(fn)
	pending := make([][]*state, len(fn.Blocks))
	pending[0] = []*state{entry}
	for iteration := range maxIterations {
		in.iteration = iteration
		for _, block := range cfg.reversePostorder {
			states := pending[block.Index]
			pending[block.Index] = nil
			if len(states) == 0 || in.budget < 0 {
				continue
			}
			last := len(block.Instrs) - 1
			for _, instr := range block.Instrs[:last] {
				states = in.executeInstruction(states, instr)
			}
			for _, s := range states {
				switch end := block.Instrs[last].(type) {
				case *ssa.Jump:
					in.followEdge(cfg, pending, s, block, 0)
				case *ssa.If:
					in.forkOnCondition(s, in.getNode(s, end.Cond), func(s *state, edge int) {
						in.followEdge(cfg, pending, s, block, edge)
					})
				case *ssa.Return:
					pos := end.Pos()
					if !pos.IsValid() && fn.Syntax() != nil {
						pos = fn.Syntax().End() - 1
					}
					exits = append(exits, exit{state: s, results: in.getNodes(s, end.Results), pos: pos})
				}
			}
		}
	}
	return exits
}

// followEdge propagates s along an outgoing edge of the block from.
func (in *interpreter) followEdge(cfg *controlFlow, pending [][]*state, s *state, from *ssa.BasicBlock, edge int) {
	to := from.Succs[edge]
	isBackEdge := cfg.positions[to.Index] <= cfg.positions[from.Index]
	incoming := slices.Index(to.Preds, from)
	var values []*node // φ-nodes are parallel assignments: all reads precede all writes
	for _, instr := range to.Instrs {
		phi, ok := instr.(*ssa.Phi)
		if !ok {
			break
		}
		n := in.getNode(s, phi.Edges[incoming])
		_, isInduction := phi.Edges[incoming].(*ssa.BinOp)
		if isInduction && isBackEdge && isBasic(phi.Type(), types.IsInteger) {
			// Widen the induction variable: in all later iterations it differs from its initial value.
			n = in.intern(derivation{op: opResult, x: in.getStaticNode(phi), index: in.iteration})
			n.isScalar = true
			if start, ok := phi.Edges[0].(*ssa.Const); ok {
				in.assume(s, in.getEqualityNode(n, in.getConstant(start.Value)), false)
			}
		}
		values = append(values, n)
	}
	for i, n := range values {
		s.values[to.Instrs[i].(*ssa.Phi)] = n
	}
	in.budget -= len(s.values)
	live := cfg.liveIn[to.Index]
	maps.DeleteFunc(s.values, func(v ssa.Value, _ *node) bool { return !live[v] && v.Parent() == to.Parent() })

	// The predecessors of the body of "if a || b" are not merged, because the join would lose both
	// constraints.
	isBranchBody := to.Comment == "if.then" || to.Comment == "if.else" || to.Comment == "switch.body"
	pending[to.Index] = in.joinState(pending[to.Index], s, !isBranchBody)
}

// inlineClosure executes the body of closure in state s. It returns false if the body is unknown,
// the call is recursive or maxInlineDepth is exceeded.
func (in *interpreter) inlineClosure(s *state, closure *node, args []*node) ([]exit, bool) {
	fn := closure.fn
	if fn == nil || len(fn.Blocks) == 0 || len(in.callStack) > maxInlineDepth || slices.Contains(in.callStack, fn) {
		return nil, false
	}
	for i, p := range fn.Params {
		s.values[p] = in.newNode()
		if i < len(args) {
			s.values[p] = args[i]
		}
	}
	for i, v := range fn.FreeVars {
		s.values[v] = closure.bindings[i]
	}
	defer func(pos token.Pos) { in.pos = pos }(in.pos)
	exits := in.executeBody(fn, s)
	for _, e := range exits {
		maps.DeleteFunc(e.values, func(v ssa.Value, _ *node) bool { return v.Parent() == fn })
	}
	return exits, true
}

func (in *interpreter) getNode(s *state, v ssa.Value) *node {
	if n := s.values[v]; n != nil {
		return n
	}
	if c, ok := v.(*ssa.Const); ok {
		return in.getConstant(c.Value)
	}
	return in.getStaticNode(v)
}

// getStaticNode returns the path-independent node of v.
func (in *interpreter) getStaticNode(v ssa.Value) *node {
	n := in.staticNodes[v]
	if n == nil {
		n = in.newNode()
		n.origin, n.isNonNil = originGlobal, true
		if fn, ok := v.(*ssa.Function); ok && fn.Parent() != nil {
			n.fn = fn
		}
		in.staticNodes[v] = n
	}
	return n
}

func (in *interpreter) getNodes(s *state, values []ssa.Value) []*node {
	nodes := make([]*node, len(values))
	for i, v := range values {
		nodes[i] = in.getNode(s, v)
	}
	return nodes
}
