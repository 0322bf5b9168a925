package flow

import "go/types"

var errorType = types.Universe.Lookup("error").Type()

// getCoreType returns the underlying type of t, resolving a type parameter with a single term,
// such as S ~[]E, to that term.
func getCoreType(t types.Type) types.Type {
	if t == nil {
		return nil
	}
	constraint, ok := t.Underlying().(*types.Interface)
	if ok && !constraint.IsMethodSet() && constraint.NumEmbeddeds() == 1 {
		term := constraint.EmbeddedType(0)
		if union, ok := term.(*types.Union); ok {
			if union.Len() > 1 {
				return constraint
			}
			term = union.Term(0).Type()
		}
		return getCoreType(term)
	}
	return t.Underlying()
}

// canAlias reports whether a value of type t can reference pooled memory. Errors are excluded:
// they rarely do, and tracking them is expensive.
func canAlias(t types.Type) bool {
	switch u := getCoreType(t).(type) {
	case *types.Basic:
		return u.Info()&types.IsString != 0 || u.Kind() == types.UnsafePointer
	case *types.Array:
		return canAlias(u.Elem())
	case *types.Struct:
		for field := range u.Fields() {
			if canAlias(field.Type()) {
				return true
			}
		}
		return false
	case *types.Tuple:
		for v := range u.Variables() {
			if canAlias(v.Type()) {
				return true
			}
		}
		return false
	}
	return t != errorType
}

func isReference(t types.Type) bool {
	switch getCoreType(t).(type) {
	case *types.Slice, *types.Pointer, *types.Map:
		return true
	}
	return false
}

func isBytes(t types.Type) bool {
	slice, ok := getCoreType(t).(*types.Slice)
	return ok && types.Identical(slice.Elem(), types.Typ[types.Byte])
}

func isBasic(t types.Type, kind types.BasicInfo) bool {
	basic, ok := getCoreType(t).(*types.Basic)
	return ok && basic.Info()&kind != 0
}

// isAliasingSlice reports whether t is a slice whose elements can reference pooled memory.
func isAliasingSlice(t types.Type) bool {
	slice, ok := getCoreType(t).(*types.Slice)
	return ok && canAlias(slice.Elem())
}

// getPointee returns the element type of the pointer type t, or nil.
func getPointee(t types.Type) types.Type {
	if pointer, ok := getCoreType(t).(*types.Pointer); ok {
		return pointer.Elem()
	}
	return nil
}

// getStruct returns the struct type that t is or points to, or nil.
func getStruct(t types.Type) *types.Struct {
	if elem := getPointee(t); elem != nil {
		t = elem
	}
	st, _ := getCoreType(t).(*types.Struct)
	return st
}

// findMethod returns the exported method of t with the given name, or nil.
func findMethod(t types.Type, name string) *types.Func {
	object, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
	fn, _ := object.(*types.Func)
	return fn
}

func isStream(t types.Type) bool {
	return findMethod(t, "Read") != nil || findMethod(t, "Write") != nil
}

// getTypeName returns the qualified name of the named type that t is or points to, or "".
func getTypeName(t types.Type) string {
	if elem := getPointee(t); elem != nil {
		t = elem
	}
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || named.Obj().Pkg() == nil {
		return ""
	}
	return named.Obj().Pkg().Path() + "." + named.Obj().Name()
}

// returnsAtMostError reports whether sig has no result, or only an error.
func returnsAtMostError(sig *types.Signature) bool {
	results := sig.Results()
	return results.Len() == 0 || results.Len() == 1 && results.At(0).Type() == errorType
}
