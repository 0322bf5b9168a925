package cli

import (
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A commandSet has one bit for each command.
type commandSet uint8

const (
	forExport commandSet = 1 << iota
	forSync
	forDescribe
	forVerify
	forRecover
	forSnapshot

	forWriters = forExport | forSync      // the commands that write data files
	forJobs    = forWriters | forDescribe // the commands that build an export.Job
)

// A command is a subcommand of millrace.
type command struct {
	id                         commandSet
	name, summary, description string
	example                    string
	// argument is the option that the positional argument sets, and argumentUsage its name in the help.
	argument, argumentUsage string
	run                     func(*invocation) error
}

var commands = []*command{
	&exportCommand, &syncCommand, &describeCommand, &verifyCommand, &recoverCommand, &snapshotCommand,
}

// An invocation is one run of a command.
type invocation struct {
	args    []string
	command *command
	// flagSettings are the flags as they were parsed, before validation.
	flagSettings []setting
	options      options
	console      *console
	report       report
	// isReportValid is set once options.report is known to be a file that may be replaced.
	isReportValid bool
}

func (c *command) newCobraCommand(inv *invocation) *cobra.Command {
	return &cobra.Command{
		Use:     c.name + " " + c.argumentUsage,
		Short:   c.summary,
		Long:    c.description,
		Example: c.example,
		Args:    cobra.ArbitraryArgs,
		RunE: func(_ *cobra.Command, args []string) error {
			if err := inv.configure(c, args); err != nil {
				return err
			}
			return c.run(inv)
		},
	}
}

// configure loads the options. The report and the console get theirs even if others are invalid.
func (inv *invocation) configure(c *command, args []string) error {
	inv.command = c
	settings := inv.flagSettings
	if len(args) > 0 {
		settings = append(settings, setting{option: findOption(c.argument), value: args[0]})
	}
	err := inv.options.load(c, settings)
	if len(args) > 1 {
		err = newUsageError("expected at most one argument, but found %d; "+
			"quote a value that has spaces, and repeat --table for each table", len(args))
	}
	inv.console.configure(&inv.options)
	if reportErr := inv.beginReport(); err == nil {
		err = reportErr
	}
	return err
}

// A flagValue records each use of a flag.
type flagValue struct {
	option   *option
	settings *[]setting
}

func (v flagValue) String() string { return "" }

func (v flagValue) Type() string {
	if v.option.isBoolean() {
		return "bool"
	}
	return v.option.valueName
}

func (v flagValue) Set(value string) error {
	*v.settings = append(*v.settings, setting{option: v.option, value: value})
	return nil
}

func (inv *invocation) addFlag(flags *pflag.FlagSet, o *option) {
	flag := flags.VarPF(flagValue{option: o, settings: &inv.flagSettings}, o.name, o.shorthand, o.usage)
	if o.isBoolean() {
		flag.NoOptDefVal = "true"
	}
}

func (inv *invocation) defineFlags(c *command, cobraCommand *cobra.Command) {
	isCompleting := slices.Contains([]string{cobra.ShellCompRequestCmd, cobra.ShellCompNoDescRequestCmd}, inv.args[0])
	for o := range listFlags(c) {
		inv.addFlag(cobraCommand.Flags(), o)
		if isCompleting && o.kind != pathValue && o.kind != sourceValue {
			completion := cobra.FixedCompletions(o.choices, cobra.ShellCompDirectiveNoFileComp)
			_ = cobraCommand.RegisterFlagCompletionFunc(o.name, completion) // the flag exists
		}
	}
	cobraCommand.SetUsageFunc(func(*cobra.Command) error {
		inv.printUsage(c, cobraCommand)
		return nil
	})
	cobraCommand.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		inv.configureAfterFlagError(c)
		return redactFlagError(err)
	})
}

// configureAfterFlagError applies the valid flags, so that --report and
// --log-format take effect even if they follow an unknown flag.
func (inv *invocation) configureAfterFlagError(c *command) {
	inv.flagSettings = nil
	flags := pflag.NewFlagSet(c.name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	for o := range listFlags(c) {
		inv.addFlag(flags, o)
	}
	// The first parser's error is the one that is reported.
	_ = flags.Parse(inv.args)
	_ = inv.configure(c, nil)
}

// printUsage lists the command's flags under the titles of their groups.
func (inv *invocation) printUsage(c *command, cobraCommand *cobra.Command) {
	cobraCommand.Printf("Usage:\n  %s\n\nExamples:\n%s\n", cobraCommand.UseLine(), c.example)
	for _, group := range optionGroups {
		flags := pflag.NewFlagSet(group.title, pflag.ContinueOnError)
		flags.SortFlags = false
		for _, o := range group.options {
			if o.commands&c.id != 0 {
				inv.addFlag(flags, o)
			}
		}
		if flags.HasFlags() {
			cobraCommand.Printf("\n%s:\n%s", group.title, flags.FlagUsagesWrapped(120))
		}
	}
}
