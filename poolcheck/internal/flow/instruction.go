package flow

import (
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// executeInstruction applies the transfer function of instr to each state. A new value is the same
// node, site, in all states, so that they can be merged later.
func (in *interpreter) executeInstruction(states []*state, instr ssa.Instruction) []*state {
	if _, ok := instr.(*ssa.Phi); ok {
		return states
	}
	if pos := getPosition(instr); pos.IsValid() && instr.Parent().Syntax() != nil {
		in.pos = pos
	}
	in.budget -= len(states)
	site := in.newNode()
	value, _ := instr.(ssa.Value)
	site.isScalar = value != nil && !canAlias(value.Type())

	var next []*state
	for _, s := range states {
		var outcomes []outcome
		switch instr := instr.(type) {
		case *ssa.Call:
			outcomes = in.executeCall(s, in.evaluateCallOperands(s, instr), site)
		case *ssa.RunDefers:
			outcomes = in.runDefers(s, instr.Parent(), site)
		case *ssa.Select:
			outcomes = in.executeSelect(s, instr, site)
		default:
			if value != nil {
				s.values[value] = in.evaluateValue(s, value, site)
			} else {
				in.executeStatement(s, instr, site)
			}
			continue
		}
		for _, o := range outcomes {
			if value != nil {
				o.values[value] = o.result
			}
			if len(next) < 2*maxStates {
				next = append(next, o.state)
			}
		}
		if next == nil {
			next = []*state{}
		}
	}
	if next == nil {
		return states
	}
	return next
}

func getPosition(instr ssa.Instruction) token.Pos {
	if call, ok := instr.(ssa.CallInstruction); ok {
		return call.Common().Pos()
	}
	return instr.Pos()
}

// evaluateValue returns the node of a value-producing instruction.
func (in *interpreter) evaluateValue(s *state, v ssa.Value, site *node) *node {
	operand := func(v ssa.Value) *node { return in.getNode(s, v) }
	switch v := v.(type) {
	case *ssa.Alloc:
		site.origin, site.isNonNil = originLocal, true
		if zero := in.getZeroValue(getPointee(v.Type())); zero != nil {
			s.heap[site] = cell{value: zero}
		}
	case *ssa.MakeSlice, *ssa.MakeMap:
		site.origin, site.isNonNil = originLocal, true
	case *ssa.MakeClosure:
		closure := in.newNode()
		closure.fn, closure.bindings, closure.isNonNil = v.Fn.(*ssa.Function), in.getNodes(s, v.Bindings), true
		return closure
	case *ssa.MakeInterface:
		if x := operand(v.X); !x.isScalar {
			return x
		}
		site.isNonNil, site.isScalar = true, true
	case *ssa.ChangeInterface:
		return operand(v.X)
	case *ssa.ChangeType:
		return operand(v.X)
	case *ssa.SliceToArrayPointer:
		return operand(v.X)
	case *ssa.Convert:
		isCopy := isBasic(v.Type(), types.IsString) != isBasic(v.X.Type(), types.IsString)
		if !isCopy && canAlias(v.Type()) == canAlias(v.X.Type()) {
			return operand(v.X)
		}
		if canAlias(v.Type()) {
			in.checkAccess(s, operand(v.X)) // a conversion to or from string copies
		}
	case *ssa.MultiConvert:
		in.checkAccess(s, operand(v.X))
	case *ssa.TypeAssert:
		if v.CommaOk {
			return in.newTuple(operand(v.X), in.getComponent(site, 1))
		}
		return operand(v.X)
	case *ssa.Extract:
		n := in.getComponent(operand(v.Tuple), v.Index)
		n.isScalar = n.isScalar || !canAlias(v.Type()) && v.Type() != errorType && len(operand(v.Tuple).components) == 0
		return n
	case *ssa.FieldAddr:
		return in.getFieldAddress(operand(v.X), getStruct(v.X.Type()), v.Field)
	case *ssa.Field:
		return in.load(s, in.getFieldAddress(operand(v.X), getStruct(v.X.Type()), v.Field), v.Type(), site)
	case *ssa.IndexAddr:
		if !canAlias(getPointee(v.Type())) {
			// Elements without pointers share one address.
			return in.getChild(operand(v.X), accessStep{Kind: stepElement})
		}
		return in.getChild(operand(v.X), accessStep{Kind: stepElement, Index: operand(v.Index).id})
	case *ssa.Index:
		in.checkAccess(s, operand(v.X))
	case *ssa.Lookup:
		in.checkAccess(s, operand(v.X))
		if address := in.getChild(operand(v.X), accessStep{Kind: stepElement, Index: operand(v.Index).id}); !v.CommaOk {
			return in.load(s, address, v.Type(), site)
		}
	case *ssa.Range:
		in.checkAccess(s, operand(v.X))
	case *ssa.Slice:
		return in.evaluateSlice(s, v, site)
	case *ssa.BinOp:
		if isBasic(v.X.Type(), types.IsString) {
			in.checkAccess(s, operand(v.X))
			in.checkAccess(s, operand(v.Y))
		}
		// A loop condition is not folded, so that the loop exit stays reachable within maxIterations.
		n := in.foldConstants(v.Op, s.substitute(operand(v.X)), s.substitute(operand(v.Y)))
		if n != nil && !isLoopHeader(v.Block()) {
			return n
		}
		return in.canonicalizeBinary(v.Op, operand(v.X), operand(v.Y))
	case *ssa.UnOp:
		return in.evaluateUnary(s, v, site)
	}
	return site
}

func (in *interpreter) evaluateSlice(s *state, v *ssa.Slice, site *node) *node {
	x := in.getNode(s, v.X)
	switch {
	case x.isConstant() || v.Max != nil && in.getNode(s, v.Max) == in.getInt(0):
		return site
	case isAliasingSlice(v.X.Type()):
		return in.getChild(x, accessStep{Kind: stepReslice, Index: site.id})
	}
	return x
}

func (in *interpreter) evaluateUnary(s *state, v *ssa.UnOp, site *node) *node {
	x := in.getNode(s, v.X)
	switch v.Op {
	case token.NOT:
		return in.negate(x)
	case token.ARROW:
		in.checkAccess(s, x)
		s.transfers = nil
	case token.MUL:
		if !isSliceVariable(v.X) {
			in.checkAccess(s, x)
		}
		if x.step.Kind != stepElement || x.step.Index != 0 {
			return in.load(s, x, v.Type(), site)
		}
	}
	return site
}

// isSliceVariable reports whether address is that of a local or captured slice variable. Loading b
// after Put(&b) is valid if only its length is used.
func isSliceVariable(address ssa.Value) bool {
	switch address.(type) {
	case *ssa.Alloc, *ssa.FreeVar:
		_, ok := getCoreType(getPointee(address.Type())).(*types.Slice)
		return ok
	}
	return false
}

// executeStatement executes an instruction that produces no value.
func (in *interpreter) executeStatement(s *state, instr ssa.Instruction, site *node) {
	switch instr := instr.(type) {
	case *ssa.Store:
		address := in.getNode(s, instr.Addr)
		if isSliceVariable(instr.Addr) {
			delete(s.released, address)
		}
		in.executeAssignment(s, address, instr.Val)
	case *ssa.MapUpdate:
		m, key := in.getNode(s, instr.Map), in.getNode(s, instr.Key)
		in.executeAssignment(s, in.getChild(m, accessStep{Kind: stepElement, Index: key.id}), instr.Value)
		if !key.isScalar {
			in.executeAssignment(s, in.getChild(m, accessStep{Kind: stepOpaque, Index: key.id}), instr.Key)
		}
	case *ssa.Send:
		in.checkAccess(s, in.getNode(s, instr.Chan))
		s.transfers = nil
		in.recordTransfer(s, in.getNode(s, instr.X), Sent)
	case *ssa.Go:
		in.executeGo(s, in.evaluateCallOperands(s, instr), site)
	case *ssa.Defer:
		// A defer in a range-over-func body belongs to the enclosing function, and is not modeled.
		if !isYieldFunction(instr.Parent()) {
			s.defers = append(s.defers, in.evaluateCallOperands(s, instr))
		}
	}
}

func isLoopHeader(block *ssa.BasicBlock) bool { return strings.HasSuffix(block.Comment, ".loop") }

func isYieldFunction(fn *ssa.Function) bool {
	return fn != nil && fn.Synthetic == "range-over-func yield"
}

func (in *interpreter) executeAssignment(s *state, address *node, v ssa.Value) {
	in.checkAccess(s, address)
	if address.step.Kind == stepElement && address.step.Index == 0 {
		return
	}
	value := in.getNode(s, v)
	if value == in.findContent(s, address) {
		return // a self-assignment, such as x.buf = x.buf[:0]
	}
	if address.getRoot().origin != originLocal {
		in.reportMisuse(s, in.findDangling(s, value, false), Finding{Misuse: Stored, Use: in.getCurrentSite()})
	}
	in.store(s, address, value, v.Type())
}

func (in *interpreter) recordTransfer(s *state, value *node, misuse Misuse) {
	in.checkEscape(s, value, true, Finding{Misuse: misuse, Use: in.getCurrentSite()})
	if !value.isScalar {
		s.transfers = append(s.transfers, transfer{value: value, pos: in.pos, misuse: misuse})
	}
}

// executeSelect forks a path for each send case, so that a value is sent only if its case is
// selected.
func (in *interpreter) executeSelect(s *state, instr *ssa.Select, site *node) []outcome {
	s.transfers = nil
	outcomes := []outcome{{s, site}}
	for i, c := range instr.States {
		in.pos = c.Pos
		in.checkAccess(s, in.getNode(s, c.Chan))
		if c.Send == nil {
			continue
		}
		isSelected := in.getEqualityNode(in.getComponent(site, 0), in.getInt(i))
		sent := in.cloneState(s)
		in.assume(sent, isSelected, true)
		in.assume(s, isSelected, false)
		in.recordTransfer(sent, in.getNode(sent, c.Send), Sent)
		outcomes = append(outcomes, outcome{sent, site})
	}
	return outcomes
}
