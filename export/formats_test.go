package export_test

import (
	"testing"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/xlsx"
)

func TestFormat_InvalidOptions(t *testing.T) {
	gzipped := export.Compressed{Codec: compress.Gzip}
	for option, formats := range map[string][]export.Format{
		"CSV.Delimiter": {export.CSV{Delimiter: '"'}, export.CSV{Delimiter: 0xa7}},
		"CSV.Null": {
			export.CSV{Null: "a,b"}, export.CSV{Null: `"`}, export.CSV{Null: "∅", Encoding: "ascii"},
		},
		"CSV.Binary":           {export.CSV{Binary: 2}},
		"CSV.Quote":            {export.CSV{Quote: 3}},
		"CSV.True":             {export.CSV{True: "Y", False: "Y"}, export.CSV{True: "f"}},
		"CSV.DecimalSeparator": {export.CSV{DecimalSeparator: '0'}},
		"CSV.DateFormat": {
			export.CSV{DateFormat: "DD/MM/YYYY"}, export.CSV{DateFormat: "%Y年", Encoding: "latin1"},
		},
		"CSV.TimestampFormat": {export.CSV{TimestampFormat: "%Y %Q"}},
		"CSV.BOM":             {export.CSV{BOM: true, Encoding: "windows-1252"}},
		"CSV.Encoding":        {export.CSV{Encoding: "klingon"}, export.CSV{Encoding: "iso-2022-jp"}},
		"CSV.Footer":          {export.CSV{Footer: "{{.Rows"}},
		"TSV.Delimiter":       {export.TSV{Delimiter: 'n'}},
		"TSV.Null":            {export.TSV{Null: new("a\tb")}},
		"JSONLines.Binary":    {export.JSONLines{Binary: 2}},
		"Template.Header":     {export.Template{Row: "x", Header: "{{end}}"}},
		"Template.Row": {
			export.Template{}, export.Template{Row: "{{.a"}, export.Template{Row: `{{date "YYYY" .a}}`},
			export.Template{Row: `{{.at.Format "2006-01-02"}}`},
		},
		"Compressed.Codec": {export.Compressed{Codec: compress.Deflate}},
		"Compressed.Level": {export.Compressed{Codec: compress.Zstd, Level: compress.Best + 1}},
		"Compressed.Format": {
			export.Compressed{Codec: compress.Gzip, Format: gzipped},
			export.Compressed{Codec: compress.Gzip, Format: xlsx.Format{}},
		},
	} {
		t.Run(option, func(t *testing.T) {
			for _, format := range formats {
				err := exporttest.RequireError(t, format.Validate(), export.ErrUsage, export.CodeInvalidOption)
				if err.Option != option {
					t.Errorf("%+v: Option = %q", format, err.Option)
				}
			}
		})
	}
}
