package library

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/readall"
)

func listReadallBenchmarks() []measure.Benchmark {
	return []measure.Benchmark{
		{Name: "readall/reused-slice/4KiB", Setup: newReusedSliceSetup(4<<10, 2)},
		{Name: "readall/reused-slice/1MiB", Setup: newReusedSliceSetup(1<<20, 4)},
		{Name: "readall/fresh-process/200MB", Setup: setUpFreshProcess},
		{Name: "readall/unknown-size/8MiB", Setup: newUnknownSizeSetup(8<<20, 1.8)},
		{Name: "readall/remote/32MiB", Setup: setUpRemote},
	}
}

// A readerVariant is one implementation of a read benchmark.
type readerVariant struct {
	name   string
	target float64
	read   func() ([]byte, error)
}

// newReaderCandidates verifies that each variant returns expected, and times it.
func newReaderCandidates(expected []byte, variants []readerVariant) ([]measure.Candidate, error) {
	var candidates []measure.Candidate
	for _, variant := range variants {
		if actual, err := variant.read(); err != nil || !bytes.Equal(actual, expected) {
			return nil, newMismatchError(variant.name, err)
		}
		candidates = append(candidates, measure.NewRepeatedCandidate(variant.name, variant.target, func() error {
			_, err := variant.read()
			return err
		}))
	}
	return candidates, nil
}

func generateRandomData(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return content
}

// writeTempFile writes content to a new temporary directory, which also loads it
// into the page cache.
func writeTempFile(content []byte, cleanup func(func())) (string, error) {
	dir, err := os.MkdirTemp("", "readall")
	if err != nil {
		return "", err
	}
	cleanup(func() { _ = os.RemoveAll(dir) })
	name := filepath.Join(dir, "content")
	return name, os.WriteFile(name, content, 0o600)
}

func newReusedSliceSetup(size int, target float64) setupFunc {
	return func(cleanup func(func())) ([]measure.Candidate, error) {
		content := generateRandomData(size)
		name, err := writeTempFile(content, cleanup)
		if err != nil {
			return nil, err
		}
		var reused []byte
		var buf bytes.Buffer
		return newReaderCandidates(content, []readerVariant{
			{name: "millrace", read: func() (_ []byte, err error) {
				reused, err = readall.AppendFile(reused[:0], name)
				return reused, err
			}},
			{name: "os.ReadFile", target: target, read: func() ([]byte, error) { return os.ReadFile(name) }},
			{name: "reused bytes.Buffer", read: func() ([]byte, error) {
				f, err := os.Open(name)
				if err != nil {
					return nil, err
				}
				defer f.Close()
				buf.Reset()
				_, err = buf.ReadFrom(f)
				return buf.Bytes(), err
			}},
		})
	}
}

func newUnknownSizeSetup(size int, target float64) setupFunc {
	return func(func(func())) ([]measure.Candidate, error) {
		content := generateRandomData(size)
		newSource := func() io.Reader { return struct{ io.Reader }{bytes.NewReader(content)} }
		return newReaderCandidates(content, []readerVariant{
			{name: "millrace", read: func() ([]byte, error) { return readall.Reader(newSource()) }},
			{name: "io.ReadAll", target: target, read: func() ([]byte, error) { return io.ReadAll(newSource()) }},
		})
	}
}

// setUpFreshProcess times each read in a new process, whose heap has no memory
// to recycle. It needs the go command, and a working directory in this module.
func setUpFreshProcess(cleanup func(func())) ([]measure.Candidate, error) {
	content := generateRandomData(200e6)
	expected := crc32.ChecksumIEEE(content)
	name, err := writeTempFile(content, cleanup)
	if err != nil {
		return nil, err
	}
	child := filepath.Join(filepath.Dir(name), "child.exe")
	build := exec.Command("go", "build", "-o", child, "github.com/millrace/millrace/bench/library/readallchild")
	if out, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, out)
	}
	newCandidate := func(variantName string, target float64) measure.Candidate {
		run := func() (measurement measure.Measurement, err error) {
			out, err := exec.Command(child, variantName, name).CombinedOutput()
			if err != nil {
				return measurement, fmt.Errorf("%w: %s", err, out)
			}
			var sum uint32
			_, err = fmt.Sscan(string(out), &measurement.Seconds, &sum)
			if err == nil && sum != expected {
				err = newMismatchError(variantName, nil)
			}
			return measurement, err
		}
		return measure.Candidate{Name: variantName, Target: target, Run: run}
	}
	return []measure.Candidate{newCandidate("millrace", 0), newCandidate("os.ReadFile", 3)}, nil
}
