package delta

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/export/storage"
)

const sampleCommit = `{"commitInfo":{"timestamp":1,"custom":[null]}}
{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":[]}}
{"metaData":{"id":"i","name":"n","format":{"provider":"parquet","options":{}},"schemaString":` +
	`"{\"fields\":[{\"name\":\"a\",\"type\":\"long\"}]}","partitionColumns":["a","b"],"configuration":{"k":""}}}
{"txn":{"appId":"other","version":3,"lastUpdated":0}}
{"add":{"path":"a=%2520/f","partitionValues":{"a":" ","b":null},"size":1,"stats":"{}","tags":{"t":"v"}}}
{"add":{"path":"g","partitionValues":{},"size":1}}
{"remove":{"path":"h","deletionTimestamp":5,"extendedFileMetadata":true,"partitionValues":{"a":null},"size":2}}
{"cdc":{"path":"_change_data/x"}}
`

// formatSnapshot returns the JSON of everything that a checkpoint preserves.
func formatSnapshot(s *snapshot) string {
	for _, add := range s.files {
		add.IsDataChange = false
	}
	for _, remove := range s.tombstones {
		remove.IsDataChange = false
	}
	return string(slices.Concat(encodeJSON(s.protocol), encodeJSON(s.metadata), encodeJSON(s.transactions),
		encodeJSON(s.files), encodeJSON(s.tombstones)))
}

// FuzzParseCommit checks that whatever a commit contributes to a snapshot survives a commit and a checkpoint.
func FuzzParseCommit(f *testing.F) {
	f.Add([]byte(sampleCommit))
	f.Add([]byte(strings.ReplaceAll(sampleCommit, `,"writerFeatures":[]`, "")))
	f.Add([]byte(`{"add":{"path":"%"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		s := newSnapshot()
		actions, err := parseCommit(data)
		if err != nil || s.applyActions(actions) != nil {
			return
		}
		commit := encodeCommit(actions)
		expected := formatSnapshot(s)
		documents, err := encodeCheckpoint(s)
		if err != nil {
			t.Fatal(err)
		}
		assertReplay := func(actions []action, err error) {
			t.Helper()
			replayed := newSnapshot()
			if err == nil {
				err = replayed.applyActions(actions)
			}
			if actual := formatSnapshot(replayed); err != nil || actual != expected {
				t.Errorf("error %v\n  actual %s\nexpected %s", err, actual, expected)
			}
		}
		assertReplay(parseCommit(commit))
		assertReplay(parseCheckpoint(documents[0].Content))
	})
}

func FuzzEncodePath(f *testing.F) {
	f.Add("a=%20 é+?#:/part")
	f.Fuzz(func(t *testing.T, path string) {
		uri := encodePath(path)
		actual, _ := decodePath(uri)
		if actual != path || strings.ContainsAny(uri, " +?#:") {
			t.Errorf("%q is encoded as %q and decoded as %q", path, uri, actual)
		}
	})
}

func TestListLog_IgnoresIncompleteCheckpoint(t *testing.T) {
	complete := []string{
		getLogPath(1, ".checkpoint.0000000001.0000000002.parquet"),
		getLogPath(1, ".checkpoint.0000000002.0000000002.parquet"),
	}
	existing := map[string]storage.FileInfo{}
	for _, path := range append([]string{
		getLogPath(2, commitSuffix), getLogPath(2, ".checkpoint.0000000002.0000000002.parquet"), getLogPath(3, ".crc"),
		logDirectory + ".00000000000000000004.json", logDirectory + "99999999999999999999.json",
	}, complete...) {
		existing[path] = storage.FileInfo{}
	}
	log := listLog(existing)
	if log.latestVersion != 2 || !maps.EqualFunc(log.checkpoints, map[int64][]string{1: complete}, slices.Equal) {
		t.Errorf("latest version %d, checkpoints %v", log.latestVersion, log.checkpoints)
	}
}

func TestEncodeTextBound_Truncates(t *testing.T) {
	prefix := strings.Repeat("a", maxBoundLength-1)
	for text, expected := range map[string]string{
		prefix + "é":           prefix + "é",
		prefix + "éa":          prefix + "ê",
		prefix + "\ud7ffa":     prefix[1:] + "b",
		prefix + "\U0010ffffa": prefix[1:] + "b",
	} {
		if actual := string(encodeTextBound(text, true)); actual != `"`+expected+`"` {
			t.Errorf("upper bound of %q = %s, expected %q", text, actual, expected)
		}
	}
}

func TestConvertPartitionValues_FallsBackToText(t *testing.T) {
	decimal := record.Type{Kind: record.Decimal, Precision: 4, Scale: 2}
	declare := func(kind record.Kind) record.Type { return record.Type{Kind: record.Dynamic, Declared: kind} }
	for _, test := range []struct {
		columnType               record.Type
		valid, expected, invalid string
	}{
		{columnType: decimal, valid: "1.5", expected: "1.50", invalid: "NaN"},
		{columnType: decimal, valid: "-99", expected: "-99.00", invalid: "100"},
		{columnType: decimal, valid: "0.010", expected: "0.01", invalid: "0.001"},
		{columnType: declare(record.Bool), valid: "1", expected: "true", invalid: "2"},
		{columnType: declare(record.Int64), valid: "-1", expected: "-1", invalid: "007"},
		{columnType: declare(record.Float64), valid: "0.5", expected: "0.5", invalid: "Infinity"},
		{columnType: declare(record.Float64), valid: "1e+300", expected: "1e+300", invalid: "9007199254740993"},
		{columnType: declare(record.Date), valid: "0001-01-01", expected: "0001-01-01", invalid: "0000-00-00"},
		{
			columnType: declare(record.Timestamp), valid: "2027-01-06T12:00:00",
			expected: "2027-01-06 12:00:00.000000", invalid: "2027-01-06 12:00:00+02",
		},
		{
			columnType: declare(record.TimestampTZ), valid: "2027-01-06 12:00:00+02",
			expected: "2027-01-06T10:00:00.000000Z", invalid: "0044-03-15 12:00:00+00 BC",
		},
	} {
		values := []*string{&test.valid, nil}
		actual := convertPartitionValues(test.columnType, values)
		if actual.Kind == record.Text || *values[0] != test.expected {
			t.Errorf("%q has kind %d and value %q, expected %q", test.valid, actual.Kind, *values[0], test.expected)
		}
		values = []*string{&test.valid, &test.invalid}
		actual = convertPartitionValues(test.columnType, values)
		if actual.Kind != record.Text || !reflect.DeepEqual(values, []*string{&test.valid, &test.invalid}) {
			t.Errorf("%q has the kind %d, expected unchanged text", test.invalid, actual.Kind)
		}
	}
}
