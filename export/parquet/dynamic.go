package parquet

import (
	"errors"
	"fmt"

	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

// newDynamicConverter returns a converter of Dynamic cells, which passes them to
// next in the layout of the kind target.
func newDynamicConverter(target record.Kind, typeName string, next converter) converter {
	formatText := pgtext.GetFormatter(record.Type{Kind: record.Dynamic})
	return func(c *column, cell []byte) error {
		if len(cell) == 0 || record.Kind(cell[0]) >= record.Array {
			return record.ErrMalformedRow
		}
		kind := record.Kind(cell[0])
		if kind == target {
			return next(c, cell[1:])
		}
		isExact := true
		if target == record.Text {
			c.scratch = formatText(c.scratch[:0], cell)
		} else {
			c.scratch, isExact = record.ConvertDynamic(c.scratch[:0], cell, record.Type{Kind: target})
		}
		switch {
		case isExact:
			return next(c, c.scratch)
		case target == record.JSON && kind == record.Text:
			return errInvalidUTF8
		}
		return fmt.Errorf("the column's type %s cannot represent this %s exactly", typeName, describeKind(kind))
	}
}

// newTextOnlyConverter returns a converter for a STRING in which an earlier run found
// only text. Any other value might equal one of those texts, so it needs a new analysis.
func newTextOnlyConverter(next converter) converter {
	return func(c *column, cell []byte) error {
		if isNonTextCell(cell) {
			return errors.New("the column had only text in an earlier run")
		}
		return next(c, cell)
	}
}

func isNonTextCell(dynamicCell []byte) bool {
	return len(dynamicCell) > 0 && record.Kind(dynamicCell[0]) != record.Text
}

func describeKind(kind record.Kind) string {
	switch {
	case kind == record.Text:
		return "text"
	case kind == record.Bytes:
		return "binary value"
	case kind.IsNumber():
		return "number"
	}
	return "value"
}
