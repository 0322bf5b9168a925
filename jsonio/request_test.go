package jsonio_test

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/jsonio"
	"github.com/millrace/millrace/pool"
)

func newJSONRequest(body string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	return r
}

func compressText(text string, format compress.Format) string {
	return string(compress.Append(nil, []byte(text), format))
}

func TestReadRequest_Status(t *testing.T) {
	pool.CheckLeaks(t)
	const jsonType, valid = "application/json", `{"name":"a"}`
	padded := valid + strings.Repeat(" ", 1000)
	gzipped := compressText(valid, compress.Gzip)
	for name, test := range map[string]struct {
		contentType, encoding, body string
		expectedStatus              int
	}{
		"plain":              {jsonType, "", valid, 200},
		"at the limit":       {jsonType, "identity", padded[:1000], 200},
		"byte order mark":    {jsonType, "", "\uFEFF" + valid, 200},
		"charset":            {"Application/JSON; charset=UTF-8", "", valid, 200},
		"suffix":             {"application/merge-patch+json", "", valid, 200},
		"gzip":               {jsonType, "GZIP", gzipped, 200},
		"zstd":               {jsonType, "zstd", compressText(valid, compress.Zstd), 200},
		"case variant":       {jsonType, "", `{"name":"a","admin":false,"ADMIN":true}`, 200},
		"duplicate name":     {jsonType, "", `{"name":"a","admin":false,"admin":true}`, 400},
		"invalid UTF-8":      {jsonType, "", "{\"name\":\"\xff\"}", 400},
		"null":               {jsonType, "", "\uFEFF null\n", 400},
		"empty":              {jsonType, "", "", 400},
		"two values":         {jsonType, "", valid + valid, 400},
		"type mismatch":      {jsonType, "", `{"admin":true,"name":1}`, 400},
		"not gzip":           {jsonType, "gzip", valid, 400},
		"truncated gzip":     {jsonType, "gzip", gzipped[:len(gzipped)-3], 400},
		"over the limit":     {jsonType, "", padded[:1001], 413},
		"gzip bomb":          {jsonType, "gzip", compressText(padded, compress.Gzip), 413},
		"zstd bomb":          {jsonType, "zstd", compressText(padded, compress.Zstd), 413},
		"empty gzip members": {jsonType, "gzip", strings.Repeat(compressText("", compress.Gzip), 100), 413},
		"no content type":    {"", "", valid, 415},
		"plain text":         {"text/plain; x=application/json", "", valid, 415},
		"UTF-16":             {jsonType + "; charset=utf-16", "", valid, 415},
		"brotli":             {jsonType, "br", valid, 415},
		"two encodings":      {jsonType, "gzip, gzip", valid, 415},
	} {
		t.Run(name, func(t *testing.T) {
			for _, contentLength := range []int{len(test.body), -1} {
				r := newJSONRequest(test.body)
				r.ContentLength = int64(contentLength)
				r.Header = http.Header{"Content-Type": {test.contentType}, "Content-Encoding": {test.encoding}}
				actual, expected := account{Name: "root", Admin: true}, account{}
				if test.expectedStatus == http.StatusOK {
					expected.Name = "a"
				}
				err := jsonio.ReadRequest(r, &actual, jsonio.Limit(1000))
				if status := jsonio.Status(err); status != test.expectedStatus || actual != expected {
					t.Errorf("Content-Length %d: status %d, value %+v, error %v", contentLength, status, actual, err)
				}
				if errors.Is(err, jsonio.ErrTooLarge) != (test.expectedStatus == 413) {
					t.Errorf("Content-Length %d: ErrTooLarge does not match the status: %v", contentLength, err)
				}
			}
		})
	}
}

func TestStatus_ClientOrServerError(t *testing.T) {
	limited := newJSONRequest("[1,2,3]")
	limited.Body = http.MaxBytesReader(nil, limited.Body, 3)
	oversized := newJSONRequest(strings.Repeat(" ", jsonio.DefaultRequestLimit+1))
	failingOption := jsonio.WithOptions(jsonv2.WithUnmarshalers(
		jsonv2.UnmarshalFunc(func([]byte, *fmt.Stringer) error { return errInjected })))
	for name, test := range map[string]struct {
		err      error
		expected int
	}{
		"wrapped":           {fmt.Errorf("wrapped: %w", jsonio.ReadRequest(newJSONRequest("{"), new(any))), 400},
		"default limit":     {jsonio.ReadRequest(oversized, new(any)), 413},
		"MaxBytesReader":    {jsonio.ReadRequest(limited, new(any)), 413},
		"custom function":   {jsonio.ReadRequest(newJSONRequest("{}"), new(fmt.Stringer), failingOption), 400},
		"not a pointer":     {jsonio.ReadRequest(newJSONRequest("{}"), account{}), 500},
		"unsupported type":  {jsonio.ReadRequest(newJSONRequest("[1]"), new([]chan int)), 500},
		"no exported field": {jsonio.ReadRequest(newJSONRequest("{}"), new(struct{ a int })), 500},
		"success status":    {&jsonio.Problem{Status: 200}, 500},
		"other error":       {errInjected, 500},
	} {
		if actual := jsonio.Status(test.err); actual != test.expected {
			t.Errorf("%s: status of %v is %d, expected %d", name, test.err, actual, test.expected)
		}
	}
}

// A delegatingUnmarshaler returns errors that name Go types.
type delegatingUnmarshaler struct{}

func (*delegatingUnmarshaler) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, new(account))
}

type validatedColor string

func (*validatedColor) UnmarshalText([]byte) error {
	return &jsonio.Problem{Detail: "unknown color"}
}

func TestReadRequest_ErrorMessage(t *testing.T) {
	type payload struct {
		Accounts []account             `json:"accounts"`
		Counts   map[string]uint8      `json:"counts"`
		Created  time.Time             `json:"created"`
		Address  netip.Addr            `json:"address"`
		Custom   delegatingUnmarshaler `json:"custom"`
		ID       uint8                 `json:"id,string"`
		Color    validatedColor        `json:"color"`
	}
	const prefix = "request body: invalid value"
	longName := strings.Repeat("x", 1000)
	for body, expected := range map[string]string{
		`[]`:                               prefix + `: expected an object`,
		`{"accounts":[{},{"name":1}]}`:     prefix + `: expected a string at "/accounts/1/name"`,
		`{"counts":{"a/b":256}}`:           prefix + `: expected an integer from 0 to 255 at "/counts/a~1b"`,
		`{"counts":{"` + longName + `":-1`: prefix + `: expected an integer from 0 to 255 at "/counts"`,
		`{"created":"today"}`:              prefix + `: expected an RFC 3339 timestamp at "/created"`,
		`{"address":"x"}`:                  prefix + `: expected a string in the required format at "/address"`,
		`{"custom":{"name":1}}`:            prefix + ` at "/custom"`,
		`{"color":"x"}`:                    `unknown color at "/color"`,
		`{"id":1}`:                         prefix + `: expected an integer from 0 to 255, quoted as a string at "/id"`,
		`{"other":1}`:                      `request body: unknown member at "/other"`,
		`{"accounts":[`:                    `request body: unexpected end of JSON input at "/accounts"`,
		`{"counts":{},"counts":{}}`: `request body: invalid JSON near byte 13: ` +
			`duplicate object member name at "/counts"`,
	} {
		rejectUnknown := jsonio.WithOptions(jsonv2.RejectUnknownMembers(true))
		err := jsonio.ReadRequest(newJSONRequest(body), new(payload), rejectUnknown)
		if jsonio.Status(err) != http.StatusBadRequest || err.Error() != expected {
			t.Errorf("%.40s:\n  actual %d %v\nexpected 400 %s", body, jsonio.Status(err), err, expected)
		}
	}
}

func TestReadRequest_ReadErrorIsNotExposed(t *testing.T) {
	r := httptest.NewRequest(http.MethodPost, "/", newFailingReader("{"))
	r.Header.Set("Content-Type", "application/json")
	err := jsonio.ReadRequest(r, new(any))
	if !errors.Is(err, errInjected) || strings.Contains(err.Error(), errInjected.Error()) {
		t.Errorf("error is %v; expected it to wrap the cause without its text", err)
	}
}

func TestReadRequest_CombinedOptions(t *testing.T) {
	actual := account{Name: "default"}
	err := jsonio.ReadRequest(newJSONRequest(`{"ADMIN":false,"ADMIN":true}`), &actual,
		jsonio.KeepDefaults(),
		jsonio.WithOptions(jsonv2.MatchCaseInsensitiveNames(true)),
		jsonio.Option{},
		jsonio.WithOptions(jsontext.AllowDuplicateNames(true)),
	)
	if expected := (account{Name: "default", Admin: true}); actual != expected || err != nil {
		t.Errorf("result is %+v, %v; expected %+v", actual, err, expected)
	}
}

// The defaults of json/v2 represent these types differently from Append.
func TestReadRequest_DecodesOutputOfAppend(t *testing.T) {
	type level uint8
	type payload struct {
		Timeout time.Duration
		Digest  [2]byte
		Levels  []level
		Enabled bool `json:",string"`
	}
	expected := payload{Timeout: time.Second, Digest: [2]byte{1, 2}, Levels: []level{3}, Enabled: true}
	body, _ := jsonio.Append(nil, &expected)
	var actual payload
	err := jsonio.ReadRequest(newJSONRequest(string(body)), &actual)
	if err != nil || !reflect.DeepEqual(actual, expected) {
		t.Errorf("%s decoded as %+v, %v", body, actual, err)
	}
}
