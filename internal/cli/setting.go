package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/millrace/millrace/export"
)

const maskKeyVariable = "MILLRACE_MASK_KEY"

// A setting is one value of an option, from a flag or from the configuration file.
type setting struct {
	option *option
	value  string
	// position is FILE:LINE in the configuration file, or "" for a flag.
	position string
	// scope is the entry of the file's tables or queries that has the setting, or nil.
	scope *scope
	// err is the failure to expand the variables in value.
	err error
}

// A scope is an entry of the configuration file's tables or queries.
type scope struct {
	name    string
	isQuery bool
	// options receive the settings that are not column references.
	options options
}

// getLabel names the setting in an error message.
func (s setting) getLabel() string {
	if s.position == "" {
		return "--" + s.option.name
	}
	return s.position + ": " + s.option.name
}

// load applies flags and the configuration file that they name. It continues after
// an invalid setting, so that the error can be reported as the others specify.
func (o *options) load(c *command, flags []setting) (firstErr error) {
	config := &config{command: c}
	index := slices.IndexFunc(flags, func(s setting) bool { return s.option.name == "config" })
	if index >= 0 && flags[index].validate() == nil {
		firstErr = config.read(flags[index].value)
	}
	for _, s := range append(config.selectSettings(flags), flags...) {
		if err := o.apply(s); err != nil && firstErr == nil {
			firstErr = newUsageError("%s %w", s.getLabel(), err)
		}
		if s.option.kind == sourceValue && s.position != "" {
			o.sourceDirectory = config.directory
		}
	}
	o.addScopes(config.scopes)
	o.job.MaskKey = []byte(os.Getenv(maskKeyVariable))
	if o.isQuiet && o.isVerbose {
		return cmp.Or(firstErr, newUsageError("--quiet and --verbose are mutually exclusive"))
	}
	return firstErr
}

func (s setting) validate() error {
	switch {
	case s.err != nil:
		return s.err
	case s.value == "" && !s.option.allowsEmpty:
		return errors.New("is empty")
	case isMisplacedSource(s.option.kind, s.value):
		return errors.New("has a value that looks like a connection string; the source is a separate argument")
	case s.option.choices != nil && !slices.Contains(s.option.choices, strings.ToLower(s.value)):
		return fmt.Errorf("must be %s", joinWords(s.option.choices, "or"))
	}
	return nil
}

// apply validates and stores a setting. Its error's text follows the setting's label.
func (o *options) apply(s setting) error {
	if err := s.validate(); err != nil {
		return err
	}
	if s.option.choices != nil {
		s.value = strings.ToLower(s.value)
	}
	target := o
	switch {
	case s.scope == nil:
	case s.option.kind == columnsValue:
		references, err := s.scope.qualifyColumns(s.value)
		if err != nil {
			return err
		}
		s.value = references
	default:
		target = &s.scope.options
	}

	previous, isSet := target.findSetting(s.option.getBaseName())
	switch {
	case !isSet || s.option.isRepeatable || s.option.isBoolean():
	case previous.option != s.option:
		return fmt.Errorf("and %s are mutually exclusive", previous.getLabel())
	default:
		return errors.New("is specified twice")
	}
	target.settings = append(target.settings, s)
	return s.option.set(target, s.value)
}

// findSetting returns the first applied setting of an option, or of its twin that reads a file.
func (o *options) findSetting(baseName string) (setting, bool) {
	for _, s := range o.settings {
		if s.option.getBaseName() == baseName {
			return s, true
		}
	}
	return setting{}, false
}

// qualifyColumns prefixes each column in list with the scope's name.
func (s *scope) qualifyColumns(list string) (string, error) {
	table := s.name
	if s.isQuery {
		table = quoteIdentifier(table)
	}
	columns, err := splitNames(list)
	return table + "." + strings.Join(columns, ","+table+"."), err
}

// addScopes adds the named queries and table rules. If nothing else selects tables, the scopes do.
func (o *options) addScopes(scopes []*scope) {
	selectsTables := !o.job.AllTables && len(o.job.Tables) == 0 && o.job.Query == "" && o.snapshotToken == ""
	for _, s := range scopes {
		scoped := s.options.job
		if s.isQuery {
			query := export.NamedQuery{Name: s.name, SQL: scoped.Query, Params: scoped.Params}
			hasName := func(other export.NamedQuery) bool { return other.Name == query.Name }
			if !slices.ContainsFunc(o.job.Queries, hasName) { // a flag overrides the file
				o.job.Queries = append(o.job.Queries, query)
			}
			continue
		}
		if selectsTables {
			o.job.Tables = append(o.job.Tables, s.name)
		}
		if len(s.options.settings) > 0 {
			rule := export.TableRule{Table: s.name, Columns: scoped.Columns, Where: scoped.Where, Params: scoped.Params}
			o.job.Rules = append(o.job.Rules, rule)
		}
	}
}
