package parquet

import "github.com/millrace/millrace/export/internal/record"

// A field is one column of the file's schema. A list's leafType is that of its elements.
type field struct {
	leafType
	name   string
	source record.Column
}

func (f *field) isList() bool { return f.source.Kind == record.Array }

// setType stores the field's values or elements as valueType or, if Parquet or
// compat excludes that, as their text.
func (f *field) setType(valueType record.Type, compat Compat) {
	cellType := f.source.Type
	if f.isList() {
		cellType = *f.source.Element
	}
	f.leafType = getLeafType(valueType, compat)
	if f.storage.Kind == record.Text || f.storage.Kind == record.JSON {
		f.setTextConverter(cellType)
	}
	switch f.source.Kind {
	case record.Array:
		f.convert, f.loop = newElementConverter(f.storage.Kind, f.convert), noLoop
	case record.Dynamic:
		if valueType.Kind == record.JSON && f.storage.Kind == record.Text {
			// Only the name tells a later run that text is quoted.
			f.typeName, f.loop = jsonStringTypeName, noLoop
			f.convert = newDynamicConverter(record.JSON, f.typeName, f.convert)
		} else {
			f.convert = newDynamicConverter(f.storage.Kind, f.typeName, f.convert)
		}
	}
}

// formatTypeName returns the name of the field's type, given that of its leaf.
func (f *field) formatTypeName(leafName string) string {
	if f.isList() {
		return "LIST<" + leafName + ">"
	}
	return leafName
}

func (f *field) getStorageType() record.Type {
	if f.isList() {
		return record.Type{Kind: record.Array, Element: new(f.storage), Delimiter: ','}
	}
	return f.storage
}
