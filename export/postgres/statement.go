package postgres

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/sqlscript"
)

// A statement is SQL with its parameters.
type statement struct {
	sql    string
	params []driver.Param
	// isDescribeOnly is set if the statement is parsed, which locks the relations
	// that it names, but is neither planned nor executed.
	isDescribeOnly bool
	// table, if set, is attached to the statement's error.
	table driver.TableName
	// origin, if set, maps the position of an error to the user's text.
	origin *origin
}

// An origin locates a part of the user's text inside a statement.
type origin struct {
	text string
	// prefix precedes the position in a message, if text is not a query.
	prefix string
	// textOffset in text and sqlOffset in the statement are the offsets of the same byte.
	textOffset, sqlOffset int
}

func newStatement(sql string, params ...driver.Param) statement {
	return statement{sql: sql, params: params}
}

// wrapSQL returns the statement with text before and after its SQL.
func (s statement) wrapSQL(prefix, suffix string) statement {
	s.sql = prefix + s.sql + suffix
	if s.origin != nil {
		shifted := *s.origin
		shifted.sqlOffset += len(prefix)
		s.origin = &shifted
	}
	return s
}

// encodeParams returns the parameters in text format, and their types. The type is 0 if the server infers it.
func (s statement) encodeParams() (values [][]byte, typeOIDs []uint32) {
	for _, param := range s.params {
		value, typeOID := encodeParam(param)
		values, typeOIDs = append(values, value), append(typeOIDs, typeOID)
	}
	return values, typeOIDs
}

func encodeParam(param driver.Param) (text []byte, typeOID uint32) {
	switch value := param.(type) {
	case string:
		return append([]byte{}, value...), 0
	case int64:
		// As for a literal, the type is integer if possible, since many functions accept no bigint.
		if math.MinInt32 <= value && value <= math.MaxInt32 {
			return strconv.AppendInt(nil, value, 10), pgtype.Int4OID
		}
		return strconv.AppendInt(nil, value, 10), pgtype.Int8OID
	case float64:
		return strconv.AppendFloat(nil, value, 'g', -1, 64), pgtype.Float8OID
	case bool:
		return strconv.AppendBool(nil, value), pgtype.BoolOID
	case []byte:
		if value == nil {
			return nil, pgtype.ByteaOID
		}
		return hex.AppendEncode([]byte(`\x`), value), pgtype.ByteaOID
	case time.Time:
		year, era := value.UTC().Year(), ""
		if year <= 0 {
			year, era = 1-year, " BC"
		}
		rest := value.UTC().Format("-01-02 15:04:05.999999999")
		return fmt.Appendf(nil, "%04d%s+00%s", year, rest, era), pgtype.TimestamptzOID
	}
	return nil, 0
}

// checkParamCount fails unless the highest placeholder in tokens is the number of params.
func checkParamCount(tokens []sqlscript.Token, params []driver.Param) error {
	placeholderCount := 0
	for i := 1; i < len(tokens); i++ {
		if number, err := strconv.Atoi(tokens[i].Text); err == nil && tokens[i-1].Text == "$" {
			placeholderCount = max(placeholderCount, number)
		}
	}
	if placeholderCount != len(params) {
		return driver.NewParamCountError(placeholderCount, len(params))
	}
	return nil
}

// setLocal changes a setting until the transaction ends, so that it affects
// neither a pooler's other clients nor the owner of a borrowed connection.
func setLocal(name, value string) statement {
	return newStatement("SET LOCAL " + name + " TO E" + driver.QuoteName(strings.ReplaceAll(value, `\`, `\\`), "'"))
}

// setConfig is setLocal for a value of any form, such as a list. It takes the
// transaction's snapshot. It returns no row, which a scan would take for data.
func setConfig(name string, value driver.Param) statement {
	return newStatement("SELECT WHERE pg_catalog.set_config($1, $2, true) IS NULL", name, value)
}

func quoteIdentifier(name string) string { return driver.QuoteName(name, `"`) }

func quoteTable(name driver.TableName) string {
	return quoteIdentifier(name.Schema) + "." + quoteIdentifier(name.Name)
}

// formatArray returns the array literal of items that need no quotes, such as OIDs.
func formatArray(items []string) string { return "{" + strings.Join(items, ",") + "}" }

// formatTextArray returns the array literal of any items.
func formatTextArray(items []string) string {
	escaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = `"` + escaper.Replace(item) + `"`
	}
	return formatArray(quoted)
}

// parseInteger returns the value of a numeric cell, truncated, or 0 for NULL.
func parseInteger(cell []byte) int64 {
	value, _ := strconv.ParseFloat(string(cell), 64)
	return int64(value)
}

func parseBool(cell []byte) bool { return string(cell) == "t" }
