package flow

import (
	"go/types"
	"slices"
	"strings"
)

const modulePrefix = "github.com/millrace/millrace/"

// applyModels returns the effective summary of fn. In order of precedence, that is an explicit
// model, an inferred summary that releases, a model from a naming convention, or any other
// inferred summary.
func applyModels(fn *types.Func, inferred *summary) *summary {
	if effects := findModel(fn); effects != nil {
		return effects
	}
	if inferred.mayRelease() {
		return inferred
	}
	if effects := findConventionModel(fn); effects != nil {
		return effects
	}
	return inferred
}

// getQualifiedName returns a name such as "sync.Pool.Put".
func getQualifiedName(fn *types.Func) string {
	if fn.Pkg() == nil {
		return fn.Name()
	}
	if receiver := fn.Signature().Recv(); receiver != nil {
		return getTypeName(receiver.Type()) + "." + fn.Name()
	}
	return fn.Pkg().Path() + "." + fn.Name()
}

// findModel returns the predefined summary of a function whose contract cannot be inferred from
// its body, or nil. Package pool needs models because its checked mode, selected by build tags,
// never reuses memory.
func findModel(fn *types.Func) *summary {
	name := getQualifiedName(fn)
	switch name {
	case modulePrefix + "compress.Decompress", modulePrefix + "wire.Builder.Nested":
		return newResultAlias(accessPath{})
	case "sync.Pool.Put", modulePrefix + "pool.Pool.Put", "github.com/valyala/bytebufferpool.Pool.Put":
		return newReleaseModel(1)
	case modulePrefix + "pool.Buffer.Release", "github.com/valyala/bytebufferpool.Put":
		return newReleaseModel(0)
	case modulePrefix + "pool.Buffer.Bytes", modulePrefix + "pool.Buffer.AvailableBuffer",
		"bufio.Reader.Peek", "bufio.Reader.ReadSlice", "bufio.Reader.ReadLine", "bufio.Writer.AvailableBuffer":
		return newInteriorAlias()
	case modulePrefix + "pool.Build":
		return newBorrowModel(0)
	case modulePrefix + "pool.WithWriter", modulePrefix + "pool.WithReader":
		return newBorrowModel(1)
	case "sync.Map.Store", "sync.Map.LoadOrStore":
		return newRetainModel(accessPath{}, 2, false)
	case "sync/atomic.Value.Store":
		return newRetainModel(accessPath{}, 1, false)
	case "bytes.Split", "bytes.SplitN", "bytes.SplitAfter", "bytes.SplitAfterN", "bytes.Fields", "bytes.FieldsFunc",
		"bytes.Lines", "bytes.SplitSeq", "bytes.SplitAfterSeq", "bytes.FieldsSeq", "bytes.FieldsFuncSeq",
		"strings.Lines", "strings.SplitSeq", "strings.SplitAfterSeq", "strings.FieldsSeq", "strings.FieldsFuncSeq",
		"io.MultiReader", "io.MultiWriter":
		return newRetainModel(accessPath{IsResult: true}, 0, false)
	case "slices.Collect":
		// The elements alias the memory that the iterator retains.
		return &summary{Aliases: []aliasEffect{{
			From: accessPath{Steps: []accessStep{{Kind: stepOpaque}, {Kind: stepDeref}}},
			To:   accessPath{IsResult: true, Steps: []accessStep{{Kind: stepOpaque}}},
		}}}
	case "net/http.NewRequest", "net/http/httptest.NewRequest":
		return newRetainModel(accessPath{IsResult: true}, 2, false)
	case "net/http.NewRequestWithContext", "net/http/httptest.NewRequestWithContext":
		return newRetainModel(accessPath{IsResult: true}, 3, false)
	case "strings.Builder.String":
		return new(summary) // a strings.Builder never overwrites its bytes
	}
	return findFrameworkModel(fn, name)
}

// newInteriorAlias models a method that returns memory inside its receiver.
func newInteriorAlias() *summary {
	return newResultAlias(accessPath{Steps: []accessStep{{Kind: stepElement}}})
}

func newResultAlias(from accessPath) *summary {
	return &summary{Aliases: []aliasEffect{{From: from, To: accessPath{IsResult: true}}}}
}

func newRetainModel(container accessPath, param int, isTransient bool) *summary {
	return &summary{Aliases: []aliasEffect{{
		From:        accessPath{Index: param},
		To:          container.appendStep(accessStep{Kind: stepOpaque}),
		IsTransient: isTransient,
	}}}
}

func newReleaseModel(param int) *summary {
	return &summary{Releases: []releaseEffect{{Object: accessPath{Index: param}}}}
}

func newBorrowModel(callback int) *summary {
	return &summary{Borrow: &borrowEffect{Callback: callback, Args: []int{0}}}
}

// findConventionModel derives a summary from the name and signature of fn, or returns nil. It
// covers interface methods, which have no body, and functions too complex for inference.
func findConventionModel(fn *types.Func) *summary {
	sig, name := fn.Signature(), fn.Name()
	if sig.Params().Len() == 0 {
		return nil
	}
	first, firstIndex := sig.Params().At(0).Type(), 0
	if sig.Recv() != nil {
		firstIndex = 1
	}
	var result types.Type
	if sig.Results().Len() > 0 {
		result = sig.Results().At(0).Type()
	}
	takesStream := types.IsInterface(first) && isStream(first)
	switch {
	case name == "Put" && isPoolInterface(sig):
		return &summary{Releases: []releaseEffect{{Object: accessPath{Index: 1}}}}
	case isAppendFunction(fn) && isBytes(first) && isBytes(result):
		return newResultAlias(accessPath{Index: firstIndex})
	case name == "Reset" && firstIndex == 1 && takesStream:
		return newRetainModel(accessPath{}, 1, true)
	case result != nil && firstIndex == 0 && isWrapperConstructor(name) && takesStream:
		return newRetainModel(accessPath{IsResult: true}, 0, false)
	}
	return nil
}

// isAppendFunction reports whether the name of fn implies that it appends to its first parameter.
// A concrete method with one parameter is excluded, because it may append to its receiver.
func isAppendFunction(fn *types.Func) bool {
	if !strings.HasPrefix(fn.Name(), "Append") && fn.Name() != "Sum" {
		return false
	}
	sig := fn.Signature()
	return sig.Recv() == nil || types.IsInterface(sig.Recv().Type()) || sig.Params().Len() > 1
}

func isWrapperConstructor(name string) bool {
	prefixes := []string{"NewReader", "NewWriter", "NewEncoder", "NewDecoder", "NewScanner"}
	return slices.ContainsFunc(prefixes, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
}

// isPoolInterface reports whether put is a method of an interface that has only a Get and a Put of
// the same type, such as httputil.BufferPool.
func isPoolInterface(put *types.Signature) bool {
	if put.Recv() == nil || put.Params().Len() != 1 || put.Results().Len() != 0 {
		return false
	}
	pool, ok := put.Recv().Type().Underlying().(*types.Interface)
	if !ok || pool.NumMethods() != 2 || !strings.Contains(strings.ToLower(put.Recv().Type().String()), "pool") {
		return false
	}
	get := findMethod(pool, "Get")
	if get == nil || get.Signature().Results().Len() != 1 {
		return false
	}
	return types.Identical(get.Signature().Results().At(0).Type(), put.Params().At(0).Type())
}

func isErrorConstructor(fn *types.Func) bool {
	return fn.Pkg() != nil && (fn.Pkg().Path() == "errors" && fn.Name() == "New" || fn.Name() == "Errorf")
}

// isNonSynchronizing reports whether fn is known not to wait for another goroutine.
func isNonSynchronizing(fn *types.Func) bool {
	packages := []string{"bytes", "errors", "fmt", "log", "strconv", "strings"}
	if fn == nil || fn.Pkg() == nil {
		return false
	}
	return slices.Contains(packages, fn.Pkg().Path()) || isNonBlockingContextMethod(fn)
}

// isGoroutineLauncher reports whether fn is a method that runs its argument in a new goroutine.
func isGoroutineLauncher(fn *types.Func) bool {
	if fn == nil || fn.Name() != "Go" {
		return false
	}
	name := getQualifiedName(fn)
	return name == "sync.WaitGroup.Go" || name == "golang.org/x/sync/errgroup.Group.Go"
}

// accessesWrappedMemory reports whether the name of fn, a method of t, implies that it reads or
// writes the memory that its receiver wraps.
func accessesWrappedMemory(fn *types.Func, t types.Type) bool {
	if fn.Pkg() != nil && fn.Pkg().Path() == modulePrefix+"wire" {
		return !slices.Contains([]string{"Finish", "Fail", "More", "Count"}, fn.Name())
	}
	if fn.Name() == "Close" {
		return findMethod(t, "Write") != nil && findMethod(t, "Read") == nil
	}
	prefixes := []string{
		"Read", "Write", "Flush", "Encode", "Decode", "Scan", "Peek", "Next", "Token", "Bytes", "String",
	}
	for _, prefix := range prefixes {
		if strings.HasPrefix(fn.Name(), prefix) {
			return true
		}
	}
	return false
}
