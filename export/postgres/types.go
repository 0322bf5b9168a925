package postgres

import (
	"context"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace/millrace/export/internal/record"
)

// A pgType is what an export needs from a row of pg_type.
type pgType struct {
	name string
	kind record.Kind
	// isStyled is set if the type's text may depend on the session's output styles.
	isStyled bool
	// A domain has baseOID and baseModifier. An array has elementOID and delimiter.
	baseOID, elementOID uint32
	baseModifier        int32
	delimiter           byte
	// isStructured is set if to_json gives something other than a string of the type's text.
	isStructured bool
	// extension is the extension that defines the type, if any, and schema the type's quoted schema.
	extension, schema string
	// localName is the name without a schema.
	localName string
	// moneyScale is the number of fractional digits of the type money.
	moneyScale int
}

// builtinTypes has the types with a fast path and the most common others, so that most exports need no lookup.
var builtinTypes = []struct {
	oid, arrayOID uint32
	name          string
	kind          record.Kind
	isStyled      bool
}{
	{pgtype.BoolOID, pgtype.BoolArrayOID, "boolean", record.Bool, false},
	{pgtype.Int2OID, pgtype.Int2ArrayOID, "smallint", record.Int16, false},
	{pgtype.Int4OID, pgtype.Int4ArrayOID, "integer", record.Int32, false},
	{pgtype.Int8OID, pgtype.Int8ArrayOID, "bigint", record.Int64, false},
	{pgtype.Float4OID, pgtype.Float4ArrayOID, "real", record.Float32, true},
	{pgtype.Float8OID, pgtype.Float8ArrayOID, "double precision", record.Float64, true},
	{pgtype.NumericOID, pgtype.NumericArrayOID, "numeric", record.Decimal, false},
	{pgtype.DateOID, pgtype.DateArrayOID, "date", record.Date, true},
	{pgtype.TimeOID, pgtype.TimeArrayOID, "time", record.Time, false},
	{pgtype.TimestampOID, pgtype.TimestampArrayOID, "timestamp", record.Timestamp, true},
	{pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID, "timestamptz", record.TimestampTZ, true},
	{pgtype.IntervalOID, pgtype.IntervalArrayOID, "interval", record.Interval, true},
	{pgtype.UUIDOID, pgtype.UUIDArrayOID, "uuid", record.UUID, false},
	{pgtype.ByteaOID, pgtype.ByteaArrayOID, "bytea", record.Bytes, true},
	{pgtype.JSONOID, pgtype.JSONArrayOID, "json", record.JSON, false},
	{pgtype.JSONBOID, pgtype.JSONBArrayOID, "jsonb", record.JSON, false},
	{pgtype.TextOID, pgtype.TextArrayOID, "text", record.Text, false},
	{pgtype.VarcharOID, pgtype.VarcharArrayOID, "varchar", record.Text, false},
	{pgtype.BPCharOID, pgtype.BPCharArrayOID, "char", record.Text, false},
	{pgtype.NameOID, pgtype.NameArrayOID, "name", record.Text, false},
	{pgtype.InetOID, pgtype.InetArrayOID, "inet", record.Text, false},
}

const moneyOID = 790

// selectTypes follows the rules of to_json: it nests composites, vectors such as
// int2vector, and types that are not built in and have a cast function to json.
const selectTypes = `SELECT t.oid, t.typbasetype,
	CASE WHEN t.typinput IN ('pg_catalog.array_in'::regproc) THEN t.typelem END,
	t.typtypmod, pg_catalog.format_type(t.oid, NULL), t.typdelim, t.typtype <> 'e',
	t.typtype = 'c' OR t.oid IN ('pg_catalog.record'::regtype, 'pg_catalog.int2vector'::regtype,
		'pg_catalog.oidvector'::regtype) OR t.oid >= 16384 AND t.typtype <> 'd' AND EXISTS (
		SELECT FROM pg_catalog.pg_cast WHERE castsource = t.oid AND casttarget = 'pg_catalog.json'::regtype
		AND castmethod = 'f'),
	(SELECT e.extname FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_extension e ON e.oid = d.refobjid
		WHERE d.classid = t.tableoid AND d.objid = t.oid AND d.deptype = 'e'
		AND pg_catalog.has_schema_privilege(t.typnamespace, 'USAGE')),
	t.typnamespace::regnamespace, t.typname, pg_catalog.scale(0::money::numeric)
	FROM pg_catalog.pg_type t WHERE t.oid = ANY ($1::oid[])`

// A typeCatalog maps OIDs to the types that a session has loaded.
type typeCatalog map[uint32]pgType

func newTypeCatalog() typeCatalog {
	types := make(typeCatalog, 2*len(builtinTypes))
	for _, t := range builtinTypes {
		types[t.oid] = pgType{name: t.name, kind: t.kind, isStyled: t.isStyled}
		types[t.arrayOID] = pgType{name: t.name + "[]", elementOID: t.oid, delimiter: ','}
	}
	return types
}

// loadTypes adds the given types, and those that they are based on.
func (c typeCatalog) loadTypes(ctx context.Context, leader *connection, oids []uint32) error {
	var missing []string
	for _, oid := range oids {
		if _, ok := c[oid]; !ok && oid != 0 {
			missing = append(missing, formatOID(oid))
			c[oid] = pgType{name: "unknown", isStyled: true} // it remains if the type is newer than the snapshot
		}
	}
	if len(missing) == 0 {
		return nil
	}
	results, err := leader.run(ctx, newStatement(selectTypes, formatArray(missing)))
	if err != nil {
		return err
	}
	var referenced []uint32
	for _, row := range results[0].Rows {
		t := pgType{
			baseOID:      uint32(parseInteger(row[1])),
			elementOID:   uint32(parseInteger(row[2])),
			baseModifier: int32(parseInteger(row[3])),
			name:         string(row[4]),
			delimiter:    row[5][0],
			isStyled:     parseBool(row[6]),
			isStructured: parseBool(row[7]),
			extension:    string(row[8]),
			schema:       string(row[9]),
			localName:    string(row[10]),
			moneyScale:   int(parseInteger(row[11])),
		}
		c[uint32(parseInteger(row[0]))] = t
		referenced = append(referenced, t.baseOID, t.elementOID)
	}
	return c.loadTypes(ctx, leader, referenced)
}

// getBaseOID returns oid, or for a domain the type that it is based on.
func (c typeCatalog) getBaseOID(oid uint32) uint32 {
	for c[oid].baseOID != 0 {
		oid = c[oid].baseOID
	}
	return oid
}

// isStructured is pgType.isStructured, through any domains and arrays.
func (c typeCatalog) isStructured(oid uint32) bool {
	t := c[c.getBaseOID(oid)]
	return t.isStructured || t.elementOID != 0 && c.isStructured(t.elementOID)
}

// getTextType returns the type of a value in text format.
func (c typeCatalog) getTextType(oid uint32, modifier int32, isUTF8Valid bool) (_ record.Type, isStyled bool) {
	t := c[oid]
	result := record.Type{Kind: t.kind, TextEncoded: true, ValidUTF8: isUTF8Valid}
	switch {
	case t.baseOID != 0:
		return c.getTextType(t.baseOID, t.baseModifier, isUTF8Valid)
	case t.elementOID != 0:
		var element record.Type
		element, t.isStyled = c.getTextType(t.elementOID, modifier, isUTF8Valid)
		result.Kind, result.Element, result.Delimiter = record.Array, &element, t.delimiter
	case t.kind == record.Decimal && modifier >= 4:
		// The precision is in the upper half, and the scale in 11 signed bits.
		result.Precision, result.Scale = int(modifier-4)>>16, int((modifier-4)&0x7ff^0x400)-0x400
	}
	return result, t.isStyled
}
