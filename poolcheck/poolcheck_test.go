package poolcheck_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/millrace/millrace/poolcheck"
)

func TestAnalyzer_Diagnostics(t *testing.T) {
	t.Parallel()
	directory := analysistest.TestData()
	results := analysistest.RunWithSuggestedFixes(t, directory, poolcheck.Analyzer, "fixes")
	packages := []string{"patterns", "wrappers", "losterror", "httpbody", "frameworks"}
	results = append(results, analysistest.Run(t, directory, poolcheck.Analyzer, packages...)...)
	for _, result := range results {
		for _, d := range result.Action.Diagnostics {
			if len(d.Related) != 1 || !d.Related[0].Pos.IsValid() || strings.Contains(d.Message, "a call on line") {
				position := result.Action.Package.Fset.Position(d.Pos)
				t.Errorf("%s: diagnostic %q does not identify its related position", position, d.Message)
			}
		}
	}
}

func TestAnalyzer_MillracePackages(t *testing.T) {
	module, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	analysistest.Run(t, module, poolcheck.Analyzer,
		"./poolcheck/testdata/millrace/buffers", "./poolcheck/testdata/millrace/aliases")

	// The checked mode of package pool is another implementation of the same API.
	t.Setenv("GOFLAGS", "-tags=poolcheck")
	analysistest.Run(t, module, poolcheck.Analyzer, "./poolcheck/testdata/millrace/buffers")
}

// Each function has 2^1000 paths, and the use after release is at the end of all of them.
func TestAnalyzer_PathExplosion(t *testing.T) {
	t.Parallel()
	const functionTemplate = `
func f%d(c []bool, other []byte) []byte {
	p := pool.Get().(*[]byte)
	b, n := *p, 0
	%s
	%s
	pool.Put(p)
	_, _ = n, other
	return b // want "returned after"
}
`
	source := "package paths\nimport \"sync\"\nvar pool sync.Pool\n"
	for i, pattern := range [][2]string{
		{"", "if c[n] { n++ }\n"},
		{"", "if c[n] { b = append(b, 1) } else { other = make([]byte, n) }\n"},
		{"", "for range c { if n++; c[n] { break } }\n"},
		{"", "if n++; c[n] { pool.Put(pool.Get()) }\n"},
		{"defer func() { n++ }()", "if n++; c[n] { return nil }\n"},
	} {
		source += fmt.Sprintf(functionTemplate, i, pattern[0], strings.Repeat(pattern[1], 1000))
	}
	directory, cleanup, err := analysistest.WriteFiles(map[string]string{"paths/paths.go": source})
	if err != nil {
		t.Fatal(err)
	}
	defer cleanup()
	analysistest.Run(t, directory, poolcheck.Analyzer, "paths")
}
