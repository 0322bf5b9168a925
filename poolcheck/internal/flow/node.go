package flow

import (
	"go/constant"
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A node is a symbolic value. A conversion or a reslice of bytes shares the node of its operand,
// so most aliases compare equal. Nodes form access-path trees: the children of a pointer are its
// field addresses, and the child of an address is its initial content.
type node struct {
	id         int
	parent     *node
	step       accessStep // the edge from parent
	children   []*node
	origin     origin
	paramIndex int // set if origin is originParameter

	ownsContent    bool // releasing this address also releases its content
	isPackageField bool // the address of a field that this package declares, so packageIndex has its assignments
	isScalar       bool // cannot alias pooled memory
	isNonNil       bool
	isNil          bool
	value          constant.Value

	sizeOf           *node   // the value depends on the length or capacity of this node
	negationOf       *node   // the value is the negation of this condition
	equalityOperands []*node // the value is the condition that these two nodes are equal
	components       []*node // the components of a tuple

	fn            *ssa.Function
	bindings      []*node
	releaseTarget *node // calling the value releases this node
}

type origin uint8

const (
	originUnknown   origin = iota
	originLocal            // allocated by the analyzed function
	originParameter        // a parameter of the analyzed function
	originCaptured         // a free variable of the analyzed function literal
	originGlobal
)

// An accessStep is one component of an access path: the edge from a node to a child.
type accessStep struct {
	Kind  stepKind
	Index int
	Name  string // the field name, for stepField
	Owned bool   // for stepDeref; see node.ownsContent
}

type stepKind uint8

const (
	stepField   stepKind = iota // the address of a field
	stepDeref                   // the initial content of an address
	stepElement                 // the address of an element; Index is the node ID of the index, or 0 for any element
	stepReslice                 // the same backing array at an unknown offset
	stepOpaque                  // the address of a reference that is retained at an unknown location
)

func (n *node) isConstant() bool { return n.isNil || n.value != nil }

func (n *node) getRoot() *node {
	for n.parent != nil {
		n = n.parent
	}
	return n
}

// isNonLocal reports whether n is rooted at a parameter, a free variable or a global, so that its
// memory outlives the function.
func (n *node) isNonLocal() bool { return n.getRoot().origin >= originParameter }

// isGlobalAddress reports whether n is an address inside a global variable. Code that mixes such
// addresses with pooled values is assumed to distinguish them at run time.
func (n *node) isGlobalAddress() bool {
	for n.parent != nil && n.step.Kind != stepDeref {
		n = n.parent
	}
	return n.origin == originGlobal
}

// isDerivedFrom reports whether other is n or an ancestor of n.
func (n *node) isDerivedFrom(other *node) bool {
	for n != nil && n != other {
		n = n.parent
	}
	return n != nil
}

// stripReslices returns the slice that n is a reslice of, or n itself.
func (n *node) stripReslices() *node {
	for n.step.Kind == stepReslice {
		n = n.parent
	}
	return n
}

// A graph allocates and hash-conses nodes, so that equal derivations yield the same node on every
// path.
type graph struct {
	nodeCount int
	derived   map[derivation]*node
	constants map[string]*node
	nilNode   *node
}

type derivation struct {
	op    token.Token // an operator, or one of the pseudo-operators below
	x, y  *node
	index int
}

const (
	opChild     token.Token = -1 // minus the stepKind
	opComponent token.Token = -10
	opResult    token.Token = -11
	opLen       token.Token = -12
	opCap       token.Token = -13
)

func newGraph() *graph {
	g := &graph{derived: map[derivation]*node{}, constants: map[string]*node{}}
	g.nilNode = g.newNode()
	g.nilNode.isNil, g.nilNode.isScalar = true, true
	return g
}

func (g *graph) newNode() *node {
	g.nodeCount++
	return &node{id: g.nodeCount}
}

func (g *graph) intern(d derivation) *node {
	n := g.derived[d]
	if n == nil {
		n = g.newNode()
		g.derived[d] = n
	}
	return n
}

func (g *graph) getChild(parent *node, s accessStep) *node {
	n := g.intern(derivation{op: opChild - token.Token(s.Kind), x: parent, index: s.Index})
	if n.parent == nil {
		n.parent, n.step = parent, s
		parent.children = append(parent.children, n)
	}
	return n
}

// findChild is like getChild, but returns nil if the child does not exist.
func (g *graph) findChild(parent *node, kind stepKind, index int) *node {
	return g.derived[derivation{op: opChild - token.Token(kind), x: parent, index: index}]
}

// getComponent returns the i-th result of the operation n.
func (g *graph) getComponent(n *node, i int) *node {
	if i < len(n.components) {
		return n.components[i]
	}
	return g.intern(derivation{op: opComponent, x: n, index: i})
}

func (g *graph) newTuple(components ...*node) *node {
	if len(components) == 1 {
		return components[0]
	}
	n := g.newNode()
	n.components = slices.Clone(components)
	return n
}

func (g *graph) getConstant(value constant.Value) *node {
	if value == nil {
		return g.nilNode
	}
	key := value.ExactString()
	n := g.constants[key]
	if n == nil {
		n = g.newNode()
		n.value, n.isScalar = value, true
		g.constants[key] = n
	}
	return n
}

func (g *graph) getBool(b bool) *node { return g.getConstant(constant.MakeBool(b)) }

func (g *graph) getInt(i int) *node { return g.getConstant(constant.MakeInt64(int64(i))) }
