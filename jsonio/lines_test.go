package jsonio_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/jsonio"
	"github.com/millrace/millrace/pool"
)

// generateAccounts returns values of very different sizes, and their JSON Lines from encoding/json.
func generateAccounts(count int) ([]account, string) {
	random := rand.New(rand.NewPCG(1, 2))
	accounts := make([]account, count)
	var text strings.Builder
	for i := range accounts {
		padding := random.IntN(50)
		if i%10_000 >= 9_997 {
			padding = 300_000
		}
		accounts[i] = account{Name: strconv.Itoa(i) + strings.Repeat("x", padding), Admin: random.IntN(2) == 0}
		_ = json.NewEncoder(&text).Encode(accounts[i])
	}
	return accounts, text.String()
}

// describeLines lists each value that ReadLines yields, and the line number of each error.
func describeLines(t *testing.T, r io.Reader, options ...jsonio.Option) (description []string, lastErr error) {
	t.Helper()
	for value, err := range jsonio.ReadLines[int](r, options...) {
		if err == nil {
			description = append(description, strconv.Itoa(value))
			continue
		}
		lineError, ok := errors.AsType[*jsonio.LineError](err)
		if !ok || value != 0 {
			t.Fatalf("yielded %d, %v; expected zero and a LineError", value, err)
		}
		description, lastErr = append(description, fmt.Sprint("error@", lineError.Line)), err
	}
	return description, lastErr
}

func TestReadLines_Order(t *testing.T) {
	pool.CheckLeaks(t)
	expected, text := generateAccounts(21_000)
	var gzipped bytes.Buffer
	gzipWriter := gzip.NewWriter(&gzipped)
	_, _ = gzipWriter.Write([]byte(text))
	_ = gzipWriter.Close()
	zstdText := compressText(text, compress.Zstd)
	for name, reader := range map[string]io.Reader{
		"plain":                strings.NewReader(text),
		"short reads":          iotest.HalfReader(strings.NewReader(text)),
		"EOF with data":        iotest.DataErrReader(strings.NewReader(text)),
		"CRLF":                 strings.NewReader("\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")),
		"gzip":                 &gzipped,
		"zstd":                 strings.NewReader(zstdText),
		"zstd skippable frame": strings.NewReader("\x50\x2a\x4d\x18\x01\x00\x00\x00x" + zstdText),
	} {
		var actual []account
		for value, err := range jsonio.ReadLines[account](reader) {
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			actual = append(actual, value)
		}
		if !slices.Equal(actual, expected) {
			t.Errorf("%s: the %d values differ from the %d expected", name, len(actual), len(expected))
		}
	}
}

func TestReadLines_EdgeCases(t *testing.T) {
	pool.CheckLeaks(t)
	for _, test := range []struct{ input, expected string }{
		{"", ""},
		{"\uFEFF", ""},
		{"1", "1"},
		{"\uFEFF1\r\n\r\n \n2", "1 2"},
		{"1\n\nx\n\"\"\n2 3\n4\n", "1 error@3 error@4 error@5 4"},
		{"1\n\uFEFF2\n", "1 error@2"},
		{"12345\r\n12345", "12345 12345"},
		{"\uFEFF12345\n", "12345"},
		{"1\n123456\n2\n", "1 error@2"},
		{"1\n123456", "1 error@2"},
		{"(\n1", "error@1 1"},
		{"\x1f\x8b", "error@1"},
	} {
		for _, reader := range []io.Reader{
			strings.NewReader(test.input), iotest.OneByteReader(strings.NewReader(test.input)),
		} {
			description, _ := describeLines(t, reader, jsonio.Limit(5))
			if actual := strings.Join(description, " "); actual != test.expected {
				t.Errorf("%q from %T: yielded %q, expected %q", test.input, reader, actual, test.expected)
			}
		}
	}
}

// An infiniteReader repeats its text, and counts the bytes that it returns.
type infiniteReader struct {
	text      string
	byteCount int
}

func (r *infiniteReader) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = r.text[(r.byteCount+i)%len(r.text)]
	}
	r.byteCount += len(p)
	return len(p), nil
}

func TestReadLines_FinalError(t *testing.T) {
	pool.CheckLeaks(t)
	lines := strings.Repeat("1\n", 5000)
	gzipped := compressText(lines, compress.Gzip)
	for name, test := range map[string]struct {
		reader      io.Reader
		expectedErr error
	}{
		"read error inside a line": {newFailingReader(lines + "12"), errInjected},
		"truncated gzip":           {strings.NewReader(gzipped[:len(gzipped)-1]), io.ErrUnexpectedEOF},
		"infinite line": {
			io.MultiReader(strings.NewReader(lines), &infiniteReader{text: "1"}), jsonio.ErrTooLarge,
		},
	} {
		description, err := describeLines(t, test.reader)
		expected := append(strings.Fields(lines), "error@5001")
		if !slices.Equal(description, expected) || !errors.Is(err, test.expectedErr) {
			t.Errorf("%s: yielded %d results, the last with error %v", name, len(description), err)
		}
	}
}

func TestReadLines_BoundedReadAhead(t *testing.T) {
	pool.CheckLeaks(t)
	reader := &infiniteReader{text: "1\n"}
	count := 0
	for _, err := range jsonio.ReadLines[int](reader) {
		if err != nil {
			t.Fatal(err)
		}
		count++
		if count == 10_000 {
			break
		}
	}
	if reader.byteCount > 2<<20 {
		t.Errorf("read %d bytes for %d values", reader.byteCount, count)
	}
}

// A lockstepReader returns one chunk per Read, and fails if it is read while a
// value is outstanding, where a live stream could block indefinitely.
type lockstepReader struct {
	chunks           [][]byte
	outstandingCount int
}

func (r *lockstepReader) Read(p []byte) (int, error) {
	if r.outstandingCount > 0 {
		return 0, errInjected
	}
	if len(r.chunks) == 0 {
		return 0, io.EOF
	}
	n := copy(p, r.chunks[0])
	r.chunks = r.chunks[1:]
	r.outstandingCount = min(1, len(r.chunks)) // the last chunk has no value
	return n, nil
}

func TestReadLines_LiveStream(t *testing.T) {
	readers := map[string]*lockstepReader{"plain": {chunks: [][]byte{[]byte("1\n"), []byte("1\n"), []byte("\n")}}}
	for _, format := range []compress.Format{compress.Gzip, compress.Zstd} {
		var output bytes.Buffer
		reader, writer := new(lockstepReader), compress.NewWriter(&output, format)
		for range 2 {
			_, _ = writer.Write([]byte("1\n"))
			_ = writer.Flush()
			reader.chunks = append(reader.chunks, bytes.Clone(output.Next(output.Len())))
		}
		_ = writer.Close()
		reader.chunks = append(reader.chunks, output.Bytes())
		readers[format.String()] = reader
	}
	for name, reader := range readers {
		sum := 0
		for value, err := range jsonio.ReadLines[int](reader) {
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			reader.outstandingCount--
			sum += value
		}
		if sum != 2 {
			t.Errorf("%s: sum is %d, expected 2", name, sum)
		}
	}
}

func TestReadLines_DoesNotReuseRetainedInput(t *testing.T) {
	_, text := generateAccounts(9000)
	text = strings.Repeat(text, 5)
	var values []retainingJSON
	for value, err := range jsonio.ReadLines[retainingJSON](strings.NewReader(text)) {
		if err != nil {
			t.Fatal(err)
		}
		values = append(values, value)
	}
	var actual strings.Builder
	for _, value := range values {
		actual.WriteString(string(value.raw) + "\n")
	}
	if actual.String() != text {
		t.Error("retained input was overwritten")
	}
}

func TestReadLines_WorkerPanicIsRecoverable(t *testing.T) {
	defer func() {
		if message := fmt.Sprint(recover()); !strings.Contains(message, "injected panic") {
			t.Errorf("recovered %s", message)
		}
	}()
	unmarshaler := jsonv2.UnmarshalFunc(func([]byte, *int) error { panic("injected panic") })
	_, _ = describeLines(t, strings.NewReader("1\n"), jsonio.WithOptions(jsonv2.WithUnmarshalers(unmarshaler)))
}

func FuzzReadLines_MatchesSerialDecoding(f *testing.F) {
	f.Add("1\r\n\n x\n2", uint8(1))
	f.Fuzz(func(t *testing.T, text string, repeatCount uint8) {
		text = " " + strings.Repeat(text, int(repeatCount)) // the space rules out a magic number
		var expected []string
		for i, line := range strings.Split(text, "\n") {
			var value int
			if jsonv2.Unmarshal([]byte(line), &value) == nil {
				expected = append(expected, strconv.Itoa(value))
			} else if strings.Trim(line, " \t\r") != "" {
				expected = append(expected, fmt.Sprint("error@", i+1))
			}
		}
		actual, _ := describeLines(t, strings.NewReader(text), jsonio.Limit(math.MaxInt64))
		if !slices.Equal(actual, expected) {
			t.Errorf("yielded %v, expected %v", actual, expected)
		}
	})
}

func TestLineWriter_MatchesEncoder(t *testing.T) {
	accounts, expected := generateAccounts(31_000)
	var actual strings.Builder
	writer := jsonio.NewLineWriter[account](&actual)
	err := errors.Join(
		writer.Write(accounts[0]),
		writer.WriteAll(nil),
		writer.WriteAll(accounts[1:3]),
		writer.WriteAll(accounts[3:25_000]),
		writer.Write(accounts[25_000]),
		writer.WriteAll(accounts[25_001:]),
		writer.Flush(),
	)
	if err != nil || actual.String() != expected {
		t.Errorf("wrote %d bytes with error %v, which differ from the %d expected", actual.Len(), err, len(expected))
	}
}

func TestLineWriter_EncodeError(t *testing.T) {
	for _, index := range []int{0, 5, 60_000, 99_999} {
		values := make([]float64, 100_000)
		values[index], values[len(values)-1] = math.NaN(), math.NaN()
		var output strings.Builder
		writer := jsonio.NewLineWriter[float64](&output)
		for _, err := range []error{writer.WriteAll(values), writer.Write(1), writer.Flush()} {
			if lineError, ok := errors.AsType[*jsonio.LineError](err); !ok || lineError.Line != int64(index+1) {
				t.Errorf("error is %v, expected one at line %d", err, index+1)
			}
		}
		if output.String() != strings.Repeat("0\n", index) {
			t.Errorf("wrote %d bytes, expected the first %d lines", output.Len(), index)
		}
	}
}

// A failOnceWriter fails its second call only, so that a lost error would go unnoticed.
type failOnceWriter struct{ callCount int }

func (w *failOnceWriter) Write(p []byte) (int, error) {
	w.callCount++
	if w.callCount == 2 {
		return 0, errInjected
	}
	return len(p), nil
}

func TestLineWriter_WriteError(t *testing.T) {
	output := new(failOnceWriter)
	writer := jsonio.NewLineWriter[int](output)
	for _, err := range []error{writer.WriteAll(make([]int, 100_000)), writer.Write(1), writer.Flush()} {
		if !errors.Is(err, errInjected) {
			t.Errorf("error is %v, expected %v", err, errInjected)
		}
	}
	if output.callCount != 2 {
		t.Errorf("%d writes, expected none after the second", output.callCount)
	}
}
