package flow

import (
	"go/constant"
	"go/types"
	"slices"
)

const (
	maxPointerDepth = 4  // the indirections that a heap traversal follows
	maxCopiedFields = 32 // per struct copy
)

// getContent returns the value at address, creating a node for its initial content if necessary.
func (in *interpreter) getContent(s *state, address *node) *node {
	if c, ok := s.heap[address]; ok {
		return c.value
	}
	return in.getChild(address, accessStep{Kind: stepDeref})
}

func (in *interpreter) getFieldAddress(base *node, st *types.Struct, i int) *node {
	if st == nil {
		return in.getChild(base, accessStep{Kind: stepField, Index: i})
	}
	address := in.getChild(base, accessStep{Kind: stepField, Index: i, Name: st.Field(i).Name()})
	address.isPackageField = st.Field(i).Pkg() == in.pass.Pkg
	address.ownsContent = address.ownsContent || in.index.fields.isOwned(st.Field(i))
	return address
}

// inferOwnership marks a pointer to a slice or map of type t as the owner of its content.
func inferOwnership(address *node, t types.Type) {
	if address.parent == nil || address.step.Kind == stepDeref {
		address.ownsContent = address.ownsContent || isReference(t) && getPointee(t) == nil
	}
}

// load reads a value of type t from address. A struct value is modeled as a pointer to a private
// copy, for which site is used.
func (in *interpreter) load(s *state, address *node, t types.Type, site *node) *node {
	if st, ok := getCoreType(t).(*types.Struct); ok {
		site.origin, site.isNonNil = originLocal, true
		in.copyFields(s, site, address, st)
		return site
	}
	inferOwnership(address, t)
	if c, ok := s.heap[address]; ok {
		c.isLoaded = true
		s.heap[address] = c
		return c.value
	}
	if address.step.Kind == stepElement && isBytes(t) {
		if source := in.findCommonBacking(s, address.parent); source != nil {
			return in.getChild(source, accessStep{Kind: stepElement, Index: address.id})
		}
	}
	n := in.getContent(s, address)
	n.isScalar = !canAlias(t)
	n.isNonNil = n.isNonNil || t == errorType && address.origin == originGlobal // a sentinel error, such as io.EOF
	return n
}

// findCommonBacking returns the memory that every element of list aliases, as in the result of
// bytes.Split, or nil.
func (in *interpreter) findCommonBacking(s *state, list *node) *node {
	getAlias := func(i int) *node { return s.heap[in.findChild(list, stepOpaque, i)].value }
	if source := getAlias(0); source != nil && getAlias(1) == nil && !list.isNonLocal() {
		return source
	}
	return nil
}

func (in *interpreter) store(s *state, address, value *node, t types.Type) {
	if st, ok := getCoreType(t).(*types.Struct); ok {
		in.copyFields(s, address, value, st)
		return
	}
	inferOwnership(address, t)
	s.heap[address] = cell{value: value, pos: in.pos}
}

func (in *interpreter) copyFields(s *state, to, from *node, st *types.Struct) {
	for i := range min(st.NumFields(), maxCopiedFields) {
		t := st.Field(i).Type()
		if !canAlias(t) {
			delete(s.heap, in.findChild(to, stepField, i))
			continue
		}
		in.budget--
		target, source := in.getFieldAddress(to, st, i), in.nilNode
		if !from.isNil {
			source = in.getFieldAddress(from, st, i)
		}
		if inner, ok := getCoreType(t).(*types.Struct); ok {
			in.copyFields(s, target, source, inner)
			continue
		}
		c, stored := s.heap[source]
		if source.isNil {
			c.value = in.nilNode
		} else if !stored {
			c = cell{value: in.getContent(s, source), isLoaded: true, isExposed: true}
		}
		c.pos = in.pos
		s.heap[target] = c
	}
}

// getZeroValue returns the zero value of t, or nil for a struct or an array.
func (in *interpreter) getZeroValue(t types.Type) *node {
	switch u := getCoreType(t).(type) {
	case *types.Struct, *types.Array:
		return nil
	case *types.Basic:
		switch {
		case u.Info()&types.IsBoolean != 0:
			return in.getBool(false)
		case u.Info()&types.IsString != 0:
			return in.getConstant(constant.MakeString(""))
		case u.Info()&types.IsNumeric != 0:
			return in.getInt(0)
		}
	}
	return in.nilNode
}

// visitAddresses calls visit for n and for each interior address of the object that n points to.
func (in *interpreter) visitAddresses(n *node, visit func(address *node)) {
	if n.isConstant() {
		return
	}
	in.budget--
	visit(n)
	for _, child := range n.children {
		if child.step.Kind != stepDeref {
			in.visitAddresses(child, visit)
		}
	}
}

// findContent returns the value at address, or nil if address was never accessed.
func (in *interpreter) findContent(s *state, address *node) *node {
	if c, ok := s.heap[address]; ok {
		return c.value
	}
	return in.findChild(address, stepDeref, 0)
}

// visitReachable calls visit for each heap cell reachable from n, in postorder.
func (in *interpreter) visitReachable(s *state, n *node, visit func(address, value *node)) {
	var visited []*node
	var search func(n *node, depth int)
	search = func(n *node, depth int) {
		if depth > maxPointerDepth || in.budget < 0 || slices.Contains(visited, n) {
			return
		}
		visited = append(visited, n)
		in.visitAddresses(n, func(address *node) {
			if value := in.findContent(s, address); value != nil {
				if !value.isScalar {
					search(value, depth+1)
				}
				visit(address, value)
			}
		})
	}
	search(n, 0)
}

// havoc replaces the content of address with an unknown value, identified by the operation site.
func (in *interpreter) havoc(s *state, address, site *node) {
	n := in.intern(derivation{op: opComponent, x: site, y: address})
	n.isScalar = in.getContent(s, address).isScalar && !address.ownsContent
	s.heap[address] = cell{value: n}
}

func (in *interpreter) havocAll(s *state, n, site *node) {
	in.visitAddresses(n, func(address *node) {
		if in.findContent(s, address) != nil {
			in.havoc(s, address, site)
		}
	})
}
