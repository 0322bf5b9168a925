package pgtext

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/export/internal/record"
)

// The tests of package postgres compare the formatters with the server's text.
// These compare them with the standard library, on many more values.

func checkFloat(t *testing.T, text []byte, v float64, size int) {
	parsed, err := strconv.ParseFloat(string(text), size)
	if err != nil || math.Float64bits(parsed) != math.Float64bits(v) && !math.IsNaN(v) {
		t.Fatalf("%v was formatted as %s", v, text)
	}
	// The digits are strconv's, except at interval bounds and ties, which do not occur at extreme exponents.
	getDigits := func(s string) string {
		s, _, _ = strings.Cut(s, "e")
		return strings.Trim(strings.Replace(s, ".", "", 1), "-0")
	}
	if a := math.Abs(v); a < 1e-30 || a > 1e40 && !math.IsInf(v, 0) {
		if expected := strconv.FormatFloat(v, 'e', -1, size); getDigits(string(text)) != getDigits(expected) {
			t.Fatalf("%s was formatted as %s", expected, text)
		}
	}
}

func checkFormatters(t *testing.T, bits uint64) {
	checkFloat(t, AppendFloat64(nil, math.Float64frombits(bits)), math.Float64frombits(bits), 64)
	single := math.Float32frombits(uint32(bits))
	checkFloat(t, AppendFloat32(nil, single), float64(single), 32)
	cell := binary.BigEndian.AppendUint64(nil, bits)
	if actual := string(AppendHex(nil, append(cell, 7))); actual != hex.EncodeToString(cell)+"07" {
		t.Fatalf("%x was formatted as %s", cell, actual)
	}
	timestamp := time.Unix(int64(bits)/1e6+record.EpochUnixDays*86400, int64(bits)%1e6*1000).UTC()
	actual := string(appendPlainTimestamp(nil, cell))
	if timestamp.Year() > 0 && bits != record.TimeInfinity && actual != timestamp.Format("2006-01-02 15:04:05.999999") {
		t.Fatalf("%v was formatted as %s", timestamp, actual)
	}
}

func TestFormatters_RandomValues(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 200_000 {
		checkFormatters(t, uint64(int64(random.Uint64())>>max(0, i%128-64)))
	}
}

func FuzzValue(f *testing.F) {
	for _, seed := range []uint64{0, 1, 1 << 63, 1<<63 - 1, math.Float64bits(1e23), math.Float64bits(math.Inf(1))} {
		f.Add(seed)
	}
	f.Fuzz(checkFormatters)
}

func BenchmarkFormatters(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		kind     record.Kind
		generate func() uint64
	}{
		"float":       {record.Float64, func() uint64 { return math.Float64bits(random.Float64()*180 - 90) }},
		"timestamptz": {record.TimestampTZ, func() uint64 { return random.Uint64N(1e15) }},
		"int":         {record.Int64, func() uint64 { return random.Uint64N(1e7) }},
	} {
		var cells []byte
		for range 1 << 16 {
			cells = binary.BigEndian.AppendUint64(cells, c.generate())
		}
		b.Run(name, func(b *testing.B) {
			f, dst := GetFormatter(record.Type{Kind: c.kind}), make([]byte, 0, 64)
			for i := range b.N {
				f(dst, cells[i&0xffff*8:][:8])
			}
		})
	}
}
