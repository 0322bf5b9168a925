package cli

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
)

func TestParseSize(t *testing.T) {
	for text, expected := range map[string]int64{
		"1": 1, "512b": 512, "10k": 10_000, "500MB": 500e6, "1.5 GiB": 3 << 29, "2Ti": 2 << 40,
		"": 0, "0": 0, "-1": 0, "MB": 0, "1e3": 0, "1,000": 0, "5iB": 0, "1XB": 0, "1kmB": 0, "99999999TB": 0,
	} {
		if actual, err := parseSize(text); actual != expected || (err == nil) != (expected > 0) {
			t.Errorf("parseSize(%q) = %d, %v; expected %d", text, actual, err, expected)
		}
	}
}

func TestParsePositiveDuration(t *testing.T) {
	for text, expected := range map[string]time.Duration{
		"90s": 90 * time.Second, "7d": 168 * time.Hour, "0.5d": 12 * time.Hour,
		"0": 0, "30": 0, "-1h": 0, "d": 0, "1h1d": 0, "200000d": 0,
	} {
		if actual, err := parsePositiveDuration(text); actual != expected || (err == nil) != (expected > 0) {
			t.Errorf("parsePositiveDuration(%q) = %v, %v; expected %v", text, actual, err, expected)
		}
	}
}

func TestSplitNames(t *testing.T) {
	expected := []string{"id", `"we""ird, x"`, "`a,\"b`", "round(a, 2)", "t.z"}
	if actual, err := splitNames(strings.Join(expected, ", ")); !slices.Equal(actual, expected) {
		t.Errorf("actual %q, %v; expected %q", actual, err, expected)
	}
	if actual, err := splitNames("a,,b"); err == nil {
		t.Errorf("an empty name gives %q", actual)
	}
}

func TestAddMasks(t *testing.T) {
	var o options
	err := addMasks(&o, `"a=b", t.c = HASH, d=null`)
	expected := map[string]export.Mask{`"a=b"`: export.MaskHash, "t.c": export.MaskHash, "d": export.MaskNull}
	if err != nil || !maps.Equal(o.job.Masks, expected) {
		t.Errorf("actual %v, %v; expected %v", o.job.Masks, err, expected)
	}
	for _, text := range []string{"a", "=hash", "a=hash,b", "a=md5"} {
		if addMasks(&o, text) == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestSetLookback(t *testing.T) {
	for text, expected := range map[string]export.SyncOptions{
		"1h": {Lookback: time.Hour}, "500": {LookbackCount: 500},
		"0s": {Lookback: -1}, "0": {Lookback: -1, LookbackCount: -1},
	} {
		var o options
		err := setLookback(&o, text)
		if err != nil || o.sync.Lookback != expected.Lookback || o.sync.LookbackCount != expected.LookbackCount {
			t.Errorf("%q gives %+v, %v; expected %+v", text, o.sync, err, expected)
		}
		if setLookback(&o, text) == nil {
			t.Errorf("%q is accepted twice", text)
		}
	}
}

func FuzzParsers(f *testing.F) {
	for _, seed := range []string{"1.5GiB", "7d", `"a,b",c=hash`, `Job.AsText "a"`, "${HOME}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := parseSize(text); err == nil && size < 1 {
			t.Errorf("parseSize(%q) = %d", text, size)
		}
		if duration, _ := parseDuration(text); duration < 0 {
			t.Errorf("parseDuration(%q) = %v", text, duration)
		}
		if name, err := parseSingleName(quoteIdentifier(text)); err != nil || name != quoteIdentifier(text) {
			t.Errorf("the quoted name %q is parsed as %q, %v", text, name, err)
		}
		if translated := translateMessage(text); translated != text && !strings.Contains(text, ".") {
			t.Errorf("translateMessage(%q) = %q", text, translated)
		}
		_ = addMasks(new(options), text)
		_, _ = expandVariables(findOption("source"), text)
	})
}
