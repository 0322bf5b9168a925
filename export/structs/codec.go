package structs

import (
	"database/sql"
	sqldriver "database/sql/driver"
	"encoding"
	"encoding/binary"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/millrace/millrace/export/internal/record"
)

// A codec is the column type and the encoder of a Go type.
type codec struct {
	cellType record.Type
	encode   encodeFunc
}

func newStaticCodec(kind record.Kind, encode encodeFunc) codec {
	return codec{cellType: record.Type{Kind: kind}, encode: encode}
}

// The options of the tag export.
const (
	optionDate    = "date"
	optionMicros  = "micros"
	optionDecimal = "decimal"
	optionJSON    = "json"
)

var basicCodecs = map[reflect.Kind]codec{
	reflect.Bool:    newStaticCodec(record.Bool, encodeBool),
	reflect.Int8:    newStaticCodec(record.Int16, encodeInt16[int8]),
	reflect.Uint8:   newStaticCodec(record.Int16, encodeInt16[uint8]),
	reflect.Int16:   newStaticCodec(record.Int16, encodeInt16[int16]),
	reflect.Uint16:  newStaticCodec(record.Int32, encodeInt32[uint16]),
	reflect.Int32:   newStaticCodec(record.Int32, encodeInt32[int32]),
	reflect.Uint32:  newStaticCodec(record.Int64, encodeInt64[uint32]),
	reflect.Int:     newStaticCodec(record.Int64, encodeInt64[int]),
	reflect.Int64:   newStaticCodec(record.Int64, encodeInt64[int64]),
	reflect.Uint:    newStaticCodec(record.Uint64, encodeInt64[uint]),
	reflect.Uint64:  newStaticCodec(record.Uint64, encodeInt64[int64]),
	reflect.Float32: newStaticCodec(record.Float32, encodeInt32[int32]),
	reflect.Float64: newStaticCodec(record.Float64, encodeInt64[int64]),
	reflect.String:  newStaticCodec(record.Text, encodeString),
}

// newCodec returns the codec of a field's type. option is that of its tag, or "".
func newCodec(t reflect.Type, option string) (codec, error) {
	switch {
	case t.Kind() == reflect.Pointer:
		target, err := newCodec(t.Elem(), option)
		target.encode = newPointerEncoder(field{encode: target.encode})
		return target, err
	case isNullable(t):
		target, err := newCodec(t.Field(0).Type, option)
		target.encode = newNullableEncoder(field{encode: target.encode}, t.Field(1).Offset)
		return target, err
	case t == reflect.TypeFor[time.Time]():
		return newTimeCodec(option)
	case option == "":
		return newDefaultCodec(t)
	case option == optionDecimal && implements[encoding.TextMarshaler](t):
		return newValidatedCodec(record.Decimal, newMarshalerCodec(t).encode), nil
	case option == optionDecimal && t.Kind() == reflect.String:
		return newValidatedCodec(record.Decimal, encodeString), nil
	case option == optionJSON && t.Kind() == reflect.String:
		return newValidatedCodec(record.JSON, encodeString), nil
	case option == optionJSON && isByteSlice(t):
		return newValidatedCodec(record.JSON, encodeBytes), nil
	case option == optionJSON:
		return newJSONCodec(t), nil
	}
	return codec{}, newOptionError(option, t)
}

func newOptionError(option string, t reflect.Type) error {
	return fmt.Errorf("the tag option %q does not apply to %s", option, t)
}

func newDefaultCodec(t reflect.Type) (codec, error) {
	basic, isBasic := basicCodecs[t.Kind()]
	switch {
	case t.Name() == "UUID" && t.Kind() == reflect.Array && t.ConvertibleTo(reflect.TypeFor[[16]byte]()):
		return newStaticCodec(record.UUID, encodeUUID), nil
	case t == reflect.TypeFor[jsontext.Value]():
		return newValidatedCodec(record.JSON, encodeBytes), nil
	case implements[sqldriver.Valuer](t):
		return newValuerCodec(t), nil
	case implements[encoding.TextMarshaler](t):
		return newMarshalerCodec(t), nil
	case isBasic:
		return basic, nil
	case isByteSlice(t):
		return newStaticCodec(record.Bytes, encodeBytes), nil
	}
	switch t.Kind() {
	case reflect.Struct, reflect.Map, reflect.Slice, reflect.Array, reflect.Interface:
		return newJSONCodec(t), nil
	}
	return codec{}, fmt.Errorf("the type %s has no column type", t)
}

// implements reports whether a pointer to t implements the interface I.
func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

// toInterface returns a pointer to the value, of the type t, as an I. It does not allocate.
func toInterface[I any](t reflect.Type, value unsafe.Pointer) I {
	result, _ := reflect.TypeAssert[I](reflect.NewAt(t, value))
	return result
}

func isByteSlice(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

// isPlainStruct reports whether t is a struct that does not represent a single value.
func isPlainStruct(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !implements[sqldriver.Valuer](t) && !implements[encoding.TextMarshaler](t)
}

// isNullable reports whether t is sql.Null, or has the fields of sql.NullString or
// a sibling, as GORM's DeletedAt and many types of pgx do.
func isNullable(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || t.NumField() != 2 || t.Field(1).Name != "Valid" {
		return false
	}
	return t.PkgPath() == "database/sql" || slices.ContainsFunc([]reflect.Type{
		reflect.TypeFor[sql.NullBool](), reflect.TypeFor[sql.NullInt16](), reflect.TypeFor[sql.NullInt32](),
		reflect.TypeFor[sql.NullInt64](), reflect.TypeFor[sql.NullFloat64](), reflect.TypeFor[sql.NullString](),
		reflect.TypeFor[sql.NullTime](),
	}, t.ConvertibleTo)
}

func encodeUUID(w *rowWriter, value unsafe.Pointer) { addBytes(w, (*[16]byte)(value)[:]) }

func newTimeCodec(option string) (codec, error) {
	switch option {
	case "", optionMicros:
		isTruncated := option == optionMicros
		return newStaticCodec(record.TimestampTZ, func(w *rowWriter, value unsafe.Pointer) {
			t := *(*time.Time)(value)
			if isTruncated {
				t = t.Add(-time.Duration(t.Nanosecond() % 1000))
			}
			w.scratch = record.AppendTimestamp(w.scratch[:0], t, record.TimestampTZ)
			addBytes(w, w.scratch)
		}), nil
	case optionDate:
		return newStaticCodec(record.Date, func(w *rowWriter, value unsafe.Pointer) {
			t := *(*time.Time)(value)
			var isDate bool
			w.scratch, isDate = record.AppendDate(w.scratch[:0], t)
			if !isDate {
				w.rejectValue([]byte(t.String()), "the field is tagged as a date, but the time is not midnight")
				return
			}
			addBytes(w, w.scratch)
		}), nil
	}
	return codec{}, newOptionError(option, reflect.TypeFor[time.Time]())
}

// newValidatedCodec returns a codec of the kind Decimal or JSON, for an encoder of text.
func newValidatedCodec(kind record.Kind, encodeText encodeFunc) codec {
	isValid, reason := record.IsDecimal, "it is not a decimal number"
	if kind == record.JSON {
		isValid, reason = func(text []byte) bool { return jsontext.Value(text).IsValid() }, "it is not valid JSON"
	}
	return newStaticCodec(kind, func(w *rowWriter, value unsafe.Pointer) {
		wasCapturing := w.isCapturing
		w.isCapturing, w.isCapturedNull = true, false
		encodeText(w, value)
		w.isCapturing = wasCapturing
		switch {
		case w.err != nil:
		case w.isCapturedNull:
			w.addNull()
		case !isValid(w.captured):
			w.rejectValue(w.captured, reason)
		case !wasCapturing:
			addBytes(w, w.captured)
		}
	})
}

// newMarshalerCodec returns the codec of an encoding.TextMarshaler.
func newMarshalerCodec(t reflect.Type) codec {
	isAppender := implements[encoding.TextAppender](t)
	return newStaticCodec(record.Text, func(w *rowWriter, value unsafe.Pointer) {
		var text []byte
		var err error
		if isAppender {
			w.scratch, err = toInterface[encoding.TextAppender](t, value).AppendText(w.scratch[:0])
			text = w.scratch
		} else {
			text, err = toInterface[encoding.TextMarshaler](t, value).MarshalText()
		}
		if err != nil {
			w.rejectValue(nil, err.Error())
			return
		}
		addBytes(w, text)
	})
}

// newJSONCodec returns the codec that marshals a value. A nil map, slice or interface is NULL.
func newJSONCodec(t reflect.Type) codec {
	options := json.JoinOptions(
		json.Deterministic(true), json.FormatNilMapAsNull(true), json.FormatNilSliceAsNull(true))
	return newStaticCodec(record.JSON, func(w *rowWriter, value unsafe.Pointer) {
		text, err := json.Marshal(reflect.NewAt(t, value).Interface(), options)
		switch {
		case err != nil:
			w.rejectValue(nil, err.Error())
		case string(text) == "null":
			w.addNull()
		default:
			addBytes(w, text)
		}
	})
}

// newValuerCodec returns the codec of a driver.Valuer, whose values may each have another type.
func newValuerCodec(t reflect.Type) codec {
	encode := func(w *rowWriter, value unsafe.Pointer) {
		result, err := toInterface[sqldriver.Valuer](t, value).Value()
		if err != nil {
			w.rejectValue(nil, err.Error())
			return
		}
		cell := w.scratch[:0]
		switch v := result.(type) {
		case nil:
			w.addNull()
			return
		case int64:
			cell = binary.BigEndian.AppendUint64(append(cell, byte(record.Int64)), uint64(v))
		case float64:
			cell = binary.BigEndian.AppendUint64(append(cell, byte(record.Float64)), math.Float64bits(v))
		case bool:
			cell = append(cell, byte(record.Bool), 'f')
			if v {
				cell[1] = 't'
			}
		case string:
			cell = append(append(cell, byte(record.Text)), v...)
		case []byte:
			cell = append(append(cell, byte(record.Bytes)), v...)
		case time.Time:
			cell = record.AppendTimestamp(append(cell, byte(record.TimestampTZ)), v, record.TimestampTZ)
		default:
			w.rejectValue(nil, fmt.Sprintf("its Value method returned a %T, which is not a driver.Value", result))
			return
		}
		w.scratch = cell
		addBytes(w, cell)
	}
	return codec{cellType: record.Type{Kind: record.Dynamic, Declared: record.Dynamic}, encode: encode}
}
