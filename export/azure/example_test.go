package azure_test

import (
	"context"
	"log"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/azure"
	"github.com/millrace/millrace/export/sqlite"
)

func ExampleBlob() {
	job := export.Job{Source: sqlite.File("app.db"), AllTables: true, Format: export.JSONLines{}}
	result, err := job.Run(context.Background(), azure.Blob{URL: "az://backups/app/{table}.jsonl"})
	if err != nil {
		log.Fatal(err)
	}
	log.Println(result.Rows, "rows")
}
