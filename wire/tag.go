package wire

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
)

const tagKey = "wire"

// tagOptions is a parsed struct tag. The package comment gives the syntax.
type tagOptions struct {
	delimiter   delimiter
	prefix      Prefix // for byLength and byCount
	is24Bit     bool
	isVarint    bool
	hasConstant bool
	constant    string
}

// A delimiter says how a decoder finds the end of a field.
type delimiter uint8

const (
	byType delimiter = iota
	byLength
	byCount
	byEndOfInput
)

var prefixByName = map[string]Prefix{
	"8": Prefix8, "16": Prefix16, "24": Prefix24, "32": Prefix32, "uvarint": PrefixUvarint,
}

func parseTag(tag string) (tagOptions, error) {
	var options tagOptions
	if tag == "" {
		return options, nil
	}
	delimiterCount := 0
	for option := range strings.SplitSeq(tag, ",") {
		name, value, _ := strings.Cut(option, "=")
		switch {
		case name == "len", name == "count":
			width, ok := prefixByName[value]
			if !ok {
				return options, fmt.Errorf("option %q: the width must be 8, 16, 24, 32 or uvarint", option)
			}
			options.prefix |= width
			options.delimiter = byLength
			if name == "count" {
				options.delimiter = byCount
			}
			delimiterCount++
		case option == "rest":
			options.delimiter = byEndOfInput
			delimiterCount++
		case option == "inclusive":
			options.prefix |= Inclusive
		case option == "bits=24":
			options.is24Bit = true
		case option == "varint":
			options.isVarint = true
		case name == "const" && !options.hasConstant:
			options.hasConstant, options.constant = true, value
		default:
			return options, fmt.Errorf("unknown or repeated option %q", option)
		}
	}
	switch {
	case delimiterCount > 1:
		return options, errors.New("only one of the options len, count and rest is allowed")
	case options.prefix.isInclusive() && options.delimiter != byLength:
		return options, errors.New("option inclusive requires len")
	case options.is24Bit && options.isVarint:
		return options, errors.New("options bits=24 and varint are mutually exclusive")
	}
	return options, nil
}

// hasTags reports whether t contains a struct field with a wire tag. visited
// holds the slice types already searched, through which t may be recursive.
func hasTags(t reflect.Type, visited map[reflect.Type]bool) bool {
	switch t.Kind() {
	case reflect.Array, reflect.Slice:
		if visited[t] {
			return false
		}
		visited[t] = true
		return hasTags(t.Elem(), visited)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Tag.Get(tagKey) != "" || hasTags(field.Type, visited) {
				return true
			}
		}
	}
	return false
}
