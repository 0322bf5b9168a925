package driver

import (
	"errors"
	"fmt"

	"github.com/millrace/millrace/export/internal/record"
)

// classifyRowSizeError gives a *record.RowSizeError its code and hint. It returns any other error unchanged.
func classifyRowSizeError(err error, scan Scan) error {
	if _, ok := errors.AsType[*record.RowSizeError](err); !ok {
		return err
	}
	if scan.Split != (Split{}) {
		// The bounds are not shown, because they may be values of a masked column.
		err = fmt.Errorf("in one range of a parallel scan, %w", err)
	}
	return NewSourceError(CodeLimit, "%w", err).
		WithHint("omit the row with Job.Where, or its largest column with Job.ExcludeColumns")
}
