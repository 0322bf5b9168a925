package jsonio

import (
	"encoding"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"reflect"
	"sync"
	"time"
)

// mustCopyInput reports whether decoding into a value of type t may pass a slice
// of the input to the caller's code. Such code should not retain the slice, but
// with json.Unmarshal it works if it does, so it must not receive pooled memory.
func (c *decodeConfig) mustCopyInput(t reflect.Type) bool {
	// With keepDefaults, an interface in the destination may hold a value of any type.
	if t == nil || c.keepDefaults || c.hasUnmarshalers {
		return true
	}
	cached, ok := unmarshalerCache.Load(t)
	if !ok {
		cached = containsUnmarshaler(t, map[reflect.Type]bool{})
		unmarshalerCache.Store(t, cached)
	}
	return cached.(bool)
}

var unmarshalerCache sync.Map // reflect.Type to the result of containsUnmarshaler

func containsUnmarshaler(t reflect.Type, visited map[reflect.Type]bool) bool {
	// These two types are known not to retain their input.
	if visited[t] || t == reflect.TypeFor[time.Time]() || t == reflect.TypeFor[json.RawMessage]() {
		return false
	}
	visited[t] = true
	if t.Kind() != reflect.Pointer && hasUnmarshalMethod(t) {
		return true
	}
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			if containsUnmarshaler(field.Type, visited) {
				return true
			}
		}
	case reflect.Map:
		return containsUnmarshaler(t.Key(), visited) || containsUnmarshaler(t.Elem(), visited)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return containsUnmarshaler(t.Elem(), visited)
	}
	return false
}

func hasUnmarshalMethod(t reflect.Type) bool {
	return implements[json.Unmarshaler](t) || implements[jsonv2.UnmarshalerFrom](t) ||
		implements[encoding.TextUnmarshaler](t)
}
