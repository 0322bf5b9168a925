package jsonio

import (
	"cmp"
	"errors"
	"net/http"
)

// A Problem is an error that is safe to send to a client, in the format of RFC 9457.
// [ReadRequest] returns one for every invalid request, and a handler may return its own.
type Problem struct {
	// Type is a URI that identifies the kind of problem. Empty means "about:blank".
	Type string `json:"type,omitempty"`
	// Title summarizes the kind of problem. [WriteProblem] defaults it to the status text.
	Title string `json:"title,omitempty"`
	// Status is the HTTP status code. A value outside 400 to 599 means 500.
	Status int `json:"status"`
	// Detail explains this occurrence of the problem.
	Detail string `json:"detail,omitempty"`
	// Instance is a URI that identifies this occurrence.
	Instance string `json:"instance,omitempty"`
	// Pointer is the JSON Pointer (RFC 6901) of the invalid value in the request
	// body. It is an extension member, and is empty for the body as a whole.
	Pointer string `json:"pointer,omitempty"`
	// Err is the underlying error, for logs and errors.Is. It is never sent.
	Err error `json:"-"`
}

// Error returns Detail and Pointer, and never the text of Err.
func (p *Problem) Error() string {
	message := cmp.Or(p.Detail, p.Title, http.StatusText(p.getStatus()))
	if p.Pointer != "" {
		message += " at " + quoteTruncated(p.Pointer, maxPointerLength)
	}
	return message
}

// Unwrap returns Err.
func (p *Problem) Unwrap() error { return p.Err }

func (p *Problem) getStatus() int {
	if p.Status < 400 || p.Status > 599 {
		return http.StatusInternalServerError
	}
	return p.Status
}

// Status returns the HTTP status code for err: that of the [Problem] that it is or
// wraps, 500 for any other error, and 200 for nil.
func Status(err error) int {
	if err == nil {
		return http.StatusOK
	}
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem.getStatus()
	}
	return http.StatusInternalServerError
}

// WriteProblem responds with the [Problem] that err is or wraps, as
// application/problem+json. Any other error becomes a 500 that omits its text.
// The returned error is that of writing the response.
func WriteProblem(w http.ResponseWriter, r *http.Request, err error) error {
	var body Problem
	if problem, ok := errors.AsType[*Problem](err); ok {
		body = *problem
	}
	body.Status = body.getStatus()
	body.Title = cmp.Or(body.Title, http.StatusText(body.Status))
	deleteSuccessHeaders(w.Header())
	w.Header().Set("Content-Type", "application/problem+json")
	return WriteResponse(w, r, body.Status, &body)
}

// deleteSuccessHeaders removes headers that were set for the successful response,
// which could otherwise make a cache store the error in its place.
func deleteSuccessHeaders(header http.Header) {
	for _, name := range []string{"Etag", "Last-Modified", "Expires"} {
		header.Del(name)
	}
	if header.Get("Cache-Control") != "" {
		header.Set("Cache-Control", "no-store")
	}
}
