package main

import (
	"context"
	"errors"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// startDownload returns the response once its header has arrived.
func startDownload(t *testing.T, listOrders listOrdersFunc) *http.Response {
	t.Helper()
	server := httptest.NewServer(newHandler(listOrders, slog.New(slog.DiscardHandler)))
	t.Cleanup(server.Close)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := server.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

func TestDownload_Success(t *testing.T) {
	response := startDownload(t, generateOrders)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || strings.Count(string(body), "\n") != 100_001 {
		t.Errorf("body = %.80q, error = %v", body, err)
	}
	for name, expected := range map[string]string{
		"Content-Type":        "text/csv; charset=utf-8",
		"Content-Disposition": "attachment; filename=orders.csv",
	} {
		if actual := response.Header.Get(name); actual != expected {
			t.Errorf("%s = %q, expected %q", name, actual, expected)
		}
	}
}

var errDatabase = errors.New("database is unavailable")

func TestDownload_FailureBeforeFirstByte(t *testing.T) {
	response := startDownload(t, func(context.Context) iter.Seq2[Order, error] {
		return func(yield func(Order, error) bool) { yield(Order{}, errDatabase) }
	})
	defer response.Body.Close()
	if response.StatusCode != http.StatusInternalServerError || response.Header.Get("Content-Disposition") != "" {
		t.Errorf("status = %d, header = %v", response.StatusCode, response.Header)
	}
}

func TestDownload_LaterFailureAbortsResponse(t *testing.T) {
	headerReceived := make(chan struct{})
	response := startDownload(t, func(context.Context) iter.Seq2[Order, error] {
		return func(yield func(Order, error) bool) {
			for yield(Order{}, nil) {
				select {
				case <-headerReceived:
					yield(Order{}, errDatabase)
					return
				default:
				}
			}
		}
	})
	defer response.Body.Close()
	close(headerReceived)
	_, err := io.Copy(io.Discard, response.Body)
	if response.StatusCode != http.StatusOK || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("status = %d, error = %v, expected 200 and an unexpected EOF", response.StatusCode, err)
	}
}
