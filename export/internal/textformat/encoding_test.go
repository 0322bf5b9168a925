package textformat_test

import (
	"encoding/base64"
	"encoding/csv"
	"encoding/hex"
	"encoding/json"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"text/template"
	"unicode/utf8"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/pool"
)

func TestEncode_Base64(t *testing.T) {
	columns := []record.Column{newBinaryColumn("raw", record.Bytes)}
	data := newTable(columns, []string{"\x00\xff"}, []string{""}, []string{null})
	for _, c := range []struct {
		format   export.Format
		expected string
	}{
		{export.CSV{Binary: export.Base64}, "raw\nAP8=\n\"\"\n\n"},
		{export.TSV{Binary: export.Base64}, "raw\nAP8=\n\n\\N\n"},
		{export.JSON{Binary: export.Base64}, "[\n{\"raw\":\"AP8=\"},\n{\"raw\":\"\"},\n{\"raw\":null}\n]\n"},
		{export.Template{Row: "{{.raw}}", Binary: export.Base64}, "AP8=\n\n\n"},
	} {
		exporttest.AssertEqual(t, data.formatRows(t, c.format), c.expected)
	}
	exporttest.AssertEqual(t, newTable(columns).formatRows(t, export.JSON{}), "[\n]\n")
}

func TestEncode_IndependentOfRowOffset(t *testing.T) {
	for _, format := range []export.Format{
		export.CSV{Footer: "{{.Rows}}", Encoding: "utf-16"}, export.TSV{}, export.JSON{}, export.JSONLines{},
		export.Template{Row: "{{.id}}", Header: "{{.Rows}}", Footer: "{{.Rows}}"},
	} {
		encoding, err := products.bindFormat(format)
		requireSuccess(t, err)
		group := products.buildGroup(t)
		for _, offset := range []int64{1000, 0, 3} {
			group.RowOffset = offset
			var actual strings.Builder
			requireSuccess(t, writeFile(&actual, encoding, group))
			exporttest.AssertEqual(t, actual.String(), products.formatRows(t, format))
		}
	}
}

func TestEncode_NoAllocationPerRow(t *testing.T) {
	formats := []export.Format{
		export.TSV{}, export.JSONLines{}, export.CSV{Encoding: "gb18030"},
		export.Template{Row: `{{if .id}}{{quote .total}}{{end}} {{.due | date "%b %e" | json}} {{html .note}}`},
	}
	for _, c := range csvOptionCases {
		formats = append(formats, c.format)
	}
	for name, data := range listRepresentations() {
		const rowCount = 1000
		data.rows = slices.Repeat(data.rows[:1], rowCount)
		group := data.buildGroup(t)
		for _, format := range formats {
			encoding, err := data.bindFormat(format)
			requireSuccess(t, err)
			encoder := encoding.NewEncoder()
			allocations := testing.AllocsPerRun(3, func() {
				chunk, err := encoder.Encode(group)
				requireSuccess(t, err)
				chunk.Release()
			})
			if allocations > rowCount/20 { // the race detector makes the pool drop buffers
				t.Errorf("%s, %+v: %v allocations for %d rows", name, format, allocations, rowCount)
			}
		}
	}
}

func TestEncode_LargeBinaryValue(t *testing.T) {
	pool.CheckLeaks(t)
	raw := make([]byte, 1<<20+1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(raw)
	newData := func(value string) table {
		columns := []record.Column{newBinaryColumn("a", record.Bytes), newBinaryColumn("b", record.Dynamic)}
		return newTable(columns, []string{value, null}, []string{"x", encodeDynamic(record.Bytes, value)})
	}
	// A short value with the same first bytes has the same quotes, so substituting its text gives the expected output.
	short := raw[:300]
	replacer := strings.NewReplacer(hex.EncodeToString(short), hex.EncodeToString(raw),
		base64.StdEncoding.EncodeToString(short), base64.StdEncoding.EncodeToString(raw))
	for _, format := range []export.Format{
		export.CSV{}, export.CSV{Quote: export.QuoteAll, Binary: export.Base64}, export.CSV{Delimiter: 'x'},
		export.CSV{Encoding: "ascii"}, export.TSV{}, export.JSON{}, export.JSONLines{Binary: export.Base64},
		export.Template{Row: `"{{.a}}" {{json .b}} {{html .a}}`},
	} {
		expected := replacer.Replace(newData(string(short)).formatRows(t, format))
		data := newData(string(raw))
		exporttest.AssertEqual(t, data.formatRows(t, format), expected)

		encoding, _ := data.bindFormat(format)
		file, _ := encoding.NewFile(io.Discard)
		chunk, err := encoding.NewEncoder().Encode(data.buildGroup(t))
		requireSuccess(t, err)
		fitsExactly, _ := file.CanFit(chunk, 2, int64(len(expected)))
		fitsInLess, _ := file.CanFit(chunk, 2, int64(len(expected)-1))
		chunk.Release()
		if !fitsExactly || fitsInLess {
			t.Errorf("%+v: CanFit = %t at the file's size, and %t below it", format, fitsExactly, fitsInLess)
		}
	}
}

// BenchmarkLargeValue reports the bytes that are allocated to write one value, as a multiple of its size.
func BenchmarkLargeValue(b *testing.B) {
	value := strings.Repeat("a \"quoted\" word, and forty other bytes.\n", 5_000_000)
	for name, column := range map[string]record.Column{
		"text": newTextColumn("a", record.Text), "binary": newBinaryColumn("a", record.Bytes),
	} {
		for _, format := range []export.Format{export.CSV{}, export.JSONLines{}, export.Template{Row: "{{.a}}"}} {
			b.Run(name+format.GetExtension(), func(b *testing.B) {
				data := newTable([]record.Column{column}, []string{value})
				group := data.buildGroup(b)
				encoding, err := data.bindFormat(format)
				requireSuccess(b, err)
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				for b.Loop() {
					requireSuccess(b, writeFile(io.Discard, encoding, group))
				}
				runtime.ReadMemStats(&after)
				b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(b.N*len(value)), "copies/op")
			})
		}
	}
}

// FuzzText reads arbitrary text back from each format with the standard library.
func FuzzText(f *testing.F) {
	f.Add("a \"quoted\", long line\nwith\ttabs \x00\x1f\\ and <Łódź>", "plain but longer than two words")
	f.Add("\xc3\x28", "")
	f.Fuzz(func(t *testing.T, a, b string) {
		if a == null || b == null {
			return
		}
		data := newTable([]record.Column{{Name: "A"}, {Name: "B"}}, []string{a, b})
		normalize := strings.NewReplacer("\r\n", "\n").Replace // as the reader does
		for _, quoting := range []export.Quoting{export.QuoteMinimal, export.QuoteAll} {
			output := data.formatRows(t, export.CSV{NoHeader: true, Quote: quoting})
			row, err := csv.NewReader(strings.NewReader(output)).Read()
			if err != nil || !slices.Equal(row, []string{normalize(a), normalize(b)}) {
				t.Errorf("CSV was read as %q, %v", row, err)
			}
		}
		html := data.formatRows(t, export.Template{Row: "{{html .A}}"})
		exporttest.AssertEqual(t, html, template.HTMLEscapeString(a)+"\n")

		if !utf8.ValidString(a) {
			data.requireValueError(t, export.JSONLines{}, "A", 1)
		} else if utf8.ValidString(b) {
			var actual struct{ A, B string }
			err := json.Unmarshal([]byte(data.formatRows(t, export.JSONLines{})), &actual)
			if err != nil || actual.A != a || actual.B != b {
				t.Errorf("JSON was read as %q, %v", actual, err)
			}
		}
	})
}

// FuzzArray checks that any literal becomes valid JSON or an error, and that the fast path
// for the comma delimiter agrees with the general conversion.
func FuzzArray(f *testing.F) {
	for _, literal := range []string{
		`[0:1]={{a,NULL},{"b \"c\"",""}}`, `{"open`, `{NULL,"NULL",NULLS,"a b","",NULL}`, "{\"a\nb\",\"\\\\\"}",
		`{a,}`, `{,0}`,
	} {
		f.Add(literal)
	}
	f.Fuzz(func(t *testing.T, literal string) {
		column := newArrayColumn("a", record.Text)
		actual, err := newTable([]record.Column{column}, []string{literal}).tryFormat(t, export.JSONLines{})
		const maxDepth = 9000 // of encoding/json
		if err == nil && len(literal) < maxDepth && !json.Valid([]byte(actual)) {
			t.Errorf("invalid JSON: %s", actual)
		}
		column.Delimiter = ';'
		general := newTable([]record.Column{column}, []string{strings.ReplaceAll(literal, ",", ";")})
		expected, err := general.tryFormat(t, export.JSONLines{})
		isWellFormed := err == nil && !strings.Contains(literal, ";") && strings.Count(literal, "{") == 1
		if isWellFormed && strings.Count(literal, "}") == 1 {
			exporttest.AssertEqual(t, actual, strings.ReplaceAll(expected, ";", ","))
		}
	})
}

func TestJSON_NumberArrays(t *testing.T) {
	data := newTable([]record.Column{newArrayColumn("a", record.Float64)},
		[]string{"{1.5,-2e+20}"}, []string{"{1,NULL}"}, []string{"{NaN,-Infinity}"},
		[]string{"{{1},{2}}"}, []string{"{}"})
	exporttest.AssertEqual(t, data.formatRows(t, export.Template{Row: "{{json .a}}"}),
		"[1.5,-2e+20]\n[1,null]\n[\"NaN\",\"-Infinity\"]\n[[1],[2]]\n[]\n")
	data.rows[1][0] = "[0:1]={5,6}"
	data.requireValueError(t, export.JSONLines{}, "a", 2)
}
