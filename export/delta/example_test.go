package delta_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/delta"
	"github.com/millrace/millrace/export/files"
	"github.com/millrace/millrace/export/parquet"
	"github.com/millrace/millrace/export/postgres"
)

func ExampleFormat() {
	job := export.Job{
		Source:      postgres.URL("postgres://app@db/shop"),
		Tables:      []string{"events"},
		PartitionBy: []string{"created_at:day"},
		Format:      delta.Format{Parquet: parquet.Format{Compression: parquet.Zstd}, Retain: 30 * 24 * time.Hour},
	}
	result, err := job.Sync(context.Background(), files.Path{Name: "lake"}, export.SyncOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Written.Files, "files written")
}
