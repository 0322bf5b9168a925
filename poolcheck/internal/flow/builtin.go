package flow

import (
	"go/constant"
	"go/types"

	"golang.org/x/tools/go/ssa"
)

func (in *interpreter) executeBuiltin(s *state, name string, c call, site *node) *node {
	switch name {
	case "len", "cap":
		op := opLen
		if name == "cap" {
			op = opCap
		}
		d := derivation{op: op, x: c.args[0], index: c.iteration}
		if _, isLoaded := c.Args[0].(*ssa.UnOp); !isLoaded {
			d.y = in.getStaticNode(c.Args[0]) // reslices share a node but have different lengths
		}
		size := in.intern(d)
		size.isScalar, size.sizeOf = true, c.args[0]
		return size
	case "recover":
		return in.nilNode // panicking paths are not explored
	case "append":
		return in.executeAppend(s, c, site)
	case "copy", "clear", "delete":
		for _, arg := range c.args {
			in.checkAccess(s, arg)
		}
		in.havocAll(s, c.args[0], site)
	case "String", "StringData", "Slice", "SliceData", "Add", "ssa:wrapnilchk":
		if first := c.args[0]; first.step.Kind == stepElement && first.step.Index == 0 {
			return first.parent // &b[0] aliases b
		}
		return c.args[0]
	}
	return site
}

func (in *interpreter) executeAppend(s *state, c call, site *node) *node {
	dst, src := c.args[0], c.args[1]
	in.checkAccess(s, dst)
	in.checkAccess(s, src)
	if dst.isConstant() || in.isAtCapacity(s, c.Args[0]) {
		dst = site
		site.origin = originLocal
	}
	if !isAliasingSlice(c.Args[0].Type()) {
		return dst
	}
	list := in.getChild(dst, accessStep{Kind: stepReslice, Index: site.id})
	aliasCount := 0
	for _, from := range []*node{c.args[0], src} {
		in.visitAddresses(from, func(address *node) {
			if entry, ok := s.heap[address]; ok && !entry.value.isScalar && aliasCount < maxCopiedFields {
				target := in.getChild(list, accessStep{Kind: stepOpaque, Index: aliasCount})
				s.heap[target] = cell{value: entry.value, isLoaded: entry.isLoaded}
				aliasCount++
			}
		})
	}
	return list
}

// isAtCapacity reports whether v is b[:n:n] or slices.Clip(b), for which append must reallocate.
func (in *interpreter) isAtCapacity(s *state, v ssa.Value) bool {
	if clip, ok := v.(*ssa.Call); ok {
		fn := call{CallCommon: clip.Common()}.getCallee()
		return fn != nil && getQualifiedName(fn) == "slices.Clip"
	}
	slice, ok := v.(*ssa.Slice)
	return ok && slice.Max != nil && in.getNode(s, slice.High) == in.getNode(s, slice.Max)
}

// getPureCallResult returns the result of a call that is assumed to be a pure function of one
// argument, such as buf.Len() or isTooLarge(buf), or nil. Repeated calls yield the same node; if
// the assumption is wrong, a feasible path is pruned.
func (in *interpreter) getPureCallResult(c call, fn *types.Func) *node {
	results := c.Signature().Results()
	if len(c.args) != 1 || results.Len() != 1 || !isBasic(results.At(0).Type(), types.IsBoolean|types.IsInteger) {
		return nil
	}
	calleeName := in.getConstant(constant.MakeString(fn.Name()))
	result := in.intern(derivation{op: opResult, x: c.args[0], y: calleeName, index: c.iteration})
	result.isScalar, result.sizeOf = true, c.args[0].sizeOf
	if name := fn.Name(); name == "Cap" || name == "Len" || name == "Size" {
		result.sizeOf = c.args[0]
	}
	return result
}
