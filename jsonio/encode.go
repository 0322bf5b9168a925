package jsonio

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"math"
	"reflect"
	"time"

	"github.com/millrace/millrace/internal/textenc"
	"github.com/millrace/millrace/pool"
)

// Append appends the bytes of encoding/json's Marshal(v) to dst and returns the
// extended slice, which belongs to the caller. On an error it returns dst and the
// error of Marshal. It may overwrite any of the spare capacity of dst.
//
// Given a pointer and enough capacity, it allocates only for the types that it
// delegates to encoding/json.
func Append(dst []byte, v any) ([]byte, error) {
	if cap(dst) > len(dst) {
		return getPlanOf(v).appendRoot(dst, v)
	}
	// Encoding into pooled memory lets dst grow once instead of repeatedly.
	buffer, err := encodeToBuffer(v)
	if err != nil {
		return dst, err
	}
	defer buffer.Release()
	return append(dst, buffer.Bytes()...), nil
}

// encodeToBuffer returns the JSON of v in a buffer that the caller must release.
func encodeToBuffer(v any) (*pool.Buffer, error) {
	p := getPlanOf(v)
	sizeHint := p.sizeHint.Load()
	buffer := pool.Get(int(sizeHint))
	encoded, err := p.appendRoot(buffer.AvailableBuffer(), v)
	if err != nil {
		buffer.Release()
		return nil, err
	}
	_, _ = buffer.Write(encoded)
	// The hint is shared between cores, so it is stored only when it is far off.
	if required := int64(len(encoded)) + shortKeySize; required > sizeHint {
		p.sizeHint.Store(required + required/8)
	} else if required < sizeHint/4 {
		p.sizeHint.Store(sizeHint / 2)
	}
	return buffer, nil
}

var nilPlan = &plan{op: opDelegate}

func getPlanOf(v any) *plan {
	if v == nil {
		return nilPlan
	}
	return getPlan(reflect.TypeOf(v))
}

// maxPlanDepth is the recursion depth at which a value may be cyclic. Encoding
// then restarts in encoding/json, which detects cycles.
const maxPlanDepth = 1000

var errPlanDepth = errors.New("value is nested deeper than maxPlanDepth")

// appendRoot implements Append for a v of the plan's type.
func (p *plan) appendRoot(dst []byte, v any) ([]byte, error) {
	if p.op == opDelegate {
		return appendStandard(dst, v)
	}
	encoded, err := p.appendValue(dst, reflect.ValueOf(v), 0)
	switch {
	case err == nil:
		return encoded, nil
	case errors.Is(err, errPlanDepth):
		return appendStandard(dst, v)
	}
	return dst, err
}

// appendValue appends v. On an error, the returned slice is meaningless.
func (p *plan) appendValue(dst []byte, v reflect.Value, depth int) ([]byte, error) {
	if depth > maxPlanDepth {
		return nil, errPlanDepth
	}
	switch p.op {
	case opBool:
		return appendBool(dst, v.Bool()), nil
	case opInt:
		return textenc.AppendInt(dst, v.Int()), nil
	case opUint:
		return textenc.AppendUint(dst, v.Uint()), nil
	case opQuotedInt:
		return append(textenc.AppendInt(append(dst, '"'), v.Int()), '"'), nil
	case opQuotedUint:
		return append(textenc.AppendUint(append(dst, '"'), v.Uint()), '"'), nil
	case opFloat32, opFloat64:
		return p.appendFloat(dst, v)
	case opString:
		return textenc.AppendHTMLSafeJSONString(dst, v.String()), nil
	case opTime:
		return p.appendTime(dst, v)
	case opStruct:
		return p.appendStruct(dst, v, depth+1)
	case opArray:
		return p.appendElements(dst, v, depth+1)
	case opDelegate:
		return p.appendDelegated(dst, v)
	}
	if v.IsNil() {
		return append(dst, "null"...), nil
	}
	switch p.op {
	case opPointer:
		return p.element.appendValue(dst, v.Elem(), depth+1)
	case opSlice:
		return p.appendElements(dst, v, depth+1)
	case opMap:
		return p.appendMap(dst, v, depth+1)
	case opBytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Bytes()), '"'), nil
	default: // opAny
		v = v.Elem()
		return getPlan(v.Type()).appendValue(dst, v, depth+1)
	}
}

func appendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, "true"...)
	}
	return append(dst, "false"...)
}

func (p *plan) appendFloat(dst []byte, v reflect.Value) ([]byte, error) {
	f, bitSize := v.Float(), 32
	if p.op == opFloat64 {
		if encoded, ok := textenc.TryAppendShortDecimal(dst, f); ok {
			return encoded, nil
		}
		bitSize = 64
	}
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return p.appendDelegated(dst, v) // for the error
	}
	return jsontext.AppendFloat(dst, f, bitSize), nil
}

func (p *plan) appendTime(dst []byte, v reflect.Value) ([]byte, error) {
	t, _ := reflect.TypeAssert[time.Time](v)
	encoded, err := t.AppendText(append(dst, '"'))
	if err != nil {
		return p.appendDelegated(dst, v) // for the error
	}
	return append(encoded, '"'), nil
}

func (p *plan) appendElements(dst []byte, v reflect.Value, depth int) ([]byte, error) {
	dst = append(dst, '[')
	for i := range v.Len() {
		if i > 0 {
			dst = append(dst, ',')
		}
		var err error
		if p.element.op == opStruct { // saves a dispatch for the most common element
			dst, err = p.element.appendStruct(dst, v.Index(i), depth+1)
		} else {
			dst, err = p.element.appendValue(dst, v.Index(i), depth)
		}
		if err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}
