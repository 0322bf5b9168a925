//go:build !race && !poolcheck

package postgres_test

import (
	"io"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/postgres"
)

func TestAllocations_NonePerRow(t *testing.T) {
	conn := openConnection(t, newDatabase(`CREATE TABLE mix AS SELECT g, g / 7.0 AS n, random() AS f,
		g % 2 = 0 AS b, now() AS at, current_date AS d, interval '1 day' AS i,
		md5(g::text)::uuid AS u, 'a "b", <c>' AS s, '\x00'::bytea AS raw, ARRAY['x "y"', NULL] AS tags,
			'{}'::json AS j FROM generate_series(1, 50000) g`))
	for _, format := range []export.Format{
		export.CSV{}, export.CSV{Excel: true, Binary: export.Base64}, export.TSV{}, export.JSON{},
		export.Template{Row: `{{.g}} {{json .tags}} {{.s | csv}} {{html .at}} {{if .n}}{{index . "f"}}{{end}}`},
	} {
		job := export.Job{Source: postgres.Conn(conn), Tables: []string{"mix"}, Format: format}
		if allocs := testing.AllocsPerRun(3, func() { must(job.Write(t.Context(), io.Discard)) }); allocs > 1000 {
			t.Errorf("%T: %v allocations for 50,000 rows", format, allocs)
		}
	}
}
