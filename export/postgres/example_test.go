package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/postgres"
)

func ExampleURL() {
	job := export.Job{
		Source: postgres.URL(getHardCasesURL()),
		Query:  "SELECT k, v FROM partitioned WHERE k = $1",
		Params: []string{"1"},
	}
	if _, err := job.Write(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// k,v
	// 1,a
}

func ExamplePool() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, getHardCasesURL())
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	job := export.Job{Source: postgres.Pool(pool), Tables: []string{"partitioned"}, Format: export.JSONLines{}}
	if _, err := job.Write(ctx, os.Stdout); err != nil {
		fmt.Println(err)
	}
	// Output:
	// {"k":1,"v":"a"}
	// {"k":null,"v":"b"}
}

func ExampleShard() {
	ctx := context.Background()
	snapshot, err := postgres.Hold(ctx, getHardCasesURL(), "parent", time.Minute)
	if err != nil {
		log.Fatal(err)
	}
	defer snapshot.Close()
	for i := range 2 { // each could run on a machine of its own
		shard := postgres.Shard(getHardCasesURL(), snapshot.Token(), i, 2)
		job := export.Job{Source: shard, Format: export.CSV{NoHeader: true}}
		if _, err := job.Write(ctx, os.Stdout); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// 1
	// 2
}

func ExampleHoldSelection() {
	ctx := context.Background()
	selection := postgres.Selection{Tables: []string{"par*"}, ExcludeTables: []string{"partitioned"}}
	snapshot, err := postgres.HoldSelection(ctx, getHardCasesURL(), selection)
	if err != nil {
		log.Fatal(err)
	}
	defer snapshot.Close()
	job := export.Job{Source: postgres.Shard(getHardCasesURL(), snapshot.Token(), 0, 2)}
	descriptions, err := job.Describe(ctx)
	if err != nil {
		fmt.Println(err)
	}
	for _, description := range descriptions {
		fmt.Println(description.Name)
	}
	// Output: public.parent
}
