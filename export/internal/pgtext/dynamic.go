package pgtext

import (
	"strings"

	"github.com/millrace/millrace/export/internal/record"
)

// SplitDynamic returns the kind and the contents of a Dynamic cell that is not NULL.
func SplitDynamic(cell []byte) (record.Kind, []byte) { return record.Kind(cell[0]), cell[1:] }

func appendDynamic(dst, cell []byte) []byte {
	kind, value := SplitDynamic(cell)
	return getKindFormatter(kind)(dst, value)
}

// NewDynamicFormatter returns a formatter for Dynamic cells, which calls the formatter that
// create returns for each cell's kind. It calls create at most once for each kind, on
// first use, so the result is not safe for concurrent use.
func NewDynamicFormatter(create func(record.Type) Formatter) Formatter {
	var formatters [record.Array]Formatter
	return func(dst, cell []byte) []byte {
		kind, value := SplitDynamic(cell)
		if formatters[kind] == nil {
			formatters[kind] = create(record.Type{Kind: kind})
		}
		return formatters[kind](dst, value)
	}
}

// GetDeclaredKind returns Bool, Date or Timestamp for a column that is declared as one,
// but whose cells are integers or text because the database has no such storage type.
// For any other column it returns the column's kind.
func GetDeclaredKind(column record.Column) record.Kind {
	if column.Kind != record.Dynamic && column.Kind != record.Int16 {
		return column.Kind
	}
	name := strings.ToLower(column.DatabaseType)
	switch {
	case name == "bool" || name == "boolean" || name == "tinyint(1)":
		return record.Bool
	case name == "date":
		return record.Date
	case strings.HasPrefix(name, "datetime") || strings.HasPrefix(name, "timestamp"):
		return record.Timestamp
	}
	return column.Kind
}
