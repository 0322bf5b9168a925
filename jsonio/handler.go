package jsonio

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
)

// NoBody is the input type of a handler that does not read the request body, and
// the output type of one that responds without a body.
type NoBody struct{}

// NewHandler returns a handler that decodes the request as [ReadRequest] does,
// calls handle, and sends its result with status as [WriteResponse] does.
//
// An error from any step is sent with [WriteProblem], so handle returns a [*Problem]
// to choose the status and the message. Errors with a status of 500 or more are
// logged to [slog.Default].
func NewHandler[In, Out any](status int, handle func(*http.Request, In) (Out, error), options ...Option) http.Handler {
	_, ignoresBody := any((*In)(nil)).(*NoBody)
	_, omitsBody := any((*Out)(nil)).(*NoBody)
	config := newDecodeConfig(DefaultRequestLimit, strictRules, options)

	// respond sends nothing if it returns an error.
	respond := func(w http.ResponseWriter, r *http.Request) error {
		var input In
		if !ignoresBody {
			if err := config.decodeRequest(r, &input); err != nil {
				return err
			}
		}
		output, err := handle(r, input)
		if err != nil {
			return err
		}
		if omitsBody || !isBodyAllowed(status) {
			w.WriteHeader(status)
			return nil
		}
		body, err := encodeToBuffer(&output)
		if err != nil {
			return fmt.Errorf("encode response: %w", err)
		}
		defer body.Release()
		_ = writeEncodedResponse(w, r, status, body) // fails only if the client has disconnected
		return nil
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := respond(w, r); err != nil {
			logServerError(r, err)
			_ = WriteProblem(w, r, err) // fails only if the client has disconnected
		}
	})
}

func logServerError(r *http.Request, err error) {
	if Status(err) < http.StatusInternalServerError {
		return
	}
	attributes := []any{"method", r.Method, "pattern", r.Pattern, "error", err}
	if problem, ok := errors.AsType[*Problem](err); ok && problem.Err != nil {
		attributes = append(attributes, "cause", problem.Err)
	}
	slog.ErrorContext(r.Context(), "request failed", attributes...)
}
