package dataset

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/millrace/millrace/export/internal/driver"
)

var orders = []driver.TableName{{Schema: "public", Name: "orders"}}

func TestPattern_Paths(t *testing.T) {
	plain, split := Layout{Tables: orders}, Layout{Tables: orders, IsSplit: true}
	partitioned := Layout{Tables: orders, IsPartitioned: true, Extension: ".csv"}
	for _, c := range []struct {
		name           string
		layout         Layout
		file, manifest string
	}{
		{"orders.csv", split, "orders-00001.csv", "_orders.csv.manifest"},
		{"a.b/2025.01.csv.gz", split, "a.b/2025.01-00001.csv.gz", "a.b/_2025.01.csv.gz.manifest"},
		{"a.b/dump", split, "a.b/dump-00001", "a.b/_dump.manifest"},
		{"out/{table}.parquet", plain, "out/orders.parquet", "out/_tables.parquet.manifest"},
		{"/out/{table}.json", split, "/out/orders-00001.json", "/out/_tables.json.manifest"},
		{"out/t={table}/{part}.parquet", split, "out/t=orders/00001.parquet", "out/_t=tables.parts.parquet.manifest"},
		{"out/{table}.json", partitioned, "out/orders/k=v/part-00001.json", "out/_tables.json.manifest"},
		{"lake", partitioned, "lake/k=v/part-00001.csv", "_lake.manifest"},
		{"{table}/{part}.json", partitioned, "orders/k=v/00001.json", "_tables.parts.json.manifest"},
	} {
		pattern, err := parsePattern(c.name, c.layout)
		if err != nil {
			t.Fatal(err)
		}
		var spec FileSpec
		if c.layout.IsPartitioned {
			spec.Partition = "k=v"
		}
		file, manifest := GetRoot(c.name)+pattern.getPath(spec), getMetadataNames(c.name).manifest
		if file != c.file || manifest != c.manifest {
			t.Errorf("%s gives %s and %s, expected %s and %s", c.name, file, manifest, c.file, c.manifest)
		}
	}
}

func TestPattern_InvalidNames(t *testing.T) {
	for name, layout := range map[string]Layout{
		"":                 {},
		"out/":             {},
		"all.csv":          {IsMultiTable: true},
		"{table}.csv":      {Tables: []driver.TableName{{}}},
		"{part}.csv":       {},
		"{date}.csv":       {},
		"{table}/../x.csv": {Tables: orders},
	} {
		if _, err := parsePattern(name, layout); !errors.Is(err, driver.ErrUsage) {
			t.Errorf("%q: error = %v, expected a usage error", name, err)
		}
	}
}

func TestEncodeTableNames(t *testing.T) {
	cases := []struct{ schema, name, expected string }{
		{"public", "orders", "orders"},
		{"sales", "orders", "sales.orders"},
		{"public", "sales.orders", "sales%2Eorders"},
		{"..", "../x", "%2E%2E.%2E%2E%2Fx"},
		{"", `C:\{part}%`, "C%3A%5C%7Bpart%7D%25"},
		{"", "-rf Łódź 東京 ", "%2Drf Łódź 東京%20"},
		{"", "nul", "%6Eul"},
		{"", "\xff\n", "%FF%0A"},
		{"", "Alone", "Alone"},
		{"", "names", "names"},
		{"", "Names", "Names~"},
		{"", "\u00e9", "\u00e9"},
		{"", "e\u0301", "e\u0301~"},
	}
	var tables []driver.TableName
	for _, c := range cases {
		tables = append(tables, driver.TableName{Schema: c.schema, Name: c.name})
	}
	for i, actual := range EncodeTableNames(tables) {
		if strings.Contains(actual, "~") {
			actual = actual[:len(actual)-8] // the hash
		}
		if actual != cases[i].expected {
			t.Errorf("%q is %q, expected %q", tables[i], actual, cases[i].expected)
		}
	}
}

func TestPattern_PathsAreDistinctAndLocal(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	fragments := []string{
		"a", "A", ".", "..", "/", `\`, "-00001", "%2E", "~", "é", "e\u0301", "K", "\u212a", " ",
		"public", "_tables", "{part}", strings.Repeat("東", 40),
	}
	generateName := func(minFragments int) (name string) {
		for range minFragments + random.IntN(3) {
			name += fragments[random.IntN(len(fragments))]
		}
		return name
	}
	isGenerated := map[driver.TableName]bool{}
	layout := Layout{IsMultiTable: true, IsSplit: true}
	for len(layout.Tables) < 3000 {
		if table := (driver.TableName{Schema: generateName(0), Name: generateName(1)}); !isGenerated[table] {
			isGenerated[table], layout.Tables = true, append(layout.Tables, table)
		}
	}
	pattern, err := parsePattern("{table}.csv", layout)
	if err != nil {
		t.Fatal(err)
	}
	isUsed := map[string]bool{getMetadataNames("{table}.csv").manifest: true}
	for i, table := range layout.Tables {
		for index := range 2 {
			name := pattern.getPath(FileSpec{Table: i, Index: index})
			isPlain := filepath.IsLocal(name) && !strings.ContainsAny(name, `/\`) && name[0] != '.'
			isPortable := len(name) <= 255 && utf8.ValidString(name)
			if isUsed[foldName(name)] || !isPlain || !isPortable {
				t.Fatalf("%q is %q", table, name)
			}
			isUsed[foldName(name)] = true
		}
	}
}
