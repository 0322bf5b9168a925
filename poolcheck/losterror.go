package poolcheck

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
)

// findLostErrors finds dead stores of a Flush or Close error in deferred function literals.
func (src sourcePackage) findLostErrors() (diagnostics []analysis.Diagnostic) {
	for deferStmt := range src.root.Preorder((*ast.DeferStmt)(nil)) {
		literal := deferStmt.ChildAt(edge.DeferStmt_Call, -1).ChildAt(edge.CallExpr_Fun, -1)
		if _, ok := literal.Node().(*ast.FuncLit); !ok {
			continue
		}
		errorSources := map[types.Object]*ast.CallExpr{} // the call whose error each variable holds
		for c := range literal.Preorder((*ast.AssignStmt)(nil)) {
			assign := c.Node().(*ast.AssignStmt)
			if inner, _, _ := findEnclosingFunction(c); inner != literal || len(assign.Lhs) != len(assign.Rhs) {
				continue
			}
			for i, lhs := range assign.Lhs {
				id, ok := lhs.(*ast.Ident)
				if !ok {
					continue
				}
				v, _ := src.TypesInfo.ObjectOf(id).(*types.Var)
				call := src.findFlushOrClose(assign.Rhs[i], errorSources)
				if v == nil || call == nil || !isError(v.Type()) || v.Name() == "_" {
					continue
				}
				errorSources[v] = call
				if src.TypesInfo.Defs[id] == nil && src.isLost(v, c, deferStmt) {
					diagnostics = append(diagnostics, analysis.Diagnostic{
						Pos: assign.Pos(),
						End: assign.End(),
						Message: fmt.Sprintf(
							"the error from the deferred %s is lost: %s, declared on line %d, is not a named result",
							types.ExprString(call.Fun), v.Name(), src.getLine(v.Pos())),
						Related:        []analysis.RelatedInformation{{Pos: v.Pos(), Message: "declared here"}},
						SuggestedFixes: src.suggestNamedResult(v, c, deferStmt),
					})
				}
			}
		}
	}
	return diagnostics
}

// findFlushOrClose returns the Flush or Close call whose error flows into e, or nil.
func (src sourcePackage) findFlushOrClose(e ast.Expr, errorSources map[types.Object]*ast.CallExpr) *ast.CallExpr {
	for n := range ast.Preorder(e) {
		switch n := n.(type) {
		case *ast.Ident:
			if call := errorSources[src.TypesInfo.Uses[n]]; call != nil {
				return call
			}
		case *ast.CallExpr:
			method, ok := n.Fun.(*ast.SelectorExpr)
			isFlushOrClose := ok && (method.Sel.Name == "Flush" || method.Sel.Name == "Close")
			if isFlushOrClose && isError(src.TypesInfo.TypeOf(n)) {
				return n
			}
		}
	}
	return nil
}

// isLost reports whether v is dead after assignment, which is in the literal of deferStmt.
func (src sourcePackage) isLost(v *types.Var, assignment, deferStmt inspector.Cursor) bool {
	outer, _, _ := findEnclosingFunction(deferStmt)
	if v.Kind() == types.ResultVar || v.Pos() < outer.Node().Pos() || v.Pos() >= outer.Node().End() {
		return false
	}
	for c := range outer.Preorder((*ast.Ident)(nil)) {
		if src.TypesInfo.Uses[c.Node().(*ast.Ident)] != v || c.ParentEdgeKind() == edge.AssignStmt_Lhs {
			continue
		}
		if c.ParentEdgeKind() == edge.UnaryExpr_X {
			return false // address-taken, so it may be read through a pointer
		}
		reader, _, _ := findEnclosingFunction(c)
		switch {
		case reader == outer:
		case deferStmt.Contains(c):
			_, loop, inLoop := findEnclosing[*ast.ForStmt](assignment)
			_, ranged, inRange := findEnclosing[*ast.RangeStmt](assignment)
			isInLoop := inLoop && deferStmt.Contains(loop) || inRange && deferStmt.Contains(ranged)
			if (isInLoop || c.Node().Pos() >= assignment.Node().End()) && !src.isSelfUpdate(v, c) {
				return false
			}
		default:
			// A read in another literal precedes the assignment only if that literal is deferred later.
			_, isDeferred := reader.Parent().Parent().Node().(*ast.DeferStmt)
			if !isDeferred || reader.Node().Pos() < deferStmt.Node().Pos() {
				return false
			}
		}
	}
	return true
}

// isSelfUpdate reports whether read only contributes to another assignment of v.
func (src sourcePackage) isSelfUpdate(v *types.Var, read inspector.Cursor) bool {
	assignsVariable := func(stmt ast.Stmt) bool {
		assign, ok := stmt.(*ast.AssignStmt)
		if !ok || len(assign.Lhs) != 1 {
			return false
		}
		id, ok := assign.Lhs[0].(*ast.Ident)
		return ok && src.TypesInfo.Uses[id] == v
	}
	stmt, _, _ := findEnclosing[ast.Stmt](read)
	if ifStmt, ok := stmt.(*ast.IfStmt); ok {
		return ifStmt.Else == nil && len(ifStmt.Body.List) == 1 && assignsVariable(ifStmt.Body.List[0])
	}
	return assignsVariable(stmt)
}

// suggestNamedResult makes v the function's error result. It applies only if the results are
// unnamed and v is declared in the function's outermost block.
func (src sourcePackage) suggestNamedResult(
	v *types.Var, assignment, deferStmt inspector.Cursor,
) []analysis.SuggestedFix {
	_, signature, body := findEnclosingFunction(deferStmt)
	if signature.Results.NumFields() == 0 || signature.Results.List[0].Names != nil {
		return nil
	}
	results := signature.Results.List
	last := results[len(results)-1]
	declaration, declared, _ := findEnclosing[ast.Stmt](src.findCursor(v.Pos()))
	if !isError(src.TypesInfo.TypeOf(last.Type)) || !slices.Contains(body.List, declaration) {
		return nil
	}

	var edits []analysis.TextEdit
	switch stmt := declaration.(type) {
	case *ast.DeclStmt:
		specs := stmt.Decl.(*ast.GenDecl).Specs
		if spec := specs[0].(*ast.ValueSpec); len(specs) > 1 || len(spec.Names) > 1 || spec.Values != nil {
			return nil
		}
		edits = append(edits, src.newStatementDeletion(declared))
	case *ast.AssignStmt:
		if !slices.ContainsFunc(stmt.Lhs, func(lhs ast.Expr) bool {
			other := src.TypesInfo.Defs[lhs.(*ast.Ident)]
			return other != nil && other != v && other.Name() != "_"
		}) {
			edits = append(edits, analysis.TextEdit{Pos: stmt.TokPos, End: stmt.TokPos + 1}) // := becomes =
		}
	default:
		return nil
	}
	for _, result := range results[:len(results)-1] {
		edits = append(edits, newInsertion(result.Pos(), "_ "))
	}
	if signature.Results.Opening.IsValid() {
		edits = append(edits, newInsertion(last.Pos(), v.Name()+" "))
	} else {
		edits = append(edits, newInsertion(last.Pos(), "("+v.Name()+" "), newInsertion(last.End(), ")"))
	}

	// With v as the result, an assignment that does not depend on v would overwrite the returned
	// error.
	assign := assignment.Node().(*ast.AssignStmt)
	if !src.dependsOnVariable(v, assignment, deferStmt) {
		if len(assign.Lhs) > 1 || assignment.ParentEdgeKind() != edge.BlockStmt_List || assign.Tok != token.ASSIGN {
			return nil
		}
		name := v.Name()
		edits = append(edits,
			newReplacement(assign.Lhs[0], "if "+name+"2"),
			newInsertion(assign.TokPos, ":"),
			newInsertion(assign.End(), fmt.Sprintf("; %[1]s == nil {\n%[1]s = %[1]s2\n}", name)))
	}
	return newFix("Make "+v.Name()+" a named result", edits...)
}

// dependsOnVariable reports whether assignment has a data or control dependence on v.
func (src sourcePackage) dependsOnVariable(v *types.Var, assignment, deferStmt inspector.Cursor) bool {
	operands := slices.Clone(assignment.Node().(*ast.AssignStmt).Rhs)
	for c := range assignment.Enclosing((*ast.IfStmt)(nil)) {
		if ifStmt := c.Node().(*ast.IfStmt); deferStmt.Contains(c) && ifStmt.Init != assignment.Node() {
			operands = append(operands, ifStmt.Cond)
		}
	}
	for _, operand := range operands {
		for n := range ast.Preorder(operand) {
			if id, ok := n.(*ast.Ident); ok && src.TypesInfo.Uses[id] == v {
				return true
			}
		}
	}
	return false
}
