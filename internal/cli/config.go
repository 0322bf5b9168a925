package cli

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// The keys of an entry of tables and of queries, in addition to the options that take column references.
var (
	tableKeys = []string{"columns", "where", "param"}
	queryKeys = []string{"query", "query-file", "param"}
)

// A config is a parsed configuration file.
type config struct {
	command *command
	path    string
	// directory is what relative paths are relative to, or "" for the working directory.
	directory string

	scopes                   []*scope
	scopedSettings, settings []setting
	firstErr                 error
}

// read parses the file at path. After an error, c has the settings that are valid.
func (c *config) read(path string) error {
	text, err := readText(path)
	if err != nil {
		return newUsageError("--config %w", err)
	}
	c.path = path
	info, err := os.Stat(path)
	if directory := filepath.Dir(path); err == nil && info.Mode().IsRegular() && !isWorkingDirectory(directory) {
		c.directory = directory
	}

	var document, extraDocument yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	err = decoder.Decode(&document)
	if errors.Is(err, io.EOF) || err == nil && len(document.Content) == 0 {
		return newUsageError("%s has no keys", path)
	}
	if err != nil {
		return c.newSyntaxError(err, text)
	}
	c.addDocument(document.Content[0])
	if err := decoder.Decode(&extraDocument); !errors.Is(err, io.EOF) {
		return newUsageError("%s must have exactly one YAML document", path)
	}
	return c.firstErr
}

// isWorkingDirectory reports whether a configuration file in directory has the working directory as its base.
// A redirected file, such as /dev/stdin, has no directory of its own.
func isWorkingDirectory(directory string) bool {
	return directory == "." || directory == "/dev" || directory == "/dev/fd"
}

// newSyntaxError adds the likely cause to the parser's error for text.
func (c *config) newSyntaxError(err error, text string) error {
	loadErr, ok := errors.AsType[*yaml.LoadError](err)
	if !ok || loadErr.Mark.Line < 1 {
		return newUsageError("%s: invalid YAML: %w", c.path, err)
	}
	hint := "check the indentation, and quote a value that has {, }, : or *"
	switch {
	case strings.HasPrefix(text, "```"):
		hint = "remove the Markdown code fence"
	case strings.Contains(text, ":\u00a0"):
		hint = "replace the non-breaking space after a colon with a space"
	case strings.Contains(text, "\n\t"):
		hint = "indent with spaces, not tabs"
	}
	return newUsageError("%s:%d: invalid YAML: %s; %s", c.path, loadErr.Mark.Line, loadErr.Message, hint)
}

func (c *config) getPosition(node *yaml.Node) string { return fmt.Sprintf("%s:%d", c.path, node.Line) }

func (c *config) recordError(node *yaml.Node, format string, args ...any) {
	if c.firstErr == nil {
		c.firstErr = newUsageError("%s: %s", c.getPosition(node), fmt.Sprintf(format, args...))
	}
}

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// listEntries yields the keys and values of a mapping. subject names it in an error.
func (c *config) listEntries(subject string, mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if mapping.Kind != yaml.MappingNode {
			if !isNull(mapping) {
				c.recordError(mapping, "%s must be a mapping of the form KEY: VALUE", subject)
			}
			return
		}
		isSeen := map[string]bool{}
		for pair := range slices.Chunk(mapping.Content, 2) {
			key, value := resolveAlias(pair[0]), resolveAlias(pair[1])
			switch {
			case key.Kind != yaml.ScalarNode || key.Value == "" || mayContainPassword(key.Value):
				c.recordError(key, "%s has an invalid key", subject)
			case isSeen[key.Value]:
				c.recordError(key, "duplicate key %q", key.Value)
			case !yield(key, value):
				return
			}
			isSeen[key.Value] = true
		}
	}
}

func (c *config) addDocument(root *yaml.Node) {
	for key, value := range c.listEntries("the file", root) {
		o := findOption(key.Value)
		switch {
		case key.Value == "tables" || key.Value == "queries":
			for name, entry := range c.listEntries(key.Value, value) {
				c.addScope(&scope{name: name.Value, isQuery: key.Value == "queries"}, entry)
			}
		case o == nil || o.name == "config":
			c.recordError(key, "unknown key %q%s", key.Value, suggestKey(key.Value))
		case o.commands&c.command.id != 0 || o.kind == sourceValue:
			c.addSettings(o, value, nil)
		default:
			c.rejectForeignKey(key, o)
		}
	}
}

// rejectForeignKey handles a key of another command. describe and snapshot
// ignore it, so that they can read the file of an export or a sync.
func (c *config) rejectForeignKey(key *yaml.Node, o *option) {
	if c.command.id&forWriters != 0 {
		c.recordError(key, "%s does not apply to millrace %s", o.name, c.command.name)
	}
}

// suggestKey returns a clause that names the option that key is a variant spelling of, or "".
func suggestKey(key string) string {
	normalize := func(name string) string {
		return strings.TrimSuffix(strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(name)), "s")
	}
	for o := range listOptions() {
		if o.name != key && normalize(o.name) == normalize(key) {
			return "; did you mean " + o.name + "?"
		}
	}
	return ""
}

func (c *config) addScope(s *scope, entry *yaml.Node) {
	c.scopes = append(c.scopes, s)
	keys := tableKeys
	if s.isQuery {
		keys = queryKeys
		if entry.Kind == yaml.ScalarNode {
			c.addSettings(findOption("query"), entry, s)
			return
		}
	}
	keys = slices.Clone(keys)
	for o := range listOptions() {
		if o.kind == columnsValue {
			keys = append(keys, o.name)
		}
	}
	for key, value := range c.listEntries(s.name, entry) {
		o := findOption(key.Value)
		switch {
		case !slices.Contains(keys, key.Value):
			c.recordError(key, "unknown key %q in %s; its keys are %s", key.Value, s.name, joinWords(keys, "and"))
		case o.commands&c.command.id != 0:
			c.addSettings(o, value, s)
		default:
			c.rejectForeignKey(key, o)
		}
	}
}

// addSettings adds a scalar, each element of a sequence, or each entry of the mapping of mask.
func (c *config) addSettings(o *option, node *yaml.Node, s *scope) {
	switch {
	case node.Kind == yaml.SequenceNode && len(node.Content) == 0 && (o.name == "columns" || o.name == "schema"):
		c.recordError(node, "%s has no value", o.name) // it would select everything
	case node.Kind == yaml.SequenceNode && o.isRepeatable:
		for _, element := range node.Content {
			c.addScalar(o, resolveAlias(element), s)
		}
	case node.Kind == yaml.MappingNode && o.name == "mask":
		for column, mask := range c.listEntries(o.name, node) {
			// An unquoted null is the name of a mask here.
			c.addSetting(setting{option: o, value: column.Value + "=" + mask.Value, scope: s}, column)
		}
	default:
		c.addScalar(o, node, s)
	}
}

func (c *config) addScalar(o *option, node *yaml.Node, s *scope) {
	switch {
	case node.Kind != yaml.ScalarNode:
		c.recordError(node, "%s takes a single value here; quote a value that starts with { or [", o.name)
	case isNull(node) && o.name != "null":
		c.recordError(node, "%s has no value", o.name)
	case o.kind == templateValue:
		// A block scalar ends in a newline, and the format adds another.
		c.addSetting(setting{option: o, value: strings.TrimSuffix(node.Value, "\n"), scope: s}, node)
	default:
		c.addSetting(setting{option: o, value: node.Value, scope: s}, node)
	}
}

func (c *config) addSetting(s setting, node *yaml.Node) {
	s.position = c.getPosition(node)
	if s.scope != nil {
		c.scopedSettings = append(c.scopedSettings, s)
	} else {
		c.settings = append(c.settings, s)
	}
}

// selectSettings returns the settings that flags do not override, with their variables and paths resolved.
// Those of a table come first, because a table's first cursor is the one that applies.
func (c *config) selectSettings(flags []setting) (settings []setting) {
	for _, s := range slices.Concat(c.scopedSettings, c.settings) {
		if slices.ContainsFunc(flags, s.isOverriddenBy) {
			continue
		}
		s.value, s.err = expandVariables(s.option, s.value)
		if s.option.kind == pathValue && s.value != "-" && !isURL(s.value) {
			s.value = resolvePath(c.directory, s.value)
		}
		settings = append(settings, s)
	}
	return settings
}

func (s setting) isOverriddenBy(flag setting) bool {
	o := s.option
	if s.scope != nil {
		// A job has only one value of a column reference that is not repeatable.
		return flag.option == o && o.kind == columnsValue && !o.isRepeatable
	}
	isSameGroup := o.exclusiveGroup != "" && o.exclusiveGroup == flag.option.exclusiveGroup
	return !o.isCumulative && (isSameGroup || o.getBaseName() == flag.option.getBaseName())
}

// resolvePath prefixes a relative path with directory, which may be "". It keeps a trailing separator.
func resolvePath(directory, path string) string {
	if directory == "" || path == "" || filepath.IsAbs(path) {
		return path
	}
	return directory + string(filepath.Separator) + path
}
