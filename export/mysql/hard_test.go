package mysql_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/parquet"
	"github.com/millrace/millrace/export/xlsx"
	"github.com/millrace/millrace/internal/testserver"
)

var hardTables = []string{"numbers", "zero_dates", "zoned", "strings", "hidden", "sparse_keys"}

const hardCSV = `f,flag,d,bits,y
1.6777215e+07,7,0.000000000000000000000000000001,5,2024
1.2345678,-3,-1.000000000000000000000000000000,0,
d,t
0000-00-00,00:00:00
1987-00-12,-838:59:59
,
ts,dt
2024-05-01 06:30:00.000001+00,2024-05-01 12:00:00.000001
"a,b",raw,old
it's 🌊,\x00ffc328,é
NULL,\x,""
,,
a,h,g
1,9,2
id
0
1
9223372036854775808
18446744073709551615
`

const hardTSV = `1.6777215e+07	7	0.000000000000000000000000000001	5	2024
1.2345678	-3	-1.000000000000000000000000000000	0	\N
0000-00-00	00:00:00
1987-00-12	-838:59:59
\N	\N
2024-05-01 06:30:00.000001+00	2024-05-01 12:00:00.000001
it's 🌊	\\x00ffc328	é
NULL	\\x	
\N	\N	\N
1	9	2
0
1
9223372036854775808
18446744073709551615
`

const hardJSON = `{"f":1.6777215e+07,"flag":7,"d":0.000000000000000000000000000001,"bits":5,"y":2024}
{"f":1.2345678,"flag":-3,"d":-1.000000000000000000000000000000,"bits":0,"y":null}
{"d":"0000-00-00","t":"00:00:00"}
{"d":"1987-00-12","t":"-838:59:59"}
{"d":null,"t":null}
{"ts":"2024-05-01T06:30:00.000001+00:00","dt":"2024-05-01T12:00:00.000001"}
{"a,b":"it's 🌊","raw":"\\x00ffc328","old":"é"}
{"a,b":"NULL","raw":"\\x","old":""}
{"a,b":null,"raw":null,"old":null}
{"a":1,"h":9,"g":2}
{"id":0}
{"id":1}
{"id":9223372036854775808}
{"id":18446744073709551615}
`

func TestHardCases_Text(t *testing.T) {
	forEachServer(t, testserver.GetEdgeCaseSQL("mysql"), func(db database) {
		exportAll := func(format export.Format) (text string) {
			files := db.exportFiles(export.Job{Tables: hardTables, Format: format}, nil)
			for _, name := range hardTables {
				text += files[name]
			}
			return text
		}
		exporttest.AssertEqual(db, exportAll(export.CSV{}), hardCSV)
		exporttest.AssertEqual(db, exportAll(export.TSV{NoHeader: true}), hardTSV)
		exporttest.AssertEqual(db, exportAll(export.JSONLines{}), hardJSON)
		arrayRemover := strings.NewReplacer("[\n", "", ",\n", "\n", "]\n", "")
		exporttest.AssertEqual(db, arrayRemover.Replace(exportAll(export.JSON{})), hardJSON)

		for name, c := range map[string][2]string{
			"numbers": {`{{.f}} {{if lt .flag 0}}minus{{end}} {{.bits}} {{.y}}`,
				"1.6777215e+07  5 2024\n1.2345678 minus 0 ~\n"},
			"zero_dates": {`{{.d}} {{json .t}}`,
				"0000-00-00 \"00:00:00\"\n1987-00-12 \"-838:59:59\"\n~ null\n"},
			"zoned":       {`{{.ts}} {{.dt}}`, "2024-05-01 06:30:00.000001+00 2024-05-01 12:00:00.000001\n"},
			"strings":     {`{{index . "a,b"}} {{.raw}} {{.old}}`, "it's 🌊 \\x00ffc328 é\nNULL \\x \n~ ~ ~\n"},
			"hidden":      {`{{.a}} {{.h}} {{.g}}`, "1 9 2\n"},
			"sparse_keys": {`{{if gt .id 1}}{{.id}}{{end}}`, "\n\n9223372036854775808\n18446744073709551615\n"},
		} {
			db.assertOutput(export.Job{Tables: []string{name}, Format: export.Template{Row: c[0], Null: "~"}}, c[1])
		}
	})
}

// readWithPython exports the tables and passes the files to a Python script.
func (db database) readWithPython(job export.Job, extension, script string) string {
	db.Helper()
	files, directory := db.exportFiles(job, nil), db.TempDir()
	var paths []string
	for _, name := range job.Tables {
		paths = append(paths, filepath.Join(directory, name+extension))
		if err := os.WriteFile(paths[len(paths)-1], []byte(files[name]), 0o600); err != nil {
			db.Fatal(err)
		}
	}
	out, err := testserver.RunPython(script, paths...)
	if err != nil {
		db.Fatal(err)
	}
	return out
}

func TestHardCases_Parquet(t *testing.T) {
	const script = `import sys, pyarrow.parquet as pq
for path in sys.argv[1:]:
    t = pq.read_table(path)
    for name in t.column_names:
        print(name, t[name].type, *[repr(v) if isinstance(v, str) else v for v in t[name].to_pylist()])`
	forEachServer(t, testserver.GetEdgeCaseSQL("mysql")+`
CREATE TABLE more (price DECIMAL(12,2), part DECIMAL(3,3) UNSIGNED, n INT UNSIGNED, day DATE, clock TIME(6));
INSERT INTO more VALUES (-9999999999.99, 0.999, 4294967295, '1000-01-01', '23:59:59.999999');`, func(db database) {
		for column, value := range map[string]string{"d": "0000-00-00", "t": "-838:59:59"} {
			job := newTableJob("zero_dates", column)
			job.Format = parquet.Format{}
			if err := db.requireValueError(job); err.Value != value || !strings.Contains(err.Hint, "Job.AsText") {
				db.Errorf("error = %+v", err)
			}
		}
		job := export.Job{Tables: []string{"numbers", "zoned", "strings", "hidden", "sparse_keys", "more"}}
		job.Format, job.TimeZone = parquet.Format{}, "-08:00"
		exporttest.AssertEqual(db, db.readWithPython(job, ".parquet", script), `f float 16777215.0 1.2345677614212036
flag int16 7 -3
d decimal128(38, 30) 1E-30 -1.000000000000000000000000000000
bits uint64 5 0
y int16 2024 None
ts timestamp[us, tz=UTC] 2024-05-01 06:30:00.000001+00:00
dt timestamp[us] 2024-05-01 12:00:00.000001
a,b string "it's 🌊" 'NULL' None
raw binary b'\x00\xff\xc3(' b'' None
old string 'é' '' None
a int32 1
h int32 9
g int32 2
id uint64 0 1 9223372036854775808 18446744073709551615
price decimal128(12, 2) -9999999999.99
part decimal128(3, 3) 0.999
n int64 4294967295
day date32[day] 1000-01-01
clock time64[us] 23:59:59.999999
`)
		job = export.Job{Tables: []string{"zero_dates"}, Format: parquet.Format{}, AsText: []string{"d", "t"}}
		exporttest.AssertEqual(db, db.readWithPython(job, ".parquet", script),
			"d string '0000-00-00' '1987-00-12' None\nt string '00:00:00' '-838:59:59' None\n")
	})
}

func TestHardCases_Excel(t *testing.T) {
	const script = `import sys, openpyxl
for path in sys.argv[1:]:
    for row in openpyxl.load_workbook(path).active.iter_rows(min_row=2, values_only=True):
        print(*map(repr, row))`
	forEachServer(t, testserver.GetEdgeCaseSQL("mysql"), func(db database) {
		job := export.Job{Tables: hardTables, Format: xlsx.Format{}}
		exporttest.AssertEqual(db, db.readWithPython(job, ".xlsx", script), `16777215.0 7 1e-30 5 2024
1.2345678 -3 -1.0 0 None
'0000-00-00' datetime.time(0, 0)
'1987-00-12' '-838:59:59'
None None
datetime.datetime(2024, 5, 1, 6, 30) datetime.datetime(2024, 5, 1, 12, 0)
"it's 🌊" '\\x00ffc328' 'é'
'NULL' '\\x' ''
None None None
1 9 2
'0'
'1'
'9223372036854775808'
'18446744073709551615'
`)
	})
}
