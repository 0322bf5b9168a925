package dataset

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
)

// A Param is a bound parameter in a manifest.
type Param struct {
	// Type is text, integer, float, boolean, bytes, timestamp or null.
	Type  string `json:"type"`
	Value string `json:"value,omitzero"`
}

// EncodeParams returns the manifest's form of params.
func EncodeParams(params []driver.Param) []Param {
	var encoded []Param
	for _, param := range params {
		kind, text := "text", fmt.Sprint(param)
		switch value := param.(type) {
		case nil:
			kind, text = "null", ""
		case int64:
			kind = "integer"
		case float64:
			kind = "float"
		case bool:
			kind = "boolean"
		case []byte:
			kind, text = "bytes", hex.EncodeToString(value)
		case time.Time:
			kind, text = "timestamp", value.Format(time.RFC3339Nano)
		}
		encoded = append(encoded, Param{Type: kind, Value: text})
	}
	return encoded
}

// Decode returns the parameter that p records.
func (p Param) Decode() (driver.Param, error) {
	switch p.Type {
	case "null":
		return nil, nil
	case "text":
		return p.Value, nil
	case "integer":
		return strconv.ParseInt(p.Value, 10, 64)
	case "float":
		return strconv.ParseFloat(p.Value, 64)
	case "boolean":
		return strconv.ParseBool(p.Value)
	case "bytes":
		return hex.DecodeString(p.Value)
	case "timestamp":
		return time.Parse(time.RFC3339Nano, p.Value)
	}
	return nil, fmt.Errorf("unknown parameter type %q", p.Type)
}
