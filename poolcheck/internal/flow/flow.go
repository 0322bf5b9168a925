// Package flow is a path-sensitive, interprocedural use-after-release analysis.
//
// It executes the SSA form of each function symbolically, along a bounded number of paths. A node
// is a symbolic value, and must-aliases share a node. A state is the abstract state of one path,
// including its set of released nodes. The effects of a function on its parameters and results
// form a summary, which is applied at call sites and exported as an analysis fact.
//
// The analysis under-approximates: at a bound it prunes paths or discards aliases, which causes
// false negatives instead of false positives.
package flow

import (
	"go/token"
	"go/types"
	"reflect"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/passes/ctrlflow"
	"golang.org/x/tools/go/ssa"
)

// Analyzer computes a []Finding as its result. It reports no diagnostics.
var Analyzer = &analysis.Analyzer{
	Name:       "poolflow",
	Doc:        "compute release and alias summaries and find uses after release",
	Requires:   []*analysis.Analyzer{ctrlflow.Analyzer},
	FactTypes:  []analysis.Fact{new(summary), new(fieldUsage)},
	ResultType: reflect.TypeFor[[]Finding](),
	Run:        analyzePackage,
}

// Misuse is the kind of invalid operation on released memory.
type Misuse int

// The kinds of misuse. With Stored, Sent and PassedToGoroutine the escape may precede the release.
const (
	Used Misuse = iota
	Returned
	Stored
	Sent
	PassedToGoroutine
	ReleasedTwice
	RetainedByClose // a Close method released a field and did not clear it
)

// A Site is a program point. The position of a call is its opening parenthesis.
type Site struct {
	Pos      token.Pos
	Deferred bool // executed by a deferred call
}

// A Finding is one misuse of released memory.
type Finding struct {
	Misuse               Misuse
	Use                  Site
	Release              Site
	Scoped               bool   // the release is implicit, when a callback that borrows the memory returns
	EscapesBeforeRelease bool   // the memory is still valid at Use, so a copy there fixes the misuse
	ByServer             bool   // the memory is a request context, and Release is the handler's parameter
	FieldName            string // set if Misuse is RetainedByClose
	ResultIndex          int    // set if Misuse is Returned
}

// A checker holds the analysis state of one package.
type checker struct {
	pass         *analysis.Pass
	index        *packageIndex
	program      *ssa.Program
	summaries    map[*types.Func]*summary
	controlFlows map[*ssa.Function]*controlFlow
	inlined      map[*ssa.Function]bool
	findings     []Finding
}

func analyzePackage(pass *analysis.Pass) (any, error) {
	c := &checker{
		pass:         pass,
		summaries:    map[*types.Func]*summary{},
		controlFlows: map[*ssa.Function]*controlFlow{},
		inlined:      map[*ssa.Function]bool{},
	}
	c.index = newPackageIndex(pass)
	c.index.selectFunctions(c.getImportedSummary)
	c.index.fields.exportFacts()
	if len(c.index.selected) == 0 && len(c.index.initializers) == 0 {
		return c.findings, nil
	}
	pkg := c.index.buildSSA(pass.ResultOf[ctrlflow.Analyzer].(*ctrlflow.CFGs).NoReturn)
	c.program = pkg.Prog
	for _, f := range c.index.selected {
		if !f.mayRelease && !f.object.Exported() {
			continue // summarized on demand, at the first call site
		}
		effects := c.getSummary(f.object)
		if effects != nil && f.object.Exported() {
			pass.ExportObjectFact(f.object, effects)
		}
		if f.mayRelease {
			c.checkLiterals(c.program.FuncValue(f.object))
		}
	}
	c.checkLiterals(pkg.Func("init"))
	return c.findings, nil
}

// checkLiterals analyzes the function literals in fn that were not inlined into fn.
func (c *checker) checkLiterals(fn *ssa.Function) {
	for _, literal := range fn.AnonFuncs {
		if !c.inlined[literal] {
			c.analyzeFunction(literal)
		}
		c.checkLiterals(literal)
	}
}

// getSummary returns the memoized summary of fn, or nil if fn has no known effects.
func (c *checker) getSummary(fn *types.Func) *summary {
	f := c.index.functions[fn]
	if f == nil {
		return c.getImportedSummary(fn)
	}
	effects, ok := c.summaries[fn]
	if !ok && f.isSelected {
		c.summaries[fn] = nil // a recursive call is treated as having no effects
		effects = c.analyzeFunction(c.program.FuncValue(fn))
		c.summaries[fn] = effects
	}
	return applyModels(fn, effects)
}

func (c *checker) getImportedSummary(fn *types.Func) *summary {
	effects, ok := c.summaries[fn]
	if !ok {
		if fact := new(summary); c.pass.ImportObjectFact(fn, fact) {
			effects = fact
		}
		effects = applyModels(fn, effects)
		c.summaries[fn] = effects
	}
	return effects
}
