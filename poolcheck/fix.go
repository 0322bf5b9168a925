package poolcheck

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ast/inspector"

	"github.com/millrace/millrace/poolcheck/internal/flow"
)

// suggestFixes returns a fix for f if an unambiguous one exists.
func (src sourcePackage) suggestFixes(f flow.Finding, use, release inspector.Cursor) []analysis.SuggestedFix {
	switch {
	case f.Misuse == flow.ReleasedTwice:
		return src.suggestRemovingRelease(use, release)
	case f.EscapesBeforeRelease:
		return src.suggestClone(findEscapingValue(f, use), use)
	case f.Misuse == flow.Used && !f.Use.Deferred && !f.Scoped:
		return src.suggestDeferringRelease(release)
	}
	return nil
}

func newFix(message string, edits ...analysis.TextEdit) []analysis.SuggestedFix {
	return []analysis.SuggestedFix{{Message: message, TextEdits: edits}}
}

func newInsertion(pos token.Pos, text string) analysis.TextEdit {
	return analysis.TextEdit{Pos: pos, End: pos, NewText: []byte(text)}
}

func newReplacement(n ast.Node, text string) analysis.TextEdit {
	return analysis.TextEdit{Pos: n.Pos(), End: n.End(), NewText: []byte(text)}
}

// newStatementDeletion deletes stmt, and its lines if they contain no other code.
func (src sourcePackage) newStatementDeletion(stmt inspector.Cursor) analysis.TextEdit {
	before, after := stmt.Parent().Node().Pos(), stmt.Parent().Node().End()
	if previous, ok := stmt.PrevSibling(); ok {
		before = previous.Node().End()
	}
	if next, ok := stmt.NextSibling(); ok {
		after = next.Node().Pos()
	}
	file := src.Fset.File(before)
	getLine := func(pos token.Pos) int { return file.PositionFor(pos, false).Line }
	first, last := getLine(stmt.Node().Pos()), getLine(stmt.Node().End())
	if getLine(before) == first || getLine(after) == last {
		return newReplacement(stmt.Node(), "")
	}
	return analysis.TextEdit{Pos: file.LineStart(first), End: file.LineStart(last + 1)}
}

// findEscapingValue returns the expression that is returned, sent or stored, or nil.
func findEscapingValue(f flow.Finding, use inspector.Cursor) ast.Expr {
	stmt, _, _ := findEnclosing[ast.Stmt](use)
	switch stmt := stmt.(type) {
	case *ast.ReturnStmt:
		if f.Misuse == flow.Returned && f.ResultIndex < len(stmt.Results) {
			return stmt.Results[f.ResultIndex]
		}
	case *ast.SendStmt:
		return stmt.Value
	case *ast.AssignStmt:
		if _, isCall := use.Node().(*ast.CallExpr); len(stmt.Lhs) == 1 && !isCall {
			return stmt.Rhs[0]
		}
	}
	return nil
}

// suggestClone wraps a []byte or string value in bytes.Clone or strings.Clone.
func (src sourcePackage) suggestClone(value ast.Expr, use inspector.Cursor) []analysis.SuggestedFix {
	if value == nil {
		return nil
	}
	var path string
	switch t := src.TypesInfo.TypeOf(value); {
	case types.Identical(t, types.NewSlice(types.Typ[types.Byte])):
		path = "bytes"
	case types.Identical(t, types.Typ[types.String]):
		path = "strings"
	default:
		return nil
	}
	edits := []analysis.TextEdit{newInsertion(value.Pos(), path+".Clone("), newInsertion(value.End(), ")")}
	_, visible := src.Pkg.Scope().Innermost(value.Pos()).LookupParent(path, value.Pos())
	if visible == nil {
		file, _, _ := findEnclosing[*ast.File](use)
		edits = append(edits, newImportInsertion(file, path))
	} else if name, ok := visible.(*types.PkgName); !ok || name.Imported().Path() != path {
		return nil
	}
	return newFix("Copy the value with "+path+".Clone", edits...)
}

func newImportInsertion(file *ast.File, path string) analysis.TextEdit {
	decl, ok := file.Decls[0].(*ast.GenDecl)
	if ok && decl.Tok == token.IMPORT && decl.Lparen.IsValid() && len(decl.Specs) > 0 {
		return newInsertion(decl.Specs[0].Pos(), strconv.Quote(path)+"\n\t")
	}
	return newInsertion(file.Name.End(), "\n\nimport "+strconv.Quote(path))
}

// suggestRemovingRelease deletes a release that duplicates an identical deferred call.
func (src sourcePackage) suggestRemovingRelease(second, first inspector.Cursor) []analysis.SuggestedFix {
	deferred, ok := second.Parent().Node().(*ast.DeferStmt)
	stmt, isCallStatement := first.Parent().Node().(*ast.ExprStmt)
	if !ok || !isCallStatement || types.ExprString(deferred.Call) != types.ExprString(stmt.X) {
		return nil
	}
	// The defer statement must dominate the deleted call.
	if block := second.Parent().Parent(); deferred.Pos() > stmt.Pos() || !block.Contains(first) {
		return nil
	}
	return newFix("Remove the duplicate release", src.newStatementDeletion(first.Parent()))
}

// suggestDeferringRelease defers a release if the function's result types cannot alias the memory.
func (src sourcePackage) suggestDeferringRelease(release inspector.Cursor) []analysis.SuggestedFix {
	_, signature, body := findEnclosingFunction(release)
	stmt, ok := release.Parent().Node().(*ast.ExprStmt)
	if !ok || body == nil || !slices.Contains(body.List, ast.Stmt(stmt)) {
		return nil
	}
	if signature.Results != nil {
		for _, result := range signature.Results.List {
			t := src.TypesInfo.TypeOf(result.Type)
			if _, isBasic := t.Underlying().(*types.Basic); !isBasic && !isError(t) {
				return nil
			}
		}
	}
	return newFix("Defer the release", newInsertion(stmt.Pos(), "defer "))
}
