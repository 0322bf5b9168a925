// Jsonserver is a small JSON API built on package jsonio. It prices a cart:
//
//	go run ./examples/jsonserver
//	curl --compressed --json '[{"sku":"flour","quantity":3,"cents":250}]' localhost:8080/quote
//
// To run a load test:
//
//	wrk -t1 -c16 -d5s -s examples/jsonserver/quote.lua http://localhost:8080/quote
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/millrace/millrace/jsonio"
)

// The narrow integer types make decoding reject negative or very large amounts, so
// that no cart within the request limit can overflow the total.
type item struct {
	SKU      string `json:"sku"`
	Quantity uint16 `json:"quantity"`
	Cents    uint32 `json:"cents"`
}

type quote struct {
	Items      []item `json:"items"`
	TotalCents uint64 `json:"total_cents"`
}

func computeQuote(_ *http.Request, items []item) (quote, error) {
	result := quote{Items: items}
	for i, entry := range items {
		if entry.SKU == "" {
			return quote{}, &jsonio.Problem{
				Status:  http.StatusUnprocessableEntity,
				Detail:  "sku is required",
				Pointer: fmt.Sprintf("/%d/sku", i),
			}
		}
		result.TotalCents += uint64(entry.Quantity) * uint64(entry.Cents)
	}
	return result, nil
}

func newRouter() http.Handler {
	router := http.NewServeMux()
	router.Handle("POST /quote", jsonio.NewHandler(http.StatusOK, computeQuote, jsonio.Limit(1<<20)))
	return router
}

func main() {
	address := flag.String("addr", "localhost:8080", "address to listen on")
	flag.Parse()
	server := &http.Server{
		Addr:         *address,
		Handler:      newRouter(),
		ReadTimeout:  30 * time.Second,
		WriteTimeout: 30 * time.Second,
	}
	log.Printf("listening on %s", *address)
	log.Fatal(server.ListenAndServe())
}
