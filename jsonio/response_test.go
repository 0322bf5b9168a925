package jsonio_test

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/jsonio"
	"github.com/millrace/millrace/pool"
)

type receivedResponse struct {
	status int
	header http.Header
	body   string // decompressed
}

// fetchResponse calls handler through a real server.
func fetchResponse(t *testing.T, acceptEncoding string, handler http.HandlerFunc) receivedResponse {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	request.Header.Set("Accept-Encoding", acceptEncoding)
	response, err := (&http.Transport{DisableCompression: true, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var reader io.Reader = response.Body
	switch response.Header.Get("Content-Encoding") {
	case "gzip":
		reader, err = gzip.NewReader(reader)
		if err != nil {
			t.Fatal(err)
		}
	case "zstd":
		decompressor := compress.NewReader(reader, compress.Zstd)
		defer decompressor.Close()
		reader = decompressor
	}
	body, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return receivedResponse{status: response.StatusCode, header: response.Header, body: string(body)}
}

func TestWriteResponse_ContentNegotiation(t *testing.T) {
	pool.CheckLeaks(t)
	for _, test := range []struct {
		acceptEncoding   string
		accountCount     int
		expectedEncoding string
	}{
		{"", 500, ""},
		{"gzip", 5, ""},
		{"gzip", 500, "gzip"},
		{"gzip", 100_000, "gzip"},
		{"gzip, deflate, br, zstd", 500, "zstd"},
		{"zstd", 100_000, "zstd"},
		{"zstd;q=0.5, GZIP", 500, "gzip"},
		{"gzip;q=0, br", 500, ""},
	} {
		accounts := make([]account, test.accountCount)
		response := fetchResponse(t, test.acceptEncoding, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Vary", "Origin")
			w.Header().Set("ETag", `"v1"`)
			if err := jsonio.WriteResponse(w, r, http.StatusCreated, accounts); err != nil {
				t.Error(err)
			}
		})
		expectedETag := `"v1"`
		if test.expectedEncoding != "" {
			expectedETag = `W/"v1"`
		}
		for name, expected := range map[string]string{
			"Content-Type":     "[application/json]",
			"Content-Encoding": "[" + test.expectedEncoding + "]",
			"Vary":             "[Origin Accept-Encoding]",
			"Etag":             "[" + expectedETag + "]",
		} {
			if actual := fmt.Sprint(response.header[name]); actual != expected {
				t.Errorf("%+v: %s is %s, expected %s", test, name, actual, expected)
			}
		}
		expected, _ := json.Marshal(accounts)
		if response.status != http.StatusCreated || response.body != string(expected) {
			t.Errorf("%+v: status %d with %d bytes", test, response.status, len(response.body))
		}
	}
}

func TestWriteResponse_EncodeError(t *testing.T) {
	pool.CheckLeaks(t)
	response := fetchResponse(t, "gzip", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"v1"`)
		w.Header().Set("Cache-Control", "max-age=3600")
		if jsonio.WriteResponse(w, r, http.StatusOK, []any{make([]account, 500), math.Inf(1)}) == nil {
			t.Error("expected an error")
		}
	})
	if response.status != http.StatusInternalServerError || response.body != "Internal Server Error\n" {
		t.Errorf("response is %d %q", response.status, response.body)
	}
	if response.header.Get("ETag") != "" || response.header.Get("Cache-Control") != "no-store" {
		t.Errorf("the error is cacheable: %v", response.header)
	}
}

func TestWriteResponse_NoContent(t *testing.T) {
	response := fetchResponse(t, "gzip", func(w http.ResponseWriter, r *http.Request) {
		if err := jsonio.WriteResponse(w, r, http.StatusNoContent, nil); err != nil {
			t.Error(err)
		}
	})
	if response.status != http.StatusNoContent || response.header.Get("Content-Type") != "" {
		t.Errorf("response is %+v", response)
	}
}

type disconnectedWriter struct{ http.ResponseWriter }

func (disconnectedWriter) Write([]byte) (int, error) { return 0, errInjected }

func TestWriteResponse_ClientDisconnected(t *testing.T) {
	pool.CheckLeaks(t)
	for _, acceptEncoding := range []string{"", "gzip", "zstd"} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("Accept-Encoding", acceptEncoding)
		for _, accountCount := range []int{1, 500, 100_000} {
			w := disconnectedWriter{httptest.NewRecorder()}
			err := jsonio.WriteResponse(w, r, http.StatusOK, make([]account, accountCount))
			if !errors.Is(err, errInjected) {
				t.Errorf("%q, %d accounts: error is %v", acceptEncoding, accountCount, err)
			}
		}
	}
}
