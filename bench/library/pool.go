package library

import (
	"bufio"
	"bytes"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"

	libp2p "github.com/libp2p/go-buffer-pool"
	"github.com/valyala/bytebufferpool"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/pool"
)

func listPoolBenchmarks() []measure.Benchmark {
	return []measure.Benchmark{
		{Name: "pool/write/128B", Setup: newWriteSetup(128, 0.95, newSerialLoop)},
		{Name: "pool/write/128B-parallel", Setup: newWriteSetup(128, 0.95, newParallelLoop)},
		{Name: "pool/write/1MiB-after-small", Setup: setUpLargeWrite},
		{Name: "pool/retained-heap", Setup: setUpRetainedHeap},
		{Name: "pool/bufio-writer", Setup: setUpScopedWriter},
		{Name: "pool/repeat-string-parallel", Setup: setUpRepeatString},
	}
}

// A bufferVariant's write acquires a buffer, writes p to it, passes the contents to
// use, and releases the buffer.
type bufferVariant struct {
	name  string
	write func(p []byte, use func([]byte))
}

// A runFunc is the type of [measure.Candidate.Run].
type runFunc = func() (measure.Measurement, error)

const (
	rawPool     = "sync.Pool"
	valyalaPool = "bytebufferpool"
	newBuffer   = "new bytes.Buffer"
)

func newRawPool() *sync.Pool { return &sync.Pool{New: func() any { return new(bytes.Buffer) }} }

func listBufferVariants() []bufferVariant {
	raw, valyala := newRawPool(), new(bytebufferpool.Pool)
	return []bufferVariant{
		{name: "millrace", write: func(p []byte, use func([]byte)) {
			b := pool.Get(0)
			_, _ = b.Write(p)
			use(b.Bytes())
			b.Release()
		}},
		{name: rawPool, write: func(p []byte, use func([]byte)) {
			b := raw.Get().(*bytes.Buffer)
			b.Write(p)
			use(b.Bytes())
			b.Reset()
			raw.Put(b)
		}},
		{name: valyalaPool, write: func(p []byte, use func([]byte)) {
			b := valyala.Get()
			_, _ = b.Write(p)
			use(b.B)
			valyala.Put(b)
		}},
		{name: "libp2p", write: func(p []byte, use func([]byte)) {
			b := libp2p.Get(len(p))
			copy(b, p)
			use(b)
			libp2p.Put(b)
		}},
		{name: newBuffer, write: func(p []byte, use func([]byte)) {
			var b bytes.Buffer
			b.Write(p)
			use(b.Bytes())
		}},
	}
}

// newBufferCandidates verifies that each variant stores p, and wraps it with run.
func newBufferCandidates(
	p []byte, targets map[string]float64, run func(bufferVariant) runFunc,
) ([]measure.Candidate, error) {
	var candidates []measure.Candidate
	for _, variant := range listBufferVariants() {
		var isEqual bool
		variant.write(p, func(actual []byte) { isEqual = bytes.Equal(actual, p) })
		if !isEqual {
			return nil, newMismatchError(variant.name, nil)
		}
		candidate := measure.Candidate{Name: variant.name, Target: targets[variant.name], Run: run(variant)}
		candidates = append(candidates, candidate)
	}
	return candidates, nil
}

func discardBytes([]byte) {}

func newSerialLoop(job func(n int)) runFunc { return measure.NewTimedLoop(job) }

func newParallelLoop(job func(n int)) runFunc {
	return measure.NewTimedLoop(func(n int) {
		var wg sync.WaitGroup
		cores := runtime.GOMAXPROCS(0)
		for core := range cores {
			wg.Go(func() { job((n + core) / cores) })
		}
		wg.Wait()
	})
}

func (variant bufferVariant) newWriteLoop(p []byte) func(n int) {
	return func(n int) {
		for range n {
			variant.write(p, discardBytes)
		}
	}
}

func newWriteSetup(size int, target float64, loop func(func(int)) runFunc) setupFunc {
	return func(func(func())) ([]measure.Candidate, error) {
		p := generateOrdersJSON(size)
		return newBufferCandidates(p, map[string]float64{rawPool: target}, func(variant bufferVariant) runFunc {
			return loop(variant.newWriteLoop(p))
		})
	}
}

func setUpLargeWrite(func(func())) ([]measure.Candidate, error) {
	p := generateOrdersJSON(1 << 20)
	targets := map[string]float64{rawPool: 1 / 1.5, valyalaPool: 30}
	return newBufferCandidates(p, targets, func(variant bufferVariant) runFunc {
		loop := measure.NewTimedLoop(variant.newWriteLoop(p))
		return func() (measure.Measurement, error) {
			variant.newWriteLoop(p[:128])(100_000)
			return loop()
		}
	})
}

// setUpRetainedHeap has 64 goroutines write 1 KiB, or 8 MiB in one of 2,000 writes.
// Each yields while it holds its buffer, as a handler does when it writes to a
// socket. The measurement is the heap that survives a final garbage collection.
func setUpRetainedHeap(func(func())) ([]measure.Candidate, error) {
	p := generateOrdersJSON(8 << 20)
	measureLiveHeap := func(collections int) int64 {
		for range collections {
			runtime.GC()
		}
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	return newBufferCandidates(p[:1<<10], map[string]float64{rawPool: 10}, func(variant bufferVariant) runFunc {
		return func() (measure.Measurement, error) {
			before := measureLiveHeap(2) // the second collection empties every sync.Pool
			var wg sync.WaitGroup
			for g := range 64 {
				wg.Go(func() {
					random := rand.New(rand.NewPCG(uint64(g), 0))
					for range 4000 {
						size := 1 << 10
						if random.IntN(2000) == 0 {
							size = len(p)
						}
						variant.write(p[:size], func([]byte) { runtime.Gosched() })
					}
				})
			}
			wg.Wait()
			return measure.Measurement{Memory: max(measureLiveHeap(1)-before, 1<<10)}, nil
		}
	})
}

func setUpScopedWriter(func(func())) ([]measure.Candidate, error) {
	line := generateOrdersJSON(64)
	write := func(w *bufio.Writer) error {
		_, err := w.Write(line)
		return err
	}
	writeAndFlush := func(w *bufio.Writer) error {
		if _, err := w.Write(line); err != nil {
			return err
		}
		return w.Flush()
	}
	raw := sync.Pool{New: func() any { return bufio.NewWriter(nil) }}
	return []measure.Candidate{
		measure.NewRepeatedCandidate("millrace", 0, func() error { return pool.WithWriter(io.Discard, write) }),
		measure.NewRepeatedCandidate(rawPool, 1/1.5, func() error {
			w := raw.Get().(*bufio.Writer)
			w.Reset(io.Discard)
			err := writeAndFlush(w)
			w.Reset(nil)
			raw.Put(w)
			return err
		}),
		measure.NewRepeatedCandidate("bufio.NewWriter", 0, func() error {
			return writeAndFlush(bufio.NewWriter(io.Discard))
		}),
	}, nil
}

// setUpRepeatString writes a word 64 times into a buffer, and returns a string.
func setUpRepeatString(func(func())) ([]measure.Candidate, error) {
	const repeatCount = 64
	word := string(generateOrdersJSON(12))
	fill := func(b *bytes.Buffer) string {
		b.Reset()
		for range repeatCount {
			b.WriteString(word)
		}
		return b.String()
	}
	raw := newRawPool()
	var mu sync.Mutex
	var shared bytes.Buffer
	var candidates []measure.Candidate
	for _, variant := range []struct {
		name   string
		target float64
		build  func() string
	}{
		{name: "millrace", build: func() string {
			b := pool.Get(0)
			defer b.Release()
			for range repeatCount {
				_, _ = b.WriteString(word)
			}
			return b.String()
		}},
		{name: rawPool, target: 0.95, build: func() string {
			b := raw.Get().(*bytes.Buffer)
			defer raw.Put(b)
			return fill(b)
		}},
		{name: newBuffer, target: 1, build: func() string { return fill(new(bytes.Buffer)) }},
		{name: "one buffer and a mutex", target: 1, build: func() string {
			mu.Lock()
			defer mu.Unlock()
			return fill(&shared)
		}},
	} {
		if variant.build() != strings.Repeat(word, repeatCount) {
			return nil, newMismatchError(variant.name, nil)
		}
		run := newParallelLoop(func(n int) {
			for range n {
				variant.build()
			}
		})
		candidates = append(candidates, measure.Candidate{Name: variant.name, Target: variant.target, Run: run})
	}
	return candidates, nil
}
