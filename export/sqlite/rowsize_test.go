//go:build full

package sqlite_test

import (
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/sqlite"
)

func TestRead_RowSizeLimit(t *testing.T) {
	path := createDatabase(t, `CREATE TABLE sizes (n); INSERT INTO sizes VALUES (1), (540000000);
		CREATE VIEW blobs AS SELECT zeroblob(n) AS data FROM sizes;`)
	job := export.Job{Source: sqlite.File(path), Tables: []string{"sizes", "blobs"}, AsText: []string{"data"}}
	err := exporttest.RequireFailure(t, job, export.ErrSource, export.CodeLimit)
	assertContains(t, err.Error(), "table blobs: row 2 exceeds the row size limit of 1 GiB")
}
