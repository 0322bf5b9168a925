package driver

import "testing"

func TestBuildSelect(t *testing.T) {
	tests := map[string]Select{
		"SELECT * FROM t":                     {From: "t", Conditions: []string{""}},
		"SELECT rowid, * FROM t":              {From: "t", DefaultList: "rowid, *"},
		"SELECT `a`, `b``c` FROM t":           {From: "t", DefaultList: "x", Columns: []string{"a", "b`c"}, Quote: "`"},
		"SELECT * FROM t WHERE (a -- note\n)": {From: "t", Where: "a -- note"},
		"SELECT * FROM t WHERE ((a) OR (b\n)) AND (c OR d) AND (e) ORDER BY id": {
			From: "t", Where: "a) OR (b", Conditions: []string{"c OR d", "e"}, OrderBy: "id",
		},
	}
	for expected, input := range tests {
		if actual := BuildSelect(input); actual != expected {
			t.Errorf("BuildSelect(%+v) = %q, expected %q", input, actual, expected)
		}
	}
}
