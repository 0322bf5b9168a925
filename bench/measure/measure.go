// Package measure runs comparative benchmarks. It interleaves the candidates in every round, so
// that drift in machine speed affects all of them equally.
package measure

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"
)

// A Benchmark compares several implementations of one workload.
type Benchmark struct {
	// Name is a path such as "compress/gzip/4KiB", which the -run flag matches.
	Name string
	// Setup prepares the workload and verifies that the candidates produce equal results. The first
	// candidate is millrace. Functions passed to cleanup run after the benchmark.
	Setup func(cleanup func(func())) ([]Candidate, error)
}

// A Candidate is one implementation of the workload.
type Candidate struct {
	Name string
	// Target is the minimum expected ratio of this candidate's cost to millrace's. Zero means that the
	// ratio is only reported.
	Target float64
	// Run measures the workload once. A short workload may be repeated and averaged.
	Run func() (Measurement, error)
}

// A Measurement is the cost of one execution. Ratios compare Seconds, or Memory if Seconds is
// zero.
type Measurement struct {
	Seconds float64 `json:"seconds,omitempty"`
	Allocs  float64 `json:"allocs,omitempty"` // heap allocations
	Memory  int64   `json:"memory,omitempty"` // peak or retained bytes
	Size    int64   `json:"size,omitempty"`   // bytes of output
}

func (m Measurement) getCost() float64 {
	if m.Seconds > 0 {
		return m.Seconds
	}
	return float64(m.Memory)
}

// A Score is the median measurement of one candidate.
type Score struct {
	Name string `json:"name"`
	Measurement
	Ratio  float64 `json:"ratio"` // this cost divided by millrace's
	Target float64 `json:"target,omitempty"`
}

// A Result has the scores of one benchmark, with millrace's first.
type Result struct {
	Name   string  `json:"name"`
	Scores []Score `json:"scores"`
}

// Run executes one warm-up round and then the given number of measured rounds.
func (benchmark Benchmark) Run(rounds int) (Result, error) {
	var cleanups []func()
	defer func() {
		for _, f := range slices.Backward(cleanups) {
			f()
		}
	}()
	candidates, err := benchmark.Setup(func(f func()) { cleanups = append(cleanups, f) })
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", benchmark.Name, err)
	}
	measurements := make([][]Measurement, len(candidates))
	for range rounds + 1 {
		for i, candidate := range candidates {
			measurement, err := candidate.Run()
			if err != nil {
				return Result{}, fmt.Errorf("%s: %s: %w", benchmark.Name, candidate.Name, err)
			}
			measurements[i] = append(measurements[i], measurement)
		}
	}
	result := Result{Name: benchmark.Name}
	reference := findMedian(measurements[0][1:])
	for i, candidate := range candidates {
		measurement := findMedian(measurements[i][1:])
		result.Scores = append(result.Scores, Score{
			Name:        candidate.Name,
			Measurement: measurement,
			Ratio:       measurement.getCost() / reference.getCost(),
			Target:      candidate.Target,
		})
	}
	return result, nil
}

func findMedian(measurements []Measurement) Measurement {
	slices.SortFunc(measurements, func(a, b Measurement) int { return cmp.Compare(a.getCost(), b.getCost()) })
	return measurements[len(measurements)/2]
}

// NewTimedLoop returns a Candidate's Run function for a job that executes n iterations. It
// increases n until a call takes at least 50 ms.
func NewTimedLoop(job func(n int)) func() (Measurement, error) {
	const minDuration = 50 * time.Millisecond
	n := 1
	return func() (Measurement, error) {
		for {
			var before, after runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&before)
			start := time.Now()
			job(n)
			elapsed := time.Since(start)
			runtime.ReadMemStats(&after)
			if elapsed >= minDuration {
				return Measurement{
					Seconds: elapsed.Seconds() / float64(n),
					Allocs:  float64(after.Mallocs-before.Mallocs) / float64(n),
				}, nil
			}
			n += int(float64(n)*min(100, 1.2*minDuration.Seconds()/elapsed.Seconds()-1)) + 1
		}
	}
}

// NewRepeatedCandidate returns a candidate that calls job in a timed loop. The candidate fails if
// any call fails.
func NewRepeatedCandidate(name string, target float64, job func() error) Candidate {
	var lastError error
	loop := NewTimedLoop(func(n int) {
		for range n {
			if err := job(); err != nil {
				lastError = err
			}
		}
	})
	return Candidate{Name: name, Target: target, Run: func() (Measurement, error) {
		measurement, err := loop()
		return measurement, errors.Join(err, lastError)
	}}
}
