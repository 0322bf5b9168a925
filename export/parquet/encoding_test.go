package parquet

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

func newDynamicType(declared record.Kind, precision, scale int) record.Type {
	return record.Type{Kind: record.Dynamic, Declared: declared, Precision: precision, Scale: scale}
}

func TestEncoding_NoAnalysisOfStaticTypes(t *testing.T) {
	verified := newDynamicType(record.Timestamp, 0, 0)
	verified.IsDeclaredFinal = true
	for _, columnType := range []record.Type{
		{Kind: record.Text}, {Kind: record.Interval}, {Kind: record.Decimal, Precision: 38, Scale: 2},
		newArrayType(record.Int32), newDynamicType(record.Int64, 0, 0), newDynamicType(record.Text, 0, 0), verified,
	} {
		if bindColumn(t, columnType, driver.Binding{IsStable: true}).NeedsAnalysis() {
			t.Errorf("%+v needs an analysis", columnType)
		}
	}
}

func TestEncoding_AnalyzedTypes(t *testing.T) {
	numeric, untyped := record.Type{Kind: record.Decimal}, newDynamicType(record.Dynamic, 0, 0)
	integer := encodeDynamic(record.Int64, encodeInt64(1))
	float := encodeDynamic(record.Float64, encodeFloat64(0.125))
	encodeText := func(text string) []byte { return encodeDynamic(record.Text, []byte(text)) }
	for name, test := range map[string]struct {
		columnType               record.Type
		cells                    [][]byte
		expected, expectedStable string // the latter only if it differs
		hasNotice                bool
	}{
		"numeric": {
			columnType: numeric, cells: [][]byte{[]byte("-12.50"), nil},
			expected: "DECIMAL(38,2)", expectedStable: "DECIMAL(38,19)",
		},
		"large numeric": {
			columnType: numeric, cells: [][]byte{[]byte(strings.Repeat("9", 30))},
			expected: "DECIMAL(38,0)", expectedStable: "DECIMAL(38,4)",
		},
		"quotient": {
			columnType: numeric, cells: [][]byte{[]byte("0." + strings.Repeat("3", 24))}, expected: "DECIMAL(38,24)",
		},
		"NaN": {columnType: numeric, cells: [][]byte{[]byte("NaN")}, expected: "STRING", hasNotice: true},
		"numeric list": {
			columnType: newArrayType(record.Decimal), cells: [][]byte{[]byte("{1.5,NULL}")},
			expected: "LIST<DECIMAL(38,1)>", expectedStable: "LIST<DECIMAL(38,19)>",
		},
		"declared decimal": {
			columnType: newDynamicType(record.Decimal, 10, 3), cells: [][]byte{integer, float},
			expected: "DECIMAL(10,3)",
		},
		"exceeded decimal": {
			columnType: newDynamicType(record.Decimal, 10, 2), cells: [][]byte{integer, float},
			expected: "DECIMAL(38,3)", expectedStable: "DECIMAL(38,20)",
		},
		"unconstrained decimal": {
			columnType: newDynamicType(record.Decimal, 0, 0), cells: [][]byte{float},
			expected: "DECIMAL(38,3)", expectedStable: "DECIMAL(38,20)",
		},
		"timestamp": {
			columnType: newDynamicType(record.Timestamp, 0, 0), cells: [][]byte{encodeText("2024-01-01 10:00:00")},
			expected: "TIMESTAMP(MICROS)",
		},
		"invalid timestamp": {
			columnType: newDynamicType(record.Timestamp, 0, 0), cells: [][]byte{encodeText("soon")},
			expected: "STRING", hasNotice: true,
		},
		"numbers": {columnType: untyped, cells: [][]byte{integer, float}, expected: "DOUBLE"},
		"blob":    {columnType: untyped, cells: [][]byte{encodeDynamic(record.Bytes, nil)}, expected: "BINARY"},
		"number and text": {
			columnType: untyped, cells: [][]byte{integer, encodeText("1")}, expected: "JSON", hasNotice: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			group := newColumnGroup(test.cells...)
			for _, isStable := range []bool{false, true} {
				expected, hasNotice := test.expected, false
				if isStable && test.expectedStable != "" {
					expected = test.expectedStable
				}
				binding := driver.Binding{IsStable: isStable, Notice: func(string) { hasNotice = true }}
				bound := bindColumn(t, test.columnType, binding)
				before := bound.GetTypeNames()[0]
				if !bound.NeedsAnalysis() || !strings.HasSuffix(before, "(inferred)") {
					t.Fatalf("type before the analysis = %q, expected it to be marked", before)
				}
				_, err := bound.Analyze(group.Batches[0])
				requireNoError(t, errors.Join(err, bound.EndAnalysis()))
				if actual := bound.GetTypeNames()[0]; actual != expected || hasNotice != test.hasNotice {
					t.Errorf("IsStable %t: type = %s, notice = %t; expected %s", isStable, actual, hasNotice, expected)
				}
				writeFile(t, io.Discard, bound, bound.NewEncoder(), group)

				rebound := bindColumn(t, test.columnType, driver.Binding{PreviousTypeNames: []string{expected}})
				if actual := rebound.GetTypeNames()[0]; actual != expected || rebound.NeedsAnalysis() {
					t.Errorf("with PreviousTypeNames: type = %s, expected %s without an analysis", actual, expected)
				}
			}
		})
	}
}

func TestEncoding_PreviousTypeNeverRounds(t *testing.T) {
	binding := driver.Binding{PreviousTypeNames: []string{"DECIMAL(38,2)"}}
	bound := bindColumn(t, record.Type{Kind: record.Decimal}, binding)
	_, err := bound.NewEncoder().Encode(newColumnGroup([]byte("1.5"), []byte("1.005")))
	if cause, ok := errors.AsType[*driver.ValueError](err); !ok || cause.Row != 2 {
		t.Errorf("error = %v, expected a ValueError for row 2", err)
	}
}

func TestEncoding_InvalidPreviousTypeIsIgnored(t *testing.T) {
	for _, name := range []string{"", "INT64", "DECIMAL(39,0)", "DECIMAL(0,0)", "DECIMAL (inferred)"} {
		binding := driver.Binding{PreviousTypeNames: []string{name}}
		if !bindColumn(t, record.Type{Kind: record.Decimal}, binding).NeedsAnalysis() {
			t.Errorf("%q was accepted", name)
		}
	}
}

func TestEncoding_InvalidColumnNames(t *testing.T) {
	_, err := Format{}.Bind(driver.Binding{Columns: []record.Column{{Name: "a\xff"}, {Name: "b"}, {Name: "c\xff"}}})
	if !errors.Is(err, driver.ErrUsage) || !strings.Contains(err.Error(), `"a\xff", "c\xff"`) {
		t.Errorf("error = %v, expected a usage error with both names", err)
	}
}
