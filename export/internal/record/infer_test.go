package record

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"
	"time"
)

// encodeCell returns the Dynamic cell of an int, uint64, float64, string, []byte or nil.
func encodeCell(value any) []byte {
	switch v := value.(type) {
	case int:
		return binary.BigEndian.AppendUint64([]byte{byte(Int64)}, uint64(v))
	case uint64:
		return binary.BigEndian.AppendUint64([]byte{byte(Uint64)}, v)
	case float64:
		return binary.BigEndian.AppendUint64([]byte{byte(Float64)}, math.Float64bits(v))
	case string:
		return append([]byte{byte(Text)}, v...)
	case []byte:
		return append([]byte{byte(Bytes)}, v...)
	}
	return nil
}

func TestInference_GetType(t *testing.T) {
	untyped, text, blob := Type{Kind: Dynamic, Declared: Dynamic}, Type{Kind: Text}, Type{Kind: Bytes}
	date, timestamp := Type{Kind: Date}, Type{Kind: Timestamp}
	newDecimal := func(precision, scale int) Type { return Type{Kind: Decimal, Precision: precision, Scale: scale} }
	tests := map[string]struct {
		declared Type
		values   []any
		expected Type
	}{
		"only NULL":           {untyped, []any{nil}, text},
		"integers":            {untyped, []any{1, nil, math.MinInt64}, Type{Kind: Int64}},
		"unsigned":            {untyped, []any{1, uint64(math.MaxUint64)}, Type{Kind: Uint64}},
		"integer and float":   {untyped, []any{1, 0.5}, Type{Kind: Float64}},
		"wide integer, float": {untyped, []any{1<<53 + 1, 0.5}, newDecimal(38, 1)},
		"no numeric type":     {untyped, []any{1<<53 + 1, 1e300}, text},
		"blobs":               {untyped, []any{[]byte("GP")}, blob},
		"number and word":     {untyped, []any{1, "n/a", "007", "2027-01-06"}, text},
		"number and its text": {untyped, []any{1, "1"}, Type{Kind: JSON}},
		"blob and its text":   {untyped, []any{[]byte{0}, `\x00`}, Type{Kind: JSON}},
		"undeclared date":     {untyped, []any{"2027-01-06"}, text},
		"declared decimal":    {newDecimal(10, 2), []any{9.5, 100, -0.01}, newDecimal(10, 2)},
		"exceeded scale":      {newDecimal(10, 2), []any{9.125}, newDecimal(38, 3)},
		"exceeded precision":  {newDecimal(4, 2), []any{100, 0.25}, newDecimal(38, 2)},
		"infinite decimal":    {newDecimal(10, 2), []any{1, math.Inf(1)}, Type{Kind: Float64}},
		"word in a decimal":   {newDecimal(10, 2), []any{1, ""}, text},
		"text in a blob":      {blob, []any{"a", []byte{0xff}, []byte("ab")}, blob},
		"text equals blob":    {blob, []any{"a", []byte("a")}, text},
		"dates":               {date, []any{"1999-12-31"}, date},
		"timestamps":          {date, []any{"2027-01-06 10:00:00", "2027-01-06 10:00:00.120000"}, timestamp},
		"one offset":          {timestamp, []any{"2027-01-06T10:00:00.5Z"}, Type{Kind: TimestampTZ}},
		"two offsets":         {timestamp, []any{"2027-01-06 10:00+01:00", "2027-01-06 09:00+00:00"}, text},
		"two separators":      {timestamp, []any{"2027-01-06 10:00", "2027-01-06T10:00"}, text},
		"equal fractions":     {timestamp, []any{"2027-01-06 10:00:00.5", "2027-01-06 10:00:00.50"}, text},
		"nanoseconds":         {timestamp, []any{"2027-01-06 10:00:00.000000001"}, text},
		"impossible date":     {date, []any{"2027-02-30"}, text},
		"Unix times":          {timestamp, []any{1800000000}, Type{Kind: Int64}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			for range 2 {
				inference := NewInference(test.declared)
				for _, value := range test.values {
					inference.AddCell(encodeCell(value))
				}
				if actual := inference.GetType(); actual != test.expected {
					t.Fatalf("the type of %v is %+v, expected %+v", test.values, actual, test.expected)
				}
				slices.Reverse(test.values)
			}
			for _, value := range test.values {
				_, ok := ConvertDynamic(nil, encodeCell(value), test.expected)
				if !ok && value != nil && test.expected != text {
					t.Errorf("%v does not convert to the inferred type", value)
				}
			}
		})
	}
}

func TestInference_OrdinaryTypesNeedNoCells(t *testing.T) {
	for _, kind := range []Kind{Int64, Float64, Text} {
		inference := NewInference(Type{Kind: Dynamic, Declared: kind})
		if !inference.IsFinal() || inference.GetType().Kind != kind {
			t.Errorf("kind %d: IsFinal = %t, type = %+v", kind, inference.IsFinal(), inference.GetType())
		}
	}
}

func TestInference_NoAllocationPerCell(t *testing.T) {
	cells := [][]byte{encodeCell(1), encodeCell(0.25), encodeCell("2027-01-06 10:00:00+05:45")}
	inference := NewInference(Type{Kind: Timestamp})
	allocationCount := testing.AllocsPerRun(100, func() {
		for _, cell := range cells {
			inference.AddCell(cell)
		}
	})
	if allocationCount != 0 {
		t.Errorf("AddCell allocated %v times", allocationCount)
	}
}

func TestConvertDynamic(t *testing.T) {
	const rejected = ""
	money := Type{Kind: Decimal, Precision: 4, Scale: 2}
	tests := []struct {
		value    any
		to       Type
		expected string
	}{
		{9.5, money, "9.50"},
		{-3, money, "-3.00"},
		{100, money, rejected},
		{0.125, money, rejected},
		{"1", money, rejected},
		{float64(1 << 62), Type{Kind: Decimal}, "4611686018427387904"},
		{2.0, Type{Kind: Int64}, string(encodeCell(2)[1:])},
		{math.Copysign(0, -1), Type{Kind: Int64}, rejected},
		{float64(1 << 63), Type{Kind: Int64}, rejected},
		{1<<53 + 1, Type{Kind: Float64}, rejected},
		{-1, Type{Kind: Uint64}, rejected},
		{2, Type{Kind: Bool}, rejected},
		{"1999-12-31", Type{Kind: Date}, "\xff\xff\xff\xff"},
		{"2027-01-06 10:00Z", Type{Kind: Timestamp}, rejected},
		{1, Type{Kind: JSON}, `1`},
		{"1", Type{Kind: JSON}, `"1"`},
		{math.Inf(-1), Type{Kind: JSON}, `-9e999`},
		{[]byte{0, 0xff}, Type{Kind: JSON}, `{"hex":"00ff"}`},
	}
	for _, test := range tests {
		actual, ok := ConvertDynamic([]byte("prefix"), encodeCell(test.value), test.to)
		if string(actual) != "prefix"+test.expected || ok != (test.expected != rejected) {
			t.Errorf("%v to %+v = %q, %t, expected %q", test.value, test.to, actual, ok, test.expected)
		}
	}
}

func FuzzParseTime(f *testing.F) {
	f.Add("2027-01-06T10:00:00.123456-05:45")
	f.Add("0001-01-01T00:00:00Z")
	f.Add("2027-02-29T24:00:60.+1")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, ok := parseTime([]byte(text))
		layout := parsed.layout
		isRFC3339Zone := layout.zone[0] == 'Z' || layout.zone[3] == ':' && layout.zone[6] == 0
		isRFC3339 := layout.separator == 'T' && layout.hasSeconds && isRFC3339Zone
		if !ok || !isRFC3339 {
			return
		}
		expected, err := time.Parse(time.RFC3339Nano, text)
		if err != nil || expected.UnixMicro() != parsed.micros+EpochUnixDays*MicrosPerDay {
			t.Errorf("parseTime(%q) = %d, but time.Parse returns %v, %v", text, parsed.micros, expected, err)
		}
	})
}
