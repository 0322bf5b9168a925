package parquet

import (
	"encoding/binary"
	"errors"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

// A converter appends the value of a cell, which is not NULL, to a column. The
// text of an error is the Reason of a ValueError.
type converter func(c *column, cell []byte) error

var errInvalidUTF8 = errors.New("invalid UTF-8")

// An integerRange is the integers from minimum to maximum, which are stored with offset added.
type integerRange struct {
	minimum, maximum, offset int64
	reason                   string // for rejecting any other cell
}

func (r *integerRange) containsValue(value int64) bool {
	return uint64(value-r.minimum) <= uint64(r.maximum-r.minimum)
}

func (r *integerRange) newLeafType(name string, physical physicalType, node parquet.Node) leafType {
	leaf := leafType{typeName: name, physical: physical, node: node, validRange: *r}
	leaf.convert, leaf.loop = r.convertInt32, int32Loop
	if physical.getWidth() == 8 {
		leaf.convert, leaf.loop = r.convertInt64, int64Loop
	}
	return leaf
}

func (r *integerRange) convertInt32(c *column, cell []byte) error {
	if len(cell) != 4 || !r.containsValue(int64(int32(binary.BigEndian.Uint32(cell)))) {
		return errors.New(r.reason)
	}
	c.values.appendUint32(binary.BigEndian.Uint32(cell) + uint32(r.offset))
	return nil
}

func (r *integerRange) convertInt64(c *column, cell []byte) error {
	if len(cell) != 8 || !r.containsValue(int64(binary.BigEndian.Uint64(cell))) {
		return errors.New(r.reason)
	}
	c.values.appendUint64(binary.BigEndian.Uint64(cell) + uint64(r.offset))
	return nil
}

func convertBool(c *column, cell []byte) error {
	if len(cell) != 1 {
		return record.ErrMalformedRow
	}
	c.values.appendByte(decodeBool(cell[0]))
	return nil
}

func decodeBool(cell byte) (bit byte) {
	if cell == 't' {
		bit = 1
	}
	return bit
}

func convertInt16(c *column, cell []byte) error {
	if len(cell) != 2 {
		return record.ErrMalformedRow
	}
	c.values.appendUint32(uint32(int16(binary.BigEndian.Uint16(cell))))
	return nil
}

func convertUUID(c *column, cell []byte) error {
	if len(cell) != 16 {
		return record.ErrMalformedRow
	}
	*(*[16]byte)(c.values.extendBy(16)) = [16]byte(cell)
	return nil
}

func convertBytes(c *column, cell []byte) error {
	c.appendByteArray(cell)
	return nil
}

func convertText(c *column, cell []byte) error {
	if !utf8.Valid(cell) {
		return errInvalidUTF8
	}
	return convertBytes(c, cell)
}

// newFormattingConverter returns a converter that stores a cell's text.
func newFormattingConverter(format pgtext.Formatter) converter {
	return func(c *column, cell []byte) error {
		c.scratch = format(c.scratch[:0], cell)
		return convertBytes(c, c.scratch)
	}
}
