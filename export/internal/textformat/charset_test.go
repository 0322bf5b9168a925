package textformat_test

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/internal/testserver"
)

func TestCSV_EncodingsMatchPython(t *testing.T) {
	cases := []struct{ encoding, text string }{
		{"windows-1252", "5 € — “café”"}, {"ISO-8859-1", "Ålesund"}, {"iso-8859-15", "œ €"}, {"cp1251", "Київ"},
		{"cp850", "Straße"}, {"ascii", "plain"}, {"IBM037", "Málaga"}, {"Shift_JIS", "東京ｶﾅ"}, {"euc-jp", "東京é"},
		{"euc-kr", "서울"}, {"gbk", "北京"}, {"gb18030", "北京 🌊 ß"}, {"big5", "臺北"},
		{"utf-16", "Łódź 🌊"}, {"UTF-16LE", "Łódź 🌊"}, {"UTF-16BE", "Łódź 🌊"},
	}
	var args []string
	var expected strings.Builder
	for _, c := range cases {
		row := []string{c.text + strings.Repeat(" and more ASCII", 4), c.text}
		data := newTable([]record.Column{newTextColumn(c.text, record.Text), newTextColumn("b", record.Text)}, row, row)
		output := data.formatRows(t, export.CSV{Encoding: c.encoding, Footer: "{{.Rows}}"})
		args = append(args, c.encoding, hex.EncodeToString([]byte(output)))
		fmt.Fprintf(&expected, "%x\n", data.formatRows(t, export.CSV{Footer: "{{.Rows}}"}))
	}
	actual, err := testserver.RunPython(`import sys
for encoding, text in zip(sys.argv[1::2], sys.argv[2::2]):
    print(bytes.fromhex(text).decode(encoding).encode().hex())`, args...)
	requireSuccess(t, err)
	exporttest.AssertEqual(t, actual, expected.String())
}
