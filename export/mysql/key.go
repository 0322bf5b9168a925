package mysql

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"
	"uuid"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export/internal/record"
)

const forcePrimaryKey = " FORCE INDEX (PRIMARY)"

// A keyKind is a family of types whose values can bound a range.
type keyKind uint8

const (
	keyUnsupported keyKind = iota
	keyInteger
	keyDecimal
	keyText
	keyBinary
	keyDateTime
	keyUUID
)

// keyKinds omits ENUM and SET, which sort and compare differently, floats, whose
// text is inexact, and TIMESTAMP, whose comparisons depend on the time zone.
var keyKinds = map[string]keyKind{
	"tinyint": keyInteger, "smallint": keyInteger, "mediumint": keyInteger, "int": keyInteger, "bigint": keyInteger,
	"decimal": keyDecimal, "char": keyText, "varchar": keyText, "binary": keyBinary, "varbinary": keyBinary,
	"date": keyDateTime, "datetime": keyDateTime, "uuid": keyUUID,
}

// getBaseType returns a declared type without its length and attributes.
func getBaseType(declaredType string) string {
	return declaredType[:strings.IndexAny(declaredType+" ", "( ")]
}

type keyColumn struct {
	name string
	kind keyKind
	// charset and collation apply to keyText. Without a collation, the column's own is implied.
	charset, collation string
}

// A splitKey is the columns by whose ranges a table is divided.
type splitKey struct {
	columns []keyColumn
	// isPrimary is false for Selection.SplitBy.
	isPrimary bool
	// isUnique is false for a prefix of the primary key.
	isUnique bool
	// signature changes with the names, types and collations of the columns.
	signature string
}

// A boundary has one value for each column of a key, in the form of
// keyColumn.buildSelectItem. A nil boundary is unbounded.
type boundary []string

func (k *splitKey) String() string {
	names := make([]string, len(k.columns))
	for i, column := range k.columns {
		names[i] = column.name
	}
	return strings.Join(names, ", ")
}

// filtersByIndex reports whether an index may evaluate the table's condition.
func (t *table) filtersByIndex() bool {
	where := newSQLText(t.selection.Where)
	return slices.ContainsFunc(t.definition.columns, func(column columnDefinition) bool {
		return column.isIndexed && where != "" && where.mayReferTo(column.name)
	})
}

// isOrderedByKey reports whether a table is read in primary key order. That must
// not depend on the number of readers. A condition on an indexed column is left
// to the optimizer, since a scan of the primary key could be far slower.
func (s *session) isOrderedByKey(t *table) bool {
	hasKey := len(t.definition.primaryKey) > 0
	return hasKey && t.selection.Cursor == nil && (s.request.IsSync || !t.filtersByIndex())
}

// buildKeyOrder qualifies the columns, since an alias in the select list may have the same name.
func buildKeyOrder(t *table) string {
	items := make([]string, len(t.definition.primaryKey))
	for i, part := range t.definition.primaryKey {
		items[i] = quoteName(t.name.Name) + "." + quoteName(part.name)
		if part.isDescending {
			items[i] += " DESC"
		}
	}
	return strings.Join(items, ", ")
}

// choosePrimaryKey returns the longest prefix of a table's primary key that can bound a range, or the reason for none.
func (s *session) choosePrimaryKey(t *table) (_ *splitKey, reason string) {
	parts := t.definition.primaryKey
	switch {
	case !t.relation.isTable:
		return nil, "a view needs Job.SplitBy"
	case !t.isInnoDB():
		return nil, "the engine " + t.relation.engine + " has no snapshot"
	case len(parts) == 0:
		return nil, "no usable primary key"
	case !s.isOrderedByKey(t):
		return nil, "the condition may use an index"
	case s.usesVariables("SELECT " + t.selection.Where):
		return nil, "the condition uses a variable"
	case s.callsVolatileFunction(t.selection.Where):
		return nil, "the condition calls a volatile function"
	case slices.ContainsFunc(parts, func(part keyPart) bool { return t.hidesColumn(part.name) }):
		return nil, "a primary key column is omitted, masked or exported as text"
	}
	key := &splitKey{isPrimary: true}
	hash := sha256.New()
	for _, part := range parts {
		baseType := getBaseType(part.declaredType)
		// MariaDB's indexes pad a CHAR even if its collation does not.
		isInconsistent := baseType == "char" && strings.Contains(part.collation, "nopad")
		if keyKinds[baseType] == keyUnsupported || part.isDescending || isInconsistent {
			break
		}
		charset, _, _ := strings.Cut(part.collation, "_")
		column := keyColumn{name: part.name, kind: keyKinds[baseType], charset: charset, collation: part.collation}
		key.columns = append(key.columns, column)
		_, _ = fmt.Fprintf(hash, "%q %q %q\n", part.name, part.declaredType, part.collation)
	}
	if len(key.columns) == 0 {
		return nil, "the primary key is descending or has the type " + parts[0].declaredType
	}
	key.isUnique = len(key.columns) == len(parts)
	key.signature = hex.EncodeToString(hash.Sum(nil)[:6])
	return key, ""
}

// hidesColumn reports whether a column's values must not appear in a boundary, which a sync stores.
func (t *table) hidesColumn(name string) bool {
	isSame := func(other string) bool { return strings.EqualFold(other, name) }
	selection := t.selection
	isOmitted := selection.Columns != nil && !slices.ContainsFunc(selection.Columns, isSame)
	return isOmitted || slices.ContainsFunc(slices.Concat(selection.AsText, selection.SensitiveColumns), isSame)
}

// getUserSQL returns the text that the user wrote for t, as a statement.
func (t *table) getUserSQL() string {
	if t.query != nil {
		return t.query.SQL
	}
	return "SELECT " + t.selection.Where
}

// canUseSplitBy reports whether t has a SplitBy column that may apply.
func (s *session) canUseSplitBy(t *table) bool {
	if t.selection.SplitBy == "" || t.relation.isTable && !t.isInnoDB() {
		return false
	}
	return !s.usesVariables(t.getUserSQL()) && !s.callsVolatileFunction(t.getUserSQL())
}

// chooseSplitByKey returns the key for Selection.SplitBy, or the reason for none.
func (s *session) chooseSplitByKey(t *table, fields []field) (_ *splitKey, reason string, err error) {
	if !s.canUseSplitBy(t) {
		return nil, "Job.SplitBy does not apply to SQL with variables or volatile functions, " +
			"or to an engine without snapshots", nil
	}
	f, ok := findField(fields, t.selection.SplitBy)
	if !ok {
		return nil, "the column of Job.SplitBy is not selected", nil
	}
	column := keyColumn{name: f.name}
	wire := getWireType(f, t.scan.origins[slices.Index(fields, f)])
	switch {
	case f.columnType == proto.MYSQL_TYPE_BIT, f.columnType == proto.MYSQL_TYPE_YEAR,
		f.columnType == proto.MYSQL_TYPE_GEOMETRY, f.columnType == proto.MYSQL_TYPE_NULL,
		f.flags&(proto.ENUM_FLAG|proto.SET_FLAG) != 0:
	case isInteger(wire.kind):
		column.kind = keyInteger
	case wire.kind == record.Decimal:
		column.kind = keyDecimal
	case wire.kind == record.TimestampTZ && !s.zone.isFixed:
		return nil, "Job.SplitBy needs a fixed Job.TimeZone, such as UTC, for a TIMESTAMP", nil
	case wire.kind == record.Date, wire.kind == record.Timestamp, wire.kind == record.TimestampTZ:
		column.kind = keyDateTime
	case wire.kind == record.UUID, f.isUUID:
		column.kind = keyUUID
	case wire.kind == record.Bytes:
		column.kind = keyBinary
	case wire.kind == record.Text && !f.hasPluginType:
		err = s.loadCollations()
		column.kind, column.charset = keyText, s.charsets.names[f.collationID]
	}
	if column.kind == keyUnsupported {
		return nil, "the type of the column of Job.SplitBy cannot bound a range", nil
	}
	return &splitKey{columns: []keyColumn{column}}, "", err
}

// buildSelectItem returns the expression for a value's ASCII form.
func (c keyColumn) buildSelectItem() string {
	if c.kind == keyText || c.kind == keyBinary {
		return "HEX(" + quoteName(c.name) + ")"
	}
	return "CAST(" + quoteName(c.name) + " AS CHAR)"
}

// isValidValue guards formatValue, since a boundary may come from a manifest. It
// also rejects dates such as 0000-00-00, which some SQL modes refuse as a literal.
func (c keyColumn) isValidValue(value string) bool {
	var err error
	switch c.kind {
	case keyInteger, keyDecimal:
		integer, fraction, hasFraction := strings.Cut(strings.TrimPrefix(value, "-"), ".")
		return isDigits(integer) && (!hasFraction || c.kind == keyDecimal && isDigits(fraction))
	case keyDateTime:
		_, err = time.Parse(time.DateTime[:min(len(value), len(time.DateTime))], value)
		return err == nil && len(value) >= len(time.DateOnly) && !strings.HasPrefix(value, "0000")
	case keyUUID:
		_, err = uuid.Parse(value)
	default:
		_, err = hex.DecodeString(value)
	}
	return err == nil
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// formatValue returns a valid value as an SQL literal.
func (c keyColumn) formatValue(value string) string {
	switch {
	case c.kind == keyInteger || c.kind == keyDecimal:
		return value
	case c.kind == keyBinary:
		return "_binary X'" + value + "'"
	case c.kind != keyText:
		return "'" + value + "'"
	case c.collation == "":
		return "_" + c.charset + " X'" + value + "'"
	}
	return "_" + c.charset + " X'" + value + "' COLLATE " + c.collation
}

func (k *splitKey) isValidBoundary(b boundary) bool {
	return slices.EqualFunc(k.columns, b, keyColumn.isValidValue)
}

// encodeBoundary returns the Start or End of a driver.Split.
func (k *splitKey) encodeBoundary(b boundary) string {
	if b == nil {
		return ""
	}
	return k.signature + ":" + strings.Join(b, ",")
}

// decodeBoundary reverses encodeBoundary. It fails for the boundary of a different key.
func (k *splitKey) decodeBoundary(text string) (_ boundary, ok bool) {
	if text == "" {
		return nil, true
	}
	values, hasSignature := strings.CutPrefix(text, k.signature+":")
	b := boundary(strings.Split(values, ","))
	return b, hasSignature && k.isValidBoundary(b)
}

// buildRange returns the conditions for the keys from start to end, which is exclusive.
// startOperator is ">=" or ">".
func (k *splitKey) buildRange(start boundary, startOperator string, end boundary) (conditions []string) {
	if start != nil {
		conditions = append(conditions, k.buildComparison(startOperator, start))
	}
	if end != nil {
		conditions = append(conditions, k.buildComparison("<", end))
	}
	if !k.isPrimary {
		conditions = append(conditions, quoteName(k.columns[0].name)+" IS NOT NULL")
	}
	return conditions
}

// buildComparison expands a row comparison, for which the servers would not use the index.
func (k *splitKey) buildComparison(operator string, b boundary) string {
	condition := ""
	for i, column := range slices.Backward(k.columns) {
		name, literal := quoteName(column.name), column.formatValue(b[i])
		if condition == "" {
			condition = name + " " + operator + " " + literal
		} else {
			condition = fmt.Sprintf("%s %c %s OR %[1]s = %[3]s AND (%s)", name, operator[0], literal, condition)
		}
	}
	return condition
}

// getDistance returns end minus start, if the key is one integer column and both are bounded.
func (k *splitKey) getDistance(start, end boundary) (distance *big.Int, ok bool) {
	if len(k.columns) != 1 || k.columns[0].kind != keyInteger || start == nil || end == nil {
		return nil, false
	}
	first, _ := new(big.Int).SetString(start[0], 10)
	last, _ := new(big.Int).SetString(end[0], 10)
	return last.Sub(last, first), true
}
