package parquet

import (
	"bytes"
	"math/big"
	"regexp"
	"testing"

	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

func FuzzDecimal(f *testing.F) {
	for _, text := range []string{
		"0", "-0.00", "12.34", "-12.34", "12.3", "12.340", "12.345", "000123.45", "1234.56", "NaN", "-Infinity", "",
		"-", ".5", "1.", "1.2.3", "1e3", "99999999999999999999999999999999999999", "-18446744073709551616",
		"340282366920938463463374607431768211456",
	} {
		f.Add(text, uint8(4), uint8(2))
		f.Add(text, uint8(17), uint8(0))
		f.Add(text, uint8(37), uint8(0))
		f.Add(text, uint8(37), uint8(20))
	}
	syntax := regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	getPowerOfTen := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	f.Fuzz(func(t *testing.T, text string, precision, scale uint8) {
		d := decimalType{precision: 1 + int(precision)%maxPrecision}
		d.scale = int(scale) % (d.precision + 1)
		var expected *big.Int
		if syntax.MatchString(text) {
			scaled, _ := new(big.Rat).SetString(text)
			scaled.Mul(scaled, new(big.Rat).SetInt(getPowerOfTen(d.scale)))
			if scaled.IsInt() && scaled.Num().CmpAbs(getPowerOfTen(d.precision)) < 0 {
				expected = scaled.Num()
			}
		}
		high, low, err := d.parseText([]byte(text))
		actual := big.NewInt(int64(high))
		actual.Lsh(actual, 64).Add(actual, new(big.Int).SetUint64(low))
		if (err == nil) != (expected != nil) || err == nil && actual.Cmp(expected) != 0 {
			t.Fatalf("%+v: parseText(%q) = %v, %v; expected %v", d, text, actual, err, expected)
		}
	})
}

// FuzzElement checks that each accepted element survives formatting and parsing.
func FuzzElement(f *testing.F) {
	kinds := []record.Kind{
		record.Bytes, record.Int16, record.Int32, record.Int64, record.Uint64, record.Float32, record.Float64,
		record.Date, record.Time, record.Timestamp, record.TimestampTZ, record.UUID,
	}
	for _, text := range []string{
		`\x00ff`, "-32768", "999999999", "18446744073709551615", "1e-45", "-Infinity", "NaN", "infinity",
		"0044-03-15 BC", "2023-02-29", "23:59:59.999999", "294247-01-01 00:00:00", "9999999-01-01 00:00:00",
		"1800-01-01 00:00:00.25-00:44:30", "c4ca4238-a0b9-2382-0dcc-509a6f75849b",
		"c4ca4238a0b923820dcc509a6f75849b0000",
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if value, ok := parseShortInteger(text); ok {
			if cell, _ := parseElement(nil, record.Int32, text); !bytes.Equal(cell, encodeInt32(int(value))) {
				t.Fatalf("parseShortInteger(%q) = %d, expected %x", text, value, cell)
			}
		}
		for _, kind := range kinds {
			cell, ok := parseElement(nil, kind, text)
			if !ok {
				continue
			}
			if width := kind.GetWidth(); width > 0 && len(cell) != width {
				t.Fatalf("kind %d: %q is %x, expected %d bytes", kind, text, cell, width)
			}
			// The largest dates and times are formatted as text that no server sends, which need not parse.
			formatted := pgtext.GetFormatter(record.Type{Kind: kind})(nil, cell)
			if reparsed, ok := parseElement(nil, kind, formatted); ok && !bytes.Equal(reparsed, cell) {
				t.Fatalf("kind %d: %q is %x, but its text %q is %x", kind, text, cell, formatted, reparsed)
			}
		}
	})
}
