//go:build !race && !poolcheck

package structs_test

import (
	"database/sql"
	"io"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/structs"
)

func TestNoAllocationPerRow(t *testing.T) {
	type row struct {
		ID      int
		Name    *string
		Score   sql.NullFloat64
		At      time.Time
		Address netip.Addr
		Total   string `export:",decimal"`
		Doc     string `export:",json"`
	}
	const rowCount = 50_000
	rows := slices.Repeat([]row{{
		ID: 1 << 20, Name: new("name"), Score: sql.NullFloat64{Float64: 0.5, Valid: true}, At: time.Now(),
		Address: netip.IPv6Loopback(), Total: "9.50", Doc: `{"a":1}`,
	}}, rowCount)
	for _, source := range []export.Source{structs.FromSlice(rows), structs.FromSeq(iterateSlice(rows))} {
		allocationCount := testing.AllocsPerRun(2, func() {
			job := export.Job{Source: source, AsText: []string{"ID"}}
			if _, err := job.Write(t.Context(), io.Discard); err != nil {
				t.Fatal(err)
			}
		})
		if allocationCount > rowCount/50 {
			t.Errorf("%T: %v allocations for %d rows", source, allocationCount, rowCount)
		}
	}
}
