// Package cli implements the millrace command.
//
// Five tables define it: commands, options, formats, sources and stores. The row
// of an option defines its flag, its key in a configuration file, and the Go
// fields whose names are replaced by the flag in the library's messages.
package cli

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/internal/version"
)

// Main runs the command line in os.Args. After a failure it exits the process.
func Main() {
	// A closed pipe must be a write error, so that the server's query is canceled.
	signal.Ignore(syscall.SIGPIPE)
	delayFirstCollection()

	inv := &invocation{args: os.Args[1:], console: newConsole()}
	executed, err := newRootCommand(inv).ExecuteC()
	if isInterruption(err) {
		// Standard error or the report may be a stalled pipe too.
		code := classifyError(err).exitCode
		time.AfterFunc(inv.getExitTimeout(), func() { os.Exit(code) })
	}
	if err = inv.finishReport(err); err != nil {
		inv.console.printError(err, executed.CommandPath())
		exitProcess(err)
	}
}

// delayFirstCollection lets a small export finish before the first garbage
// collection. A large one exceeds the raised threshold with its first buffers.
func delayFirstCollection() {
	if os.Getenv("GOGC") == "" {
		defaultPercent := debug.SetGCPercent(400)
		runtime.AddCleanup(new(*byte), func(int) { debug.SetGCPercent(defaultPercent) }, 0)
	}
}

func newRootCommand(inv *invocation) *cobra.Command {
	root := &cobra.Command{
		Use:   "millrace",
		Short: "Export a database to files, and keep them in sync",
		Long: "millrace exports tables and queries of PostgreSQL, MySQL, MariaDB and SQLite to files,\n" +
			"from one consistent snapshot. The formats are " + joinWords(listFormatNames(), "and") + ".",
		Example: `  millrace export postgres://app@db/shop --table orders -o orders.csv
  millrace export app.db --all-tables -o 'out/{table}.parquet'
  millrace sync postgres://app@db/shop --all-tables -o lake
  millrace describe mysql://app@db/shop --table orders --format parquet`,
		Version:                    version.Get(),
		Args:                       rejectUnknownCommand,
		RunE:                       requireCommand,
		SilenceErrors:              true,
		SilenceUsage:               true,
		SuggestionsMinimumDistance: 2,
	}
	root.SetVersionTemplate("millrace {{.Version}}\n")
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return redactFlagError(err) })
	for _, c := range commands {
		cobraCommand := c.newCobraCommand(inv)
		// To define every command's flags would add to the start-up time.
		if slices.Contains(inv.args, c.name) {
			inv.defineFlags(c, cobraCommand)
		}
		root.AddCommand(cobraCommand)
	}
	addBuiltInCommands(root)
	return root
}

// addBuiltInCommands adds Cobra's commands, which by default would print an
// unexpected argument, including any password in it.
func addBuiltInCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, c := range root.Commands() {
		switch c.Name() {
		case "help":
			c.Args = func(_ *cobra.Command, args []string) error {
				if found, _, _ := root.Find(args); found == root {
					return rejectUnknownCommand(root, args)
				}
				return nil
			}
		case "completion":
			c.Args, c.RunE = rejectUnknownCommand, requireCommand
			for _, shell := range c.Commands() {
				shell.Args = rejectUnknownCommand
			}
		}
	}
}

func requireCommand(c *cobra.Command, _ []string) error {
	c.SetOut(os.Stderr)
	return errors.Join(c.Help(), newUsageError("specify one of the commands above"))
}

func rejectUnknownCommand(c *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case strings.Trim(args[0], lowercaseLetters) != "":
		return newUsageError("the first argument must be a command, as in: millrace export SOURCE --table NAME")
	}
	if suggestions := c.SuggestionsFor(args[0]); len(suggestions) > 0 {
		return newUsageError("unknown command %q; did you mean %s?", args[0], suggestions[0])
	}
	return newUsageError("unknown command %q", args[0])
}
