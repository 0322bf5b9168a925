//go:build !race && !poolcheck

package sqlite_test

import (
	"io"
	"testing"
)

func TestRead_NoAllocationPerRow(t *testing.T) {
	script := "CREATE TABLE t AS" + buildSeries(100_000) + "SELECT i, i / 7.0, 'a,' || i, x'00', NULL FROM g"
	job := newTableJob(createDatabase(t, script), "t")
	allocationCount := testing.AllocsPerRun(3, func() {
		_, err := job.Write(t.Context(), io.Discard)
		requireNoError(t, err)
	})
	if allocationCount > 1000 {
		t.Errorf("%v allocations for 100,000 rows", allocationCount)
	}
}
