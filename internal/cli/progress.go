package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/millrace/millrace/export"
)

const (
	eraseToEnd = "\x1b[K"
	eraseLine  = "\r" + eraseToEnd
	// With wrapping disabled, a name in wide characters cannot push the bar to a new line.
	disableWrap, enableWrap = "\x1b[?7l", "\x1b[?7h"

	barInterval         = 100 * time.Millisecond
	progressLogInterval = 5 * time.Second
)

// A progressTracker has the two implementations of export.Job.Progress. Its times count from the command's start.
type progressTracker struct {
	console                    *console
	tableStartTime, outputTime time.Duration
}

// update returns the time spent on the table, and whether interval has passed since the last output.
func (t *progressTracker) update(p export.Progress, interval time.Duration) (elapsed time.Duration, isDue bool) {
	now := time.Since(t.console.startTime)
	elapsed, isDue = now-t.tableStartTime, now-t.outputTime >= interval
	if p.Fraction == 1 {
		t.tableStartTime = now
	}
	if isDue {
		t.outputTime = now
	}
	return elapsed, isDue
}

func (t *progressTracker) drawBar(p export.Progress) {
	elapsed, isDue := t.update(p, barInterval)
	if !isDue {
		return
	}
	width, _, _ := term.GetSize(int(os.Stderr.Fd()))
	line := formatProgressLine(p, elapsed, cmp.Or(width, 80))
	t.console.writeMu.Lock()
	defer t.console.writeMu.Unlock()
	t.console.isBarDrawn = true
	_, _ = os.Stderr.WriteString("\r" + disableWrap + line + enableWrap + eraseToEnd)
}

func (t *progressTracker) logProgress(p export.Progress) {
	if _, isDue := t.update(p, progressLogInterval); !isDue {
		return
	}
	logger := t.console.logger.With("table", p.Table.String(), "rows", p.Rows, "bytes", p.Bytes)
	if p.Fraction >= 0 {
		logger = logger.With("percent", int(p.Fraction*100))
	}
	logger.Info("progress")
}

// formatProgressLine formats one table's progress in fewer columns than width.
func formatProgressLine(p export.Progress, elapsed time.Duration, width int) string {
	name := []rune(replaceControlCharacters(cmp.Or(p.Table.Name, "query")))
	if len(name) > 16 {
		name = append(name[:15], '~')
	}
	line := string(name) + " "
	if p.Fraction >= 0 {
		// The bar's length does not depend on the counts, so that it stays constant.
		if barLength := min(width-len(name)-60, 40); barLength >= 5 {
			filledLength := int(p.Fraction * float64(barLength))
			line += "[" + strings.Repeat("#", filledLength) + strings.Repeat("-", barLength-filledLength) + "] "
		}
		line += fmt.Sprintf("%3d%% ", int(p.Fraction*100))
	}
	bytesPerSecond := int64(float64(p.Bytes) / max(elapsed.Seconds(), 0.001))
	line += fmt.Sprintf(" %s  %s  %s/s", formatCount(p.Rows, "row"), formatSize(p.Bytes), formatSize(bytesPerSecond))
	if p.Fraction > 0 && p.Fraction < 1 {
		remaining := time.Duration(float64(elapsed) * (1 - p.Fraction) / p.Fraction)
		line += "  " + (remaining + time.Second).Truncate(time.Second).String() + " left"
	}
	runes := []rune(line)
	return string(runes[:min(len(runes), width-1)])
}
