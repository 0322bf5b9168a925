package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pgtext"
)

// recordValueError keeps the column's first error. index is that of the row within the tile.
func (c *column) recordValueError(rows *tile, index int, cell []byte, reason error) {
	if c.valueError != nil {
		return
	}
	row := rows.group.RowOffset + int64(rows.firstRow+index) + 1
	text := pgtext.GetFormatter(c.source.Type)(nil, cell)
	if errors.Is(reason, errInvalidUTF8) {
		c.valueError = driver.NewEncodingError(c.source.Name, row, text)
		return
	}
	c.valueError = driver.NewValueError(c.source.Name, row, text, reason.Error())
	c.acceptsAsText = true
}

// joinValueErrors returns one error for all the columns that have one, in the
// order of their rows, or nil.
func joinValueErrors(columns []column) error {
	var valueErrors []*driver.ValueError
	var options, otherHints []string
	for i := range columns {
		c := &columns[i]
		if c.valueError == nil {
			continue
		}
		valueErrors = append(valueErrors, c.valueError)
		if c.acceptsAsText {
			options = append(options, fmt.Sprintf("Job.AsText %q", c.source.Name))
		} else {
			otherHints = append(otherHints, c.valueError.Hint)
		}
	}
	switch len(valueErrors) {
	case 0:
		return nil
	case 1:
		return valueErrors[0]
	}
	slices.SortStableFunc(valueErrors, func(a, b *driver.ValueError) int { return cmp.Compare(a.Row, b.Row) })
	causes := make([]error, len(valueErrors))
	for i, valueError := range valueErrors {
		causes[i] = valueError
	}
	var hints []string
	if len(options) > 0 {
		hints = append(hints, "export the columns as text with "+strings.Join(options, " "))
	}
	for _, hint := range slices.Compact(otherHints) {
		hints = append(hints, "for invalid UTF-8, "+hint)
	}
	err := driver.NewError(driver.ErrValue, driver.CodeValue,
		"%d columns have values that Parquet cannot represent:\n%w", len(causes), errors.Join(causes...))
	return err.WithHint("%s", strings.Join(hints, "; "))
}
