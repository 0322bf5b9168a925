package mysql_test

import (
	"context"
	"log"
	"os"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/mysql"
)

func ExampleURL() {
	url := mariaDB.URL("") // such as mysql://app@db.example.com/shop?ssl-mode=verify_identity
	job := export.Job{
		Source: mysql.URL(url),
		Query:  "SELECT 1 AS id, ? AS title, 9.50 AS price",
		Params: []string{"Oil, for the wheel"},
	}
	if _, err := job.Write(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// id,title,price
	// 1,"Oil, for the wheel",9.50
}
