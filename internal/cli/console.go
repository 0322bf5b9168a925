package cli

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/internal/stdio"
)

// A console writes notices, log records, progress, the summary and errors to standard error.
type console struct {
	startTime                  time.Time
	isQuiet, isVerbose, isJSON bool
	// logger receives the records of --verbose and, with --log-format json, all other messages.
	logger *slog.Logger

	writeMu    sync.Mutex
	isBarDrawn bool

	// noticesMu is separate, because a write may block forever.
	noticesMu sync.Mutex
	notices   []string
}

func newConsole() *console { return &console{startTime: time.Now()} }

func (c *console) configure(o *options) {
	c.isQuiet, c.isVerbose, c.isJSON = o.isQuiet, o.isVerbose, o.logFormat == "json"
	handlerOptions := &slog.HandlerOptions{ReplaceAttr: translateAttribute}
	if c.isJSON {
		c.logger = slog.New(slog.NewJSONHandler(c, handlerOptions))
	} else {
		c.logger = slog.New(slog.NewTextHandler(c, handlerOptions))
	}
}

// translateAttribute applies formatMessage to all text but the names of tables and files.
func translateAttribute(_ []string, attribute slog.Attr) slog.Attr {
	_, isError := attribute.Value.Any().(error)
	isText := isError || attribute.Value.Kind() == slog.KindString
	if isText && attribute.Key != "table" && attribute.Key != "name" {
		attribute.Value = slog.StringValue(formatMessage(attribute.Value.String()))
	}
	return attribute
}

// attach sets the job's Notice, Logger and Progress. allowsBar is false if the rows go to a terminal.
func (c *console) attach(job *export.Job, allowsBar bool) {
	job.Notice = c.printNotice
	if c.isVerbose {
		job.Logger = c.logger
	}
	isTerminal := term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"
	tracker := &progressTracker{console: c}
	switch {
	case allowsBar && isTerminal && !c.isQuiet && !c.isJSON:
		job.Progress = tracker.drawBar
	case c.isVerbose:
		job.Progress = tracker.logProgress
	}
}

// Write writes complete lines, after it has erased the progress bar.
func (c *console) Write(lines []byte) (int, error) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if c.isBarDrawn {
		c.isBarDrawn = false
		_, _ = os.Stderr.WriteString(eraseLine)
	}
	return os.Stderr.Write(lines)
}

// printLine ignores errors, which cannot be reported anywhere.
func (c *console) printLine(line string) { _, _ = c.Write([]byte(line + "\n")) }

func (c *console) printNotice(message string) {
	message = formatMessage(message)
	c.noticesMu.Lock()
	c.notices = append(c.notices, message)
	c.noticesMu.Unlock()
	switch {
	case c.isQuiet:
	case c.isJSON:
		c.logger.Warn(message)
	default:
		c.printLine("millrace: " + message)
	}
}

func (c *console) getNotices() []string {
	c.noticesMu.Lock()
	defer c.noticesMu.Unlock()
	return slices.Clone(c.notices)
}

// printSummary prints the outcome of a command that succeeded.
func (c *console) printSummary(summary string, result export.Result) {
	switch {
	case c.isQuiet:
	case c.isJSON:
		c.logger.Info(summary, "rows", result.Rows, "bytes", result.Bytes, "files", len(result.Files))
	default:
		c.printLine(summary)
	}
}

func (c *console) printError(err error, commandPath string) {
	f := classifyError(err)
	if c.isJSON {
		c.logger.LogAttrs(context.Background(), slog.LevelError, f.Message,
			slog.Any("error", f), slog.Int("exit_code", f.exitCode))
		return
	}
	message := "millrace: " + f.Message
	if f.Hint != "" {
		message += "\nhint: " + f.Hint
	}
	if isErrorType[usageError](err) {
		message += "\nRun '" + commandPath + " --help' for usage."
	}
	c.printLine(message)
}

// formatElapsedTime returns the time since the command started.
func (c *console) formatElapsedTime() string {
	elapsed := time.Since(c.startTime).Round(time.Millisecond)
	if elapsed > time.Second {
		elapsed = elapsed.Round(100 * time.Millisecond)
	}
	return elapsed.String()
}

// writeStdout writes a command's result.
func writeStdout(text string) error {
	err := stdio.CheckStdout()
	if err == nil {
		_, err = os.Stdout.WriteString(text)
	}
	if err != nil {
		return newOutputError(err)
	}
	return nil
}
