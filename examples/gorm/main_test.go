package main

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/testserver"
)

func TestExportOpenTodos(t *testing.T) {
	server, err := testserver.StartPostgres()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Stop()
	db, err := openDatabase(server.URL("postgres"))
	if err != nil {
		t.Fatal(err)
	}
	noon := time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC)
	todos := []Todo{
		{Title: "Oil the wheel, twice", CreatedAt: noon},
		{Title: "Done", Done: true},
		{Title: "Deleted"},
		{Title: "Open the sluice", Note: new(""), CreatedAt: noon},
	}
	err = errors.Join(db.AutoMigrate(&Todo{}), db.Create(&todos).Error, db.Delete(&todos[2]).Error)
	if err != nil {
		t.Fatal(err)
	}

	var actual strings.Builder
	err = exportOpenTodos(t.Context(), db, &actual)
	const expected = `id,title,note,created_at
1,"Oil the wheel, twice",,2024-05-01 12:00:00+00
4,Open the sluice,"",2024-05-01 12:00:00+00
`
	if err != nil || actual.String() != expected {
		t.Errorf("output = %q, %v; expected %q", actual.String(), err, expected)
	}
}
