package flow

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"
)

// maxHelperSize is the size limit, in source bytes, of a non-releasing function that is analyzed
// for alias effects.
const maxHelperSize = 3000

// A packageIndex is the result of a syntactic pre-analysis. It excludes most functions from SSA
// construction and symbolic execution.
type packageIndex struct {
	pass         *analysis.Pass
	functions    map[*types.Func]*function
	declared     []*function // in source order
	fields       *fieldTable
	selected     []*function
	initializers []*types.Initializer // the package-level initializers that may release
}

type function struct {
	object           *types.Func
	decl             *ast.FuncDecl
	callees          []*types.Func
	callers          []*function
	reassignedFields []string // the names of the fields that it assigns other memory
	hasHandler       bool     // is or contains a handler, whose request context is released when it returns
	isSetter         bool     // assigns a variable to a field
	mayRelease       bool     // directly or through a callee
	isSelected       bool

	transitiveReassignments map[string]bool // includes callees; computed lazily
}

func newPackageIndex(pass *analysis.Pass) *packageIndex {
	x := &packageIndex{pass: pass, functions: map[*types.Func]*function{}, fields: newFieldTable(pass)}
	for _, file := range pass.Files {
		for _, decl := range file.Decls {
			f := new(function)
			x.scanSyntax(f, decl)
			if decl, ok := decl.(*ast.FuncDecl); ok && decl.Body != nil && decl.Name.Name != "_" {
				f.decl, f.object = decl, pass.TypesInfo.Defs[decl.Name].(*types.Func)
				x.functions[f.object] = f
				x.declared = append(x.declared, f)
			}
		}
	}
	return x
}

func (x *packageIndex) scanSyntax(f *function, root ast.Node) {
	ast.PreorderStack(root, nil, func(n ast.Node, stack []ast.Node) bool {
		switch n := n.(type) {
		case *ast.Ident:
			if fn, ok := x.pass.TypesInfo.Uses[n].(*types.Func); ok {
				f.callees = append(f.callees, fn.Origin())
			}
		case *ast.FuncDecl:
			fn, ok := x.pass.TypesInfo.Defs[n.Name].(*types.Func)
			f.hasHandler = ok && isHandler(fn.Signature())
		case *ast.FuncLit:
			sig, ok := x.pass.TypesInfo.TypeOf(n).(*types.Signature)
			f.hasHandler = f.hasHandler || ok && isHandler(sig)
		default:
			x.fields.recordUsage(f, n, stack)
		}
		return true
	})
}

// selectFunctions selects the functions that may release, by a fixed point over the call graph,
// and the small functions that may propagate an alias.
func (x *packageIndex) selectFunctions(getImportedSummary func(*types.Func) *summary) {
	mayRelease := func(fn *types.Func) bool {
		if f := x.functions[fn]; f != nil {
			return f.mayRelease || applyModels(fn, nil).mayRelease()
		}
		return getImportedSummary(fn).mayRelease()
	}
	var worklist []*function
	for _, f := range x.declared {
		for _, fn := range f.callees {
			if callee := x.functions[fn]; callee != nil {
				callee.callers = append(callee.callers, f)
			}
		}
		if f.hasHandler || slices.ContainsFunc(f.callees, mayRelease) {
			worklist = append(worklist, f)
		}
	}
	for i := 0; i < len(worklist); i++ {
		if f := worklist[i]; !f.mayRelease {
			f.mayRelease = true
			worklist = append(worklist, f.callers...)
		}
	}
	for _, f := range x.declared {
		f.isSelected = f.mayRelease || f.mayAlias()
		if f.isSelected {
			x.selected = append(x.selected, f)
		}
	}
	for _, init := range x.pass.TypesInfo.InitOrder {
		f := new(function)
		x.scanSyntax(f, init.Rhs)
		if f.hasHandler || slices.ContainsFunc(f.callees, mayRelease) {
			x.initializers = append(x.initializers, init)
		}
	}
}

func (f *function) mayAlias() bool {
	if f.decl.Body.End()-f.decl.Body.Pos() > maxHelperSize {
		return false
	}
	sig := f.object.Signature()
	hasAliasingParams := canAlias(sig.Params())
	if f.isSetter && hasAliasingParams {
		return true
	}
	return canAlias(sig.Results()) && (hasAliasingParams || sig.Recv() != nil && canAlias(sig.Recv().Type()))
}

// getReassignedFields returns the names of the fields that a call of fn may reassign. It returns
// nil for a function of another package.
func (x *packageIndex) getReassignedFields(fn *types.Func) map[string]bool {
	f := x.functions[fn]
	if f == nil {
		return nil
	}
	if f.transitiveReassignments == nil {
		f.transitiveReassignments = map[string]bool{}
		for _, name := range f.reassignedFields {
			f.transitiveReassignments[name] = true
		}
		for _, callee := range f.callees {
			for name := range x.getReassignedFields(callee) {
				f.transitiveReassignments[name] = true
			}
		}
	}
	return f.transitiveReassignments
}

// buildSSA builds SSA form for the selected functions only, from a copy of the syntax in which the
// other functions have no body.
func (x *packageIndex) buildSSA(noReturn func(*types.Func) bool) *ssa.Package {
	info := *x.pass.TypesInfo
	info.InitOrder = x.initializers
	info.FileVersions = map[*ast.File]string{}
	var files []*ast.File
	for _, original := range x.pass.Files {
		file := *original
		file.Decls = slices.Clone(file.Decls)
		for i, decl := range file.Decls {
			if decl, ok := decl.(*ast.FuncDecl); ok {
				if f := x.functions[info.Defs[decl.Name].(*types.Func)]; f == nil || !f.isSelected {
					bodyless := *decl
					bodyless.Body = nil
					file.Decls[i] = &bodyless
				}
			}
		}
		info.FileVersions[&file] = x.pass.TypesInfo.FileVersions[original]
		files = append(files, &file)
	}
	program := ssa.NewProgram(x.pass.Fset, ssa.BareInits)
	program.SetNoReturn(noReturn)
	for _, imported := range x.pass.Pkg.Imports() {
		program.CreatePackage(imported, nil, nil, true)
	}
	pkg := program.CreatePackage(x.pass.Pkg, files, &info, false)
	pkg.Build()
	return pkg
}
