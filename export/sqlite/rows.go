package sqlite

import (
	"context"
	"encoding/binary"
	"math"
	"strconv"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

// PrepareRead implements driver.Session.
func (s *session) PrepareRead(context.Context, []int, int) (driver.ReadFunc, error) {
	return s.readScans, nil
}

func (s *session) readScans(ctx context.Context, reader int, queue driver.Queue) error {
	c := s.connections[reader]
	copier := rowCopier{connection: c, isUTF8: s.isUTF8}
	copier.formatText = pgtext.GetFormatter(record.Type{Kind: record.Dynamic})
	return c.runInterruptibly(ctx, func() error {
		for {
			scan, ok := queue.Claim()
			if !ok {
				return nil
			}
			plan := s.plans[scan.Table]
			err := driver.BuildRows(queue, scan, len(plan.Columns), func(builder *record.Builder) error {
				return copier.copySplit(plan, scan.Split, builder)
			})
			if err != nil {
				return err
			}
		}
	})
}

// A rowCopier copies a statement's rows into batches. Any column may hold any
// storage class, so each cell is Dynamic, unless its column is selected as text.
type rowCopier struct {
	connection *connection
	isUTF8     bool // the database's encoding
	formatText pgtext.Formatter
	number     [1 + 8]byte // a Dynamic cell
	text       []byte
	// largeValueSizes has the size of each value of the current row that exceeds largeValueSize.
	largeValueSizes []int
}

// largeValueSize is the size above which SQLite's copy of a value is freed before the value is encoded.
const largeValueSize = 32 << 20

var errOutOfMemory error = driver.NewSourceError(driver.CodeLimit, "SQLite ran out of memory")

func (c *rowCopier) copySplit(plan *scanPlan, split driver.Split, builder *record.Builder) error {
	sql, params, err := plan.buildSplitSQL(split)
	if err != nil {
		return err
	}
	// SQLite keeps a large value until its statement ends. An unfiltered scan of a
	// table can end there and resume cheaply, because OFFSET decodes no values.
	canResume := plan.rowids != nil && plan.table.selection.Where == ""
	var rowCount int64
	for offsetClause := ""; ; offsetClause = " LIMIT -1 OFFSET " + strconv.FormatInt(rowCount, 10) {
		prepared, err := c.connection.prepareStatement(sql+offsetClause, params)
		if err != nil {
			return err
		}
		copiedCount, isComplete, err := c.copyRows(prepared, plan.Columns, builder, canResume)
		prepared.close()
		if err != nil || copiedCount == 0 {
			return err
		}
		for _, size := range c.largeValueSizes {
			releaseFreedMemory(c.connection.tls, size)
		}
		if err := builder.EndRow(); err != nil || isComplete {
			return err
		}
		rowCount += copiedCount
	}
}

// copyRows copies rows until the end or, if canPause is set, through the first that
// has a large value. The caller must call EndRow for the last row.
func (c *rowCopier) copyRows(
	s statement, columns []record.Column, builder *record.Builder, canPause bool,
) (rowCount int64, isComplete bool, err error) {
	for {
		if hasRow, err := s.stepRow(); !hasRow {
			return rowCount, true, err
		}
		if rowCount > 0 {
			if err := builder.EndRow(); err != nil {
				return rowCount, false, err
			}
		}
		rowCount++
		c.largeValueSizes = c.largeValueSizes[:0]
		err := c.addRow(s, columns, builder)
		if err != nil || canPause && len(c.largeValueSizes) > 0 {
			return rowCount, false, err
		}
	}
}

// addRow begins a row, and adds the statement's current values to it.
func (c *rowCopier) addRow(s statement, columns []record.Column, builder *record.Builder) error {
	builder.BeginRow()
	for i := range columns {
		value := lib.Xsqlite3_column_value(s.tls, s.handle, int32(i))
		isText := columns[i].Kind == record.Text
		switch storageClass := lib.Xsqlite3_value_type(s.tls, value); storageClass {
		case lib.SQLITE_NULL:
			builder.AddNull()
		case lib.SQLITE_INTEGER:
			c.addNumber(builder, record.Int64, uint64(lib.Xsqlite3_value_int64(s.tls, value)), isText)
		case lib.SQLITE_FLOAT:
			c.addNumber(builder, record.Float64, math.Float64bits(lib.Xsqlite3_value_double(s.tls, value)), isText)
		default:
			if err := c.addBytes(builder, s.tls, value, storageClass, isText); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *rowCopier) addNumber(builder *record.Builder, kind record.Kind, word uint64, isText bool) {
	cell := c.number[:]
	if !isText {
		cell = builder.AddCell(len(cell))
	}
	cell[0] = byte(kind)
	binary.BigEndian.PutUint64(cell[1:], word)
	if isText {
		c.text = c.formatText(c.text[:0], cell)
		copy(builder.AddCell(len(c.text)), c.text)
	}
}

// addBytes adds a TEXT or BLOB value.
func (c *rowCopier) addBytes(
	builder *record.Builder, tls *libc.TLS, value uintptr, storageClass int32, isText bool,
) error {
	kind := record.Bytes
	if storageClass == lib.SQLITE_TEXT {
		kind = record.Text
	}
	// Read as a blob, text is not copied to append a terminator.
	var address uintptr
	if kind == record.Bytes || c.isUTF8 {
		address = lib.Xsqlite3_value_blob(tls, value)
	} else {
		address = lib.Xsqlite3_value_text(tls, value)
	}
	size := int(lib.Xsqlite3_value_bytes(tls, value))
	if address == 0 && size > 0 {
		return errOutOfMemory
	}
	if size > largeValueSize {
		c.largeValueSizes = append(c.largeValueSizes, size)
	}
	data := libc.GoBytes(address, size)
	cellSize := size
	if isText && kind == record.Bytes {
		cellSize = 2 + 2*size
	}
	if err := builder.CheckCellSize(cellSize); err != nil {
		return err
	}
	switch {
	case !isText:
		cell := builder.AddCell(1 + size)
		cell[0] = byte(kind)
		copy(cell[1:], data)
	case kind == record.Text:
		copy(builder.AddCell(size), data)
	default:
		pgtext.AppendHex(append(builder.AddCell(cellSize)[:0], `\x`...), data)
	}
	return nil
}
