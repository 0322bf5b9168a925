package s3_test

import (
	"context"
	"log"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/s3"
	"github.com/millrace/millrace/export/sqlite"
)

func ExampleObject() {
	job := export.Job{Source: sqlite.File("app.db"), AllTables: true, Format: export.JSONLines{}}
	result, err := job.Run(context.Background(), s3.Object{URL: "s3://backups/app/{table}.jsonl"})
	if err != nil {
		log.Fatal(err)
	}
	log.Println(result.Rows, "rows")
}
