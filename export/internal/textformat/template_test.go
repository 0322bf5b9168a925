package textformat_test

import (
	"strings"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/record"
)

var products = newTable(
	[]record.Column{
		newTextColumn("id", record.Int64), newTextColumn("price", record.Decimal), newTextColumn("ok", record.Bool),
		newTextColumn("the note", record.Text), newBinaryColumn("raw", record.Bytes),
		newTextColumn("at", record.TimestampTZ), newArrayColumn("tags", record.Int32),
	},
	[]string{"9007199254740993", "1.50", "t", `<a>, "b"`, "\x00\xff", "2024-01-31 10:00:00+01", "{0,NULL,7}"},
	[]string{"0", "0.00", "f", "", "", null, "{}"},
	[]string{null, null, null, null, null, null, null},
)

// interpreterPrefixes has a variable declaration, which prevents compilation and must not change the output.
var interpreterPrefixes = []string{"", "{{$x := 1}}"}

func TestTemplate_Actions(t *testing.T) {
	for _, c := range []struct{ row, expected string }{
		{
			`{{.price}} {{.id}} {{.ok}} {{index . "the note"}} {{.raw}} {{.tags}}`,
			`1.50 9007199254740993 t <a>, "b" \x00ff {0,NULL,7}|0.00 0 f  \x {}|- - - - - -`,
		},
		{
			`{{json .price}} {{.at | json}} {{json .tags}} {{json (index . "the note")}}`,
			`1.50 "2024-01-31T10:00:00+01:00" [0,null,7] "<a>, \"b\""|0.00 null [] ""|null null null null`,
		},
		{
			`{{csv (index . "the note")}} {{index . "the note" | html}}`,
			`"<a>, ""b""" &lt;a&gt;, &#34;b&#34;| |- -`,
		},
		{
			`{{quote .price}} {{index . "the note" | quote}} {{quote .raw}}`,
			`"1.50" "<a>, ""b""" "\x00ff"|"0.00" "" "\x"|- - -`,
		},
		{
			`{{date "%d/%m/%Y" .at}} {{.at | date "iso8601" | quote}} {{json (date "%b %-d" .at)}}`,
			`31/01/2024 "2024-01-31T10:00:00+01:00" "Jan 31"|- - null|- - null`,
		},
		{
			`{{if .id}}i{{end}}{{if .price}}p{{end}}{{if .ok}}o{{else if .raw}}r{{else}}!{{end}}{{if .tags}}t{{end}}`,
			`ipot|!|!`,
		},
		{
			`{{eq .id 9007199254740992}} {{gt .price 1}} {{eq .price 1.5 0}}`,
			`false true true|false false true|false false false`,
		},
		{
			`{{eq .ok true}} {{ne .id nil}} {{ge .at "2024"}}`,
			`true true true|false true false|false false false`,
		},
		{
			`{{with .price}}{{.}}{{else}}none{{end}} {{or .at .id}} {{not .ok}}`,
			`1.50 2024-01-31 10:00:00+01 false|none 0 true|none - true`,
		},
		{
			`{{printf "%03d %.1f %t %3s" .id .price .ok .ok}} {{printf "%s" .ok | quote}}`,
			`9007199254740993 1.5 true   t "t"|000 0.0 false   f "f"|  - - -   - "-"`,
		},
		{
			`{{range .tags}}[{{.}}{{if .}}!{{end}}]{{end}} {{len .tags}} {{len .price}}`,
			`[0][-][7!] 3 4| 0 4| 0 0`,
		},
		{`{{slice .at 0 4}} {{print .ok .ok}}`, `2024 tt|- ff|- --`},
	} {
		for _, prefix := range interpreterPrefixes {
			actual := products.formatRows(t, export.Template{Row: prefix + c.row, Null: "-"})
			exporttest.AssertEqual(t, actual, strings.ReplaceAll(c.expected, "|", "\n")+"\n")
		}
	}
}

func TestTemplate_RowAsJSON(t *testing.T) {
	actual := products.formatRows(t, export.Template{Row: "{{json .}}"})
	exporttest.AssertEqual(t, actual, products.formatRows(t, export.JSONLines{}))
}

func TestTemplate_DynamicCells(t *testing.T) {
	data := newTable([]record.Column{newBinaryColumn("a", record.Dynamic), newBinaryColumn("at", record.Dynamic)},
		[]string{encodeDynamic(record.Int64, encodeInt64(0)), encodeDynamic(record.Text, "2024-01-31T10:00")},
		[]string{encodeDynamic(record.Text, "<0>"), null})
	for _, prefix := range interpreterPrefixes {
		row := prefix + `{{if .a}}{{html .a}}{{end}} {{quote .a}} {{json .a}} {{date "%d.%m. %R" .at}}`
		expected := " \"0\" 0 31.01. 10:00\n&lt;0&gt; \"<0>\" \"<0>\" \n"
		exporttest.AssertEqual(t, data.formatRows(t, export.Template{Row: row}), expected)
	}
}

func TestTemplate_Errors(t *testing.T) {
	for _, row := range []string{`{{eq .id "1"}}`, `{{.missing}}`, `{{date "%Y" .tags}}`, `{{date "%Y" "text"}}`} {
		products.requireUsageError(t, export.Template{Row: row}, "Template.Row")
	}
	products.requireUsageError(t, export.Template{Row: "x", Footer: "{{.id}}"}, "Template.Footer")
	hint := products.requireUsageError(t, export.Template{Row: `{{.at.Format "2006-01-02"}}`}, "Template.Row")
	if !strings.Contains(hint, `{{date "%Y-%m-%d" .at}}`) {
		t.Errorf("Hint = %q", hint)
	}
	for _, prefix := range interpreterPrefixes {
		products.requireValueError(t, export.Template{Row: prefix + `{{date "%Y" .id}}`}, "id", 1)
	}
}
