package structs

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// A rowLayout is how the selected fields of a struct type become cells.
type rowLayout struct {
	// isPointer is set if a row is a pointer to the struct.
	isPointer bool
	columns   []record.Column
	fields    []field // for each of columns
}

// A field is a value at an offset in a struct.
type field struct {
	offset uintptr
	encode encodeFunc
}

func newRowLayout(rowType reflect.Type, request *driver.Request) (*rowLayout, error) {
	if err := driver.ValidateLocalRequest(request, "structs"); err != nil {
		return nil, err
	}
	layout := &rowLayout{isPointer: rowType.Kind() == reflect.Pointer}
	structType := dereferenceType(rowType)
	if structType.Kind() != reflect.Struct {
		return nil, driver.NewUsageError("Job.Source", "the row type %s is not a struct or a pointer to one", rowType)
	}
	candidates := listFields(structType)
	if len(candidates) == 0 {
		return nil, driver.NewUsageError("Job.Source", "the row type %s has no exported field", rowType)
	}
	names := make([]string, len(candidates))
	for i, candidate := range candidates {
		names[i] = candidate.tag.name
	}
	selected, err := driver.SelectLocalColumns(request, names)
	if err != nil {
		return nil, err
	}
	for _, selection := range selected {
		candidate := candidates[selection.Index]
		valueCodec, err := newCodec(candidate.Type, candidate.tag.option)
		if err != nil {
			return nil, driver.NewUsageError("Job.Source", "field %s of %s: %w", candidate.Name, structType, err).
				WithHint(`correct the field, or omit it with the tag export:"-"`)
		}
		if selection.AsText {
			valueCodec = newTextCodec(valueCodec)
		}
		layout.columns = append(layout.columns, record.Column{
			Name: candidate.tag.name, DatabaseType: candidate.Type.String(), Type: valueCodec.cellType,
		})
		layout.fields = append(layout.fields, locateField(structType, candidate.Index, valueCodec.encode))
	}
	return layout, nil
}

func dereferenceType(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// A taggedField is a struct field that is a column.
type taggedField struct {
	reflect.StructField
	tag tag
}

// listFields returns the exported and promoted fields, under Go's rules for shadowing.
func listFields(structType reflect.Type) (fields []taggedField) {
	// closedPaths are the embedded fields whose own fields are not columns.
	var closedPaths [][]int
	for _, candidate := range reflect.VisibleFields(structType) {
		isInside := func(path []int) bool {
			return len(path) < len(candidate.Index) && slices.Equal(path, candidate.Index[:len(path)])
		}
		if slices.ContainsFunc(closedPaths, isInside) {
			continue
		}
		parsed := parseTag(candidate)
		isFlattened := candidate.Anonymous && parsed == tag{} && isPlainStruct(dereferenceType(candidate.Type))
		if isFlattened {
			continue
		}
		if candidate.Anonymous {
			closedPaths = append(closedPaths, candidate.Index)
		}
		if candidate.IsExported() && !parsed.isOmitted {
			parsed.name = cmp.Or(parsed.name, candidate.Name)
			fields = append(fields, taggedField{StructField: candidate, tag: parsed})
		}
	}
	return fields
}

// A tag is what a field's struct tags say about its column.
type tag struct {
	name, option string
	isOmitted    bool
}

func parseTag(structField reflect.StructField) (result tag) {
	own, hasOwn := structField.Tag.Lookup("export")
	if own == "-" {
		return tag{isOmitted: true}
	}
	result.name, result.option, _ = strings.Cut(own, ",")
	for _, key := range []string{"csv", "db", "gorm", "json"} {
		value := structField.Tag.Get(key)
		switch {
		case key == "gorm":
			result.name = cmp.Or(result.name, findGORMColumn(value))
		case value != "-":
			name, _, _ := strings.Cut(value, ",")
			result.name = cmp.Or(result.name, name)
		case !hasOwn: // often a secret, so only the tag export can include it
			return tag{isOmitted: true}
		}
	}
	return result
}

// findGORMColumn returns the column setting of a tag such as "column:id;primaryKey", or "".
func findGORMColumn(settings string) string {
	for setting := range strings.SplitSeq(settings, ";") {
		key, value, _ := strings.Cut(setting, ":")
		if strings.EqualFold(strings.TrimSpace(key), "column") {
			return value
		}
	}
	return ""
}

// locateField returns the field at path, which may pass through embedded pointers.
func locateField(structType reflect.Type, path []int, encode encodeFunc) field {
	outer := structType.Field(path[0])
	if len(path) == 1 {
		return field{offset: outer.Offset, encode: encode}
	}
	inner := locateField(dereferenceType(outer.Type), path[1:], encode)
	if outer.Type.Kind() == reflect.Pointer {
		return field{offset: outer.Offset, encode: newPointerEncoder(inner)}
	}
	return field{offset: outer.Offset + inner.offset, encode: inner.encode}
}
