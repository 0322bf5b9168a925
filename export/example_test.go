package export_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/files"
	"github.com/millrace/millrace/export/sqlite"
)

func ExampleJob_Write() {
	job := export.Job{Source: sqlite.File("../examples/sample.db"), Tables: []string{"todos"}}
	result, err := job.Write(context.Background(), os.Stdout)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Rows, "rows")
	// Output:
	// id,title,note,done,due,hours
	// 1,Dress the millstones,"Both, top and bed",1,2027-01-04,6.5
	// 2,Clear the race,,0,2027-01-11,2
	// 3,Mend the sluice,"The label says ""oak""",0,,0.25
	// 3 rows
}

func ExampleJob_Sync() {
	directory, err := os.MkdirTemp("", "lake")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(directory)

	job := export.Job{Source: sqlite.File("../examples/sample.db"), AllTables: true, Format: export.JSONLines{}}
	for range 2 {
		result, err := job.Sync(context.Background(), files.Path{Name: directory}, export.SyncOptions{})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("kept", result.Kept.Rows, "and wrote", result.Written.Rows, "rows")
	}
	// Output:
	// kept 0 and wrote 3 rows
	// kept 3 and wrote 0 rows
}

func ExampleError() {
	job := export.Job{Source: sqlite.File("../examples/sample.db"), Tables: []string{"todos"}, AsText: []string{"typo"}}
	_, err := job.Write(context.Background(), io.Discard)
	if failure, ok := errors.AsType[*export.Error](err); ok {
		fmt.Println(failure.Code, failure.Option, failure.Retryable)
		fmt.Println(failure.Hint)
	}
	// Output:
	// invalid_option Job.AsText false
	// the columns are id, title, note, done, due, hours
}

func ExampleJob_Describe() {
	job := export.Job{
		Source:  sqlite.File("../examples/sample.db"),
		Tables:  []string{"todos"},
		Columns: []string{"id", "due"},
	}
	tables, err := job.Describe(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tables[0].Columns, tables[0].EstimatedRows)
	// Output: [{id INTEGER text} {due DATE text}] 3
}

func ExampleTemplate() {
	job := export.Job{
		Source: sqlite.File("../examples/sample.db"),
		Tables: []string{"todos"},
		Format: export.Template{
			Header: "<ul>",
			Row: "<li>{{html .title}}{{if .due}}, by {{.due}}{{end}}" +
				"{{if gt .hours 4}} (long){{end}}</li>",
			Footer: "</ul> <!-- {{.Rows}} -->",
		},
	}
	if _, err := job.Write(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// <ul>
	// <li>Dress the millstones, by 2027-01-04 (long)</li>
	// <li>Clear the race, by 2027-01-11</li>
	// <li>Mend the sluice</li>
	// </ul> <!-- 3 -->
}
