package mysql

import (
	"cmp"
	"encoding/hex"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// A textRow is a row of one of this package's own queries, with "" for NULL.
type textRow []string

// getValue returns "" for a column that the row does not have.
func (r textRow) getValue(index int) string {
	if index >= len(r) {
		return ""
	}
	return r[index]
}

func (c *connection) queueQuery(sql string) { c.queueSQL(proto.COM_QUERY, sql) }

// readTextRows reads the reply to queueQuery.
func (c *connection) readTextRows() ([]textRow, error) {
	first, err := c.beginReply()
	if err != nil {
		return nil, err
	}
	if first[0] == proto.OK_HEADER {
		c.endReply()
		return nil, nil
	}
	columnCount, _ := cutLength(first)
	if _, err := c.readFields(int(columnCount)); err != nil {
		return nil, err
	}
	return c.collectRows(0)
}

// collectRows reads rows of strings, each after headerSize other bytes, to the end of the reply.
func (c *connection) collectRows(headerSize int) (rows []textRow, err error) {
	const nullMarker = 0xfb
	for {
		payload, err := c.readPayload()
		if err != nil {
			return nil, err
		}
		if isEOF(payload) {
			c.endReply()
			return rows, nil
		}
		var row textRow
		for data := payload[min(headerSize, len(payload)):]; len(data) > 0; {
			var value []byte
			if data[0] == nullMarker {
				data = data[1:]
			} else {
				value, data = cutString(data)
			}
			if data == nil {
				return nil, c.markFailed(record.ErrMalformedRow)
			}
			row = append(row, string(value))
		}
		rows = append(rows, row)
	}
}

func (c *connection) queryRows(sql string) ([]textRow, error) {
	c.queueQuery(sql)
	return c.readTextRows()
}

// queryRow returns the first row of a query, or nil. With params, it must select only strings that are not NULL.
func (c *connection) queryRow(sql string, params ...driver.Param) (textRow, error) {
	var rows []textRow
	var err error
	if len(params) == 0 {
		rows, err = c.queryRows(sql)
	} else {
		rows, err = c.queryPrepared(sql, params)
	}
	if len(rows) == 0 {
		return nil, err
	}
	return rows[0], err
}

func (c *connection) queryPrepared(sql string, params []driver.Param) ([]textRow, error) {
	c.queuePrepare(sql)
	prepared, err := c.readPrepared()
	if err != nil {
		return nil, err
	}
	c.queueExecute(prepared, params)
	if err := c.readResultFields(prepared); err != nil {
		return nil, err
	}
	return c.collectRows(getRowHeaderSize(len(prepared.fields)))
}

// executeStatements pipelines statements, and returns the first error. An error does not stop later statements.
func (c *connection) executeStatements(statements ...string) (firstErr error) {
	for _, sql := range statements {
		c.queueQuery(sql)
	}
	for range statements {
		_, err := c.readTextRows()
		firstErr = cmp.Or(firstErr, err)
	}
	return firstErr
}

// formatText returns text as an SQL literal that has the same meaning in every sql_mode.
func formatText(text string) string { return "_utf8mb4 X'" + hex.EncodeToString([]byte(text)) + "'" }

func quoteName(name string) string { return driver.QuoteName(name, "`") }

func quoteTable(name driver.TableName) string {
	if name.Schema == "" {
		return quoteName(name.Name)
	}
	return quoteName(name.Schema) + "." + quoteName(name.Name)
}

// buildValueTable returns a derived table with rowCount rows, whose column n has the SQL values from getValue.
func buildValueTable(rowCount int, getValue func(index int) string) string {
	selects := make([]string, rowCount)
	for i := range selects {
		selects[i] = "SELECT " + getValue(i) + " AS n"
	}
	return "(" + strings.Join(selects, " UNION ALL ") + ")"
}
