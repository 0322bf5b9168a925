package cli

import (
	"iter"
	"strings"
	"time"

	"github.com/millrace/millrace/export"
)

// options are the values of all options.
type options struct {
	job    export.Job
	sync   export.SyncOptions
	format formatOptions
	// isBinary is set by buildFormat if the output is not plain text.
	isBinary bool

	source *string // nil if it is not specified
	// sourceDirectory is what a relative SQLite path is relative to, or "" for the working directory.
	sourceDirectory          string
	output, manifest, report string

	snapshotToken          string
	shardIndex, shardCount int
	timeout, holdTime      time.Duration

	isQuiet, isVerbose, isJSON bool
	logFormat                  string

	// settings are those that were applied, from flags and from the configuration file.
	settings []setting
}

// An option is the definition of a flag and of the configuration key with the same name.
type option struct {
	name, shorthand string
	// valueName is the value's placeholder in the help. It is "" for a boolean.
	valueName string
	usage     string
	// commands are those that have the flag.
	commands commandSet
	// fields are the names that the library's messages have for the option, separated by spaces.
	fields string
	kind   valueKind
	// choices, if set, are the valid values.
	choices []string
	set     setter

	isRepeatable bool
	// allowsEmpty is false by default, because an empty value is usually an unset shell variable.
	allowsEmpty bool
	// isCumulative is set if flags add to the configuration file's values instead of
	// replacing them, so that a flag cannot expose data that the file hides.
	isCumulative bool
	// exclusiveGroup names options of which a flag overrides all in the configuration file.
	exclusiveGroup string
}

// A valueKind selects the handling of a value that does not depend on the option.
type valueKind uint8

const (
	plainValue    valueKind = iota
	literalValue            // arbitrary data
	sqlValue                // SQL text
	templateValue           // a Go template
	pathValue               // a file name or an object's URL
	sourceValue             // a connection string or an SQLite file
	columnsValue            // a comma-separated list of [TABLE.]COLUMN
)

// A setter parses a value and stores it. Its error's text follows the option's name.
type setter func(o *options, value string) error

// An optionGroup is a section of a command's help.
type optionGroup struct {
	title   string
	options []*option
}

func (o *option) isBoolean() bool { return o.valueName == "" }

// getBaseName returns the name without the suffix of an option that reads its value from a file.
func (o *option) getBaseName() string { return strings.TrimSuffix(o.name, "-file") }

func listOptions() iter.Seq[*option] {
	return func(yield func(*option) bool) {
		for _, group := range optionGroups {
			for _, o := range group.options {
				if !yield(o) {
					return
				}
			}
		}
	}
}

func listFlags(c *command) iter.Seq[*option] {
	return func(yield func(*option) bool) {
		for o := range listOptions() {
			if o.commands&c.id != 0 && !yield(o) {
				return
			}
		}
	}
}

// findOption returns nil if no option has the name.
func findOption(name string) *option {
	for o := range listOptions() {
		if o.name == name {
			return o
		}
	}
	return nil
}

// storeValue returns a setter that parses a value and assigns it to a field.
func storeValue[T any](parse func(string) (T, error), getField func(*options) *T) setter {
	return func(o *options, value string) (err error) {
		*getField(o), err = parse(value)
		return err
	}
}

func storeString(getField func(*options) *string) setter {
	return storeValue(func(value string) (string, error) { return value, nil }, getField)
}

func storeBool(getField func(*options) *bool) setter { return storeValue(parseBool, getField) }

// storeChoice returns a setter that assigns the element of values for an option's choice.
func storeChoice[T any](values map[string]T, getField func(*options) *T) setter {
	return storeValue(func(choice string) (T, error) { return values[choice], nil }, getField)
}

func appendString(getField func(*options) *[]string) setter {
	return func(o *options, value string) error {
		*getField(o) = append(*getField(o), value)
		return nil
	}
}

// appendNames returns a setter for a comma-separated list of SQL names.
func appendNames(getField func(*options) *[]string) setter {
	return func(o *options, value string) error {
		names, err := splitNames(value)
		*getField(o) = append(*getField(o), names...)
		return err
	}
}
