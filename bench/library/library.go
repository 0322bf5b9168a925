// Package library benchmarks millrace's library packages against plain standard
// library code, tuned standard library code and third-party packages.
package library

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/bench/measure"
)

// A setupFunc is the type of [measure.Benchmark.Setup].
type setupFunc = func(cleanup func(func())) ([]measure.Candidate, error)

// ListBenchmarks returns every library benchmark. Those under "sizes/" have no
// targets, and use input sizes that the code was not tuned for.
func ListBenchmarks() []measure.Benchmark {
	return slices.Concat(
		listPoolBenchmarks(),
		listCompressBenchmarks(),
		listJSONBenchmarks(),
		listWireBenchmarks(),
		listReadallBenchmarks(),
		listStructsBenchmarks(),
		listSizeBenchmarks(),
	)
}

func listSizeBenchmarks() (benchmarks []measure.Benchmark) {
	add := func(name string, newSetup func(size int, target float64) setupFunc, sizes ...int) {
		for _, size := range sizes {
			path := fmt.Sprintf("sizes/%s/%d", name, size)
			benchmarks = append(benchmarks, measure.Benchmark{Name: path, Setup: newSetup(size, 0)})
		}
	}
	newPoolSetup := func(size int, target float64) setupFunc { return newWriteSetup(size, target, newSerialLoop) }
	newDecodeSetup := func(size int, target float64) setupFunc {
		return newJSONDecodeSetup(newBatchGenerator(size), target)
	}
	newEncodeSetup := func(size int, target float64) setupFunc {
		return newJSONEncodeSetup(newBatchGenerator(size), target)
	}
	add("pool", newPoolSetup, 3000, 20_000, 300_000, 30_000_000)
	add("gzip", newGzipSetup, 700, 20_000, 1_500_000, 64_000_000)
	add("json-decode", newDecodeSetup, 1000, 2_000_000)
	add("json-encode", newEncodeSetup, 1000, 2_000_000)
	add("wire-encode", newTickEncodeSetup, 3, 30, 1_000_000)
	add("wire-decode", newTickDecodeSetup, 3, 30, 1_000_000)
	add("reused-slice", newReusedSliceSetup, 100, 60_000, 20_000_000)
	add("unknown-size", newUnknownSizeSetup, 100, 60_000, 100_000_000)
	return benchmarks
}

// withOutputSize adds the size of a candidate's output to its measurements.
func withOutputSize(candidate measure.Candidate, size int) measure.Candidate {
	run := candidate.Run
	candidate.Run = func() (measure.Measurement, error) {
		measurement, err := run()
		measurement.Size = int64(size)
		return measurement, err
	}
	return candidate
}

// newMismatchError reports a candidate that failed verification. cause may be nil.
func newMismatchError(name string, cause error) error {
	return errors.Join(fmt.Errorf("%s: the result differs from the expected one", name), cause)
}
