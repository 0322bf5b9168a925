package jsonio_test

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/jsonio"
	"github.com/millrace/millrace/pool"
)

type account struct {
	Name  string `json:"name"`
	Admin bool   `json:"admin,omitempty"`
}

var errInjected = errors.New("injected failure")

// newFailingReader returns a reader that fails with errInjected after text.
func newFailingReader(text string) io.Reader {
	return io.MultiReader(strings.NewReader(text), iotest.ErrReader(errInjected))
}

func TestDecode_ZeroesDestination(t *testing.T) {
	pool.CheckLeaks(t)
	const input = `{"name":"a"}`
	for name, test := range map[string]struct {
		reader      io.Reader
		limit       int64
		expectedErr error
	}{
		"at the limit":    {reader: strings.NewReader(input), limit: 12},
		"maximum limit":   {reader: strings.NewReader(input), limit: math.MaxInt64},
		"byte order mark": {reader: strings.NewReader("\uFEFF" + input + "\r\n"), limit: 99},
		"over the limit":  {reader: strings.NewReader(input + " "), limit: 12, expectedErr: compress.ErrTooLarge},
		"read error":      {reader: newFailingReader(input), limit: 99, expectedErr: errInjected},
	} {
		actual, expected := account{Name: "root", Admin: true}, account{}
		if test.expectedErr == nil {
			expected.Name = "a"
		}
		err := jsonio.Decode(test.reader, &actual, jsonio.Limit(test.limit))
		if actual != expected || !errors.Is(err, test.expectedErr) {
			t.Errorf("%s: result is %+v, %v; expected %+v, %v", name, actual, err, expected, test.expectedErr)
		}
	}
}

func TestDecode_MatchesUnmarshal(t *testing.T) {
	inputs := []string{
		``, `null`, `{"NAME":"a"}`, `{"name":"a","name":"b"}`, `{"name":1,"admin":true}`, `{"admin":true`, `{} {}`,
		"{\"name\":\"\xff\"}",
	}
	for _, input := range inputs {
		var expected account
		expectedErr := json.Unmarshal([]byte(input), &expected)
		for name, decode := range map[string]func(*account) error{
			"Decode":    func(v *account) error { return jsonio.Decode(strings.NewReader(input), v) },
			"Unmarshal": func(v *account) error { return jsonio.Unmarshal([]byte(input), v) },
		} {
			actual := account{Name: "root", Admin: true}
			if err := decode(&actual); actual != expected || !reflect.DeepEqual(err, expectedErr) {
				t.Errorf("%s(%q) = %+v, %v; expected %+v, %v", name, input, actual, err, expected, expectedErr)
			}
		}
	}
}

func TestDecode_InvalidDestination(t *testing.T) {
	for _, v := range []any{nil, account{}, (*account)(nil)} {
		for _, err := range []error{jsonio.Unmarshal([]byte("{}"), v), jsonio.Decode(strings.NewReader("{}"), v)} {
			if _, ok := errors.AsType[*json.InvalidUnmarshalError](err); !ok {
				t.Errorf("%#v: error is %v, expected InvalidUnmarshalError", v, err)
			}
		}
	}
}

// These types retain their input, which the unmarshal interfaces forbid.
type (
	retainingJSON struct{ raw []byte }
	retainingText struct{ raw []byte }
)

func (r *retainingJSON) UnmarshalJSON(raw []byte) error { r.raw = raw; return nil }
func (r *retainingText) UnmarshalText(raw []byte) error { r.raw = raw; return nil }

func TestDecode_DoesNotAliasPooledMemory(t *testing.T) {
	var nested struct{ A map[string][]*retainingJSON }
	var text retainingText
	var boxed retainingJSON
	var retained []byte
	retain := jsonv2.UnmarshalFunc(func(raw []byte, _ *int) error { retained = raw; return nil })
	err := errors.Join(
		jsonio.Decode(strings.NewReader(`{"A":{"b":[1]}}`), &nested),
		jsonio.Decode(strings.NewReader(`"2"`), &text),
		jsonio.Decode(strings.NewReader(`3`), new(any(&boxed)), jsonio.KeepDefaults()),
		jsonio.Decode(strings.NewReader(`4`), new(int), jsonio.WithOptions(jsonv2.WithUnmarshalers(retain))),
		jsonio.Decode(strings.NewReader(`"overwrites the pooled buffer"`), new(jsontext.Value)),
	)
	if err != nil {
		t.Fatal(err)
	}
	if actual := fmt.Sprintf("%s%s%s%s", nested.A["b"][0].raw, text.raw, boxed.raw, retained); actual != "1234" {
		t.Errorf("retained input is %q, expected 1234", actual)
	}
}
