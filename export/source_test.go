package export_test

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/record"
)

const null = exporttest.Null

// newSource returns a source of one table with the given rows.
func newSource(columns []record.Column, rows ...[]string) *exporttest.FakeSource {
	table := &exporttest.FakeTable{Name: export.TableName{Name: "t"}, Columns: columns, Splits: [][][]string{rows}}
	return exporttest.NewSource(table)
}

// generateSource returns a source whose splits are empty, small and large, and the lines of its CSV.
func generateSource(seed uint64, splitCount int) (*exporttest.FakeSource, []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	table := exporttest.NewTable("t", "n,s")
	table.Splits = make([][][]string, splitCount)
	var lines []string
	for split := range table.Splits {
		for range []int{0, 1, 40, 3000}[random.IntN(4)] {
			text := strings.Repeat(strconv.FormatUint(random.Uint64(), 36), 1+random.IntN(20))
			table.Splits[split] = append(table.Splits[split], []string{strconv.Itoa(len(lines)), text})
			lines = append(lines, strconv.Itoa(len(lines))+","+text+"\n")
		}
	}
	return exporttest.NewSource(table), lines
}

func writeToString(t *testing.T, job export.Job) string {
	t.Helper()
	var output strings.Builder
	_, err := job.Write(t.Context(), &output)
	exporttest.RequireNoError(t, err)
	return output.String()
}

// runInMemory returns each file of job, preceded by its table's name.
func runInMemory(t *testing.T, job export.Job) string {
	t.Helper()
	var output exporttest.Memory
	_, err := job.Run(t.Context(), &output)
	exporttest.RequireNoError(t, err)
	return output.String()
}
