package jsonio

import (
	"bytes"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"io"
	"reflect"

	"github.com/millrace/millrace/pool"
)

// Unmarshal sets *v to its zero value, and then returns the result of [json.Unmarshal].
func Unmarshal(data []byte, v any) error {
	zeroDestination(v)
	return json.Unmarshal(data, v)
}

// Decode reads r to its end and decodes it into v, as [Unmarshal] does. The input
// must be one JSON value, optionally preceded by a UTF-8 byte order mark, of at
// most [DefaultLimit] bytes.
func Decode(r io.Reader, v any, options ...Option) error {
	config := newDecodeConfig(DefaultLimit, standardRules, options)
	if !config.keepDefaults {
		zeroDestination(v)
	}
	buffer := pool.Get(0)
	defer buffer.Release()
	if err := readLimited(buffer, r, config.limit); err != nil {
		return err
	}
	return config.unmarshalPooled(trimByteOrderMark(buffer.Bytes()), v)
}

// zeroDestination sets *v to its zero value, if v is a non-nil pointer.
func zeroDestination(v any) {
	if isValidDestination(v) {
		reflect.ValueOf(v).Elem().SetZero()
	}
}

func isValidDestination(v any) bool {
	pointer := reflect.ValueOf(v)
	return pointer.Kind() == reflect.Pointer && !pointer.IsNil()
}

func trimByteOrderMark(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\uFEFF")) }

// readLimited is buffer.ReadFrom with a size limit, without allocating an io.LimitedReader.
func readLimited(buffer *pool.Buffer, r io.Reader, limit int64) error {
	for {
		buffer.Grow(1)
		available := buffer.AvailableBuffer()
		n, err := r.Read(available[:min(int64(cap(available)), limit+1-int64(buffer.Len()))])
		_, _ = buffer.Write(available[:n])
		switch {
		case int64(buffer.Len()) > limit:
			return newTooLargeError(limit)
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		}
	}
}

// unmarshalPooled decodes data, which is pooled memory, into v.
func (c *decodeConfig) unmarshalPooled(data []byte, v any) error {
	if c.mustCopyInput(reflect.TypeOf(v)) {
		data = bytes.Clone(data)
	}
	return jsonv2.Unmarshal(data, v, c.rules...)
}
