package jsonio

import (
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"fmt"
	"math"

	"github.com/millrace/millrace/internal/sizelimit"
)

// ErrTooLarge is wrapped by the error for input that exceeds the [Limit]. It is
// the same value as the ErrTooLarge of the module's other packages.
var ErrTooLarge = sizelimit.ErrTooLarge

func newTooLargeError(limit int64) error {
	return fmt.Errorf("JSON input is %w: the limit is %d bytes", ErrTooLarge, limit)
}

// The size limits in bytes that apply without the [Limit] option.
const (
	DefaultLimit        = 256 << 20 // for Decode
	DefaultRequestLimit = 4 << 20   // for ReadRequest
	DefaultLineLimit    = 16 << 20  // for each line of ReadLines
)

// An Option configures decoding. The zero Option has no effect.
type Option struct {
	limit        int64
	hasLimit     bool
	keepDefaults bool
	jsonOptions  jsonv2.Options
}

// Limit rejects input of more than n bytes with [ErrTooLarge]. For [ReadLines] it applies to each line.
func Limit(n int64) Option { return Option{limit: min(max(n, 0), math.MaxInt64-1), hasLimit: true} }

// KeepDefaults makes [Decode] and [ReadRequest] decode into the destination without
// zeroing it, so that fields absent from the input keep their values. It has no
// effect on [ReadLines] and [NewHandler], which decode into new values.
func KeepDefaults() Option { return Option{keepDefaults: true} }

// WithOptions passes options to encoding/json/v2, such as RejectUnknownMembers(true).
// They override the rules that the decoding function applies by default.
func WithOptions(options ...jsonv2.Options) Option {
	return Option{jsonOptions: jsonv2.JoinOptions(options...)}
}

// A decodeConfig is the result of applying options to a function's defaults.
type decodeConfig struct {
	limit        int64
	keepDefaults bool
	// rules is a slice so that passing it to json/v2 does not allocate.
	rules []jsonv2.Options
	// hasUnmarshalers is set if the rules include functions that receive slices of the input.
	hasUnmarshalers bool
}

var (
	standardRules = []jsonv2.Options{json.DefaultOptionsV1()}
	// strictRules is json/v2's validation with encoding/json's representation of Go
	// types, so that whatever Append encodes can be decoded.
	strictRules = []jsonv2.Options{jsonv2.JoinOptions(
		json.FormatDurationAsNano(true),
		json.FormatByteArrayAsArray(true),
		json.FormatBytesWithLegacySemantics(true),
		json.StringifyWithLegacySemantics(true),
	)}
)

func newDecodeConfig(limit int64, rules []jsonv2.Options, options []Option) decodeConfig {
	config := decodeConfig{limit: limit, rules: rules}
	for _, option := range options {
		switch {
		case option.hasLimit:
			config.limit = option.limit
		case option.keepDefaults:
			config.keepDefaults = true
		case option.jsonOptions != nil:
			joined := jsonv2.JoinOptions(config.rules[0], option.jsonOptions)
			config.rules = []jsonv2.Options{joined}
			_, config.hasUnmarshalers = jsonv2.GetOption(joined, jsonv2.WithUnmarshalers)
		}
	}
	return config
}
