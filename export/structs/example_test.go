package structs_test

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/structs"
)

func ExampleFromSlice() {
	type Order struct {
		ID    int64     `export:"id"`
		Total string    `export:"total,decimal"`
		Due   time.Time `export:"due,date"`
		Note  *string   `export:"note"`
	}
	due := time.Date(2027, 1, 6, 0, 0, 0, 0, time.UTC)
	orders := []Order{{ID: 1, Total: "9.50", Due: due}, {ID: 2, Total: "100.00", Due: due, Note: new("gift, wrapped")}}

	job := export.Job{Source: structs.FromSlice(orders)}
	if _, err := job.Write(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// id,total,due,note
	// 1,9.50,2027-01-06,
	// 2,100.00,2027-01-06,"gift, wrapped"
}

func ExampleFromSeq() {
	type Square struct {
		Side int `json:"side"`
		Area int `json:"area"`
	}
	squares := func(yield func(Square, error) bool) {
		for side := 1; side <= 2; side++ {
			if !yield(Square{Side: side, Area: side * side}, nil) {
				return
			}
		}
	}

	job := export.Job{Source: structs.FromSeq(squares), Format: export.JSONLines{}}
	if _, err := job.Write(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"side":1,"area":1}
	// {"side":2,"area":4}
}
