//go:build !race && !poolcheck

package jsonio_test

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/jsonio"
)

func TestAllocations(t *testing.T) {
	type record struct {
		Owner   *account
		Price   float64
		Created time.Time `json:",omitzero"`
		Data    []byte
		Labels  map[string]any
	}
	records := slices.Repeat([]record{{
		Owner:   &account{Name: "<é>"},
		Price:   1.0 / 3,
		Created: time.Now(),
		Data:    []byte("data"),
		Labels:  map[string]any{"b": 1.5, "a": []any{"x", nil}},
	}}, 100)
	var text []byte
	var decoded account
	reader := new(strings.Reader)
	writer := jsonio.NewLineWriter[record](io.Discard)
	for name, run := range map[string]func() error{
		"Append": func() (err error) {
			text, err = jsonio.Append(text[:0], &records)
			return err
		},
		"Decode": func() error {
			reader.Reset(`{"admin":true}`)
			return jsonio.Decode(reader, &decoded)
		},
		"LineWriter.Write": func() error { return writer.Write(records[0]) },
	} {
		allocationCount := testing.AllocsPerRun(100, func() {
			if err := run(); err != nil {
				t.Fatal(err)
			}
		})
		if allocationCount != 0 {
			t.Errorf("%s: %v allocations, expected 0", name, allocationCount)
		}
	}
}
