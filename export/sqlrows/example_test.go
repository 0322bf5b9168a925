package sqlrows_test

import (
	"context"
	"database/sql"
	"log"
	"os"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/sqlrows"
)

func ExampleFrom() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	rows, err := db.QueryContext(ctx, "SELECT 1 AS id, 'Oil the wheel' AS title, NULL AS note")
	if err != nil {
		log.Fatal(err)
	}
	defer rows.Close()

	job := export.Job{Source: sqlrows.From(rows), Format: export.JSONLines{}}
	if _, err := job.Write(ctx, os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output: {"id":1,"title":"Oil the wheel","note":null}
}
