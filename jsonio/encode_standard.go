package jsonio

import (
	"encoding/json"
	"reflect"

	"github.com/millrace/millrace/pool"
)

// appendDelegated has encoding/json encode a value that the plan does not cover.
func (p *plan) appendDelegated(dst []byte, v reflect.Value) ([]byte, error) {
	// Passing a pointer preserves addressability, and the static type of an interface.
	if p.addressable || v.Kind() == reflect.Interface {
		v = getPointerTo(v)
	}
	return appendStandard(dst, v.Interface())
}

var standardEncoders pool.Pool[standardEncoder]

// A standardEncoder is the io.Writer of its own json.Encoder, which writes each
// value in one call, and only after encoding has succeeded.
type standardEncoder struct {
	encoder *json.Encoder
	output  []byte
}

func (e *standardEncoder) Write(p []byte) (int, error) {
	e.output = append(e.output, p[:len(p)-1]...) // without the Encoder's newline
	return len(p), nil
}

// appendStandard appends the result of json.Marshal, without allocating a copy of it.
func appendStandard(dst []byte, v any) ([]byte, error) {
	e := standardEncoders.Get()
	if e.encoder == nil {
		e.encoder = json.NewEncoder(e)
	}
	e.output = dst
	err := e.encoder.Encode(v)
	dst, e.output = e.output, nil
	standardEncoders.Put(e)
	return dst, err
}
