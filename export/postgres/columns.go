package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace/millrace/export/internal/record"
)

// A projection is a table's result columns, and how to request them.
type projection struct {
	columns []record.Column
	formats []int16
	// selectList names each column, because a partition may order its columns differently, and a child have more.
	selectList string
	// hasConversion is set if the server converts any column, and hasPlainColumn if any keeps its table's OID.
	hasConversion, hasPlainColumn bool
	// isStyled is set if any column arrives as text that depends on the output styles.
	isStyled bool
}

// A conversion is an expression with which the server converts a column to a type that the format can use.
type conversion struct {
	prefix, suffix string
	typeOID        uint32
	typeModifier   int32
}

// buildProjection needs the types of the table's fields to be loaded.
func (p *planner) buildProjection(t *table, settings *settings) projection {
	result := projection{columns: make([]record.Column, len(t.fields)), formats: make([]int16, len(t.fields))}
	expressions := make([]string, len(t.fields))
	isUTF8Valid := p.snapshot.leader.isUTF8Valid()
	for i, field := range t.fields {
		column := record.Column{Name: field.Name, DatabaseType: p.types[field.DataTypeOID].name}
		var isStyled bool
		column.Type, isStyled = p.types.getTextType(field.DataTypeOID, field.TypeModifier, isUTF8Valid)
		if column.Precision > 0 {
			column.DatabaseType = fmt.Sprintf("numeric(%d,%d)", column.Precision, column.Scale)
		}
		var converted conversion
		if slices.Contains(t.selection.AsText, field.Name) {
			column.Type = record.Type{Kind: record.Text, ValidUTF8: isUTF8Valid}
		} else if t.query == nil || t.query.isSelect {
			converted = p.chooseConversion(t, field)
		}
		if converted.typeOID != 0 {
			column.Type, _ = p.types.getTextType(converted.typeOID, converted.typeModifier, isUTF8Valid)
			result.hasConversion, isStyled = true, true
		} else if field.TableOID != 0 {
			result.hasPlainColumn = true
		}
		if p.prefersBinary(column.Kind, settings) {
			result.formats[i], column.TextEncoded = pgtype.BinaryFormatCode, false
		} else {
			// For a kind without a fixed width, the text is the layout.
			result.isStyled, column.TextEncoded = result.isStyled || isStyled, column.Kind.GetWidth() > 0
		}
		name := quoteIdentifier(field.Name)
		if t.query != nil {
			name = getSubqueryColumn(i)
		}
		result.columns[i], expressions[i] = column, converted.prefix+name+converted.suffix
	}
	result.selectList = strings.Join(expressions, ", ")
	return result
}

// chooseConversion returns the zero value if the field is exported as it is.
func (p *planner) chooseConversion(t *table, field pgconn.FieldDescription) conversion {
	requirements := p.request.Requirements
	if requirements.NestsJSON && p.types.isStructured(field.DataTypeOID) {
		return conversion{prefix: "pg_catalog.to_json(", suffix: ")", typeOID: pgtype.JSONOID}
	}
	if !requirements.NeedsStaticTypes {
		return conversion{}
	}
	oid := p.types.getBaseOID(field.DataTypeOID)
	base := p.types[oid]
	// A money value is a 64-bit integer, which has at most 19 digits.
	moneyModifier := int32(19<<16|base.moneyScale) + 4
	switch {
	case oid == moneyOID:
		return conversion{suffix: "::numeric", typeOID: pgtype.NumericOID, typeModifier: moneyModifier}
	case base.elementOID == moneyOID:
		return conversion{suffix: "::numeric[]", typeOID: pgtype.NumericArrayOID, typeModifier: moneyModifier}
	case base.extension == "vector" && (base.localName == "vector" || base.localName == "halfvec"):
		return conversion{suffix: "::real[]", typeOID: pgtype.Float4ArrayOID}
	case base.extension == "postgis" && (base.localName == "geometry" || base.localName == "geography"):
		name := strings.TrimPrefix(t.errorName.String()+"."+field.Name, ".")
		p.request.Notice(fmt.Sprintf("column %q is written as WKB, which has no SRID; Job.AsText keeps it", name))
		return conversion{prefix: base.schema + ".st_asbinary(", suffix: ")", typeOID: pgtype.ByteaOID}
	}
	return conversion{}
}

// prefersBinary chooses a column's wire format. The server is the bottleneck, and
// for text, decimals, booleans and arrays the text format costs it less.
func (p *planner) prefersBinary(kind record.Kind, settings *settings) bool {
	requirements := p.request.Requirements
	switch kind {
	case record.Int16, record.Int32, record.Int64:
		return !requirements.AcceptsTextEncoding
	case record.TimestampTZ:
		// Only the server can apply its time zones: its data and Go's disagree.
		return !requirements.NeedsSessionZone || settings.isUTC()
	}
	return kind.GetWidth() > 0 || kind == record.Bytes
}
