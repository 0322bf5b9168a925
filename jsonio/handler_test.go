package jsonio_test

import (
	"bytes"
	"fmt"
	"log"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/millrace/millrace/jsonio"
	"github.com/millrace/millrace/pool"
)

func TestNewHandler_Responses(t *testing.T) {
	pool.CheckLeaks(t)
	var logOutput bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logOutput) // the default slog handler writes through package log

	handler := jsonio.NewHandler(http.StatusCreated, func(_ *http.Request, input account) (float64, error) {
		switch input.Name {
		case "conflict":
			return 0, fmt.Errorf("internal context: %w", &jsonio.Problem{Status: 409, Pointer: "/name"})
		case "unavailable":
			return 0, &jsonio.Problem{Status: 503, Detail: "retry later", Err: errInjected}
		case "failure":
			return 0, errInjected
		case "NaN":
			return math.NaN(), nil
		}
		return 1.5, nil
	}, jsonio.Limit(30))

	const problemType = " application/problem+json "
	const internalError = `500` + problemType + `{"title":"Internal Server Error","status":500}`
	for _, test := range []struct{ body, expected, expectedLog string }{
		{body: `{}`, expected: `201 application/json 1.5`},
		{
			body:     `{"name":"conflict"}`,
			expected: `409` + problemType + `{"title":"Conflict","status":409,"pointer":"/name"}`,
		},
		{
			body:        `{"name":"unavailable"}`,
			expected:    `503` + problemType + `{"title":"Service Unavailable","status":503,"detail":"retry later"}`,
			expectedLog: errInjected.Error(),
		},
		{body: `{"name":"failure"}`, expected: internalError, expectedLog: errInjected.Error()},
		{body: `{"name":"NaN"}`, expected: internalError, expectedLog: "encode response"},
		{
			body: strings.Repeat(" ", 31),
			expected: `413` + problemType + `{"title":"Request Entity Too Large","status":413,` +
				`"detail":"request body: JSON input is too large: the limit is 30 bytes"}`,
		},
	} {
		logOutput.Reset()
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, newJSONRequest(test.body))
		if actual := fmt.Sprintf("%d %s %s", w.Code, w.Header().Get("Content-Type"), w.Body); actual != test.expected {
			t.Errorf("%s:\n  actual %s\nexpected %s", test.body, actual, test.expected)
		}
		logged := logOutput.String()
		if !strings.Contains(logged, test.expectedLog) || test.expectedLog == "" && logged != "" {
			t.Errorf("%s: logged %q, expected %q", test.body, logged, test.expectedLog)
		}
	}
}

func TestNewHandler_NoBody(t *testing.T) {
	handler := jsonio.NewHandler(http.StatusAccepted, func(*http.Request, jsonio.NoBody) (jsonio.NoBody, error) {
		return jsonio.NoBody{}, nil
	})
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodDelete, "/", nil))
	if w.Code != http.StatusAccepted || w.Body.Len() != 0 {
		t.Errorf("response is %d %q, expected 202 without a body", w.Code, w.Body)
	}
}
