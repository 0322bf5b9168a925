package mysql

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxIncludeDepth is the mysql client's own limit.
const maxIncludeDepth = 10

// clientGroups are the groups that the mysql or the mariadb client reads.
var clientGroups = []string{"client", "mysql", "client-server", "client-mariadb", "mariadb-client"}

// The values of the options that are switches.
const switchOn, switchOff = "on", "off"

// readFile reads clientGroups from an option file. The format resembles INI, but
// has its own quotes, escapes, comments and includes.
func (o options) readFile(path string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("%s: option file includes are nested more than %d deep", path, maxIncludeDepth)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	isClientGroup := false
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		line = stripComment(line)
		switch {
		case line == "" || line[0] == ';':
		case line[0] == '!':
			if err := o.processInclude(line, depth+1); err != nil {
				// The error is not wrapped, since a missing file is ignored only at the top level.
				return fmt.Errorf("cannot read a file that %s includes: %s", path, err.Error())
			}
		case line[0] == '[':
			isClientGroup = slices.Contains(clientGroups, normalizeOptionName(strings.Trim(line, "[]")))
		case isClientGroup:
			name, value, hasValue := strings.Cut(line, "=")
			name = strings.TrimPrefix(normalizeOptionName(name), "loose-")
			o.setOption(name, unquoteValue(strings.TrimSpace(value)), hasValue)
		}
	}
	return nil
}

func (o options) processInclude(directive string, depth int) error {
	directory, isDirectory := strings.CutPrefix(directive, "!includedir")
	if !isDirectory {
		return o.readFile(strings.TrimSpace(strings.TrimPrefix(directive, "!include")), depth)
	}
	directory = strings.TrimSpace(directory)
	entries, err := os.ReadDir(directory)
	for _, entry := range entries {
		if err == nil && filepath.Ext(entry.Name()) == ".cnf" {
			err = o.readFile(filepath.Join(directory, entry.Name()), depth)
		}
	}
	return err
}

// setOption stores an option. The TLS switches of MariaDB's client become switchOn or switchOff.
func (o options) setOption(name, value string, hasValue bool) {
	isOn := !hasValue || value == "1" || strings.EqualFold(value, "on") || strings.EqualFold(value, "true")
	base := strings.TrimPrefix(name, "enable-")
	for _, prefix := range []string{"skip-", "disable-"} {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			base, isOn = rest, !isOn
		}
	}
	switch {
	case base != "ssl" && base != "ssl-verify-server-cert":
		if hasValue {
			o[name] = value
		}
	case !isOn:
		o[base] = switchOff
	default:
		o[base], o["ssl"] = switchOn, switchOn
	}
}

// stripComment trims a line, and cuts it at a # that is not between quotes.
func stripComment(line string) string {
	var quote byte
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && c == '#':
			line = line[:i]
		}
	}
	return strings.TrimSpace(line)
}

func unquoteValue(value string) string {
	if last := len(value) - 1; last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') {
		value = value[1:last]
	}
	if !strings.Contains(value, `\`) {
		return value
	}
	return strings.NewReplacer(
		`\b`, "\b", `\t`, "\t", `\n`, "\n", `\r`, "\r", `\s`, " ", `\\`, `\`, `\"`, `"`, `\'`, "'",
	).Replace(value)
}
