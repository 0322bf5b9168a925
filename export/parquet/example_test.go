package parquet_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/parquet"
	"github.com/millrace/millrace/export/postgres"
)

func ExampleFormat() {
	job := export.Job{
		Source: postgres.URL(getDatabaseURL()),
		Query:  "SELECT 1 AS id, 9.99::numeric(8, 2) AS total, now() AS at, ARRAY['new'] AS tags",
		Format: parquet.Format{Compression: parquet.Zstd},
	}
	var file bytes.Buffer
	result, err := job.Write(context.Background(), &file)
	if err != nil {
		log.Fatal(err)
	}
	for _, column := range result.Tables[0].Columns {
		fmt.Println(column.Name, column.FormatType)
	}
	// Output:
	// id INT32
	// total DECIMAL(8,2)
	// at TIMESTAMP(MICROS, UTC)
	// tags LIST<STRING>
}
