// Gorm writes the open todos of a PostgreSQL database as CSV. GORM builds the
// query, and no row becomes a struct, so memory use is constant.
//
//	DATABASE_URL=postgres://app@db/shop go run . > todos.csv
package main

import (
	"context"
	"io"
	"log"
	"os"
	"time"

	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/sqlrows"
)

// Todo is the application's model. GORM omits soft-deleted rows.
type Todo struct {
	ID        uint
	Title     string
	Note      *string
	Done      bool
	CreatedAt time.Time
	DeletedAt gorm.DeletedAt
}

func exportOpenTodos(ctx context.Context, db *gorm.DB, w io.Writer) error {
	rows, err := db.WithContext(ctx).Model(&Todo{}).
		Select("id", "title", "note", "created_at").Where("done = ?", false).Order("id").Rows()
	if err != nil {
		return err
	}
	defer rows.Close()
	_, err = export.Job{Source: sqlrows.From(rows), Format: export.CSV{}}.Write(ctx, w)
	return err
}

func openDatabase(url string) (*gorm.DB, error) {
	// GORM's own logger writes to standard output, which is reserved for the rows.
	return gorm.Open(postgres.Open(url), &gorm.Config{Logger: logger.Discard})
}

func main() {
	url := os.Getenv("DATABASE_URL")
	if url == "" {
		log.Fatal("set DATABASE_URL to a PostgreSQL database that has the table todos")
	}
	db, err := openDatabase(url)
	if err == nil {
		err = exportOpenTodos(context.Background(), db, os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}
