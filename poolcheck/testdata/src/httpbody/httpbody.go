// Package httpbody uses pooled buffers as the bodies of HTTP requests and responses.
package httpbody

import (
	"bytes"
	"context"
	"io"
	"lib"
	"net/http"
)

func returnedRequest(url string) (*http.Request, error) {
	buf := lib.Get()
	defer lib.Put(buf)
	return http.NewRequest("POST", url, buf) // want `returned`
}

func returnedRequestOK(url string) (*http.Request, error) {
	buf := lib.Get()
	defer lib.Put(buf)
	return http.NewRequest("POST", url, bytes.NewReader(bytes.Clone(buf.Bytes())))
}

func sentAfterRelease(ctx context.Context, client *http.Client, url string) (*http.Response, error) {
	buf := lib.Get()
	request, err := http.NewRequestWithContext(ctx, "POST", url, bytes.NewReader(buf.Bytes()))
	lib.Put(buf)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "text/plain")
	return client.Do(request) // want `used after lib.Put`
}

func sentBeforeReleaseOK(client *http.Client, url string) (*http.Response, error) {
	buf := lib.Get()
	defer lib.Put(buf)
	request, err := http.NewRequest("POST", url, buf)
	if err != nil {
		return nil, err
	}
	return client.Do(request)
}

func returnedResponse(next http.RoundTripper, request *http.Request) (*http.Response, error) {
	response, err := next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	buf := lib.Get()
	defer lib.Put(buf)
	buf.ReadFrom(response.Body)
	response.Body = io.NopCloser(buf)
	return response, nil // want `returned`
}

func modifiedResponse(response *http.Response) error {
	buf := lib.Get()
	defer lib.Put(buf)
	response.Body = io.NopCloser(bytes.NewReader(buf.Bytes())) // want `stored`
	return nil
}

func middlewareOK(next http.Handler, w http.ResponseWriter, request *http.Request) {
	buf := lib.Get()
	defer lib.Put(buf)
	buf.ReadFrom(request.Body)
	request.Body = io.NopCloser(buf)
	next.ServeHTTP(w, request)
}
