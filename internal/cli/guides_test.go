//go:build linux

package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/testserver"
)

// readGuide returns the concatenated code blocks of a page in docs, by language.
func readGuide(t *testing.T, name string) map[string]string {
	guide, err := os.ReadFile("../../docs/" + name)
	requireNoError(t, err)
	blocks := map[string]string{}
	for _, match := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(string(guide), -1) {
		blocks[match[1]] += match[2]
	}
	return blocks
}

// runGuide runs the sh blocks in directory, and checks that the text blocks are their output, but for durations.
func runGuide(t *testing.T, blocks map[string]string, directory string, environment ...string) {
	psql, err := testserver.FindProgram("postgresql", "psql")
	requireNoError(t, err)
	p := newProcess(t, "bash", "-ec", blocks["sh"])
	p.Dir, p.Stdout = directory, &p.stderr
	p.Env = append(append(p.Env, environment...), "PATH="+os.Getenv("PATH")+":"+filepath.Dir(psql))
	p.start().expectExit(0, "")

	duration := regexp.MustCompile(` [\d.]+m?s[:)]`)
	actual := duration.ReplaceAllString(p.stderr.String(), "")
	for line := range strings.Lines(duration.ReplaceAllString(blocks["text"], "")) {
		if !strings.Contains(actual, line) {
			t.Errorf("the output lacks %q:\n%s", line, actual)
		}
	}
}

func TestGuide_GettingStarted(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	sample, err := os.ReadFile("../../examples/sample.db")
	requireNoError(t, err)
	requireNoError(t, os.WriteFile(filepath.Join(directory, "sample.db"), sample, 0o600))
	runGuide(t, readGuide(t, "getting-started.md"), directory)
}

func TestGuide_NightlyFeed(t *testing.T) {
	t.Parallel()
	blocks, directory := readGuide(t, "nightly-feed.md"), t.TempDir()
	requireNoError(t, os.WriteFile(filepath.Join(directory, "feed.yaml"), []byte(blocks["yaml"]), 0o600))
	runGuide(t, blocks, directory, "DATABASE_URL="+newServerMonitor(t, getPostgres(), blocks["sql"]).url)
	if actual := readReport(t, filepath.Join(directory, "report.json")); actual.Status != "succeeded" {
		t.Errorf("the last report is %+v", actual)
	}
}
