package flow

import (
	"go/constant"
	"go/token"
)

// forkOnCondition calls followEdge for each feasible edge of a branch: 0 if condition is true, 1
// if it is false.
func (in *interpreter) forkOnCondition(s *state, condition *node, followEdge func(s *state, edge int)) {
	holds, known := in.evaluateCondition(s, condition)
	switch {
	case !known:
		other := in.cloneState(s)
		in.assume(s, condition, true)
		followEdge(s, 0)
		in.assume(other, condition, false)
		followEdge(other, 1)
	case holds:
		followEdge(s, 0)
	default:
		followEdge(s, 1)
	}
}

func (s *state) substitute(n *node) *node {
	if known := s.constraints[n]; known != nil {
		return known
	}
	return n
}

func (in *interpreter) evaluateCondition(s *state, condition *node) (holds, known bool) {
	if condition.negationOf != nil {
		holds, known = in.evaluateCondition(s, condition.negationOf)
		return !holds, known
	}
	if value := s.substitute(condition).value; value != nil && value.Kind() == constant.Bool {
		return constant.BoolVal(value), true
	}
	if condition.equalityOperands == nil {
		return false, false
	}
	x, y := s.substitute(condition.equalityOperands[0]), s.substitute(condition.equalityOperands[1])
	differInNilness := x.isNil && y.isNonNil || y.isNil && x.isNonNil
	return x == y, x == y || x.isConstant() && y.isConstant() || differInNilness
}

func (in *interpreter) assume(s *state, condition *node, holds bool) {
	if condition.negationOf != nil {
		in.assume(s, condition.negationOf, !holds)
		return
	}
	s.constraints[condition] = in.getBool(holds)
	if holds && condition.equalityOperands != nil {
		x, y := condition.equalityOperands[0], condition.equalityOperands[1]
		if x.isConstant() || x.isNonNil && !y.isConstant() {
			x, y = y, x
		}
		if y.isConstant() || y.isNonNil {
			s.constraints[x] = y
		}
	}
}

func (in *interpreter) isNonNil(s *state, n *node) bool {
	isNil, known := in.evaluateCondition(s, in.getEqualityNode(n, in.nilNode))
	return known && !isNil && !n.isConstant()
}

// foldConstants evaluates an operation on two integer constants, or returns nil.
func (in *interpreter) foldConstants(op token.Token, x, y *node) *node {
	if x.value == nil || y.value == nil || x.value.Kind() != constant.Int || y.value.Kind() != constant.Int {
		return nil
	}
	switch op {
	case token.ADD, token.SUB, token.AND, token.OR:
		return in.getConstant(constant.BinaryOp(x.value, op, y.value))
	case token.LSS, token.LEQ, token.GTR, token.GEQ:
		return in.getBool(constant.Compare(x.value, op, y.value))
	}
	return nil
}

// canonicalizeBinary returns the node of a binary operation, with comparisons in canonical form,
// so that x != y is the negation of y == x.
func (in *interpreter) canonicalizeBinary(op token.Token, x, y *node) *node {
	switch op {
	case token.EQL:
		return in.getEqualityNode(x, y)
	case token.NEQ:
		return in.negate(in.getEqualityNode(x, y))
	case token.GTR:
		return in.canonicalizeBinary(token.LSS, y, x)
	case token.GEQ:
		return in.negate(in.canonicalizeBinary(token.LSS, x, y))
	case token.LEQ:
		return in.negate(in.canonicalizeBinary(token.LSS, y, x))
	case token.LSS:
		if x == in.getInt(0) && y.sizeOf != nil {
			return in.negate(in.getEqualityNode(x, y))
		}
	}
	return in.getBinaryNode(op, x, y)
}

func (in *interpreter) getBinaryNode(op token.Token, x, y *node) *node {
	n := in.intern(derivation{op: op, x: x, y: y})
	n.isScalar, n.sizeOf = true, x.sizeOf
	if n.sizeOf == nil {
		n.sizeOf = y.sizeOf
	}
	return n
}

func (in *interpreter) getEqualityNode(x, y *node) *node {
	if x.id > y.id {
		x, y = y, x
	}
	n := in.getBinaryNode(token.EQL, x, y)
	if n.equalityOperands == nil {
		n.equalityOperands = []*node{x, y}
	}
	return n
}

func (in *interpreter) negate(condition *node) *node {
	n := in.getBinaryNode(token.NOT, condition, condition)
	n.negationOf = condition
	return n
}
