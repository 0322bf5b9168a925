package pgtext

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/export/internal/record"
)

func TestPattern_MatchesPackageTime(t *testing.T) {
	layouts := map[string]string{
		"iso8601":                "2006-01-02T15:04:05.999999-07:00",
		"%d/%m/%y %T.%f %z":      "02/01/06 15:04:05.000000 -0700",
		"%F %R:%S%.3f|%.6f 年 %%": "2006-01-02 15:04:05.000|.000000 年 %",
		"%a %A %b %B %e %j":      "Mon Monday Jan January _2 002",
		"%-m/%-d %I %-I %p %D":   "1/2 03 3 PM 01/02/06",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for text, layout := range layouts {
		pattern, err := ParsePattern(text+strings.Repeat(" %s", boolToInt(!IsISO8601(text))), record.Timestamp)
		if err != nil {
			t.Fatal(err)
		}
		formatBinary := pattern.NewFormatter(record.Type{Kind: record.TimestampTZ})
		formatText := pattern.NewFormatter(record.Type{Kind: record.TimestampTZ, TextEncoded: true})
		check := func(actual []byte, value time.Time) {
			expected := value.Format(layout)
			if !IsISO8601(text) {
				expected += " " + strconv.FormatInt(value.Unix(), 10)
			}
			if string(actual) != expected {
				t.Fatalf("pattern %q: actual %q, expected %q", text, actual, expected)
			}
		}
		for i := range 3000 {
			micros := random.Int64N(3_650_000*record.MicrosPerDay) - 730_000*record.MicrosPerDay
			micros -= micros % int64(powersOfTen[i%8])
			value := time.UnixMicro(micros + record.EpochUnixDays*record.MicrosPerDay).UTC()
			check(formatBinary(nil, binary.BigEndian.AppendUint64(nil, uint64(micros))), value)
			value = value.In(time.FixedZone("", (random.IntN(100)-48)*900))
			check(formatText(make([]byte, 0, 128), []byte(value.Format("2006-01-02 15:04:05.999999-07:00"))), value)
		}
	}
}

func TestParsePattern_Invalid(t *testing.T) {
	for _, text := range []string{"", "YYYY-MM-DD", "2006-01-02", "%%", "%Y%", "%Q", "%Y %-", "%9f", "%Y%\n"} {
		if _, err := ParsePattern(text, record.Date); err == nil {
			t.Errorf("ParsePattern(%q) succeeded", text)
		}
	}
}

func TestDateTime_Parse(t *testing.T) {
	pattern, _ := ParsePattern("iso8601", record.Timestamp)
	format := pattern.NewFormatter(record.Type{Kind: record.Text})
	for text, expected := range map[string]string{
		"2024-02-29":                    "2024-02-29T00:00:00",
		"2024-01-01T10:30Z":             "2024-01-01T10:30:00+00:00",
		"2024-01-01 10:30+0530":         "2024-01-01T10:30:00+05:30",
		"2024-01-01 10:30:01.2500000":   "2024-01-01T10:30:01.25",
		"1800-01-01 00:53:28-00:53:28":  "1800-01-01T00:53:28-00:53:28",
		"2024-01-01 10:30:01.123456789": "",
		"0044-03-15 00:00:00 BC":        "",
	} {
		if actual := string(format(nil, []byte(text))); actual != expected {
			t.Errorf("%q: actual %q, expected %q", text, actual, expected)
		}
	}
	for _, text := range []string{
		"", "infinity", "0000-00-00", "2023-02-29", "2024-04-31", "2024-13-01", "10000-01-01", "2024/01/01",
		"2024-01-01 ", "2024-01-01 24:00:00", "2024-01-01 10:60", "2024-01-01 10:00:00.", "2024-01-01 10:00+",
	} {
		if new(DateTime).Parse([]byte(text)) {
			t.Errorf("Parse(%q) succeeded", text)
		}
	}
}

// FuzzPattern checks that no input panics, and that parsed text denotes a real date and time.
func FuzzPattern(f *testing.F) {
	f.Add("%F %T%.f%:z", "2024-02-29 10:00:00.5+01")
	f.Fuzz(func(t *testing.T, patternText, text string) {
		var value DateTime
		if !value.Parse([]byte(text)) {
			return
		}
		if actual := fmt.Sprint(value.GetLocalTime()); actual[:10] != text[:10] {
			t.Errorf("%q was parsed as %s", text, actual)
		}
		if pattern, err := ParsePattern(patternText, record.Timestamp); err == nil {
			pattern.Append(nil, &value)
		}
	})
}
