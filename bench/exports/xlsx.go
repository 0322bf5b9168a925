package exports

import (
	"path/filepath"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/internal/testserver"
)

// baselineXLSXScript is the fastest known alternative: ADBC into Arrow, and a writer in Rust. The
// writer does not support UUIDs or decimals, so the query casts them.
const baselineXLSXScript = `
import sys
from adbc_driver_postgresql import dbapi
from rustpy_xlsxwriter import FastExcel
with dbapi.connect(sys.argv[1]) as connection, connection.cursor() as cursor:
    cursor.execute("""SELECT id, public_id::text, customer_id, status, total::float8, latitude, gift, email, remark,
                      created_at, shipped_at, due_on FROM orders WHERE id <= 500000""")
    FastExcel(sys.argv[2]).sheet("Sheet1", cursor.fetch_arrow_table()).save()`

// compareCellsScript skips the timestamp columns, which the baseline rounds and writes without a
// time zone.
const compareCellsScript = `
import itertools, sys, openpyxl
sheets = [openpyxl.load_workbook(name, read_only=True).active.iter_rows(max_col=9, values_only=True)
          for name in sys.argv[1:]]
for actual, expected in itertools.zip_longest(*sheets):
    assert [v or None for v in actual] == [v or None for v in expected], (actual, expected)`

func (h *Harness) setUpXLSX(cleanup func(func())) ([]measure.Candidate, error) {
	url, err := h.getPostgresURL(job{}, cleanup)
	if err != nil {
		return nil, err
	}
	millrace, err := h.newMillraceProcess(job{table: "orders", extension: "xlsx"}, url, "--where", "id <= 500000")
	if err != nil {
		return nil, err
	}
	outputPath := filepath.Join(h.outputDirectory, "baseline.xlsx")
	python := filepath.Join(testserver.GetToolsDirectory(), "peer-xlsx", "bin", "python")
	return verifyCandidates(cleanup, func(actual, expected string) error {
		_, err := testserver.RunPython(compareCellsScript, actual, expected)
		return err
	}, millrace, process{
		name:       "ADBC, rustpy-xlsxwriter",
		outputPath: outputPath,
		args:       []string{python, "-c", baselineXLSXScript, url, outputPath},
	})
}
