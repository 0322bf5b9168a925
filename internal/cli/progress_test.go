package cli

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace/millrace/export"
)

func TestFormatProgressLine(t *testing.T) {
	estimated := export.Progress{Table: export.TableName{Name: "orders"}, Rows: 1_234_567, Bytes: 250e6, Fraction: 0.25}
	for _, test := range []struct {
		progress export.Progress
		width    int
		expected string
	}{
		{estimated, 80, "orders [###-----------]  25%  1,234,567 rows  250.0 MB  25.0 MB/s  31s left"},
		{estimated, 30, "orders  25%  1,234,567 rows  "},
		{export.Progress{Rows: 1, Bytes: 999_999, Fraction: -1}, 80, "query  1 row  1.0 MB  100.0 kB/s"},
	} {
		if actual := formatProgressLine(test.progress, 10*time.Second, test.width); actual != test.expected {
			t.Errorf("actual %q, expected %q", actual, test.expected)
		}
	}
}

func TestLogProgress_Interval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		tracker := progressTracker{console: newConsole()}
		tracker.console.logger = slog.New(slog.NewTextHandler(&log, nil))
		for second := range int64(12) {
			tracker.logProgress(export.Progress{Table: export.TableName{Name: "t"}, Rows: second, Fraction: 0.5})
			time.Sleep(time.Second)
		}
		const expected = "msg=progress table=t rows=10 bytes=0 percent=50\n"
		if actual := log.String(); strings.Count(actual, "\n") != 2 || !strings.HasSuffix(actual, expected) {
			t.Errorf("expected lines at 5 s and 10 s, actual:\n%s", actual)
		}
	})
}
