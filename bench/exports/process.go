package exports

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/internal/testserver"
)

// A process is an external command that writes one file or directory.
type process struct {
	name       string
	target     float64
	args       []string
	outputPath string
	// repeatCount is the number of runs averaged per round, for jobs that take milliseconds.
	repeatCount int
	// prepare, if set, runs untimed before each run, instead of the removal of the output.
	prepare func() error
}

// A fileComparer returns an error if the files at the two paths have different data.
type fileComparer func(actual, expected string) error

// buildPipeline returns a command that pipes the output of args through filters to outputPath.
func buildPipeline(outputPath, filters string, args ...string) []string {
	return append([]string{"bash", "-o", "pipefail", "-c", `"$@" ` + filters + ` > "$0"`, outputPath}, args...)
}

func (p process) newCandidate() measure.Candidate {
	return measure.Candidate{Name: p.name, Target: p.target, Run: func() (measurement measure.Measurement, err error) {
		args := p.args
		if p.repeatCount == 0 {
			// A direct child would inherit the peak RSS of this process.
			args = append([]string{"/usr/bin/time", "-f", "%M", "-o", p.outputPath + ".peak"}, args...)
		}
		runCount := max(1, p.repeatCount)
		for range runCount {
			if p.prepare == nil {
				_ = os.RemoveAll(p.outputPath)
			} else if err := p.prepare(); err != nil {
				return measurement, err
			}
			start := time.Now()
			if _, err := testserver.RunCommand(exec.Command(args[0], args[1:]...)); err != nil {
				return measurement, err
			}
			measurement.Seconds += time.Since(start).Seconds() / float64(runCount)
		}
		if peak, err := os.ReadFile(p.outputPath + ".peak"); err == nil && p.repeatCount == 0 {
			kib, _ := strconv.ParseInt(string(bytes.TrimSpace(peak)), 10, 64)
			measurement.Memory = kib << 10
		}
		measurement.Size, err = getTotalSize(p.outputPath)
		return measurement, err
	}}
}

// verifyCandidates runs both processes once, and returns them as candidates if their outputs
// match.
func verifyCandidates(
	cleanup func(func()), compare fileComparer, millrace, baseline process,
) ([]measure.Candidate, error) {
	candidates := []measure.Candidate{millrace.newCandidate(), baseline.newCandidate()}
	cleanup(func() { _, _ = os.RemoveAll(millrace.outputPath), os.RemoveAll(baseline.outputPath) })
	for _, candidate := range candidates {
		if _, err := candidate.Run(); err != nil {
			return nil, err
		}
	}
	if err := compare(millrace.outputPath, baseline.outputPath); err != nil {
		return nil, fmt.Errorf("the outputs differ: %w", err)
	}
	return candidates, nil
}

// newByteComparer returns a function that compares two files after a filter such as "gzip -dc".
func newByteComparer(filter string) fileComparer {
	return func(actual, expected string) error {
		script := strings.ReplaceAll(`cmp <(F "$0") <(F "$1") >&2 && F "$0" > /dev/null`, "F", filter)
		_, err := testserver.RunCommand(exec.Command("bash", "-c", script, actual, expected))
		return err
	}
}

// getTotalSize returns the size of a file, or of all files in a directory.
func getTotalSize(path string) (size int64, err error) {
	err = filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return err
	})
	return size, err
}

// newCandidates returns the candidates of processes, and registers the removal of their outputs.
func newCandidates(cleanup func(func()), processes ...process) (candidates []measure.Candidate) {
	for _, p := range processes {
		cleanup(func() { _ = os.RemoveAll(p.outputPath) })
		candidates = append(candidates, p.newCandidate())
	}
	return candidates
}

// keepOutput is the prepare function of a process that reuses its previous output.
func keepOutput() error { return nil }
