package driver

import (
	"slices"
	"testing"
)

func TestSplitName(t *testing.T) {
	for input, expected := range map[string][]string{
		"Orders":               {"orders"},
		` Shop . "Or""d.ers" `: {"shop", `Or"d.ers`},
		"order-items":          {"order-items"},
		"ÉTÉ":                  {"ÉtÉ"},
		"":                     nil, "a.": nil, ".a": nil, `""`: nil, `"a`: nil, `"a"b`: nil, "a\x00": nil,
	} {
		actual, err := SplitName(input, `"`, FoldASCII)
		if !slices.Equal(actual, expected) || (err == nil) != (expected != nil) {
			t.Errorf("SplitName(%q) = %q, %v; expected %q", input, actual, err, expected)
		}
	}
}

// FuzzSplitName checks that each parsed component, once quoted, parses and matches as itself.
func FuzzSplitName(f *testing.F) {
	f.Add(`a."b""c*"`)
	f.Fuzz(func(t *testing.T, input string) {
		_, _ = ParseTablePattern(input, "\"`", FoldASCII)
		components, _ := SplitName(input, "\"`", FoldASCII)
		for _, component := range components {
			quoted := QuoteName(component, `"`)
			actual, err := SplitName(quoted, `"`, FoldASCII)
			if err != nil || !slices.Equal(actual, []string{component}) {
				t.Errorf("SplitName(%q) = %q, %v", quoted, actual, err)
			}
			if pattern, err := ParseTablePattern(quoted, `"`, FoldASCII); err != nil || pattern.HasWildcard {
				t.Errorf("ParseTablePattern(%q) = %+v, %v", quoted, pattern, err)
			}
		}
	})
}

func TestFindTables(t *testing.T) {
	tables := []TableName{
		{"public", "audit_1"}, {"public", "audit_22"}, {"old", "audit_1"}, {"public", "User"},
		{"public", "a+b"}, {"public", "Item"}, {"public", "item"}, {"public", "x*"},
	}
	isVisible := func(index int) bool { return tables[index].Schema == "public" }
	for input, expected := range map[string][]int{
		"audit_*":        {0, 1},
		"AUDIT_?":        {0},
		"*.audit_[0-9]":  {0, 2},
		"old.*":          {2},
		"(item|audit_1)": {0, 6},
		"User":           {3},
		"Item":           {6},
		`"Item"`:         {5},
		`"U"*`:           {3},
		`"x*"`:           {7},
		"a+b":            {4},
		"audit":          nil,
	} {
		actual, err := FindTables(input, `"`, FoldASCII, tables, isVisible)
		if err != nil || !slices.Equal(actual, expected) {
			t.Errorf("FindTables(%q) = %v, %v; expected %v", input, actual, err, expected)
		}
	}
	for _, input := range []string{"", "a.", `"a`, "a[", "a.b.*"} {
		if _, err := FindTables(input, `"`, FoldASCII, tables, nil); err == nil {
			t.Errorf("FindTables(%q) succeeded", input)
		}
	}
}
