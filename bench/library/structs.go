package library

import (
	"bufio"
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/parquet"
	"github.com/millrace/millrace/export/structs"
)

func listStructsBenchmarks() []measure.Benchmark {
	return []measure.Benchmark{
		{Name: "structs/csv", Setup: setUpStructsCSV(1_000_000, 3)},
		{Name: "structs/parquet", Setup: setUpStructsParquet(1_000_000, 1)},
		{Name: "sizes/structs-csv/10000", Setup: setUpStructsCSV(10_000, 0)},
		{Name: "sizes/structs-parquet/10000", Setup: setUpStructsParquet(10_000, 0)},
	}
}

// A purchase is a typical model of an application.
type purchase struct {
	ID       int64     `export:"id"       parquet:"id"`
	Customer int32     `export:"customer" parquet:"customer"`
	Status   string    `export:"status"   parquet:"status,dict"`
	Title    string    `export:"title"    parquet:"title"`
	Total    float64   `export:"total"    parquet:"total"`
	IsPaid   bool      `export:"paid"     parquet:"paid"`
	Created  time.Time `export:"created"  parquet:"created,timestamp(microsecond)"`
	Note     *string   `export:"note"     parquet:"note,optional"`
}

func generatePurchases(count int) []purchase {
	rng := rand.New(rand.NewPCG(1, 2))
	statuses := []string{"new", "paid", "shipped", "returned"}
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	rows := make([]purchase, count)
	for i := range rows {
		rows[i] = purchase{
			ID: int64(i + 1), Customer: rng.Int32N(100_000), Status: statuses[rng.IntN(len(statuses))],
			Title: fmt.Sprintf("Order of %d items from catalog %x", rng.IntN(20), rng.Uint32()),
			Total: float64(rng.IntN(100_000)) / 100, IsPaid: rng.IntN(2) == 0,
			Created: start.Add(time.Duration(i)*time.Second + time.Duration(rng.IntN(1e6))*time.Microsecond),
		}
		if rng.IntN(10) == 0 {
			rows[i].Note = new(`leave at the door, say "hello"`)
		}
	}
	return rows
}

// writePurchasesCSV is the tuned loop: one reused record, strconv, and a large buffer.
func writePurchasesCSV(w io.Writer, rows []purchase) error {
	writer := csv.NewWriter(bufio.NewWriterSize(w, 64<<10))
	record := []string{"id", "customer", "status", "title", "total", "paid", "created", "note"}
	_ = writer.Write(record) // errors are sticky
	for i := range rows {
		row := &rows[i]
		record[0] = strconv.FormatInt(row.ID, 10)
		record[1] = strconv.FormatInt(int64(row.Customer), 10)
		record[2], record[3] = row.Status, row.Title
		record[4] = strconv.FormatFloat(row.Total, 'f', -1, 64)
		record[5] = strconv.FormatBool(row.IsPaid)[:1]
		record[6] = row.Created.Format(time.RFC3339Nano) // the only layout with a fast path
		record[7] = ""
		if row.Note != nil {
			record[7] = *row.Note
		}
		_ = writer.Write(record)
	}
	writer.Flush()
	return writer.Error()
}

func exportPurchases(w io.Writer, rows []purchase, format export.Format) error {
	_, err := export.Job{Source: structs.FromSlice(rows), Format: format}.Write(context.Background(), w)
	return err
}

func setUpStructsCSV(rowCount int, target float64) setupFunc {
	return func(func(func())) ([]measure.Candidate, error) {
		rows := generatePurchases(rowCount)
		var actual, expected bytes.Buffer
		err := errors.Join(exportPurchases(&actual, rows, export.CSV{}), writePurchasesCSV(&expected, rows))
		if err != nil {
			return nil, err
		}
		// The outputs differ only in the notation of timestamps.
		if actual.String() != strings.NewReplacer("T", " ", "Z", "+00").Replace(expected.String()) {
			return nil, errors.New("the CSV outputs differ")
		}
		runExport := func() error { return exportPurchases(io.Discard, rows, export.CSV{}) }
		runLoop := func() error { return writePurchasesCSV(io.Discard, rows) }
		return []measure.Candidate{
			measure.NewRepeatedCandidate("millrace", 0, runExport),
			measure.NewRepeatedCandidate("encoding/csv", target, runLoop),
		}, nil
	}
}

func writePurchasesParquet(w io.Writer, rows []purchase) error {
	writer := parquetgo.NewGenericWriter[purchase](w, parquetgo.Compression(&parquetgo.Snappy))
	_, err := writer.Write(rows)
	return errors.Join(err, writer.Close())
}

func setUpStructsParquet(rowCount int, target float64) setupFunc {
	return func(func(func())) (candidates []measure.Candidate, err error) {
		rows := generatePurchases(rowCount)
		for _, writer := range []struct {
			name   string
			target float64
			write  func(io.Writer) error
		}{
			{name: "millrace", write: func(w io.Writer) error { return exportPurchases(w, rows, parquet.Format{}) }},
			{
				name: "parquet-go", target: target,
				write: func(w io.Writer) error { return writePurchasesParquet(w, rows) },
			},
		} {
			var file bytes.Buffer
			if err := writer.write(&file); err != nil {
				return nil, err
			}
			decoded, err := parquetgo.Read[purchase](bytes.NewReader(file.Bytes()), int64(file.Len()))
			if err != nil {
				return nil, err
			}
			if !slices.EqualFunc(decoded, rows, isSamePurchase) {
				return nil, fmt.Errorf("%s wrote different rows", writer.name)
			}
			run := func() error { return writer.write(io.Discard) }
			candidate := measure.NewRepeatedCandidate(writer.name, writer.target, run)
			candidates = append(candidates, withOutputSize(candidate, file.Len()))
		}
		return candidates, nil
	}
}

func isSamePurchase(a, b purchase) bool {
	isSameNote := a.Note == b.Note || a.Note != nil && b.Note != nil && *a.Note == *b.Note
	isSameTime := a.Created.Equal(b.Created)
	a.Note, a.Created = b.Note, b.Created
	return isSameNote && isSameTime && a == b
}
