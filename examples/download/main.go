// Download serves an export as an HTTP download, without buffering it.
//
//	go run ./examples/download
//	curl -OJ http://localhost:8080/orders.csv
package main

import (
	"context"
	"iter"
	"log"
	"log/slog"
	"mime"
	"net/http"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/structs"
)

// An Order is one row of the download.
type Order struct {
	ID       int64     `export:"id"`
	Customer string    `export:"customer"`
	Created  time.Time `export:"created_at"`
}

// A listOrdersFunc yields the orders, for example from a database or a paginated API.
type listOrdersFunc func(ctx context.Context) iter.Seq2[Order, error]

// A downloadWriter sets the download's headers just before the first byte, so that
// an earlier error can still be an ordinary response.
type downloadWriter struct {
	response              http.ResponseWriter
	fileName, contentType string
	hasStarted            bool
}

func (w *downloadWriter) Write(p []byte) (int, error) {
	if !w.hasStarted {
		w.hasStarted = true
		header := w.response.Header()
		header.Set("Content-Type", w.contentType)
		header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": w.fileName}))
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
	}
	return w.response.Write(p)
}

func newHandler(listOrders listOrdersFunc, logger *slog.Logger) http.HandlerFunc {
	return func(response http.ResponseWriter, request *http.Request) {
		ctx := request.Context() // it ends when the client disconnects
		output := &downloadWriter{response: response, fileName: "orders.csv", contentType: "text/csv; charset=utf-8"}
		job := export.Job{Source: structs.FromSeq(listOrders(ctx)), Format: export.CSV{}}
		_, err := job.Write(ctx, output)
		if err == nil {
			return
		}
		logger.ErrorContext(ctx, "export failed", "error", err)
		if output.hasStarted {
			// The status 200 has been sent. A normal return would make the truncated file look complete.
			panic(http.ErrAbortHandler)
		}
		http.Error(response, "export failed", http.StatusInternalServerError)
	}
}

func generateOrders(context.Context) iter.Seq2[Order, error] {
	return func(yield func(Order, error) bool) {
		start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
		for id := range int64(100_000) {
			if !yield(Order{ID: id, Customer: "Ada", Created: start.Add(time.Duration(id) * time.Minute)}, nil) {
				return
			}
		}
	}
}

func main() {
	mux := http.NewServeMux()
	mux.Handle("GET /orders.csv", newHandler(generateOrders, slog.Default()))
	server := &http.Server{Addr: "localhost:8080", Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
