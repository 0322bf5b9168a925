package parquet

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// The size of a row group trades an encoder's memory against the cost of many
// small column chunks, so a wide table has larger groups.
const (
	minGroupSize       = 8 << 20
	maxGroupSize       = 16 << 20
	groupSizePerColumn = 32 << 10
)

// An encoding is the format bound to a table. It is immutable after the analysis,
// so a row group's bytes depend only on its own rows.
type encoding struct {
	format Format
	fields []field
	// analyses has an element for each column whose type is not yet known.
	analyses []columnAnalysis
	isStable bool
	notice   func(string)
	// getSchema must not be called before the analysis has ended.
	getSchema func() *fileSchema
}

var (
	_ driver.Analyzer     = (*encoding)(nil)
	_ driver.StorageTyper = (*encoding)(nil)
)

func newEncoding(format Format, table driver.Binding, names []string) *encoding {
	e := &encoding{format: format, fields: make([]field, len(names)), isStable: table.IsStable, notice: table.Notice}
	e.getSchema = sync.OnceValue(func() *fileSchema { return newFileSchema(e.fields) })
	for i, column := range table.Columns {
		f := &e.fields[i]
		f.name, f.source = names[i], column
		analysis := newColumnAnalysis(i, column.Type, table.IsStable)
		f.setType(analysis.getDeclaredType(), format.Compat)
		if analysis.isFinal() {
			continue
		}
		previous, ok := analysis.parsePreviousType(table.PreviousTypeNames)
		if !ok {
			e.analyses = append(e.analyses, analysis)
			continue
		}
		f.setType(previous, format.Compat)
		if column.Kind == record.Dynamic && previous.Kind == record.Text {
			f.convert = newTextOnlyConverter(f.convert)
		}
	}
	return e
}

// getFieldNames returns a valid and unique name for each column.
func getFieldNames(table driver.Binding, compat Compat) ([]string, error) {
	var invalidNames []string
	for _, column := range table.Columns {
		if !utf8.ValidString(column.Name) {
			invalidNames = append(invalidNames, strconv.Quote(column.Name))
		}
	}
	if len(invalidNames) > 0 {
		err := driver.NewUsageError("", "column name is not valid UTF-8: %s", strings.Join(invalidNames, ", "))
		return nil, err.WithHint("rename the column in Job.Query")
	}
	names := record.MakeUniqueNames(table.Columns, table.Notice)
	if compat == CompatSpark {
		renameCaseDuplicates(names, table.Notice)
	}
	return names, nil
}

// renameCaseDuplicates adds a numeric suffix to each name that differs from an
// earlier one only in case. Spark cannot read a file with both.
func renameCaseDuplicates(names []string, notice func(string)) {
	firstIndexes := make(map[string]int, len(names))
	for i := len(names) - 1; i >= 0; i-- {
		firstIndexes[strings.ToLower(names[i])] = i
	}
	for i, name := range names {
		for suffix := 2; ; suffix++ {
			firstIndex, isUsed := firstIndexes[strings.ToLower(names[i])]
			if !isUsed || firstIndex == i {
				break
			}
			names[i] = name + "_" + strconv.Itoa(suffix)
		}
		if names[i] != name {
			firstIndexes[strings.ToLower(names[i])] = i
			notice(fmt.Sprintf("column %q is written as %q, because Spark ignores the case of names", name, names[i]))
		}
	}
}

// GetTypeNames marks the types that an analysis has yet to determine.
func (e *encoding) GetTypeNames() []string {
	names := make([]string, len(e.fields))
	for i := range e.fields {
		names[i] = e.fields[i].formatTypeName(e.fields[i].typeName)
	}
	for _, analysis := range e.analyses {
		f := &e.fields[analysis.index]
		switch analysis.getDeclaredType().Kind {
		case record.Dynamic:
			names[analysis.index] = "(inferred)"
		case record.Decimal:
			names[analysis.index] = f.formatTypeName("DECIMAL") + " (inferred)"
		default:
			names[analysis.index] += " (inferred)"
		}
	}
	return names
}

func (e *encoding) GetStorageTypes() []record.Type {
	types := make([]record.Type, len(e.fields))
	for i := range e.fields {
		types[i] = e.fields[i].getStorageType()
	}
	return types
}

func (e *encoding) GetGroupSize() int {
	return min(max(len(e.fields)*groupSizePerColumn, minGroupSize), maxGroupSize)
}
