package exports

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strconv"
	"sync"

	"github.com/jackc/pgx/v5"
	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/postgres"
)

type todo struct {
	ID          int64
	Title, Note string
}

var writerPool = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 64<<10) }}

// exportWithGORM is a conventional GORM export with hand-optimized formatting.
func exportWithGORM(db *gorm.DB, destination io.Writer) error {
	var todos []todo
	if err := db.Table("todos_10k").Find(&todos).Error; err != nil {
		return err
	}
	w := writerPool.Get().(*bufio.Writer)
	defer writerPool.Put(w)
	w.Reset(destination)
	for _, t := range todos { // Flush reports any error
		_, _ = w.WriteString("{ID: ")
		_, _ = w.Write(strconv.AppendInt(w.AvailableBuffer(), t.ID, 10))
		_, _ = w.WriteString(", Title: ")
		_, _ = w.WriteString(t.Title)
		_, _ = w.WriteString(", Note: ")
		_, _ = w.WriteString(t.Note)
		_, _ = w.WriteString("},\n")
	}
	return w.Flush()
}

// setUpTemplate returns in-process candidates that reuse open connections.
func (h *Harness) setUpTemplate(cleanup func(func())) ([]measure.Candidate, error) {
	ctx := context.Background()
	url, err := h.getPostgresURL(job{}, cleanup)
	if err != nil {
		return nil, err
	}
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	cleanup(func() { _ = conn.Close(ctx) })
	db, err := gorm.Open(gormpostgres.Open(url), &gorm.Config{Logger: logger.Discard})
	if err != nil {
		return nil, err
	}
	job := export.Job{
		Source: postgres.Conn(conn), Tables: []string{"todos_10k"},
		Format: export.Template{Row: "{ID: {{.id}}, Title: {{.title}}, Note: {{.note}}},"},
	}
	var actual, expected bytes.Buffer
	if _, err := job.Write(ctx, &actual); err != nil {
		return nil, err
	}
	if err := exportWithGORM(db, &expected); err != nil || !bytes.Equal(actual.Bytes(), expected.Bytes()) {
		return nil, errors.Join(errors.New("the outputs differ"), err)
	}
	return []measure.Candidate{
		measure.NewRepeatedCandidate("millrace", 0, func() error {
			_, err := job.Write(ctx, io.Discard)
			return err
		}),
		measure.NewRepeatedCandidate("GORM, hand-tuned", 3.5, func() error { return exportWithGORM(db, io.Discard) }),
	}, nil
}
