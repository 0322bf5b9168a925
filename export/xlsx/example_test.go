package xlsx_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/postgres"
	"github.com/millrace/millrace/export/xlsx"
)

func ExampleFormat() {
	job := export.Job{
		Source: postgres.URL(databaseURL),
		Query:  "SELECT 1 AS id, '=1+1' AS note, current_date AS due",
		Format: xlsx.Format{},
	}
	var workbook bytes.Buffer
	result, err := job.Write(context.Background(), &workbook)
	if err != nil {
		log.Fatal(err)
	}
	for _, c := range result.Tables[0].Columns {
		fmt.Printf("%s: %s\n", c.Name, c.FormatType)
	}
	// Output:
	// id: number
	// note: text
	// due: date
}
