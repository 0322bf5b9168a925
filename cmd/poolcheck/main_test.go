package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const runMainVariable = "POOLCHECK_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(runMainVariable) != "" {
		main()
	}
	os.Exit(m.Run())
}

// The pool is an interface so that the program imports nothing, and go vet has
// no standard packages to analyze first.
var moduleFiles = map[string]string{
	"go.mod": "module shop\ngo 1.27\n",
	"buffers/buffers.go": `package buffers
type BytePool interface { Get() []byte; Put([]byte) }
var Pool BytePool
func Free(b []byte) { Pool.Put(b) }
`,
	"shop.go": `package shop
import "shop/buffers"
func Receipt() []byte {
	b := buffers.Pool.Get()
	defer buffers.Free(b)
	return b
}
`,
}

// Under go vet each package is analyzed in a separate process, so a wrapper's
// summary must survive serialization as a fact.
func TestCommand_StandaloneAndVet(t *testing.T) {
	directory := t.TempDir()
	for name, text := range moduleFiles {
		name = filepath.Join(directory, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	executable, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	drivers := map[string][]string{"standalone": {executable}, "vet": {"go", "vet", "-vettool=" + executable}}
	for name, tool := range drivers {
		t.Run(name, func(t *testing.T) {
			runDriver := func(pattern string) (string, error) {
				cmd := exec.Command(tool[0], append(tool[1:], pattern)...)
				cmd.Dir, cmd.Env = directory, append(os.Environ(), runMainVariable+"=1")
				out, err := cmd.CombinedOutput()
				return string(out), err
			}
			const expected = "shop.go:6:2: pooled memory is returned, " +
				"but the deferred buffers.Free on line 5 releases it"
			if actual, err := runDriver("./..."); err == nil || !strings.Contains(actual, expected) {
				t.Errorf("actual %q, %v; expected a failure with %q", actual, err, expected)
			}
			if actual, err := runDriver("./buffers"); err != nil || actual != "" {
				t.Errorf("actual %q, %v; expected no diagnostics", actual, err)
			}
		})
	}
}
