package files_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/files"
	"github.com/millrace/millrace/export/sqlite"
)

func ExamplePath() {
	directory, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(directory)

	job := export.Job{
		Source:  sqlite.File("file::memory:"),
		Query:   "VALUES (1), (2), (3)",
		MaxRows: 2,
	}
	if _, err := job.Run(context.Background(), files.Path{Name: filepath.Join(directory, "numbers.csv")}); err != nil {
		log.Fatal(err)
	}

	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		fmt.Println(entry.Name())
	}
	// Output:
	// _numbers.csv.manifest
	// numbers-00001.csv
	// numbers-00002.csv
}
