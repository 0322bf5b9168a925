package record

import (
	"encoding/binary"
	"testing"
	"time"
)

func TestGetUnixMicros(t *testing.T) {
	instant := time.Date(2027, 1, 6, 23, 30, 0, 0, time.UTC).UnixMicro()
	for text, expected := range map[string]int64{
		"2027-01-06 23:30":                 instant,
		"2027-01-06T23:30:00.0000019Z":     instant + 1,
		"2027-01-07 00:30:00+01":           instant,
		"2027-01-06 22:45:30 -00:44:30":    instant,
		"2027-01-07 05:00:00.5+0530":       instant + 500_000,
		"1970-01-01":                       0,
		"2027-02-30":                       -1,
		"0000-00-00":                       -1,
		"infinity":                         -1,
		"2027-01-06 23:30:00+00 BC":        -1,
		"2027-01-06 23:30:00 Europe/Paris": -1,
	} {
		actual, ok := GetUnixMicros(Type{Kind: Text}, []byte(text))
		if ok != (expected >= 0) || ok && actual != expected {
			t.Errorf("GetUnixMicros(%q) = %d, %t; expected %d", text, actual, ok, expected)
		}
	}
	cell := binary.BigEndian.AppendUint64([]byte{byte(TimestampTZ)}, uint64(instant-EpochUnixMicros))
	if actual, ok := GetUnixMicros(Type{Kind: Dynamic}, cell); !ok || actual != instant {
		t.Errorf("a binary timestamp gives %d, %t", actual, ok)
	}
	if _, ok := GetUnixMicros(Type{Kind: Timestamp}, binary.BigEndian.AppendUint64(nil, TimeInfinity)); ok {
		t.Error("infinity is accepted")
	}
}

// FuzzGetUnixMicros compares the parser with the standard library's, on the text that both accept.
func FuzzGetUnixMicros(f *testing.F) {
	f.Add("2027-01-06T23:30:00.25-01:30")
	f.Fuzz(func(t *testing.T, text string) {
		actual, ok := GetUnixMicros(Type{Kind: Text}, []byte(text))
		if expected, err := time.Parse(time.RFC3339Nano, text); ok && err == nil && actual != expected.UnixMicro() {
			t.Errorf("GetUnixMicros(%q) = %d, expected %d", text, actual, expected.UnixMicro())
		}
	})
}
