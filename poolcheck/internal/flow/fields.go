package flow

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/types/typeutil"
)

// A fieldUsage is the syntactic evidence for field ownership. An owned field, such as a scratch
// buffer, is released with its struct. A borrowed field, such as a request payload, is not.
type fieldUsage struct {
	IsTruncated  bool // resliced to length zero or cleared, so retained for reuse
	IsAllocated  bool // initialized with a new allocation
	IsReassigned bool // assigned other memory
}

func (*fieldUsage) AFact() {}

func (u *fieldUsage) String() string { return fmt.Sprintf("%+v", *u) }

type fieldTable struct {
	pass   *analysis.Pass
	usages map[*types.Var]*fieldUsage
}

func newFieldTable(pass *analysis.Pass) *fieldTable {
	return &fieldTable{pass: pass, usages: map[*types.Var]*fieldUsage{}}
}

func (table *fieldTable) getUsage(field *types.Var) *fieldUsage {
	field = field.Origin()
	u := table.usages[field]
	if u == nil {
		u = new(fieldUsage)
		if field.Pkg() != table.pass.Pkg {
			table.pass.ImportObjectFact(field, u)
		}
		table.usages[field] = u
	}
	return u
}

func (table *fieldTable) exportFacts() {
	for field, u := range table.usages {
		if field.Pkg() == table.pass.Pkg && field.Exported() && table.isOwned(field) != isBytes(field.Type()) {
			table.pass.ExportObjectFact(field, u)
		}
	}
}

// isOwned reports whether releasing a struct also releases the memory that field references.
func (table *fieldTable) isOwned(field *types.Var) bool {
	if !isReference(field.Type()) {
		return false
	}
	u := table.getUsage(field)
	if u.IsTruncated || u.IsReassigned {
		return u.IsTruncated
	}
	if u.IsAllocated || isBytes(field.Type()) {
		return true
	}
	_, slice := getCoreType(field.Type()).(*types.Slice)
	return slice && field.Pkg() == table.pass.Pkg
}

// recordUsage records the effect of n, a syntax node in f, on struct fields.
func (table *fieldTable) recordUsage(f *function, n ast.Node, stack []ast.Node) {
	info := table.pass.TypesInfo
	switch n := n.(type) {
	case *ast.SliceExpr:
		if n.High != nil && !n.Slice3 && types.ExprString(n.High) == "0" {
			table.recordTruncation(n.X)
		}
	case *ast.CallExpr:
		if id, ok := n.Fun.(*ast.Ident); ok && id.Name == "clear" && len(n.Args) == 1 {
			table.recordTruncation(n.Args[0])
		}
	case *ast.AssignStmt:
		for i, lhs := range n.Lhs {
			table.recordAssignment(f, lhs, n.Rhs[min(i, len(n.Rhs)-1)], stack)
		}
	case *ast.CompositeLit:
		st := getStruct(info.TypeOf(n))
		for i := 0; st != nil && i < len(n.Elts); i++ {
			field, value := st.Field(min(i, st.NumFields()-1)), n.Elts[i]
			if pair, ok := value.(*ast.KeyValueExpr); ok {
				field, value = table.findField(pair.Key), pair.Value
			}
			if field == nil || !isReference(field.Type()) {
				continue
			}
			if table.isAllocation(value) {
				table.getUsage(field).IsAllocated = true
			} else if !table.referencesField(value, field) {
				table.getUsage(field).IsReassigned = true
			}
		}
	}
}

func (table *fieldTable) recordTruncation(e ast.Expr) {
	if field := table.findField(e); field != nil {
		table.getUsage(field).IsTruncated = true
	}
}

func (table *fieldTable) recordAssignment(f *function, lhs, rhs ast.Expr, stack []ast.Node) {
	if star, ok := lhs.(*ast.StarExpr); ok {
		if st, ok := getCoreType(table.pass.TypesInfo.TypeOf(star)).(*types.Struct); ok {
			for field := range st.Fields() {
				table.recordReassignment(f, field, rhs)
			}
		}
	}
	field := table.findField(lhs)
	if field == nil {
		return
	}
	if _, ok := rhs.(*ast.Ident); ok && canAlias(field.Type()) {
		f.isSetter = true
	}
	// An assignment guarded by a condition on the same field is a capacity limit or a lazy
	// initialization, so the field usually retains its memory.
	isGuarded := slices.ContainsFunc(stack, func(n ast.Node) bool {
		test, ok := n.(*ast.IfStmt)
		if !ok || !table.referencesField(test.Cond, field) {
			return false
		}
		return table.isAllocation(rhs) || strings.Contains(strings.ToLower(types.ExprString(test.Cond)), "cap(")
	})
	if isGuarded {
		table.getUsage(field).IsAllocated = true
	} else {
		table.recordReassignment(f, field, rhs)
	}
}

func (table *fieldTable) recordReassignment(f *function, field *types.Var, value ast.Expr) {
	// x.buf = append(x.buf, b) retains the field's memory; x.head = x.head.next does not.
	_, isSelector := value.(*ast.SelectorExpr)
	if canAlias(field.Type()) && (isSelector || table.isAllocation(value) || !table.referencesField(value, field)) {
		if field.Exported() || field.Pkg() == table.pass.Pkg {
			table.getUsage(field).IsReassigned = true
		}
		f.reassignedFields = append(f.reassignedFields, field.Name())
	}
}

// findField returns the struct field that e denotes, or nil.
func (table *fieldTable) findField(e ast.Expr) *types.Var {
	e = ast.Unparen(e)
	if selector, ok := e.(*ast.SelectorExpr); ok {
		e = selector.Sel
	}
	if id, ok := e.(*ast.Ident); ok {
		if v, ok := table.pass.TypesInfo.Uses[id].(*types.Var); ok && v.IsField() {
			return v.Origin()
		}
	}
	return nil
}

func (table *fieldTable) referencesField(e ast.Expr, field *types.Var) bool {
	for n := range ast.Preorder(e) {
		if selector, ok := n.(*ast.SelectorExpr); ok && table.findField(selector) == field.Origin() {
			return true
		}
	}
	return false
}

// isAllocation reports whether e is a composite literal or a call of make, new or a New function.
func (table *fieldTable) isAllocation(e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.CompositeLit:
		return true
	case *ast.UnaryExpr:
		return table.isAllocation(e.X)
	case *ast.CallExpr:
		callee := typeutil.Callee(table.pass.TypesInfo, e)
		if callee == nil {
			return false
		}
		return callee.Name() == "make" || callee.Name() == "new" || strings.HasPrefix(callee.Name(), "New")
	}
	return false
}
