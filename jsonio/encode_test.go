package jsonio_test

import (
	"errors"
	"math"
	"testing"

	"github.com/millrace/millrace/jsonio"
	"github.com/millrace/millrace/pool"
)

// A reentrantMarshaler calls Append while Append is encoding it.
type reentrantMarshaler struct{ value any }

func (m reentrantMarshaler) MarshalJSON() ([]byte, error) { return jsonio.Append(nil, m.value) }

func TestAppend_Reentrant(t *testing.T) {
	pool.CheckLeaks(t)
	actual, err := jsonio.Append([]byte("kept"), []any{1, reentrantMarshaler{value: math.NaN()}})
	if string(actual) != "kept" || err == nil {
		t.Errorf("result is %s, %v; expected dst and an error", actual, err)
	}
	actual, err = jsonio.Append([]byte("kept"), []any{1, reentrantMarshaler{value: "<"}})
	if expected := `kept[1,"\u003c"]`; string(actual) != expected || err != nil {
		t.Errorf("result is %s, %v; expected %s", actual, err, expected)
	}
}

// A failOnceMarshaler stands for a method that consumes a stream.
type failOnceMarshaler struct{ callCount int }

func (m *failOnceMarshaler) MarshalJSON() ([]byte, error) {
	m.callCount++
	if m.callCount == 1 {
		return nil, errInjected
	}
	return []byte("[]"), nil
}

func TestAppend_DoesNotRetryFailedMarshaler(t *testing.T) {
	if _, err := jsonio.Append(nil, make([]failOnceMarshaler, 1)); !errors.Is(err, errInjected) {
		t.Errorf("error is %v, expected %v", err, errInjected)
	}
}
