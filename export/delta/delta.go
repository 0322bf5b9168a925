// Package delta is the Delta Lake table format for export.Job.Sync.
//
// Each table's directory has Parquet files and a transaction log. A sync that
// changes a table adds one version to its log, so readers switch to the new rows
// atomically and can still read earlier versions.
package delta

import (
	"cmp"
	"strings"
	"time"

	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/parquet"
)

// DefaultRetain is the value of a Format.Retain that is zero.
const DefaultRetain = 7 * 24 * time.Hour

// Format is Delta Lake. Its zero value writes Snappy-compressed files and retains them for DefaultRetain.
type Format struct {
	// Parquet has the options of the data files. Its Compat is ignored.
	Parquet parquet.Format
	// Retain is how long a version stays readable after the next one has replaced
	// it. Zero means DefaultRetain, and a negative value means no retention.
	Retain time.Duration `json:"-"` // a change does not invalidate any file
}

var _ dataset.TableFormat = Format{}

// Validate implements export.Format.
func (f Format) Validate() error { return f.Parquet.Validate() }

// GetRequirements implements export.Format.
func (f Format) GetRequirements() driver.Requirements { return f.Parquet.GetRequirements() }

// GetExtension implements export.Format.
func (f Format) GetExtension() string { return f.Parquet.GetExtension() }

// IsLogFile reports whether a path in a table's directory is part of its log. Job.Sync calls it.
func (Format) IsLogFile(path string) bool { return strings.HasPrefix(path, logDirectory) }

// isExpired reports whether a version that was replaced at the given time need not be readable now.
func (f Format) isExpired(replaced, now time.Time) bool {
	return f.Retain < 0 || now.Sub(replaced) > cmp.Or(f.Retain, DefaultRetain)
}
