package poolcheck

import (
	"go/ast"
	"go/token"
	"strings"
)

const ignoreDirective = "poolcheck:ignore"

// isIgnored reports whether an ignore directive suppresses diagnostics on the line of pos.
func (src sourcePackage) isIgnored(pos token.Pos) bool {
	file, _, _ := findEnclosing[*ast.File](src.findCursor(pos))
	for _, group := range file.Comments {
		for _, comment := range group.List {
			words := strings.Fields(strings.TrimPrefix(comment.Text, "//"))
			if len(words) == 0 || words[0] != ignoreDirective {
				continue
			}
			isSameLine := src.getLine(comment.Pos()) == src.getLine(pos)
			isPreviousLine := src.getLine(group.End())+1 == src.getLine(pos)
			if isSameLine || isPreviousLine && src.isOnOwnLine(file, comment) {
				return true
			}
		}
	}
	return false
}

// isOnOwnLine reports whether no code precedes comment on its line.
func (src sourcePackage) isOnOwnLine(file *ast.File, comment *ast.Comment) bool {
	line := src.getLine(comment.Pos())
	for n := range ast.Preorder(file) {
		startsBefore := n.Pos() < comment.Pos() && src.getLine(n.Pos()) == line
		endsBefore := n.Pos() < comment.Pos() && n.End() <= comment.Pos() && src.getLine(n.End()) == line
		if startsBefore || endsBefore {
			return false
		}
	}
	return true
}
