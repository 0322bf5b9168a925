package parquet

import (
	"bytes"
	"errors"

	"github.com/millrace/millrace/export/internal/record"
)

var (
	errArrayBounds     = errors.New("a Parquet LIST cannot store an array's lower bound")
	errArrayDimensions = errors.New("a Parquet LIST has only one dimension")
)

// gatherLists is gatherCells for array literals.
func (c *column) gatherLists(rows *tile) error {
	for i, cursor := range rows.cursors {
		cell, rest := record.CutCell(rows.data[cursor:])
		if rest == nil {
			return record.ErrMalformedRow
		}
		rows.cursors[i] = uint32(len(rows.data) - len(rest))
		if cell == nil {
			c.appendLevels(0, nullLevel)
		} else if err := c.appendList(cell); err != nil {
			if errors.Is(err, record.ErrMalformedRow) {
				return err
			}
			c.recordValueError(rows, i, cell, err)
		}
	}
	return nil
}

func (c *column) appendLevels(repetition, definition byte) {
	c.repetitionLevels.appendByte(repetition)
	c.definitionLevels.appendByte(definition)
}

func (c *column) appendList(literal []byte) error {
	if hasBounds := c.array.Reset(literal, c.source.Delimiter); hasBounds {
		return errArrayBounds
	}
	if token, _ := c.array.Next(); token != record.ArrayOpen {
		return record.ErrMalformedRow
	}
	if len(literal) >= minBorrowedSize {
		c.reserveElements(literal)
	}
	for repetition := byte(0); ; repetition = 1 {
		switch token, text := c.array.Next(); token {
		case record.ArrayElement:
			if err := c.convert(c, text); err != nil {
				return err
			}
			c.appendLevels(repetition, elementLevel)
		case record.ArrayNull:
			c.appendLevels(repetition, nullElementLevel)
		case record.ArrayClose:
			if repetition == 0 {
				c.appendLevels(0, valueLevel)
			}
			if token, _ = c.array.Next(); token != record.ArrayEnd {
				return record.ErrMalformedRow
			}
			return nil
		case record.ArrayOpen:
			return errArrayDimensions
		default:
			return record.ErrMalformedRow
		}
	}
}

// reserveElements grows the vectors once for a long array. Repeated doubling would triple their memory.
func (c *column) reserveElements(literal []byte) {
	maxCount := bytes.Count(literal, []byte{c.source.Delimiter}) + 1
	c.repetitionLevels.reserveCapacity(maxCount)
	c.definitionLevels.reserveCapacity(maxCount)
	if width := c.physical.getWidth(); width > 0 {
		c.values.reserveCapacity(width * maxCount)
	} else {
		c.values.reserveCapacity(len(literal))
		c.offsets.reserveCapacity(4 * maxCount)
	}
}
