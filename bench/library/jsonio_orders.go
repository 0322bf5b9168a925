package library

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
)

// An order is the record that the benchmarks use for text payloads.
type order struct {
	ID       int64       `json:"id"`
	Key      string      `json:"key"`
	Customer customer    `json:"customer"`
	Status   string      `json:"status"`
	Total    float64     `json:"total"`
	Note     string      `json:"note,omitempty"`
	Lines    []orderLine `json:"lines"`
}

type customer struct {
	ID       int    `json:"id"`
	Name     string `json:"name"`
	Email    string `json:"email"`
	Verified bool   `json:"verified"`
}

type orderLine struct {
	SKU      string `json:"sku"`
	Quantity int    `json:"quantity"`
}

// generateOrders returns the fewest orders whose JSON is at least size bytes long.
func generateOrders(size int) []order {
	r := rand.New(rand.NewPCG(1, 2))
	words := strings.Fields(`please leave the parcel at back door ring "twice" call before noon gift wrap fragile
		café 至急 thanks`)
	pickWord := func() string { return words[r.IntN(len(words))] }
	var orders []order
	for size > 0 {
		id := r.IntN(500_000)
		o := order{
			ID:  int64(1_000_000 + len(orders)),
			Key: fmt.Sprintf("%016x", r.Uint64()),
			Customer: customer{
				ID:       id,
				Name:     fmt.Sprint("Customer ", id),
				Email:    fmt.Sprintf("user%d@example.com", id),
				Verified: r.IntN(4) > 0,
			},
			Status: []string{"new", "paid", "shipped", "returned"}[r.IntN(4)],
			Total:  float64(r.IntN(500_000)) / 100,
		}
		for range r.IntN(12) - 3 {
			o.Note += pickWord() + " "
		}
		for range 1 + r.IntN(3) {
			o.Lines = append(o.Lines, orderLine{SKU: fmt.Sprintf("SKU-%05d", r.IntN(20_000)), Quantity: 1 + r.IntN(9)})
		}
		orders = append(orders, o)
		size -= len(mustMarshal(o)) + 1
	}
	return orders
}

// generateOrdersJSON returns the first size bytes of a JSON array of orders.
func generateOrdersJSON(size int) []byte { return mustMarshal(generateOrders(size))[:size] }

func mustMarshal[T any](v T) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err) // the types above always encode
	}
	return text
}
