package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestQuote_Responses(t *testing.T) {
	for body, expected := range map[string]struct {
		status    int
		substring string
	}{
		`[{"sku":"flour","quantity":3,"cents":250},{"sku":"salt","quantity":1,"cents":5}]`: {200, `"total_cents":755`},
		`[{"quantity":-1}]`:    {400, `"pointer":"/0/quantity"`},
		`[{"sku":"flour"},{}]`: {422, `"pointer":"/1/sku"`},
	} {
		r := httptest.NewRequest(http.MethodPost, "/quote", strings.NewReader(body))
		r.Header.Set("Content-Type", "application/json")
		w := httptest.NewRecorder()
		newRouter().ServeHTTP(w, r)
		if w.Code != expected.status || !strings.Contains(w.Body.String(), expected.substring) {
			t.Errorf("%s: response is %d %s, expected %+v", body, w.Code, w.Body, expected)
		}
	}
}
