package gcs_test

import (
	"context"
	"log"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/gcs"
	"github.com/millrace/millrace/export/sqlite"
)

func ExampleObject() {
	job := export.Job{Source: sqlite.File("app.db"), AllTables: true, Format: export.JSONLines{}}
	result, err := job.Run(context.Background(), gcs.Object{URL: "gs://backups/app/{table}.jsonl"})
	if err != nil {
		log.Fatal(err)
	}
	log.Println(result.Rows, "rows")
}
