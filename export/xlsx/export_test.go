package xlsx

import (
	"github.com/millrace/millrace/export/internal/driver"
)

// SmallSheets is the format with lower limits on a sheet.
type SmallSheets struct {
	Format
	MaxRows int
	MaxSize int64
}

func (s SmallSheets) Bind(table driver.Binding) (driver.Encoding, error) {
	bound, err := s.Format.Bind(table)
	if e, ok := bound.(*encoding); ok {
		e.maxSheetRows, e.maxSheetSize = s.MaxRows, s.MaxSize
	}
	return bound, err
}
