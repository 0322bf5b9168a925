package textenc

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"unicode/utf8"
)

// Both code paths must agree with a linear search and stay within the capacity of dst.
func TestByteSet_CopyUntil(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		first, second := byte(random.IntN(128)), byte(random.IntN(128))
		bound := byte(random.IntN(3) * random.IntN(17))
		block := make([]byte, 200)
		for i := range block {
			block[i] = byte(random.IntN(256))
		}
		length := random.IntN(120)
		text := block[: length : length+random.IntN(2*blockPadding)]
		index := slices.IndexFunc(text, func(c byte) bool { return c == first || c == second || c < bound })
		if index < 0 {
			index = length
		}
		buffer, capacity := make([]byte, 250), 3+length+random.IntN(2*blockPadding)
		copied, rest := NewByteSet(first, second, bound).CopyUntil(buffer[:3:capacity], text)
		if !bytes.Equal(copied[3:], text[:index]) || !bytes.Equal(rest, text[index:]) {
			t.Fatalf("set (%q, %q, <%d) split %q into %q and %q", first, second, bound, text, copied, rest)
		}
		if slices.Max(buffer[capacity:]) != 0 {
			t.Fatalf("copying %q wrote past the capacity of dst", text)
		}
	}
}

func checkJSONString(t *testing.T, text string) {
	expected, _ := json.Marshal(text)
	if actual := AppendHTMLSafeJSONString(nil, text); !bytes.Equal(actual, expected) {
		t.Fatalf("AppendHTMLSafeJSONString(%q) = %s, expected %s", text, actual, expected)
	}
	if !utf8.ValidString(text) {
		return
	}
	expected, _ = jsontext.AppendQuote(nil, text)
	if actual := AppendJSONString(nil, []byte(text)); !bytes.Equal(actual, expected) {
		t.Fatalf("AppendJSONString(%q) = %s, expected %s", text, actual, expected)
	}
}

func TestJSONString_EveryByteAtEveryIndex(t *testing.T) {
	const padding = "abcdefghijklmnopq"
	pieces := []string{"", "é", "\u2028", "\u2029", "\ufffd", "😀\"", "\xe2\x80", "<é\xff\n"}
	for c := range 256 {
		pieces = append(pieces, string([]byte{byte(c)}))
	}
	for _, piece := range pieces {
		for before := range len(padding) {
			for after := range 10 {
				checkJSONString(t, padding[:before]+piece+padding[:after])
			}
		}
	}
}

func FuzzJSONString(f *testing.F) {
	f.Add("a \"quoted\" <tag> & caf\xc3\xa9\u2028\xff")
	f.Fuzz(checkJSONString)
}

func TestAppendInt_MatchesStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values := []int64{0, 1e8 - 1, 1e8, 1e16, math.MinInt64, math.MaxInt64}
	for i := range 50_000 {
		values = append(values, int64(random.Uint64())>>(i%64))
	}
	for _, v := range values {
		if actual := string(AppendInt(nil, v)); actual != strconv.FormatInt(v, 10) {
			t.Fatalf("AppendInt(%d) = %s", v, actual)
		}
	}
}

func TestTryAppendShortDecimal_MatchesStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 100_000 {
		v := float64(1+random.Int64N(int64(math.Pow10(1+i%15))-1)) / 1e6 * float64(1-i&2)
		actual, ok := TryAppendShortDecimal(nil, v)
		if expected := strconv.FormatFloat(v, 'f', -1, 64); !ok || string(actual) != expected {
			t.Fatalf("%s was formatted as %q, %v", expected, actual, ok)
		}
		if actual, ok := TryAppendShortDecimal(nil, math.Nextafter(v, 0)); ok {
			t.Fatalf("the float64 adjacent to %v was formatted as %s", v, actual)
		}
	}
	for _, v := range []float64{0, 1e-7, 1e9, math.NaN(), math.Inf(-1)} {
		if actual, ok := TryAppendShortDecimal(nil, v); ok {
			t.Errorf("%v was formatted as %s", v, actual)
		}
	}
}
