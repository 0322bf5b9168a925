package poolcheck

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/passes/inspect"
	"golang.org/x/tools/go/ast/inspector"

	"github.com/millrace/millrace/poolcheck/internal/flow"
)

// Analyzer reports uses of pooled memory after its release. It works with any go/analysis driver.
var Analyzer = &analysis.Analyzer{
	Name: "poolcheck",
	Doc: `find uses of pooled memory after its release

It reports a pooled value, or an alias of it, that is used, returned, sent or
stored after its release; a double release; and an error from a deferred Flush
or Close that is assigned to a dead variable.

A //poolcheck:ignore comment suppresses the diagnostics on a line.`,
	Requires: []*analysis.Analyzer{inspect.Analyzer, flow.Analyzer},
	Run:      runAnalyzer,
}

// A sourcePackage is the package under analysis.
type sourcePackage struct {
	*analysis.Pass
	root inspector.Cursor
}

func runAnalyzer(pass *analysis.Pass) (any, error) {
	src := sourcePackage{Pass: pass, root: pass.ResultOf[inspect.Analyzer].(*inspector.Inspector).Root()}
	diagnostics := src.findLostErrors()
	for _, f := range pass.ResultOf[flow.Analyzer].([]flow.Finding) {
		diagnostics = append(diagnostics, src.newDiagnostic(f))
	}
	slices.SortStableFunc(diagnostics, func(a, b analysis.Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Pos, b.Pos), cmp.Compare(a.Message, b.Message))
	})
	// Several paths may produce a diagnostic at one position.
	diagnostics = slices.CompactFunc(diagnostics, func(a, b analysis.Diagnostic) bool { return a.Pos == b.Pos })
	for _, d := range diagnostics {
		if !src.isIgnored(d.Pos) {
			pass.Report(d)
		}
	}
	return nil, nil
}

func (src sourcePackage) newDiagnostic(f flow.Finding) analysis.Diagnostic {
	use, release := src.findCursor(f.Use.Pos), src.findCursor(f.Release.Pos)
	releaser := "a call"
	if call, ok := release.Node().(*ast.CallExpr); ok {
		releaser = types.ExprString(call.Fun)
	}
	if f.Release.Deferred && !f.Scoped {
		releaser = "the deferred " + releaser
	}
	releaser += fmt.Sprintf(" on line %d", src.getLine(f.Release.Pos))

	var message string
	relatedMessage := "released here"
	switch verb := misuseVerbs[f.Misuse]; {
	case f.Misuse == flow.ReleasedTwice:
		message = "pooled memory is released twice: " + releaser + " has released it already"
	case f.Misuse == flow.RetainedByClose:
		message = "field " + f.FieldName + " is still set after " + releaser +
			" has released it, so a second Close releases it twice"
	case f.ByServer:
		message = "pooled memory is " + verb + ", but the server releases the request context when the handler returns"
		relatedMessage = "request context declared here"
	case f.Scoped:
		message = "pooled memory is " + verb + " outside its callback: " + releaser + " releases it on return"
	case f.EscapesBeforeRelease:
		message = "pooled memory is " + verb + ", but " + releaser + " releases it"
	case f.Use.Deferred:
		message = "pooled memory is " + verb + " by a deferred call, which runs after " + releaser + " has released it"
	default:
		message = "pooled memory is " + verb + " after " + releaser + " has released it"
	}
	return analysis.Diagnostic{
		Pos:     use.Node().Pos(),
		End:     use.Node().End(),
		Message: message,
		Related: []analysis.RelatedInformation{
			{Pos: release.Node().Pos(), End: release.Node().End(), Message: relatedMessage},
		},
		SuggestedFixes: src.suggestFixes(f, use, release),
	}
}

var misuseVerbs = map[flow.Misuse]string{
	flow.Used:              "used",
	flow.Returned:          "returned",
	flow.Stored:            "stored",
	flow.Sent:              "sent",
	flow.PassedToGoroutine: "passed to a goroutine",
}

// findCursor returns the innermost syntax node that contains pos.
func (src sourcePackage) findCursor(pos token.Pos) inspector.Cursor {
	c, _ := src.root.FindByPos(pos, pos+1)
	return c
}

func (src sourcePackage) getLine(pos token.Pos) int { return src.Fset.Position(pos).Line }

// findEnclosing returns the innermost node of type N that is or contains c.
func findEnclosing[N ast.Node](c inspector.Cursor) (node N, cursor inspector.Cursor, ok bool) {
	for cursor := range c.Enclosing() {
		if node, ok := cursor.Node().(N); ok {
			return node, cursor, true
		}
	}
	return node, cursor, false
}

// findEnclosingFunction returns the innermost function that is or contains c.
func findEnclosingFunction(c inspector.Cursor) (inspector.Cursor, *ast.FuncType, *ast.BlockStmt) {
	for cursor := range c.Enclosing() {
		switch fn := cursor.Node().(type) {
		case *ast.FuncDecl:
			return cursor, fn.Type, fn.Body
		case *ast.FuncLit:
			return cursor, fn.Type, fn.Body
		}
	}
	return c, nil, nil
}

func isError(t types.Type) bool { return t == types.Universe.Lookup("error").Type() }
